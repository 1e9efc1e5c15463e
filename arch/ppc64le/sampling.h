/* POWER's sampling registers. Bit 0 is the least significant; IBM's manuals count from the other
 * end. */
#pragma once

#include "arch/arch.h"

/* perf's register bits. */
enum {
    POWER_REG_SIER = 43,
    POWER_REG_MMCRA = 44,
    POWER_REG_SIER2 = 49,
    POWER_REG_SIER3 = 50,
};

enum {
    SIER_TYPE_SHIFT = 15,
    SIER_TYPE_MASK = 7,
};

enum sier_type {
    SIER_TYPE_LOAD = 1,
    SIER_TYPE_STORE = 2,
    SIER_TYPE_LARX_STCX = 7,
};

/* As arch->register_view. */
const char *power_register_view(const struct arch *arch, const struct event_traits *traits,
                                uint64_t stored);
