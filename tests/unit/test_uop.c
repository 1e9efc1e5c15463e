/* What a processor cannot show: what the interpreter admits it does not know, on any host. */
#include <string.h>

#include "arch/x86_64/lift.h"
#include "tests/support/unit.h"

enum {
    BASE = 0x10000,
    MEMORY_BYTES = 16384
};

struct fixture {
    struct uop_machine machine;
    uint8_t memory[MEMORY_BYTES];
};

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    struct fixture *fixture = context;
    if (address - BASE > MEMORY_BYTES - size)
        return false;
    memcpy(buffer, fixture->memory + (address - BASE), size);
    return true;
}

static struct fixture *create_fixture(void)
{
    struct fixture *fixture = g_new0(struct fixture, 1);
    uop_reset(&fixture->machine, 0);
    uop_set(&fixture->machine, X86_SI, BASE);
    uop_set(&fixture->machine, X86_DI, BASE + 64);
    return fixture;
}

/* Returns whether the machine could follow the code to its end. */
static bool run_code(struct fixture *fixture, const char *code, size_t size)
{
    struct lifted lifted;
    for (size_t at = 0; at < size; at += lifted.length) {
        assert_true(x86_lift((const uint8_t *)code + at, size - at, at, false, &lifted));
        if (!lifted_run(&lifted, &fixture->machine, &(struct uop_memory){read_memory, fixture}))
            return false;
    }
    return true;
}

#define RUN(fixture, code) run_code(fixture, code, sizeof(code) - 1)

static bool knows(const struct fixture *fixture, unsigned reg)
{
    return uop_get(&fixture->machine, reg, &(uint64_t){0});
}

TEST(an_instruction_that_is_not_understood_spoils_its_results_alone)
{
    g_autofree struct fixture *fixture = create_fixture();
    assert_true(
        RUN(fixture, "\x31\xc0\xf2\x0f\x38\xf1\x06")); /* xor %eax,%eax; crc32l (%rsi),%eax */
    assert_false(knows(fixture, X86_AX));
    assert_true(RUN(fixture, "\x8d\x0c\x06\x8b\x16")); /* lea (%rsi,%rax),%ecx; mov (%rsi),%edx */
    assert_true(!knows(fixture, X86_CX) && knows(fixture, X86_DX));
    assert_true(
        RUN(fixture, "\xd9\x1e\x8b\x16\x8b\x0f")); /* fstps (%rsi); loads of (%rsi), (%rdi) */
    assert_true(!knows(fixture, X86_DX) && knows(fixture, X86_CX));
    assert_false(RUN(fixture, "\x85\xc0\x74\x00")); /* test %eax,%eax; je */
}

TEST(a_store_to_an_unknown_address_spoils_all_memory)
{
    g_autofree struct fixture *fixture = create_fixture();
    assert_true(RUN(fixture, "\x89\x30\x8b\x16")); /* mov %esi,(%rax); mov (%rsi),%edx */
    assert_false(knows(fixture, X86_DX));
}

/* Enough stores to fill the shadow, of all sizes and alignments, against a plain array. */
TEST(loads_see_earlier_stores_or_admit_that_they_cannot)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autofree struct fixture *fixture = create_fixture();
    uint8_t truth[MEMORY_BYTES];
    unsigned known = 0;
    for (unsigned step = 0; step < 200000; step++) {
        if (step % 2000 == 0) {
            uop_reset(&fixture->machine, 0);
            memset(truth, 0, sizeof truth);
        }
        unsigned size = 1U << g_rand_int_range(random, 0, 4);
        unsigned at = g_rand_int_range(random, 0, step / 2000 % 2 ? 256 : MEMORY_BYTES - 8);
        uint64_t value = GUINT64_TO_LE((uint64_t)g_rand_int(random) << 32 | g_rand_int(random));
        bool stores = g_rand_boolean(random);
        struct lifted lifted = {0};
        uop_set(&fixture->machine, 0, GUINT64_FROM_LE(value));
        lifted_emit(&lifted, stores ? UOP_STORE : UOP_LOAD, size, 0, UOP_ZERO, UOP_ZERO, BASE + at);
        lifted_run(&lifted, &fixture->machine, &(struct uop_memory){read_memory, fixture});
        if (stores) {
            memcpy(truth + at, &value, size);
        } else if (uop_get(&fixture->machine, 0, &value)) {
            value = GUINT64_TO_LE(value);
            assert_memory_equal(&value, truth + at, size);
            known++;
        }
    }
    assert_in_range(known, 55000, 95000);
}

/* The heart of glibc's memcmp for AVX-512, which only some processors can check by stepping. */
TEST(a_masked_comparison_of_bytes)
{
    g_autofree struct fixture *fixture = create_fixture();
    fixture->memory[3] = fixture->memory[64 + 9] = fixture->memory[20] = 1;
    uop_set(&fixture->machine, X86_CX, 0xffff);
    assert_true(RUN(fixture, "\xc5\xfb\x92\xd1"             /* kmovd %ecx,%k2 */
                             "\x62\xe1\x7f\x2a\x6f\x16"     /* vmovdqu8 (%rsi),%ymm18{%k2} */
                             "\x62\xf3\x6d\x22\x3f\x0f\x04" /* vpcmpneqb (%rdi),%ymm18,%k1{%k2} */
                             "\xc5\xfb\x93\xc1"             /* kmovd %k1,%eax */
                             "\x62\xb2\x6e\x20\x26\xca"     /* vptestnmb %ymm18,%ymm18,%k1 */
                             "\xc5\xfb\x93\xd1"));          /* kmovd %k1,%edx */
    assert_true(knows(fixture, X86_AX) && !knows(fixture, X86_DX));
    assert_int_equal(fixture->machine.registers[X86_AX], 1 << 3 | 1 << 9);

    assert_true(RUN(fixture, "\x62\xe1\xfe\x28\x6f\x16" /* vmovdqu64 (%rsi),%ymm18 */
                             "\x62\xb2\x6d\x20\x26\xca" /* vptestmb %ymm18,%ymm18,%k1 */
                             "\xc5\xfb\x93\xd1"));
    assert_true(knows(fixture, X86_DX));
    assert_int_equal(fixture->machine.registers[X86_DX], 1 << 3 | 1 << 20);
}

TEST(any_bytes_are_lifted_within_bounds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autofree struct fixture *fixture = create_fixture();
    static const uint8_t openings[] = {0x0f, 0x62, 0x64, 0x66, 0x67, 0xc4, 0xc5, 0xf3};
    for (unsigned trial = 0; trial < 500000; trial++) {
        uint8_t code[X86_LONGEST_INSTRUCTION];
        for (unsigned i = 0; i < sizeof code; i++)
            code[i] =
                i < trial % 4 ? openings[g_rand_int(random) % sizeof openings] : g_rand_int(random);
        struct lifted lifted;
        if (!x86_lift(code, sizeof code, BASE, trial / 4 % 2, &lifted))
            continue;
        assert_true(lifted.length <= sizeof code);
        lifted_run(&lifted, &fixture->machine, &(struct uop_memory){read_memory, fixture});
        assert_true(knows(fixture, UOP_ZERO) && fixture->machine.registers[UOP_ZERO] == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_instruction_that_is_not_understood_spoils_its_results_alone),
        cmocka_unit_test(a_store_to_an_unknown_address_spoils_all_memory),
        cmocka_unit_test(loads_see_earlier_stores_or_admit_that_they_cannot),
        cmocka_unit_test(a_masked_comparison_of_bytes),
        cmocka_unit_test(any_bytes_are_lifted_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
