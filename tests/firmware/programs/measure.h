/* Counting instructions and stack on QEMU's mps2-an386, run with `-icount shift=0`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define TIMER ((volatile uint32_t *)0x40000000u) /* Control, value, reload. It counts down at 25 MHz. */
#define INSTRUCTIONS_PER_TICK 40.0

static inline void start_counting(void)
{
    TIMER[2] = TIMER[1] = UINT32_MAX;
    TIMER[0] = 1;
}

static inline double instructions(void)
{
    return (UINT32_MAX - TIMER[1]) * INSTRUCTIONS_PER_TICK;
}

static inline void *read_file(const char *name, size_t *size)
{
    FILE *file = fopen(name, "rb");
    fseek(file, 0, SEEK_END);
    void *bytes = malloc(*size = (size_t)ftell(file));
    rewind(file);
    *size = fread(bytes, 1, *size, file);
    fclose(file);
    return bytes;
}
