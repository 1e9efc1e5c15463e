#include "analyze/engine/sql/column_source.h"

#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/column_keys.h"
#include "analyze/engine/types.h"
#include "util/order.h"

static const struct maybe unknown = {0, false};

static struct maybe read_input(const struct field *field, const struct sample *sample)
{
    return sample->inputs[__builtin_ctz(field->inputs)];
}

#define STORED_IN(input) \
    (&(const struct attribute){.compute = read_input, .inputs = INPUT_BIT(INPUT_##input)})

static bool take_recording(struct field *field, struct recording *recording,
                           GError **error G_GNUC_UNUSED)
{
    field->state = g_memdup2(&recording, sizeof(void *));
    return true;
}

/* What the view raw_rate has for a sample. */
struct sample_rate {
    bool known, ticks;
    double scale;
    uint64_t weight, period;
};

static inline struct sample_rate find_rate(const struct field *field, const struct sample *sample)
{
    const struct recording *recording = *(const struct recording **)field->state;
    uint64_t id = sample->inputs[INPUT_LATENCY].value;
    struct maybe period = sample->inputs[INPUT_PERIOD];
    if (id >= recording->latencies.id_limit || !recording->latencies.by_id[id].sums.samples)
        return (struct sample_rate){.known = false};
    const struct total *latency = &recording->latencies.by_id[id];
    const struct event *event = &recording->events[latency->event];
    return (struct sample_rate){period.known, source_abilities[event->source].ticks, event->scale,
                                latency->weight, period.value};
}

static struct maybe real_if(bool known, double real)
{
    struct maybe value = {0, known};
    memcpy(&value.value, &real, sizeof(real));
    return value;
}

static struct maybe compute_cost(const struct field *field, const struct sample *sample)
{
    struct sample_rate rate = find_rate(field, sample);
    return rate.known ? (struct maybe){cost_of(rate.ticks, rate.weight, 1, rate.period).cost, true}
                      : unknown;
}

static struct maybe compute_accesses(const struct field *field, const struct sample *sample)
{
    struct sample_rate rate = find_rate(field, sample);
    return real_if(rate.known && (!rate.ticks || rate.weight),
                   accesses_of(rate.ticks, rate.scale, rate.weight, rate.period));
}

/* It multiplies in the view's order, to round alike. */
static struct maybe compute_est_cost(const struct field *field, const struct sample *sample)
{
    struct sample_rate rate = find_rate(field, sample);
    double of_one_event = cost_of(rate.ticks, rate.weight, 1, 1).period_cost;
    return real_if(rate.known,
                   (double)rate.period * cost_scale(rate.ticks, rate.scale) * of_one_event);
}

#define OF_THE_RATE(how)                                                                     \
    (&(const struct attribute){.compute = (how),                                             \
                               .inputs = INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD), \
                               .prepare = take_recording})

static struct maybe compute_alloc_offset(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    struct datum start = field_datum(field->operands[0], sample);
    return addr.known && start.known ? (struct maybe){addr.value - start.number, true} : unknown;
}

static const struct table table_sampled_object = {"raw_object", "id", .root = INPUT_OBJECT};
static const struct attribute offset_in_object = {.compute = compute_alloc_offset,
                                                  .inputs = INPUT_BIT(INPUT_ADDR),
                                                  .operands = {LOOK_UP(sampled_object, "start")}};

/* The columns that depend on more than one row of one table. */
static const struct {
    const char *name;
    const struct attribute *attribute;
} computed[] = {
    {"id", STORED_IN(ID)},
    {"time_ns", &attribute_time},
    {"cpu", &attribute_cpu},
    {"ip", &attribute_ip},
    {"addr", &attribute_addr},
    {"phys_addr", &attribute_phys_addr},
    {"data_node", &attribute_data_node},
    {"period", STORED_IN(PERIOD)},
    {"accesses", OF_THE_RATE(compute_accesses)},
    {"cost", OF_THE_RATE(compute_cost)},
    {"est_cost", OF_THE_RATE(compute_est_cost)},
    {"data_offset", &attribute_data_offset},
    {"data_sym", &attribute_variable},
    {"data_range", &attribute_range},
    {"data_type", &attribute_type},
    {"data_field", &attribute_field},
    {"data_type_offset", &attribute_type_offset},
    {"data_type_id", &attribute_type_id},
    {"alloc_offset", &offset_in_object},
    {"stack_id", STORED_IN(FRAME)},
};

static const struct attribute *find_computed(const struct column_source *source)
{
    for (size_t at = 0; at < G_N_ELEMENTS(computed); at++)
        if (!strcmp(computed[at].name, source->column->name))
            return computed[at].attribute;
    return NULL;
}

void column_source_init(struct column_source *source, const struct public_column *column)
{
    *source =
        (struct column_source){column, .type = !strcmp(column->type, "TEXT")   ? SQLITE_TEXT
                                               : !strcmp(column->type, "REAL") ? SQLITE_FLOAT
                                                                               : SQLITE_INTEGER};
}

bool column_source_load(struct column_source *source, struct recording *recording)
{
    const struct public_column *column = source->column;
    const struct attribute *attribute = find_computed(source);
    struct table_path path;
    if (!attribute && (source->type == SQLITE_FLOAT || !column_tables(column, &path)))
        return false;
    g_autofree char *sql = g_strdup_printf("CAST(%s AS %s)", column->expression, column->type);
    const struct field *field = source->field =
        field_get(recording, attribute ?: &(struct attribute){path.tables, .sql = sql}, NULL);
    /* Only a table that someone changed has values of another type. */
    for (uint32_t at = 0; field && at < field->dictionary_size; at++)
        if ((field->dictionary[at].text != NULL) != (source->type == SQLITE_TEXT))
            return false;
    struct sample any;
    sample_init(&any);
    source->is_always_null = field && !field->inputs && !field_read(field, &any).known;
    return field;
}

struct maybe column_source_find(const struct column_source *source, sqlite3_value *value)
{
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return unknown;
    if (source->type == SQLITE_INTEGER)
        return (struct maybe){(uint64_t)sqlite3_value_int64(value), true};
    const char *text = (const char *)sqlite3_value_text(value) ?: "";
    const struct field *field = source->field;
    size_t rank =
        COUNT_LEADING(at, field->dictionary_size, strcmp(field->dictionary[at].text, text) < 0);
    bool found = rank < field->dictionary_size && !strcmp(field->dictionary[rank].text, text);
    return (struct maybe){found ? rank : field->dictionary_size, true};
}
