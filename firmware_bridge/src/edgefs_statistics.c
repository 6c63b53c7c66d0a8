/* The statistics of one channel over one frame, by the rules of the gateway's features.
 *
 * Sums are in double precision and about the frame's first value. Rounded to float, the results then have the
 * gateway's very bits nearly always, which matters when quantised readings fall on a tree's threshold.
 */
#include "edgefs_private.h"

#define SECOND_US 1e6
#define NEGLIGIBLE 1e-6
#define NEGLIGIBLE_LEVEL 1e-9
#define NEGLIGIBLE_BAND 1e-4
#define CROSSING_LIFT 0.01414213562373095

void edgefs_sum_step(edgefs_frame *frame, const edgefs_channel *channel, const edgefs_track *track, int64_t from_us,
                     int64_t to_us)
{
    double *sums = frame->sums, w = (double)(to_us - from_us);
    float x = track->value;
    sums[EDGEFS_SUM_W] += w;
    if (channel->state_count) {
        if (x >= 0 && x < channel->state_count)
            sums[1 + (size_t)x] += w;
        return;
    }
    if (!frame->steps) {
        frame->first = frame->lowest = frame->highest = x;
        frame->steps = 1;
    } else if (track->is_new) {
        frame->lowest = x < frame->lowest ? x : frame->lowest;
        frame->highest = x > frame->highest ? x : frame->highest;
        frame->steps += frame->steps < UINT32_MAX;
        if (channel->sum_count > EDGEFS_SUM_TRAVEL)
            sums[EDGEFS_SUM_TRAVEL] += fabs((double)x - (double)track->last_step);
    }
    double d = (double)x - (double)frame->first, wd = w * d, wd2 = wd * d;
    sums[EDGEFS_SUM_WD] += wd;
    sums[EDGEFS_SUM_WD2] += wd2;
    if (channel->sum_count > EDGEFS_SUM_WDM) {
        double m = (double)(from_us + to_us) * 0.5;
        sums[EDGEFS_SUM_WM] += w * m;
        sums[EDGEFS_SUM_WM2] += w * (m * m + w * w * (1.0 / 12));
        sums[EDGEFS_SUM_WDM] += wd * m;
    }
    if (channel->sum_count > EDGEFS_SUM_WD4) {
        sums[EDGEFS_SUM_WD3] += wd2 * d;
        sums[EDGEFS_SUM_WD4] += wd2 * d * d;
    }
}

/* By subtraction, which a processor without a double-precision unit has to link anyway. */
static bool exceeds(double value, double limit)
{
    return signbit(limit - value);
}

/* Newton's method from a halved exponent; libm's sqrt would bring errno and its data along. */
static double square_root(double square)
{
    uint64_t bits;
    double root;
    if (!exceeds(square, 0))
        return 0;
    memcpy(&bits, &square, sizeof bits);
    bits = (bits >> 1) + ((uint64_t)1023 << 51);
    memcpy(&root, &bits, sizeof root);
    for (int round = 0; round < 4; round++)
        root = 0.5 * (root + square / root);
    return root;
}

/* What is not above the floor is rounding noise. */
static double cut(double value, double floor)
{
    return exceeds(fabs(value), floor) ? value : 0;
}

typedef struct {
    edgefs_channel channel;
    edgefs_recent recent;
    const edgefs_frame *frame;
    const double *averages; /* Each sum over the time covered. */
    float *spectrum;
    bool has_spectrum;
    float last;
    double frame_us, shift, level, range, variance, std; /* `shift` is the level less the first value. */
} summary;

static void summarise(summary *of)
{
    of->shift = of->averages[EDGEFS_SUM_WD];
    of->range = (double)of->frame->highest - (double)of->frame->lowest;
    of->level = cut((double)of->frame->first + of->shift, NEGLIGIBLE_LEVEL * of->range);
    of->variance = of->averages[EDGEFS_SUM_WD2] - of->shift * of->shift;
    of->std = square_root(of->variance);
}

static double slope(const summary *of)
{
    double middle = of->averages[EDGEFS_SUM_WM];
    double spread = of->averages[EDGEFS_SUM_WM2] - middle * middle;
    double per_us = (of->averages[EDGEFS_SUM_WDM] - of->shift * middle) / spread;
    return SECOND_US * cut(per_us, NEGLIGIBLE * of->std / of->frame_us);
}

static double shape(const summary *of, bool skew)
{
    double shift = of->shift, variance = of->variance;
    double third = of->averages[EDGEFS_SUM_WD3] - shift * (3 * variance + shift * shift);
    double fourth = of->averages[EDGEFS_SUM_WD4] - shift * (4 * third + shift * (6 * variance + shift * shift));
    if (!exceeds(variance, 0))
        return 0;
    return cut(skew ? third / (variance * of->std) : fourth / (variance * variance) - 3, NEGLIGIBLE);
}

static double crossings(const summary *of)
{
    float level = (float)(of->level + CROSSING_LIFT * of->range);
    uint32_t count = 0;
    for (size_t index = 1; index < of->recent.count; index++)
        count += (edgefs_recent_at(&of->recent, index - 1) > level) != (edgefs_recent_at(&of->recent, index) > level);
    return count ? count / (double)(uint32_t)(of->recent.count - 1) : 0;
}

static double band(summary *of, const edgefs_feature *feature)
{
    if (!of->has_spectrum)
        edgefs_spectrum(&of->recent, of->level, of->spectrum);
    of->has_spectrum = true;
    float power = edgefs_band_power(of->spectrum, of->channel.points, feature);
    return isfinite(power) ? cut(square_root((double)power), NEGLIGIBLE_BAND * of->std) : (double)NAN;
}

static double statistic(summary *of, const edgefs_feature *feature)
{
    double offset = (double)of->channel.offset;
    switch (feature->statistic) {
    case EDGEFS_MEAN: return of->level + offset;
    case EDGEFS_LAST: return (double)of->last + offset;
    case EDGEFS_MIN: return (double)of->frame->lowest + offset;
    case EDGEFS_MAX: return (double)of->frame->highest + offset;
    case EDGEFS_RANGE: return of->range;
    case EDGEFS_STD: return of->std;
    case EDGEFS_RMS: return square_root((of->level + offset) * (of->level + offset) + of->variance);
    case EDGEFS_SLOPE: return slope(of);
    case EDGEFS_CHANGE: return SECOND_US * of->averages[EDGEFS_SUM_TRAVEL];
    case EDGEFS_SKEW:
    case EDGEFS_KURTOSIS: return shape(of, feature->statistic == EDGEFS_SKEW);
    case EDGEFS_CROSSINGS: return crossings(of);
    case EDGEFS_BAND: return EDGEFS_WITH_BANDS ? band(of, feature) : (double)NAN;
    case EDGEFS_SHARE: return of->averages[1u + feature->low];
    default: return (double)NAN;
    }
}

void edgefs_extract(const edgefs_model *model, uint8_t *work, size_t index, const edgefs_track *track,
                    edgefs_frame *frame)
{
    summary of = {.frame = frame, .averages = frame->sums, .last = track->last_step};
    of.frame_us = (double)model->header.frame_us;
    edgefs_read_channel(model, index, &of.channel);
    size_t points = of.channel.points, count = frame->steps < points ? frame->steps : points;
    const void *ring = work + track->frames_at + model->header.open_frames * edgefs_frame_bytes(&of.channel);
    size_t start = track->ring_next - count + (track->ring_next < count ? points : 0);
    of.recent = (edgefs_recent){ring, points, start, count};
    of.spectrum = (float *)(void *)(work + edgefs_scratch_bytes(model));
    bool covered = !exceeds(of.frame_us, 2 * frame->sums[EDGEFS_SUM_W]);
    for (size_t sum = 1; covered && sum < of.channel.sum_count; sum++)
        frame->sums[sum] /= frame->sums[EDGEFS_SUM_W];
    if (covered && !of.channel.state_count)
        summarise(&of);
    for (size_t column = 0; column < model->header.feature_count; column++) {
        edgefs_feature feature;
        edgefs_read_feature(model, column, &feature);
        if (feature.channel != index)
            continue;
        float value = covered ? (float)statistic(&of, &feature) : NAN;
        ((float *)(void *)work)[column] = isfinite(value) ? value : NAN;
    }
}
