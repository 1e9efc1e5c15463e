/* Each marked region's count and time, and its samples. */
#include "analyze/views/sql.h"
#include "util/error.h"

/* Parents come before their children: in this order, the separator is the lowest character. */
static const char QUERY[] =
    "SELECT path AS region_path, count, elapsed_ns, CAST(round(1.0 * elapsed_ns / count) AS "
    "INTEGER)"
    " AS mean_ns, min_ns, max_ns, marker_ns, coalesce(samples, 0) AS samples"
    " FROM raw_region LEFT JOIN ("
    "    SELECT region_id, count(*) AS samples FROM raw_sample"
    "    JOIN raw_context c ON c.id = context_id GROUP BY 1) ON region_id = id"
    " ORDER BY replace(path, '/', char(1))";

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    uint32_t id_limit;
    if (!reader_id_limit(recording->reader, "raw_region", "id", &id_limit, error))
        return false;
    if (id_limit <= 1)
        return set_error(error, "%s has no regions; mark them in the program with memrec.h",
                         recording->reader->name);
    report_add_caption(report,
                       "Times include inner regions, and leave out marker_ns: the markers' own");
    report_add_caption(report, "A sample counts in its innermost region only");
    return add_sql_table(recording, QUERY, request->settings->limit, report, error);
}

const struct view view_regions = {
    .option = "regions",
    .help = "each marked region's count and time",
    .takes = OPTIONS_FORMAT | OPTION_LIMIT,
    .build = build,
    .needs = needs_samples,
};
