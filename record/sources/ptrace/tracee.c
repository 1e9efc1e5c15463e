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

uint64_t tracee_cpu_ns(const struct tracee *tracee)
{
    char text[80] = "";
    return pread(tracee->schedstat_fd, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10)
                                                                      : tracee->counted_ns;
}

struct record_origin tracee_origin(const struct tracee *tracee)
{
    return (struct record_origin){(uint32_t)tracee->pid, (uint32_t)tracee->tid, sample_clock_ns(),
                                  tracee->status.cpu, 0};
}
