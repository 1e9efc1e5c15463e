/*
 * undisturbed_waits CASE: exits with 0 if its waits end as they should while signals that it
 * ignores arrive, and with 77 if the kernel lacks a call. A timeout that each signal restarts never
 * ends.
 */
#define _GNU_SOURCE 1
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "undisturbed.h"

enum {
    WAIT_US = 100000,
    KERNEL_TICK_US = 10000, /* A socket counts in these. */
    UNSUPPORTED = 77,
    SYS_EPOLL_PWAIT2 = 441,
};

#define EXPECT_TIMEOUT(condition)                                                     \
    do {                                                                              \
        long start_us = clock_us(CLOCK_MONOTONIC);                                    \
        EXPECT(condition);                                                            \
        EXPECT(clock_us(CLOCK_MONOTONIC) - start_us >= WAIT_US - 2 * KERNEL_TICK_US); \
    } while (0)

static struct timespec wait_time = {0, WAIT_US * 1000L};

static long supported(long result)
{
    if (result < 0 && (errno == ENOSYS || errno == EPERM || errno == ENOMEM)) {
        perror("unsupported");
        exit(UNSUPPORTED);
    }
    return result;
}

static int with_timeouts(int fd)
{
    struct timeval time = {0, WAIT_US};
    EXPECT(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)) == 0);
    EXPECT(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)) == 0);
    return fd;
}

static void sockets(void)
{
    static char bytes[16 << 20];
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    int fd = with_timeouts(ends[0]);
    EXPECT_TIMEOUT(read(fd, bytes, 1) < 0 && errno == EAGAIN);
    EXPECT(write(ends[1], "a", 1) == 1);
    EXPECT_TIMEOUT(recv(fd, bytes, 2, MSG_WAITALL) == 1);
    EXPECT_TIMEOUT(write(fd, bytes, sizeof(bytes)) > 0);
    EXPECT_TIMEOUT(send(fd, bytes, 1, 0) < 0 && errno == EAGAIN);

    /* A bare family asks for a fresh name. One connection fills the queue. */
    struct sockaddr_storage name = {.ss_family = AF_UNIX};
    struct sockaddr *address = (struct sockaddr *)&name;
    socklen_t size = sizeof(name);
    int listener = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT(bind(listener, address, sizeof(sa_family_t)) == 0 && listen(listener, 0) == 0);
    EXPECT(getsockname(listener, address, &size) == 0);
    EXPECT_TIMEOUT(accept(listener, NULL, NULL) < 0 && errno == EAGAIN);
    EXPECT(connect(socket(AF_UNIX, SOCK_STREAM, 0), address, size) == 0);
    fd = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_TIMEOUT(connect(fd, address, size) < 0 && errno == EAGAIN);
}

static void semaphore(void)
{
    int set = (int)supported(semget(IPC_PRIVATE, 1, 0600));
    EXPECT_TIMEOUT(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &wait_time) < 0 &&
                   errno == EAGAIN);
    semctl(set, 0, IPC_RMID);
}

/* A pipe that becomes readable after so many of WAIT_US. */
static int readable_after(int waits)
{
    int ends[2];
    EXPECT(pipe(ends) == 0);
    if (!fork()) {
        usleep(waits * WAIT_US);
        _exit(write(ends[1], "a", 1) != 1);
    }
    return ends[0];
}

static void submit_aio_poll(aio_context_t context, int fd)
{
    struct iocb request = {
        .aio_data = fd, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = fd, .aio_buf = POLLIN};
    EXPECT(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
}

static void aio(void)
{
    aio_context_t context = 0;
    struct io_event events[4];
    EXPECT(supported(syscall(SYS_io_setup, 4, &context)) == 0);
    EXPECT_TIMEOUT(syscall(SYS_io_getevents, context, 1, 4, events, &wait_time) == 0);
    EXPECT_TIMEOUT(syscall(SYS_io_pgetevents, context, 1, 4, events, &wait_time, NULL) == 0);
    int first = readable_after(0), second = readable_after(1);
    submit_aio_poll(context, first);
    submit_aio_poll(context, second);
    EXPECT(syscall(SYS_io_getevents, context, 2, 4, events, NULL) == 2);
    EXPECT(events[0].data + events[1].data == (uint64_t)first + second);
    EXPECT(poll(&(struct pollfd){first, POLLIN, 0}, 1, 0) == 1);
    submit_aio_poll(context, first);
    EXPECT_TIMEOUT(syscall(SYS_io_getevents, context, 2, 4, events, &wait_time) == 1);
}

static struct {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *requests;
} ring;

static unsigned *ring_word(unsigned offset)
{
    return (unsigned *)(ring.queues + offset);
}

static void queue_poll(int fd)
{
    unsigned at = (*ring_word(ring.layout.sq_off.tail))++;
    ring.requests[at] =
        (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = fd, .poll_events = POLLIN};
    ring_word(ring.layout.sq_off.array)[at] = at;
}

static long enter(unsigned submitted, unsigned awaited, struct timespec *timeout)
{
    struct io_uring_getevents_arg argument = {.ts = (uintptr_t)timeout};
    return syscall(SYS_io_uring_enter, ring.fd, submitted, awaited,
                   IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &argument, sizeof(argument));
}

/* No completion is ever taken off the ring. */
static void io_uring(void)
{
    ring.fd = (int)supported(syscall(SYS_io_uring_setup, 8, &ring.layout));
    ring.queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
    ring.requests = mmap(NULL, 512, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    EXPECT(ring.queues != MAP_FAILED && ring.requests != MAP_FAILED);
    volatile unsigned *completed = ring_word(ring.layout.cq_off.tail);
    EXPECT_TIMEOUT(enter(0, 1, &wait_time) < 0 && errno == ETIME);
    queue_poll(readable_after(1));
    EXPECT(enter(1, 1, NULL) == 1 && *completed == 1);
    queue_poll(readable_after(1));
    queue_poll(readable_after(2));
    EXPECT(enter(2, 3, NULL) == 2 && *completed == 3);
    queue_poll(epoll_create1(0));
    EXPECT_TIMEOUT(enter(1, 4, &wait_time) == 1 && *completed == 3);
}

/* A restart at the one signal would make every try last 11 of WAIT_US. Load may delay some. */
static void one_signal(void)
{
    for (int tries = 0;; tries++) {
        EXPECT(tries < 20);
        long start_us = clock_us(CLOCK_MONOTONIC);
        readable_after(5); /* Its end sends SIGCHLD. */
        EXPECT(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 6 * WAIT_US / 1000) == 0);
        long waited_us = clock_us(CLOCK_MONOTONIC) - start_us;
        EXPECT(waited_us >= 6 * WAIT_US);
        if (waited_us < 10 * WAIT_US)
            return;
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "one-signal")) {
        one_signal();
        return 0;
    }
    start_sender(SIGURG);
    if (!strcmp(name, "epoll_pwait2"))
        EXPECT_TIMEOUT(supported(syscall(SYS_EPOLL_PWAIT2, epoll_create1(0),
                                         &(struct epoll_event){0}, 1, &wait_time, NULL, 0)) == 0);
    else if (!strcmp(name, "sigtimedwait"))
        EXPECT_TIMEOUT(sigtimedwait(&(sigset_t){0}, NULL, &wait_time) < 0 && errno == EAGAIN);
    else if (!strcmp(name, "semtimedop"))
        semaphore();
    else if (!strcmp(name, "sockets"))
        sockets();
    else if (!strcmp(name, "aio"))
        aio();
    else if (!strcmp(name, "io_uring"))
        io_uring();
    else
        return 2;
    return 0;
}
