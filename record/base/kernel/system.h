/* What /proc says of the machine and its kernel. */
#pragma once

#include <stdint.h>

/* The value of a line of /proc/cpuinfo; NULL if there is none. */
char *cpuinfo_value(const char *name);

/* The value of kernel.perf_event_NAME. */
int64_t perf_sysctl(const char *name, int64_t fallback);

/* A number as sysfs writes it, such as 64 or 512K; 0 if it is none. */
uint64_t sysfs_parse_size(const char *text);
