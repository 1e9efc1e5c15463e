#include "record/pipeline/tracepoints/tracer.h"

#include <string.h>

#include "record/pipeline/tracepoints/format.h"

enum {
    /* Each new table makes the next one slower. A kernel has about two thousand tracepoints. */
    MOST_TABLES = 4096,
    LONGEST_NAME = 100,
    KHZ_IN_A_MHZ = 1000,
    LEADING_COLUMNS = 2,
};

/* A tracepoint's table, which the events that record it share. */
struct trace_table {
    struct trace_format *format;
    char *name;
    const char *insert; /* The writer keeps it. */
    bool has_fields_in_sample;
    int khz_field; /* These two are -1 unless it is power:cpu_frequency. */
    int cpu_field;
};

struct traced_event {
    struct trace_table *table; /* NULL without a format. */
    uint64_t hits;
    uint64_t written_hits;
};

struct tracer {
    struct refiner refiner;
    struct pipeline *pipeline;
    bool hits_are_samples;
    struct writer *writer;
    GArray *events;          /* struct traced_event, by the pipeline's id. */
    GHashTable *tables;      /* By the text of the format. */
    GHashTable *table_names; /* In lower case. */
    GString *text;
    uint64_t hits;
};

static void table_destroy(void *pointer)
{
    struct trace_table *table = pointer;
    trace_format_destroy(table->format);
    g_free(table->name);
    g_free(table);
}

/* A name that is safe in SQL and not yet among `taken`, which it joins. SQL ignores letter case. */
static char *claim_name(GHashTable *taken, const char *wanted)
{
    GString *name = g_string_new_len(wanted, (gssize)strnlen(wanted, LONGEST_NAME));
    g_strcanon(name->str, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    while (!g_hash_table_add(taken, g_ascii_strdown(name->str, -1)))
        g_string_append_printf(name, "_%u", g_hash_table_size(taken));
    return g_string_free(name, false);
}

static void create_table(struct tracer *tracer, struct trace_table *table)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) create = g_string_new(NULL);
    g_autoptr(GString) insert = g_string_new(NULL);

    g_hash_table_add(taken, g_strdup("tracepoint_id"));
    g_hash_table_add(taken, g_strdup("time_ns"));
    g_string_printf(create, "CREATE TABLE %s (tracepoint_id INTEGER PRIMARY KEY, time_ns INTEGER",
                    table->name);
    g_string_printf(insert, "INSERT INTO %s VALUES (?, ?", table->name);
    for (guint at = 0; at < table->format->fields->len; at++) {
        g_autofree char *column = claim_name(taken, trace_format_field_name(table->format, at));
        g_string_append_printf(create, ", \"%s\"", column);
        g_string_append(insert, ", ?");
    }
    writer_queue(tracer->writer,
                 writer_keep_sql(tracer->writer, g_string_append_c(create, ')')->str), NULL, 0);
    table->insert = writer_keep_sql(tracer->writer, g_string_append_c(insert, ')')->str);
}

static int find_field(const struct trace_format *format, const char *name)
{
    for (guint at = 0; at < format->fields->len; at++)
        if (!strcmp(trace_format_field_name(format, at), name))
            return (int)at;
    return -1;
}

static struct trace_table *find_table(struct tracer *tracer, const struct tracepoint *tracepoint)
{
    if (!tracepoint->format)
        return NULL;
    struct trace_table *table = g_hash_table_lookup(tracer->tables, tracepoint->format);
    if (table || g_hash_table_size(tracer->tables) == MOST_TABLES)
        return table;
    struct trace_format *format = trace_format_create(tracepoint);
    if (!format)
        return NULL;

    g_autofree char *wanted = g_strconcat("trace_", format->name, NULL);
    bool is_frequency =
        !strcmp(tracepoint->system, "power") && !strcmp(format->name, "cpu_frequency");
    table = g_new0(struct trace_table, 1);
    *table = (struct trace_table){
        .format = format,
        .name = claim_name(tracer->table_names, wanted),
        .has_fields_in_sample = !strcmp(tracepoint->system, SOFTWARE_SYSTEM),
        .khz_field = is_frequency ? find_field(format, "state") : -1,
        .cpu_field = is_frequency ? find_field(format, "cpu_id") : -1,
    };
    create_table(tracer, table);
    g_hash_table_insert(tracer->tables, g_strdup(tracepoint->format), table);
    return table;
}

static void add_event(struct refiner *self, uint32_t event, const struct event_spec *spec)
{
    struct tracer *tracer = (struct tracer *)self;
    if (!spec->tracepoint.is_one)
        return;
    struct trace_table *table = find_table(tracer, &spec->tracepoint);
    g_array_set_size(tracer->events, event + 1);
    g_array_index(tracer->events, struct traced_event, event).table = table;
    WRITER_RUN(tracer->writer, "INSERT INTO raw_tracepoint VALUES (?, ?, 0)", sql_int(event),
               sql_text(table ? table->name : NULL));
}

/* The change is of the CPU that it names, which need not be the one that reports it. */
static void store_frequency(struct tracer *tracer, uint64_t time, struct sql_value cpu,
                            struct sql_value khz)
{
    if (cpu.type == SQLITE_INTEGER && (uint64_t)cpu.integer < RECORD_CPU_LIMIT &&
        khz.type == SQLITE_INTEGER && khz.integer > 0)
        WRITER_RUN(tracer->writer, "REPLACE INTO raw_frequency VALUES (?, ?, ?, 'tracepoint')", cpu,
                   sql_int(time), sql_real((double)khz.integer / KHZ_IN_A_MHZ));
}

static void store_fields(struct tracer *tracer, const struct trace_table *table,
                         const struct record *record)
{
    const struct sample_record *sample = &record->sample;
    const uint64_t from_sample[] = {sample->measurement.addr, sample->ip};
    struct sql_value row[LEADING_COLUMNS + MOST_TRACE_FIELDS], *fields = row + LEADING_COLUMNS;

    row[0] = sql_int(tracer->hits);
    row[1] = sql_nonzero(record->time);
    if (table->has_fields_in_sample)
        trace_format_decode(table->format, (const uint8_t *)from_sample, sizeof(from_sample),
                            fields, tracer->text);
    else
        trace_format_decode(table->format, sample->raw, sample->raw_size, fields, tracer->text);
    writer_queue(tracer->writer, table->insert, row, LEADING_COLUMNS + table->format->fields->len);
    if (table->cpu_field >= 0 && table->khz_field >= 0)
        store_frequency(tracer, record->time, fields[table->cpu_field], fields[table->khz_field]);
}

static bool store_hit(struct refiner *self, const struct event_spec *spec,
                      const struct record *record, struct thread *thread)
{
    struct tracer *tracer = (struct tracer *)self;
    if (!spec->tracepoint.is_one)
        return false;
    uint32_t thread_id = pipeline_thread_id(tracer->pipeline, thread);
    struct traced_event *event = &g_array_index(tracer->events, struct traced_event, record->event);
    event->hits++;
    tracer->hits++;
    g_string_truncate(tracer->text, 0);
    if (event->table)
        store_fields(tracer, event->table, record);
    WRITER_RUN(tracer->writer, "INSERT INTO raw_hit VALUES (NULL, ?, ?, ?, ?, ?)",
               sql_int(record->event), sql_nonzero(record->time),
               sql_int_if(record->cpu != RECORD_UNKNOWN, record->cpu), sql_int(thread_id),
               sql_text(tracer->text->len ? tracer->text->str : NULL));
    return !tracer->hits_are_samples;
}

static void write_totals(struct refiner *self)
{
    struct tracer *tracer = (struct tracer *)self;
    for (guint id = 0; id < tracer->events->len; id++) {
        struct traced_event *event = &g_array_index(tracer->events, struct traced_event, id);
        if (event->hits != event->written_hits)
            WRITER_RUN(tracer->writer, "UPDATE raw_tracepoint SET hits = ? WHERE event_id = ?",
                       sql_int(event->hits), sql_int(id));
        event->written_hits = event->hits;
    }
}

static void begin_file(struct refiner *self)
{
    struct tracer *tracer = (struct tracer *)self;
    tracer->hits = 0;
    for (guint id = 0; id < tracer->events->len; id++) {
        struct traced_event *event = &g_array_index(tracer->events, struct traced_event, id);
        event->hits = event->written_hits = 0;
    }
}

static void destroy(struct refiner *self)
{
    struct tracer *tracer = (struct tracer *)self;
    g_string_free(tracer->text, true);
    g_hash_table_unref(tracer->table_names);
    g_hash_table_unref(tracer->tables);
    g_array_unref(tracer->events);
    g_free(tracer);
}

void tracer_attach(struct pipeline *pipeline, bool hits_are_samples)
{
    struct tracer *tracer = g_new(struct tracer, 1);
    *tracer = (struct tracer){
        .refiner = {.event_added = add_event,
                    .consume = store_hit,
                    .before_commit = write_totals,
                    .file_begins = begin_file},
        .pipeline = pipeline,
        .hits_are_samples = hits_are_samples,
        .writer = pipeline_writer(pipeline),
        .events = g_array_new(false, true, sizeof(struct traced_event)),
        .tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, table_destroy),
        .table_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .text = g_string_new(NULL),
    };
    pipeline_adopt_refiner(pipeline, &tracer->refiner, destroy);
}
