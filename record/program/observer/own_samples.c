#include "record/program/observer/own_samples.h"

#include "record/program/heap/protocol.h"

/* The private functions of memrec.h: memrec_NAME_, to which a compiler may add ".part.0". */
static bool is_marker_function(const char *name)
{
    if (name && g_str_has_prefix(name, "_ZL")) /* clang mangles static functions in C++. */
        return strstr(name, "memrec_") == name + strspn(name, "_ZL0123456789");
    return name && g_str_has_prefix(name, "memrec_") && name[strcspn(name, ".") - 1] == '_';
}

bool is_own_code(struct names *names, struct process *process, uint64_t ip, bool has_markers)
{
    const struct map *map = process_find_map(process, ip);
    return map && (strstr(map->path, "/" HEAP_LIBRARY) || strstr(map->path, "/" HEAP_NEW_LIBRARY) ||
                   (has_markers && is_marker_function(names_function_at(names, process, ip))));
}

bool is_own_data(struct process *process, uint64_t address)
{
    const struct map *map = process_find_map(process, address);
    return map && map->shared && g_str_has_prefix(map->path, "/memfd:memrec ");
}
