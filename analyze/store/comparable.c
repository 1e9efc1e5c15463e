#include "analyze/store/comparable.h"

#include <inttypes.h>
#include <string.h>

#include "util/error.h"

/* Its texts are interned, and NULL if unknown. */
struct sampling_method {
    const char *recording; /* The first that was sampled so. */
    const char *source;
    const char *arch;
    const char *threshold;
    /* Of hardware alone. */
    const char *pmus;
    const char *pmu_model;
    const char *cpu_model;
};

static void take_text(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    char **text = sqlite3_user_data(context);
    if (!*text)
        *text = g_strdup((const char *)sqlite3_value_text(values[0]));
}

/* Leaves `text` NULL if the query gives no value. */
static bool read_text(struct recording *recording, const char *sql, char **text, GError **error)
{
    return reader_visit(recording->connection, SQL_ON_TABLES, sql, take_text, text, error);
}

/* A hybrid processor has a PMU for each kind of core, and a run may have used either or both. */
static const char SAMPLED_PMUS[] =
    "SELECT visit(pmus) FROM (SELECT group_concat(pmu, ' and ') AS pmus FROM (SELECT DISTINCT pmu "
    "FROM raw_event WHERE source != 'other' AND id IN (SELECT event_id FROM raw_latency) "
    "ORDER BY 1))";

static const char ANY_LOAD[] =
    "SELECT visit(op) FROM (SELECT op FROM raw_site WHERE op = 1 LIMIT 1)";

static bool share_a_pmu(const char *one, const char *other)
{
    g_auto(GStrv) ones = g_strsplit(one, " and ", 0), others = g_strsplit(other, " and ", 0);
    for (GStrv pmu = ones; *pmu; pmu++)
        if (g_strv_contains((const char *const *)others, *pmu))
            return true;
    return false;
}

static char *describe_threshold(uint64_t cycles)
{
    return cycles ? g_strdup_printf("%" PRIu64 " cycles", cycles) : g_strdup("none");
}

static bool find_method(struct recording *recording, struct sampling_method *method, GError **error)
{
    enum sample_source source = SOURCE_OTHER;
    uint64_t min_latency = 0;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        source = source ?: recording->events[at].source;
        min_latency = MAX(min_latency, recording->events[at].min_latency);
    }
    g_autofree char *pmus = NULL, *load = NULL, *threshold = describe_threshold(min_latency);
    if (!read_text(recording, ANY_LOAD, &load, error))
        return false;
    *method = (struct sampling_method){.source = g_intern_string(sample_source_name(source)),
                                       .arch = g_intern_string(recording->arch->name),
                                       .threshold = load ? g_intern_string(threshold) : NULL};
    if (!source_abilities[source].is_hardware)
        return true;
    if (!read_text(recording, SAMPLED_PMUS, &pmus, error))
        return false;
    method->pmus = g_intern_string(pmus);
    method->pmu_model = g_intern_string(recording_meta(recording, "pmu_model"));
    method->cpu_model = g_intern_string(recording_meta(recording, "cpu_model"));
    return true;
}

struct mismatch {
    const char *what;
    const char *values[2];
};

static bool differ(struct mismatch *difference, const char *what, const char *one,
                   const char *other)
{
    *difference = (struct mismatch){what, {one, other}};
    return one && other && one != other;
}

/*
 * PMUs of all generations are called `cpu`. If the PMU's model is unknown, the processor's is
 * compared.
 */
static bool differ_in_model(struct mismatch *difference, const struct sampling_method *a,
                            const struct sampling_method *b)
{
    return a->pmu_model && b->pmu_model
               ? differ(difference, "PMUs", a->pmu_model, b->pmu_model)
               : differ(difference, "processors, and so their PMUs,", a->cpu_model, b->cpu_model);
}

static bool find_difference(const struct sampling_method *a, const struct sampling_method *b,
                            struct mismatch *difference)
{
    return differ(difference, "sources", a->source, b->source) ||
           differ(difference, "architectures", a->arch, b->arch) ||
           (differ(difference, "PMUs", a->pmus, b->pmus) && !share_a_pmu(a->pmus, b->pmus)) ||
           differ_in_model(difference, a, b) ||
           differ(difference, "latency thresholds", a->threshold, b->threshold);
}

GPtrArray *sampling_methods_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

bool check_comparable(GPtrArray *methods, struct recording *recording, const char *action,
                      GError **error)
{
    struct sampling_method method;
    if (!find_method(recording, &method, error))
        return false;
    for (guint at = 0; at < methods->len; at++) {
        const struct sampling_method *earlier = methods->pdata[at];
        struct mismatch difference;
        method.recording = earlier->recording;
        if (!memcmp(&method, earlier, sizeof(method)))
            return true;
        if (find_difference(earlier, &method, &difference))
            return set_error(
                error,
                "cannot %s %s and %s: their %s differ (%s against %s), so their weights are "
                "not comparable; record both in the same way, or report each by itself",
                action, earlier->recording, recording->reader->name, difference.what,
                difference.values[0], difference.values[1]);
    }
    method.recording = g_intern_string(recording->reader->name);
    g_ptr_array_add(methods, g_memdup2(&method, sizeof(method)));
    return true;
}

/* The length of an event's name without its terms and modifiers: that of cpu/mem-loads. */
static size_t stem_length(const char *name)
{
    const char *slash = strchr(name, '/');
    if (slash)
        return (size_t)(slash + 1 - name) + strcspn(slash + 1, ",/");
    const char *colon = strrchr(name, ':');
    return colon && !colon[1 + strspn(colon + 1, "ukhpPGH")] ? (size_t)(colon - name)
                                                             : strlen(name);
}

static bool have_one_stem(const char *one, const char *other)
{
    return stem_length(one) == stem_length(other) && !strncmp(one, other, stem_length(one));
}

const struct event *find_counterpart(const struct recording *one, const struct event *event,
                                     const struct recording *other)
{
    const struct event *found = recording_find_event(other, event->name);
    for (uint32_t at = 0; !found && at < other->event_count; at++)
        if (have_one_stem(other->events[at].name, event->name) &&
            !recording_find_event(one, other->events[at].name))
            found = &other->events[at];
    return found;
}
