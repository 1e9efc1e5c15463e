#include "analyze/findings/untimed.h"

#include <inttypes.h>

#define LEAST_PERCENT_WORTH_NAMING 0.5

struct untimed_costs {
    double event_cost;
    double with_level;
    double without_latency;
    GString *reasons;
};

static void add_reason(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct untimed_costs *costs = sqlite3_user_data(context);
    const char *reason = (const char *)sqlite3_value_text(values[0]);
    double percent = 100 * sqlite3_value_double(values[1]) / costs->event_cost;
    costs->with_level += 100 * sqlite3_value_double(values[2]) / costs->event_cost;
    costs->without_latency += reason ? percent : 0;
    if (reason && percent >= LEAST_PERCENT_WORTH_NAMING)
        g_string_append_printf(costs->reasons, "%s%s %.0f%%", costs->reasons->len ? ", " : ": ",
                               reason, percent);
}

void note_untimed(struct recording *recording, const struct event *event, GPtrArray *notes)
{
    if (!source_abilities[event->source].ticks || !event->sums.cost)
        return;
    g_autoptr(GString) reasons = g_string_new(NULL);
    struct untimed_costs costs = {.event_cost = (double)event->sums.cost, .reasons = reasons};
    g_autofree char *sql = g_strdup_printf(
        "SELECT visit(reason, cost, with_level) FROM (SELECT"
        "    coalesce(x.weight_note, iif(d.mem IS NULL, 'no reason recorded', NULL)) AS reason,"
        "    total(x.cost) AS cost, total(x.cost * (d.mem NOT NULL)) AS with_level"
        "  FROM raw_site x LEFT JOIN raw_data_source d ON d.id = x.data_source_id"
        "  WHERE x.event_id = %" PRId64 " AND x.skipped IS NULL GROUP BY 1 ORDER BY 2 DESC)",
        event->id);
    if (reader_visit(recording->connection, SQL_ON_TABLES, sql, add_reason, &costs, NULL) &&
        costs.with_level > 0)
        finding_add(
            notes, SEVERITY_INFO, "inferred levels",
            "Levels are inferred. Of all the cost, %.0f%% has no level, and %.0f%% no latency%s",
            MAX(100 - costs.with_level, 0), costs.without_latency, reasons->str);
}
