#include "analyze/input_paths.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/format.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MOST_NAMED = 4
};

static bool is_log_of_one(const char *path, GHashTable *paths)
{
    if (!g_str_has_suffix(path, "-wal") && !g_str_has_suffix(path, "-shm"))
        return false;
    g_autofree char *database = g_strndup(path, strlen(path) - strlen("-wal"));
    return g_hash_table_contains(paths, database);
}

GPtrArray *input_paths_distinct(const GPtrArray *given)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint at = 0; at < given->len; at++)
        g_hash_table_add(paths, given->pdata[at]);

    GPtrArray *distinct = g_ptr_array_new();
    for (guint at = 0; at < given->len; at++) {
        char *path = given->pdata[at];
        struct stat status;
        if (is_log_of_one(path, paths))
            continue;
        if (stat(path, &status) ||
            g_hash_table_add(files, g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev,
                                                    (uintmax_t)status.st_ino)))
            g_ptr_array_add(distinct, path);
        else
            text_say("%s was given already, and counts once", path);
    }
    return distinct;
}

static bool any_file_matches(const char *pattern)
{
    glob_t found;
    bool any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

bool input_paths_add_default(GPtrArray *paths, GError **error)
{
    static const struct {
        const char *pattern;
        const char *remedy;
    } others[] = {
        {RANK_RECORDING("*"), "to read the ranks' files, run memrep " RANK_RECORDING("*")},
        {DEFAULT_RECORDING ".2*",
         "to read the switched files, run memrep " DEFAULT_RECORDING ".2*"},
        {"perf.data", "to read perf's file, run memrep -i perf.data"},
    };
    g_ptr_array_add(paths, (char *)DEFAULT_RECORDING);
    if (!access(DEFAULT_RECORDING, F_OK))
        return true;
    const char *remedy = NULL;
    for (size_t at = 0; !remedy && at < G_N_ELEMENTS(others); at++)
        remedy = any_file_matches(others[at].pattern) ? others[at].remedy : NULL;
    return set_error(error, "there is no " DEFAULT_RECORDING " here; %s",
                     remedy ?: "record with memrec COMMAND, or name a file with -i");
}

char *input_paths_name(const GPtrArray *paths)
{
    GString *name = g_string_new(paths->pdata[0]);
    if (paths->len > MOST_NAMED)
        g_string_append_printf(name, " + %u more files", paths->len - 1);
    else
        for (guint at = 1; at < paths->len; at++)
            g_string_append_printf(name, " + %s", (const char *)paths->pdata[at]);
    return g_string_free(name, false);
}
