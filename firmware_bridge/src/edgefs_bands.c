/* Spectral bands by a fast Hartley transform, which stays real and in place: one float per point, and no tables. */
#include "edgefs_private.h"

size_t edgefs_spectrum_size(size_t points)
{
    size_t size = 2;
    while (size < points)
        size *= 2;
    return size;
}

/* Tapers the steps with a parabola, scaled so that a band is a root mean square, into bit-reversed order. */
static void taper(const edgefs_recent *recent, double level, float *values, size_t size)
{
    float count = (float)recent->count, squared = count * count;
    float energy = (8 * squared + 7 / squared) / (15 * count); /* The sum of the parabola's squares. */
    float gain = sqrtf(2 / ((float)size * energy));
    float coarse = (float)level, fine = (float)(level - (double)coarse);
    memset(values, 0, size * sizeof *values);
    for (size_t index = 0, reversed = 0; index < recent->count; index++) {
        float place = ((float)(2 * index + 1) - count) / count;
        values[reversed] = (edgefs_recent_at(recent, index) - coarse - fine) * ((1 - place * place) * gain);
        size_t bit = size / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
    }
}

static void butterfly(float *even, float *odd, float turned)
{
    *odd = *even - turned;
    *even += turned;
}

/* Joins pairs of transforms of length `half`. The angle between bins, pi / half, has this sine and 1 - cosine. */
static void join(float *values, size_t size, size_t half, float step_sine, float step_versine)
{
    float cosine = 1, sine = 0;
    for (size_t bin = 0; 2 * bin <= half; bin++) {
        for (float *even = values, *end = values + size; even < end; even += 2 * half) {
            float *odd = even + half;
            if (bin == 0 || 2 * bin == half) {
                butterfly(even + bin, odd + bin, odd[bin]);
                continue;
            }
            float low = odd[bin], high = odd[half - bin];
            butterfly(even + bin, odd + bin, low * cosine + high * sine);
            butterfly(even + half - bin, odd + half - bin, low * sine - high * cosine);
        }
        float before = cosine;
        cosine -= step_versine * cosine + step_sine * sine;
        sine -= step_versine * sine - step_sine * before;
    }
}

void edgefs_spectrum(const edgefs_recent *recent, double level, float *spectrum)
{
    size_t size = edgefs_spectrum_size(recent->size);
    float cosine = 0, sine = 1; /* The first two rounds do not turn; from then on the angle halves. */
    taper(recent, level, spectrum, size);
    for (size_t half = 1; half < size; half *= 2) {
        if (half > 2) {
            cosine = sqrtf((1 + cosine) / 2);
            sine /= 2 * cosine;
        }
        join(spectrum, size, half, sine, sine * sine / (1 + cosine));
    }
}

float edgefs_band_power(const float *spectrum, size_t points, const edgefs_feature *band)
{
    const float *end = spectrum + edgefs_spectrum_size(points);
    float power = 0;
    for (ptrdiff_t bin = band->low; bin <= band->high; bin++)
        power += spectrum[bin] * spectrum[bin] + end[-bin] * end[-bin];
    return power / 2;
}
