#include "record/base/kernel/kernel.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"

enum {
    COUNTER_ATTEMPTS = 4
};

int kernel_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
                     unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument)
{
    return ioctl(fd, request, argument);
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    return read(fd, buffer, size);
}

void *kernel_perf_map(int fd, size_t size, off_t offset)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    return memory == MAP_FAILED ? NULL : memory;
}

void kernel_perf_unmap(void *memory, size_t size)
{
    munmap(memory, size);
}

static uint64_t read_ticks(void)
{
    uint64_t ticks = 0;
#ifdef __aarch64__
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
#endif
    return ticks;
}

/* The quickest of a few attempts is one that nothing interrupted. */
struct counter_reading kernel_read_counter(void)
{
    struct counter_reading best = {0};
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < COUNTER_ATTEMPTS; attempt++) {
        uint64_t before = read_ticks(), ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t taken = read_ticks() - before;
        if (taken < least) {
            least = taken;
            best = (struct counter_reading){before + taken / 2, ns};
        }
    }
    return best;
}

const char *kernel_root(void)
{
    return "";
}

const struct arch *kernel_arch(void)
{
    return arch_host();
}
