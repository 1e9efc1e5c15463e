#include "record/symbols/types/holders.h"

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/types/place.h"

/* Limits of the search. One that passes them cannot show that a holder is the only one. */
enum {
    MOST_INDEXED_ENTRIES = 1 << 21,
    MOST_TRIED = 1 << 17, /* Types and their parts, for one access. */
    MOST_FOUND = 64,
};

/* Which structs directly hold which, in one unit or in all. */
struct holder_index {
    GHashTable *outer_entries; /* A GArray by the inner struct's key. */
    GHashTable *scopes;        /* Those that were read: several units may import one. */
    unsigned entries_read;
    bool has_local_types; /* Those in functions, which only their own unit can name. */
};

struct holders {
    struct types *types;
    const struct debug_info *info;
    GHashTable *indices; /* By a unit's root; NULL stands for all units. */
};

static void destroy_index(void *pointer)
{
    struct holder_index *index = pointer;
    g_hash_table_unref(index->outer_entries);
    g_hash_table_unref(index->scopes);
    g_free(index);
}

struct holders *holders_create(struct types *types, const struct debug_info *info)
{
    struct holders *holders = g_new(struct holders, 1);
    *holders =
        (struct holders){types, info, g_hash_table_new_full(NULL, NULL, NULL, destroy_index)};
    return holders;
}

void holders_destroy(struct holders *holders)
{
    g_hash_table_unref(holders->indices);
    g_free(holders);
}

/* By name, since each unit has its own entry for a struct. Structs may share a key. */
static void *key_of(Dwarf_Die *structure)
{
    const char *name = dwarf_diename(structure);
    return name ? GUINT_TO_POINTER(g_str_hash(name)) : structure->addr;
}

static bool peel_to_struct(Dwarf_Die *entry, Dwarf_Die *structure)
{
    return !dwarf_peel_type(entry, structure) && tag_has_members(dwarf_tag(structure));
}

/* `outer` is the struct that has the members, or the typedef that gives it its only name. */
static void index_members(struct holder_index *index, Dwarf_Die *outer)
{
    Dwarf_Die structure, member, inner;
    if (!peel_to_struct(outer, &structure) ||
        (dwarf_tag(outer) == DW_TAG_typedef && dwarf_diename(&structure)))
        return;
    FOR_EACH_CHILD (&member, &structure) {
        int tag = dwarf_tag(&member);
        index->entries_read += dwarf_tag(outer) == DW_TAG_typedef; /* A struct may have many. */
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            !entry_follow(&member, DW_AT_type, &inner) || !peel_to_struct(&inner, &inner))
            continue;
        GArray *entries = g_hash_table_lookup(index->outer_entries, key_of(&inner));
        if (!entries) {
            entries = g_array_new(false, false, sizeof(Dwarf_Die));
            g_hash_table_insert(index->outer_entries, key_of(&inner), entries);
        }
        if (!entries->len ||
            g_array_index(entries, Dwarf_Die, entries->len - 1).addr != outer->addr)
            g_array_append_val(entries, *outer);
    }
}

static void index_scope(struct holder_index *index, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die entry, imported;
    if (depth > DEEPEST_NESTING)
        return;
    FOR_EACH_CHILD (&entry, scope) {
        int tag = dwarf_tag(&entry);
        if (++index->entries_read > MOST_INDEXED_ENTRIES)
            return;
        if (tag_has_members(tag) || (tag == DW_TAG_typedef && !tag_has_members(dwarf_tag(scope))))
            index_members(index, &entry);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if (tag_has_members(tag) || tag == DW_TAG_namespace || (is_code && index->has_local_types))
            index_scope(index, &entry, depth + 1);
        else if (tag == DW_TAG_imported_unit && entry_follow(&entry, DW_AT_import, &imported) &&
                 g_hash_table_add(index->scopes, imported.addr))
            index_scope(index, &imported, depth + 1);
    }
}

static const struct holder_index *index_of(struct holders *holders, Dwarf_Die *root)
{
    struct holder_index *index = g_hash_table_lookup(holders->indices, root ? root->addr : NULL);
    if (index)
        return index;
    index = g_new0(struct holder_index, 1);
    index->outer_entries = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    index->scopes = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(holders->indices, root ? root->addr : NULL, index);
    if (root) {
        index->has_local_types = true;
        index_scope(index, root, 0);
        return index;
    }
    Dwarf_Die each;
    for (Dwarf_CU *unit = NULL; index->entries_read <= MOST_INDEXED_ENTRIES &&
                                debug_info_next_root(holders->info, &unit, &each);)
        if (g_hash_table_add(index->scopes, each.addr))
            index_scope(index, &each, 0);
    return index;
}

struct holder_search {
    struct holders *holders;
    const struct holder_index *index;
    struct type *inner;
    int64_t offset;
    unsigned size;
    unsigned tried;
    GArray *found;
};

static bool is_exhausted(const struct holder_search *search)
{
    return search->tried > MOST_TRIED || search->found->len > MOST_FOUND;
}

static void add_holder(struct holder_search *search, struct holder holder)
{
    for (unsigned at = 0; at < search->found->len; at++) {
        const struct holder *known = &g_array_index(search->found, struct holder, at);
        if (type_equal(known->type, holder.type) && known->offset == holder.offset)
            return;
    }
    const GArray *parts = type_layout(holder.type)->parts;
    for (unsigned at = 0; at < parts->len; at++) {
        const struct type_part *part = &g_array_index(parts, struct type_part, at);
        holder.is_neighbour |=
            (int64_t)part->offset != holder.offset && type_equal(part->type, search->inner) &&
            (uint64_t)(holder.offset + search->offset) - part->offset < part->size;
    }
    g_array_append_val(search->found, holder);
}

/* Goes outwards from a type, until one reaches as far as the access. */
static void search_around(struct holder_search *search, struct holder held, unsigned depth)
{
    const GArray *entries =
        g_hash_table_lookup(search->index->outer_entries, key_of(&held.type->entry));
    for (unsigned at = 0; entries && at < entries->len && depth < DEEPEST_NESTING; at++) {
        search->tried++;
        if (is_exhausted(search))
            return;
        struct type *outer =
            types_read(search->holders->types, &g_array_index(entries, Dwarf_Die, at));
        const GArray *parts =
            outer && outer->kind == TYPE_STRUCT ? type_layout(outer)->parts : NULL;
        for (unsigned index = 0; parts && index < parts->len && !is_exhausted(search); index++) {
            search->tried++;
            const struct type_part *part = &g_array_index(parts, struct type_part, index);
            if (!type_equal(part->type, held.type))
                continue;
            struct holder holder = {outer, .offset = held.offset + (int64_t)part->offset};
            struct type_place place;
            int64_t offset = holder.offset + search->offset;
            if (place_fit(outer, offset, search->size, &place))
                add_holder(search, holder);
            else if (!place_find(value_pointer(outer, offset), 0, &place))
                search_around(search, holder, depth + 1);
        }
    }
}

/* In a unit, or in all if `root` is NULL. Returns whether the search was complete. */
static bool search_in(struct holder_search *search, Dwarf_Die *root)
{
    search->index = index_of(search->holders, root);
    if (search->index->entries_read > MOST_INDEXED_ENTRIES)
        return false;
    search_around(search, (struct holder){.type = search->inner}, 0);
    return !is_exhausted(search);
}

/* C compilers describe every type that a cast names. C++ compilers may leave it to another unit. */
GArray *holders_find(struct holders *holders, Dwarf_Die *function, struct type *inner,
                     int64_t offset, unsigned size)
{
    GArray *found = g_array_new(false, false, sizeof(struct holder));
    struct holder_search search = {holders, NULL, inner, offset, size, 0, found};
    /* After link-time optimisation, the types are not in the unit that has the code. */
    Dwarf_Die source = *function, root, home;
    entry_follow(function, DW_AT_abstract_origin, &source);
    if (offset != (int32_t)offset || !dwarf_diecu(&source, &root, NULL, NULL) ||
        !dwarf_diecu(&inner->entry, &home, NULL, NULL) || dwarf_tag(&home) == DW_TAG_type_unit)
        return found;
    bool is_complete = search_in(&search, &root);
    bool is_own_unit_enough =
        entry_is_in_c(&root) && (home.addr == root.addr || dwarf_tag(&home) == DW_TAG_partial_unit);
    if (is_complete && found->len && !is_own_unit_enough)
        is_complete = search_in(&search, NULL);
    return is_complete ? found : g_array_set_size(found, 0);
}
