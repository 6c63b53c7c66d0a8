/* Brings up QEMU's mps2-an386 far enough for newlib's own start-up code. */
#include <stdint.h>

extern void _start(void), _exit(int);

static void on_reset(void)
{
    volatile uint32_t *coprocessor_access = (volatile uint32_t *)0xE000ED88u;
    *coprocessor_access |= 0x00F00000u; /* The FPU. */
    __asm__ volatile("dsb\n\tisb");
    _start();
}

static void on_fault(void)
{
    _exit(99);
}

__attribute__((section(".vectors"))) const struct {
    uint32_t stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {0x20004000u, on_reset, on_fault, on_fault};
