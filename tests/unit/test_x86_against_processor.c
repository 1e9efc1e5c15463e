/* The x86 lifter and the interpreter must agree with the processor, step by step. */
#include "tests/support/unit.h"

#ifdef __x86_64__
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/x86_64/lift.h"
#include "tests/support/single_step.h"

/* MEMREC_STEP_SCALE=100 makes a long run of it. */
static uint64_t scaled(uint64_t count)
{
    const char *scale = getenv("MEMREC_STEP_SCALE");
    return count * (scale ? strtoull(scale, NULL, 10) : 1);
}

/* Forks a child that has stopped, and is traced. Returns 0 in the child, once it is resumed. */
static pid_t fork_traced(void)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            _exit(1);
        raise(SIGSTOP);
        return 0;
    }
    int status;
    waitpid(pid, &status, 0);
    if (!WIFSTOPPED(status)) {
        print_message("ptrace is not permitted here\n");
        skip();
    }
    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
    return pid;
}

static void end_child(pid_t pid)
{
    if (waitpid(pid, NULL, WNOHANG) == 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

/* Steps a program from its first read of standard input or, if it is given none, from its start. */
static void step_program(const char *command, const char *input)
{
    g_auto(GStrv) words = NULL;
    assert_true(g_shell_parse_argv(command, NULL, &words, NULL));
    g_autofree char *path = g_find_program_in_path(words[0]);
    if (!path) {
        print_message("needs %s, which is not installed\n", words[0]);
        skip();
        return;
    }
    pid_t pid = fork_traced();
    if (!pid) {
        dup2(memfd_create("input", 0), STDIN_FILENO);
        if (input && pwrite(STDIN_FILENO, input, strlen(input), 0) < 0)
            _exit(1);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execv(path, words);
        _exit(1);
    }
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    waitpid(pid, NULL, 0);
    for (unsigned stops = 0; input && stops < 2;) {
        struct user_regs_struct registers;
        ptrace(PTRACE_SYSCALL, pid, NULL, NULL);
        waitpid(pid, NULL, 0);
        assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &registers), 0);
        stops += registers.orig_rax == SYS_read && registers.rdi == STDIN_FILENO;
    }
    struct step_counts counts = {0};
    single_step(pid, scaled(20000), &counts);
    end_child(pid);
    print_message("%" G_GUINT64_FORMAT " steps, %" G_GUINT64_FORMAT " blind\n", counts.steps,
                  counts.blind_steps);
    assert_int_equal(counts.errors, 0);
    assert_true(counts.steps > 5000 && counts.addresses > counts.steps / 10);
    assert_true(counts.blind_steps < counts.steps / 20);
}

static void step_on_text(const char *command)
{
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(TESTS_DIR "/../arch/x86_64/lift_vector.c", &text, NULL, NULL));
    step_program(command, text);
}

TEST(the_dynamic_loader)
{
    step_program("true", NULL);
}

TEST(sort)
{
    step_on_text("sort");
}

TEST(xz)
{
    step_on_text("xz -0 -T1");
}

TEST(perl)
{
    step_on_text("perl -ne '$n{$_} += length($_) / 3 for split /\\W+/'");
}

TEST(sqlite3)
{
    step_program("sqlite3",
                 "with recursive n(i) as (select 1 union all select i + 1 from n limit 9999) "
                 "select i % 97, max(hex(i * i)) from n group by 1;");
}

enum {
    ARENA_SIZE = 1 << 16, /* Code, and then data. */
    FIRST_DATA = 4096,
};

/* Encodings of rare operand sizes and registers, which compilers seldom produce. */
static void invent_instruction(GRand *random, uint8_t *code)
{
    static const char *const openings[] = {
        "",
        "",
        "",
        "\x66",
        "\x67",
        "\xf3",
        "\x0f",
        "\x0f",
        "\x66\x0f",
        "\xf3\x0f",
        "\xf2\x0f",
        "\x0f\x38",
        "\x66\x0f\x3a",
        "\xc5",
        "\xc4\xe2",
        "\xc4\xe3",
        "\x62\xf1",
        "\x62\xe2",
        "\x62\xb3",
        "\x66\x0f\x38",
        "\x66\x0f\x38\xdc",
    };
    for (unsigned i = 0; i < X86_LONGEST_INSTRUCTION; i++)
        code[i] = g_rand_int(random);
    const char *opening = openings[g_rand_int_range(random, 0, G_N_ELEMENTS(openings))];
    size_t prefix = strspn(opening, "\x66\x67\xf2\xf3");
    bool rex = g_rand_boolean(random) && (!opening[prefix] || opening[prefix] == '\x0f');
    code[prefix] = rex ? 0x40 | (code[prefix] & 15) : code[prefix];
    for (size_t i = 0; opening[i]; i++)
        code[i + (rex && i >= prefix)] = opening[i];
}

static uint64_t invent_value(GRand *random, const uint8_t *arena)
{
    uint64_t any = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        return any;
    case 1:
        return any % 70 - 3;
    case 2:
        return (UINT64_C(1) << (any % 8 * 8 + 7)) - any / 8 % 2;
    default:
        return (uintptr_t)arena + ARENA_SIZE / 2 + any % 64 * 16;
    }
}

static void invent_registers(GRand *random, pid_t pid, const uint8_t *arena, bool is_32_bit)
{
    struct user_regs_struct r;
    struct user_fpregs_struct vectors;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &r), 0);
    assert_int_equal(ptrace(PTRACE_GETFPREGS, pid, NULL, &vectors), 0);
    unsigned long long *general[] = {&r.rax, &r.rcx, &r.rdx, &r.rbx, &r.rsp, &r.rbp,
                                     &r.rsi, &r.rdi, &r.r8,  &r.r9,  &r.r10, &r.r11,
                                     &r.r12, &r.r13, &r.r14, &r.r15};
    for (unsigned i = 0; i < G_N_ELEMENTS(general); i++)
        *general[i] = invent_value(random, arena) & uop_size_mask(is_32_bit ? 4 : 8);
    for (unsigned i = 0; i < G_N_ELEMENTS(vectors.xmm_space); i++)
        vectors.xmm_space[i] = g_rand_int(random) & 0x81018380;
    r.rip = (uintptr_t)arena;
    r.orig_rax = -1;
    r.eflags = g_rand_int(random) & 0x8c5;
    r.cs = is_32_bit ? 0x23 : 0x33;
    r.ds = r.es = r.ss;
    assert_int_equal(ptrace(PTRACE_SETREGS, pid, NULL, &r), 0);
    assert_int_equal(ptrace(PTRACE_SETFPREGS, pid, NULL, &vectors), 0);
}

/* What stops a run-ahead, system calls above all, must not be run with made-up arguments. */
static bool is_safe_to_step(const struct lifted *lifted)
{
    bool repeats = lifted->access_count && lifted->accesses[0].repeated;
    return !repeats && (!lifted->uop_count || lifted->uops[lifted->uop_count - 1].code != UOP_STOP);
}

static void step_invented_instructions(bool is_32_bit)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t *arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    assert_ptr_not_equal(arena, MAP_FAILED);
    for (size_t i = FIRST_DATA; i < ARENA_SIZE; i++)
        arena[i] = g_rand_int(random);
    pid_t pid = fork_traced();
    if (!pid)
        _exit(0);
    struct step_counts counts = {0};
    for (uint64_t tried = 0; tried < scaled(20000);) {
        struct lifted lifted;
        invent_instruction(random, arena);
        if (!x86_lift(arena, X86_LONGEST_INSTRUCTION, (uintptr_t)arena, is_32_bit, &lifted) ||
            !is_safe_to_step(&lifted))
            continue;
        invent_registers(random, pid, arena, is_32_bit);
        single_step(pid, 1, &counts);
        tried++;
    }
    end_child(pid);
    munmap(arena, ARENA_SIZE);
    print_message("%" G_GUINT64_FORMAT " steps\n", counts.steps);
    assert_int_equal(counts.errors, 0);
    assert_true(counts.steps > 5000);
}

TEST(invented_instructions)
{
    step_invented_instructions(false);
}

TEST(invented_32_bit_instructions)
{
    step_invented_instructions(true);
}

int main(void)
{
    /* A step is several times quicker when both processes are on one CPU. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_dynamic_loader),
        cmocka_unit_test(sort),
        cmocka_unit_test(xz),
        cmocka_unit_test(perl),
        cmocka_unit_test(sqlite3),
        cmocka_unit_test(invented_instructions),
        cmocka_unit_test(invented_32_bit_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
    print_message("skipped: needs an x86-64 processor\n");
    return 0;
}
#endif
