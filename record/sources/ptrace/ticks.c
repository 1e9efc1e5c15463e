#include "record/sources/ptrace/ticks.h"

#include <string.h>

#include "arch/frames.h"
#include "util/numbers.h"

enum {
    /* Idle threads are looked at this often or, if they are many, at this total rate. */
    IDLE_INTERVAL_NS = 8000000,
    IDLE_INTERVAL_NS_PER_THREAD = 500000,
    /* The kernel's count of a thread's time in the kernel is cut down to a multiple of this. */
    KERNEL_TIME_STEP_NS = 10000000,
};

void ticker_reset(struct tracee *tracee)
{
    tracee_read_status(tracee);
    tracee->counted_ns = tracee->charged_ns = tracee_cpu_ns(tracee);
    tracee->kernel_ns = tracee->status.kernel_ns;
    tracee->faults = tracee->status.faults;
    tracee->stop_time = tracee_origin(tracee).time;
    tracee->look_time = tracee->look_interval = 0;
    tracee->is_busy = true;
    tracee->watch_time = g_get_monotonic_time();
}

static bool is_on_sampled_cpu(const struct ticker *ticker, const struct tracee *tracee)
{
    return !ticker->cpus || numbers_contain(ticker->cpus, tracee->status.cpu);
}

void ticker_count_time(struct ticker *ticker, struct tracee *tracee)
{
    uint64_t cpu_ns = MAX(tracee_cpu_ns(tracee), tracee->counted_ns);
    if (is_on_sampled_cpu(ticker, tracee))
        ticker->stand_in->cpu_ns += cpu_ns - tracee->counted_ns;
    else
        tracee->charged_ns = cpu_ns;
    tracee->counted_ns = cpu_ns;
}

void ticker_check_maps(struct ticker *ticker, struct tracee *tracee)
{
    if (tracee_read_status(tracee))
        map_watch_update(tracee->maps, &ticker->writer, tracee_origin(tracee), 0,
                         tracee->status.mapped_bytes);
}

/* A busy thread's CPU time is not asked for, since it may be a whole scheduler tick behind. */
bool ticker_wants_stop(struct ticker *ticker, struct tracee *tracee, uint64_t now)
{
    if (now < tracee->look_time)
        return false;
    uint64_t before_ns = tracee->counted_ns;
    if (!tracee->is_busy)
        ticker_count_time(ticker, tracee);
    bool has_run = tracee->is_busy || tracee->counted_ns != before_ns;
    bool is_due = tracee->is_busy || tracee->counted_ns - tracee->charged_ns >= ticker->period_ns;
    if (is_due && tracee_read_status(tracee) && tracee->status.is_runnable) {
        tracee->look_time = tracee->look_interval = 0;
        return true;
    }
    tracee_watch_sleep(tracee, has_run);
    if (has_run)
        ticker_check_maps(ticker, tracee);
    uint64_t longest =
        MAX(IDLE_INTERVAL_NS, (uint64_t)IDLE_INTERVAL_NS_PER_THREAD * ticker->thread_count);
    tracee->is_busy = false;
    tracee->look_interval = has_run ? longest - IDLE_INTERVAL_NS
                                    : MIN(2 * tracee->look_interval + ticker->period_ns, longest);
    tracee->look_time = now + tracee->look_interval;
    return false;
}

/*
 * A thread that has woken and waits for a CPU also stops in a system call, and an interrupted
 * string instruction looks like a fault. So the kernel gets no more time than it has counted for
 * itself.
 */
static bool charge_kernel(struct tracee *tracee, uint64_t ns)
{
    if (tracee->kernel_ns + ns / 2 > tracee->status.kernel_ns + KERNEL_TIME_STEP_NS)
        return false;
    tracee->kernel_ns += ns;
    return true;
}

void ticker_take(struct ticker *ticker, struct tracee *tracee)
{
    struct cpu_state state;
    if (!cpu_state_read(tracee->tid, &state))
        return;
    struct record_origin origin = tracee_origin(tracee);
    ticker_count_time(ticker, tracee);
    uint64_t ns = tracee->counted_ns - tracee->charged_ns;
    tracee->is_busy = 2 * ns >= origin.time - tracee->stop_time;
    tracee->stop_time = origin.time;
    if (state.in_system_call)
        ticker_check_maps(ticker, tracee);
    if (!ns || (state.in_system_call && !charge_kernel(tracee, ns)))
        return;
    tracee->charged_ns = tracee->counted_ns;
    bool has_faulted = tracee->status.faults != tracee->faults;
    tracee->faults = tracee->status.faults;
    if (state.in_system_call)
        return;

    if (strcmp(tracee->name, tracee->status.name) != 0) {
        memcpy(tracee->name, tracee->status.name, sizeof(tracee->name));
        ring_write_name(&ticker->writer, origin, tracee->name, false);
    }
    map_watch_update(tracee->maps, &ticker->writer, origin,
                     state.registers[frame_registers_of(arch_host()->name)->ip_bit],
                     tracee->status.mapped_bytes);
    ring_write_tick(&ticker->writer, origin, &state, ns,
                    state.may_be_in_fault && has_faulted && charge_kernel(tracee, ns));
}
