/* Ticks in small functions, given as bytes. The comments are their disassembly, with offsets. */
#include "record/sources/timer/attribute.h"
#include "tests/support/unit.h"

#define GUEST TESTS_DIR "/fixtures/power10-guest/"

enum {
    START = 0x400000
};

/* perf's register bits. */
/* clang-format off */
enum { AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS };
enum { A64_SP = 31, POWER_NIP = 32, POWER_CTR = 35, POWER_CR = 38 };
enum { ZERO_FLAG = 0x40, DIRECTION_FLAG = 0x400, RESUME_FLAG = 0x10000 };
/* clang-format on */

struct scene {
    const struct instruction_set *set;
    const char *code; /* In hex: bytes, or 32-bit words. */
    uint64_t at;      /* The tick's offset. */
    uint64_t registers[64];
    uint64_t stack[4];
    uint64_t thread_pointer;
    uint64_t earlier_tick;
    unsigned ops;
    bool is_32_bit;
    bool in_kernel;
};

struct outcome {
    enum skip_reason reason;
    struct attribution found;
};

static GByteArray *assemble(const struct scene *scene)
{
    GByteArray *bytes = g_byte_array_new();
    char *end;
    for (const char *text = scene->code; *text; text = end) {
        uint32_t unit = GUINT32_TO_LE(g_ascii_strtoull(text, &end, 16));
        g_byte_array_append(bytes, (const uint8_t *)&unit, scene->set->alignment);
    }
    return bytes;
}

static struct outcome play(struct scene scene)
{
    g_autoptr(GByteArray) bytes = assemble(&scene);
    uint64_t values[64];
    unsigned count = 0;
    for (unsigned bit = 0; bit < 64; bit++) {
        if (scene.set->sampled_registers >> bit & 1)
            values[count++] = scene.registers[bit];
    }
    const struct tick tick = {.ip = START + scene.at,
                              .registers = {scene.set->sampled_registers, values, scene.is_32_bit},
                              .thread_pointer = scene.thread_pointer,
                              .stack = (const uint8_t *)scene.stack,
                              .stack_size = sizeof scene.stack,
                              .in_kernel = scene.in_kernel};
    struct code_cache *cache = code_cache_create(scene.set);
    struct code code;
    assert_true(code_open(cache, &(struct code_span){START, bytes->len, .bytes = bytes->data},
                          scene.is_32_bit, &code));
    if (scene.earlier_tick)
        code_note_tick(&code, START + scene.earlier_tick);
    g_autofree struct uop_machine *machine = g_new(struct uop_machine, 1);
    struct outcome outcome = {0};
    outcome.reason = attribute_tick(&code, &tick, scene.ops, machine, &outcome.found);
    code_cache_destroy(cache);
    return outcome;
}

#define X86(...) play((struct scene){.set = &x86_64_instructions, .code = __VA_ARGS__})
#define A64(...) play((struct scene){.set = &aarch64_instructions, .code = __VA_ARGS__})
#define POWER(...) play((struct scene){.set = &ppc64le_instructions, .code = __VA_ARGS__})

#define assert_found(played, offset, operation, how, where)                         \
    do {                                                                            \
        struct outcome outcome = played;                                            \
        assert_int_equal(outcome.reason, SKIP_NONE);                                \
        assert_int_equal(outcome.found.ip, START + (offset));                       \
        assert_int_equal(outcome.found.access.op, operation);                       \
        assert_int_equal(outcome.found.origin, how);                                \
        assert_int_equal((how) == ADDR_UNKNOWN ? 0 : outcome.found.address, where); \
    } while (0)
#define assert_load(played, offset, where) \
    assert_found(played, offset, OP_LOAD, ADDR_SAMPLED, where)
#define assert_store(played, offset, where) \
    assert_found(played, offset, OP_STORE, ADDR_SAMPLED, where)
#define assert_next(played, offset, where) \
    assert_found(played, offset, OP_LOAD, ADDR_NEXT_EXECUTION, where)
#define assert_load_somewhere(played, offset) assert_found(played, offset, OP_LOAD, ADDR_UNKNOWN, 0)
#define assert_no_access(played) assert_int_equal((played).reason, SKIP_NO_ACCESS)
#define assert_unknown(played) assert_int_equal((played).reason, SKIP_UNKNOWN_ACCESS)

TEST(a_tick_belongs_to_the_instruction_before_it)
{
    /* 0 mov 8(%rdi,%rsi,4),%eax; 4 mov %eax,16(%rip); 10 add %eax,%eax; 12 ret */
    const char *code = "8b 44 b7 08 89 05 10 00 00 00 01 c0 c3";
    assert_load(X86(code, 4, {[DI] = 0x1000, [SI] = 3}), 0, 0x1014);
    assert_store(X86(code, 10), 4, START + 10 + 16);
    assert_no_access(X86(code, 12));
    assert_unknown(X86(code, 0));
    assert_unknown(X86(code, 2));
}

TEST(an_argument_below_the_stack_pointer_is_known_while_its_register_is_intact)
{
    /* 0 push %rbp; 1 mov %rsp,%rbp; 4 mov %rdi,-8(%rbp); 8 mov -8(%rbp),%rax; 12 je 14;
     * 14 mov -8(%rbp),%rax; 18 mov (%rax,%rcx,8),%rax; 22 OTHER; pop %rbp; ret */
#define LEAF(other)                                                                              \
    X86("55 48 89 e5 48 89 7d f8 48 8b 45 f8 74 00 48 8b 45 f8 48 8b 04 c8 " other " 5d c3", 22, \
        {[DI] = 0x1000, [CX] = 2, [BP] = 0x7000, [SP] = 0x7000})
    assert_load(LEAF("90"), 18, 0x1010);
    assert_load(LEAF("48 89 45 f0"), 18, 0x1010);      /* mov %rax,-16(%rbp) */
    assert_load(LEAF("48 89 02"), 18, 0x1010);         /* mov %rax,(%rdx) */
    assert_load_somewhere(LEAF("89 c7"), 18);          /* mov %eax,%edi */
    assert_load_somewhere(LEAF("48 83 45 f8 08"), 18); /* addq $8,-8(%rbp) */
    assert_load_somewhere(LEAF("88 45 ff"), 18);       /* mov %al,-1(%rbp) */
    assert_load_somewhere(LEAF("0f 11 45 f0"), 18);    /* movups %xmm0,-16(%rbp) */
    assert_load_somewhere(LEAF("48 8d 55 f8"), 18);    /* lea -8(%rbp),%rdx */
    assert_load_somewhere(LEAF("48 89 e2"), 18);       /* mov %rsp,%rdx */
    assert_load_somewhere(LEAF("48 89 2a"), 18);       /* mov %rbp,(%rdx) */
    assert_load_somewhere(LEAF("48 89 44 cd c0"), 18); /* mov %rax,-64(%rbp,%rcx,8) */
    assert_load_somewhere(LEAF("48 89 44 24 f8"), 18); /* mov %rax,-8(%rsp) */
    assert_load_somewhere(LEAF("48 89 c5 90"), 18);    /* mov %rax,%rbp; nop */
    assert_load_somewhere(LEAF("50"), 18);             /* push %rax */
    assert_load_somewhere(LEAF("ff d0"), 18);          /* call *%rax */
    assert_load_somewhere(LEAF("74 70"), 18);          /* je elsewhere */
}

TEST(naming_memory_is_no_access)
{
    /* 0 lea (%rdi),%rax; 3 nopl (%rax); 6 prefetcht0 (%rax); 9 syscall; 11 call 0; 16 ret */
    const char *code = "48 8d 07 0f 1f 00 0f 18 08 0f 05 e8 f0 ff ff ff c3";
    const unsigned ticks[] = {3, 6, 9, 11, 16};
    for (size_t i = 0; i < G_N_ELEMENTS(ticks); i++)
        assert_no_access(X86(code, ticks[i]));
}

TEST(an_update_is_a_load_that_writes)
{
    /* 0 lock incl (%rdi); 3 incl (%rdi); 5 xchg %eax,(%rdi); 7 ret */
    const char *code = "f0 ff 07 ff 07 87 07 c3";
    for (unsigned at = 3; at <= 7; at += 2) {
        struct lifted_access access = X86(code, at, .ops = OP_STORE).found.access;
        assert_true(access.op == OP_LOAD && access.writes);
        assert_int_equal(access.locked, at != 5);
    }
}

TEST(pushes_and_pops_are_undone)
{
    /* 0 push %rbx; 1 pop %rbx; 2 leave; 3 ret */
    assert_store(X86("53 5b c9 c3", 1, {[SP] = 0x7000}), 0, 0x7000);
    assert_load(X86("53 5b c9 c3", 2, {[SP] = 0x7008}), 1, 0x7000);
    assert_load(X86("53 5b c9 c3", 3, {[SP] = 0x7108}), 2, 0x7100);
    assert_load(X86("53 5b c9 c3", 2, {[SP] = 0xffff7004}, .is_32_bit = true), 1, 0xffff7000);
}

TEST(a_string_instruction_owns_the_ticks_inside_it)
{
    /* 0 mov (%rdx),%ecx; 2 rep movsq; 5 ret */
    const char *code = "8b 0a f3 48 a5 c3";
    assert_load(X86(code, 2, {[SI] = 0x100, [DI] = 0x900, [CX] = 4}), 2, 0x100);
    assert_store(X86(code, 2, {[SI] = 0x100, [DI] = 0x900, [CX] = 4}, .ops = OP_STORE), 2, 0x900);
    assert_load(X86(code, 5, {[SI] = 0x120, [DI] = 0x920}), 2, 0x118);
    assert_load_somewhere(X86(code, 5, {[SI] = 0x120, [FLAGS] = DIRECTION_FLAG}), 2);
}

TEST(a_tick_after_a_fault_belongs_to_the_instruction_that_faulted)
{
    /* 0 mov (%rsi),%eax; 2 mov %eax,(%rdi); 4 ret */
    assert_store(X86("8b 06 89 07 c3", 2, {[DI] = 0x500, [FLAGS] = RESUME_FLAG}), 2, 0x500);
}

TEST(ticks_held_back_by_the_kernel_blame_nothing)
{
    /* 0 sti; 1 mov (%rdi),%eax; 3 popf; 4 mov (%rdi),%eax; 6 mov (%rdi),%eax; 8 ret */
    const char *code = "fb 8b 07 9d 8b 07 8b 07 c3";
    assert_unknown(X86(code, 3, .in_kernel = true));
    assert_unknown(X86(code, 4, .in_kernel = true));
    assert_load(X86(code, 8, {[DI] = 0x40}, .in_kernel = true), 6, 0x40);
}

TEST(flags_tell_a_branch_from_a_fall_through)
{
    /* 0 test %esi,%esi; 2 je 6; 4 mov (%rdi),%eax; 6 ret */
    const char *code = "85 f6 74 02 8b 07 c3";
    assert_load(X86(code, 6, {[SI] = 1, [DI] = 0x80}), 4, 0x80);
    assert_no_access(X86(code, 6, {[FLAGS] = ZERO_FLAG}));
    /* 0 test %esi,%esi; 2 je 6; 4 add (%rdi),%eax; 6 ret. Now esi rules the load out. */
    assert_no_access(X86("85 f6 74 02 03 07 c3", 6, {[FLAGS] = ZERO_FLAG}));
    /* 0 inc %eax; 2 je 6; 4 add (%rdi),%eax; 6 ret */
    assert_unknown(X86("ff c0 74 02 03 07 c3", 6, {[FLAGS] = ZERO_FLAG}));
}

TEST(a_counter_tells_a_loops_first_round)
{
    /* 0 mov $4,%esi; 5 mov (%rdi),%ecx; 7 add %ecx,%eax; 9 sub $1,%esi; 12 jne 7; 14 ret */
    const char *code = "be 04 00 00 00 8b 0f 01 c8 83 ee 01 75 f9 c3";
    assert_load(X86(code, 7, {[SI] = 4, [DI] = 0x80}), 5, 0x80);
    assert_no_access(X86(code, 7, {[SI] = 3}));
    /* With add %ecx,%esi at 7, the counter may come back to 4. */
    assert_unknown(X86("be 04 00 00 00 8b 0f 01 ce 83 ee 01 75 f9 c3", 7, {[SI] = 4}));
}

TEST(a_fused_comparison_owns_the_tick_after_its_branch)
{
    /* 0 xor %eax,%eax; 2 inc %eax; 4 cmp %esi,(%rdi,%rax,4); 7 jne 2; 9 ret */
    const char *code = "31 c0 ff c0 39 34 87 75 f9 c3";
    assert_load(X86(code, 2, {[AX] = 5, [DI] = 0x100}), 4, 0x114);
    assert_load(X86(code, 9, {[AX] = 5, [DI] = 0x100, [FLAGS] = ZERO_FLAG}), 4, 0x114);
    assert_no_access(X86(code, 2, {[FLAGS] = ZERO_FLAG}));
    assert_no_access(X86(code, 2, {[AX] = 5}, .earlier_tick = 7));
    /* 0 cmpl $1,(%rdi); 3 jne 0; 5 ret: nothing fuses memory with a constant. */
    assert_no_access(X86("83 3f 01 75 fb c3", 5, {[FLAGS] = ZERO_FLAG}));
}

TEST(a_switch_may_enter_where_code_falls_through)
{
    /* 0 jmp *%rax; 2 mov (%rdi),%ecx; 4 ret */
    const char *code = "ff e0 8b 0f c3";
    assert_no_access(X86(code, 2, {[AX] = START + 2}));
    assert_load(X86(code, 4, {[AX] = START + 2, [DI] = 8}), 2, 8);
    assert_unknown(X86(code, 4, {[AX] = START + 4}));
}

TEST(data_between_instructions_does_not_mislead)
{
    /* 0 jmp 4; 2 data that would swallow what follows; 4 mov (%rdi),%eax; 6 ret */
    assert_load(X86("eb 02 48 b8 8b 07 c3 c3 c3 c3 c3 c3 c3", 6, {[DI] = 8}), 4, 8);
    /* 0 ret; 1 no instruction; 2 what might be one; 4 ret */
    assert_unknown(X86("c3 06 8b 07 c3", 4));
}

TEST(an_overwritten_address_is_replayed)
{
    /* 0 lea (%rdi,%rsi,8),%rax; 4 mov (%rax),%rax; 7 ret */
    assert_load(X86("48 8d 04 f7 48 8b 00 c3", 7, {[DI] = 0x100, [SI] = 2}), 4, 0x110);
    /* 0 mov %rax,%rdx; 3 mov 8(%rax),%rax; 7 ret */
    assert_load(X86("48 89 c2 48 8b 40 08 c3", 7, {[DX] = 0x100}), 3, 0x108);
    /* 0 mov %rdi,%rax; 3 movq %xmm0,%rdi; 8 mov (%rax),%rax; 11 ret */
    assert_load_somewhere(X86("48 89 f8 66 48 0f 7e c7 48 8b 00 c3", 11, {[DI] = 0x100}), 8);
    /* 0 mov (%rdi),%rax; 3 mov (%rax),%rax; 6 ret */
    assert_load_somewhere(X86("48 8b 07 48 8b 00 c3", 6, {[DI] = 0x100}), 3);
}

TEST(the_stack_serves_a_replay_unless_it_has_changed)
{
    /* 0 mov 8(%rsp),%rax; 5 mov %rdx,(%rdi); 8 mov (%rax),%rax; 11 ret */
    const char *code = "48 8b 44 24 08 48 89 17 48 8b 00 c3";
    assert_load(X86(code, 11, {[SP] = 0x7000, [DI] = 0x7010}, {0, 0x123}), 8, 0x123);
    assert_load_somewhere(X86(code, 11, {[SP] = 0x7000, [DI] = 0x7008}, {0, 0x123}), 8);
}

TEST(a_chase_gives_its_next_hop)
{
    /* 0 mov (%rax),%rax; 3 dec %ecx; 5 jne 0; 7 ret */
    const char *code = "48 8b 00 ff c9 75 f9 c3";
    assert_next(X86(code, 3, {[AX] = 0x8000, [CX] = 2}), 0, 0x8000);
    assert_load_somewhere(X86(code, 3, {[AX] = 0x8000, [CX] = 1}), 0);
    /* Unrolled. 0 mov (%rax),%rax; 3 mov (%rax),%rax; 6 dec %ecx; 8 jne 0; 10 ret */
    code = "48 8b 00 48 8b 00 ff c9 75 f6 c3";
    assert_next(X86(code, 3, {[AX] = 0x8000, [CX] = 2}), 3, 0x8000);
    assert_next(X86(code, 6, {[AX] = 0x8000, [CX] = 2}), 0, 0x8000);
    /* Not a ring. 0 mov (%rdi),%eax; 2 mov (%rax),%rax; 5 mov (%rax),%rax; 8 jmp 0 */
    assert_load_somewhere(X86("8b 07 48 8b 00 48 8b 00 eb f6", 5, {[AX] = 0x8000, [DI] = 0x900}),
                          2);
}

TEST(only_a_counted_loop_is_taken_to_go_round)
{
    /* 0 mov (%rax),%rax; 3 decl -8(%rsp); 7 jne 0; 9 ret */
    assert_next(X86("48 8b 00 ff 4c 24 f8 75 f7 c3", 3, {[AX] = 0x8000, [SP] = 0x7000}), 0, 0x8000);
    assert_load_somewhere(X86("48 8b 00 ff 4c 24 f8 75 f7 c3", 3, {[AX] = 0, [SP] = 0x7000}), 0);
    /* 0 mov (%rax),%rax; 3 cmp %esi,8(%rax); 6 jne 0; 8 ret */
    assert_load_somewhere(X86("48 8b 00 39 70 08 75 f8 c3", 3, {[AX] = 0x8000, [SP] = 0x70000}), 0);
}

TEST(segments_and_gathers_are_not_guessed)
{
    /* 0 mov %fs:0x28,%rax; 9 vpgatherqq %ymm2,(%rax,%ymm1),%ymm0; 15 ret */
    const char *code = "64 48 8b 04 25 28 00 00 00 c4 e2 ed 91 04 08 c3";
    assert_load_somewhere(X86(code, 9), 0);
    assert_load(X86(code, 9, .thread_pointer = 0x9000), 0, 0x9028);
    assert_load_somewhere(X86(code, 15), 9);
}

TEST(aarch64_addressing)
{
    /* 0 ldr x0,[x1],#16; 4 ldr w0,[x1,w2,sxtw #2]; 8 stp x29,x30,[sp,#-32]!; 12 ldaddal x1,x2,[x3];
     * 16 prfm pldl1keep,[x0]; 20 dc zva,x3; 24 ret */
    const char *code = "f8410420 b862d820 a9be7bfd f8e10062 f9800000 d50b7423 d65f03c0";
    assert_load(A64(code, 4, {[1] = 0x110}), 0, 0x100);
    assert_load(A64(code, 8, {[1] = 0x110, [2] = 0x5ffffffff}), 4, 0x10c);
    assert_store(A64(code, 12, {[A64_SP] = 0x7000}), 8, 0x7000);
    assert_load(A64(code, 16, {[3] = 0x2a00000000000040}), 12, 0x40);
    assert_true(A64(code, 16).found.access.locked);
    assert_no_access(A64(code, 20));
    assert_store(A64(code, 24, {[3] = 0x80}), 20, 0x80);
}

TEST(aarch64_flow)
{
    /* 0 ldr x0,[x0,#8]; 4 subs x2,x2,#1; 8 b.ne 0; 12 ret */
    const char *code = "f9400400 f1000442 54ffffc1 d65f03c0";
    assert_next(A64(code, 4, {[0] = 0x8000, [2] = 2}), 0, 0x8008);
    assert_load_somewhere(A64(code, 4, {[0] = 0x8000, [2] = 1}), 0);
    /* 0 cbz x1,8; 4 ldr x3,[x4]; 8 ret */
    assert_load(A64("b4000041 f9400083 d65f03c0", 8, {[1] = 1, [4] = 0x90}), 4, 0x90);
    assert_no_access(A64("b4000041 f9400083 d65f03c0", 8));
}

TEST(ppc64le_addressing)
{
    /* 0 ldu 3,8(4); 4 pld 3,256(0),1; 12 lwarx 3,0,4; 16 dcbt 0,3; 20 dcbz 0,3; 24 blr */
    const char *code = "e8640009 04100000 e4600100 7c602028 7c001a2c 7c001fec 4e800020";
    assert_load(POWER(code, 4, {[4] = 0x108}), 0, 0x108);
    assert_unknown(POWER(code, 8));
    assert_load(POWER(code, 12), 4, START + 4 + 256);
    assert_load(POWER(code, 16, {[0] = 0x999, [4] = 0x40}), 12, 0x40);
    assert_no_access(POWER(code, 20));
    assert_store(POWER(code, 24, {[3] = 0x80}), 20, 0x80);
}

TEST(ppc64le_flow)
{
    /* 0 ld 3,0(3); 4 bdnz 0; 8 blr */
    const char *code = "e8630000 4200fffc 4e800020";
    assert_next(POWER(code, 4, {[3] = 0x8000, [POWER_CTR] = 2}), 0, 0x8000);
    assert_load_somewhere(POWER(code, 4, {[3] = 0x8000, [POWER_CTR] = 1}), 0);
    /* 0 beq 7,8; 4 std 5,16(6); 8 blr */
    code = "419e0008 f8a60010 4e800020";
    assert_store(POWER(code, 8, {[6] = 0x100}), 4, 0x110);
    assert_no_access(POWER(code, 8, {[POWER_CR] = 2}));
}

/*
 * One tick at each address that a POWER10 guest sampled in `hot`. Round i of its loop, with i + 1
 * in r8, loads table[i % 1024 + 16 * k] for k from 0 to 31, in that order.
 */
TEST(ppc64le_ticks_from_a_kernel)
{
    enum {
        HOT_OFFSET = 0x720,
        HOT_SIZE = 0x1e4,
        LOAD_ADDRESS = 0x10000000,
        FIRST_LOAD = 0x1000079c,
        TABLE = 0x10020050,
    };
    g_autofree char *program = NULL, *script = NULL;
    assert_true(g_file_get_contents(GUEST "work.ppc64le", &program, NULL, NULL));
    assert_true(g_file_get_contents(GUEST "cpu-clock-hot-uregs.script.txt", &script, NULL, NULL));
    struct code_cache *cache = code_cache_create(&ppc64le_instructions);
    struct code_span span = {LOAD_ADDRESS + HOT_OFFSET, HOT_SIZE,
                             .bytes = (uint8_t *)program + HOT_OFFSET};
    struct code code;
    assert_true(code_open(cache, &span, false, &code));
    g_autofree struct uop_machine *machine = g_new(struct uop_machine, 1);

    unsigned loads = 0, addresses = 0;
    for (char *text = script; (text = strstr(text, " r0:"));) {
        uint64_t values[POWER_CR + 1];
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
            values[i] = g_ascii_strtoull(strchr(text, ':') + 1, &text, 16);
        struct tick tick = {.ip = values[POWER_NIP],
                            .registers = {UOP_BIT(G_N_ELEMENTS(values)) - 1, values}};
        struct attribution found;
        if (attribute_tick(&code, &tick, 0, machine, &found) != SKIP_NONE)
            continue;
        loads++;
        assert_int_equal(found.ip, tick.ip - 4);
        unsigned k = 0;
        for (uint64_t ip = FIRST_LOAD; ip < found.ip; ip += 4)
            k += code_lift(&code, ip)->access_count;
        if (found.origin == ADDR_UNKNOWN)
            continue;
        addresses++;
        uint64_t round = values[8] - (found.origin == ADDR_SAMPLED);
        assert_int_equal(found.address, TABLE + 8 * (round % 1024 + 16 * k));
    }
    assert_in_range(loads, 28, 32);
    assert_int_equal(addresses, loads);
    code_cache_destroy(cache);
}

TEST(without_skid_a_tick_belongs_to_its_own_instruction)
{
    struct instruction_set set = ppc64le_instructions;
    set.skid = SKID_NONE;
    assert_load(play((struct scene){.set = &set, .code = "e8630000", .registers[3] = 8}), 0, 8);
}

TEST(a_function_is_outlined_once_wherever_it_is_mapped)
{
    static const uint8_t bytes[] = {0x8b, 0x05, 0, 0, 0, 0, 0xc3}; /* mov 0(%rip),%eax; ret */
    struct code_cache *cache = code_cache_create(&x86_64_instructions);
    struct code first, second;
    assert_true(
        code_open(cache, &(struct code_span){0x1000, sizeof bytes, .bytes = bytes}, false, &first));
    assert_int_equal(code_lift(&first, 0x1000)->accesses[0].displacement, 0x1006);
    assert_true(code_open(cache, &(struct code_span){0x5000, sizeof bytes, .bytes = bytes}, false,
                          &second));
    assert_int_equal(code_lift(&second, 0x5000)->accesses[0].displacement, 0x5006);
    assert_ptr_equal(first.outline, second.outline);
    assert_false(code_open(cache, &(struct code_span){0, CODE_LARGEST_FUNCTION + 1, .bytes = bytes},
                           false, &first));
    code_cache_destroy(cache);
}

/* Whatever the bytes and registers, the answer is an instruction of the function, or none. */
TEST(random_code_is_survived)
{
    const struct instruction_set *sets[] = {&x86_64_instructions, &aarch64_instructions,
                                            &ppc64le_instructions};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct uop_machine *machine = g_new(struct uop_machine, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        struct code_cache *cache = code_cache_create(sets[i]);
        unsigned samples = 0;
        for (unsigned round = 0; round < 500; round++) {
            uint64_t words[64];
            for (size_t word = 0; word < G_N_ELEMENTS(words); word++)
                words[word] = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
            struct code_span span = {START, g_rand_int_range(random, 1, sizeof words),
                                     .bytes = NULL};
            g_autofree uint8_t *bytes = g_memdup2(words, span.size);
            span.bytes = bytes;
            struct tick tick = {.registers = {sets[i]->sampled_registers, words, round % 8 == 7},
                                .in_kernel = round % 2};
            struct code code;
            assert_true(code_open(cache, &span, tick.registers.is_32_bit, &code));
            for (tick.ip = START; tick.ip <= START + span.size; tick.ip++) {
                struct attribution found;
                if (attribute_tick(&code, &tick, 0, machine, &found) != SKIP_NONE)
                    continue;
                assert_true(code_lift(&code, found.ip)->access_count > 0);
                samples++;
            }
            code_cache_clear(cache);
        }
        assert_true(samples > 100);
        code_cache_destroy(cache);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_belongs_to_the_instruction_before_it),
        cmocka_unit_test(an_argument_below_the_stack_pointer_is_known_while_its_register_is_intact),
        cmocka_unit_test(naming_memory_is_no_access),
        cmocka_unit_test(an_update_is_a_load_that_writes),
        cmocka_unit_test(pushes_and_pops_are_undone),
        cmocka_unit_test(a_string_instruction_owns_the_ticks_inside_it),
        cmocka_unit_test(a_tick_after_a_fault_belongs_to_the_instruction_that_faulted),
        cmocka_unit_test(ticks_held_back_by_the_kernel_blame_nothing),
        cmocka_unit_test(flags_tell_a_branch_from_a_fall_through),
        cmocka_unit_test(a_counter_tells_a_loops_first_round),
        cmocka_unit_test(a_fused_comparison_owns_the_tick_after_its_branch),
        cmocka_unit_test(a_switch_may_enter_where_code_falls_through),
        cmocka_unit_test(data_between_instructions_does_not_mislead),
        cmocka_unit_test(an_overwritten_address_is_replayed),
        cmocka_unit_test(the_stack_serves_a_replay_unless_it_has_changed),
        cmocka_unit_test(a_chase_gives_its_next_hop),
        cmocka_unit_test(only_a_counted_loop_is_taken_to_go_round),
        cmocka_unit_test(segments_and_gathers_are_not_guessed),
        cmocka_unit_test(aarch64_addressing),
        cmocka_unit_test(aarch64_flow),
        cmocka_unit_test(ppc64le_addressing),
        cmocka_unit_test(ppc64le_flow),
        cmocka_unit_test(ppc64le_ticks_from_a_kernel),
        cmocka_unit_test(without_skid_a_tick_belongs_to_its_own_instruction),
        cmocka_unit_test(a_function_is_outlined_once_wherever_it_is_mapped),
        cmocka_unit_test(random_code_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
