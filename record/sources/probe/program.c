#include "record/sources/probe/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/sources/probe/allowed.h"
#include "util/error.h"
#include "util/text.h"

extern const char probe_object[];
extern const unsigned int probe_object_size;

enum {
    REPORT_BYTES_PER_CPU = 512 << 10,
    MOST_REPORT_BYTES = 16 << 20,
};

static bool explain(int cause, GError **error)
{
    g_autofree char *lockdown = text_read_file("/sys/kernel/security/lockdown");
    if (cause == EPERM)
        return set_error(error, "the latency probe needs %s",
                         geteuid() ? "root, or CAP_BPF and CAP_PERFMON"
                                   : "CAP_BPF and CAP_PERFMON in this container, and a seccomp "
                                     "profile that allows bpf");
    if (lockdown && strstr(lockdown, "[confidentiality]"))
        return set_error(error, "kernel lockdown forbids the latency probe; boot with "
                                "lockdown=integrity");
    return set_error(error,
                     "the kernel refused the latency probe (%s); it needs Linux 5.17 or later with "
                     "BTF and tracepoints, and MEMREC_BPF_LOG=1 shows the details",
                     g_strerror(cause));
}

static struct bpf_program *find_program(const struct probe_program *program, const char *name)
{
    return bpf_object__find_program_by_name(program->object, name);
}

static struct bpf_map *find_map(const struct probe_program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

static void *share_map(const struct probe_program *program, const char *name, size_t size)
{
    void *contents = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(find_map(program, name)), 0);
    return contents == MAP_FAILED ? NULL : contents;
}

static void unshare_map(void *contents, size_t size)
{
    if (contents)
        munmap(contents, size);
}

/* Returns whether the program ran and gave 0. */
static bool run_now(const struct probe_program *program, const char *name, uint64_t first,
                    uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    return bpf_prog_test_run_opts(bpf_program__fd(find_program(program, name)), &run) == 0 &&
           run.retval == 0;
}

static bool prepare_running_ahead(struct probe_program *program)
{
    program->tick_fd = bpf_program__fd(find_program(program, "tick"));
    program->requests_fd = bpf_map__fd(find_map(program, "requests"));
    program->reports_fd = bpf_map__fd(find_map(program, "reports"));
    program->blocks = share_map(program, "blocks", PROBE_BLOCKS * sizeof *program->blocks);
    program->buckets = share_map(program, "buckets", PROBE_BUCKETS * sizeof *program->buckets);
    program->spaces = share_map(program, "spaces", PROBE_SPACES * sizeof *program->spaces);
    if (!program->blocks || !program->buckets || !program->spaces ||
        !run_now(program, "describe", 0, 0))
        return false;
    struct probe_globals *globals = program->globals;
    allowed_kernel_ranges(globals->direct_map_address, globals->vmalloc_address,
                          allowed_top_of_memory(), globals->kernel_ranges);
    program->withdrawal = bpf_program__attach(find_program(program, "withdraw"));
    return program->withdrawal;
}

/* Fails with errno. */
static bool load(struct probe_program *program, bool runs_ahead)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "memrec");
    program->object = bpf_object__open_mem(probe_object, probe_object_size, &options);
    if (!program->object)
        return false;
    struct bpf_program *part;
    bpf_object__for_each_program(part, program->object)
        bpf_program__set_autoload(part, runs_ahead || part == find_program(program, "read_text"));
    unsigned cpus = 1U << g_bit_storage(MAX(libbpf_num_possible_cpus(), 2) - 1);
    bpf_map__set_max_entries(find_map(program, "reports"),
                             MIN((size_t)cpus * REPORT_BYTES_PER_CPU, MOST_REPORT_BYTES));
    if (bpf_object__load(program->object) != 0)
        return false;
    program->globals = share_map(program, "memrec.bss", sizeof *program->globals);
    return program->globals && (!runs_ahead || prepare_running_ahead(program));
}

struct probe_program *program_load(bool runs_ahead, GError **error)
{
    if (!g_getenv("MEMREC_BPF_LOG"))
        libbpf_set_print(NULL);
    struct probe_program *program = g_new0(struct probe_program, 1);
    g_mutex_init(&program->text_lock);
    if (load(program, runs_ahead))
        return program;
    explain(errno, error);
    program_destroy(program);
    return NULL;
}

void program_destroy(struct probe_program *program)
{
    if (!program)
        return;
    /* Events may outlive this, and without the withdrawals nothing may be read. */
    for (unsigned i = 0; program->spaces && i < PROBE_SPACES; i++)
        __atomic_fetch_add(&program->spaces[i].generation, 1, __ATOMIC_SEQ_CST);
    bpf_link__destroy(program->withdrawal);
    unshare_map(program->globals, sizeof *program->globals);
    unshare_map(program->blocks, PROBE_BLOCKS * sizeof *program->blocks);
    unshare_map(program->buckets, PROBE_BUCKETS * sizeof *program->buckets);
    unshare_map(program->spaces, PROBE_SPACES * sizeof *program->spaces);
    bpf_object__close(program->object);
    g_mutex_clear(&program->text_lock);
    g_free(program);
}

bool program_read_kernel_text(void *context, uint64_t address, void *buffer, size_t size)
{
    struct probe_program *program = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&program->text_lock);
    for (size_t done = 0; done < size; done += PROBE_TEXT_CHUNK) {
        size_t part = MIN(size - done, PROBE_TEXT_CHUNK);
        if (!run_now(program, "read_text", address + done, part))
            return false;
        memcpy((char *)buffer + done, program->globals->text, part);
    }
    return true;
}

/* The entry code has `mov %rsp,%rdi; movslq %eax,%rsi`, its mitigations, and the handler's call. */
void program_follow_system_calls(struct probe_program *program)
{
    static const uint8_t arguments[] = {0x48, 0x89, 0xe7, 0x48, 0x63, 0xf0}, call = 0xe8;
    uint64_t end = program->globals->system_call_return;
    uint8_t code[256];
    int32_t distance;
    if (!program_read_kernel_text(program, end - sizeof code, code, sizeof code) ||
        code[sizeof code - sizeof distance - 1] != call ||
        !memmem(code, sizeof code, arguments, sizeof arguments))
        return;
    memcpy(&distance, code + sizeof code - sizeof distance, sizeof distance);
    program->globals->system_call_handler = end + distance;
}
