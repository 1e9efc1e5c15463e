/*
 * restricted STEP...: gives up system calls or the clock, and uses markers and the heap, in the
 * order given. It exits with 0 if nothing killed it or its children.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "include/memrec.h"
#include "tests/workloads/reading.h"

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(action)

#define INSTALL(...)                                                     \
    do {                                                                 \
        struct sock_filter code[] = {LOAD_NUMBER, __VA_ARGS__};          \
        struct sock_fprog filter = {sizeof(code) / sizeof(*code), code}; \
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||                    \
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))   \
            _exit(2);                                                    \
    } while (0)

/* Allows only what this program needs by itself. */
static void allow_little(void)
{
    mallopt(M_TRIM_THRESHOLD, 1 << 30); /* To trim a heap, glibc may open a file in /proc. */
    INSTALL(ON(write, ALLOW), ON(exit_group, ALLOW), ON(exit, ALLOW), ON(clone, ALLOW),
            ON(clone3, ALLOW), ON(wait4, ALLOW), ON(set_robust_list, ALLOW), ON(rseq, ALLOW),
            ON(brk, ALLOW), ON(mmap, ALLOW), ON(munmap, ALLOW), ON(mprotect, ALLOW),
            ON(madvise, ALLOW), ON(futex, ALLOW), ON(rt_sigaction, ALLOW), ON(getrandom, ALLOW),
            ON(rt_sigprocmask, ALLOW), ON(getpid, ALLOW), ON(clock_gettime, ALLOW),
            RETURN(KILL_PROCESS));
}

static void *work(void *name)
{
    MEMREC_REGION(name);
    void *object = malloc(5000); /* work */
    read_object("work", object, 5000);
    free(object);
    return NULL;
}

/* The child takes the remaining steps. */
static void fork_and_wait(void)
{
    int status = 0;
    if (fork() == 0)
        return;
    wait(&status);
    _exit(status != 0);
}

static void take_step(char **words)
{
    const char *step = *words;
    if (!strcmp(step, "allow-little")) {
        allow_little();
    } else if (!strcmp(step, "deny-socket")) {
        INSTALL(ON(socket, KILL_PROCESS), RETURN(ALLOW));
    } else if (!strcmp(step, "deny-reboot")) {
        INSTALL(ON(reboot, KILL_PROCESS), RETURN(ALLOW));
    } else if (!strcmp(step, "no-counter")) {
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    } else if (!strcmp(step, "strict")) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    } else if (!strcmp(step, "work")) {
        work("work");
    } else if (!strcmp(step, "thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, "thread");
        pthread_join(thread, NULL);
    } else if (!strcmp(step, "brief")) {
        MEMREC_REGION("brief");
        void *volatile object = malloc(10);
        free(object);
    } else if (!strcmp(step, "fork")) {
        fork_and_wait();
    } else if (!strcmp(step, "daemon")) {
        if (fork())
            _exit(0);
        usleep(300000);
    } else if (!strcmp(step, "wait")) {
        if (write(STDOUT_FILENO, "\n", 1) != 1 || getchar() == EOF)
            _exit(2);
    } else if (!strcmp(step, "exec")) {
        execv(words[1], words + 1);
        _exit(2);
    } else {
        _exit(2);
    }
}

int main(int argc, char **argv)
{
    for (int at = 1; at < argc; at++)
        take_step(argv + at);
    return (int)syscall(SYS_exit, 0); /* Strict mode forbids exit_group. */
}
