#include "record/sources/ptrace/cpu_state.h"

#include <elf.h>
#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

size_t tracee_memory_read(pid_t tid, uint64_t address, void *out, size_t size)
{
    ssize_t got = process_vm_readv(tid, &(struct iovec){out, size}, 1,
                                   &(struct iovec){GSIZE_TO_POINTER(address), size}, 1, 0);
    return (size_t)MAX(got, 0);
}

#if defined(__x86_64__)

enum {
    RESUME_FLAG = 1 << 16,
    CODE_SEGMENT_32 = 0x23,
};

const uint64_t cpu_state_mask = 0xff0fff;

bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    *state = (struct cpu_state){
        {r.rax, r.rbx, r.rcx,       r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags,
         r.cs,  r.ss,  [16] = r.r8, r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
        .is_32_bit = r.cs == CODE_SEGMENT_32,
        .in_system_call = (int64_t)r.orig_rax >= 0,
        .may_be_in_fault = r.eflags & RESUME_FLAG,
    };
    return true;
}

#else

/* On both architectures perf numbers the registers in the order in which ptrace gives them. */
static size_t read_general_registers(pid_t tid, struct cpu_state *state)
{
    *state = (struct cpu_state){0};
    struct iovec area = {state->registers, sizeof(state->registers)};
    return ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &area) == 0 ? area.iov_len : 0;
}

#if defined(__aarch64__)

const uint64_t cpu_state_mask = (UINT64_C(1) << 33) - 1;

/* The kernel has forgotten the call by now, and has stepped back to it if it is to restart. */
bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
    const uint32_t svc = 0xd4000001, pc = 32;
    uint32_t code[2] = {0};
    if (read_general_registers(tid, state) != sizeof(struct user_regs_struct))
        return false;
    tracee_memory_read(tid, state->registers[pc] - sizeof(*code), code, sizeof(code));
    state->in_system_call = code[0] == svc || code[1] == svc;
    state->may_be_in_fault = true;
    return true;
}

#elif defined(__powerpc64__)

const uint64_t cpu_state_mask = (UINT64_C(1) << 43) - 1;

bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
    const unsigned trap_register = 40;
    if (read_general_registers(tid, state) <= trap_register * sizeof(uint64_t))
        return false;
    uint64_t vector = state->registers[trap_register] & 0xffe0;
    state->in_system_call = vector == 0xc00 || vector == 0x3000;
    state->may_be_in_fault = vector >= 0x300 && vector <= 0x480;
    return true;
}

#else

const uint64_t cpu_state_mask = 0;

bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
    return read_general_registers(tid, state);
}

#endif
#endif
