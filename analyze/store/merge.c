/*
 * Copies every table, renumbering ids on the way. A column called `id` numbers its own table and
 * one called X_id points into raw_X, apart from those in `links`.
 */
#include "analyze/store/merge.h"

#include <string.h>

#include "schema/create.h"
#include "schema/totals.h"
#include "schema/writer.h"
#include "util/error.h"

struct rule {
    const char *table;
    /* Rows that agree in these columns are one thing, under one id. */
    const char *identity;
    const char *on_conflict; /* By default the first row stays. */
    bool of_samples;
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
                    "updates = excluded.updates WHERE access_size IS NULL"},
    {"raw_type", .identity = "digest"},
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
    uint64_t used;       /* By the recordings copied so far, the current one included. */
    uint64_t base;       /* Is added to the current recording's ids. */
    GHashTable *known;   /* For a table with an identity: from the identity's text to the new id. */
    GHashTable *current; /* From the current recording's id to the new one. */
    GArray *runs;        /* For samples: struct id_run, in order. */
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

/* Of one event, over all the recordings. */
struct access_totals {
    double scaled, unscaled;
};

/* Keys of meta that say what was left out, which holds for the whole only if it does for every
 * part. */
static const char *const FILTER_KEYS[] = {"only_mode", "types"};

struct merger {
    struct writer *writer;
    GHashTable *numberings; /* By table. */
    GHashTable *columns;    /* "table" and "table.column", for all that the result has. */
    GPtrArray *tables;      /* The schema's, in the order in which to copy them. */
    GString *identity;
    bool with_samples;
    GHashTable *accesses;    /* struct access_totals, by the event's name. */
    const struct arch *arch; /* These three are the first recording's. */
    enum sample_source source;
    char *filters[G_N_ELEMENTS(FILTER_KEYS)]; /* NULL once another differs. */
    bool has_events;
    bool has_stage_cycles;
    bool lacks_cpu_time;
};

/* The state of copying one table. */
struct copy {
    struct merger *merger;
    const char *insert;
    int column_count;
    struct numbering **numberings; /* By column; NULL for one that holds no id. */
    bool *identifies;              /* NULL without an identity; the id is then the first column. */
    struct sql_value *values;
    struct numbering *own;
};

static void numbering_destroy(void *data)
{
    struct numbering *numbering = data;
    g_clear_pointer(&numbering->known, g_hash_table_unref);
    g_clear_pointer(&numbering->current, g_hash_table_unref);
    g_clear_pointer(&numbering->runs, g_array_unref);
    g_free(numbering);
}

static struct numbering *find_numbering(struct merger *merger, const char *table)
{
    struct numbering *numbering = g_hash_table_lookup(merger->numberings, table);
    if (!numbering)
        g_hash_table_insert(merger->numberings, g_strdup(table),
                            numbering = g_new0(struct numbering, 1));
    return numbering;
}

static struct numbering *numbering_of_column(struct merger *merger, const char *table,
                                             const char *column)
{
    for (size_t at = 0; at < G_N_ELEMENTS(links); at++)
        if (!strcmp(column, links[at].column))
            return links[at].table ? find_numbering(merger, links[at].table) : NULL;
    /* The kernel names a tracepoint's fields, so X_id means nothing there. */
    if (!g_str_has_prefix(table, "raw_"))
        return NULL;
    if (!strcmp(column, "id"))
        return find_numbering(merger, table);
    if (!g_str_has_suffix(column, "_id"))
        return NULL;
    g_autofree char *target = g_strdup_printf("raw_%.*s", (int)strlen(column) - 3, column);
    return find_numbering(merger, target);
}

static struct sql_value read_value(sqlite3_value *value, struct numbering *numbering)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        break;
    case SQLITE_FLOAT:
        return sql_real(sqlite3_value_double(value));
    case SQLITE_TEXT:
        return sql_text((const char *)sqlite3_value_text(value));
    case SQLITE_BLOB:
        return sql_blob(sqlite3_value_blob(value) ?: "", (uint32_t)sqlite3_value_bytes(value));
    default:
        return sql_text(NULL);
    }
    uint64_t number = (uint64_t)sqlite3_value_int64(value);
    if (!numbering || !number)
        return sql_int(number);
    if (numbering->runs)
        return renumber_sample(numbering->runs, number);
    if (numbering->known)
        return sql_int(
            GPOINTER_TO_SIZE(g_hash_table_lookup(numbering->current, GSIZE_TO_POINTER(number))));
    numbering->used = MAX(numbering->used, numbering->base + number);
    return sql_int(numbering->base + number);
}

/* Gives the row the id of the first row that had the same identity. */
static void identify(const struct copy *copy, uint64_t old_id)
{
    struct numbering *numbering = copy->own;
    GString *text = g_string_truncate(copy->merger->identity, 0);
    for (int at = 0; at < copy->column_count; at++) {
        const struct sql_value *value = &copy->values[at];
        if (copy->identifies[at] && value->type == SQLITE_TEXT)
            g_string_append_printf(text, "%zu:%s", strlen(value->bytes), value->bytes);
        else if (copy->identifies[at])
            g_string_append_printf(text, "%" G_GINT64_FORMAT ",", value->integer);
    }
    void *id = g_hash_table_lookup(numbering->known, text->str);
    if (!id)
        g_hash_table_insert(numbering->known, g_strdup(text->str),
                            id = GSIZE_TO_POINTER(++numbering->used));
    g_hash_table_insert(numbering->current, GSIZE_TO_POINTER(old_id), id);
    copy->values[0] = sql_int(GPOINTER_TO_SIZE(id));
}

static void copy_row(const struct copy *copy, sqlite3_stmt *row)
{
    for (int at = 0; at < copy->column_count; at++)
        copy->values[at] = read_value(sqlite3_column_value(row, at), copy->numberings[at]);
    if (copy->numberings[0] && copy->numberings[0]->runs && copy->values[0].type == SQLITE_NULL)
        return;
    if (copy->identifies)
        identify(copy, (uint64_t)sqlite3_column_int64(row, 0));
    writer_queue(copy->merger->writer, copy->insert, copy->values, (size_t)copy->column_count);
}

/* Samples are copied in bulk, by the writer's own path for them, which also numbers them. */
static void copy_sample(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct copy *copy = sqlite3_user_data(context);
    struct sample_row *sample = writer_add_sample(copy->merger->writer);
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
static void add_column(struct merger *merger, const char *table, const char *column)
{
    bool is_new_table = g_hash_table_add(merger->columns, g_strdup(table));
    if (g_hash_table_add(merger->columns, g_strconcat(table, ".", column, NULL)))
        writer_queue(merger->writer,
                     compose(is_new_table ? "CREATE TABLE \"%w\" (\"%w\" INTEGER PRIMARY KEY)"
                                          : "ALTER TABLE \"%w\" ADD COLUMN \"%w\"",
                             table, column),
                     NULL, 0);
}

/* As "a", "b". */
static const char *list_columns(sqlite3_stmt *rows)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (int at = 0; at < sqlite3_column_count(rows); at++)
        g_string_append(names, compose(", \"%w\"", sqlite3_column_name(rows, at)));
    return g_intern_string(names->str + 1);
}

static const char *compose_insert(struct merger *merger, const struct rule *rule,
                                  sqlite3_stmt *rows)
{
    g_autoptr(GString) marks = g_string_new(NULL);
    for (int at = 0; at < sqlite3_column_count(rows); at++) {
        add_column(merger, rule->table, sqlite3_column_name(rows, at));
        g_string_append(marks, ", ?");
    }
    return compose("INSERT INTO \"%w\" (%s) VALUES (%s) ON CONFLICT %s", rule->table,
                   list_columns(rows), marks->str + 1, rule->on_conflict ?: "DO NOTHING");
}

static struct rule find_rule(const char *table)
{
    for (size_t at = 0; at < G_N_ELEMENTS(rules); at++)
        if (!strcmp(rules[at].table, table))
            return rules[at];
    return (struct rule){.table = table};
}

static bool copy_table(struct merger *merger, struct recording *from, const char *table,
                       GError **error)
{
    struct rule rule = find_rule(table);
    g_autoptr(sqlite3_stmt) rows = reader_prepare(from->connection, SQL_ON_TABLES,
                                                  compose("SELECT * FROM \"%w\"", table), error);
    if (!rows)
        return false;
    int count = sqlite3_column_count(rows);
    g_autofree struct numbering **numberings = g_new0(struct numbering *, count);
    g_autofree struct sql_value *values = g_new0(struct sql_value, count);
    g_autofree bool *identifies = g_new(bool, count);
    g_auto(GStrv) identity = g_strsplit(rule.identity ?: "", ",", 0);
    for (int at = 0; at < count; at++) {
        const char *column = sqlite3_column_name(rows, at);
        numberings[at] = numbering_of_column(merger, table, column);
        identifies[at] = g_strv_contains((const char *const *)identity, column);
    }
    bool is_samples = !strcmp(table, "raw_sample");
    if ((rule.identity || is_samples) && numberings[0] != find_numbering(merger, table))
        return set_error(error, "%s is damaged (%s has no id); copy it again, or record again",
                         from->reader->name, table);

    struct copy copy = {merger,
                        compose_insert(merger, &rule, rows),
                        count,
                        numberings,
                        rule.identity ? identifies : NULL,
                        values,
                        find_numbering(merger, table)};
    if (is_samples)
        return reader_visit(from->connection, SQL_ON_TABLES,
                            compose("SELECT visit(%s) FROM raw_sample", list_columns(rows)),
                            copy_sample, &copy, error);
    int status;
    while ((status = sqlite3_step(rows)) == SQLITE_ROW)
        copy_row(&copy, rows);
    return status == SQLITE_DONE || reader_fail(from->connection, SQL_ON_TABLES, error);
}

static void add_name(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    g_ptr_array_add(sqlite3_user_data(context),
                    g_strdup((const char *)sqlite3_value_text(values[0])));
}

static bool copy_recording(struct merger *merger, struct recording *from, GError **error)
{
    GHashTableIter each;
    struct numbering *numbering;
    g_hash_table_iter_init(&each, merger->numberings);
    while (g_hash_table_iter_next(&each, NULL, (void **)&numbering)) {
        numbering->base = numbering->used;
        if (numbering->runs)
            g_array_set_size(numbering->runs, 0);
        if (numbering->current)
            g_hash_table_remove_all(numbering->current);
    }

    g_autoptr(GPtrArray) tables =
        g_ptr_array_copy(merger->tables, (GCopyFunc)(void *)g_strdup, NULL);
    if (!reader_visit(from->connection, SQL_ON_TABLES,
                      "SELECT visit(name) FROM sqlite_master WHERE type = 'table' AND name GLOB "
                      "'trace_*' AND sql LIKE 'CREATE TABLE %' "
                      "AND name IN (SELECT field_table FROM raw_tracepoint)",
                      add_name, tables, error))
        return false;
    for (guint at = 0; at < tables->len; at++)
        if ((merger->with_samples || !find_rule(tables->pdata[at]).of_samples) &&
            !copy_table(merger, from, tables->pdata[at], error))
            return false;
    return true;
}

/* Learns the tables and columns of the empty recording. */
static void read_schema(struct merger *merger, sqlite3 *db)
{
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        g_ptr_array_add(merger->tables, g_strdup(rule->table));
        g_hash_table_add(merger->columns, g_strdup(rule->table));
        if (!rule->identity)
            continue;
        struct numbering *numbering = find_numbering(merger, rule->table);
        numbering->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        numbering->current = g_hash_table_new(NULL, NULL);
    }
    find_numbering(merger, "raw_sample")->runs = g_array_new(false, false, sizeof(struct id_run));
    g_autoptr(sqlite3_stmt) columns = NULL;
    sqlite3_prepare_v2(db,
                       "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                       "WHERE t.type = 'table'",
                       -1, &columns, NULL);
    while (sqlite3_step(columns) == SQLITE_ROW) {
        const char *table = (const char *)sqlite3_column_text(columns, 0);
        if (g_hash_table_add(merger->columns, g_strdup(table)))
            g_ptr_array_add(merger->tables, g_strdup(table));
        g_hash_table_add(merger->columns,
                         g_strconcat(table, ".", sqlite3_column_text(columns, 1), NULL));
    }
}

/* An event has one scale: the one that keeps the total of its accesses. */
static void count_accesses(struct merger *merger, const struct recording *recording)
{
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (!(event->sums.accesses > 0))
            continue;
        struct access_totals *totals = g_hash_table_lookup(merger->accesses, event->name);
        if (!totals)
            g_hash_table_insert(merger->accesses, g_strdup(event->name),
                                totals = g_new0(struct access_totals, 1));
        totals->scaled += event->sums.accesses;
        totals->unscaled += event->sums.accesses / event->scale;
    }
}

static void write_scale(void *name, void *accesses, void *writer)
{
    const struct access_totals *totals = accesses;
    if (totals->unscaled > 0)
        WRITER_RUN(writer, "UPDATE raw_event SET scale = ? WHERE name = ?",
                   sql_real(totals->scaled / totals->unscaled), sql_text(name));
}

static bool learn_from_first(struct merger *merger, struct recording *first, GError **error)
{
    merger->arch = first->arch;
    merger->has_events = first->event_count;
    merger->source = first->event_count ? first->events[0].source : SOURCE_OTHER;
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        merger->filters[at] = g_strdup(recording_meta(first, FILTER_KEYS[at]));
    g_autoptr(GPtrArray) stage_cycles = g_ptr_array_new_with_free_func(g_free);
    bool read =
        reader_visit(first->connection, SQL_ON_TABLES,
                     "SELECT visit(max) FROM (SELECT max(p_stage_cyc) AS max FROM raw_latency) "
                     "WHERE max NOT NULL",
                     add_name, stage_cycles, error);
    merger->has_stage_cycles = stage_cycles->len;
    return read;
}

/* The result's meta cannot say where each thread ran. An empty host stands for an unknown one. */
static void place_threads(struct merger *merger, const struct recording *recording)
{
    WRITER_RUN(
        merger->writer,
        "UPDATE raw_thread SET host = coalesce(host, ?, ''), rank = coalesce(rank, ?) WHERE id > ?",
        sql_text(recording_meta(recording, "hostname")),
        sql_text(recording_meta(recording, "rank")),
        sql_int(find_numbering(merger, "raw_thread")->base));
}

bool merge_add(struct merger *merger, struct recording *recording, GError **error)
{
    if ((!merger->arch && !learn_from_first(merger, recording, error)) ||
        !copy_recording(merger, recording, error))
        return false;
    place_threads(merger, recording);
    count_accesses(merger, recording);
    merger->lacks_cpu_time |= !recording_meta(recording, "cpu_ns");
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        if (g_strcmp0(merger->filters[at], recording_meta(recording, FILTER_KEYS[at])) != 0)
            g_clear_pointer(&merger->filters[at], g_free);
    return true;
}

static void add_register_view(struct merger *merger)
{
    const struct arch *arch = merger->arch;
    if (!merger->has_events || !arch->register_view)
        return;
    uint64_t stored = 0;
    for (size_t bit = 0; bit < G_N_ELEMENTS(arch->register_names); bit++) {
        g_autofree char *column = g_strconcat("raw_registers.", arch->register_names[bit], NULL);
        stored |= (uint64_t)g_hash_table_contains(merger->columns, column) << bit;
    }
    struct event_traits traits = {merger->source,
                                  .has = merger->has_stage_cycles ? HAS_P_STAGE_CYC : 0};
    const char *view = arch->register_view(arch, &traits, stored);
    if (view)
        writer_queue(merger->writer, view, NULL, 0);
}

static void settle_meta(const struct merger *merger)
{
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        if (!merger->filters[at])
            WRITER_RUN(merger->writer, "DELETE FROM meta WHERE key = ?", sql_text(FILTER_KEYS[at]));
    /* A sum over only some of the runs would pass for the whole. */
    if (merger->lacks_cpu_time)
        writer_set_meta(merger->writer, "cpu_ns", sql_text(NULL));
    /* These are known only for each run. */
    writer_queue(merger->writer,
                 "DELETE FROM meta WHERE key GLOB 'overhead_*' OR key IN ('probe_ns', "
                 "'recorder_cpu_ns', 'rank', '" META_EDITED "')",
                 NULL, 0);
}

static void merge_destroy(struct merger *merger)
{
    g_hash_table_unref(merger->numberings);
    g_hash_table_unref(merger->columns);
    g_hash_table_unref(merger->accesses);
    g_ptr_array_unref(merger->tables);
    g_string_free(merger->identity, true);
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        g_free(merger->filters[at]);
    g_free(merger);
}

struct merger *merge_create(sqlite3 *db, bool with_samples, GError **error)
{
    if (!recording_create(db, error) || !recording_execute(db, "DELETE FROM meta", error))
        return NULL;
    struct merger *merger = g_new(struct merger, 1);
    *merger = (struct merger){
        .numberings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, numbering_destroy),
        .columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .tables = g_ptr_array_new_with_free_func(g_free),
        .identity = g_string_new(NULL),
        .with_samples = with_samples,
        .accesses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    read_schema(merger, db);
    merger->writer = writer_create(db, error);
    if (!merger->writer)
        g_clear_pointer(&merger, merge_destroy);
    return merger;
}

bool merge_finish(struct merger *merger, GError **error)
{
    add_register_view(merger);
    g_hash_table_foreach(merger->accesses, write_scale, merger->writer);
    settle_meta(merger);
    bool written = writer_finish(merger->writer, error);
    merge_destroy(merger);
    return written;
}
