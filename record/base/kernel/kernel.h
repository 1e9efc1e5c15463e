/*
 * The recorder's only way to the kernel's perf interface and to sysfs. Tests link another
 * implementation, which plays the part of hardware that the machine does not have.
 * The calls fail as system calls do, with errno.
 */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/types.h>

#include "arch/arch.h"

/* The result can be polled and closed as any descriptor. It is closed on exec. */
int kernel_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
                     unsigned long flags);
int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument);
ssize_t kernel_perf_read(int fd, void *buffer, size_t size);

/* Shared and writable; NULL on failure. */
void *kernel_perf_map(int fd, size_t size, off_t offset);

/* Unmapping a ring takes every event off it. */
void kernel_perf_unmap(void *memory, size_t size);

/* The counter that stamps Arm SPE's packets, and CLOCK_MONOTONIC, at one moment. */
struct counter_reading {
    uint64_t ticks; /* 0 on other architectures. */
    uint64_t ns;
};

struct counter_reading kernel_read_counter(void);

/* What to put before "/sys/...", "/proc/sys/..." and "/proc/cpuinfo": "" on a real machine. */
const char *kernel_root(void);

/* The architecture whose samples the kernel gives: the host's, on a real machine. */
const struct arch *kernel_arch(void);
