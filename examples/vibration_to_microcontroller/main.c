/* A firmware's main loop, with a simulated accelerometer in place of a driver. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "edgefs.h"
#include "edgefs_blob.h"

static const char *const axes[] = {"x", "y", "z"};
static const char *const conditions[] = {"healthy", "imbalance", "worn"};
static uint8_t work[EDGEFS_BLOB_WORK_BYTES];
static edgefs_prediction latest = {.class_index = EDGEFS_NONE};

static double simulated_axis(int axis, int condition, int64_t time_us) {
    double turn = 6.283185307 * (double)time_us / 1e6, noise = 0.4 * rand() / RAND_MAX - 0.2;
    if (axis == 0) return noise + (condition == 1 ? 0.5 : 0.1) * sin(25 * turn);
    if (axis == 2) return noise + 1 + (condition == 2 ? 0.3 : 0) * sin(310 * turn);
    return noise;
}

static void on_frame(void *context, const edgefs_prediction *prediction) {
    (void)context;
    latest = *prediction;
}

int main(void) {
    edgefs_model model;
    edgefs_stream stream;
    int channels[3];
    int64_t time_us = 0;

    if (edgefs_load(&model, edgefs_blob, EDGEFS_BLOB_BYTES) != EDGEFS_OK ||
        edgefs_self_test(&model, work, sizeof work) != EDGEFS_OK ||
        edgefs_start(&stream, &model, work, sizeof work, on_frame, NULL) != EDGEFS_OK)
        return 1;
    for (int axis = 0; axis < 3; axis++) {
        channels[axis] = edgefs_find_channel(&model, axes[axis]);
        if (channels[axis] == EDGEFS_NONE) printf("Axis %s is not needed.\n", axes[axis]);
    }

    for (int condition = 0; condition < 3; condition++) {
        for (int sample = 0; sample < 1000; sample++, time_us += 1000)
            for (int axis = 0; axis < 3; axis++)
                if (channels[axis] != EDGEFS_NONE)
                    edgefs_push(&stream, channels[axis], time_us, simulated_axis(axis, condition, time_us));
        if (latest.class_index == EDGEFS_NONE) return 1;
        printf("Simulated %s, predicted %s (%.2f).\n", conditions[condition],
               edgefs_class_name(&model, latest.class_index), latest.confidence);
    }
    return 0;
}
