#include "record/sources/ptrace/timeouts.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/socket.h>

#include "record/sources/ptrace/medium.h"

enum {
    /* Flags of io_uring_enter, which older headers lack. */
    URING_EXTENDED_ARGUMENT = 1 << 3,
    URING_ABSOLUTE_TIME = 1 << 5,
    URING_REGISTERED_ARGUMENT = 1 << 6,
    URING_TIMEOUT_AT = 16, /* In struct io_uring_getevents_arg. */
};

/* Of a struct timespec or timeval, whose members have `size` bytes each. */
static int64_t read_time(const struct system_call *call, uint64_t address, unsigned size,
                         uint32_t parts_a_us)
{
    uint64_t seconds = call_peek(call, address, size);
    uint32_t parts = (uint32_t)call_peek(call, address + size, size);
    if (!address || seconds > INT32_MAX)
        return NO_TIMEOUT;
    return (int64_t)seconds * G_USEC_PER_SEC + (parts + parts_a_us - 1) / parts_a_us;
}

static int64_t read_timespec(const struct system_call *call, uint64_t address)
{
    return read_time(call, address, call->time_size, 1000);
}

int64_t timeout_of_call(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->kind) {
    case CALL_EPOLL_WAIT:
        return MAX((int32_t)arguments[3] * INT64_C(1000), NO_TIMEOUT);
    case CALL_SIGTIMEDWAIT:
        return read_timespec(call, arguments[2]);
    case CALL_EPOLL_PWAIT2:
    case CALL_SEMTIMEDOP:
        return read_timespec(call, arguments[3]);
    case CALL_IO_GETEVENTS:
        return read_timespec(call, arguments[4]);
    case CALL_IO_URING_ENTER:
        if ((arguments[3] & (URING_EXTENDED_ARGUMENT | URING_ABSOLUTE_TIME |
                             URING_REGISTERED_ARGUMENT)) != URING_EXTENDED_ARGUMENT)
            return NO_TIMEOUT;
        return read_timespec(call,
                             call_peek(call, arguments[4] + URING_TIMEOUT_AT, sizeof(uint64_t)));
    default:
        return NO_TIMEOUT;
    }
}

/* 0 for a call that no socket's timeout limits. */
static int timeout_option(const struct system_call *call, unsigned *socket_index)
{
    switch (call->kind) {
    case CALL_READ:
    case CALL_READV:
    case CALL_RECVFROM:
    case CALL_RECVMSG:
    case CALL_RECVMMSG:
    case CALL_ACCEPT:
        return SO_RCVTIMEO;
    case CALL_WRITE:
    case CALL_WRITEV:
    case CALL_PWRITEV2:
    case CALL_SENDTO:
    case CALL_SENDMSG:
    case CALL_SENDMMSG:
    case CALL_SENDFILE:
    case CALL_CONNECT:
        return SO_SNDTIMEO;
    case CALL_SPLICE:
        *socket_index = medium_is_socket(medium_of(call, 0)) ? 0 : 2;
        return *socket_index ? SO_SNDTIMEO : SO_RCVTIMEO;
    default:
        return 0;
    }
}

/* The thread asks, since a container's usual policy forbids us to copy its descriptor. */
bool timeout_plan_question(const struct system_call *call, struct system_call *question)
{
    unsigned index = 0, answer_size = 2 * call->word_size;
    int option = timeout_option(call, &index);
    const uint64_t arguments[6] = {call->arguments[index], SOL_SOCKET, (uint64_t)option,
                                   call->scratch, call->scratch + answer_size};
    *question = *call;
    memcpy(question->arguments, arguments, sizeof(arguments));
    call_change_kind(question, CALL_GETSOCKOPT);
    return option && medium_is_socket(medium_of(call, index)) && !call_is_sandboxed(call) &&
           call_poke_32(call, arguments[4], answer_size);
}

int64_t timeout_read_answer(const struct system_call *call)
{
    return read_time(call, call->scratch, call->word_size, 1) ?: NO_TIMEOUT;
}

int64_t timeout_result(const struct system_call *call)
{
    switch (call->kind) {
    case CALL_EPOLL_WAIT:
    case CALL_EPOLL_PWAIT2:
    case CALL_IO_GETEVENTS:
        return 0;
    case CALL_IO_URING_ENTER:
        return -ETIME;
    case CALL_CONNECT:
        return medium_of(call, 0) == MEDIUM_TCP ? -EINPROGRESS : -EAGAIN;
    default:
        return -EAGAIN;
    }
}
