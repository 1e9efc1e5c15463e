// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * For an emulated POWER10 only. QEMU never marks an instruction, so this plays the part of the
 * sampling hardware: at intervals it loads the sampling registers with invented values and makes
 * PMC4 overflow. The kernel's own driver takes the interrupt and writes the sample.
 *
 * Everything derives from the sample's serial number, which goes into SIER3, so that
 * tests/guest/test_power10.py can tell what each stored sample should hold.
 */
#include <asm/irq_regs.h>
#include <asm/reg.h>
#include <linux/hrtimer.h>
#include <linux/module.h>

#define INTERVAL_NS (2 * NSEC_PER_MSEC)
#define THRESHOLD_COUNTER_BITS (0x7ffUL << 19)
#define FIRST_ADDRESS 0x7000000000UL

static struct hrtimer clock;
static unsigned long serial;

static bool is_marking(void)
{
    bool counts_marked_instructions = (mfspr(SPRN_MMCR1) & 0xff) == 0xe0;
    bool is_counting = !(mfspr(SPRN_MMCR0) & (MMCR0_FC | MMCR0_PMAO));
    return counts_marked_instructions && is_counting && mfspr(SPRN_MMCRA) & MMCRA_SAMPLE_ENABLE;
}

static unsigned long invent_sier(unsigned long n, bool wants_stores)
{
    unsigned long type = n % 11 == 0 ? 7 : wants_stores ? 2 : 1;
    unsigned long validity = SIER_SIAR_VALID | (n % 13 == 0 ? 0 : SIER_SDAR_VALID);
    return SIER_SIPR | validity | type << 15 | n % 8 << 1 | n / 8 % 8 << 53;
}

static void describe_access(unsigned long n, unsigned long instruction)
{
    unsigned long mmcra = mfspr(SPRN_MMCRA) & ~THRESHOLD_COUNTER_BITS;
    unsigned long mantissa = n % 17 == 0 ? 0 : 1 + n * 37 % 255;

    mtspr(SPRN_SIER, invent_sier(n, (mmcra >> 4 & 7) == 7));
    mtspr(SPRN_SIER2, (1 + n * 101 % 2047) << 26 | n % 5 * 511 << 50);
    mtspr(SPRN_SIER3, n);
    mtspr(SPRN_SIAR, instruction);
    mtspr(SPRN_SDAR, n % 19 == 0 ? 0 : FIRST_ADDRESS + n * 24);
    mtspr(SPRN_MMCRA, mmcra | mantissa << 19 | n % 3 << 27);
}

static void overflow_counter(void)
{
    mtspr(SPRN_PMC4, 1UL << 31);
    mtspr(SPRN_MMCR0, (mfspr(SPRN_MMCR0) | MMCR0_FC | MMCR0_PMAO) & ~MMCR0_PMXE);
}

static enum hrtimer_restart on_interval(struct hrtimer *timer)
{
    const struct pt_regs *interrupted = get_irq_regs();

    if (interrupted && user_mode(interrupted) && is_marking()) {
        /* Holds the PMU's interrupt back until the program runs again. */
        hard_irq_disable();
        describe_access(++serial, interrupted->nip);
        overflow_counter();
    }
    hrtimer_forward_now(timer, INTERVAL_NS);
    return HRTIMER_RESTART;
}

static int __init mark_samples_init(void)
{
    hrtimer_init(&clock, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
    clock.function = on_interval;
    hrtimer_start(&clock, INTERVAL_NS, HRTIMER_MODE_REL);
    return 0;
}

module_init(mark_samples_init);
MODULE_DESCRIPTION("Invented marked-instruction samples for an emulated POWER10");
MODULE_LICENSE("Dual MIT/GPL");
