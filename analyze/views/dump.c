/* A line for each sample: perf's -D as text, and named columns as CSV, as JSON or with -F. */
#include "analyze/engine/attributes.h"
#include "analyze/engine/labels.h"
#include "analyze/engine/scan.h"
#include "analyze/engine/units.h"
#include "analyze/views/view.h"
#include "util/error.h"

#define REGISTER_PREFIX "reg:"

static struct cell label_path_and_symbol(const struct datum *parts, const struct label *label)
{
    g_string_append(label->scratch, parts[0].text ?: "???");
    g_string_append_c(label->scratch, ':');
    g_string_append(label->scratch, parts[1].text ?: "???");
    return cell_text(label->scratch->str);
}

enum when {
    IN_TEXT = 1 << 0,
    IN_DATA = 1 << 1,
    ALWAYS = IN_TEXT | IN_DATA,
    WITH_PHYS_DATA = 1 << 2,
    WITH_PAGE_SIZE = 1 << 3,
};

#define COLUMN(when, name, header, attribute, label)                  \
    {                                                                 \
        when,                                                         \
        {                                                             \
            name, header, {{attribute, ASCENDING}}, .format = (label) \
        }                                                             \
    }

/* The names are those of the `samples` view. */
static const struct {
    unsigned when; /* If any of these holds. */
    struct key key;
} usual_columns[] = {
    COLUMN(IN_DATA, "time_ns", "TIME", &attribute_time, NULL),
    COLUMN(IN_DATA, "cpu", "CPU", &attribute_cpu, NULL),
    COLUMN(ALWAYS, "pid", "PID", &attribute_pid, NULL),
    COLUMN(ALWAYS, "tid", "TID", &attribute_tid, NULL),
    COLUMN(IN_DATA, "comm", "COMM", &attribute_comm, NULL),
    COLUMN(IN_DATA, "event", "EVENT", &attribute_event, NULL),
    COLUMN(IN_DATA, "op", "OP", &attribute_op, NULL),
    COLUMN(ALWAYS, "ip", "IP", &attribute_ip, label_hex),
    COLUMN(ALWAYS, "addr", "ADDR", &attribute_addr, label_hex),
    COLUMN(WITH_PHYS_DATA, "phys_addr", "PHYS ADDR", &attribute_phys_addr, label_hex),
    COLUMN(WITH_PAGE_SIZE, "data_page_size", "DATA PAGE SIZE", &attribute_data_page_size,
           label_page_size),
    COLUMN(ALWAYS, "weight", "LOCAL WEIGHT", &attribute_weight, NULL),
    COLUMN(IN_DATA, "ins_lat", "INS LAT", &attribute_ins_lat, NULL),
    COLUMN(IN_DATA, "p_stage_cyc", "P STAGE CYC", &attribute_p_stage_cyc, NULL),
    COLUMN(ALWAYS, "data_src", "DSRC", &attribute_data_src, label_hex),
    COLUMN(IN_DATA, "mem", "MEM", LOOK_UP(data_source, "mem"), NULL),
    COLUMN(IN_DATA, "dso", "DSO", &attribute_binary, NULL),
    COLUMN(IN_DATA, "sym", "SYM", &attribute_symbol, NULL),
    {IN_TEXT,
     {"symbol",
      "SYMBOL",
      {{LOOK_UP(binary, "path"), ASCENDING}, {&attribute_symbol, ASCENDING}},
      .format = label_path_and_symbol}},
};

static bool keep_recording(struct field *field, struct recording *recording,
                           GError **error G_GNUC_UNUSED)
{
    field->state = g_memdup2(&recording, sizeof(struct recording *));
    return true;
}

static struct maybe compute_cost(const struct field *field, const struct sample *sample)
{
    uint32_t event = 0;
    struct sums sums = {0};
    bool known = sample_sums(*(struct recording **)field->state, sample, &event, &sums);
    return (struct maybe){sums.cost, known};
}

static struct maybe compute_period(const struct field *field G_GNUC_UNUSED,
                                   const struct sample *sample)
{
    return sample->inputs[INPUT_PERIOD];
}

static const struct attribute sample_cost = {.compute = compute_cost,
                                             .inputs =
                                                 INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD),
                                             .prepare = keep_recording};
static const struct attribute sample_period = {.compute = compute_period,
                                               .inputs = INPUT_BIT(INPUT_PERIOD)};

/* The measures that a single sample has too. */
static const struct key own_measures[] = {
    {"cost", "COST", .parts = {{&sample_cost, ASCENDING}}},
    {"period", "PERIOD", .parts = {{&sample_period, ASCENDING}}},
};

static const struct key *find_own_measure(const struct measure *measure, GError **error)
{
    for (size_t at = 0; at < G_N_ELEMENTS(own_measures); at++)
        if (g_str_equal(own_measures[at].name, measure->name))
            return &own_measures[at];
    set_error(error, "%s belongs to a group of samples; with -D, -F takes keys, cost and period",
              measure->name);
    return NULL;
}

struct dump_column {
    const struct key *key;
    const struct field *fields[MOST_PARTS];
};

struct dump {
    struct recording *recording;
    const struct request *request;
    struct matcher matcher;
    GArray *columns;
    unsigned inputs;
    sqlite3_stmt *registers; /* Those of one sample; NULL unless they are shown. */
    struct label label;
    struct row_sink *sink;
    uint64_t rows_left;
    bool stop;
};

static bool add_column(struct dump *dump, const struct key *key, GError **error)
{
    key = dump->request->settings->in_ns ? key_in_ns(key, dump->request->copies) : key;
    struct dump_column column = {.key = key};
    for (size_t part = 0; part < key_part_count(key); part++) {
        column.fields[part] = field_get(dump->recording, key->parts[part].attribute, error);
        if (!column.fields[part])
            return false;
        dump->inputs |= column.fields[part]->inputs;
    }
    g_array_append_val(dump->columns, column);
    return true;
}

static bool add_usual_columns(struct dump *dump, GError **error)
{
    const struct settings *settings = dump->request->settings;
    unsigned now = (dump->label.as_perf ? IN_TEXT : IN_DATA) |
                   (settings->phys_data ? WITH_PHYS_DATA : 0) |
                   (settings->data_page_size ? WITH_PAGE_SIZE : 0);
    for (size_t at = 0; at < G_N_ELEMENTS(usual_columns); at++)
        if (usual_columns[at].when & now && !add_column(dump, &usual_columns[at].key, error))
            return false;
    dump->registers = reader_prepare(dump->recording->connection, SQL_ON_TABLES,
                                     "SELECT * FROM raw_registers WHERE sample_id = ?", error);
    return dump->registers;
}

static bool add_columns(struct dump *dump, GError **error)
{
    const struct request *request = dump->request;
    const GString *fields = request->settings->fields;
    if ((!fields || fields->str[0] == '+') && !add_usual_columns(dump, error))
        return false;
    for (guint at = 0; at < request->columns->len; at++) {
        struct column_ref column = g_array_index(request->columns, struct column_ref, at);
        const struct key *key =
            column.is_key ? request->keys->pdata[column.index]
                          : find_own_measure(request->measures->pdata[column.index], error);
        if (!key || !add_column(dump, key, error))
            return false;
    }
    return true;
}

static void put_registers(struct dump *dump, uint64_t id)
{
    sqlite3_bind_int64(dump->registers, 1, (int64_t)id);
    bool found = sqlite3_step(dump->registers) == SQLITE_ROW;
    for (int at = 1; at < sqlite3_column_count(dump->registers); at++) {
        struct datum value = {0};
        if (found && sqlite3_column_type(dump->registers, at) != SQLITE_NULL)
            value = (struct datum){NULL, (uint64_t)sqlite3_column_int64(dump->registers, at), true};
        g_string_truncate(dump->label.scratch, 0);
        sink_put(dump->sink, label_hex(&value, &dump->label));
    }
    sqlite3_reset(dump->registers);
}

static void put_sample(void *worker, const struct sample *sample)
{
    struct dump *dump = worker;
    if (dump->stop || matcher_judge(&dump->matcher, sample) != VERDICT_SHOWN)
        return;
    for (guint at = 0; at < dump->columns->len; at++) {
        const struct dump_column *column = &g_array_index(dump->columns, struct dump_column, at);
        const struct field *only = column->fields[1] ? NULL : column->fields[0];
        if (only && !only->compute) {
            struct maybe value = field_read(only, sample);
            if (sink_repeat(dump->sink, value.value + value.known))
                continue;
        }
        struct datum parts[MOST_PARTS];
        for (size_t part = 0; part < MOST_PARTS && column->fields[part]; part++)
            parts[part] = field_datum(column->fields[part], sample);
        sink_put(dump->sink, key_cell(column->key, parts, 1, &dump->label));
    }
    if (sqlite3_column_count(dump->registers) > 1)
        put_registers(dump, sample->inputs[INPUT_ID].value);
    dump->stop = !--dump->rows_left || dump->sink->stopped;
}

static bool fill(struct row_sink *sink, void *data, GError **error)
{
    struct dump *dump = data;
    dump->sink = sink;
    dump->stop = false;
    dump->rows_left = dump->request->settings->limit ?: UINT64_MAX;
    struct scan scan = {
        .inputs = dump->inputs | dump->matcher.inputs | INPUT_BIT(INPUT_ID),
        .condition = dump->request->selection.condition,
        .visit = put_sample,
        .stop = &dump->stop,
        .workers = dump,
        .worker_count = 1,
    };
    return scan_samples(dump->recording, &scan, error);
}

static void add_table(struct dump *dump, struct report *report)
{
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct table_column));

    for (guint at = 0; at < dump->columns->len; at++) {
        const struct key *key = g_array_index(dump->columns, struct dump_column, at).key;
        struct table_column column = {key->name, .header = key_header(key, dump->recording->arch)};
        g_array_append_val(columns, column);
    }
    for (int at = 1; at < sqlite3_column_count(dump->registers); at++) {
        char *name = g_strconcat(REGISTER_PREFIX, sqlite3_column_name(dump->registers, at), NULL);
        struct table_column column = {name, .header = name + strlen(REGISTER_PREFIX)};
        report_own(report, name, g_free);
        g_array_append_val(columns, column);
    }
    if (dump->label.as_perf) {
        g_autoptr(GString) headers = g_string_new(NULL);
        for (guint at = 0; at < columns->len; at++)
            g_string_append_printf(headers, "%s%s", at ? ", " : "",
                                   g_array_index(columns, struct table_column, at).header);
        report_add_caption(report, "%s", headers->str);
    }
    report_add_table(report, TABLE_HEADERLESS, (struct table_column *)columns->data, columns->len,
                     fill, dump);
}

static void deinit_dump(struct dump *dump)
{
    matcher_deinit(&dump->matcher);
    sqlite3_finalize(dump->registers);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct dump empty = {recording, request,
                         .columns = report_new_array(report, struct dump_column),
                         .label = {report_new_string(report), report->shape != SHAPE_DATA}};
    struct dump *dump = report_own(report, report_copy(report, &empty), deinit_dump);
    if (!matcher_init(&dump->matcher, recording, &request->selection, error) ||
        !add_columns(dump, error))
        return false;
    report_unmatched_filters(report, recording, request);
    add_table(dump, report);
    return true;
}

const struct view view_dump = {
    .option = "dump-raw-samples",
    .letter = 'D',
    .help = "a line for each sample, with its registers",
    .takes = OPTIONS_COLUMNS | OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER | OPTION_UNITS,
    .build = build,
    .needs = needs_samples,
};
