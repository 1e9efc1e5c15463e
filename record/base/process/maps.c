#include "record/base/process/maps.h"

#include <string.h>

/* Maps that overlap compare as equal. Those in a tree never do. */
static int compare_ranges(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const struct map *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

static void map_destroy(void *map)
{
    g_ref_string_release((char *)((struct map *)map)->path);
    g_free(map);
}

GTree *maps_create(void)
{
    return g_tree_new_full(compare_ranges, NULL, map_destroy, NULL);
}

static void note_change(struct process *process)
{
    process->generation++;
    memset(process->recent, 0, sizeof(process->recent));
}

static void add_copy(GTree *maps, const struct map *map)
{
    struct map *copy = g_memdup2(map, sizeof(*map));
    g_ref_string_acquire((char *)copy->path);
    g_tree_insert(maps, copy, copy);
}

static void add_part(GTree *maps, struct map map, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    map.offset += start - map.start;
    map.start = start;
    map.end = end;
    map.mapping_id = 0;
    add_copy(maps, &map);
}

void maps_insert(struct process *process, const struct map *map)
{
    for (struct map *found; (found = g_tree_lookup(process->maps, map));) {
        g_tree_steal(process->maps, found);
        add_part(process->maps, *found, found->start, map->start);
        add_part(process->maps, *found, map->end, found->end);
        map_destroy(found);
    }
    add_copy(process->maps, map);
    note_change(process);
}

void maps_copy(struct process *to, const struct process *from)
{
    for (GTreeNode *node = g_tree_node_first(from->maps); node; node = g_tree_node_next(node))
        add_copy(to->maps, g_tree_node_key(node));
    note_change(to);
}

void maps_clear(struct process *process)
{
    g_tree_unref(process->maps);
    process->maps = maps_create();
    note_change(process);
}

struct map *process_find_map(struct process *process, uint64_t address)
{
    for (size_t at = 0; at < G_N_ELEMENTS(process->recent); at++) {
        struct map *map = process->recent[at];
        if (map && address >= map->start && address < map->end)
            return map;
    }
    if (address == UINT64_MAX)
        return NULL;
    struct map *map =
        g_tree_lookup(process->maps, &(struct map){.start = address, .end = address + 1});
    if (map) {
        memmove(process->recent + 1, process->recent, sizeof(process->recent) - sizeof(map));
        process->recent[0] = map;
    }
    return map;
}

struct map *process_map_below(struct process *process, uint64_t address)
{
    address = MIN(address, UINT64_MAX - 1);
    GTreeNode *above =
        g_tree_lower_bound(process->maps, &(struct map){.start = address, .end = address + 1});
    GTreeNode *below = above ? g_tree_node_previous(above) : g_tree_node_last(process->maps);
    return below ? g_tree_node_key(below) : NULL;
}
