#include "record/sources/rings/running.h"

#include <stdio.h>
#include <string.h>

#include "record/base/process/procfs.h"
#include "util/numbers.h"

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

void running_describe(const GArray *processes, struct stream *stream, uint64_t time)
{
    for (guint process = 0; process < processes->len; process++) {
        struct record record = {.mode = MODE_USER,
                                .pid = numbers_at(processes, process),
                                .cpu = RECORD_UNKNOWN,
                                .time = time};
        g_autoptr(GArray) threads = numbers_new();
        procfs_append_threads(threads, record.pid);
        bool mapped = false;
        for (guint thread = 0; thread < threads->len; thread++) {
            record.tid = numbers_at(threads, thread);
            push_comm(record, stream);
            mapped = mapped || push_maps(record, stream);
        }
    }
}
