#include "record/sources/ptrace/map_watch.h"

#include <sys/mman.h>
#include <time.h>

#include "record/base/process/procfs.h"
#include "util/clock.h"
#include "util/text.h"

/* Reading may take one part in so many of the time, by how strong the sign of a change is. */
enum {
    SHARE_FOR_NEW_CODE = 20,
    SHARE_FOR_NEW_SIZE = 100,
    SHARE_FOR_NO_SIGN = 1000,
    /* A program maps most as it starts, so these readings are not held back. */
    FIRST_READINGS = 16,
};

struct executable_range {
    uint64_t start, end;
};

struct map_watch {
    GHashTable *lines; /* Of the last reading. */
    GArray *code;      /* struct executable_range, ascending. */
    uint64_t mapped_bytes;
    uint64_t read_time;
    uint64_t reading_ns;
    uint64_t last_tick_time;
    unsigned readings;
};

static GHashTable *new_line_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

struct map_watch *map_watch_create(uint64_t time)
{
    struct map_watch watch = {new_line_set(),
                              g_array_new(false, false, sizeof(struct executable_range)),
                              .last_tick_time = time};
    return g_rc_box_dup(sizeof(watch), &watch);
}

static void clear(void *watch)
{
    g_hash_table_unref(((struct map_watch *)watch)->lines);
    g_array_unref(((struct map_watch *)watch)->code);
}

void map_watch_release(struct map_watch *watch)
{
    g_rc_box_release_full(watch, clear);
}

static int compare_with_range(const void *range, const void *address)
{
    const struct executable_range *code = range;
    return (code->start > *(const uint64_t *)address) - (code->end <= *(const uint64_t *)address);
}

static void read_maps(struct map_watch *watch, struct ring_writer *writer,
                      struct record_origin origin)
{
    g_autofree char *text = text_read_file("/proc/%u/task/%u/maps", origin.pid, origin.tid);
    g_autoptr(GHashTable) known = watch->lines;
    watch->lines = new_line_set();
    g_array_set_size(watch->code, 0);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct map_record map = {0};
        if (!procfs_parse_map(line, &map))
            continue;
        g_hash_table_add(watch->lines, g_strdup(line));
        if (map.protection & PROT_EXEC)
            g_array_append_vals(watch->code,
                                &(struct executable_range){map.start, map.start + map.size}, 1);
        if (!g_hash_table_contains(known, line))
            ring_write_map(writer, origin, &map);
    }
}

void map_watch_update(struct map_watch *watch, struct ring_writer *writer,
                      struct record_origin tick, uint64_t ip, uint64_t mapped_bytes)
{
    uint64_t share = ip && !g_array_binary_search(watch->code, &ip, compare_with_range, NULL)
                         ? SHARE_FOR_NEW_CODE
                     : mapped_bytes != watch->mapped_bytes ? SHARE_FOR_NEW_SIZE
                                                           : SHARE_FOR_NO_SIGN;
    /* New maps are dated as early as can be, for what the program has reported since. */
    struct record_origin origin = tick;
    origin.time = watch->last_tick_time;
    if (ip)
        watch->last_tick_time = tick.time;
    if (tick.time - watch->read_time < share * watch->reading_ns &&
        (share == SHARE_FOR_NO_SIGN || watch->readings >= FIRST_READINGS))
        return;

    uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    read_maps(watch, writer, origin);
    watch->reading_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    watch->read_time = tick.time;
    watch->mapped_bytes = mapped_bytes;
    watch->readings += share != SHARE_FOR_NO_SIGN;
}
