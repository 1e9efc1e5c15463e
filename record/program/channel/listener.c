#include "record/program/channel/listener.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "record/program/channel/lifeline.h"
#include "util/error.h"

enum {
    MOST_WAITING = 256,
};

struct listener {
    int fd;
    struct lifeline *lifeline;
    GQueue waiting; /* Connections that have yet to send their file. */
};

struct listener *listener_create(GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = g_snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, MEMREC_SOCKET_ "%d",
                            (int)getpid());
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)) {
        set_error(error, "no regions or allocation sites: cannot listen on the socket @%s: %s",
                  address.sun_path + 1, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    /* A program looks for this name among its ancestors, whatever our file is called. */
    prctl(PR_SET_NAME, "memrec");
    return g_memdup2(&(struct listener){.fd = fd, .lifeline = lifeline_create()},
                     sizeof(struct listener));
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    while (listener->waiting.length)
        close(GPOINTER_TO_INT(g_queue_pop_head(&listener->waiting)));
    close(listener->fd);
    lifeline_destroy(listener->lifeline);
    g_free(listener);
}

/* The file that came on a connection, or -1. False if it may yet come. */
static bool receive_file(int connection, int *fd)
{
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    *fd = -1;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof(control))
        memcpy(fd, CMSG_DATA(header), sizeof(*fd));
    return got >= 0 || errno != EAGAIN;
}

static bool map_file(struct lifeline *lifeline, int connection, int fd, struct offer *offer)
{
    struct ucred peer;
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}))
        return false;
    uint64_t count = (uint64_t)status.st_size / sizeof(struct memrec_chunk_) - 1;
    if (peer.pid <= 0 || !count || count > MEMREC_MOST_CHUNKS_ || count % 64)
        return false;
    *offer =
        (struct offer){(uint32_t)peer.pid, (uint32_t)count,
                       lifeline_map(lifeline, fd, memrec_channel_size_((uint32_t)count)), lifeline};
    return offer->memory;
}

bool listener_take(struct listener *listener, struct offer *offer)
{
    for (guint unasked = listener->waiting.length;;) {
        int connection = unasked ? GPOINTER_TO_INT(g_queue_pop_head(&listener->waiting))
                                 : accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return false;
        unasked -= unasked > 0;

        int fd;
        if (!receive_file(connection, &fd) && listener->waiting.length < MOST_WAITING) {
            g_queue_push_tail(&listener->waiting, GINT_TO_POINTER(connection));
            continue;
        }
        bool mapped = fd >= 0 && map_file(listener->lifeline, connection, fd, offer);
        if (fd >= 0)
            close(fd);
        close(connection);
        if (mapped)
            return true;
    }
}

void offer_close(const struct offer *offer)
{
    size_t size = memrec_channel_size_(offer->chunk_count);
    size_t kept = MAX(sizeof(struct memrec_chunk_), (size_t)sysconf(_SC_PAGESIZE));
    __atomic_store_n(&offer->memory->closed, 1, __ATOMIC_SEQ_CST);
    madvise((char *)offer->memory + kept, size - kept, MADV_REMOVE);
    lifeline_unmap(offer->lifeline, offer->memory, size);
}
