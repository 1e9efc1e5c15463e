#include "record/sources/ptrace/plan_ptrace.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/frames.h"
#include "record/base/process/procfs.h"
#include "record/sources/plan/registers.h"
#include "record/sources/ptrace/call.h"
#include "record/sources/ptrace/ring_writer.h"
#include "record/sources/timer/timer.h"
#include "util/error.h"
#include "util/text.h"

enum {
    NS_PER_SECOND = 1000000000,
    SHORTEST_PERIOD_NS = 100000,
};

/* 1 allows only descendants, 2 needs a capability, and 3 allows nothing. */
static int yama_scope(void)
{
    g_autofree char *scope = text_read_file("/proc/sys/kernel/yama/ptrace_scope");
    return scope ? (int)g_ascii_strtoll(scope, NULL, 10) : 0;
}

bool ptrace_is_transparent(void)
{
    return calls_can_be_read;
}

bool ptrace_explain_refusal(int code, pid_t pid, bool was_running, GError **error)
{
    g_autofree char *tracer = procfs_status((uint32_t)pid, "TracerPid");
    int scope = yama_scope();
    if (code == ESRCH)
        return set_error(error, "the process has already ended; give one that is still running");
    if (tracer && strcmp(tracer, "0") != 0)
        return set_error(error, "process %s is tracing process %d already; end that first", tracer,
                         pid);
    if (scope > !was_running)
        return set_error(error,
                         "kernel.yama.ptrace_scope is %d, which forbids tracing process %d; %s",
                         scope, pid,
                         scope == 1 ? "let memrec start the program, or run it as root"
                                    : "allow perf_event_open instead: see memrec --check");
    return set_error(error, "cannot trace process %d: %s; %s", pid, g_strerror(code),
                     was_running ? "run memrec as its owner, or as root"
                                 : "allow ptrace or perf_event_open in the sandbox's policy");
}

static bool check_request(const struct planner *planner, GError **error)
{
    const struct sampling_request *request = planner->request;
    if (planner->scope->cpu_wide)
        return set_error(error, "the ptrace source follows processes; give a command or --pid");
    if (request->kernel_only)
        return set_error(error, "the ptrace source samples user code only; leave out -K");
    if (request->events.named)
        return set_error(error, "the ptrace source cannot record events; leave out -e");
    if (request->ldlat > 1)
        return set_error(error, "the ptrace source measures no latency; leave out --ldlat");
    return true;
}

static bool check_machine(const struct planner *planner, GError **error)
{
    if (!cpu_state_mask || planner->arch != arch_host())
        return set_error(error, "the ptrace source needs an x86-64, aarch64 or ppc64le machine");
    /* No process has the id 0, so this fails in another way only if the call is refused. */
    if (ptrace(PTRACE_INTERRUPT, 0, NULL, NULL) != 0 && errno != ESRCH)
        return set_error(error, "ptrace is blocked; allow it in the sandbox's policy");
    if (yama_scope() > (geteuid() ? 1 : 2))
        return set_error(error, "kernel.yama.ptrace_scope is %d, which forbids ptrace",
                         yama_scope());
    if (access("/proc/self/schedstat", R_OK) != 0)
        return set_error(error, "the ptrace source needs /proc/PID/schedstat; mount /proc, or use "
                                "a kernel with CONFIG_SCHED_INFO");
    return true;
}

static uint64_t choose_period(struct planner *planner)
{
    const struct sampling_request *request = planner->request;
    uint64_t period = request->frequency ? NS_PER_SECOND / request->frequency
                                         : (request->period ?: PTRACE_DEFAULT_PERIOD_NS);
    if (period < SHORTEST_PERIOD_NS && request->frequency != FREQUENCY_MAX)
        planner_note(planner, "sampling at %d Hz, the most that the ptrace source allows",
                     NS_PER_SECOND / SHORTEST_PERIOD_NS);
    return MAX(period, SHORTEST_PERIOD_NS);
}

bool plan_ptrace(struct planner *planner, GError **error)
{
    const struct sampling_request *request = planner->request;
    if (!check_request(planner, error) || !check_machine(planner, error))
        return false;
    planner->has_clock_choice = true;
    planner_note_missing(planner, planner->optional_fields, "the ptrace source");
    if (!calls_can_be_read)
        planner_note(planner,
                     "warning: on %s a stop can make a system call fail with EINTR, or "
                     "transfer less than was asked",
                     planner->arch->name);

    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    struct perf_event_attr *attr = &event.attr;
    attr->sample_type = RING_WRITER_IDENTITY | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    attr->sample_period = choose_period(planner);
    event.spec = (struct event_spec){
        .name = "cpu-clock", .traits = {.source = SOURCE_PTRACE}, .keep_ops = request->ops};
    if (!registers_add_from(planner, &event, cpu_state_mask, error))
        return false;
    timer_configure(planner->arch, attr);
    struct call_graph_request call_graph = request->call_graph;
    if (call_graph.method && !frame_registers_of(planner->arch->name)->chains_frame_pointers)
        call_graph_set(&call_graph, "dwarf", NULL);
    call_graph_configure(&call_graph, planner->arch, attr);
    g_array_append_val(planner->plan->events, event);
    planner->plan->source = SOURCE_PTRACE;
    return true;
}
