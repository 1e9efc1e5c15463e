#include "record/run/machine/tlb.h"

#include <glib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "record/base/kernel/kernel.h"

#define AMD_L2_LEAF 0x80000006
#define AMD_FEATURES_2_LEAF 0x80000021

enum {
    AMD_COUNTS_IN_32S = 1 << 14,
    AMD_ZEN5_EXTENDED_FAMILY = 0xb,
    AMD_FEWEST_ENTRIES = 512,
    INTEL_TLB_LEAF = 0x18,
    INTEL_MOST_SUBLEAVES = 64,
    INTEL_DATA_TLB = 1,
    INTEL_UNIFIED_TLB = 3,
    INTEL_LOAD_TLB = 4,
    INTEL_HOLDS_4K_PAGES = 1 << 0,
};

/* Intel leaves this register 0. */
static uint32_t amd_entries(cpuid_reader *cpuid)
{
    uint32_t entries = cpuid(AMD_L2_LEAF, 0).ebx >> 16 & 0xfff;
    bool is_in_32s = cpuid(AMD_FEATURES_2_LEAF, 0).eax & AMD_COUNTS_IN_32S;
    /* A hypervisor may pass the count on and hide that flag. */
    if ((cpuid(1, 0).eax >> 20 & 0xff) >= AMD_ZEN5_EXTENDED_FAMILY && entries < AMD_FEWEST_ENTRIES)
        is_in_32s = true;
    return is_in_32s ? 32 * entries : entries;
}

/* A level may consist of several arrays, each with its own page sizes. */
static uint32_t intel_entries(cpuid_reader *cpuid)
{
    uint32_t last = cpuid(INTEL_TLB_LEAF, 0).eax, last_level = 0, entries = 0;
    for (uint32_t subleaf = 0; subleaf <= last && subleaf < INTEL_MOST_SUBLEAVES; subleaf++) {
        struct cpuid_leaf array = cpuid(INTEL_TLB_LEAF, subleaf);
        uint32_t type = array.edx & 0x1f, level = array.edx >> 5 & 7;
        bool serves_loads =
            type == INTEL_DATA_TLB || type == INTEL_UNIFIED_TLB || type == INTEL_LOAD_TLB;
        if (!serves_loads || !(array.ebx & INTEL_HOLDS_4K_PAGES) || level < last_level)
            continue;
        entries = (level == last_level ? entries : 0) + (array.ebx >> 16) * array.ecx;
        last_level = level;
    }
    return entries;
}

uint32_t tlb_entries_from_cpuid(cpuid_reader *cpuid)
{
    return intel_entries(cpuid) ?: amd_entries(cpuid);
}

static struct cpuid_leaf read_cpuid(uint32_t leaf G_GNUC_UNUSED, uint32_t subleaf G_GNUC_UNUSED)
{
    struct cpuid_leaf result = {0};
#if defined(__x86_64__)
    __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
#endif
    return result;
}

static uint32_t read_device_tree(uint32_t cpu, const char *property)
{
    g_autofree char *path =
        g_strdup_printf("%s/sys/devices/system/cpu/cpu%u/of_node/%s", kernel_root(), cpu, property);
    g_autofree char *bytes = NULL;
    gsize size = 0;
    uint32_t cell = 0;
    if (g_file_get_contents(path, &bytes, &size, NULL) && size == sizeof(cell))
        memcpy(&cell, bytes, sizeof(cell));
    return GUINT32_FROM_BE(cell);
}

uint32_t tlb_entries(uint32_t cpu)
{
    uint32_t entries = read_device_tree(cpu, "tlb-size") ?: read_device_tree(cpu, "d-tlb-size");
    return entries || kernel_arch() != arch_host() ? entries : tlb_entries_from_cpuid(read_cpuid);
}
