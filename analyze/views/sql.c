/* The result of the user's query. */
#include "analyze/views/sql.h"

#include <string.h>

#include "analyze/engine/sql/samples_table.h"
#include "analyze/store/interactive.h"
#include "analyze/views/sql_tables.h"

enum {
    /* Aligned text takes its widths from so many cells, which are kept to be given again. */
    MOST_KEPT_CELLS = 1 << 16,
    /* For sink_repeat: NULL, then small integers, then runs of one value, then the bits of reals.
     */
    FIRST_RUN_IDENTITY = 1 << 12,
    LEAST_RUN = 12,
};
static const uint64_t FIRST_REAL_IDENTITY = 1ULL << 52;

/* A column's latest text or large integer, and for how many rows it has had it. */
struct value_run {
    uint64_t number, length;
    enum cell_kind kind;
    int64_t integer;
    char text[256];
};

struct sql_result {
    struct recording *recording;
    sqlite3_stmt *statement;
    uint64_t limit;
    GArray *kept; /* struct cell: the first rows. */
    GStringChunk *kept_texts;
    GString *hex;
    struct value_run *runs;
    uint64_t rows_read;
    bool has_ended;
};

/* A blob's text is in `hex`. */
static struct cell read_cell(sqlite3_value *value, GString *hex)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
        return cell_text(NULL);
    case SQLITE_INTEGER:
        return cell_integer((uint64_t)sqlite3_value_int64(value));
    case SQLITE_FLOAT:
        return cell_real(CELL_REAL, ALL_DECIMALS, sqlite3_value_double(value));
    case SQLITE_BLOB:
        g_string_truncate(hex, 0);
        for (int at = 0; at < sqlite3_value_bytes(value); at++)
            g_string_append_printf(hex, "%02x", ((const uint8_t *)sqlite3_value_blob(value))[at]);
        return cell_text(hex->str);
    default:
        return cell_text((const char *)sqlite3_value_text(value));
    }
}

static bool goes_on(struct value_run *run, struct cell cell)
{
    if (cell.kind == run->kind &&
        (cell.kind == CELL_TEXT ? !strcmp(run->text, cell.text) : run->integer == cell.integer))
        return ++run->length >= LEAST_RUN;
    run->number++;
    run->length = 1;
    run->kind = cell.kind;
    if (cell.kind != CELL_TEXT)
        run->integer = cell.integer;
    else if (!memccpy(run->text, cell.text, 0, sizeof(run->text)))
        run->kind = CELL_NONE;
    return false;
}

/* Most cells recur, and formatting them again would be most of the work. */
static inline void put_cell(struct row_sink *sink, struct value_run *run, struct cell cell)
{
    uint64_t identity = 0;
    bool recurs = true;
    if (cell.kind == CELL_REAL) {
        memcpy(&identity, &cell.real, sizeof(identity));
        recurs = identity >= FIRST_REAL_IDENTITY;
    } else if (cell.kind == CELL_INTEGER && (uint64_t)cell.integer < FIRST_RUN_IDENTITY - 1) {
        identity = 1 + (uint64_t)cell.integer;
    } else if (cell.kind != CELL_NONE) {
        recurs = goes_on(run, cell);
        identity = FIRST_RUN_IDENTITY + run->number;
    }
    if (!recurs || !sink_repeat(sink, identity))
        sink_put(sink, cell);
}

static void put_row(struct row_sink *sink, struct sql_result *result, guint count)
{
    for (guint at = 0; at < count; at++) {
        struct cell cell = read_cell(sqlite3_column_value(result->statement, (int)at), result->hex);
        put_cell(sink, &result->runs[at], cell);
        if (!sink->only_measures)
            continue;
        if (cell.kind == CELL_TEXT)
            cell.text = g_string_chunk_insert(result->kept_texts, cell.text);
        g_array_append_val(result->kept, cell);
    }
    result->has_ended = ++result->rows_read == result->limit;
}

/* After a call that only measured, the next gives those rows again and goes on from there. */
static bool fill(struct row_sink *sink, void *data, GError **error)
{
    struct sql_result *result = data;
    GArray *kept = result->kept;
    guint count = (guint)sqlite3_column_count(result->statement);
    if (result->rows_read * count != kept->len) {
        sqlite3_reset(result->statement);
        g_array_set_size(kept, 0);
        result->rows_read = 0;
        result->has_ended = false;
    }
    for (guint first = 0; first < kept->len; first += count)
        for (guint at = 0; at < count; at++)
            put_cell(sink, &result->runs[at], g_array_index(kept, struct cell, first + at));

    int status = SQLITE_ROW;
    while (!result->has_ended && !sink->stopped &&
           (!sink->only_measures || kept->len < MOST_KEPT_CELLS) &&
           (status = sqlite3_step(result->statement)) == SQLITE_ROW)
        put_row(sink, result, count);
    result->has_ended |= status == SQLITE_DONE;
    bool read = status == SQLITE_ROW || status == SQLITE_DONE ||
                reader_fail(result->recording->connection, SQL_FROM_USER, error);
    return recording_check_cancelled(result->recording, error) && read;
}

/* JSON readers keep only one of two members with the same name. */
static char *unique_name(GPtrArray *taken, const char *name)
{
    char *unique = g_strdup(name);
    for (int copy = 2; g_ptr_array_find_with_equal_func(taken, unique, g_str_equal, NULL); copy++) {
        g_free(unique);
        unique = g_strdup_printf("%s:%d", name, copy);
    }
    g_ptr_array_add(taken, unique);
    return unique;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

bool add_sql_table(struct recording *recording, const char *sql, uint64_t limit,
                   struct report *report, GError **error)
{
    sqlite3_stmt *statement = report_own(
        report, reader_prepare(recording->connection, SQL_FROM_USER, sql, error), finalize);
    if (!statement)
        return false;
    int count = sqlite3_column_count(statement);
    g_autofree struct table_column *columns = g_new0(struct table_column, count);
    GPtrArray *names =
        report_own(report, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref);
    for (int at = 0; at < count; at++)
        columns[at].name = columns[at].header =
            unique_name(names, sqlite3_column_name(statement, at) ?: "");

    struct sql_result result = {
        recording,
        statement,
        limit,
        report_new_array(report, struct cell),
        report_own(report, g_string_chunk_new(1 << 16), g_string_chunk_free),
        report_new_string(report),
        .runs = report_own(report, g_new0(struct value_run, count), g_free),
    };
    report_add_table(report, TABLE_PLAIN, columns, (size_t)count, fill,
                     report_copy(report, &result));
    return true;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const char *sql = request->settings->view_argument;
    if (!sql_tables_provide(recording, request, sql, error))
        return false;
    report_own(report, samples_table_create(recording, sql), samples_table_destroy);
    return add_sql_table(recording, sql, request->settings->limit, report, error);
}

const struct view view_sql = {
    .option = "sql",
    .value = "QUERY",
    .help = "run a query that only reads",
    .takes = OPTIONS_FORMAT | OPTION_LIMIT,
    .build = build,
};
