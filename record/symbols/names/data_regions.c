/*
 * What kind of memory a map is. The kernel names only the first thread's stack, and the heap only
 * once it has grown, so the rest is told from the shapes that loaders and thread libraries leave.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "record/base/kernel/sample_clock.h"
#include "record/base/process/procfs.h"
#include "record/symbols/names/state.h"

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_PAGE = 64 << 10,
    LARGEST_GUARD = 128 << 10,
    SMALLEST_STACK = 16 << 10,
    USUAL_STACK = 8 << 20,
    MALLOC_ARENA = 64 << 20,
    STACK_ROOM = 128 << 20, /* The kernel keeps at least this much free below the first stack. */
    HEAP_ROOM = (1 << 30) + (1 << 20), /* The heap starts up to 1 GiB above the program. */
    MOST_NEIGHBOURS = 16,
};

static struct map *adjacent_below(struct process *process, const struct map *map)
{
    struct map *below = process_map_below(process, map->start);
    return below && below->end == map->start ? below : NULL;
}

static bool is_private_anonymous(const struct map *map)
{
    return !map->shared && path_is_anonymous(map->path);
}

static bool is_file(const struct map *map)
{
    return map->path[0] == '/' && !path_is_anonymous(map->path);
}

/*
 * The end of the thread stack that `map` starts with, or 0. A stack has a small inaccessible guard
 * below it. Before Linux 6.7 it may be merged with the memory above it, so its end is that of the
 * reservation which the guard is left from.
 */
static uint64_t thread_stack_end(struct process *process, const struct map *map)
{
    const struct map *guard = adjacent_below(process, map);
    uint64_t size = map->end - map->start;
    if (!guard || !is_private_anonymous(guard) || guard->protection != PROT_NONE ||
        guard->end - guard->start > LARGEST_GUARD || size < SMALLEST_STACK)
        return 0;
    if (guard->reserved_end > map->start)
        return MIN(map->end, guard->reserved_end);
    /*
     * A thread older than the recording has no record of its reservation. malloc's blocks are a
     * page over a round size.
     */
    return size <= USUAL_STACK || size % (1 << 20) == 0 ? map->end : map->start + USUAL_STACK;
}

/* A round size and a page. */
static bool is_stack_with_guard(uint64_t size)
{
    uint64_t guard = size & -size, rest = size - guard;
    return guard <= LARGEST_PAGE && rest >= 16 * guard &&
           (!(rest & (rest - 1)) || rest % (1 << 20) == 0);
}

/*
 * Since glibc 2.42 and Linux 6.13 a guard is no map, and neighbouring stacks merge. Such a stack
 * is what a thread maps just before it starts another. But stacks are reused, and malloc's blocks
 * look the same, so only the size of a process's first one counts.
 */
static void find_new_stack(struct thread *parent)
{
    struct process *process = parent->process;
    struct map *map = process_find_map(process, parent->last_map_start);
    uint64_t size = map && !thread_stack_end(process, map) ? map->end - map->start : 0;
    if (!process->has_started_thread && size && is_stack_with_guard(size))
        process->stack_size = size;
    process->has_started_thread = true;
    if (size && process->stack_size && size % process->stack_size == 0) {
        map->holds_stacks = true;
        map->reserved_end = map->end;
        map->mapping_id = 0;
    }
}

/* The first brk is reported before the kernel counts it as heap: alone, above the program. */
static bool is_first_heap(struct process *process, const struct map *map)
{
    const struct map *above = process_next_map(process, map);
    const struct map *below = process_map_below(process, map->start);
    if (!below || !above || below->end == map->start || map->start - below->end > HEAP_ROOM ||
        above->start - map->end < HEAP_ROOM)
        return false;
    if (is_private_anonymous(below))
        below = adjacent_below(process, below);
    if (!below || !is_file(below))
        return false;
    const char *program = below->path;
    for (int i = 0; below && below->path == program && i < MOST_NEIGHBOURS; i++)
        below = process_map_below(process, below->start);
    return !below;
}

/* malloc gives threads heaps of their own: aligned reservations, made accessible as they fill. */
static bool is_arena(struct process *process, const struct map *map)
{
    const struct map *rest = map->start % MALLOC_ARENA ? NULL : process_find_map(process, map->end);
    return rest && is_private_anonymous(rest) && rest->protection == PROT_NONE &&
           map->end - map->start < MALLOC_ARENA && rest->end - map->start >= MALLOC_ARENA;
}

/* Starting a thread allocates, and so may make a heap after the stack. */
static void note_new_map(struct thread *thread, const struct record *record)
{
    const struct map *map = process_find_map(thread->process, record->map.start);
    /* Those of one time were read from /proc together, and the lowest is likely the newest. */
    if (!map || !map->protection || record->time == thread->last_map_time ||
        is_arena(thread->process, map) || is_first_heap(thread->process, map))
        return;
    thread->last_map_start = map->start;
    thread->last_map_time = record->time;
}

void region_observe(struct process_table *processes, const struct record *record)
{
    if (record->kind == RECORD_FORK && !record->fork.already_running &&
        record->pid == record->fork.parent_pid && record->pid != record->tid)
        find_new_stack(process_table_thread(processes, record->pid, record->fork.parent_tid));
    else if (record->kind == RECORD_MAP && !record->map.shared &&
             path_is_anonymous(record->map.path))
        note_new_map(process_table_thread(processes, record->pid, record->tid), record);
}

static const char *region_by_path(const struct map *map)
{
    const char *path = map->path;
    if (!strcmp(path, "[heap]"))
        return "heap";
    if (g_str_has_prefix(path, "[stack"))
        return "stack";
    if (path_is_anonymous(path) || g_str_has_prefix(path, "/memfd:") ||
        (map->shared && g_str_has_prefix(path, "/dev/shm/")))
        return map->shared ? "shared" : "anon";
    return path[0] == '[' ? "kernel" : "file"; /* The kernel lends [vdso] and [vvar]. */
}

void region_describe(struct process *process, const struct map *map, uint64_t address,
                     struct mapping *mapping)
{
    bool has_backing = map->shared || is_file(map);
    *mapping = (struct mapping){
        .start = map->start,
        .size = map->end - map->start,
        .offset = has_backing ? map->offset : 0,
        .device = map->device,
        .inode = map->inode,
        .shared = map->shared,
        .path = map->path,
        .region = region_by_path(map),
    };
    if (has_backing || strcmp(mapping->region, "anon") != 0)
        return;
    if (is_arena(process, map)) {
        mapping->region = "heap";
        return;
    }
    if (map->holds_stacks && process->stack_size) {
        uint64_t size = process->stack_size;
        uint64_t end = map->reserved_end - (map->reserved_end - 1 - address) / size * size;
        mapping->region = "stack";
        mapping->start = MAX(map->start, end - size);
        mapping->size = MIN(map->end, end) - mapping->start;
        return;
    }
    uint64_t stack_end = thread_stack_end(process, map);
    if (address < stack_end) {
        mapping->region = "stack";
        mapping->size = stack_end - map->start;
    } else if (stack_end) {
        mapping->start = stack_end;
        mapping->size = map->end - stack_end;
    } else if (is_first_heap(process, map)) {
        mapping->region = "heap";
    }
}

/* A fault below the stack is sampled before the stack grows. */
bool region_describe_growth(struct process *process, uint64_t address, struct mapping *mapping)
{
    const struct map *below = process_map_below(process, address);
    const struct map *above = below ? process_next_map(process, below) : NULL;
    if (above && !strcmp(above->path, "[stack]") && above->start - address <= STACK_ROOM) {
        region_describe(process, above, above->start, mapping);
        mapping->start = address / SMALLEST_PAGE * SMALLEST_PAGE;
        mapping->size = above->end - mapping->start;
        return true;
    }
    /* Recordings without data maps have only the heap that was there when they began. */
    if (below && !strcmp(below->path, "[heap]") && address - below->end < HEAP_ROOM &&
        (!above || above->start - address > HEAP_ROOM)) {
        region_describe(process, below, below->start, mapping);
        mapping->size += HEAP_ROOM;
        return true;
    }
    return false;
}

static bool is_same_file(const struct map *a, const struct map *b)
{
    return b && a->path == b->path && a->inode == b->inode;
}

struct map *region_code_map(struct process *process, struct map *map)
{
    /* A .bss that does not fit in the file's last page continues as anonymous memory. */
    for (int i = 0; map && is_private_anonymous(map) && i < MOST_NEIGHBOURS; i++)
        map = adjacent_below(process, map);
    if (!map || !is_file(map) || map->shared)
        return NULL;
    /* Read-only data may come before the code. Everything else comes after it. */
    struct map *near = map;
    for (int i = 0; is_same_file(map, near) && !(near->protection & PROT_WRITE) && i < 3; i++) {
        if (near->protection & PROT_EXEC)
            return near;
        near = process_next_map(process, near);
    }
    near = map;
    for (int i = 0; is_same_file(map, near) && i < MOST_NEIGHBOURS; i++) {
        if (near->protection & PROT_EXEC)
            return near;
        near = process_map_below(process, near->start);
    }
    return NULL;
}

bool region_sight(const struct process *process, uint64_t address, struct sighting *sighting)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/maps", process->pid), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return false;
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
        struct map_record map = {0};
        if (procfs_parse_map(line, &map) && address - map.start < map.size && !map.shared &&
            map.protection == (PROT_READ | PROT_WRITE) && !strcmp(map.path, "//anon")) {
            *sighting =
                (struct sighting){sample_clock_ns(), map.start, map.start + map.size, process->id};
            return true;
        }
    }
    return false;
}

void region_add_sighted(struct process_table *processes, const struct process *process,
                        const struct sighting *sighting, uint64_t lowest, uint64_t limit)
{
    uint64_t start = MAX(sighting->start, lowest), end = MIN(sighting->end, limit);
    struct record record = {
        RECORD_MAP, MODE_USER, .pid = process->pid, .tid = process->pid,
        .map = {start, end - start, .protection = PROT_READ | PROT_WRITE, .path = "//anon"}};
    process_table_apply(processes, &record);
}

/* mremap has no record, and it is how realloc moves large blocks. */
struct map *region_discover(struct process_table *processes, struct process *process,
                            uint64_t address)
{
    struct sighting sighting;
    const struct map *below = process_map_below(process, address);
    const struct map *above = below ? process_next_map(process, below) : NULL;
    if (!above || !region_sight(process, address, &sighting))
        return NULL;
    region_add_sighted(processes, process, &sighting, below->end, above->start);
    return process_find_map(process, address);
}
