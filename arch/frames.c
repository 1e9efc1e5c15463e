#include "arch/frames.h"

#include <glib.h>

/* perf's bits are in asm/perf_regs.h; DWARF's numbers are in each architecture's ABI. */
static const struct frame_registers tables[] = {
    {"x86_64", 8, {7, 7}, {6, 6}, false, {0, 0}, true, UINT64_MAX},
    {"aarch64", 32, {31, 31}, {29, 29}, true, {30, 30}, true, (UINT64_C(1) << 48) - 1},
    {"ppc64le", 32, {1, 1}, {31, 31}, true, {36, 65}, false, UINT64_MAX},
};

const struct frame_registers *frame_registers_of(const char *arch_name)
{
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++)
        if (!g_strcmp0(tables[at].arch, arch_name))
            return &tables[at];
    return NULL;
}

uint64_t frame_registers_mask(const struct frame_registers *registers)
{
    return UINT64_C(1) << registers->ip_bit | UINT64_C(1) << registers->stack.perf_bit |
           UINT64_C(1) << registers->frame.perf_bit |
           (uint64_t)registers->has_link << registers->link.perf_bit;
}
