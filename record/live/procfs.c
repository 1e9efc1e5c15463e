#include "record/live/procfs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/numbers.h"
#include "util/text.h"

static void append_numbered_entries(GArray *numbers, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        uint32_t number = (uint32_t)strtoul(name, NULL, 10);
        if (number)
            g_array_append_val(numbers, number);
    }
}

static void append_threads(GArray *threads, uint32_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/task", pid);
    append_numbered_entries(threads, folder);
}

GArray *procfs_all_processes(void)
{
    GArray *processes = numbers_new();
    append_numbered_entries(processes, "/proc");
    return numbers_sort_unique(processes);
}

GArray *procfs_threads(const GArray *processes)
{
    GArray *threads = numbers_new();
    for (guint at = 0; at < processes->len; at++)
        append_threads(threads, numbers_at(processes, at));
    return numbers_sort_unique(threads);
}

static uint32_t status_number(uint32_t id, const char *label)
{
    g_autofree char *status = text_read_file("/proc/%u/status", id);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? (uint32_t)strtoul(line + strlen(label), NULL, 10) : 0;
}

uint32_t procfs_process_of(uint32_t id)
{
    return status_number(id, "\nTgid:");
}

GArray *procfs_process_trees(const GArray *roots)
{
    g_autoptr(GArray) all = procfs_all_processes();
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    for (guint at = 0; at < all->len; at++)
        g_hash_table_insert(parents, GUINT_TO_POINTER(numbers_at(all, at)),
                            GUINT_TO_POINTER(status_number(numbers_at(all, at), "\nPPid:")));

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

/* Returns whether there were any: a thread that has exited shows none. */
static bool push_maps(struct record record, struct stream *stream)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/maps", record.pid, record.tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    g_autofree char *line = NULL;
    bool found = false;
    record.kind = RECORD_MAP;
    for (size_t room = 0; getline(&line, &room, file) > 0; found = true) {
        record.map = (struct map_record){0};
        if (procfs_parse_map(line, &record.map))
            stream_push_decoded(stream, &record);
    }
    fclose(file);
    return found;
}

static void push_comm(struct record record, struct stream *stream)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/comm", record.pid, record.tid);
    g_autofree char *comm = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &comm, &length, NULL) || !length)
        return;
    comm[length - 1] = '\0';
    record.kind = RECORD_COMM;
    record.comm.name = comm;
    stream_push_decoded(stream, &record);
}

void procfs_describe(const GArray *processes, struct stream *stream, uint64_t time)
{
    for (guint process = 0; process < processes->len; process++) {
        struct record record = {.mode = MODE_USER,
                                .pid = numbers_at(processes, process),
                                .cpu = RECORD_UNKNOWN,
                                .time = time};
        g_autoptr(GArray) threads = numbers_new();
        append_threads(threads, record.pid);
        bool mapped = false;
        for (guint thread = 0; thread < threads->len; thread++) {
            record.tid = numbers_at(threads, thread);
            push_comm(record, stream);
            mapped = mapped || push_maps(record, stream);
        }
    }
}
