#include "record/symbols/resolve/resolve.h"

#include <string.h>

#include "record/symbols/resolve/steps.h"
#include "schema/problems.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MOST_MISSING_LINES = 8,
};

static const char *text_at(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static void read_meta(struct resolver *resolver)
{
    struct kernel_symbols *kernel = &resolver->binaries->kernel;
    sqlite3_stmt *row = resolver_query(
        resolver, "SELECT key, value FROM meta WHERE key IS NOT NULL AND value IS NOT NULL", NULL,
        0);
    while (resolver_step(resolver, row)) {
        if (!strcmp(text_at(row, 0), META_KERNEL_ANCHOR)) {
            g_free(kernel->anchor);
            kernel->anchor = g_strdup(text_at(row, 1));
        } else if (!strcmp(text_at(row, 0), META_KERNEL_ANCHOR_ADDRESS)) {
            kernel->anchor_address = sqlite3_column_int64(row, 1);
        } else {
            search_learn(&resolver->binaries->search, text_at(row, 0), text_at(row, 1));
        }
    }
}

static void index_binary(struct resolver *resolver, struct binary *binary)
{
    if (binary->id >= resolver->by_id->len)
        g_ptr_array_set_size(resolver->by_id, (int)binary->id + 1);
    if (binary->id)
        resolver->by_id->pdata[binary->id] = binary;
    binary->jit_read_us = 0; /* Some runtimes write their list as they exit. */
}

/*
 * Fills `by_id` with the binaries that the recorder handed over, and makes the others from their
 * rows.
 */
static void index_binaries(struct resolver *resolver)
{
    const GPtrArray *all = resolver->binaries->all;
    for (unsigned i = 0; i < all->len; i++)
        index_binary(resolver, all->pdata[i]);
    sqlite3_stmt *row =
        resolver_query(resolver,
                       "SELECT id, coalesce(path, ''), build_id, inode, modified_ns "
                       "FROM raw_binary WHERE id BETWEEN 1 AND (SELECT count(*) FROM raw_binary)",
                       NULL, 0);
    while (resolver_step(resolver, row)) {
        if (resolver_binary(resolver, sqlite3_column_int64(row, 0)))
            continue;
        struct file_identity identity = {
            (char *)text_at(row, 1), build_id_from_text(text_at(row, 2)),
            sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)};
        struct binary *binary = binaries_add(resolver->binaries, &identity);
        binary->id = sqlite3_column_int64(row, 0);
        binary_recover_root(resolver->binaries, binary);
        index_binary(resolver, binary);
        if (binary->kind == BINARY_KERNEL)
            resolver->binaries->kernel.build_id = identity.build_id;
    }
}

/* A download would hold up sampling, so it waits until now. What was missing is sought again. */
static void allow_fetching(struct binaries *binaries)
{
    binaries->search.may_fetch = true;
    for (unsigned i = 0; i < binaries->all->len; i++) {
        struct binary *binary = binaries->all->pdata[i];
        g_clear_pointer(&binary->problem, g_free);
        binary_unload(binary);
    }
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static bool resolve(sqlite3 *db, struct binaries *binaries, bool is_fresh, enum late_names wanted,
                    GError **error)
{
    g_autoptr(GPtrArray) by_id = g_ptr_array_new();
    struct resolver resolver = {db, binaries, by_id, wanted,
                                .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize)};
    const char *ranges = binaries->search.settings->ranges;
    resolver_execute(&resolver, "BEGIN IMMEDIATE");
    if (!is_fresh)
        read_meta(&resolver);
    index_binaries(&resolver);
    if (binaries->search.settings->debuginfod)
        allow_fetching(binaries);
    if (!is_fresh || binaries->search.may_fetch)
        resolve_variables(&resolver);
    if (wanted >= LATE_TYPES)
        resolve_types_begin(&resolver);
    resolve_code(&resolver);
    if (wanted >= LATE_TYPES)
        resolve_data_only_types(&resolver);
    /* A mistake in the user's file does not cost the other names. */
    if (ranges && !resolver.error && sqlite3_exec(db, "COMMIT; BEGIN IMMEDIATE", NULL, NULL, NULL))
        resolver_note_failure(&resolver);
    if (ranges && !resolver.error)
        resolve_ranges(&resolver, ranges);
    if (wanted >= LATE_TYPES) {
        resolve_range_types(&resolver);
        resolve_types_end(&resolver);
    }

    g_hash_table_unref(resolver.statements);
    if (!resolver.error && sqlite3_exec(db, "COMMIT", NULL, NULL, NULL))
        resolver_note_failure(&resolver);
    if (!resolver.error)
        return true;
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return failed_after(g_propagate_error(error, resolver.error));
}

bool names_finish(sqlite3 *db, struct binaries *binaries, enum late_names wanted, GError **error)
{
    return resolve(db, binaries, true, wanted, error);
}

/*
 * A warning about binaries that were not found. A killed recording has their function names, so
 * nothing else shows that its lines are missing.
 */
static char *describe_unread(sqlite3 *db, const struct binaries *binaries)
{
    g_autoptr(GHashTable) without_code = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(db,
                       "SELECT binary_id FROM raw_symbol EXCEPT "
                       "SELECT binary_id FROM raw_symbol JOIN raw_code ON symbol_id = id",
                       -1, &row, NULL);
    while (sqlite3_step(row) == SQLITE_ROW)
        g_hash_table_add(without_code, GINT_TO_POINTER(sqlite3_column_int(row, 0)));
    sqlite3_finalize(row);
    for (unsigned i = 0; i < binaries->all->len; i++) {
        const struct binary *binary = binaries->all->pdata[i];
        if (binary->problem && *binary->identity.path == '/' &&
            g_hash_table_contains(without_code, GUINT_TO_POINTER(binary->id)))
            return g_strdup_printf("no source lines or types for %s: %s; put the recorded file "
                                   "back, or name its folder with --symfs",
                                   binary->identity.path, binary->problem);
    }
    return NULL;
}

bool names_resolve(sqlite3 *db, const struct name_settings *settings, char **warning,
                   GError **error)
{
    struct binaries *binaries = binaries_create(settings, false);
    bool resolved = resolve(db, binaries, false, LATE_CODE, error);
    *warning = resolved ? describe_unread(db, binaries) : NULL;
    binaries_destroy(binaries);
    return resolved;
}

/* A binary that only lacks its debug file is known by its path; any other may need finding. */
static char *describe_missing(sqlite3_stmt *row, bool *is_stripped)
{
    const char *path = text_at(row, 1), *problem = text_at(row, 2), *id = text_at(row, 3);
    if (g_str_has_prefix(problem, path) && problem[strlen(path)] == ' ')
        problem += strlen(path) + 1;
    *is_stripped = g_str_has_prefix(problem, "stripped");
    g_autofree char *which = id && !*is_stripped ? g_strdup_printf(" (build id %s)", id) : NULL;
    return g_strdup_printf("no names for %.1f%% of the cost, in %s: %s%s",
                           sqlite3_column_double(row, 0), path, *is_stripped ? "stripped" : problem,
                           which ?: "");
}

static void list_unusable_dwarf(sqlite3 *db, GPtrArray *lines)
{
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(
        db,
        "SELECT group_concat(path, ', '), problem FROM (SELECT DISTINCT path, problem "
        "FROM raw_binary WHERE problem GLOB '" DWARF_PROBLEM "*' LIMIT 8) GROUP BY 2",
        -1, &row, NULL);
    while (sqlite3_step(row) == SQLITE_ROW)
        g_ptr_array_add(lines, g_strdup_printf("source lines or types are missing for %s: %s",
                                               text_at(row, 0), text_at(row, 1)));
    sqlite3_finalize(row);
}

void names_list_missing(sqlite3 *db, const char *recording, GPtrArray *lines)
{
    list_unknown_range_types(db, lines);
    list_unusable_dwarf(db, lines);
    sqlite3_stmt *row;
    if (sqlite3_prepare_v2(
            db,
            "SELECT unnamed_percent, path, problem, build_id FROM binaries "
            "WHERE problem IS NOT NULL AND path IS NOT NULL AND unnamed_percent >= 1 "
            "ORDER BY 1 DESC",
            -1, &row, NULL))
        return;
    unsigned count = 0;
    bool all_stripped = true, all_compiled = true, is_stripped;
    while (sqlite3_step(row) == SQLITE_ROW) {
        g_autofree char *line = describe_missing(row, &is_stripped);
        all_stripped &= is_stripped;
        all_compiled &= g_str_has_prefix(text_at(row, 1), "/tmp/perf-");
        if (++count <= MOST_MISSING_LINES)
            g_ptr_array_add(lines, g_steal_pointer(&line));
    }
    sqlite3_finalize(row);
    if (!count)
        return;
    if (count > MOST_MISSING_LINES)
        g_ptr_array_add(lines, g_strdup_printf("the `binaries` view lists %u more",
                                               count - MOST_MISSING_LINES));
    g_autofree char *word = text_shell_word(recording);
    if (all_stripped) {
        g_autofree char *last = g_ptr_array_steal_index(lines, lines->len - 1);
        g_ptr_array_add(
            lines,
            g_strdup_printf("%s; install debug symbols, then: memrec --resolve %s", last, word));
    } else if (!all_compiled) {
        g_ptr_array_add(lines, g_strdup_printf("once the files or their debug packages are here: "
                                               "memrec --resolve %s [--symfs DIR]",
                                               word));
    }
}
