/*
 * Writes to fresh pages, then makes system calls, then clears memory that it has touched before.
 * Prints the faults of the first part and the CPU time of all. Usage: first_touch ROUNDS [FILE];
 * with a file, it first takes a major fault on it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGES = 4096
};

__attribute__((noinline)) static void touch(volatile char *memory, size_t page)
{
    for (size_t at = 0; at < PAGES; at++)
        memory[at * page] = 1;
}

static void fault_from_disk(const char *path, size_t page)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(fd, "x", 1) != 1 || fsync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
        exit(1);
    (void)*(volatile char *)mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0);
}

int main(int argc, char **argv)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = PAGES * page;
    int rounds = atoi(argv[1]);
    char *memory = aligned_alloc(page, size);
    madvise(memory, size, MADV_NOHUGEPAGE);
    if (argc > 2)
        fault_from_disk(argv[2], page);
    for (int round = 0; round < rounds; round++) {
        madvise(memory, size, MADV_DONTNEED);
        touch(memory, page);
    }
    for (int call = 0; call < 10000 * rounds; call++)
        getppid();
    for (int round = 0; round < rounds; round++) {
        memset(memory, round, size);
        __asm__ volatile("" : : "r"(memory) : "memory");
    }
    struct timespec used;
    struct rusage usage;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    getrusage(RUSAGE_SELF, &usage);
    printf("%d %ld %ld\n", rounds * PAGES, used.tv_sec * 1000000000 + used.tv_nsec,
           usage.ru_majflt);
    free(memory);
    return 0;
}
