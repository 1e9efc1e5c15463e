/*
 * turnover SECONDS [PAUSE_US]: a light load in which nothing lasts, as on a build host. Each round
 * makes a thread with a new name, a file with a new name, allocations, and a process. Every tenth
 * process runs a new copy of this program. It works in the current folder, and leaves it as it was.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    SIZE = 1 << 14,
    FILES_A_ROUND = 8,
    ROUNDS_A_COPY = 10,
};

static __attribute__((noinline)) void read_through(const volatile unsigned char *bytes)
{
    for (unsigned at = 0, step = 0; step < 20000; step++)
        at = (bytes[at] + at + 65) % SIZE;
}

static void use_memory(int protection, int flags, int fd)
{
    void *bytes = mmap(NULL, SIZE, protection, flags, fd, 0);
    if (bytes == MAP_FAILED)
        abort();
    read_through(bytes);
    munmap(bytes, SIZE);
}

static void use_new_file(long number)
{
    char name[128];
    snprintf(name, sizeof(name), "a-temporary-file-with-a-name-as-long-as-builds-use-%ld", number);
    int fd = open(name, O_RDWR | O_CREAT, 0600);
    if (fd < 0 || ftruncate(fd, SIZE))
        abort();
    use_memory(PROT_READ, MAP_SHARED, fd);
    close(fd);
    unlink(name);
}

static void use_heap(long number)
{
    void *objects[64];
    for (int at = 0; at < 64; at++)
        objects[at] = calloc(1, at ? (size_t)(number * at % 500) : SIZE + (size_t)number % 4096);
    read_through(objects[0]);
    for (int at = 0; at < 64; at++)
        free(objects[at]);
}

static void *run_thread(void *round)
{
    long number = *(const long *)round;
    char name[32];
    snprintf(name, sizeof(name), "job-%ld", number);
    prctl(PR_SET_NAME, name);
    for (int at = 0; at < FILES_A_ROUND; at++)
        use_new_file(number * FILES_A_ROUND + at);
    use_heap(number);
    return NULL;
}

static void copy_self(const char *path)
{
    int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0700);
    while (sendfile(to, from, NULL, 1 << 20) > 0)
        continue;
    close(from);
    close(to);
}

static void run_process(long round)
{
    char copy[64];
    snprintf(copy, sizeof(copy), "./program-%ld", round);
    if (round % ROUNDS_A_COPY == 0)
        copy_self(copy);
    if (fork() == 0) {
        execl(round % ROUNDS_A_COPY ? "/proc/self/exe" : copy, "turnover", NULL);
        abort();
    }
    wait(NULL);
    unlink(copy);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        /* Executable, as a run-time compiler or libffi asks for. */
        use_memory(PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        use_heap(getpid());
        return 0;
    }
    time_t end = time(NULL) + atol(argv[1]);
    for (long round = 0; time(NULL) < end; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run_thread, &round);
        pthread_join(thread, NULL);
        run_process(round);
        usleep(argc > 2 ? (useconds_t)atol(argv[2]) : 10000);
    }
    return 0;
}
