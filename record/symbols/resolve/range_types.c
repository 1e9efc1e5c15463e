/* Finds the types that the user gave to address ranges. */
#include <string.h>

#include "record/symbols/resolve/steps.h"
#include "record/symbols/resolve/store_type.h"

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL) ?: g_strdup(text);
}

/* With or without a keyword, with any spaces, and in either compiler's spelling of an integer. */
static struct type *find_named_type(struct types *types, const char *typed)
{
    g_autofree char *spaced =
        replace(typed, "^\\s*(const\\s+)?|\\s*(\\[\\d*\\])?;?\\s*$|(?<=\\s)\\s+", "");
    if (g_str_has_suffix(spaced, "*"))
        return types_invent(types, spaced, sizeof(uint64_t));
    g_autofree char *name = replace(spaced, "^(struct|class|union|enum) ", "");
    g_autofree char *as_gcc =
        replace(name, "^(?:unsigned )?(short|long|long long)$",
                g_str_has_prefix(name, "unsigned") ? "\\1 unsigned int" : "\\1 int");
    Dwarf_Die entry;
    if (!catalog_find_type(types->catalog, as_gcc, &entry) &&
        !catalog_find_type(types->catalog, name, &entry))
        return NULL;
    struct type *type = types_read(types, &entry);
    return type && type->kind == TYPE_ARRAY ? type->inner : type;
}

static GPtrArray *unknown_range_types(struct resolver *resolver)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row = resolver_query(
        resolver, "SELECT DISTINCT type FROM raw_range WHERE type NOT NULL AND type_id IS NULL",
        NULL, 0);
    while (resolver_step(resolver, row))
        g_ptr_array_add(names, g_strdup((const char *)sqlite3_column_text(row, 0)));
    return names;
}

static void find_named_types(const struct dwarf_reader *reader, void *input)
{
    const GPtrArray *names = input;
    struct types *types = types_create(reader->info);
    for (unsigned at = 0; at < names->len; at++) {
        struct type *type = find_named_type(types, names->pdata[at]);
        if (!type)
            continue;
        struct sql_value stored = store_type(reader->worker, type);
        WORKER_WRITE(reader->worker, "UPDATE raw_range SET type_id = " TYPE_ID " WHERE type = ?",
                     stored, sql_text(names->pdata[at]));
    }
    dwarf_reader_commit(reader);
    types_destroy(types);
}

void resolve_range_types(struct resolver *resolver)
{
    g_autoptr(GPtrArray) names = unknown_range_types(resolver);
    if (!names->len)
        return;
    /* Where binaries disagree on a name, the costliest decides. */
    g_autoptr(GPtrArray) binaries = resolver_binaries_in(
        resolver,
        "SELECT binary_id FROM raw_site x JOIN raw_instruction i ON i.id = instruction_id "
        "GROUP BY 1 ORDER BY max(mode = 2) DESC, sum(cost) DESC");
    for (unsigned at = 0; at < binaries->len && names->len; at++) {
        resolver_read_dwarf(resolver, binaries->pdata[at], find_named_types, names);
        g_ptr_array_unref(names);
        names = unknown_range_types(resolver);
    }
}

void list_unknown_range_types(sqlite3 *db, GPtrArray *lines)
{
    g_autofree char *types =
        sql_ask(db, "SELECT group_concat(type, ', ') FROM (SELECT DISTINCT type FROM raw_range "
                    "WHERE type NOT NULL AND type_id IS NULL LIMIT 8)");
    if (types)
        g_ptr_array_add(lines, g_strdup_printf("--ranges: no debug information defines %s; spell "
                                               "types with their namespaces, and build with -g",
                                               types));
}
