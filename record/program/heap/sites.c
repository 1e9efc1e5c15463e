#include "record/program/heap/sites.h"

G_STATIC_ASSERT(sizeof(struct memrec_channel_) <= HEAP_HINTS_OFFSET &&
                HEAP_HINTS_OFFSET + (sizeof(uint32_t) << HEAP_HINT_BITS) <=
                    sizeof(struct memrec_chunk_));

void sites_init(struct sites *sites, struct names *names)
{
    sites->names = names;
    interner_init(&sites->instructions, 1);
    memset(sites->cache, 0, sizeof(sites->cache));
}

void sites_deinit(struct sites *sites)
{
    interner_deinit(&sites->instructions);
}

uint32_t sites_instruction(const struct sites *sites, uint32_t site)
{
    return (uint32_t)*interner_key(&sites->instructions, site - 1);
}

/* The shared library's internal functions have no symbols. */
static bool is_library_file(const struct map *map)
{
    return map && (strstr(map->path, "/libstdc++.so") || strstr(map->path, "/libc++.so") ||
                   strstr(map->path, "/libc++abi.so") || strstr(map->path, "/" HEAP_NEW_LIBRARY));
}

/* Those that run a callback may have the program's own code inlined in them. */
static bool is_library_function(const char *mangled)
{
    /* Namespace std, its abbreviated classes, its const members, and the operators. */
    static const char *const prefixes[] = {"_ZSt",          "_ZNS", "_ZNKS",
                                           "_ZN9__gnu_cxx", "_Znw", "_Zna"};
    if (!mangled || strstr(mangled, "invoke") || strstr(mangled, "6_M_run") ||
        strstr(mangled, "__thread_proxy"))
        return false;
    for (size_t at = 0; at < G_N_ELEMENTS(prefixes); at++)
        if (g_str_has_prefix(mangled, prefixes[at]))
            return true;
    return false;
}

struct caller sites_describe(struct sites *sites, struct process *process, uint32_t code_version,
                             uint64_t return_address)
{
    uint64_t call = return_address - 1;
    uint64_t id = names_locate_address(sites->names, process, MODE_USER, call).instruction_id;
    return (struct caller){
        .address = return_address,
        .code_version = code_version,
        .site = id ? interner_add(&sites->instructions, &id, 1, &(bool){0}) + 1 : 0,
        .is_library = is_library_file(process_find_map(process, call)) ||
                      is_library_function(names_function_at(sites->names, process, call))};
}
