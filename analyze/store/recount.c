#include "analyze/store/recount.h"

#include "analyze/store/columns.h"
#include "schema/format1.h"
#include "schema/totals.h"

/*
 * The samples are added to a checksum and the stored totals subtracted, which leaves 0 if they
 * agree. Each id has a pseudo-random factor, so that errors do not cancel.
 */
static uint64_t factor(uint64_t id, uint64_t salt)
{
    uint64_t mixed = (3 * id + salt) * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 29) | 1;
}

static uint64_t site_share(uint64_t id, uint64_t samples)
{
    return factor(id, 0) * samples;
}

static uint64_t latency_share(uint64_t id, uint64_t samples, uint64_t period)
{
    return factor(id, 1) * samples + factor(id, 2) * period;
}

static void add_sample(void *checksum, uint32_t id G_GNUC_UNUSED, const struct column_value *values)
{
    *(uint64_t *)checksum +=
        site_share(values[0].integer, 1) + latency_share(values[1].integer, 1, values[2].integer);
}

static void take_site(void *checksum, uint32_t id, const struct column_value *values)
{
    *(uint64_t *)checksum -= site_share(id, values[0].integer);
}

static void take_latency(void *checksum, uint32_t id, const struct column_value *values)
{
    *(uint64_t *)checksum -= latency_share(id, values[0].integer, values[1].integer);
}

static bool visit(struct recording *recording, const char *table, const char *columns,
                  column_row_visitor *visitor, uint64_t *checksum, GError **error)
{
    uint32_t id_limit = 0;
    return reader_id_limit(recording->reader, table, "id", &id_limit, error) &&
           columns_visit(recording, SQL_ON_TABLES, table, "id", columns,
                         (struct column_visitor){visitor, checksum, id_limit}, error);
}

bool recount_if_edited(struct recording *recording, GError **error)
{
    /*
     * Format 1 has no triggers, and ours miss the row that a REPLACE removes. Without its log, a
     * killed recording may have the totals of one commit and the samples of another.
     */
    if (!recording_meta(recording, META_EDITED) && !is_format1(recording->connection->db) &&
        !recording->reader->lacks_log)
        return true;
    uint64_t checksum = 0;
    return visit(recording, "raw_sample", "site_id, latency_id, period", add_sample, &checksum,
                 error) &&
           visit(recording, "raw_site", "samples", take_site, &checksum, error) &&
           visit(recording, "raw_latency", "samples, period", take_latency, &checksum, error) &&
           (!checksum || reader_recount(recording->reader, error));
}
