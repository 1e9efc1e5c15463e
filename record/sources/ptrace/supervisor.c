#include "record/sources/ptrace/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"
#include "record/base/process/procfs.h"
#include "record/sources/ptrace/exemptions.h"
#include "util/numbers.h"
#include "util/text.h"

enum {
    OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
              PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    /* One process serves all stops. At the default rate it takes on no more than one in this. */
    SHORTEST_NS_PER_STOP = 200000,
    NS_PER_SECOND = 1000000000,
};

static struct tracee *find(const struct supervisor *supervisor, pid_t tid)
{
    return g_hash_table_lookup(supervisor->tracees, GINT_TO_POINTER(tid));
}

static void forget(struct supervisor *supervisor, pid_t tid)
{
    g_hash_table_remove(supervisor->tracees, GINT_TO_POINTER(tid));
}

static struct tracee *add(struct supervisor *supervisor, pid_t pid, pid_t tid)
{
    const struct tracee *leader = pid == tid ? NULL : find(supervisor, pid);
    struct tracee *tracee = tracee_create(
        pid, tid, leader ? g_rc_box_acquire(leader->maps) : map_watch_create(sample_clock_ns()));
    g_hash_table_insert(supervisor->tracees, GINT_TO_POINTER(tid), tracee);
    tracee->is_sampled = true;
    ticker_reset(tracee);
    return tracee;
}

static pid_t status_id(pid_t tid, const char *name)
{
    g_autofree char *value = procfs_status((uint32_t)tid, name);
    return value ? (pid_t)strtol(value, NULL, 10) : 0;
}

/* A thread that one of ours starts is ours already. One that is exiting cannot be had. */
int supervisor_attach(struct supervisor *supervisor, pid_t pid, bool is_command)
{
    int cause = ESRCH;
    bool has_any = false;
    for (bool found_more = true; found_more;) {
        g_autoptr(GArray) threads = numbers_new();
        procfs_append_threads(threads, (uint32_t)pid);
        found_more = false;
        for (guint at = 0; at < threads->len; at++) {
            pid_t tid = (pid_t)numbers_at(threads, at);
            if (find(supervisor, tid)) {
                has_any = true;
            } else if (ptrace(PTRACE_SEIZE, tid, NULL, (long)OPTIONS) == 0) {
                add(supervisor, pid, tid)->is_sampled = !is_command;
                found_more = true;
            } else {
                cause = errno;
            }
        }
    }
    return has_any ? 0 : cause;
}

/* A new thread's first stop and its parent's report come in either order. */
static struct tracee *welcome(struct supervisor *supervisor, pid_t tid, const struct tracee *parent)
{
    pid_t pid = (pid_t)procfs_process_of((uint32_t)tid);
    struct tracee *tracee = add(supervisor, pid ?: tid, tid);
    pid_t parent_pid = parent ? parent->pid : pid != tid ? pid : status_id(tid, "PPid");
    ring_write_task(&supervisor->ticker.writer, tracee_origin(tracee), PERF_RECORD_FORK,
                    (uint32_t)parent_pid, (uint32_t)(parent ? parent->tid : parent_pid));
    return tracee;
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

static void settle_time(struct supervisor *supervisor, struct tracee *tracee)
{
    if (tracee && tracee->is_sampled && supervisor->is_sampling)
        ticker_count_time(&supervisor->ticker, tracee);
}

static void say_once(struct supervisor *supervisor, char *note)
{
    if (!supervisor->notes)
        g_free(note);
    else if (g_hash_table_add(supervisor->notes, note))
        text_say("%s", note);
}

/* Whichever thread made the call, it now has the leader's id. */
static void follow_exec(struct supervisor *supervisor, pid_t pid)
{
    pid_t former = event_message(pid);
    settle_time(supervisor, find(supervisor, former));
    forget(supervisor, former);
    char *note = exemption_prepare(pid);
    if (note) {
        say_once(supervisor, note);
        forget(supervisor, pid);
        ptrace(PTRACE_DETACH, pid, NULL, NULL);
        return;
    }
    struct tracee *tracee = add(supervisor, pid, pid);
    struct record_origin origin = tracee_origin(tracee);
    ring_write_name(&supervisor->ticker.writer, origin, tracee->status.name, true);
    map_watch_release(tracee->maps);
    tracee->maps = map_watch_create(origin.time);
    ticker_check_maps(&supervisor->ticker, tracee);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
}

static void follow_exit(struct supervisor *supervisor, struct tracee *tracee)
{
    settle_time(supervisor, tracee);
    tracee->is_sampled = false;
    g_clear_pointer(&tracee->call, g_free);
    ring_write_task(&supervisor->ticker.writer, tracee_origin(tracee), PERF_RECORD_EXIT,
                    (uint32_t)tracee->pid, (uint32_t)tracee->tid);
}

static void resume_call(struct tracee *tracee, int signal)
{
    system_call_resume(tracee->tid, signal, tracee_end_sleep(tracee), &tracee->call);
}

static void handle_stop(struct supervisor *supervisor, pid_t tid, int event, int signal)
{
    struct tracee *tracee = find(supervisor, tid) ?: welcome(supervisor, tid, NULL);
    bool is_tick = tracee->is_interrupted && supervisor->is_sampling && tracee->is_sampled;
    long passed_signal = 0;
    tracee->is_interrupted = false; /* Any stop takes the place of one that was asked for. */

    if (event == PTRACE_EVENT_EXEC) {
        follow_exec(supervisor, tid);
        return;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* Job control has stopped the process. It stays so until SIGCONT. */
        resume_call(tracee, SIGSTOP);
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
        return;
    }
    if (event == PTRACE_EVENT_STOP) {
        if (is_tick)
            ticker_take(&supervisor->ticker, tracee);
        resume_call(tracee, 0);
    } else if (event == PTRACE_EVENT_EXIT) {
        follow_exit(supervisor, tracee);
    } else if (event) {
        pid_t child = event_message(tid);
        ticker_check_maps(&supervisor->ticker, tracee);
        if (!find(supervisor, child) && status_id(child, "TracerPid") == getpid())
            welcome(supervisor, child, tracee);
    } else if (signal == SYSTEM_CALL_STOP) {
        system_call_step(tid, &tracee->call);
        if (tracee->call)
            supervisor->deadline = MIN(supervisor->deadline, system_call_deadline(tracee->call));
    } else {
        resume_call(tracee, signal);
        passed_signal = signal;
    }
    ptrace(tracee->call ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, passed_signal);
}

/* Handles one change. Returns what waitpid does: 0 if there is none, -1 if no thread is left. */
static pid_t handle_change(struct supervisor *supervisor)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
    if (tid > 0 && WIFSTOPPED(status))
        handle_stop(supervisor, tid, status >> 16, WSTOPSIG(status));
    else if (tid > 0)
        forget(supervisor, tid);
    return tid;
}

static void interrupt(struct tracee *tracee)
{
    tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

static void follow_switch(struct supervisor *supervisor, const GList *tids)
{
    bool is_on = supervisor->ticker.stand_in->is_on;
    for (; tids && is_on != supervisor->is_sampling; tids = tids->next) {
        struct tracee *tracee = find(supervisor, GPOINTER_TO_INT(tids->data));
        settle_time(supervisor, tracee);
        ticker_reset(tracee);
    }
    supervisor->is_sampling = is_on;
}

/* Stops are served as they come, so that no thread waits for the end of the round. */
static void interrupt_due_threads(struct supervisor *supervisor, uint64_t now)
{
    struct ticker *ticker = &supervisor->ticker;
    g_autoptr(GList) tids = g_hash_table_get_keys(supervisor->tracees);
    uint64_t stops = 0;
    ticker->thread_count = g_hash_table_size(supervisor->tracees);
    follow_switch(supervisor, tids);
    for (const GList *tid = tids; tid && supervisor->is_sampling; tid = tid->next) {
        struct tracee *tracee = find(supervisor, GPOINTER_TO_INT(tid->data));
        if (!tracee || !tracee->is_sampled || tracee->is_interrupted || tracee->call ||
            !ticker_wants_stop(ticker, tracee, now))
            continue;
        interrupt(tracee);
        while (stops && handle_change(supervisor) > 0)
            continue;
        stops++;
    }
    if (supervisor->adapts_period)
        ticker->period_ns = MAX(supervisor->shortest_period_ns, stops * SHORTEST_NS_PER_STOP);
}

/* Interrupts the calls whose time is up. Returns the nanoseconds until the next is. */
static uint64_t end_overdue_calls(struct supervisor *supervisor)
{
    int64_t now = g_get_monotonic_time();
    if (now >= supervisor->deadline) {
        supervisor->deadline = INT64_MAX;
        GHashTableIter all;
        g_hash_table_iter_init(&all, supervisor->tracees);
        for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
            struct tracee *tracee = value;
            int64_t deadline = tracee->call ? system_call_deadline(tracee->call) : INT64_MAX;
            if (deadline > now)
                supervisor->deadline = MIN(supervisor->deadline, deadline);
            else if (!tracee->is_interrupted)
                interrupt(tracee);
        }
    }
    return 1000 * (uint64_t)MIN(supervisor->deadline - now, G_USEC_PER_SEC);
}

static bool may_leave(const struct supervisor *supervisor)
{
    bool is_ready = true;
    GHashTableIter all;
    g_hash_table_iter_init(&all, supervisor->tracees);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        const struct tracee *tracee = value;
        is_ready &=
            !tracee->is_interrupted && (!tracee->call || system_call_may_be_left(tracee->call));
    }
    return is_ready;
}

void supervisor_run(struct supervisor *supervisor)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);

    for (uint64_t round_time = 0;;) {
        pid_t changed = handle_change(supervisor);
        if (changed < 0 || (!changed && supervisor->is_leaving && may_leave(supervisor)))
            return;
        uint64_t now = sample_clock_ns();
        if (now >= round_time) {
            if (!supervisor->is_leaving)
                interrupt_due_threads(supervisor, now);
            /* Uneven, so that the rounds cannot fall into step with the program. */
            round_time =
                now + (uint64_t)((double)supervisor->ticker.period_ns * (0.75 + drand48() / 2));
            now = MIN(sample_clock_ns(), round_time);
        }
        uint64_t rest_ns = end_overdue_calls(supervisor);
        rest_ns = MIN(rest_ns, round_time - now);
        struct timespec rest = {(time_t)(rest_ns / NS_PER_SECOND), (long)(rest_ns % NS_PER_SECOND)};
        if (!changed && sigtimedwait(&awaited, NULL, &rest) == SIGTERM) {
            supervisor->is_leaving = true;
            close(STDERR_FILENO); /* Whoever reads it must not wait for us. */
        }
    }
}
