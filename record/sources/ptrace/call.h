/*
 * The system call that a stopped thread is leaving, in one form for 64-bit and 32-bit programs.
 * Only x86-64 has this: elsewhere no thread is ever found in a call.
 */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* Variants that agree in the arguments that matter share a kind. */
enum call_kind {
    CALL_OTHER,
    CALL_CLOSE,
    CALL_READ,
    CALL_READV,
    CALL_WRITE,
    CALL_WRITEV,
    CALL_PWRITEV2,
    CALL_SENDTO,
    CALL_RECVFROM,
    CALL_SENDMSG,
    CALL_RECVMSG,
    CALL_SENDMMSG,
    CALL_RECVMMSG,
    CALL_ACCEPT,
    CALL_CONNECT,
    CALL_GETSOCKOPT,
    CALL_GETRANDOM,
    CALL_SENDFILE,
    CALL_COPY_FILE_RANGE,
    CALL_SPLICE,
    CALL_EPOLL_WAIT,
    CALL_EPOLL_PWAIT2,
    CALL_SIGTIMEDWAIT,
    CALL_SEMTIMEDOP,
    CALL_IO_GETEVENTS,
    CALL_IO_URING_ENTER,
};

/* Results that the kernel turns into a repeat of the call or, for a handler, into EINTR. */
enum {
    RESTART_IF_ASKED = -512,
    RESTART_UNLESS_HANDLED = -514,
};

struct system_call {
    pid_t tid;
    enum call_kind kind;
    uint64_t number; /* Never that of socketcall. */
    uint64_t arguments[6];
    int64_t result;
    unsigned word_size; /* Of a pointer or a long. */
    unsigned time_size; /* Of each half of the call's struct timespec. */
    uint64_t scratch;   /* The address of 32 unused bytes of the stack. */
#if defined(__x86_64__)
    struct user_regs_struct registers;
#endif
};

extern const bool calls_can_be_read;

/* Fails unless the thread is in a call. */
bool call_read(pid_t tid, struct system_call *call);

/* Gives the thread the registers that it had, with `result`. */
void call_put_back(const struct system_call *call);
/* The same, and no later stop finds the thread in this call. */
void call_end(const struct system_call *call);

void call_change_kind(struct system_call *call, enum call_kind kind);
/* Whether the thread has a seccomp filter that we lack, which may kill it for a call of ours. */
bool call_is_sandboxed(const struct system_call *call);
/* Makes the thread make this call as soon as it runs. */
void call_make(const struct system_call *call);

/* An unsigned number of `size` bytes in the thread's memory; 0 if that cannot be read. */
uint64_t call_peek(const struct system_call *call, uint64_t address, unsigned size);
/* The word at `index` of an array or struct of words. */
uint64_t call_peek_word(const struct system_call *call, uint64_t address, uint64_t index);
bool call_poke_32(const struct system_call *call, uint64_t address, uint32_t value);

/* At the stop for an exec: makes the thread exec `path`, with the same arguments, once it runs. */
bool call_repeat_exec(pid_t tid, const char *path);
