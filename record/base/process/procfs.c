#include "record/base/process/procfs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/numbers.h"
#include "util/text.h"

void procfs_append_threads(GArray *threads, uint32_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/task", pid);
    numbers_append_entries(threads, folder, "");
}

GArray *procfs_all_processes(void)
{
    GArray *processes = numbers_new();
    numbers_append_entries(processes, "/proc", "");
    return numbers_sort_unique(processes);
}

GArray *procfs_threads(const GArray *processes)
{
    GArray *threads = numbers_new();
    for (guint at = 0; at < processes->len; at++)
        procfs_append_threads(threads, numbers_at(processes, at));
    return numbers_sort_unique(threads);
}

char *procfs_status(uint32_t id, const char *name)
{
    g_autofree char *status = text_read_file("/proc/%u/status", id);
    g_autofree char *label = g_strdup_printf("\n%s:", name);
    const char *line = status ? strstr(status, label) : NULL;
    if (!line)
        return NULL;
    line += strlen(label);
    return g_strstrip(g_strndup(line, strcspn(line, "\n")));
}

static uint32_t status_number(uint32_t id, const char *name)
{
    g_autofree char *value = procfs_status(id, name);
    return value ? (uint32_t)strtoul(value, NULL, 10) : 0;
}

uint32_t procfs_process_of(uint32_t id)
{
    return status_number(id, "Tgid");
}

bool procfs_is_running(uint32_t pid)
{
    g_autofree char *state = procfs_status(pid, "State");
    /* The first thread stays a zombie, and is counted, for as long as the others run. */
    return state && (!strchr("ZX", *state) || status_number(pid, "Threads") > 1);
}

struct scheduling procfs_scheduling(const GArray *threads)
{
    struct scheduling total = {0};
    for (guint at = 0; at < threads->len; at++) {
        g_autofree char *line = text_read_file("/proc/%u/schedstat", numbers_at(threads, at));
        const char *last = line ? strrchr(line, ' ') : NULL;
        if (last) {
            total.cpu_ns += g_ascii_strtoull(line, NULL, 10);
            total.switches += g_ascii_strtoull(last, NULL, 10);
        }
    }
    return total;
}

GArray *procfs_process_trees(const GArray *roots)
{
    g_autoptr(GArray) all = procfs_all_processes();
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    for (guint at = 0; at < all->len; at++)
        g_hash_table_insert(parents, GUINT_TO_POINTER(numbers_at(all, at)),
                            GUINT_TO_POINTER(status_number(numbers_at(all, at), "PPid")));

    GArray *members = numbers_new();
    uint32_t self = (uint32_t)getpid();
    for (guint at = 0; at < all->len; at++) {
        uint32_t ancestor = numbers_at(all, at);
        /* Pids reused during the scan could make a cycle, hence the bound. */
        for (guint steps = all->len;
             steps && ancestor && ancestor != self && !numbers_contain(roots, ancestor); steps--)
            ancestor = GPOINTER_TO_UINT(g_hash_table_lookup(parents, GUINT_TO_POINTER(ancestor)));
        if (numbers_contain(roots, ancestor))
            g_array_append_val(members, g_array_index(all, uint32_t, at));
    }
    return members;
}

bool procfs_maps_file_at(uint32_t pid, uint64_t start, uint64_t end)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
    return readlink(link, &(char){0}, 1) > 0;
}

bool procfs_parse_map(char *line, struct map_record *map)
{
    uint64_t end = 0;
    unsigned major = 0, minor = 0;
    char access[5] = "";
    int path_at = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map->start,
               &end, access, &map->offset, &major, &minor, &map->inode, &path_at) != 7)
        return false;
    line[strcspn(line, "\n")] = '\0';
    map->size = end - map->start;
    map->device = makedev(major, minor);
    map->protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                      (access[2] == 'x' ? PROT_EXEC : 0);
    map->shared = access[3] == 's';
    map->path = line[path_at] ? line + path_at : "//anon";
    return true;
}
