#include "record/symbols/names/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"
#include "record/base/process/procfs.h"
#include "record/symbols/names/jitdump.h"
#include "util/files.h"
#include "util/order.h"
#include "util/text.h"

enum {
    LONGEST_LINE = 1 << 16,
    START_TIME_FIELD = 20, /* Of /proc/PID/stat, counting from 1 after the name. */
    /* A runtime maps its jitdump file as it writes the header. Times this close share a clock. */
    SAME_CLOCK_NS = 5000000,
};

static const char NOT_FOUND[] = "not found";

struct jit_map {
    char *paths[2]; /* To try in this order; either may be NULL. */
    uid_t owner;    /* Trusted, beside root and ourselves. */
    int64_t started_ns;
    int fd;
    uint64_t position;
    uint32_t serial;
    GTree *functions;
    GQueue pending; /* Functions that were read, and wait for their time. */
    const char *problem;
    const char *not_found; /* The same, with what makes this runtime write the file. */
    uint32_t pid;
    const char *symfs;
    bool is_live;
    uint64_t read_ns; /* When the last update began. */
    bool is_dump;
    bool is_complete; /* Sampling has ended. */
    uint64_t dump_mapped_ns;
    struct jitdump dump;
};

/* Overlapping functions compare as equal. */
static int compare_functions(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const struct jit_function *a = left, *b = right;
    return a->start + a->size <= b->start ? -1 : b->start + b->size <= a->start;
}

static int64_t process_start_ns(uint32_t pid)
{
    g_autofree char *stat = text_read_file("/proc/%u/stat", pid);
    const char *field = stat ? strrchr(stat, ')') : NULL;
    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    struct timespec uptime;
    if (!field || clock_gettime(CLOCK_BOOTTIME, &uptime))
        return 0;
    int64_t age_s = uptime.tv_sec - g_ascii_strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
    return (g_get_real_time() - (age_s + 2) * G_USEC_PER_SEC) * 1000;
}

/* In a container the file is in the container's /tmp, under the pid that the process sees. */
static void learn_from_process(struct jit_map *map, uint32_t pid)
{
    g_autofree char *users = procfs_status(pid, "Uid"), *pids = procfs_status(pid, "NSpid");
    if (!users || !pids)
        return;
    char *effective;
    g_ascii_strtoull(users, &effective, 10);
    map->owner = g_ascii_strtoull(effective, NULL, 10);
    const char *last_tab = strrchr(pids, '\t');
    map->paths[0] =
        g_strdup_printf("/proc/%u/root/tmp/perf-%s.map", pid, last_tab ? last_tab + 1 : pids);
    map->started_ns = process_start_ns(pid);
}

struct jit_map *jit_map_create(const struct file_search *search, uint32_t pid, bool live)
{
    struct jit_map *map = g_new0(struct jit_map, 1);
    map->fd = -1;
    map->functions = g_tree_new_full(compare_functions, NULL, jit_function_destroy, NULL);
    map->problem = map->not_found = NOT_FOUND;
    map->pid = pid;
    map->symfs = search->settings->symfs;
    map->is_live = live;
    if (live)
        learn_from_process(map, pid);
    else if (search->settings->symfs)
        map->paths[0] = g_strdup_printf("%s/tmp/perf-%u.map", search->settings->symfs, pid);
    if (!search->other_host)
        map->paths[1] = g_strdup_printf("/tmp/perf-%u.map", pid);
    return map;
}

static void forget_functions(struct jit_map *map)
{
    map->position = map->serial = map->read_ns = 0;
    map->dump = (struct jitdump){0};
    g_tree_unref(map->functions);
    map->functions = g_tree_new_full(compare_functions, NULL, jit_function_destroy, NULL);
    g_queue_clear_full(&map->pending, jit_function_destroy);
}

void jit_map_close(struct jit_map *map)
{
    if (map->fd >= 0)
        close(map->fd);
    map->fd = -1;
    forget_functions(map);
}

void jit_map_use_dump(struct jit_map *map, const char *path, uint64_t time)
{
    if (map->is_dump)
        return;
    jit_map_close(map);
    map->is_dump = true;
    map->dump_mapped_ns = time;
    map->problem = map->not_found = "its jitdump file was not found";
    g_free(map->paths[0]);
    g_free(map->paths[1]);
    map->paths[0] = map->is_live ? g_strdup_printf("/proc/%u/root%s", map->pid, path)
                    : map->symfs ? g_strconcat(map->symfs, path, NULL)
                                 : NULL;
    map->paths[1] = g_strdup(path);
}

void jit_map_destroy(struct jit_map *map)
{
    if (!map)
        return;
    jit_map_close(map);
    g_tree_unref(map->functions);
    g_free(map->paths[0]);
    g_free(map->paths[1]);
    g_free(map);
}

/* Anyone can write to /tmp, so a link there may lead to a file that its maker could not read. */
static void try_path(struct jit_map *map, const char *path)
{
    int fd = file_open_regular(path, O_NOFOLLOW);
    struct stat status;
    if (fd < 0) {
        if (errno == ENODEV)
            map->problem = "is not a regular file";
        return;
    }
    if (fstat(fd, &status) || status.st_nlink > 1)
        map->problem = "is a link";
    else if (status.st_uid && status.st_uid != geteuid() && status.st_uid != map->owner)
        map->problem = "belongs to another user";
    else if (file_modified_ns(fd) < map->started_ns)
        map->problem = "is older than the process";
    else
        map->problem = NULL;
    if (map->problem)
        close(fd);
    else
        map->fd = fd;
}

static void add_line(struct jit_map *map, char *line)
{
    char *after_start, *name;
    uint64_t start = g_ascii_strtoull(line, &after_start, 16);
    uint64_t size = g_ascii_strtoull(after_start, &name, 16);
    if (!jit_bounds_are_valid(start, size) || !g_ascii_isspace(*name) || !*g_strstrip(name))
        return;
    const struct jit_function function = {start, size, .earliest_ns = map->read_ns,
                                          .latest_ns = sample_clock_ns(), .name = g_strdup(name)};
    g_queue_push_tail(&map->pending, g_memdup2(&function, sizeof function));
}

static void read_lines(struct jit_map *map)
{
    char block[LONGEST_LINE];
    ssize_t size;
    while ((size = pread(map->fd, block, sizeof block, map->position)) > 0) {
        char *line = block;
        for (char *end; (end = memchr(line, '\n', block + size - line)); line = end + 1) {
            *end = '\0';
            add_line(map, line);
        }
        if (line == block)
            break; /* The last line is still being written. */
        map->position += line - block;
    }
}

void jit_map_update(struct jit_map *map)
{
    uint64_t began_ns = sample_clock_ns();
    for (size_t i = 0; i < G_N_ELEMENTS(map->paths) && map->fd < 0; i++)
        if (map->paths[i])
            try_path(map, map->paths[i]);
    if (map->fd >= 0 && !map->is_dump)
        read_lines(map);
    else if (map->fd >= 0 && !jitdump_read(&map->dump, map->fd, &map->pending))
        map->problem = "its jitdump file is damaged";
    map->read_ns = began_ns;
}

/* Whether the functions' times can be compared with those of samples. */
static bool has_times(const struct jit_map *map)
{
    if (!map->is_dump)
        return map->is_live;
    return map->dump.has_times &&
           (map->is_live ||
            map->dump.created_ns - map->dump_mapped_ns + SAME_CLOCK_NS < 2UL * SAME_CLOCK_NS);
}

bool jit_map_rewind(struct jit_map *map)
{
    jit_map_update(map);
    if (!map->is_dump || !map->is_live || !has_times(map))
        return false;
    forget_functions(map);
    map->is_complete = true;
    jit_map_update(map);
    return true;
}

static struct jit_function *function_at(const struct jit_map *map, uint64_t address)
{
    return g_tree_lookup(map->functions, &(struct jit_function){address, .size = 1});
}

/* Takes `function`, which replaces those that it overlaps. */
static void place_function(struct jit_map *map, struct jit_function *function)
{
    struct jit_function *old = function->moved_from ? function_at(map, function->moved_from) : NULL;
    if (old && old->start == function->moved_from) {
        function->name = g_steal_pointer(&old->name);
        function->lines = g_steal_pointer(&old->lines);
        function->code_position = old->size == function->size ? old->code_position : 0;
    }
    /* The place that a function has left stays, without a name, so that a successor is known. */
    while ((old = g_tree_lookup(map->functions, function))) {
        function->is_successor |= old->is_successor || g_strcmp0(old->name, function->name) != 0;
        g_tree_remove(map->functions, old);
    }
    function->serial = ++map->serial;
    g_tree_insert(map->functions, function, function);
}

const struct jit_function *jit_map_find(struct jit_map *map, uint64_t address, uint64_t time)
{
    if (!has_times(map) && time != JIT_LAST_TIME)
        time = JIT_ANY_TIME;
    for (const struct jit_function *next; (next = g_queue_peek_head(&map->pending));) {
        if (time && time < next->earliest_ns &&
            (next->moved_from || g_tree_lookup(map->functions, next)))
            break;
        place_function(map, g_queue_pop_head(&map->pending));
    }
    /* A running V8 holds records back, so later code may have replaced any that is listed. */
    if (map->is_dump && map->is_live && !map->is_complete && time != JIT_LAST_TIME &&
        time > map->dump.newest_ns)
        return NULL;
    const struct jit_function *found = function_at(map, address);
    return found && found->name && (!found->is_successor || (time && time >= found->latest_ns))
               ? found
               : NULL;
}

void *jit_map_read_code(const struct jit_map *map, uint64_t start, uint64_t size)
{
    const struct jit_function *function = function_at(map, start);
    return function && function->code_position && function->start == start && function->size == size
               ? file_read_at(map->fd, function->code_position, size)
               : NULL;
}

const struct jit_line *jit_map_line(const struct jit_map *map, uint64_t address)
{
    const struct jit_function *function = function_at(map, address);
    if (!function || !function->lines)
        return NULL;
    const struct jit_line *lines = (const void *)function->lines->data;
    size_t before =
        COUNT_LEADING(at, function->lines->len, lines[at].offset <= address - function->start);
    return before && lines[before - 1].file && lines[before - 1].line > 0 ? &lines[before - 1]
                                                                          : NULL;
}

void jit_map_note_file(struct jit_map *map, const char *name)
{
#define WRITTEN_BY(remedy) "not found; " remedy " writes it"
    static const char *const runtimes[][2] = {
        {"libjvm.so", WRITTEN_BY("java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit")},
        {"node", WRITTEN_BY("node --perf-basic-prof")},
        {"libnode.so*", WRITTEN_BY("node --perf-basic-prof")},
        {"libcoreclr.so", WRITTEN_BY("DOTNET_PerfMapEnabled=1")},
        {"beam.smp", WRITTEN_BY("erl +JPperf map")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes) && !map->is_dump; i++)
        if (text_matches(runtimes[i][0], name))
            map->not_found = runtimes[i][1];
}

const char *jit_map_problem(const struct jit_map *map)
{
    return map->problem == NOT_FOUND ? map->not_found : map->problem;
}
