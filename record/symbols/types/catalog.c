#include "record/symbols/types/catalog.h"

#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/names/go_table.h"
#include "util/order.h"

/* One of the entries under a key. */
struct catalog_entry {
    Dwarf_Die entry;
    unsigned earlier; /* The index of the previous one under the same key; 0 for none. */
};

/* A walk through all units, which stops whenever an answer is found. */
struct pass {
    GHashTable *read; /* The roots of the units that it has listed. */
    Dwarf_CU *last_unit;
    bool exhausted;
};

struct catalog {
    const struct debug_info *info;
    GArray *entries;
    /* These three give indices in `entries`. */
    GHashTable *types;    /* By their own name, without namespaces. */
    GHashTable *placed;   /* Variables by address. */
    GHashTable *declared; /* Variables that another unit defines, by symbol. */
    GArray *preferred;    /* Roots of units. */
    GHashTable *children; /* From an entry's address to a GArray of its children. */
    struct pass outer;    /* Lists what is outside functions. */
    struct pass inner;    /* Lists the static variables within them, which takes longer. */
};

struct catalog *catalog_create(const struct debug_info *info)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->info = info;
    catalog->entries = g_array_set_size(g_array_new(false, true, sizeof(struct catalog_entry)), 1);
    catalog->types = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->placed = g_hash_table_new(NULL, NULL);
    catalog->declared = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->outer.read = g_hash_table_new(NULL, NULL);
    catalog->inner.read = g_hash_table_new(NULL, NULL);
    catalog->preferred = g_array_new(false, false, sizeof(Dwarf_Die));
    catalog->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    g_array_unref(catalog->entries);
    g_hash_table_unref(catalog->types);
    g_hash_table_unref(catalog->placed);
    g_hash_table_unref(catalog->declared);
    g_hash_table_unref(catalog->outer.read);
    g_hash_table_unref(catalog->inner.read);
    g_array_unref(catalog->preferred);
    g_hash_table_unref(catalog->children);
    g_free(catalog);
}

static unsigned look_up(GHashTable *table, const void *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
}

static struct catalog_entry *listing_at(const struct catalog *catalog, unsigned index)
{
    return &g_array_index(catalog->entries, struct catalog_entry, index);
}

static void list(struct catalog *catalog, GHashTable *table, const void *key, Dwarf_Die *entry)
{
    struct catalog_entry listing = {*entry, look_up(table, key)};
    g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(catalog->entries->len));
    g_array_append_val(catalog->entries, listing);
}

static bool fixed_address(Dwarf_Attribute *location, uint64_t *address)
{
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Attribute indexed;
    if (dwarf_getlocation(location, &ops, &count) || !count || count > 2)
        return false;
    *address = ops->number;
    bool is_indexed = ops->atom == DW_OP_addrx || ops->atom == DW_OP_GNU_addr_index;
    if (is_indexed &&
        (dwarf_getlocation_attr(location, ops, &indexed) || dwarf_formaddr(&indexed, address)))
        return false;
    unsigned next = count == 2 ? ops[1].atom : DW_OP_nop;
    if (next == DW_OP_form_tls_address || next == DW_OP_GNU_push_tls_address) {
        *address += THREAD_LOCAL_BASE;
        return ops->atom == DW_OP_const8u || ops->atom == DW_OP_const4u;
    }
    if (next == DW_OP_plus_uconst)
        *address += ops[1].number;
    return (is_indexed || ops->atom == DW_OP_addr) &&
           (next == DW_OP_nop || next == DW_OP_plus_uconst);
}

bool catalog_add_variable(struct catalog *catalog, Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    uint64_t address;
    if (entry_location(variable, DW_AT_location, &location)) {
        bool is_fixed = fixed_address(&location, &address);
        if (is_fixed)
            list(catalog, catalog->placed, GSIZE_TO_POINTER(address), variable);
        return is_fixed;
    }
    if (dwarf_hasattr(variable, DW_AT_declaration) && dwarf_hasattr(variable, DW_AT_external)) {
        const char *symbol = entry_text(variable, DW_AT_linkage_name) ?: dwarf_diename(variable);
        if (symbol && !look_up(catalog->declared, symbol))
            list(catalog, catalog->declared, symbol, variable);
    }
    return false;
}

int entry_language(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    return dwarf_diecu(entry, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

bool entry_is_in_c(Dwarf_Die *entry)
{
    int language = entry_language(entry);
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

bool entry_is_in_fortran(Dwarf_Die *entry)
{
    int language = entry_language(entry);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

static void read_unit(struct catalog *catalog, Dwarf_Die *root, unsigned depth);

static void read_scope(struct catalog *catalog, Dwarf_Die *scope, bool nests_types, unsigned depth)
{
    Dwarf_Die entry, imported;
    if (depth > DEEPEST_NESTING)
        return;
    FOR_EACH_CHILD (&entry, scope) {
        int tag = dwarf_tag(&entry);
        bool is_type = tag_has_members(tag) || tag == DW_TAG_typedef || tag == DW_TAG_base_type ||
                       tag == DW_TAG_enumeration_type;
        const char *name =
            is_type && !dwarf_hasattr(&entry, DW_AT_declaration) ? dwarf_diename(&entry) : NULL;
        if (name && (tag != DW_TAG_typedef || !tag_has_members(dwarf_tag(scope))))
            list(catalog, catalog->types, name, &entry);
        if (tag == DW_TAG_variable)
            catalog_add_variable(catalog, &entry);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 (nests_types && tag_has_members(tag)))
            read_scope(catalog, &entry, nests_types, depth + 1);
        else if (tag == DW_TAG_imported_unit && entry_follow(&entry, DW_AT_import, &imported))
            read_unit(catalog, &imported, depth + 1);
    }
}

static void read_unit(struct catalog *catalog, Dwarf_Die *root, unsigned depth)
{
    if (g_hash_table_add(catalog->outer.read, root->addr))
        read_scope(catalog, root, !entry_is_in_c(root), depth);
}

void catalog_prefer(struct catalog *catalog, Dwarf_Die *unit)
{
    Dwarf_Die root;
    GArray *preferred = catalog->preferred;
    if (!debug_info_unit_root(catalog->info, unit, &root))
        return;
    for (unsigned at = preferred->len; at--;) {
        if (g_array_index(preferred, Dwarf_Die, at).addr == root.addr) {
            g_array_remove_index(preferred, at);
            break;
        }
    }
    g_array_append_val(catalog->preferred, root);
}

static void read_static_variables(struct catalog *catalog, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING)
        return;
    FOR_EACH_CHILD (&entry, scope) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_variable && depth)
            catalog_add_variable(catalog, &entry);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                 tag == DW_TAG_namespace || tag == DW_TAG_module)
            read_static_variables(catalog, &entry, depth + 1);
    }
}

static void read_in_pass(struct catalog *catalog, struct pass *pass, Dwarf_Die *root)
{
    if (pass == &catalog->outer)
        read_unit(catalog, root, 0);
    else if (g_hash_table_add(pass->read, root->addr))
        read_static_variables(catalog, root, 0);
}

/* Reads the preferred units, the latest first, and then the others. False once all are read. */
static bool read_another_unit(struct catalog *catalog, struct pass *pass, bool in_all_units)
{
    for (unsigned at = catalog->preferred->len; at--;) {
        Dwarf_Die root = g_array_index(catalog->preferred, Dwarf_Die, at);
        if (!g_hash_table_contains(pass->read, root.addr)) {
            read_in_pass(catalog, pass, &root);
            return true;
        }
        if (!in_all_units)
            break;
    }
    Dwarf_Die root;
    if (!in_all_units || pass->exhausted)
        return false;
    pass->exhausted = !debug_info_next_root(catalog->info, &pass->last_unit, &root);
    if (!pass->exhausted)
        read_in_pass(catalog, pass, &root);
    return !pass->exhausted;
}

/* Virtual tables, guards and other things of the compiler's own have no entry. */
static bool is_made_by_compiler(const char *symbol)
{
    static const char *const prefixes[] = {
        "_ZT", "_ZG", ".", "CSWTCH.", "DW.", "completed.", "switch.table.", "__const."};
    for (size_t at = 0; at < G_N_ELEMENTS(prefixes); at++)
        if (g_str_has_prefix(symbol, prefixes[at]))
            return true;
    return false;
}

/* gcc writes counter.0 or _ZZ..., and clang function.counter. Go writes package.counter. */
static bool is_within_a_function(const struct catalog *catalog, const char *symbol)
{
    return g_str_has_prefix(symbol, "_ZZ") ||
           (strchr(symbol, '.') && !elf_file_is_go(catalog->info->file));
}

static unsigned find_variable(struct catalog *catalog, uint64_t address, const char *symbol)
{
    return look_up(catalog->placed, GSIZE_TO_POINTER(address))
               ?: look_up(catalog->declared, symbol);
}

bool catalog_find_variable(struct catalog *catalog, uint64_t address, const char *symbol,
                           bool in_all_units, Dwarf_Die *variable)
{
    g_autofree char *bare = symbol_without_version(symbol);
    if (is_made_by_compiler(bare))
        return false;

    unsigned found = find_variable(catalog, address, bare);
    bool is_local = is_within_a_function(catalog, bare);
    bool is_renamed = strstr(bare, ".lto_priv") || strstr(bare, ".llvm.");
    while (!found &&
           read_another_unit(catalog, &catalog->outer, in_all_units && (!is_local || is_renamed)))
        found = find_variable(catalog, address, bare);
    while (!found && is_local && in_all_units && read_another_unit(catalog, &catalog->inner, true))
        found = find_variable(catalog, address, bare);
    *variable = listing_at(catalog, found)->entry;
    return found;
}

/* What follows the last "::" that is not within a template's arguments. */
static const char *own_name(const char *name)
{
    const char *own = name;
    for (int depth = 0; *name; name++) {
        depth += (*name == '<') - (*name == '>');
        if (!depth && name[0] == ':' && name[1] == ':')
            own = name + 2;
    }
    return own;
}

bool catalog_find_type(struct catalog *catalog, const char *name, Dwarf_Die *type)
{
    const char *own = own_name(name);
    g_autoptr(GString) scope = g_string_new(NULL);
    unsigned tried = 0;
    do {
        unsigned newest = look_up(catalog->types, own);
        for (unsigned at = newest; at > tried; at = listing_at(catalog, at)->earlier) {
            *type = listing_at(catalog, at)->entry;
            catalog_append_scope(catalog, type, g_string_truncate(scope, 0));
            if (scope->len == (size_t)(own - name) && g_str_has_prefix(name, scope->str))
                return true;
        }
        tried = newest;
    } while (read_another_unit(catalog, &catalog->outer, true));
    return false;
}

/* Entries have no link to their parent: it is found from the root, by the order of addresses. */
static bool step_towards(struct catalog *catalog, Dwarf_Die *scope, const Dwarf_Die *target)
{
    GArray *children = g_hash_table_lookup(catalog->children, scope->addr);
    if (!children) {
        Dwarf_Die child;
        children = g_array_new(false, false, sizeof(Dwarf_Die));
        g_hash_table_insert(catalog->children, scope->addr, children);
        FOR_EACH_CHILD (&child, scope)
            g_array_append_val(children, child);
    }
    size_t after =
        COUNT_LEADING(at, children->len,
                      (char *)g_array_index(children, Dwarf_Die, at).addr <= (char *)target->addr);
    if (after)
        *scope = g_array_index(children, Dwarf_Die, after - 1);
    return after && scope->addr != target->addr;
}

void catalog_append_scope(struct catalog *catalog, Dwarf_Die *entry, GString *name)
{
    Dwarf_Die target = *entry, scope;
    entry_follow(entry, DW_AT_specification, &target);
    if (entry_is_in_c(&target) || !dwarf_diecu(&target, &scope, NULL, NULL))
        return;
    for (int depth = 0; depth < DEEPEST_NESTING && step_towards(catalog, &scope, &target);
         depth++) {
        int tag = dwarf_tag(&scope);
        const char *part = dwarf_diename(&scope);
        if (part && (tag == DW_TAG_namespace || tag_has_members(tag)))
            g_string_append_printf(name, "%s::", part);
    }
}
