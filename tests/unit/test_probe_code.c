/* Publishing code, into maps that are plain memory here. */
#include <string.h>

#include "record/sources/probe/code.h"
#include "tests/support/unit.h"

enum {
    START = 0x400000,
    LAYOUT = 5
};

struct fixture {
    struct probe_block blocks[PROBE_BLOCKS];
    struct probe_bucket buckets[PROBE_BUCKETS];
    uint32_t epoch;
    struct published_code code;
    uint8_t text[256];
};

static size_t read_text(void *context, uint64_t address, void *buffer, size_t size)
{
    struct fixture *fixture = context;
    if (address - START >= sizeof fixture->text)
        return 0;
    size = MIN(size, START + sizeof fixture->text - address);
    memcpy(buffer, fixture->text + (address - START), size);
    return size;
}

static struct fixture *create_fixture(void)
{
    /* L: mov (%rax),%rax; call F; jne L; ret; F: mov $0,%ecx; ret */
    static const char text[] = "\x48\x8b\x00\xe8\x03\0\0\0\x75\xf6\xc3\xb9\0\0\0\0\xc3";
    struct fixture *fixture = g_new0(struct fixture, 1);
    fixture->code = (struct published_code){fixture->blocks, fixture->buckets, &fixture->epoch, 0};
    memcpy(fixture->text, text, sizeof text);
    published_code_add(&fixture->code, LAYOUT, START, 64, read_text, fixture);
    return fixture;
}

/* An instruction's first micro-op, found as the kernel side finds it. */
static const struct uop *find(const struct fixture *fixture, uint64_t layout, uint64_t address)
{
    for (unsigned i = 0; i < PROBE_BUCKET_ENTRIES; i++) {
        uint32_t entry = fixture->buckets[probe_bucket_of(layout, address)].entries[i];
        if (PROBE_ENTRY_CHECK(entry) == probe_check_of(layout, address))
            return &fixture->blocks[PROBE_ENTRY_BLOCK(entry)].uops[PROBE_ENTRY_UOP(entry)];
    }
    return NULL;
}

TEST(every_instruction_within_reach_is_published_once)
{
    g_autofree struct fixture *fixture = create_fixture();
    for (unsigned offset = 0; offset < 20; offset++) {
        bool is_start = (1 << 0 | 1 << 3 | 1 << 8 | 1 << 10 | 1 << 11 | 1 << 16) >> offset & 1;
        assert_int_equal(find(fixture, LAYOUT, START + offset) != NULL, is_start);
    }
    assert_true(find(fixture, LAYOUT, START)->tag & TAG_TIMED);
    assert_null(find(fixture, LAYOUT + 1, START));
    published_code_add(&fixture->code, LAYOUT, START + 8, 64, read_text, fixture);
    assert_int_equal(fixture->code.serial, 3);
}

TEST(changed_code_is_lifted_again_and_the_blocks_are_reused)
{
    g_autofree struct fixture *fixture = create_fixture();
    for (unsigned version = 1; version <= PROBE_BLOCKS; version++) {
        fixture->text[12] = version;
        published_code_add(&fixture->code, LAYOUT, START + 11, 64, read_text, fixture);
        assert_int_equal(find(fixture, LAYOUT, START + 11)->imm, version % 256);
    }
    assert_int_equal(fixture->epoch, 1);
    assert_null(find(fixture, LAYOUT, START));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_within_reach_is_published_once),
        cmocka_unit_test(changed_code_is_lifted_again_and_the_blocks_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
