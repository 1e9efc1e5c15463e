/* undisturbed CASE: exits with 0 if its system calls behave as they do in a program left alone. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "undisturbed.h"

enum {
    BYTES = 4 << 20,
    RUN_MS = 300
};

static uint32_t sent[BYTES / 4], received[BYTES / 4];
static volatile sig_atomic_t handled;

static int has_time(void)
{
    return clock_us(CLOCK_PROCESS_CPUTIME_ID) < RUN_MS * 1000L;
}

static void handle(int number)
{
    handled = number;
}

static void waits(void)
{
    int poller = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    while (has_time()) {
        for (volatile int round = 0; round < 20000; round++)
            continue;
        EXPECT(sigtimedwait(&none, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN);
        if (random() % 16 == 0)
            EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, 1) == 0);
    }
}

static void signals(void)
{
    int poller = epoll_create1(0);
    start_sender(SIGWINCH);
    long start_us = clock_us(CLOCK_MONOTONIC);
    EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, 200) == 0);
    EXPECT(clock_us(CLOCK_MONOTONIC) - start_us >= 200000);
    signal(SIGWINCH, handle);
    EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, 60000) < 0 && errno == EINTR);
    EXPECT(handled == SIGWINCH);
}

static void devices(void)
{
    int zero = open("/dev/zero", O_RDONLY);
    while (has_time()) {
        memset(received, 1, BYTES);
        EXPECT(read(zero, received, BYTES) == BYTES && !memcmp(received, sent, BYTES));
        EXPECT(preadv(zero, &(struct iovec){received, BYTES}, 1, 7) == BYTES);
        EXPECT(getrandom(received, BYTES / 8, 0) == BYTES / 8);
    }
}

static void send_until_done(int fd, int is_socket)
{
    struct iovec parts[] = {{sent, BYTES / 4}, {sent + BYTES / 16, BYTES - BYTES / 4}};
    while (has_time()) {
        EXPECT(write(fd, sent, BYTES) == BYTES);
        EXPECT(writev(fd, parts, 2) == BYTES);
        EXPECT(pwritev2(fd, parts, 2, -1, 0) == BYTES);
        if (!is_socket)
            continue;
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        struct mmsghdr both[] = {{.msg_hdr = message}, {.msg_hdr = message}};
        EXPECT(sendmsg(fd, &message, 0) == BYTES);
        EXPECT(sendmmsg(fd, both, 2, 0) == 2 && both[0].msg_len == BYTES &&
               both[1].msg_len == BYTES);
    }
}

static void transfers(int is_socket)
{
    int ends[2], status;
    EXPECT((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
    for (uint32_t at = 0; at < BYTES / 4; at++)
        sent[at] = at;
    if (!fork()) {
        start_sender(SIGURG);
        send_until_done(ends[1], is_socket);
        _exit(0);
    }
    close(ends[1]);
    FILE *input = fdopen(ends[0], "r");
    for (size_t got; (got = is_socket ? (size_t)recv(ends[0], received, BYTES, MSG_WAITALL)
                                      : fread(received, 1, BYTES, input));)
        EXPECT(got == BYTES && !memcmp(received, sent, BYTES));
    EXPECT(wait(&status) > 0 && status == 0);
}

/* Each side waits for the other in turn, while ignored signals arrive. */
static void messages(void)
{
    enum {
        COUNT = 512,
        SIZE = BYTES / COUNT,
        ROUNDS = 4
    };
    static struct mmsghdr headers[COUNT];
    static struct iovec parts[COUNT];
    int ends[2], status;
    EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    for (uint32_t at = 0; at < BYTES / 4; at++)
        sent[at] = at;
    pid_t child = fork();
    close(ends[!!child]);
    start_sender(SIGURG);
    for (int at = 0; at < COUNT; at++) {
        parts[at] = (struct iovec){(char *)(child ? received : sent) + at * SIZE, SIZE};
        headers[at].msg_hdr = (struct msghdr){.msg_iov = &parts[at], .msg_iovlen = 1};
    }
    for (int round = 0; round < ROUNDS; round++) {
        if (child) {
            memset(received, 0, BYTES);
            usleep(round % 2 * 30000);
            EXPECT(recvmmsg(ends[0], headers, COUNT, 0, NULL) == COUNT);
            EXPECT(!memcmp(received, sent, BYTES));
        } else {
            EXPECT(sendmmsg(ends[1], headers, COUNT / 2, 0) == COUNT / 2);
            usleep(30000);
            EXPECT(sendmmsg(ends[1], headers + COUNT / 2, COUNT / 2, 0) == COUNT / 2);
        }
    }
    EXPECT(!child || (waitpid(child, &status, 0) == child && status == 0));
}

/* The pipe holds more than its output does, so the call waits for the slow reader. */
static void splices(int to_terminal)
{
    enum {
        SIZE = 1 << 20
    };
    int ends[2], source[2];
    struct termios raw = {0};
    cfmakeraw(&raw);
    EXPECT((to_terminal ? openpty(&ends[0], &ends[1], NULL, &raw, NULL)
                        : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    if (!fork()) {
        close(ends[1]);
        while (read(ends[0], received, SIZE / 16) > 0)
            usleep(to_terminal ? 100 : 5000);
        _exit(0);
    }
    start_sender(SIGURG);
    EXPECT(pipe(source) == 0 && fcntl(source[1], F_SETPIPE_SZ, SIZE) >= SIZE);
    EXPECT(write(source[1], sent, SIZE) == SIZE);
    EXPECT(splice(source[0], NULL, ends[1], NULL, BYTES, 0) == SIZE);
}

/* Its filter kills it for calls that it never makes itself. */
static void sandbox(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvfrom, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsockopt, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof(code) / sizeof(*code), code};
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (!fork()) {
        close(ends[1]);
        for (long left = BYTES, got; left; left -= got, usleep(2000))
            EXPECT((got = read(ends[0], received, BYTES)) > 0);
        usleep(50000);
        _exit(write(ends[0], "a", 1) != 1);
    }
    start_sender(SIGURG);
    struct timeval minute = {60, 0};
    EXPECT(setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &minute, sizeof(minute)) == 0);
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    EXPECT(write(ends[1], sent, BYTES) == BYTES);
    EXPECT(read(ends[1], received, BYTES) == 1);
}

static void *exec_true(void *unused)
{
    execlp("true", "true", unused);
    exit(1);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "waits")) {
        waits();
    } else if (!strcmp(name, "signals")) {
        signals();
    } else if (!strcmp(name, "devices")) {
        devices();
    } else if (!strcmp(name, "pipe") || !strcmp(name, "socket")) {
        transfers(*name == 's');
    } else if (!strcmp(name, "messages")) {
        messages();
    } else if (!strcmp(name, "splice") || !strcmp(name, "splice-terminal")) {
        splices(strchr(name, '-') != NULL);
    } else if (!strcmp(name, "sandbox")) {
        sandbox();
    } else if (!strcmp(name, "thread-execs")) {
        pthread_create(&(pthread_t){0}, NULL, exec_true, NULL);
        pause();
    } else {
        return 2;
    }
    return 0;
}
