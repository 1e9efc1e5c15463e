/* What the probe may read, judged on this process's own mappings and on made-up kernel layouts. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/sources/probe/allowed.h"
#include "tests/support/unit.h"

#define GIGABYTE (UINT64_C(1) << 30)
#define TERABYTE (UINT64_C(1) << 40)

static bool covers(const struct uop_range *ranges, unsigned count, uint64_t address)
{
    for (unsigned i = 0; i < count; i++) {
        if (address >= ranges[i].start && address < ranges[i].end)
            return true;
    }
    return false;
}

static bool is_denied(const void *address)
{
    struct uop_range denied[PROBE_DENIED_RANGES];
    assert_true(allowed_find_denied(getpid(), denied));
    return covers(denied, PROBE_DENIED_RANGES, (uintptr_t)address);
}

static char *map(void *address, size_t size, int flags, int fd)
{
    address = mmap(address, size, PROT_READ, flags, fd, 0);
    assert_ptr_not_equal(address, MAP_FAILED);
    return address;
}

TEST(ordinary_memory_is_allowed)
{
    int memory_file = memfd_create("test", 0);
    g_autofree void *heap = g_malloc(1);
    assert_false(is_denied(&memory_file));
    assert_false(is_denied(heap));
    assert_false(is_denied("constant"));
    assert_false(is_denied(map(NULL, 1, MAP_PRIVATE | MAP_ANONYMOUS, -1)));
    assert_false(is_denied(map(NULL, 1, MAP_SHARED | MAP_ANONYMOUS, -1)));
    assert_false(is_denied(map(NULL, 1, MAP_SHARED, memory_file)));
    close(memory_file);
}

TEST(every_device_mapping_is_denied_however_many_there_are)
{
    enum {
        DEVICES = 3 * PROBE_DENIED_RANGES
    };
    size_t stride = 2 * (size_t)getpagesize();
    int device = open("/dev/zero", O_RDONLY);
    char *area = map(NULL, DEVICES * stride, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (unsigned count = 1; count <= DEVICES; count++) {
        map(area + (count - 1) * stride, 1, MAP_PRIVATE | MAP_FIXED, device);
        for (unsigned i = 0; i < count; i++)
            assert_true(is_denied(area + i * stride));
        assert_false(is_denied(area + count * stride - 1));
    }
    munmap(area, DEVICES * stride);
    close(device);
}

TEST(a_process_that_is_gone_is_not_allowed)
{
    struct uop_range denied[PROBE_DENIED_RANGES];
    assert_false(allowed_find_denied(INT32_MAX, denied));
}

/* The tightest layout that the kernel's randomisation can choose: no gaps and no padding. */
TEST(no_kernel_range_reaches_the_vmalloc_area)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (unsigned trial = 0; trial < 10000; trial++) {
        bool five_levels = trial % 2;
        uint64_t top = g_rand_int_range(random, 1, 4096) * GIGABYTE;
        uint64_t direct = five_levels ? UINT64_C(0xff11000000000000) : UINT64_C(0xffff888000000000);
        struct uop_range vmalloc = {direct + (top + TERABYTE - 1) / TERABYTE * TERABYTE, 0};
        vmalloc.end = vmalloc.start + (five_levels ? 12800 : 32) * TERABYTE;
        struct uop_range ranges[PROBE_KERNEL_RANGES];
        allowed_kernel_ranges(direct + (uint64_t)(top * g_rand_double(random)),
                              vmalloc.start + g_rand_int(random), top, ranges);
        for (unsigned i = 0; i < PROBE_KERNEL_RANGES; i++)
            assert_true(ranges[i].end <= vmalloc.start || ranges[i].start >= vmalloc.end);
        if (top <= TERABYTE / 2)
            assert_true(covers(ranges, 1, direct) && covers(ranges, 1, direct + top - 1));
        assert_false(covers(ranges, PROBE_KERNEL_RANGES, UINT64_C(0xffffffffff5fd000))); /* APIC */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_memory_is_allowed),
        cmocka_unit_test(every_device_mapping_is_denied_however_many_there_are),
        cmocka_unit_test(a_process_that_is_gone_is_not_allowed),
        cmocka_unit_test(no_kernel_range_reaches_the_vmalloc_area),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
