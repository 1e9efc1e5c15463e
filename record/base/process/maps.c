#include "record/base/process/maps.h"

#include <string.h>
#include <sys/mman.h>

static void retain_path(void *map)
{
    g_ref_string_acquire((char *)((struct map *)map)->path);
}

static void release_path(void *map)
{
    g_ref_string_release((char *)((struct map *)map)->path);
}

static void cut_map(void *item, uint64_t start)
{
    struct map *map = item;
    map->offset += start - map->start;
    map->mapping_id = 0;
}

static bool is_code(const void *map)
{
    return ((const struct map *)map)->protection & PROT_EXEC;
}

struct range_tree maps_create(void)
{
    static const struct range_kind kind = {sizeof(struct map), retain_path, release_path, cut_map,
                                           is_code};
    return (struct range_tree){.kind = &kind};
}

static void forget_recent(struct process *process)
{
    memset(process->recent, 0, sizeof(process->recent));
}

static void note_change(struct process *process)
{
    process->generation++;
    forget_recent(process);
}

void maps_insert(struct process *process, const struct map *map)
{
    range_tree_put(&process->maps, map);
    note_change(process);
}

void maps_copy(struct process *to, struct process *from)
{
    to->maps = range_tree_copy(&from->maps);
    note_change(to);
    forget_recent(from); /* They are no longer its own. */
}

void maps_clear(struct process *process)
{
    range_tree_clear(&process->maps);
    note_change(process);
}

struct map *process_find_map(struct process *process, uint64_t address)
{
    /* Samples jump between maps, so a branch on which one it is would be mispredicted. */
    uintptr_t found = 0;
    for (size_t at = 0; at < G_N_ELEMENTS(process->recent) && process->recent[at]; at++) {
        const struct map *map = process->recent[at];
        uintptr_t holds = -(uintptr_t)(address - map->start < map->end - map->start);
        found = ((uintptr_t)map & holds) | (found & ~holds);
    }
    if (found)
        return (struct map *)found;
    struct map *map = range_tree_own(&process->maps, range_tree_at(&process->maps, address));
    if (map) {
        memmove(process->recent + 1, process->recent, sizeof(process->recent) - sizeof(map));
        process->recent[0] = map;
    }
    return map;
}

struct map *process_map_below(struct process *process, uint64_t address)
{
    return range_tree_own(&process->maps,
                          range_tree_last_ending_by(&process->maps, MIN(address, UINT64_MAX - 1)));
}

struct map *process_next_map(struct process *process, const struct map *map)
{
    return range_tree_own(&process->maps,
                          range_tree_first_ending_after(&process->maps, map ? map->end : 0));
}

struct map *process_next_code_map(struct process *process, const struct map *map)
{
    return range_tree_own(&process->maps,
                          range_tree_first_marked_from(&process->maps, map ? map->end : 0));
}
