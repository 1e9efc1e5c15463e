/*
 * Pretends that a tick lands after every instruction of a run, and holds each attribution against
 * what really ran, and with which registers. Prints counts in JSON, and each fault on stderr.
 *
 *     tick_every_step run STEPS COMMAND...            single-steps it (x86-64 only)
 *     tick_every_step guess STEPS COMMAND...          the same, as code without known bounds
 *     tick_every_step attach STEPS TID                so too, for a thread that is running
 *     tick_every_step ARCHITECTURE MAPS-LINE < TRACE  takes an emulator's trace
 *
 * A trace has a line for each step: the ip, then the instruction set's sampled registers, in hex.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/sources/timer/attribute.h"

enum {
    /* Spans are forgotten this often, so that they are found from anywhere, as ticks find them. */
    STEPS_PER_GUESS = 37,
    STACK_COPY_BYTES = 256,
};

/* An instruction that ran, and where its first access went. */
struct executed {
    struct lifted lifted;
    uint64_t address;
    bool has_address;
};

struct counts {
    uint64_t steps, unknown, samples, sampled, next_execution;
    uint64_t missed;            /* An access was called none. */
    uint64_t wrong_instruction; /* The access named had not just run. */
    uint64_t wrong_sampled, wrong_next_execution;
    uint64_t wrong_registers; /* The micro-ops computed something that the processor did not. */
};

struct checker {
    uint32_t pid;
    bool guesses; /* All code is taken for anonymous memory. */
    struct writer *writer;
    const struct instruction_set *set;
    struct process_table *processes;
    struct names *names;
    struct code_cache *cache;
    struct executed last, before_last;
    GHashTable *promised; /* From an ip to the address that its next execution is to have. */
    struct uop_machine real, predicted, scratch;
    struct counts counts;
};

static void fault(uint64_t *count, const char *kind, uint64_t ip)
{
    if (++*count <= 20)
        fprintf(stderr, "%s at %#" PRIx64 "\n", kind, ip);
}

static void forget_code(struct checker *checker)
{
    static const struct name_settings settings;
    code_cache_clear(checker->cache);
    names_destroy(checker->names);
    g_clear_pointer(&checker->processes, process_table_destroy);
    checker->processes = process_table_create();
    checker->names = names_create(&settings, checker->guesses, checker->processes, checker->writer);
}

static struct process *process_of(const struct checker *checker)
{
    return process_table_thread(checker->processes, checker->pid, checker->pid)->process;
}

static void add_map(struct checker *checker, const char *line)
{
    struct record record = {
        .kind = RECORD_MAP, .mode = MODE_USER, .pid = checker->pid, .tid = checker->pid};
    uint64_t end;
    char permissions[5], path[4096] = "//anon";
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]",
               &record.map.start, &end, permissions, &record.map.offset, path) < 4 ||
        permissions[2] != 'x')
        return;
    record.map.size = end - record.map.start;
    record.map.protection = PROT_READ | PROT_EXEC;
    record.map.path = checker->guesses ? "//anon" : path;
    names_observe(checker->names, &record, process_table_apply(checker->processes, &record));
}

static bool moves_data(const struct lifted *lifted)
{
    return lifted->access_count && lifted->flow == FLOW_NEXT;
}

static void check_sample(struct checker *checker, const struct executed *current,
                         const struct attribution *found)
{
    struct counts *counts = &checker->counts;
    counts->samples++;
    if (found->origin == ADDR_NEXT_EXECUTION) {
        counts->next_execution++;
        g_hash_table_insert(checker->promised, GSIZE_TO_POINTER(found->ip),
                            GSIZE_TO_POINTER(found->address));
        return;
    }
    const struct executed *truth = &checker->last;
    if (found->ip == current->lifted.address && found->access.repeated)
        truth = current;
    else if (truth->lifted.flow == FLOW_BRANCH)
        truth = &checker->before_last;
    counts->sampled += found->origin == ADDR_SAMPLED;
    if (found->ip != truth->lifted.address)
        fault(&counts->wrong_instruction, "wrong instruction", current->lifted.address);
    else if (found->origin == ADDR_SAMPLED &&
             (!truth->has_address || truth->address != found->address))
        fault(&counts->wrong_sampled, "wrong address", found->ip);
}

static void check_prediction(struct checker *checker)
{
    const struct uop_machine *real = &checker->real, *predicted = &checker->predicted;
    bool differs = predicted->ip && predicted->ip != real->ip;
    for (unsigned reg = 0; reg < UOP_ARCH_REGISTERS; reg++)
        differs |= (real->known & predicted->known) >> reg & 1 &&
                   real->registers[reg] != predicted->registers[reg];
    const struct lifted *last = &checker->last.lifted;
    if (differs && last->length && last->flow != FLOW_SYSTEM_CALL &&
        !(last->access_count && last->accesses[0].repeated))
        fault(&checker->counts.wrong_registers, "wrong registers", last->address);
}

/* Runs the instruction from the real registers. Flags that no sample holds are carried over. */
static void predict(struct checker *checker, const struct tick *tick, const struct lifted *lifted)
{
    struct uop_machine *machine = &checker->predicted;
    uint32_t flags = machine->flags, known_flags = machine->known_flags;
    tick_load(tick, checker->set, machine);
    if (!machine->known_flags) {
        machine->flags = flags;
        machine->known_flags = known_flags;
    }
    if (!lifted_run(lifted, machine, NULL))
        machine->ip = 0;
}

/* Returns false if the code is not known. */
static bool check_step(struct checker *checker, const struct tick *tick)
{
    struct code_span span;
    struct code code;
    if (!names_find_code(checker->names, process_of(checker), MODE_USER, tick->ip, 0, &span) ||
        !span.bytes || !code_open(checker->cache, &span, tick->registers.is_32_bit, &code)) {
        checker->last = checker->before_last = (struct executed){0};
        return false;
    }
    struct executed current = {0};
    uint64_t offset = tick->ip - span.start;
    if (!checker->set->lift(span.bytes + offset, span.size - offset, tick->ip, code.is_32_bit,
                            &current.lifted))
        g_error("cannot lift the instruction at %#" PRIx64, tick->ip);
    tick_load(tick, checker->set, &checker->real);
    current.has_address =
        current.lifted.access_count &&
        lifted_access_address(&current.lifted.accesses[0], &checker->real, &current.address);
    check_prediction(checker);

    struct counts *counts = &checker->counts;
    struct attribution found;
    enum skip_reason reason = attribute_tick(&code, tick, 0, &checker->scratch, &found);
    counts->steps++;
    counts->unknown += reason == SKIP_UNKNOWN_ACCESS;
    if (reason == SKIP_NONE)
        check_sample(checker, &current, &found);
    else if (reason == SKIP_NO_ACCESS && moves_data(&checker->last.lifted))
        fault(&counts->missed, "missed access", checker->last.lifted.address);

    void *promise;
    if (g_hash_table_steal_extended(checker->promised, GSIZE_TO_POINTER(tick->ip), NULL,
                                    &promise) &&
        GPOINTER_TO_SIZE(promise) != current.address)
        fault(&counts->wrong_next_execution, "wrong next address", tick->ip);
    predict(checker, tick, &current.lifted);
    checker->before_last = checker->last;
    checker->last = current;
    return true;
}

static void read_trace(struct checker *checker)
{
    uint64_t values[64];
    struct tick tick = {.registers = {.mask = checker->set->sampled_registers, .values = values}};
    while (scanf("%" SCNx64, &tick.ip) == 1) {
        for (int i = 0; i < __builtin_popcountll(tick.registers.mask); i++) {
            if (scanf("%" SCNx64, &values[i]) != 1)
                g_error("the trace is cut short");
        }
        check_step(checker, &tick);
    }
}

#ifdef __x86_64__
static void read_maps(struct checker *checker, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        add_map(checker, *line);
}

static void check_stopped_process(struct checker *checker, pid_t pid)
{
    enum {
        COMPAT_CS = 0x23,
        RESUME_FLAG = 1 << 16,
    };
    struct user_regs_struct r;
    ptrace(PTRACE_GETREGS, pid, NULL, &r);
    const uint64_t values[] = {
        r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags & ~RESUME_FLAG,
        r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    uint8_t stack[STACK_COPY_BYTES];
    ssize_t copied = process_vm_readv(pid, &(struct iovec){stack, sizeof stack}, 1,
                                      &(struct iovec){(void *)r.rsp, sizeof stack}, 1, 0);
    struct tick tick = {.ip = r.rip,
                        .registers = {checker->set->sampled_registers, values, r.cs == COMPAT_CS},
                        .thread_pointer = r.fs_base,
                        .stack = stack,
                        .stack_size = MAX(copied, 0)};
    if (checker->guesses && checker->counts.steps % STEPS_PER_GUESS == 0)
        forget_code(checker);
    if (!process_find_map(process_of(checker), r.rip))
        read_maps(checker, pid);
    check_step(checker, &tick);
}

static void run_command(struct checker *checker, uint64_t steps, bool attaches, char **command)
{
    pid_t pid = attaches ? (pid_t)strtol(command[0], NULL, 10) : fork();
    checker->pid = pid;
    if (attaches &&
        (ptrace(PTRACE_SEIZE, pid, NULL, NULL) || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL)))
        g_error("cannot attach to %d", pid);
    if (!pid) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(command[0], command);
        _exit(127);
    }
    int status;
    while (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status)) {
        if (!steps-- || WSTOPSIG(status) != SIGTRAP) {
            kill(pid, SIGKILL);
            continue;
        }
        check_stopped_process(checker, pid);
        ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
    }
}
#else
static void run_command(struct checker *checker G_GNUC_UNUSED, uint64_t steps G_GNUC_UNUSED,
                        bool attaches G_GNUC_UNUSED, char **command)
{
    g_error("%s can be single-stepped only on x86-64", command[0]);
}
#endif

static void print_counts(const struct counts *counts)
{
#define COUNT(name, after) printf("\"" #name "\": %" PRIu64 after, counts->name)
    putchar('{');
    COUNT(steps, ", ");
    COUNT(unknown, ", ");
    COUNT(samples, ", ");
    COUNT(sampled, ", ");
    COUNT(next_execution, ", ");
    COUNT(missed, ", ");
    COUNT(wrong_instruction, ", ");
    COUNT(wrong_sampled, ", ");
    COUNT(wrong_next_execution, ", ");
    COUNT(wrong_registers, "}\n");
}

int main(int argc, char **argv)
{
    bool runs = argc > 3;
    sqlite3 *db;
    if ((!runs && argc != 3) || sqlite3_open(":memory:", &db) != SQLITE_OK)
        return 2;
    struct writer *writer = writer_create(db, NULL);
    g_autofree struct checker *checker = g_new0(struct checker, 1);
    checker->set = (runs ? arch_host() : arch_find(argv[1]))->instructions;
    checker->pid = 1;
    checker->guesses = runs && strcmp(argv[1], "run") != 0;
    checker->writer = writer;
    checker->cache = code_cache_create(checker->set);
    forget_code(checker);
    checker->promised = g_hash_table_new(NULL, NULL);

    if (runs) {
        run_command(checker, strtoull(argv[2], NULL, 10), !strcmp(argv[1], "attach"), argv + 3);
    } else {
        names_learn(checker->names, "arch", argv[1]);
        add_map(checker, argv[2]);
        read_trace(checker);
    }
    /* A promise that is never kept is as wrong as any other. */
    checker->counts.wrong_next_execution += g_hash_table_size(checker->promised);
    print_counts(&checker->counts);

    g_hash_table_destroy(checker->promised);
    code_cache_destroy(checker->cache);
    names_destroy(checker->names);
    process_table_destroy(checker->processes);
    writer_finish(writer, NULL);
    return sqlite3_close(db);
}
