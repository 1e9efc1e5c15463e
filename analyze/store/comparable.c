#include "analyze/store/comparable.h"

#include <inttypes.h>
#include <string.h>

#include "util/error.h"

struct sampling_method {
    const char *source;
    bool is_hardware;
    uint64_t min_latency;
};

static struct sampling_method find_method(const struct recording *recording)
{
    struct sampling_method method = {0};
    enum sample_source source = SOURCE_OTHER;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        source = source ?: event->source;
        method.min_latency = MAX(method.min_latency, event->min_latency);
    }
    method.source = sample_source_name(source);
    method.is_hardware = source_abilities[source].is_hardware;
    return method;
}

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

struct mismatch {
    const char *what;
    char *values[2];
};

static bool differ(struct mismatch *difference, const char *what, const char *one,
                   const char *other)
{
    if (!one || !other || !strcmp(one, other))
        return false;
    *difference = (struct mismatch){what, {g_strdup(one), g_strdup(other)}};
    return true;
}

/*
 * PMUs of all generations are called `cpu`. If the PMU's model is unknown, the processor's is
 * compared.
 */
static bool differ_in_model(struct mismatch *difference, const struct recording *one,
                            const struct recording *other)
{
    bool known = recording_meta(one, "pmu_model") && recording_meta(other, "pmu_model");
    const char *key = known ? "pmu_model" : "cpu_model";
    return differ(difference, known ? "PMUs" : "processors, and so their PMUs,",
                  recording_meta(one, key), recording_meta(other, key));
}

static char *describe_threshold(uint64_t cycles)
{
    return cycles ? g_strdup_printf("%" PRIu64 " cycles", cycles) : g_strdup("none");
}

/* Leaves `difference` empty if there is none. */
static bool find_difference(struct recording *one, struct recording *other,
                            struct mismatch *difference, GError **error)
{
    struct sampling_method a = find_method(one), b = find_method(other);
    g_autofree char *a_pmus = NULL, *b_pmus = NULL, *a_load = NULL, *b_load = NULL;
    if (!read_text(one, SAMPLED_PMUS, &a_pmus, error) ||
        !read_text(one, ANY_LOAD, &a_load, error) ||
        !read_text(other, SAMPLED_PMUS, &b_pmus, error) ||
        !read_text(other, ANY_LOAD, &b_load, error))
        return false;

    g_autofree char *a_threshold = a_load ? describe_threshold(a.min_latency) : NULL;
    g_autofree char *b_threshold = b_load ? describe_threshold(b.min_latency) : NULL;
    if (differ(difference, "sources", a.source, b.source) ||
        differ(difference, "architectures", one->arch->name, other->arch->name) ||
        (a.is_hardware && a_pmus && b_pmus && !share_a_pmu(a_pmus, b_pmus) &&
         differ(difference, "PMUs", a_pmus, b_pmus)) ||
        (a.is_hardware && differ_in_model(difference, one, other)))
        return true;
    differ(difference, "latency thresholds", a_threshold, b_threshold);
    return true;
}

static bool check_pair(struct recording *one, struct recording *other, const char *action,
                       GError **error)
{
    struct mismatch difference = {0};
    if (!find_difference(one, other, &difference, error))
        return false;
    g_autofree char *ones = difference.values[0], *others = difference.values[1];
    return !difference.what ||
           set_error(error,
                     "cannot %s %s and %s: their %s differ (%s against %s), so their weights are "
                     "not comparable; record both in the same way, or report each by itself",
                     action, one->reader->name, other->reader->name, difference.what, ones, others);
}

bool check_comparable(const GPtrArray *old, const GPtrArray *inputs, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, (GPtrArray *)old, NULL, NULL);
    g_ptr_array_extend(all, (GPtrArray *)inputs, NULL, NULL);
    for (guint later = 1; later < all->len; later++)
        for (guint earlier = 0; earlier < later; earlier++)
            if (!check_pair(all->pdata[earlier], all->pdata[later], old->len ? "compare" : "merge",
                            error))
                return false;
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
