#include "record/sources/ptrace/system_calls.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "record/base/process/procfs.h"
#include "record/sources/ptrace/pieces.h"
#include "record/sources/ptrace/timeouts.h"

struct resumed_call {
    struct system_call original; /* As the program is to find it, with the result so far. */
    struct piece piece;
    int64_t start, timeout;
    struct sleep_start sleep;
    bool may_have_socket_timeout;
    bool has_asked_timeout;
    enum {
        REPEATING,
        CONTINUING,
        ASKING_TIMEOUT
    } task;
    enum {
        STAGE_PREPARED,
        STAGE_ENTERED,
        STAGE_RETURNED /* The program's registers are back, and our interrupt comes next. */
    } stage;
};

static uint64_t signal_set(pid_t tid, const char *name)
{
    g_autofree char *set = procfs_status((uint32_t)tid, name);
    return set ? g_ascii_strtoull(set, NULL, 16) : 0;
}

static bool is_ignored(pid_t tid, int signal)
{
    if (signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT)
        return !(signal_set(tid, "SigCgt") >> (signal - 1) & 1);
    return signal_set(tid, "SigIgn") >> (signal - 1) & 1;
}

static bool has_signal_waiting(pid_t tid)
{
    return (signal_set(tid, "SigPnd") | signal_set(tid, "ShdPnd")) & ~signal_set(tid, "SigBlk");
}

/* Whether the call was ended before it had done anything. A close is done whatever it says. */
static bool was_interrupted(const struct system_call *call)
{
    return (call->result == -EINTR || call->result == RESTART_UNLESS_HANDLED) &&
           call->kind != CALL_CLOSE;
}

static int64_t deadline_of(const struct resumed_call *call)
{
    return call->timeout == NO_TIMEOUT ? INT64_MAX : call->start + call->timeout;
}

/* The call began with the sleep, unless that may have run out and this be the next call. */
static void set_timeout(struct resumed_call *call, int64_t timeout)
{
    call->timeout = timeout;
    if (timeout != NO_TIMEOUT && call->sleep.latest &&
        (!was_interrupted(&call->original) || call->sleep.earliest + timeout > call->start))
        call->start = call->sleep.latest;
}

static bool is_overdue(const struct resumed_call *call)
{
    return g_get_monotonic_time() >= deadline_of(call);
}

/* The kernel repeats the call, unless a handler runs: the program then gets its EINTR. */
static void repeat(struct system_call call)
{
    call.result = RESTART_UNLESS_HANDLED;
    call_put_back(&call);
}

/* Sets the thread to its next task. Returns whether that is to be followed. */
static bool proceed(struct resumed_call *call)
{
    struct system_call *original = &call->original;
    bool has_done_nothing = was_interrupted(original);
    call->stage = STAGE_PREPARED;
    if (!has_done_nothing && !piece_plan(original, &call->piece))
        return false;
    if (is_overdue(call)) {
        original->result = has_done_nothing ? timeout_result(original) : original->result;
        call_end(original);
        return false;
    }
    struct system_call question;
    if (call->may_have_socket_timeout && !call->has_asked_timeout &&
        timeout_plan_question(original, &question)) {
        call->task = ASKING_TIMEOUT;
        call_make(&question);
    } else if (has_done_nothing) {
        call->task = REPEATING;
        repeat(*original);
        return call->timeout != NO_TIMEOUT;
    } else {
        call->task = CONTINUING;
        call_make(&call->piece.call);
    }
    return true;
}

/* Returns whether there is more to do than to let the call restart. */
static bool begin(struct resumed_call *call, pid_t tid, int signal, struct sleep_start sleep)
{
    const struct system_call *original = &call->original;
    if (!call_read(tid, &call->original))
        return false;
    bool has_done_nothing = was_interrupted(original);
    if (has_done_nothing)
        repeat(*original);
    /*
     * We interrupt only a thread that runs, so it had not begun to wait. A second connect would
     * time out with another error than the first.
     */
    if (!original->kind || (has_done_nothing && !signal && original->kind != CALL_CONNECT) ||
        (signal && !is_ignored(tid, signal)))
        return false;
    call->start = g_get_monotonic_time();
    call->sleep = signal || !has_done_nothing ? sleep : (struct sleep_start){0};
    set_timeout(call, timeout_of_call(original));
    call->may_have_socket_timeout = has_done_nothing;
    return true;
}

void system_call_resume(pid_t tid, int signal, struct sleep_start sleep, struct resumed_call **call)
{
    g_autofree struct resumed_call *earlier = g_steal_pointer(call);
    struct resumed_call next = {0};
    if (earlier) {
        next = *earlier;
        if (was_interrupted(&next.original))
            repeat(next.original);
        else
            call_put_back(&next.original);
    }
    if ((earlier ? !signal || is_ignored(tid, signal) : begin(&next, tid, signal, sleep)) &&
        proceed(&next))
        *call = g_memdup2(&next, sizeof(next));
}

/* Takes in the result of the thread's task. Returns whether the program's call may need more. */
static bool take_result(struct resumed_call *call, int64_t result)
{
    struct system_call *original = &call->original;
    if (call->task == ASKING_TIMEOUT) {
        call->has_asked_timeout = true;
        set_timeout(call, result ? NO_TIMEOUT : timeout_read_answer(original));
        return true;
    }
    if (call->task == CONTINUING)
        piece_count(&call->piece, result, original);
    else if (original->kind == CALL_CONNECT && result == -EALREADY)
        original->result = -EINPROGRESS;
    else
        original->result = result == RESTART_IF_ASKED ? -EINTR : result;

    if (result > 0 && original->kind != CALL_IO_GETEVENTS) {
        call->start = g_get_monotonic_time(); /* Progress starts a socket's timeout anew. */
        call->sleep = (struct sleep_start){0};
    }
    /* A socket gives EINTR, and does not ask for a restart, if it has a timeout. */
    call->may_have_socket_timeout |= result == -EINTR;
    if (result < 0)
        return result == -EINTR || result == RESTART_IF_ASKED || result == RESTART_UNLESS_HANDLED;
    return (call->task == CONTINUING && (uint64_t)result == call->piece.size) ||
           has_signal_waiting(original->tid);
}

/* The kernel restarts a call only on its way through signals, where an interrupt makes it stop. */
void system_call_step(pid_t tid, struct resumed_call **call)
{
    struct system_call returned;
    if (*call && (*call)->stage == STAGE_PREPARED) {
        (*call)->stage = STAGE_ENTERED;
    } else if (!*call || !call_read(tid, &returned)) {
        g_clear_pointer(call, g_free);
    } else if (take_result(*call, returned.result)) {
        (*call)->stage = STAGE_RETURNED;
        call_put_back(&(*call)->original);
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    } else {
        call_end(&(*call)->original);
        g_clear_pointer(call, g_free);
    }
}

int64_t system_call_deadline(const struct resumed_call *call)
{
    return call->stage == STAGE_ENTERED ? deadline_of(call) : INT64_MAX;
}

bool system_call_may_be_left(const struct resumed_call *call)
{
    return call->task == REPEATING && call->stage == STAGE_ENTERED;
}
