#include "record/sources/ptrace/ptracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/sources/ptrace/plan_ptrace.h"
#include "record/sources/ptrace/supervisor.h"
#include "util/error.h"
#include "util/numbers.h"

enum {
    PTRACE_RING_BYTES = 8 << 20,
    SHORTEST_SLICE_NS = 100000,
    /* It stays longer only to see a system call to its end, and memrec need not wait for that. */
    LEAVING_MS = 500,
};

struct ptracer {
    pid_t pid;
    int channel; /* A byte lets it attach. It answers with a struct refusal, and exits with EOF. */
    struct stand_in *stand_in;
};

struct refusal {
    int code; /* 0 for none. */
    pid_t pid;
};

static void *map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* A stopped thread waits for us. Since Linux 6.12 a short slice gets a CPU sooner, for anyone. */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0)
        return;
    attributes.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Leaves memrec's job and files behind, but for standard error and `channel`, which becomes 0. */
static void become_independent(int channel)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "memrec-ptrace");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(channel, STDIN_FILENO);
    close(STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    ask_for_prompt_wakeups();
}

static struct refusal attach(struct supervisor *supervisor, const struct target *target,
                             pid_t command)
{
    if (target->kind == TARGET_COMMAND)
        return (struct refusal){supervisor_attach(supervisor, command, true), command};
    g_autoptr(GArray) processes = target_processes(target);
    for (guint at = 0; at < processes->len; at++) {
        uint32_t pid = numbers_at(processes, at);
        int code = supervisor_attach(supervisor, (pid_t)pid, false);
        if (code && numbers_contain(target->roots, pid))
            return (struct refusal){code, (pid_t)pid};
    }
    return (struct refusal){0};
}

static G_GNUC_NORETURN void trace(struct ticker ticker, const struct target *target, pid_t command,
                                  bool quiet)
{
    struct supervisor supervisor = {
        ticker,
        g_hash_table_new_full(NULL, NULL, NULL, tracee_destroy),
        quiet ? NULL : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .shortest_period_ns = ticker.period_ns,
        .adapts_period = ticker.period_ns == PTRACE_DEFAULT_PERIOD_NS,
    };
    supervisor.ticker.writer.record = g_byte_array_new();
    char go;
    if (read(STDIN_FILENO, &go, 1) == 1) {
        struct refusal refusal = attach(&supervisor, target, command);
        send(STDIN_FILENO, &refusal, sizeof(refusal), MSG_NOSIGNAL);
        if (!refusal.code)
            supervisor_run(&supervisor);
    }
    ticker.stand_in->has_ended = true;
    _exit(0);
}

static bool await_attachment(const struct ptracer *ptracer, const struct child *child,
                             GError **error)
{
    struct refusal refusal = {ECHILD, 0};
    if (child)
        child_allow_tracer(child, ptracer->pid);
    send(ptracer->channel, "", 1, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(recv(ptracer->channel, &refusal, sizeof(refusal), MSG_WAITALL));
    return !refusal.code || ptrace_explain_refusal(refusal.code, refusal.pid, !child, error);
}

struct ptracer *ptracer_start(const struct plan *plan, const struct target *target,
                              const struct child *child, bool quiet, struct ring_set *rings,
                              struct descriptors *descriptors, GError **error)
{
    struct ptracer *ptracer = g_new(struct ptracer, 1);
    *ptracer = (struct ptracer){.channel = -1, .stand_in = map_shared(sizeof(struct stand_in))};
    struct ring ring = {.fd = -1,
                        .control = map_shared((size_t)getpagesize() + PTRACE_RING_BYTES),
                        .size = PTRACE_RING_BYTES};
    *rings = (struct ring_set){g_memdup2(&ring, sizeof(ring)), 1, false};
    int ends[2] = {-1, -1};
    if (ptracer->stand_in && ring.control &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        descriptors_init(descriptors, plan);
        descriptors->stand_in = ptracer->stand_in;
        ptracer->stand_in->is_on = target->kind == TARGET_COMMAND && !plan->waits;
        ptracer->channel = ends[0];
        ptracer->pid = fork();
        if (!ptracer->pid) {
            const struct perf_event_attr *attr = &plan_event(plan, 0)->attr;
            become_independent(ends[1]);
            trace(
                (struct ticker){{&ring, attr, NULL, 0},
                                ptracer->stand_in,
                                target->cpus->len < target->online_cpus->len ? target->cpus : NULL,
                                .period_ns = attr->sample_period},
                target, child->pid, quiet);
        }
    }
    if (ptracer->pid <= 0)
        set_error(error, "cannot start the tracing process: %s; check ulimit -u and -n",
                  g_strerror(errno));
    close(ends[1]);
    if (ptracer->pid <= 0 ||
        !await_attachment(ptracer, target->kind == TARGET_COMMAND ? child : NULL, error))
        g_clear_pointer(&ptracer, ptracer_destroy);
    return ptracer;
}

void ptracer_destroy(struct ptracer *ptracer)
{
    if (!ptracer)
        return;
    if (ptracer->pid > 0) {
        kill(ptracer->pid, SIGTERM);
        if (poll(&(struct pollfd){ptracer->channel, POLLIN, 0}, 1, LEAVING_MS) > 0)
            waitpid(ptracer->pid, NULL, 0);
    }
    close(ptracer->channel);
    if (ptracer->stand_in)
        munmap(ptracer->stand_in, sizeof(*ptracer->stand_in));
    g_free(ptracer);
}
