#include "analyze/output/html/section.h"

#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/advice/advice.h"
#include "analyze/model/type_layout.h"
#include "analyze/model/waiting/columns.h"
#include "analyze/output/html/functions.h"
#include "analyze/output/html/layouts.h"
#include "analyze/output/html/leaders.h"
#include "analyze/output/html/register_keys.h"

/* These, and the limits on cubes, keep the page under 5 MB, whatever the recording. */
enum {
    MOST_ROWS = 1000,
    MOST_LEVELS = 12,
    MOST_NAME_BYTES = 60000, /* Of one facet. */
    PATH_WIDTH = 150,
    FEWEST_HEAT_ROWS = 64,
    MOST_HEAT_ROWS = 200,
};

/* Code that was inlined from a system header counts for the user's line that called it. */
static const struct attribute own_line = {
    &table_instruction, .sql = "ifnull(user_srcline, srcline)", .found_late = LATE_LINES};
static const struct key key_own_line = {"own line", .parts = {{&own_line, NULL_IS_LARGEST}}};

/* The nearest six callers. */
static const struct attribute call_path = {
    &(const struct table){"raw_frame", "id", .root = INPUT_FRAME},
    .sql = "(WITH RECURSIVE up(depth, frame, path) AS (SELECT 0, t.id, NULL UNION ALL"
           "   SELECT depth + 1, f.caller_id, ifnull(path || ' ← ', '') ||"
           "          coalesce(y.name, (SELECT name FROM raw_binary WHERE id = i.binary_id), '?')"
           "   FROM up JOIN raw_frame f ON f.id = frame"
           "   LEFT JOIN raw_instruction i ON i.id = f.instruction_id"
           "   LEFT JOIN raw_symbol y ON y.id = i.symbol_id WHERE depth < 6)"
           " SELECT path || iif(frame, ' ← …', '') FROM up ORDER BY depth DESC)"};
static const struct key key_call_path = {"call path", .parts = {{&call_path, NULL_IS_LARGEST}}};

#define OPTIONAL(keys, nameless) (&(const struct ranking){keys, nameless, true})

/* page/model.js has the words for each. */
static const struct facet_kind kinds[] = {
    {"code", .ranking = &ranking_code},
    {"data", .ranking = &ranking_data},
    {"line", OPTIONAL(NULL, "no line information"), .key = &key_own_line},
    {"field", .ranking = OPTIONAL("data_field,data_type", "unknown type")},
    {"caller", .ranking = OPTIONAL("caller", "unknown caller")},
    {"path", OPTIONAL(NULL, "no call chain"), &key_call_path, .name_width = PATH_WIDTH},
    {"pattern", OPTIONAL(NULL, "unknown pattern"), .key = &key_pattern},
    {"level", &ranking_levels, .most_rows = MOST_LEVELS},
    {"thread", .ranking = OPTIONAL("pid", "unknown thread")},
    {"region", .ranking = &ranking_regions},
    {"instruction", .ranking = OPTIONAL("symoff", "unknown instruction")},
    {"sier", OPTIONAL(NULL, "not recorded"), &key_sier_fields, .has_two_lines = true},
    {"mmcra", OPTIONAL(NULL, "not recorded"), &key_mmcra_fields, .has_two_lines = true},
};
G_STATIC_ASSERT(G_N_ELEMENTS(kinds) <= MOST_FACETS);

static bool add_facets(json_t *section, struct crosstab_plan *plan, GError **error)
{
    json_t *list = json_array();
    json_object_set_new(section, "facets", list);
    for (size_t at = 0; at < G_N_ELEMENTS(kinds); at++) {
        struct facet *facet = &plan->facets[plan->facet_count++];
        if (!facet_init(facet, &kinds[at], &plan->basis, error))
            return false;
        if (facet->count)
            json_array_append_new(list,
                                  json_pack("{sssOsI}", "id", kinds[at].id, "rows", facet->names,
                                            "folded", (json_int_t)facet->folded));
        else
            facet_deinit(&plan->facets[--plan->facet_count]);
    }
    return true;
}

/* Whether any sample of the section's events has a value in a field of raw_latency. */
static bool is_measured(const struct field *field, const struct summary *summary)
{
    const struct totals *latencies = &summary->recording->latencies;
    struct sample sample;
    sample_init(&sample);
    for (uint32_t id = 1; id < latencies->id_limit; id++) {
        sample.inputs[INPUT_LATENCY].value = id;
        if (latencies->by_id[id].sums.samples && summary->ranked[latencies->by_id[id].event] &&
            field_datum(field, &sample).number)
            return true;
    }
    return false;
}

static bool add_stages(json_t *section, struct crosstab_plan *plan, GError **error)
{
    struct recording *recording = plan->basis.summary->recording;
    g_autoptr(GPtrArray) keys =
        keys_named("local_ins_lat,local_p_stage_cyc,local_issue_lat,local_translation_lat");
    json_t *headers = json_array();
    json_object_set_new(section, "stages", headers);
    for (guint at = 0; at < MIN(keys->len, MOST_STAGES); at++) {
        const struct field *field = field_get(recording, key_subject(keys->pdata[at]), error);
        if (!field)
            return false;
        if (!is_measured(field, plan->basis.summary))
            continue;
        plan->stages[plan->stage_count++] = field;
        const char *header = key_header(keys->pdata[at], recording->arch);
        json_array_append_new(
            headers,
            json_string(g_str_has_prefix(header, "Local ") ? strchr(header, ' ') + 1 : header));
    }
    return true;
}

static bool add_counts(json_t *section, const struct crosstab_plan *plan, GError **error)
{
    struct crosstab crosstab;
    bool counted = crosstab_count(&crosstab, plan, error);
    if (counted) {
        json_t *buckets = json_array();
        for (unsigned at = 0; at < LATENCY_BUCKETS; at++)
            json_array_append_new(buckets, json_integer((json_int_t)latency_bucket_start(at)));
        json_object_set_new(plan->addresses.description, "rows",
                            json_integer(plan->addresses.rows));
        json_object_update_new(
            section,
            json_pack("{sososbsosOsoso}", "total",
                      value_number(ranked_cost(plan->basis.summary, &plan->facets[0].all)),
                      "cpuTime", value_number(plan->facets[0].cpu_ns ?: NAN), "byWaiting",
                      plan->basis.ranks_by_waiting, "cubes", crosstab_describe(&crosstab, plan),
                      "heat", plan->addresses.description, "buckets", buckets, "findings",
                      leaders_describe(&crosstab, plan)));
    }
    crosstab_deinit(&crosstab);
    return counted;
}

/* Threads and callers are left to their own scans: their combinations grow with the samples. */
static GPtrArray *scanned_keys(void)
{
    GPtrArray *keys = keys_named("data_field,data_type,symoff");
    g_ptr_array_add(keys, (void *)&key_own_line);
    g_ptr_array_add(keys, (void *)&key_type_layouts);
    return keys;
}

bool section_load_ahead(struct recording *recording, void *unused G_GNUC_UNUSED, GError **error)
{
    g_autoptr(GPtrArray) keys = scanned_keys();
    summary_add_ranked_keys(keys);
    g_ptr_array_extend_and_steal(keys, keys_named("caller,pid"));
    g_ptr_array_add(keys, (void *)&key_call_path);
    return advice_load_ahead(recording, NULL, error) && keys_load(recording, keys, error);
}

static struct groups *share_scan(const struct summary *summary, bool has_waiting, GError **error)
{
    g_autoptr(GPtrArray) keys = scanned_keys();
    g_ptr_array_add(keys, (void *)&key_pattern);
    return summary_share_scan(summary, keys, has_waiting, error);
}

bool section_describe(json_t *section, const struct summary *summary,
                      const struct section_settings *settings, GError **error)
{
    unsigned portions = settings->portions;
    struct crosstab_plan plan = {
        .basis = {summary, settings->has_waiting, settings->ranks_by_waiting,
                  (uint32_t)MIN(settings->limit ?: MOST_ROWS, MOST_ROWS / portions),
                  MOST_NAME_BYTES / portions},
        .times = settings->times,
        .portions = portions,
        .takes_ticks = settings->is_first,
    };
    double heat_rows = fmin(fmax(sqrt((double)settings->times->samples), FEWEST_HEAT_ROWS),
                            (double)MOST_HEAT_ROWS / portions);
    g_autoptr(groups_t) scan = share_scan(summary, settings->has_waiting, error);
    bool described = scan && add_facets(section, &plan, error) &&
                     add_stages(section, &plan, error) &&
                     address_axis_init(&plan.addresses, summary, (uint32_t)heat_rows, error) &&
                     add_counts(section, &plan, error) &&
                     functions_describe(section, &plan, settings->sources, error);
    address_axis_deinit(&plan.addresses);
    for (uint32_t at = 0; at < plan.facet_count; at++)
        facet_deinit(&plan.facets[at]);
    return described && layouts_describe(section, summary, portions, error);
}
