/* Checks the built-in model with this compiler and processor. It runs on the host, or on any target with printf. */
#include <stdio.h>

#include "edgefs.h"
#include "edgefs_blob.h"

int main(void)
{
    static uint8_t work[EDGEFS_BLOB_WORK_BYTES];
    edgefs_model model;
    edgefs_status status = edgefs_load(&model, edgefs_blob, sizeof edgefs_blob);
    if (status == EDGEFS_OK)
        status = edgefs_self_test(&model, work, sizeof work);
    if (status != EDGEFS_OK) {
        printf("The self-test failed with edgefs_status %d.\n", (int)status);
        return 1;
    }
    printf("The self-test passed: %d examples give the gateway's answers.\n", model.header.test_count);
    return 0;
}
