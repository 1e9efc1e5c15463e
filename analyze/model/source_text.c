#include "analyze/model/source_text.h"

#include <limits.h>
#include <string.h>

#include "util/source_file.h"

/* A recording is not trusted: it may name large files, any number of times. */
enum {
    MOST_BYTES_READ = 256 << 20,
};

struct source_text {
    const struct recording *recording;
    const char *directory;
    GHashTable *files; /* By checksum and path; NULL for one that was not found. */
    GStringChunk *texts;
    size_t bytes_read;
    char *problem;
};

struct source_text *source_text_create(const struct recording *recording, const char *directory)
{
    struct source_text *sources = g_new0(struct source_text, 1);
    sources->recording = recording;
    sources->directory = directory;
    sources->files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)source_file_destroy);
    sources->texts = g_string_chunk_new(1 << 14);
    return sources;
}

void source_text_destroy(struct source_text *sources)
{
    if (!sources)
        return;
    g_hash_table_unref(sources->files);
    g_string_chunk_free(sources->texts);
    g_free(sources->problem);
    g_free(sources);
}

static struct source_file *read_matching(struct source_text *sources, const char *path,
                                         const char *checksum)
{
    struct source_file *file =
        sources->bytes_read < MOST_BYTES_READ ? source_file_read(path) : NULL;
    sources->bytes_read += file ? file->size : 0;
    if (file && strcmp(file->checksum, checksum) != 0)
        g_clear_pointer(&file, source_file_destroy);
    return file;
}

/* For /a/b/c.c: that path, and then a/b/c.c, b/c.c and c.c under the directory. */
static struct source_file *search(struct source_text *sources, const char *path,
                                  const char *checksum)
{
    struct source_file *file = read_matching(sources, path, checksum);
    if (!sources->directory || strlen(path) >= PATH_MAX)
        return file;
    for (const char *rest = path; !file && rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        g_autofree char *moved = g_build_filename(sources->directory, rest, NULL);
        file = read_matching(sources, moved, checksum);
    }
    return file;
}

static const struct source_file *find_file(struct source_text *sources, const char *path,
                                           const char *checksum)
{
    g_autofree char *key = g_strconcat(checksum, " ", path, NULL);
    struct source_file *file;
    if (g_hash_table_lookup_extended(sources->files, key, NULL, (void **)&file))
        return file;
    file = search(sources, path, checksum);
    g_hash_table_insert(sources->files, g_steal_pointer(&key), file);
    if (!file && !sources->problem)
        sources->problem =
            g_strdup_printf("%s is missing, or has changed since the recording; name a folder that "
                            "has the recorded version with --source-dir",
                            path);
    return file;
}

static const char *keep(struct source_text *sources, const void *text)
{
    return text ? g_string_chunk_insert_const(sources->texts, text) : NULL;
}

static const char LINES[] =
    "SELECT l.offset, l.srcline, l.text, l.line, s.path, s.checksum FROM raw_code_line l "
    "LEFT JOIN raw_source s ON s.id = l.source_id WHERE l.symbol_id = ? ORDER BY 1";

static const char *text_of_row(struct source_text *sources, sqlite3_stmt *row)
{
    const char *path = (const char *)sqlite3_column_text(row, 4);
    const char *checksum = (const char *)sqlite3_column_text(row, 5);
    if (sqlite3_column_text(row, 2) || !path || !checksum)
        return keep(sources, sqlite3_column_text(row, 2));
    g_autofree char *text =
        source_file_line(find_file(sources, path, checksum), sqlite3_column_int64(row, 3));
    return keep(sources, text);
}

GArray *source_text_of_function(struct source_text *sources, uint64_t symbol_id, GError **error)
{
    g_autoptr(sqlite3_stmt) row =
        reader_prepare(sources->recording->connection, SQL_ON_TABLES, LINES, error);
    if (!row)
        return NULL;
    sqlite3_bind_int64(row, 1, (int64_t)symbol_id);
    GArray *stretches = g_array_new(false, false, sizeof(struct source_stretch));
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    while (sqlite3_step(row) == SQLITE_ROW) {
        struct source_stretch stretch = {sqlite3_column_int64(row, 0),
                                         keep(sources, sqlite3_column_text(row, 1)),
                                         text_of_row(sources, row)};
        /* Rows without a line number may have their text only where the line first appears. */
        if (!stretch.text && sqlite3_column_type(row, 3) == SQLITE_NULL)
            stretch.text = g_hash_table_lookup(earlier, stretch.srcline);
        g_hash_table_insert(earlier, (char *)stretch.srcline, (char *)stretch.text);
        g_array_append_val(stretches, stretch);
    }
    return stretches;
}

/*
 * In the columns of LINES: the line's own text, or else its file. That is the one of its name
 * among the function's files or, failing that, among all; two of one name give none.
 */
static const char LINE[] =
    "WITH own AS (SELECT * FROM raw_code_line WHERE symbol_id = ?1),"
    " named AS (SELECT *, id IN (SELECT source_id FROM own) AS is_own FROM raw_source"
    "           WHERE substr('/' || path, -length(?3) - 1) = '/' || ?3)"
    " SELECT 0, ?2, (SELECT text FROM own WHERE srcline = ?2 AND text NOT NULL), ?4,"
    "        iif(count(DISTINCT checksum) = 1, min(path), NULL), min(checksum)"
    " FROM named WHERE is_own = (SELECT max(is_own) FROM named)";

const char *source_text_of_line(struct source_text *sources, uint64_t symbol_id,
                                const char *srcline)
{
    const char *colon = strrchr(srcline, ':');
    g_autoptr(sqlite3_stmt) row =
        colon ? reader_prepare(sources->recording->connection, SQL_ON_TABLES, LINE, NULL) : NULL;
    if (!row)
        return NULL;
    sqlite3_bind_int64(row, 1, (int64_t)symbol_id);
    sqlite3_bind_text(row, 2, srcline, -1, SQLITE_STATIC);
    sqlite3_bind_text(row, 3, srcline, (int)(colon - srcline), SQLITE_STATIC);
    sqlite3_bind_int64(row, 4, g_ascii_strtoll(colon + 1, NULL, 10));
    return sqlite3_step(row) == SQLITE_ROW ? text_of_row(sources, row) : NULL;
}

const char *source_text_problem(const struct source_text *sources)
{
    return sources->problem;
}
