#include "record/sources/ptrace/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "record/base/process/procfs.h"
#include "record/sources/ptrace/cpu_state.h"

#if defined(__x86_64__)

enum {
    /* The kernel's ERESTARTNOHAND: it repeats the call, or gives EINTR if a handler runs. */
    RESTART_UNLESS_HANDLED = 514,
    RESTART_IF_ASKED = 512, /* Its ERESTARTSYS. */
    SYSCALL_LENGTH = 2,
    CODE_SEGMENT_64 = 0x33,
    CLOSE_32 = 6,
    MEMORY_DEVICES = 1,            /* The major number of /dev/zero and /dev/urandom. */
    LONGEST_TRANSFER = 0x7ffff000, /* Of one call. */
    RED_ZONE = 128,
};

const bool system_calls_are_resumed = true;

struct resumed_call {
    struct user_regs_struct original; /* As the program is to find them, with the result so far. */
    uint64_t piece;                   /* The bytes or messages that the present call is to move. */
    int64_t deadline_us;              /* Of a wait; 0 for a transfer. */
    enum {
        CALL_PREPARED,
        CALL_ENTERED,
        CALL_CUT_SHORT
    } stage;
};

static void set_registers(pid_t tid, const struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGS, tid, NULL, registers);
}

/* Makes a thread that is leaving a call make the one that `registers` describe. */
static void call_again(pid_t tid, struct user_regs_struct registers)
{
    registers.rax = registers.orig_rax;
    registers.orig_rax = UINT64_MAX;
    registers.rip -= SYSCALL_LENGTH;
    set_registers(tid, &registers);
}

static bool has_signal(pid_t tid, const char *set_name, int signal)
{
    g_autofree char *set = procfs_status((uint32_t)tid, set_name);
    return set && g_ascii_strtoull(set, NULL, 16) >> (signal - 1) & 1;
}

static bool is_ignored(pid_t tid, int signal)
{
    if (signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT)
        return !has_signal(tid, "SigCgt", signal);
    return has_signal(tid, "SigIgn", signal);
}

/* The kinds of file whose transfers a signal cuts short, each in its own way. */
enum transfer_medium {
    FILE_OTHER,
    FILE_PIPE_OR_TERMINAL,
    FILE_STREAM_SOCKET,
    FILE_MEMORY_DEVICE,
};

static enum transfer_medium kind_of_file(pid_t tid, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    struct stat file;
    char protocol[32] = "";
    if (stat(path, &file) != 0)
        return FILE_OTHER;
    if (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES)
        return minor(file.st_rdev) <= 9 ? FILE_MEMORY_DEVICE : FILE_OTHER; /* Not /dev/kmsg. */
    if (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode))
        return FILE_PIPE_OR_TERMINAL;
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM") ? FILE_STREAM_SOCKET : FILE_OTHER;
}

/* Of the buffers that `vector` lists: the rest of the one in which byte `done` lies. */
static struct iovec rest_of_vector(pid_t tid, uint64_t vector, uint64_t count, uint64_t done)
{
    struct iovec buffers[IOV_MAX];
    count = tracee_memory_read(tid, vector, buffers, MIN(count, IOV_MAX) * sizeof(*buffers)) /
            sizeof(*buffers);
    for (uint64_t at = 0; at < count; done -= buffers[at++].iov_len)
        if (done < buffers[at].iov_len)
            return (struct iovec){(char *)buffers[at].iov_base + done, buffers[at].iov_len - done};
    return (struct iovec){0};
}

static struct iovec rest_of_buffers(pid_t tid, const struct user_regs_struct *call)
{
    struct msghdr message = {0};
    switch (call->orig_rax) {
    case SYS_readv:
    case SYS_writev:
        return rest_of_vector(tid, call->rsi, call->rdx, call->rax);
    case SYS_sendmsg:
    case SYS_recvmsg:
        tracee_memory_read(tid, call->rsi, &message, sizeof(message));
        /* Descriptors that arrive end a transfer by themselves. */
        if (call->orig_rax == SYS_recvmsg && message.msg_controllen)
            return (struct iovec){0};
        return rest_of_vector(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, call->rax);
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
    case SYS_sendto:
    case SYS_recvfrom:
        return (struct iovec){GSIZE_TO_POINTER(call->rsi + call->rax),
                              call->rdx - MIN(call->rax, call->rdx)};
    default:
        return (struct iovec){0};
    }
}

/* For the calls that move data between a file and the program's buffers. */
static uint64_t plan_buffer_transfer(pid_t tid, struct user_regs_struct *call)
{
    struct iovec rest = rest_of_buffers(tid, call);
    if (!rest.iov_len)
        return 0;
    enum transfer_medium kind = kind_of_file(tid, (int)call->rdi);
    uint64_t number = call->orig_rax;
    uint64_t flags = number == SYS_sendto || number == SYS_recvfrom   ? call->r10
                     : number == SYS_sendmsg || number == SYS_recvmsg ? call->rdx
                                                                      : 0;
    if (number == SYS_read || number == SYS_pread64 || number == SYS_readv) {
        if (kind != FILE_MEMORY_DEVICE)
            return 0;
        call->orig_rax = SYS_read;
    } else if (number == SYS_recvfrom || number == SYS_recvmsg) {
        if (kind != FILE_STREAM_SOCKET || (flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)
            return 0;
        call->orig_rax = SYS_recvfrom;
    } else if (kind == FILE_STREAM_SOCKET && !(flags & (MSG_ZEROCOPY | MSG_FASTOPEN))) {
        call->orig_rax = SYS_sendto;
        flags |= MSG_NOSIGNAL; /* A call that has sent something raises no SIGPIPE. */
    } else if (kind == FILE_PIPE_OR_TERMINAL || kind == FILE_MEMORY_DEVICE) {
        call->orig_rax = SYS_write;
    } else {
        return 0;
    }
    call->rsi = (uintptr_t)rest.iov_base;
    call->r10 = flags;
    call->r8 = call->r9 = 0;
    return call->rdx = rest.iov_len;
}

/* For sendmmsg and recvmmsg, which count messages. */
static uint64_t plan_messages(pid_t tid, struct user_regs_struct *call)
{
    uint64_t done = call->rax, count = (uint32_t)call->rdx;
    if (call->orig_rax == SYS_sendmmsg) {
        /* On a stream, the last message that was counted may have been sent only in part. */
        if (kind_of_file(tid, (int)call->rdi) == FILE_STREAM_SOCKET)
            return 0;
        count = MIN(count, IOV_MAX);
        call->r10 |= MSG_NOSIGNAL;
    } else {
        struct timespec left = {.tv_sec = 1}; /* The kernel counts the timeout down in place. */
        if (call->r8)
            tracee_memory_read(tid, call->r8, &left, sizeof(left));
        if (call->r10 & (MSG_WAITFORONE | MSG_OOB) || (!left.tv_sec && !left.tv_nsec))
            return 0;
    }
    if (call->r10 & MSG_DONTWAIT)
        return 0;
    call->rsi += done * sizeof(struct mmsghdr);
    return call->rdx = count - done;
}

/* A splice waits for a socket to take all that the pipe holds, but not for more to enter it. */
static uint64_t plan_splice(pid_t tid, struct user_regs_struct *call)
{
    if (kind_of_file(tid, (int)call->rdx) != FILE_STREAM_SOCKET)
        return 0;
    call->r9 |= SPLICE_F_NONBLOCK;
    return call->r8 -= call->rax;
}

/* Turns a call that has ended into the next piece of its transfer. Returns its size, or 0. */
static uint64_t plan_transfer(pid_t tid, struct user_regs_struct *call)
{
    uint64_t done = call->rax;
    if (!done || done >= LONGEST_TRANSFER)
        return 0;
    switch (call->orig_rax) {
    case SYS_getrandom:
        call->rdi += done;
        return call->rsi -= done;
    case SYS_sendfile:
        return kind_of_file(tid, (int)call->rdi) == FILE_PIPE_OR_TERMINAL ? 0 : (call->r10 -= done);
    case SYS_copy_file_range:
        return call->r8 -= done;
    case SYS_splice:
        return plan_splice(tid, call);
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return plan_messages(tid, call);
    default:
        return plan_buffer_transfer(tid, call);
    }
}

static struct resumed_call *begin(pid_t tid, struct resumed_call call, struct user_regs_struct next)
{
    call_again(tid, next);
    return g_memdup2(&call, sizeof(call));
}

/* The kernel would wait the whole time anew, so regular signals could keep it from ever ending. */
static struct resumed_call *resume_epoll(pid_t tid, const struct user_regs_struct *registers,
                                         int64_t deadline_us)
{
    int64_t now_us = g_get_monotonic_time();
    deadline_us = deadline_us ?: now_us + (int)registers->r10 * INT64_C(1000);
    struct user_regs_struct next = *registers;
    next.r10 = (uint64_t)MAX(deadline_us - now_us + 999, 0) / 1000;
    return begin(tid, (struct resumed_call){*registers, .deadline_us = deadline_us}, next);
}

void system_call_resume(pid_t tid, int signal, struct resumed_call **call)
{
    g_autofree struct resumed_call *earlier = g_steal_pointer(call);
    if (earlier && earlier->stage == CALL_PREPARED)
        set_registers(tid, &earlier->original);

    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 || (int64_t)registers.orig_rax < 0)
        return;
    bool is_64_bit = registers.cs == CODE_SEGMENT_64;
    uint64_t number = registers.orig_rax;
    struct user_regs_struct next = registers;

    if ((is_64_bit ? (int64_t)registers.rax : (int32_t)registers.rax) != -EINTR) {
        uint64_t piece = is_64_bit ? plan_transfer(tid, &next) : 0;
        if (piece && (!signal || is_ignored(tid, signal)))
            *call = begin(tid, (struct resumed_call){registers, .piece = piece}, next);
    } else if (is_64_bit && (number == SYS_epoll_wait || number == SYS_epoll_pwait) &&
               (int)registers.r10 > 0 && (signal ? is_ignored(tid, signal) : earlier != NULL)) {
        *call = resume_epoll(tid, &registers, earlier ? earlier->deadline_us : 0);
    } else if (number != (is_64_bit ? SYS_close : CLOSE_32)) {
        next.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
        set_registers(tid, &next);
    }
}

/* Returns whether the call is still to be followed. */
static bool end_wait(pid_t tid, struct resumed_call *call, int64_t result, bool leaving)
{
    call->original.rax = (uint64_t)result;
    call->stage = CALL_CUT_SHORT;
    if (result == -EINTR && leaving)
        call_again(tid, call->original);
    else
        set_registers(tid, &call->original);
    return result == -EINTR && !leaving;
}

/* If a signal cut this piece short too, its stop comes next and finds the program's own call. */
static bool end_piece(pid_t tid, struct resumed_call *call, int64_t result)
{
    call->original.rax += (uint64_t)MAX(result, 0);
    struct user_regs_struct next = call->original;
    /* A recvmmsg that is cut short leaves the cause in its socket, for the next call to return. */
    bool is_stale_error =
        next.orig_rax == SYS_recvmmsg && (result == -RESTART_IF_ASKED || result == -EINTR);
    call->piece = (uint64_t)result == call->piece || is_stale_error ? plan_transfer(tid, &next) : 0;
    call->stage = CALL_PREPARED;
    if (call->piece)
        call_again(tid, next);
    else
        set_registers(tid, &call->original);
    return call->piece;
}

void system_call_step(pid_t tid, bool leaving, struct resumed_call **call)
{
    struct user_regs_struct registers;
    if (*call && (*call)->stage == CALL_PREPARED)
        (*call)->stage = CALL_ENTERED;
    else if (!*call || (*call)->stage == CALL_CUT_SHORT ||
             ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 ||
             !((*call)->deadline_us ? end_wait(tid, *call, (int64_t)registers.rax, leaving)
                                    : end_piece(tid, *call, (int64_t)registers.rax)))
        g_clear_pointer(call, g_free);
}

bool system_call_is_wait(const struct resumed_call *call)
{
    return call->deadline_us;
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
bool system_call_repeat_exec(pid_t tid, const char *path)
{
    static const uint8_t code[] = {
        0xb8, SYS_execve,
        0,    0,
        0,    0x0f,
        0x05, /* mov eax; syscall */
        0xbf, 126,
        0,    0,
        0, /* mov edi: a shell's status for this failure */
        0xb8, SYS_exit_group,
        0,    0,
        0,    0x0f,
        0x05,
    };
    struct user_regs_struct registers;
    uint64_t argument_count;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 || registers.cs != CODE_SEGMENT_64 ||
        !tracee_memory_read(tid, registers.rsp, &argument_count, sizeof(argument_count)))
        return false;
    registers.rdi = registers.rsp - RED_ZONE - PATH_MAX;
    registers.rsi = registers.rsp + sizeof(uint64_t);
    registers.rdx = registers.rsi + (argument_count + 1) * sizeof(uint64_t);
    if (!write_memory(tid, registers.rdi, path, strlen(path) + 1) ||
        !write_memory(tid, registers.rip, code, sizeof(code)))
        return false;
    set_registers(tid, &registers);
    return true;
}

#else

const bool system_calls_are_resumed = false;

void system_call_resume(pid_t tid G_GNUC_UNUSED, int signal G_GNUC_UNUSED,
                        struct resumed_call **call G_GNUC_UNUSED)
{
}

void system_call_step(pid_t tid G_GNUC_UNUSED, bool leaving G_GNUC_UNUSED,
                      struct resumed_call **call G_GNUC_UNUSED)
{
}

bool system_call_is_wait(const struct resumed_call *call G_GNUC_UNUSED)
{
    return false;
}

bool system_call_repeat_exec(pid_t tid G_GNUC_UNUSED, const char *path G_GNUC_UNUSED)
{
    return false;
}

#endif
