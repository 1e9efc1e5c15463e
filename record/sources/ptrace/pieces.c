#include "record/sources/ptrace/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/socket.h>

#include "record/sources/ptrace/medium.h"
#include "util/text.h"

enum {
    LONGEST_TRANSFER = 0x7ffff000, /* Of one call. */
    /* The words of a struct mmsghdr, which starts with a struct msghdr. */
    MESSAGE_VECTOR = 2,
    MESSAGE_VECTOR_LENGTH,
    MESSAGE_CONTROL,
    MESSAGE_SENT = 7,
    MESSAGE_WORDS,
    REGISTERED_RING = 1 << 4, /* IORING_ENTER_REGISTERED_RING, which older headers lack. */
};

struct buffer {
    uint64_t start, size;
};

/* Of the buffers that `vector` lists: the rest of the one in which byte `done` lies. */
static struct buffer rest_of_vector(const struct system_call *call, uint64_t vector, uint64_t count,
                                    uint64_t done)
{
    for (uint64_t at = 0; at < MIN(count, IOV_MAX); at++) {
        uint64_t size = call_peek_word(call, vector, 2 * at + 1);
        if (done < size)
            return (struct buffer){call_peek_word(call, vector, 2 * at) + done, size - done};
        done -= size;
    }
    return (struct buffer){0};
}

static struct buffer rest_of_message(const struct system_call *call, uint64_t message,
                                     uint64_t done)
{
    return rest_of_vector(call, call_peek_word(call, message, MESSAGE_VECTOR),
                          call_peek_word(call, message, MESSAGE_VECTOR_LENGTH), done);
}

static struct buffer rest_of_buffers(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments, done = (uint64_t)call->result;
    if (call->kind == CALL_READV || call->kind == CALL_WRITEV || call->kind == CALL_PWRITEV2)
        return rest_of_vector(call, arguments[1], arguments[2], done);
    if (call->kind == CALL_SENDMSG || call->kind == CALL_RECVMSG)
        return rest_of_message(call, arguments[1], done);
    return (struct buffer){arguments[1] + done, arguments[2] - MIN(done, arguments[2])};
}

static uint64_t move_buffer(struct system_call *call, enum call_kind kind, struct buffer buffer,
                            uint64_t flags)
{
    const uint64_t arguments[] = {call->arguments[0], buffer.start, buffer.size, flags, 0, 0};
    memcpy(call->arguments, arguments, sizeof(arguments));
    call_change_kind(call, kind);
    return buffer.size;
}

/* A call that has sent something raises no SIGPIPE. */
static uint64_t send_buffer(struct system_call *call, struct buffer buffer, uint64_t flags)
{
    return move_buffer(call, CALL_SENDTO, buffer,
                       (flags | MSG_NOSIGNAL) & ~(uint64_t)(MSG_ZEROCOPY | MSG_FASTOPEN));
}

static uint64_t plan_write(struct system_call *call, uint64_t flags)
{
    struct buffer rest = rest_of_buffers(call);
    if (!rest.size)
        return 0;
    enum medium medium = medium_of(call, 0);
    bool is_send = call->kind == CALL_SENDTO || call->kind == CALL_SENDMSG;
    if (medium_is_stream_socket(medium) && (is_send || !call_is_sandboxed(call)))
        return send_buffer(call, rest, flags);
    if (medium == MEDIUM_OTHER || medium == MEDIUM_DATAGRAMS)
        return 0;
    return move_buffer(call, CALL_WRITE, rest, 0);
}

static uint64_t plan_receive(struct system_call *call, uint64_t flags)
{
    if ((flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)
        return 0;
    enum medium medium = medium_of(call, 0);
    /* The kernel has overwritten the size of the room for descriptors, so any more would be lost.
     */
    if (!medium_is_stream_socket(medium) ||
        (medium == MEDIUM_LOCAL_STREAM && call->kind == CALL_RECVMSG &&
         call_peek_word(call, call->arguments[1], MESSAGE_CONTROL)))
        return 0;
    return move_buffer(call, CALL_RECVFROM, rest_of_buffers(call), flags);
}

static uint64_t message_at(const struct system_call *call, int64_t index)
{
    return call->arguments[1] + (uint64_t)index * MESSAGE_WORDS * call->word_size;
}

static uint64_t plan_later_messages(struct system_call *call, uint64_t count)
{
    call->arguments[1] = message_at(call, call->result);
    return call->arguments[2] = count - (uint64_t)call->result;
}

/* On a stream, the last message that was counted may have been sent only in part. */
static uint64_t plan_sendmmsg(struct system_call *call, uint64_t *count_at)
{
    uint64_t last = message_at(call, call->result - 1), *flags = &call->arguments[3];
    uint64_t sent_at = last + (uint64_t)MESSAGE_SENT * call->word_size;
    if (*flags & MSG_DONTWAIT)
        return 0;
    struct buffer rest = rest_of_message(call, last, call_peek(call, sent_at, sizeof(uint32_t)));
    if (rest.size && medium_is_stream_socket(medium_of(call, 0))) {
        *count_at = sent_at;
        return send_buffer(call, rest, *flags);
    }
    *flags |= MSG_NOSIGNAL;
    return plan_later_messages(call, MIN((uint32_t)call->arguments[2], IOV_MAX));
}

static uint64_t plan_recvmmsg(struct system_call *call)
{
    uint64_t timeout = call->arguments[4]; /* The kernel counts it down in place. */
    if (call->arguments[3] & (MSG_WAITFORONE | MSG_OOB | MSG_DONTWAIT) ||
        (timeout && !call_peek(call, timeout, call->time_size) &&
         !call_peek(call, timeout + call->time_size, call->time_size)))
        return 0;
    return plan_later_messages(call, (uint32_t)call->arguments[2]);
}

/* A splice waits for its output to take all that the pipe holds, but never again for a pipe. */
static uint64_t plan_splice(struct system_call *call)
{
    enum medium output = medium_of(call, 2);
    if (output == MEDIUM_DATAGRAMS ||
        (output == MEDIUM_PIPE && medium_of(call, 0) != MEDIUM_ENDLESS))
        return 0;
    call->arguments[5] |= SPLICE_F_NONBLOCK;
    return call->arguments[4] -= (uint64_t)call->result;
}

static uint64_t plan_io_getevents(struct system_call *call)
{
    uint64_t *arguments = call->arguments, done = (uint64_t)call->result;
    if (done >= arguments[1])
        return 0;
    arguments[1] -= done;
    arguments[3] += done * sizeof(struct io_event);
    return arguments[2] -= done;
}

/*
 * Whether the ring certainly still lacks completions for a wait. That of a timeout request, whose
 * result is ETIME or 0, ends any wait.
 */
static bool lacks_completions(const struct system_call *call)
{
    if (call->arguments[3] & REGISTERED_RING)
        return false;
    g_autofree char *state =
        text_read_file("/proc/%d/fdinfo/%d", call->tid, (int)call->arguments[0]);
    const char *list = state ? strstr(state, "\nCQEs:") : NULL;
    return list &&
           g_ascii_strtoull(list + strlen("\nCQEs:"), NULL, 10) < (uint32_t)call->arguments[2] &&
           !strstr(list, "res:0,") && !strstr(list, "res:-" G_STRINGIFY(ETIME) ",");
}

/* Its result counts the submissions, however the wait ended. To wait for one is always safe. */
static uint64_t plan_io_uring_enter(struct system_call *call)
{
    uint64_t *arguments = call->arguments;
    if (!(arguments[3] & IORING_ENTER_GETEVENTS) || !(uint32_t)arguments[2] ||
        (uint32_t)arguments[1] != call->result)
        return 0;
    if ((uint32_t)arguments[2] > 1 && !lacks_completions(call))
        arguments[2] = 1;
    arguments[1] = 0;
    return 1;
}

/* Turns a call that has ended into the next piece. Returns its size, or 0. */
static uint64_t plan(struct system_call *call, uint64_t *count_at)
{
    uint64_t *arguments = call->arguments, done = (uint64_t)call->result;
    switch (call->kind) {
    case CALL_READ:
    case CALL_READV:
        return medium_of(call, 0) == MEDIUM_ENDLESS
                   ? move_buffer(call, CALL_READ, rest_of_buffers(call), 0)
                   : 0;
    case CALL_PWRITEV2: /* Like writev if it has no flags, and -1 for an offset. */
        return (int32_t)arguments[3] == -1 && !(uint32_t)arguments[5] ? plan_write(call, 0) : 0;
    case CALL_WRITE:
    case CALL_WRITEV:
        return plan_write(call, 0);
    case CALL_SENDTO:
    case CALL_SENDMSG:
        return plan_write(call, arguments[call->kind == CALL_SENDTO ? 3 : 2]);
    case CALL_RECVFROM:
    case CALL_RECVMSG:
        return plan_receive(call, arguments[call->kind == CALL_RECVFROM ? 3 : 2]);
    case CALL_SENDMMSG:
        return plan_sendmmsg(call, count_at);
    case CALL_RECVMMSG:
        return plan_recvmmsg(call);
    case CALL_GETRANDOM:
        arguments[0] += done;
        return arguments[1] -= done;
    case CALL_SENDFILE:
        return medium_of(call, 0) == MEDIUM_PIPE ? 0 : (arguments[3] -= done);
    case CALL_COPY_FILE_RANGE:
        return arguments[4] -= done;
    case CALL_SPLICE:
        return plan_splice(call);
    case CALL_IO_GETEVENTS:
        return plan_io_getevents(call);
    case CALL_IO_URING_ENTER:
        return plan_io_uring_enter(call);
    default:
        return 0;
    }
}

bool piece_plan(const struct system_call *original, struct piece *piece)
{
    *piece = (struct piece){.call = *original};
    int64_t least = original->kind == CALL_IO_URING_ENTER ? 0 : 1;
    if (original->result >= least && original->result < LONGEST_TRANSFER)
        piece->size = plan(&piece->call, &piece->count_at);
    /* Even the strictest sandbox allows read and write. */
    enum call_kind kind = piece->call.kind;
    return piece->size && (kind == original->kind || kind == CALL_READ || kind == CALL_WRITE ||
                           !call_is_sandboxed(original));
}

void piece_count(const struct piece *piece, int64_t result, struct system_call *original)
{
    if (result > 0 && piece->count_at)
        call_poke_32(
            original, piece->count_at,
            (uint32_t)(call_peek(original, piece->count_at, sizeof(uint32_t)) + (uint64_t)result));
    else if (result > 0)
        original->result += result;
}
