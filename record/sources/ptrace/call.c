#include "record/sources/ptrace/call.h"

#include <glib.h>
#include <limits.h>
#include <linux/net.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record/base/process/procfs.h"
#include "record/sources/ptrace/cpu_state.h"

uint64_t call_peek(const struct system_call *call, uint64_t address, unsigned size)
{
    uint64_t value = 0;
    tracee_memory_read(call->tid, address, &value, size);
    return GUINT64_FROM_LE(value);
}

uint64_t call_peek_word(const struct system_call *call, uint64_t address, uint64_t index)
{
    return call_peek(call, address + index * call->word_size, call->word_size);
}

bool call_poke_32(const struct system_call *call, uint64_t address, uint32_t value)
{
    return process_vm_writev(call->tid, &(struct iovec){&value, sizeof(value)}, 1,
                             &(struct iovec){GSIZE_TO_POINTER(address), sizeof(value)}, 1, 0) > 0;
}

static bool differs_from_us(pid_t tid, const char *name)
{
    g_autofree char *theirs = procfs_status((uint32_t)tid, name);
    g_autofree char *ours = procfs_status((uint32_t)getpid(), name);
    return g_strcmp0(theirs, ours) && g_strcmp0(theirs, "0");
}

/* Filters are counted only since Linux 5.9. */
bool call_is_sandboxed(const struct system_call *call)
{
    return differs_from_us(call->tid, "Seccomp_filters") || differs_from_us(call->tid, "Seccomp");
}

#if defined(__x86_64__)

enum {
    SYSCALL_LENGTH = 2,
    CODE_SEGMENT_64 = 0x33,
    RED_ZONE = 128,
    SCRATCH_SIZE = 32,
    NONE = INT_MAX,
    SOCKETCALL_32 = 102,
    IPC_32 = 117,
    IPC_SEMTIMEDOP = 4,
    FIRST_WITH_TIME_64 = 403,
    EPOLL_PWAIT2 = 441, /* Older headers lack it. */
};

const bool calls_can_be_read = true;

/* The first of each kind is the one that we make. */
static const struct call_numbers {
    enum call_kind kind;
    uint32_t in_64_bit, in_32_bit, in_socketcall;
} known_calls[] = {
    {CALL_CLOSE, SYS_close, 6, NONE},
    {CALL_READ, SYS_read, 3, NONE},
    {CALL_READ, SYS_pread64, 180, NONE},
    {CALL_READV, SYS_readv, 145, NONE},
    {CALL_READV, SYS_preadv, 333, NONE},
    {CALL_READV, SYS_preadv2, 378, NONE},
    {CALL_WRITE, SYS_write, 4, NONE},
    {CALL_WRITEV, SYS_writev, 146, NONE},
    {CALL_PWRITEV2, SYS_pwritev2, 379, NONE},
    {CALL_SENDTO, SYS_sendto, 369, SYS_SENDTO},
    {CALL_SENDTO, NONE, 369, SYS_SEND},
    {CALL_RECVFROM, SYS_recvfrom, 371, SYS_RECVFROM},
    {CALL_RECVFROM, NONE, 371, SYS_RECV},
    {CALL_SENDMSG, SYS_sendmsg, 370, SYS_SENDMSG},
    {CALL_RECVMSG, SYS_recvmsg, 372, SYS_RECVMSG},
    {CALL_SENDMMSG, SYS_sendmmsg, 345, SYS_SENDMMSG},
    {CALL_RECVMMSG, SYS_recvmmsg, 337, SYS_RECVMMSG},
    {CALL_RECVMMSG, NONE, 417, NONE},
    {CALL_ACCEPT, SYS_accept4, 364, SYS_ACCEPT4},
    {CALL_ACCEPT, SYS_accept, 364, SYS_ACCEPT},
    {CALL_CONNECT, SYS_connect, 362, SYS_CONNECT},
    {CALL_GETSOCKOPT, SYS_getsockopt, 365, NONE},
    {CALL_GETRANDOM, SYS_getrandom, 355, NONE},
    {CALL_SENDFILE, SYS_sendfile, 239, NONE},
    {CALL_SENDFILE, NONE, 187, NONE},
    {CALL_COPY_FILE_RANGE, SYS_copy_file_range, 377, NONE},
    {CALL_SPLICE, SYS_splice, 313, NONE},
    {CALL_EPOLL_WAIT, SYS_epoll_wait, 256, NONE},
    {CALL_EPOLL_WAIT, SYS_epoll_pwait, 319, NONE},
    {CALL_EPOLL_PWAIT2, EPOLL_PWAIT2, EPOLL_PWAIT2, NONE},
    {CALL_SIGTIMEDWAIT, SYS_rt_sigtimedwait, 177, NONE},
    {CALL_SIGTIMEDWAIT, NONE, 421, NONE},
    {CALL_SEMTIMEDOP, SYS_semtimedop, 420, NONE},
    {CALL_IO_GETEVENTS, SYS_io_getevents, 247, NONE},
    {CALL_IO_GETEVENTS, SYS_io_pgetevents, 385, NONE},
    {CALL_IO_GETEVENTS, NONE, 416, NONE},
    {CALL_IO_URING_ENTER, SYS_io_uring_enter, 426, NONE},
};

static bool is_64_bit(const struct system_call *call)
{
    return call->word_size == sizeof(uint64_t);
}

static uint32_t number_for(const struct system_call *call, const struct call_numbers *numbers)
{
    return is_64_bit(call) ? numbers->in_64_bit : numbers->in_32_bit;
}

static unsigned long long *argument_register(struct user_regs_struct *r, size_t index)
{
    unsigned long long *in_64_bit[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    unsigned long long *in_32_bit[] = {&r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp};
    return (r->cs == CODE_SEGMENT_64 ? in_64_bit : in_32_bit)[index];
}

/* A 32-bit program may make its socket calls through socketcall, and semtimedop through ipc. */
static void identify(struct system_call *call)
{
    uint64_t *arguments = call->arguments;
    bool is_socketcall = !is_64_bit(call) && call->number == SOCKETCALL_32;
    for (size_t at = 0; at < G_N_ELEMENTS(known_calls) && !call->kind; at++) {
        if (is_socketcall ? arguments[0] == known_calls[at].in_socketcall
                          : call->number == number_for(call, &known_calls[at])) {
            call->kind = known_calls[at].kind;
            call->number = number_for(call, &known_calls[at]);
        }
    }
    for (uint64_t at = 0, list = arguments[1]; is_socketcall && at < 6; at++)
        arguments[at] = call_peek_word(call, list, at);
    if (!is_64_bit(call) && call->number == IPC_32 && (uint16_t)arguments[0] == IPC_SEMTIMEDOP) {
        call->kind = CALL_SEMTIMEDOP;
        arguments[3] = arguments[5];
    }
    call->time_size = call->number >= FIRST_WITH_TIME_64 ? sizeof(uint64_t) : call->word_size;
}

bool call_read(pid_t tid, struct system_call *call)
{
    *call = (struct system_call){.tid = tid};
    struct user_regs_struct *registers = &call->registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, registers) != 0 || (int32_t)registers->orig_rax < 0)
        return false;
    call->word_size = registers->cs == CODE_SEGMENT_64 ? sizeof(uint64_t) : sizeof(uint32_t);
    uint64_t mask = is_64_bit(call) ? UINT64_MAX : UINT32_MAX;
    call->number = registers->orig_rax;
    call->result = is_64_bit(call) ? (int64_t)registers->rax : (int32_t)registers->rax;
    call->scratch = (registers->rsp & mask) - RED_ZONE - SCRATCH_SIZE;
    for (size_t at = 0; at < G_N_ELEMENTS(call->arguments); at++)
        call->arguments[at] = *argument_register(registers, at) & mask;
    identify(call);
    return true;
}

void call_put_back(const struct system_call *call)
{
    struct user_regs_struct registers = call->registers;
    registers.rax = (uint64_t)call->result;
    ptrace(PTRACE_SETREGS, call->tid, NULL, &registers);
}

void call_end(const struct system_call *call)
{
    struct system_call ended = *call;
    ended.registers.orig_rax = UINT64_MAX;
    call_put_back(&ended);
}

void call_change_kind(struct system_call *call, enum call_kind kind)
{
    const struct call_numbers *numbers = known_calls;
    while (numbers->kind != kind)
        numbers++;
    call->kind = kind;
    call->number = number_for(call, numbers);
}

void call_make(const struct system_call *call)
{
    struct system_call next = *call;
    for (size_t at = 0; at < G_N_ELEMENTS(call->arguments); at++)
        *argument_register(&next.registers, at) = call->arguments[at];
    next.registers.rip -= SYSCALL_LENGTH;
    next.result = (int64_t)call->number; /* They share a register. */
    call_end(&next);
}

static bool write_memory(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(long)) {
        long word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), size - at));
        if (ptrace(PTRACE_POKEDATA, tid, address + at, word) != 0)
            return false;
    }
    return true;
}

/* The code and the path overwrite memory of a program that has not begun, and never will. */
bool call_repeat_exec(pid_t tid, const char *path)
{
    /* execve, and then exit_group with 126, a shell's status for this failure. */
    static const char code_64[] = "\xb8\x3b\0\0\0\x0f\x05\xbf\x7e\0\0\0\xb8\xe7\0\0\0\x0f\x05";
    static const char code_32[] = "\xb8\x0b\0\0\0\xcd\x80\xbb\x7e\0\0\0\xb8\xfc\0\0\0\xcd\x80";
    struct system_call exec;
    if (!call_read(tid, &exec))
        return false;
    struct user_regs_struct *registers = &exec.registers;
    uint64_t stack = registers->rsp, path_at = stack - RED_ZONE - PATH_MAX;
    *argument_register(registers, 0) = path_at;
    *argument_register(registers, 1) = stack + exec.word_size;
    *argument_register(registers, 2) =
        stack + (call_peek_word(&exec, stack, 0) + 2) * exec.word_size;
    if (!write_memory(tid, path_at, path, strlen(path) + 1) ||
        !write_memory(tid, registers->rip, is_64_bit(&exec) ? code_64 : code_32, sizeof(code_64)))
        return false;
    call_put_back(&exec);
    return true;
}

#else

const bool calls_can_be_read = false;

bool call_read(pid_t tid G_GNUC_UNUSED, struct system_call *call G_GNUC_UNUSED)
{
    return false;
}

void call_put_back(const struct system_call *call G_GNUC_UNUSED)
{
}

void call_end(const struct system_call *call G_GNUC_UNUSED)
{
}

void call_change_kind(struct system_call *call G_GNUC_UNUSED, enum call_kind kind G_GNUC_UNUSED)
{
}

void call_make(const struct system_call *call G_GNUC_UNUSED)
{
}

bool call_repeat_exec(pid_t tid G_GNUC_UNUSED, const char *path G_GNUC_UNUSED)
{
    return false;
}

#endif
