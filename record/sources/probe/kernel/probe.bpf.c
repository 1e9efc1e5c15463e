/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The latency probe's programs for the x86-64 kernel. See docs/internals/probe.md. */
#include <asm/unistd_64.h>
#include <linux/bpf_perf_event.h>
#include <linux/errno.h>
#include <linux/mman.h>

#include "arch/x86_64/uop_registers.h"
#include "record/sources/probe/kernel/kernel_types.h"
#include "record/sources/probe/kernel/run_ahead.h"

char licence[] SEC("license") = "Dual MIT/GPL";

enum {
    /* Running ahead gets this part of the sampled time, and a start, which a short run needs. */
    TIME_PER_CREDIT = 75,
    MOST_CREDIT_NS = 15000000,
    /* At the highest sampling rates, most ticks are left alone. */
    SHORTEST_GAP_NS = 100000,
    FRUITLESS_RETRY_ONE_IN = 8,
    USER_64_BIT_CS = 0x33,
    USER_SS = 0x2b,
    DIRECTION_FLAG = 0x400,
    WRITER_LOCKED = 1,
    KERNEL_STACK_BYTES = 16384,
    PAGE_BYTES = 4096,
};

/* The verifier allows no arithmetic between pointers, but forgets what it has seen stored. */
UOP_INLINE uint64_t as_number(const void *pointer, uint64_t *place)
{
    FRESH(*place) = (uint64_t)pointer;
    return FRESH(*place);
}

/* Where the kernel saves this task's registers on entry. */
UOP_INLINE const void *saved_registers(void)
{
    return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

/* At the level of memrec's pid namespace. */
UOP_INLINE struct upid read_upid(uint64_t pid)
{
    struct upid upid;
    bpf_probe_read_kernel(&upid, sizeof upid,
                          (const struct upid *)FIELD_ADDRESS(pid, pid, numbers) +
                              globals.pid_level);
    return upid;
}

/* A task's id as memrec sees it; 0 if it cannot. */
UOP_INLINE uint32_t visible_id(uint64_t task)
{
    uint64_t pid = READ_FIELD(task, task_struct, thread_pid);
    if ((uint32_t)READ_FIELD(pid, pid, level) < globals.pid_level)
        return 0;
    struct upid upid = read_upid(pid);
    return upid.namespace == globals.pid_namespace ? upid.id : 0;
}

/* Finds whether the task's memory may be read. If not, or if the ranges may be stale, asks memrec.
 */
UOP_INLINE void find_space(struct run_ahead *run, uint64_t task)
{
    uint64_t mm = READ_FIELD(task, task_struct, mm);
    run->key =
        (struct probe_space_key){mm, run->report.pid, READ_FIELD(task, task_struct, self_exec_id)};
    const struct probe_space *space = element(&spaces, probe_space_of(run->key.mm));
    if (!mm || !space)
        return;
    run->generation = FRESH(space->generation);
    run->may_read_user = FRESH(space->approved) == run->generation &&
                         space->key.mm == run->key.mm && space->key.pid == run->key.pid &&
                         space->key.execs == run->key.execs;
    bool asks = !run->may_read_user || (run->was_denied && !run->number);
    run->was_denied = false;
    /* While a change is under way, memrec might read the maps without it. */
    if (asks && !(READ_FIELD(mm, mm_struct, mmap_lock.count) & WRITER_LOCKED))
        request(run, NEED_SPACE, 0);
}

UOP_INLINE void set_registers(struct uop_machine *machine, const volatile struct pt_regs *regs)
{
    uop_reset(machine, regs->rip);
    uop_set(machine, X86_AX, regs->rax);
    uop_set(machine, X86_CX, regs->rcx);
    uop_set(machine, X86_DX, regs->rdx);
    uop_set(machine, X86_BX, regs->rbx);
    uop_set(machine, X86_SP, regs->rsp);
    uop_set(machine, X86_BP, regs->rbp);
    uop_set(machine, X86_SI, regs->rsi);
    uop_set(machine, X86_DI, regs->rdi);
    uop_set(machine, X86_R8, regs->r8);
    uop_set(machine, X86_R8 + 1, regs->r9);
    uop_set(machine, X86_R8 + 2, regs->r10);
    uop_set(machine, X86_R8 + 3, regs->r11);
    uop_set(machine, X86_R8 + 4, regs->r12);
    uop_set(machine, X86_R8 + 5, regs->r13);
    uop_set(machine, X86_R8 + 6, regs->r14);
    uop_set(machine, X86_R8 + 7, regs->r15);
    x86_set_flags(machine, regs->eflags);
}

UOP_INLINE void enter_kernel_mode(struct run_ahead *run, uint64_t task)
{
    /* gs points to this CPU's variables, of which `run` is one. */
    uop_set(&run->machine, X86_GS_BASE,
            as_number(run, &run->straddling) - globals.run_per_cpu_address);
    uint64_t stack = READ_FIELD(task, task_struct, stack), sp = run->machine.registers[X86_SP];
    bool is_own = sp - stack < KERNEL_STACK_BYTES; /* If not, it is an interrupt's. */
    run->kernel_stack.start = is_own ? stack : sp - sp % PAGE_BYTES;
    run->kernel_stack.end = run->kernel_stack.start + (is_own ? KERNEL_STACK_BYTES : PAGE_BYTES);
    run->layout = 0;
    run->in_kernel = true;
}

UOP_INLINE void enter_user_mode(struct run_ahead *run, uint64_t task)
{
    uop_set(&run->machine, X86_FS_BASE, READ_FIELD(task, task_struct, thread.fsbase));
    uop_set(&run->machine, PROBE_MONOTONIC_NS, run->report.start_ns);
    uop_set(&run->machine, PROBE_REAL_TIME_NS, run->report.start_ns + globals.real_time_offset_ns);
    uint64_t mm = run->key.mm;
    run->layout = READ_FIELD(mm, mm_struct, mmap_base) + READ_FIELD(mm, mm_struct, start_code) +
                  (READ_FIELD(mm, mm_struct, end_code) << 16);
}

/*
 * Does what the kernel's entry code would: saves the registers and calls the handler. The loads
 * early in a system call are seldom far enough from any tick in the kernel.
 */
UOP_SEPARATE int follow_system_call(struct run_ahead *run, uint64_t saved_at)
{
    /* In the order of struct pt_regs. The instruction leaves the flags in r11. */
    const uint8_t saved[] = {X86_R8 + 7, X86_R8 + 6, X86_R8 + 5, X86_R8 + 4, X86_BP, X86_BX,
                             X86_R8 + 3, X86_R8 + 2, X86_R8 + 1, X86_R8,     UOP_T0, X86_CX,
                             X86_DX,     X86_SI,     X86_DI,     X86_AX,     X86_CX, UOP_T1,
                             X86_R8 + 3, X86_SP,     UOP_T2};
    uint64_t number, value;
    if (!run || !uop_get(&run->machine, X86_AX, &number))
        return false;
    struct uop_machine *machine = &run->machine;
    uop_set(machine, X86_CX, machine->ip);
    uop_set(machine, UOP_T0, -ENOSYS);
    uop_set(machine, UOP_T1, USER_64_BIT_CS);
    uop_set(machine, UOP_T2, USER_SS);
    machine->known &= ~UOP_BIT(X86_R8 + 3);
    for (unsigned i = 0; i < sizeof saved; i++) {
        uint64_t unknown = (uint64_t)uop_get(machine, saved[i], &value) - 1;
        shadow_write_word(&machine->shadow, saved_at / 8 + i, value, UINT64_MAX, unknown);
    }
    shadow_write_word(&machine->shadow, saved_at / 8 - 1, 0, UINT64_MAX, UINT64_MAX);
    machine->known = UOP_BIT(UOP_ZERO);
    uop_set(machine, X86_SP, saved_at - 8);
    uop_set(machine, X86_DI, saved_at);
    uop_set(machine, X86_SI, (int32_t)number);
    machine->ip = globals.system_call_handler;
    run->entry = 0;
    return true;
}

/* Sends the report, takes its duration from the time budget, and starts the next one. */
UOP_SEPARATE int send_report(struct run_ahead *run)
{
    if (!run)
        return 0;
    struct probe_report *report = &run->report;
    uint64_t count = report->count;
    UOP_PIN(count);
    report->duration_ns = bpf_ktime_get_ns() - report->start_ns;
    if (count <= PROBE_MOST_TIMINGS)
        bpf_ringbuf_output(&reports, report,
                           offsetof(struct probe_report, timings) + count * sizeof *report->timings,
                           BPF_RB_NO_WAKEUP);
    run->credit_ns -= report->duration_ns;
    report->start_ns += report->duration_ns;
    report->count = report->code_changed = report->tick_serial = report->slowest_recheck_ns = 0;
    return 0;
}

UOP_INLINE void earn_credit(struct run_ahead *run, uint64_t period_ns)
{
    int64_t credit = run->report.start_ns ? run->credit_ns : MOST_CREDIT_NS;
    /* Even ticks that do not run ahead take time, so the debt is limited. */
    credit =
        (credit < -LONGEST_ROUND_NS ? -LONGEST_ROUND_NS : credit) + period_ns / TIME_PER_CREDIT;
    run->credit_ns = credit < MOST_CREDIT_NS ? credit : MOST_CREDIT_NS;
}

/* A CPU's clock also ticks in programs that are not recorded, whose time is not ours to spend. */
UOP_INLINE int forgo_credit(struct run_ahead *run, uint64_t period_ns)
{
    run->credit_ns -= period_ns / TIME_PER_CREDIT;
    return 1;
}

UOP_INLINE uint32_t *fruitless_slot(struct run_ahead *run)
{
    return &run->fruitless[probe_hash(run->tick_ip) % FRUITLESS_TICKS];
}

/* When time is short, it is not spent where a run-ahead has just ended before it timed a load. */
UOP_INLINE bool is_worth_running(struct run_ahead *run)
{
    if (*fruitless_slot(run) == (uint32_t)run->tick_ip && run->credit_ns < LONGEST_RUN_NS &&
        bpf_get_prandom_u32() % FRUITLESS_RETRY_ONE_IN)
        return false;
    return run->credit_ns > 0;
}

/* Runs at each tick, before its sample is written. Returning 1 keeps the sample. */
SEC("perf_event")
int tick(struct bpf_perf_event_data *context)
{
    const volatile struct pt_regs *regs = &context->regs;
    uint64_t task = bpf_get_current_task();
    struct run_ahead *run = element(&runs, 0);
    uint64_t now = bpf_ktime_get_ns();
    if (!run)
        return 1;
    earn_credit(run, context->sample_period);
    if (now - run->report.start_ns < SHORTEST_GAP_NS)
        return 1;
    run->in_kernel = is_kernel_address(regs->rip);
    if (regs->eflags & DIRECTION_FLAG || (!run->in_kernel && (uint16_t)regs->cs != USER_64_BIT_CS))
        return 1;

    run->report.start_ns = now;
    /* It must not delay the next tick. */
    uint64_t half_period = context->sample_period / 2;
    run->longest_round_ns = half_period < LONGEST_ROUND_NS ? half_period : LONGEST_ROUND_NS;
    run->report.tid = visible_id(task);
    run->report.pid = visible_id(READ_FIELD(task, task_struct, group_leader));
    if (!run->report.tid)
        return 1;
    /*
     * A tick in the kernel reads no user memory. From Linux 5.19 until 6.4 and some stable updates,
     * that takes the lock of the vmalloc area, and would wait for ever if the tick interrupted its
     * holder. User code holds no such lock.
     */
    run->may_read_user = false;
    if (!run->in_kernel)
        find_space(run, task);
    set_registers(&run->machine, regs);
    if (run->in_kernel)
        enter_kernel_mode(run, task);
    else if (run->may_read_user)
        enter_user_mode(run, task);
    else
        return forgo_credit(run, context->sample_period);

    /* The return from a system call leaves its address in rcx, and the flags in r11. */
    bool drained = regs->rcx == regs->rip && regs->r11 == regs->eflags;
    if (begin_tick(run) && is_worth_running(run)) {
        run_ahead(run, drained);
        bool is_fruitless = !run->last_timed && !run->lacked_code && !run->at_system_call;
        *fruitless_slot(run) = is_fruitless ? run->tick_ip : 0;
    }
    send_report(run);
    if (run->at_system_call && globals.system_call_handler &&
        follow_system_call(run, as_number(saved_registers(), &run->straddling))) {
        enter_kernel_mode(run, task);
        run_ahead(run, true);
        send_report(run);
    }
    return 1;
}

/* Whether the task is changing its own address space in a way that cannot bring in a device. */
UOP_INLINE bool is_harmless_change(uint64_t mm)
{
    struct pt_regs regs;
    if (READ_FIELD(bpf_get_current_task(), task_struct, mm) != mm ||
        bpf_probe_read_kernel(&regs, sizeof regs, saved_registers()))
        return false;
    /* As 32-bit calls these numbers map nothing either, except exec, which ends the approval. */
    uint64_t call = regs.orig_rax;
    return call == __NR_brk || call == __NR_munmap || call == __NR_mprotect ||
           call == __NR_madvise || call == __NR_clone || call == __NR_clone3 ||
           (call == __NR_mmap && regs.r10 & MAP_ANONYMOUS);
}

/*
 * Withdraws the approval to read an address space when its lock is taken for writing, which is
 * before anything can be mapped. That happens to every new address space too, so none inherits an
 * approval.
 */
SEC("raw_tp/mmap_lock_acquire_returned")
int withdraw(struct bpf_raw_tracepoint_args *context)
{
    /* Older kernels pass a cgroup's path between the address space and `write`. */
    uint64_t mm = context->args[0], second = context->args[1], third = context->args[2];
    if (!(second > 1 ? third : second) || is_harmless_change(mm))
        return 0;
    struct probe_space *space = element(&spaces, probe_space_of(mm));
    if (space)
        __sync_fetch_and_add(&space->generation, 1);
    return 0;
}

/* Run once, by memrec itself. */
SEC("raw_tp")
int describe(void *context __attribute__((unused)))
{
    uint64_t task = bpf_get_current_task(), pid = READ_FIELD(task, task_struct, thread_pid);
    globals.pid_level = READ_FIELD(pid, pid, level);
    globals.pid_namespace = read_upid(pid).namespace;
    globals.direct_map_address = task;
    bpf_probe_read_kernel(
        &globals.system_call_return, 8,
        (const void *)(as_number(saved_registers(), &globals.system_call_return) - 8));
    globals.vmalloc_address = (uint64_t)&globals;
    globals.run_per_cpu_address =
        READ_FIELD(as_number(&runs, &globals.run_per_cpu_address), bpf_array, pptrs);
    return !globals.run_per_cpu_address;
}

/* Run by memrec, with an address and a size, to read the kernel's code. */
SEC("raw_tp")
int read_text(struct bpf_raw_tracepoint_args *context)
{
    const struct uop_range text = {PROBE_KERNEL_TEXT_START, PROBE_KERNEL_TEXT_END};
    uint64_t address = context->args[0], size = context->args[1];
    return size > sizeof globals.text || !range_holds(&text, address, size) ||
           bpf_probe_read_kernel(globals.text, size, (const void *)address);
}
