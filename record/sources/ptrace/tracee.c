#include "record/sources/ptrace/tracee.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"

/* Numbered as in proc_pid_stat(5). */
enum {
    FIELD_STATE = 3,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_KERNEL_TIME = 15,
    FIELD_MAPPED_BYTES = 23,
    FIELD_CPU = 39,
};

/* More CPU time than this between a sleep and a stop, and the thread has been back in its code. */
enum {
    LONGEST_WAKING_NS = 200000
};

static int open_file(pid_t pid, pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct tracee *tracee_create(pid_t pid, pid_t tid, struct map_watch *maps)
{
    struct tracee tracee = {pid, tid, open_file(pid, tid, "stat"), open_file(pid, tid, "schedstat"),
                            .maps = maps};
    return g_memdup2(&tracee, sizeof(tracee));
}

void tracee_destroy(void *pointer)
{
    struct tracee *tracee = pointer;
    close(tracee->stat_fd);
    close(tracee->schedstat_fd);
    map_watch_release(tracee->maps);
    g_free(tracee->call);
    g_free(tracee);
}

bool tracee_read_status(struct tracee *tracee)
{
    char text[1024] = "";
    if (pread(tracee->stat_fd, text, sizeof(text) - 1, 0) <= 0)
        return false;
    char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest)
        return false;
    *rest = '\0';
    rest += 2;

    const char *fields[FIELD_CPU + 1];
    for (int at = FIELD_STATE; at <= FIELD_CPU; at++)
        fields[at] = strsep(&rest, " ") ?: "";
#define NUMBER(field) strtoull(fields[field], NULL, 10)
    tracee->status = (struct tracee_status){
        .is_runnable = *fields[FIELD_STATE] == 'R',
        .cpu = (uint32_t)NUMBER(FIELD_CPU),
        .faults = NUMBER(FIELD_MINOR_FAULTS) + NUMBER(FIELD_MAJOR_FAULTS),
        .kernel_ns = NUMBER(FIELD_KERNEL_TIME) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK)),
        .mapped_bytes = NUMBER(FIELD_MAPPED_BYTES),
    };
#undef NUMBER
    g_strlcpy(tracee->status.name, name + 1, sizeof(tracee->status.name));
    return true;
}

struct scheduler_counts {
    uint64_t cpu_ns;
    uint64_t runs; /* How often it has been put on a CPU. */
};

static struct scheduler_counts read_schedule(const struct tracee *tracee)
{
    char text[80] = "", *rest;
    if (pread(tracee->schedstat_fd, text, sizeof(text) - 1, 0) <= 0)
        return (struct scheduler_counts){tracee->counted_ns, 0};
    uint64_t cpu_ns = strtoull(text, &rest, 10);
    return (struct scheduler_counts){cpu_ns, strtoull(strrchr(text, ' ') ?: rest, NULL, 10)};
}

uint64_t tracee_cpu_ns(const struct tracee *tracee)
{
    return read_schedule(tracee).cpu_ns;
}

/* The CPU time of a running thread may lag, so only that of a sleeping one shows it has not run. */
void tracee_watch_sleep(struct tracee *tracee, bool has_run)
{
    int64_t time = g_get_monotonic_time();
    if (has_run) {
        tracee->quiet = (struct sleep_start){tracee->watch_time, time};
    } else if (tracee->quiet.latest && tracee_read_status(tracee) && !tracee->status.is_runnable) {
        struct scheduler_counts now = read_schedule(tracee);
        tracee->sleep.start =
            now.cpu_ns == tracee->counted_ns ? tracee->quiet : (struct sleep_start){0};
        tracee->sleep.cpu_ns = now.cpu_ns;
        tracee->sleep.runs = now.runs;
        tracee->quiet.latest = 0;
    }
    if (!tracee->is_busy) /* A busy one's CPU time was not read. */
        tracee->watch_time = time;
}

struct sleep_start tracee_end_sleep(struct tracee *tracee)
{
    struct sleep_start start = tracee->sleep.start, unknown = {0};
    tracee->sleep.start = unknown;
    tracee->watch_time = g_get_monotonic_time();
    if (!start.latest)
        return unknown;
    struct scheduler_counts now = read_schedule(tracee);
    return now.runs == tracee->sleep.runs + 1 &&
                   now.cpu_ns - tracee->sleep.cpu_ns < LONGEST_WAKING_NS
               ? start
               : unknown;
}

struct record_origin tracee_origin(const struct tracee *tracee)
{
    return (struct record_origin){(uint32_t)tracee->pid, (uint32_t)tracee->tid, sample_clock_ns(),
                                  tracee->status.cpu, 0};
}
