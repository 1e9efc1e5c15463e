/* The TLB's size from CPUID, on leaves written from the vendors' manuals. */
#include "record/run/machine/tlb.h"
#include "tests/support/unit.h"

static struct cpuid_leaf zen3(uint32_t leaf, uint32_t subleaf)
{
    return (struct cpuid_leaf){.ebx = leaf == 0x80000006 && !subleaf ? 0x68004200 : 0};
}

static struct cpuid_leaf zen5(uint32_t leaf, uint32_t subleaf)
{
    return (struct cpuid_leaf){.eax = leaf == 0x80000021 ? 1 << 14 : 0,
                               .ebx = leaf == 0x80000006 && !subleaf ? 0x60804040 : 0};
}

static struct cpuid_leaf zen5_guest(uint32_t leaf, uint32_t subleaf)
{
    return (struct cpuid_leaf){.eax = leaf == 1 ? 0xb00f21 : 0, .ebx = zen5(leaf, subleaf).ebx};
}

/* Instructions, stores, loads, and a second level in two halves and an array for 1 GiB pages. */
static struct cpuid_leaf split_intel(uint32_t leaf, uint32_t subleaf)
{
    static const struct cpuid_leaf arrays[] = {
        {.eax = 6},
        {0, 0x80001, 32, 0x22},
        {0, 0x10000f, 1, 0x125},
        {0, 0x80007, 128, 0x43},
        {0, 0x40001, 16, 0x24},
        {0, 0x80009, 128, 0x43},
        {0, 0x80008, 1, 0x43},
    };
    return leaf == 0x18 ? arrays[subleaf] : (struct cpuid_leaf){0};
}

static struct cpuid_leaf silent(uint32_t leaf, uint32_t subleaf)
{
    (void)leaf;
    (void)subleaf;
    return (struct cpuid_leaf){0};
}

static void counts_the_last_level(void **state)
{
    (void)state;
    assert_int_equal(tlb_entries_from_cpuid(zen3), 2048);
    assert_int_equal(tlb_entries_from_cpuid(zen5), 4096);
    assert_int_equal(tlb_entries_from_cpuid(zen5_guest), 4096);
    assert_int_equal(tlb_entries_from_cpuid(split_intel), 2048);
    assert_int_equal(tlb_entries_from_cpuid(silent), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_the_last_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
