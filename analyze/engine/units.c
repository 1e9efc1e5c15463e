#include "analyze/engine/units.h"

#include <math.h>
#include <string.h>

#include "analyze/engine/attributes.h"
#include "util/error.h"
#include "util/order.h"

#define SLOWEST_MHZ 1e-3

struct change {
    uint64_t cpu;
    uint64_t time;
    double mhz;
};

struct frequencies {
    const struct recording *recording;
    double otherwise_mhz; /* 0 if unknown. */
    size_t count;
    struct change changes[]; /* By CPU, then time. */
};

static bool is_no_later(const struct change *change, uint64_t cpu, uint64_t time)
{
    return change->cpu < cpu || (change->cpu == cpu && change->time <= time);
}

static double mhz_at(const struct frequencies *frequencies, struct maybe cpu, struct maybe time)
{
    size_t after = COUNT_LEADING(at, cpu.known && time.known ? frequencies->count : 0,
                                 is_no_later(&frequencies->changes[at], cpu.value, time.value));
    const struct change *last = after ? &frequencies->changes[after - 1] : NULL;
    return last && last->cpu == cpu.value && last->mhz ? last->mhz : frequencies->otherwise_mhz;
}

static struct maybe compute_weight_ns(const struct field *field, const struct sample *sample)
{
    const struct frequencies *frequencies = field->state;
    const struct recording *recording = frequencies->recording;
    uint64_t id = sample->inputs[INPUT_LATENCY].value;
    if (id >= recording->latencies.id_limit || !recording->latencies.by_id[id].weight)
        return (struct maybe){0, false};

    const struct total *latency = &recording->latencies.by_id[id];
    const struct event *event = &recording->events[latency->event];
    /* The probe measures nanoseconds, so its own conversion is undone. */
    double mhz = source_abilities[event->source].ticks
                     ? 1000 * event->scale
                     : mhz_at(frequencies, sample->inputs[INPUT_CPU], sample->inputs[INPUT_TIME]);
    if (!(mhz >= SLOWEST_MHZ))
        return (struct maybe){0, false};
    double steps = round((double)latency->weight * 1000 * STEPS_IN_A_NS / mhz);
    return (struct maybe){(uint64_t)fmin(steps, 0x1p62), true};
}

static void add_change(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct change change = {(uint64_t)sqlite3_value_int64(values[0]),
                            (uint64_t)sqlite3_value_int64(values[1]),
                            sqlite3_value_double(values[2])};
    g_array_append_val(sqlite3_user_data(context), change);
}

static bool load_frequencies(struct field *field, struct recording *recording, GError **error)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct change));
    if (!reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(cpu, time_ns, mhz) FROM"
                      " (SELECT * FROM raw_frequency ORDER BY cpu, time_ns LIMIT -1)",
                      add_change, changes, error))
        return false;

    size_t size = changes->len * sizeof(struct change);
    struct frequencies *frequencies = field->state = g_malloc(sizeof(*frequencies) + size);
    *frequencies = (struct frequencies){
        recording, recording->assumed_mhz ?: recording_meta_number(recording, "cpu_mhz"),
        changes->len};
    if (size)
        memcpy(frequencies->changes, changes->data, size);
    return changes->len || frequencies->otherwise_mhz > 0 ||
           set_error(error,
                     "--units ns: %s does not say how fast its CPUs ran; if you know, add "
                     "--cpu-mhz MHZ",
                     recording->reader->name);
}

const struct attribute attribute_weight_ns = {
    .compute = compute_weight_ns,
    .inputs = INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_CPU) | INPUT_BIT(INPUT_TIME),
    .prepare = load_frequencies,
};

static void *copy_into(GPtrArray *copies, const void *item, size_t size)
{
    g_ptr_array_add(copies, g_memdup2(item, size));
    return copies->pdata[copies->len - 1];
}

static const char *header_in_ns(const char *header, GPtrArray *copies)
{
    g_ptr_array_add(copies, g_strconcat(header, " (ns)", NULL));
    return copies->pdata[copies->len - 1];
}

const struct key *key_in_ns(const struct key *key, GPtrArray *copies)
{
    if (key->parts[0].attribute != &attribute_weight)
        return key;
    struct key *copy = copy_into(copies, key, sizeof(*key));
    copy->parts[0].attribute = &attribute_weight_ns;
    copy->header = header_in_ns(key->header, copies);
    return copy;
}

static const struct measure *measure_in_ns(const struct measure *measure, GPtrArray *copies)
{
    if (measure->attribute != &attribute_weight)
        return measure;
    struct measure *copy = copy_into(copies, measure, sizeof(*measure));
    copy->attribute = &attribute_weight_ns;
    copy->header = header_in_ns(measure->header, copies);
    return copy;
}

void columns_in_ns(GPtrArray *keys, GPtrArray *measures, GPtrArray *copies)
{
    for (guint at = 0; at < keys->len; at++)
        keys->pdata[at] = (void *)key_in_ns(keys->pdata[at], copies);
    for (guint at = 0; at < measures->len; at++)
        measures->pdata[at] = (void *)measure_in_ns(measures->pdata[at], copies);
}

void filter_in_ns(struct filter *filter)
{
    const uint64_t half = STEPS_IN_A_NS / 2, most = UINT64_MAX / STEPS_IN_A_NS - 1;
    if (filter->attribute != &attribute_weight)
        return;
    filter->attribute = &attribute_weight_ns;
    for (guint at = 0; at < filter->ranges->len; at++) {
        struct range *range = &g_array_index(filter->ranges, struct range, at);
        range->first = range->first ? MIN(range->first, most) * STEPS_IN_A_NS - half : 0;
        range->last = MIN(range->last, most) * STEPS_IN_A_NS + half - 1;
    }
}
