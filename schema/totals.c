#include "schema/totals.h"

#include <glib.h>
#include <stdbool.h>

/* Adds ROW's share to the totals or, by SIGN, takes it away. */
static const char CHANGE[] =
    "    UPDATE raw_site SET (samples, cost, period_cost) = (SELECT raw_site.samples SIGN 1,\n"
    "        cost SIGN ifnull(sum(r.cost_per_sample + r.cost_per_period * ROW.period), 0),\n"
    "        period_cost SIGN total(1.0 * r.period_weight * ROW.period)\n"
    "        FROM raw_rate r WHERE r.id = ROW.latency_id) WHERE id = ROW.site_id;\n"
    "    UPDATE raw_latency SET samples = samples SIGN 1, period = period SIGN ifnull(ROW.period, "
    "0)\n"
    "        WHERE id = ROW.latency_id;\n";

static void append_change(GString *sql, const char *row, const char *sign)
{
    g_string_append(sql, CHANGE);
    g_string_replace(sql, "ROW", row, 0);
    g_string_replace(sql, "SIGN", sign, 0);
}

static void append_trigger(GString *sql, const char *name, const char *cause, bool takes_old,
                           bool adds_new)
{
    g_string_append_printf(
        sql, "CREATE TRIGGER IF NOT EXISTS raw_sample_%s AFTER %s ON raw_sample BEGIN\n", name,
        cause);
    if (takes_old)
        append_change(sql, "old", "-");
    if (adds_new)
        append_change(sql, "new", "+");
    g_string_append(sql,
                    "    INSERT INTO meta SELECT '" META_EDITED "', 1\n"
                    "        WHERE NOT EXISTS (SELECT 1 FROM meta WHERE key = '" META_EDITED "');\n"
                    "END;\n");
}

char *totals_triggers_sql(void)
{
    GString *sql = g_string_new(NULL);
    append_trigger(sql, "deleted", "DELETE", true, false);
    append_trigger(sql, "inserted", "INSERT", false, true);
    append_trigger(sql, "updated", "UPDATE OF site_id, latency_id, period", true, true);
    append_trigger(sql, "changed", "UPDATE", false, false);
    return g_string_free(sql, false);
}

const char totals_recount_sql[] =
    "CREATE TEMP TABLE recount AS SELECT site_id, latency_id, count(*) AS samples,"
    "    CAST(total(period) AS INTEGER) AS period FROM raw_sample GROUP BY 1, 2;"
    "UPDATE raw_site SET samples = 0, cost = 0, period_cost = 0;"
    "UPDATE raw_latency SET samples = 0, period = 0;"
    "UPDATE raw_site SET (samples, cost, period_cost) = (t.samples, t.cost, t.period_cost) FROM ("
    "    SELECT site_id, sum(c.samples) AS samples, CAST(total(r.cost_per_sample * c.samples"
    "        + r.cost_per_period * c.period) AS INTEGER) AS cost,"
    "        total(1.0 * r.period_weight * c.period) AS period_cost"
    "    FROM temp.recount c JOIN raw_rate r ON r.id = c.latency_id GROUP BY 1) t"
    "    WHERE t.site_id = raw_site.id;"
    "UPDATE raw_latency SET (samples, period) = (t.samples, t.period) FROM ("
    "    SELECT latency_id, sum(samples) AS samples, CAST(total(period) AS INTEGER) AS period"
    "    FROM temp.recount GROUP BY 1) t WHERE t.latency_id = raw_latency.id;"
    "DROP TABLE temp.recount;";
