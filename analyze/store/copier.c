#include "analyze/store/copier.h"

#include <string.h>

#include "schema/alike.h"
#include "util/error.h"
#include "util/intern.h"

struct rule {
    const char *table;
    /* Rows that agree in these columns are one thing, under one id. */
    const char *identity;
    const char *on_conflict; /* By default the first row stays. */
    /* A later row of the same identity matters only if it is the first to have this column. */
    const char *completed_by;
    /* Without an identity: how many leading integers are the key. A repeat is not even read. */
    int key_width;
    bool of_samples;
};

enum {
    WIDEST_KEY = 3,
    WIDEST_IDENTITY = 8,
};

#define ADD(column) \
    column " = coalesce(" column " + excluded." column ", " column ", excluded." column ")"

/* Keys of meta that count or describe lost data. */
#define IS_LOSS "key GLOB 'heap_*' OR key GLOB 'region_*' OR key GLOB '*lost*'"
#define IS_COUNT                              \
    "typeof(value) = 'integer' AND (" IS_LOSS \
    " OR key IN ('throttled', 'duration_ns', 'sampled_ns', 'cpu_ns'))"
#define LONGEST_LIST "4096"
#define IS_LIST \
    "(" IS_LOSS " OR key IN ('command', 'target', 'incomplete', 'imported_from', 'hostname'))"

/* A table with an identity comes before those that point into it. */
static const struct rule rules[] = {
    {"meta",
     .on_conflict =
         "(key) DO UPDATE SET value = CASE "
         "WHEN value IS NULL OR excluded.value IS NULL "
         "THEN coalesce(value, excluded.value) "
         "WHEN key IN ('complete', 'started_utc', 'kernel_sampled') THEN "
         "min(value, excluded.value) "
         "WHEN " IS_COUNT " THEN value + excluded.value "
         "WHEN " IS_LIST " AND NOT instr('; ' || value || '; ', '; ' || excluded.value || '; ') "
         "THEN CASE WHEN length(value) < " LONGEST_LIST " THEN value || '; ' || excluded.value "
         "WHEN value NOT LIKE '%; ...' THEN value || '; ...' ELSE value END ELSE value END"},
    {"raw_event", .identity = "name"},
    {"raw_binary", .identity = "name,path,build_id,inode,modified_ns"},
    {"raw_symbol", .identity = "binary_id,name,offset"},
    /* Only a run that sampled the instruction exactly has decoded it. */
    {"raw_instruction", "binary_id,offset,mode,symbol_id,span_id",
     .on_conflict = "(id) DO UPDATE SET access_size = excluded.access_size, "
                    "updates = excluded.updates WHERE access_size IS NULL",
     .completed_by = "access_size"},
    {"raw_type", .identity = "digest"},
    {"raw_field", .key_width = 2},
    {"raw_member", .key_width = 3},
    {"raw_source", .identity = "path,checksum"},
    {"raw_code", .key_width = 1},
    {"raw_code_line", .key_width = 2},
    /* One run may have had the binary's debug information, and another not. */
    {"raw_variable", .on_conflict = "(binary_id, address) DO UPDATE SET size = excluded.size, "
                                    "type_id = excluded.type_id WHERE type_id IS NULL"},
    {"raw_region", "path",
     .on_conflict = "(id) DO UPDATE SET " ADD("count") ", " ADD("elapsed_ns") ", " ADD(
         "marker_ns") ", "
                      "min_ns = coalesce(min(min_ns, excluded.min_ns), min_ns, excluded.min_ns), "
                      "max_ns = coalesce(max(max_ns, excluded.max_ns), max_ns, excluded.max_ns)"},
    {"raw_skipped",
     .on_conflict = "(event_id, reason) DO UPDATE SET " ADD("samples") ", " ADD("cost")},
    {"raw_tracepoint", .on_conflict = "(event_id) DO UPDATE SET " ADD("hits")},
    {"raw_sample", .of_samples = true},
    {"raw_registers", .of_samples = true},
    {"raw_address_age", .of_samples = true},
};

static const struct {
    const char *column;
    const char *table; /* NULL if it is no id. */
} links[] = {
    {"build_id", NULL},         {"caller_id", "raw_frame"},   {"parent_id", "raw_region"},
    {"element_id", "raw_type"}, {"tracepoint_id", "raw_hit"}, {"address_space", "address_space"},
    {"span_id", "raw_symbol"},
};

/* How one table's ids are renumbered: by `base`, by `known` and `current`, or by `runs`. */
struct numbering {
    uint64_t used;            /* By the recordings copied so far, the current one included. */
    uint64_t base;            /* Is added to the current recording's ids. */
    struct alike_rows *known; /* For a table with an identity: the new ids, by that. */
    GHashTable *current;      /* From the current recording's id to the new one. */
    GArray *runs;             /* For samples: struct id_run, in order. */
    struct interner written;  /* Keys, by `key_width`; or the ids that are complete. */
};

/*
 * Consecutive sample ids. The writer closes the gaps that deleted samples left between such runs.
 */
struct id_run {
    uint64_t old_id, new_id, count;
};

static int compare_to_run(const void *id, const void *element)
{
    const struct id_run *run = element;
    uint64_t wanted = *(const uint64_t *)id;
    return wanted < run->old_id ? -1 : wanted - run->old_id >= run->count;
}

/* NULL for a sample that is gone. */
static struct sql_value renumber_sample(const GArray *runs, uint64_t id)
{
    const struct id_run *run =
        runs->len ? bsearch(&id, runs->data, runs->len, sizeof(*run), compare_to_run) : NULL;
    return sql_nonzero(run ? run->new_id + (id - run->old_id) : 0);
}

static void number_sample(struct numbering *samples, uint64_t old_id)
{
    GArray *runs = samples->runs;
    struct id_run *last = runs->len ? &g_array_index(runs, struct id_run, runs->len - 1) : NULL;
    struct id_run next = {old_id, ++samples->used, 1};
    if (last && last->old_id + last->count == old_id)
        last->count++;
    else
        g_array_append_val(runs, next);
}

struct copier {
    struct writer *writer;
    GHashTable *numberings; /* By table. */
    GHashTable *columns;    /* "table" and "table.column", for all that the result has. */
    GPtrArray *tables;      /* The schema's, in the order in which to copy them. */
    bool with_samples;
};

/* The state of copying one table. */
struct copy {
    struct copier *copier;
    const struct rule *rule;
    const char *insert;
    int column_count;
    int completing_column;         /* 0 for none. */
    struct numbering **numberings; /* By column; NULL for one that holds no id. */
    bool *identifies;              /* NULL without an identity; the id is then the first column. */
    struct sql_value *values;
    struct numbering *own;
};

static void numbering_destroy(void *data)
{
    struct numbering *numbering = data;
    g_clear_pointer(&numbering->known, alike_rows_destroy);
    g_clear_pointer(&numbering->current, g_hash_table_unref);
    g_clear_pointer(&numbering->runs, g_array_unref);
    interner_deinit(&numbering->written);
    g_free(numbering);
}

static struct numbering *find_numbering(struct copier *copier, const char *table)
{
    struct numbering *numbering = g_hash_table_lookup(copier->numberings, table);
    if (!numbering) {
        numbering = g_new0(struct numbering, 1);
        interner_init(&numbering->written, WIDEST_KEY);
        g_hash_table_insert(copier->numberings, g_strdup(table), numbering);
    }
    return numbering;
}

static struct numbering *numbering_of_column(struct copier *copier, const char *table,
                                             const char *column)
{
    for (size_t at = 0; at < G_N_ELEMENTS(links); at++)
        if (!strcmp(column, links[at].column))
            return links[at].table ? find_numbering(copier, links[at].table) : NULL;
    /* The kernel names a tracepoint's fields, so X_id means nothing there. */
    if (!g_str_has_prefix(table, "raw_"))
        return NULL;
    if (!strcmp(column, "id"))
        return find_numbering(copier, table);
    if (!g_str_has_suffix(column, "_id"))
        return NULL;
    g_autofree char *target = g_strdup_printf("raw_%.*s", (int)strlen(column) - 3, column);
    return find_numbering(copier, target);
}

static struct sql_value read_value(sqlite3_value *value, struct numbering *numbering)
{
    struct sql_value read = sql_value_of(value);
    uint64_t number = (uint64_t)read.integer;
    if (read.type != SQLITE_INTEGER || !numbering || !number)
        return read;
    if (numbering->runs)
        return renumber_sample(numbering->runs, number);
    if (numbering->known)
        return sql_int(
            GPOINTER_TO_SIZE(g_hash_table_lookup(numbering->current, GSIZE_TO_POINTER(number))));
    numbering->used = MAX(numbering->used, numbering->base + number);
    return sql_int(numbering->base + number);
}

static bool is_first(struct numbering *table, const uint64_t key[WIDEST_KEY])
{
    bool added;
    interner_add(&table->written, key, WIDEST_KEY, &added);
    return added;
}

/* Gives the row the id of the first row that had the same identity. Returns whether it is that. */
static bool identify(const struct copy *copy, uint64_t old_id)
{
    struct numbering *numbering = copy->own;
    struct sql_value identity[WIDEST_IDENTITY];
    size_t width = 0;
    for (int at = 0; at < copy->column_count && width < WIDEST_IDENTITY; at++)
        if (copy->identifies[at])
            identity[width++] = copy->values[at];
    uint64_t id = alike_rows_first(numbering->known, identity, width, numbering->used + 1);
    bool is_new = id > numbering->used;
    numbering->used += is_new;
    g_hash_table_insert(numbering->current, GSIZE_TO_POINTER(old_id), GSIZE_TO_POINTER(id));
    copy->values[0] = sql_int(id);
    return is_new;
}

static bool matters_again(const struct copy *copy)
{
    if (!copy->completing_column)
        return copy->rule->on_conflict;
    return copy->values[copy->completing_column].type != SQLITE_NULL &&
           is_first(copy->own, (uint64_t[WIDEST_KEY]){(uint64_t)copy->values[0].integer});
}

/* The SQL function is_new(KEY...). */
static void judge_key(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct copy *copy = sqlite3_user_data(context);
    uint64_t key[WIDEST_KEY] = {0};
    for (int at = 0; at < count; at++)
        key[at] = (uint64_t)read_value(values[at], copy->numberings[at]).integer;
    sqlite3_result_int(context, is_first(copy->own, key));
}

static void copy_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct copy *copy = sqlite3_user_data(context);
    for (int at = 0; at < count; at++)
        copy->values[at] = read_value(values[at], copy->numberings[at]);
    if (copy->numberings[0] && copy->numberings[0]->runs && copy->values[0].type == SQLITE_NULL)
        return;
    if (!copy->identifies || identify(copy, (uint64_t)sqlite3_value_int64(values[0])) ||
        matters_again(copy))
        writer_queue(copy->copier->writer, copy->insert, copy->values, (size_t)count);
}

/* Samples are copied in bulk, by the writer's own path for them, which also numbers them. */
static void copy_sample(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct copy *copy = sqlite3_user_data(context);
    struct sample_row *sample = writer_add_sample(copy->copier->writer);
    number_sample(copy->own, (uint64_t)sqlite3_value_int64(values[0]));
    sample->nulls = UINT32_MAX;
    for (int at = 1; at < MIN(count, 1 + SAMPLE_COLUMNS); at++) {
        struct sql_value value = read_value(values[at], copy->numberings[at]);
        sample->values[at - 1] = (uint64_t)value.integer;
        sample->nulls ^= (uint32_t)(value.type == SQLITE_INTEGER) << (at - 1);
    }
}

/*
 * printf with SQLite's formats, which can quote a name. Interned, since the writer keeps the text.
 */
static const char *compose(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    const char *kept = g_intern_string(text);
    sqlite3_free(text);
    return kept;
}

/* Registers and tracepoints' fields differ between recordings. */
static void add_column(struct copier *copier, const char *table, const char *column)
{
    bool is_new_table = g_hash_table_add(copier->columns, g_strdup(table));
    if (g_hash_table_add(copier->columns, g_strconcat(table, ".", column, NULL)))
        writer_queue(copier->writer,
                     compose(is_new_table ? "CREATE TABLE \"%w\" (\"%w\" INTEGER PRIMARY KEY)"
                                          : "ALTER TABLE \"%w\" ADD COLUMN \"%w\"",
                             table, column),
                     NULL, 0);
}

/* The first `count`, as "a", "b". */
static const char *list_columns(sqlite3_stmt *rows, int count)
{
    sqlite3_str *names = sqlite3_str_new(NULL);
    for (int at = 0; at < MIN(count, sqlite3_column_count(rows)); at++)
        sqlite3_str_appendf(names, "%s\"%w\"", at ? ", " : "", sqlite3_column_name(rows, at));
    const char *kept = g_intern_string(sqlite3_str_value(names));
    sqlite3_free(sqlite3_str_finish(names));
    return kept;
}

static const char *compose_insert(struct copier *copier, const struct rule *rule,
                                  sqlite3_stmt *rows)
{
    g_autoptr(GString) marks = g_string_new(NULL);
    for (int at = 0; at < sqlite3_column_count(rows); at++) {
        add_column(copier, rule->table, sqlite3_column_name(rows, at));
        g_string_append(marks, ", ?");
    }
    return compose("INSERT INTO \"%w\" (%s) VALUES (%s) ON CONFLICT %s", rule->table,
                   list_columns(rows, INT_MAX), marks->str + 1, rule->on_conflict ?: "DO NOTHING");
}

static struct rule find_rule(const char *table)
{
    for (size_t at = 0; at < G_N_ELEMENTS(rules); at++)
        if (!strcmp(rules[at].table, table))
            return rules[at];
    return (struct rule){.table = table};
}

static bool copy_rows(struct copy *copy, struct connection *from, sqlite3_stmt *columns,
                      row_visitor *visitor, GError **error)
{
    const struct rule *rule = copy->rule;
    const char *sql =
        compose("SELECT visit(%s) FROM \"%w\"", list_columns(columns, INT_MAX), rule->table);
    if (rule->key_width) {
        sqlite3_create_function(from->db, "is_new", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, copy,
                                judge_key, NULL, NULL);
        sql = compose("%s WHERE is_new(%s)", sql, list_columns(columns, rule->key_width));
    }
    return reader_visit(from, SQL_ON_TABLES, sql, visitor, copy, error);
}

static bool copy_table(struct copier *copier, struct recording *from, const char *table,
                       GError **error)
{
    struct rule rule = find_rule(table);
    g_autoptr(sqlite3_stmt) rows = reader_prepare(from->connection, SQL_ON_TABLES,
                                                  compose("SELECT * FROM \"%w\"", table), error);
    if (!rows)
        return false;
    /* Most tables are empty, and one that is defined as ours has no column to add either. */
    if (g_hash_table_contains(from->reader->roots, table) && sqlite3_step(rows) == SQLITE_DONE)
        return true;
    sqlite3_reset(rows);
    int count = sqlite3_column_count(rows), completing_column = 0;
    g_autofree struct numbering **numberings = g_new0(struct numbering *, count);
    g_autofree struct sql_value *values = g_new0(struct sql_value, count);
    g_autofree bool *identifies = g_new(bool, count);
    g_auto(GStrv) identity = g_strsplit(rule.identity ?: "", ",", 0);
    for (int at = 0; at < count; at++) {
        const char *column = sqlite3_column_name(rows, at);
        numberings[at] = numbering_of_column(copier, table, column);
        identifies[at] = g_strv_contains((const char *const *)identity, column);
        if (!g_strcmp0(column, rule.completed_by))
            completing_column = at;
    }
    bool is_samples = !strcmp(table, "raw_sample");
    if ((rule.identity || is_samples) && numberings[0] != find_numbering(copier, table))
        return set_error(error, "%s is damaged (%s has no id); copy it again, or record again",
                         from->reader->name, table);

    struct copy copy = {copier,
                        &rule,
                        compose_insert(copier, &rule, rows),
                        count,
                        completing_column,
                        numberings,
                        rule.identity ? identifies : NULL,
                        values,
                        find_numbering(copier, table)};
    return copy_rows(&copy, from->connection, rows, is_samples ? copy_sample : copy_row, error);
}

static void add_name(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    g_ptr_array_add(sqlite3_user_data(context),
                    g_strdup((const char *)sqlite3_value_text(values[0])));
}

bool copier_add(struct copier *copier, struct writer *writer, struct recording *from,
                GError **error)
{
    copier->writer = writer;
    GHashTableIter each;
    struct numbering *numbering;
    g_hash_table_iter_init(&each, copier->numberings);
    while (g_hash_table_iter_next(&each, NULL, (void **)&numbering)) {
        numbering->base = numbering->used;
        if (numbering->runs)
            g_array_set_size(numbering->runs, 0);
        if (numbering->current)
            g_hash_table_remove_all(numbering->current);
    }

    g_autoptr(GPtrArray) tables =
        g_ptr_array_copy(copier->tables, (GCopyFunc)(void *)g_strdup, NULL);
    if (!reader_visit(from->connection, SQL_ON_TABLES,
                      "SELECT visit(name) FROM sqlite_master WHERE type = 'table' AND name GLOB "
                      "'trace_*' AND sql LIKE 'CREATE TABLE %' "
                      "AND name IN (SELECT field_table FROM raw_tracepoint)",
                      add_name, tables, error))
        return false;
    for (guint at = 0; at < tables->len; at++)
        if ((copier->with_samples || !find_rule(tables->pdata[at]).of_samples) &&
            !copy_table(copier, from, tables->pdata[at], error))
            return false;
    return true;
}

/* Learns the tables and columns of the empty recording. */
static void read_schema(struct copier *copier, sqlite3 *db)
{
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        g_ptr_array_add(copier->tables, g_strdup(rule->table));
        g_hash_table_add(copier->columns, g_strdup(rule->table));
        if (!rule->identity)
            continue;
        struct numbering *numbering = find_numbering(copier, rule->table);
        numbering->known = alike_rows_create();
        numbering->current = g_hash_table_new(NULL, NULL);
    }
    find_numbering(copier, "raw_sample")->runs = g_array_new(false, false, sizeof(struct id_run));
    g_autoptr(sqlite3_stmt) columns = NULL;
    sqlite3_prepare_v2(db,
                       "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                       "WHERE t.type = 'table'",
                       -1, &columns, NULL);
    while (sqlite3_step(columns) == SQLITE_ROW) {
        const char *table = (const char *)sqlite3_column_text(columns, 0);
        if (g_hash_table_add(copier->columns, g_strdup(table)))
            g_ptr_array_add(copier->tables, g_strdup(table));
        g_hash_table_add(copier->columns,
                         g_strconcat(table, ".", sqlite3_column_text(columns, 1), NULL));
    }
}

struct copier *copier_create(sqlite3 *db, bool with_samples)
{
    struct copier *copier = g_new(struct copier, 1);
    *copier = (struct copier){
        .numberings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, numbering_destroy),
        .columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .tables = g_ptr_array_new_with_free_func(g_free),
        .with_samples = with_samples,
    };
    read_schema(copier, db);
    return copier;
}

void copier_destroy(struct copier *copier)
{
    g_hash_table_unref(copier->numberings);
    g_hash_table_unref(copier->columns);
    g_ptr_array_unref(copier->tables);
    g_free(copier);
}

uint64_t copier_earlier_ids(struct copier *copier, const char *table)
{
    return find_numbering(copier, table)->base;
}

bool copier_has_column(const struct copier *copier, const char *table, const char *column)
{
    g_autofree char *name = g_strconcat(table, ".", column, NULL);
    return g_hash_table_contains(copier->columns, name);
}
