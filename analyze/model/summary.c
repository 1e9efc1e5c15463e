#include "analyze/model/summary.h"

#include "analyze/engine/attributes.h"
#include "analyze/engine/program_attributes.h"
#include "analyze/engine/units.h"
#include "analyze/model/waiting/columns.h"

const struct ranking ranking_code = {"function,dso", "unknown code", false};
const struct ranking ranking_data = {"data_range,data_sym,alloc_site", "address or mapping unknown",
                                     false};
const struct ranking ranking_levels = {"mem", "not measured", true};
const struct ranking ranking_regions = {"region_path", "in no region", true};

/* From the least informative to the most. */
enum event_kind {
    KIND_EMPTY,
    KIND_NO_ACCESSES,
    KIND_STORES,
    KIND_TIMED_STORES,
    KIND_LOADS,
    KIND_TIMED_LOADS,
};

/*
 * Costs compare only between events of one kind, such as the loads of both kinds of core. Intel's
 * store event counts every store and its load event only some slow loads, so their periods differ
 * a thousandfold; and a program seldom waits for a store.
 */
static enum event_kind kind_of(const struct event *event)
{
    if (!event->sums.samples)
        return KIND_EMPTY;
    if (event->source == SOURCE_OTHER)
        return KIND_NO_ACCESSES;
    if (event->only_stores)
        return event->weighted_samples ? KIND_TIMED_STORES : KIND_STORES;
    return event->weighted_samples ? KIND_TIMED_LOADS : KIND_LOADS;
}

/* A hybrid processor has the same event on each kind of core: cpu_core/cycles/, cpu_atom/cycles/.
 */
static bool is_twin(const struct event *left, const struct event *right)
{
    const char *term = strchr(left->name, '/');
    return term && !g_strcmp0(term, strchr(right->name, '/'));
}

void summary_choose_next(struct summary *summary)
{
    const struct recording *recording = summary->recording;
    const struct event *first = NULL;
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (summary->pending[at] && (!first || kind_of(&recording->events[at]) > kind_of(first)))
            first = &recording->events[at];
    summary->first = first;
    summary->weighted = false;
    summary->estimated = true;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        bool ranked = summary->ranked[at] =
            first && event->source == first->source && kind_of(event) == kind_of(first) &&
            (event == first || event->source != SOURCE_OTHER || is_twin(event, first));
        summary->pending[at] &= !ranked;
        summary->weighted |= ranked && event->weighted_samples;
        summary->estimated &= !ranked || event->sums.est_cost > 0;
    }
}

bool summary_init(struct summary *summary, struct recording *recording,
                  const struct selection *selection, bool in_ns, GError **error)
{
    *summary = (struct summary){recording,
                                selection,
                                in_ns,
                                g_ptr_array_new_with_free_func(g_free),
                                .pending = g_new0(bool, recording->event_count + 1UL),
                                .ranked = g_new0(bool, recording->event_count + 1UL)};
    g_autoptr(GPtrArray) nothing = g_ptr_array_new();
    g_autoptr(groups_t) by_event =
        groups_create(recording, &(struct query){nothing, nothing, .selection = selection}, error);
    if (!by_event)
        return false;
    for (uint32_t at = 0; at < recording->event_count; at++)
        summary->pending[at] = by_event->tables[at].count;
    summary->miss = matcher_explain_miss(&by_event->matcher);
    summary_choose_next(summary);
    return true;
}

void summary_deinit(struct summary *summary)
{
    g_free(summary->pending);
    g_free(summary->ranked);
    g_free(summary->miss);
    g_ptr_array_unref(summary->ns_columns);
}

const char *summary_subject(const struct recording *recording)
{
    /* Beside --pid, -a, -C or -G, a command only sets how long to record, unless it is the target.
     */
    const char *target = recording_meta(recording, "target");
    bool is_command = !target || g_str_has_prefix(target, "the command");
    return is_command ? recording_meta(recording, "command") : target;
}

const char *summary_share(const struct summary *summary)
{
    return summary->estimated ? "est_overhead" : "overhead";
}

const struct measure *summary_mean(const struct summary *summary)
{
    if (summary->estimated && !summary->in_ns)
        return &measure_mean_of_sums;
    return measure_find(summary->estimated ? "mean" : "weight1", false);
}

struct groups *summary_rank(const struct summary *summary, GPtrArray *keys, GPtrArray *measures,
                            GError **error)
{
    static const struct order_term by_first_measure = {.ascending = false};
    if (summary->in_ns)
        columns_in_ns(keys, measures, summary->ns_columns);
    struct query query = {keys, measures,           &by_first_measure,
                          1,    summary->selection, summary->ranked};
    return groups_create(summary->recording, &query, error);
}

bool ranking_is_left_out(const struct ranking *ranking, const struct groups *groups)
{
    const struct key *first = groups->query.keys->pdata[0];
    return ranking->needs_name && groups->tables[0].count == 1 &&
           !groups_part(groups, groups_row(groups, 0), 0, first->main_part).known;
}

void ranking_name_row(const struct ranking *ranking, const struct groups *groups,
                      const uint64_t *row, GString *name, GString *detail)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    unsigned count = 0;
    for (uint32_t key = 0; key < groups->query.keys->len && count < 2; key++) {
        struct cell cell = groups_cell(groups, row, (struct column_ref){true, key},
                                       &(struct label){scratch, false});
        if (cell.kind != CELL_TEXT && cell.kind != CELL_WORD)
            continue;
        if (!count++)
            g_string_append(name, cell.text);
        else if (!strstr(name->str, cell.text))
            g_string_append(detail, cell.text);
    }
    if (!count)
        g_string_append(name, ranking->nameless);
}

/* An allocation site or a range is one row, in however many mappings it lies. */
static struct maybe compute_mapping(const struct field *field, const struct sample *sample)
{
    bool is_held = field_read(field->operands[1], sample).known ||
                   field_read(field->operands[2], sample).known;
    return is_held ? (struct maybe){0} : field_read(field->operands[0], sample);
}

static bool copy_dictionary(struct field *field, struct recording *recording G_GNUC_UNUSED,
                            GError **error G_GNUC_UNUSED)
{
    const struct field *names = field->operands[0];
    field->dictionary = g_memdup2(names->dictionary, names->dictionary_size * sizeof(struct datum));
    field->dictionary_size = names->dictionary_size;
    field->largest = names->largest;
    return true;
}

GPtrArray *ranking_keys(const struct ranking *ranking)
{
    static const struct attribute mappings[] = {
        {.compute = compute_mapping,
         .operands = {&attribute_data_map, &attribute_alloc_site, &attribute_range},
         .prepare = copy_dictionary},
        {.compute = compute_mapping,
         .operands = {&attribute_data_region, &attribute_alloc_site, &attribute_range},
         .prepare = copy_dictionary},
    };
    static const struct key mapping_keys[] = {
        {"data_map", .parts = {{&mappings[0], NULL_IS_LARGEST}}},
        {"data_region", .parts = {{&mappings[1], NULL_IS_LARGEST}}},
    };
    GPtrArray *keys = keys_named(ranking->keys);
    for (size_t at = 0; ranking == &ranking_data && at < G_N_ELEMENTS(mapping_keys); at++)
        g_ptr_array_add(keys, (void *)&mapping_keys[at]);
    return keys;
}

void summary_add_ranked_keys(GPtrArray *keys)
{
    static const struct ranking *const rankings[] = {&ranking_code, &ranking_data, &ranking_levels,
                                                     &ranking_regions};
    for (size_t at = 0; at < G_N_ELEMENTS(rankings); at++)
        g_ptr_array_extend_and_steal(keys, ranking_keys(rankings[at]));
}

struct groups *summary_share_scan(const struct summary *summary, GPtrArray *keys, bool has_time,
                                  GError **error)
{
    g_autoptr(GPtrArray) measures = g_ptr_array_new();
    summary_add_ranked_keys(keys);
    g_ptr_array_add(measures, (void *)&measure_mean_of_sums);
    if (has_time) {
        g_ptr_array_add(keys, (void *)&key_access);
        g_ptr_array_add(measures, (void *)&measure_wait);
    }
    return groups_share_scan(summary->recording, keys, measures, summary->selection, error);
}
