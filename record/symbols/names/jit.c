#include "record/symbols/names/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/base/process/procfs.h"
#include "util/files.h"
#include "util/text.h"

enum {
    LONGEST_LINE = 1 << 16,
    START_TIME_FIELD = 20, /* Of /proc/PID/stat, counting from 1 after the name. */
};

struct jit_map {
    char *paths[2]; /* To try in this order; either may be NULL. */
    uid_t owner;    /* Trusted, beside root and ourselves. */
    int64_t started_ns;
    int fd;
    uint64_t position;
    uint32_t serial;
    GTree *functions;
    const char *problem;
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
    map->functions = g_tree_new_full(compare_functions, NULL, g_free, NULL);
    map->problem = "not found";
    if (live)
        learn_from_process(map, pid);
    else if (search->settings->symfs)
        map->paths[0] = g_strdup_printf("%s/tmp/perf-%u.map", search->settings->symfs, pid);
    if (!search->other_host)
        map->paths[1] = g_strdup_printf("/tmp/perf-%u.map", pid);
    return map;
}

void jit_map_close(struct jit_map *map)
{
    if (map->fd >= 0)
        close(map->fd);
    map->fd = -1;
    map->position = map->serial = 0;
    g_tree_unref(map->functions);
    map->functions = g_tree_new_full(compare_functions, NULL, g_free, NULL);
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
    if (!size || size > UINT32_MAX || start > INT64_MAX || !g_ascii_isspace(*name) ||
        !*g_strstrip(name))
        return;
    size_t length = strlen(name) + 1;
    struct jit_function *function = g_malloc(sizeof *function + length);
    function->start = start;
    function->size = size;
    function->serial = ++map->serial;
    memcpy(function->name, name, length);
    while (g_tree_remove(map->functions, function))
        continue;
    g_tree_insert(map->functions, function, function);
}

void jit_map_update(struct jit_map *map)
{
    for (size_t i = 0; i < G_N_ELEMENTS(map->paths) && map->fd < 0; i++)
        if (map->paths[i])
            try_path(map, map->paths[i]);

    char block[LONGEST_LINE];
    ssize_t size;
    while (map->fd >= 0 && (size = pread(map->fd, block, sizeof block, map->position)) > 0) {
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

const struct jit_function *jit_map_find(const struct jit_map *map, uint64_t address)
{
    return g_tree_lookup(map->functions, &(struct jit_function){address, .size = 1});
}

const char *jit_map_problem(const struct jit_map *map)
{
    return map->problem;
}
