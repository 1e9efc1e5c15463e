#include "record/live/kernel.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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

const char *kernel_root(void)
{
    return "";
}

const struct arch *kernel_arch(void)
{
    return arch_host();
}
