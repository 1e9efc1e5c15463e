#include "analyze/output/html/contention.h"

#include "analyze/findings/sharing.h"
#include "analyze/output/html/facet.h"
#include "util/order.h"

enum {
    MOST_LINES = 20,
    MOST_USES = 32,
    MOST_BYTES = 200000,
};

static json_t *share_of(const struct sharing *sharing, const struct access_counts *counts)
{
    return value_number(sharing_overhead(sharing, counts) / 100);
}

static json_t *describe_use(const struct sharing *sharing, const struct line_use *use)
{
    const uint64_t *snoops = use->counts.snoops;
    uint64_t transfers = snoops[SNOOP_LOCAL_HITM] + snoops[SNOOP_REMOTE_HITM] +
                         snoops[SNOOP_LOCAL_PEER] + snoops[SNOOP_REMOTE_PEER];
    return json_pack("{sisososIsIsosbsosososososo}", "offset", (int)use->offset, "size",
                     use->size ? json_integer(use->size) : json_null(), "share",
                     share_of(sharing, &use->counts), "loads", (json_int_t)use->counts.loads,
                     "stores", (json_int_t)use->counts.stores, "transfers",
                     sharing->has_snoops ? json_integer((json_int_t)transfers) : json_null(),
                     "shared", use->bytes_are_shared, "threads", value_name(use->threads), "data",
                     value_name(use->variable ?: use->alloc_site), "field", value_name(use->field),
                     "symbol", value_name(use->symbol), "binary", value_name(use->binary),
                     "srcline", value_name(use->srcline));
}

static int costliest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct line_use *)left)->counts.cost;
    uint64_t b = ((const struct line_use *)right)->counts.cost;
    return COMPARE(b, a);
}

static json_t *describe_line(const struct sharing *sharing, const struct contended_line *line)
{
    g_autoptr(GArray) ranked = g_array_copy(line->uses);
    g_array_sort(ranked, costliest_first);
    json_t *uses = json_array();
    for (guint at = 0; at < MIN(ranked->len, MOST_USES); at++)
        json_array_append_new(uses,
                              describe_use(sharing, &g_array_index(ranked, struct line_use, at)));
    g_autofree char *parties = sharing_name_parties(line);
    g_autoptr(GPtrArray) findings = findings_new();
    const GPtrArray *advice = find_contention(sharing, line, findings)->details;
    return json_pack("{sssososososososI}", "verdict", sharing_verdict_name(line->verdict), "share",
                     share_of(sharing, &line->counts), "address", value_address(line->address),
                     "data", value_name(line->data), "parties", value_name(parties), "advice",
                     value_lines(advice), "uses", uses, "folded",
                     (json_int_t)(ranked->len - json_array_size(uses)));
}

bool contention_describe(json_t *page, struct recording *recording,
                         const struct selection *selection, GError **error)
{
    g_autoptr(sharing_t) sharing = sharing_create(recording, selection, error);
    guint most = sharing ? MIN(sharing->lines->len, MOST_LINES) : 0, count = 0;
    if (!sharing || !sharing_describe(sharing, most, error))
        return false;
    json_t *lines = json_array();
    while (count < most && value_size(lines) < MOST_BYTES)
        json_array_append_new(
            lines,
            describe_line(sharing, &g_array_index(sharing->lines, struct contended_line, count++)));
    g_autoptr(GPtrArray) notes = findings_new();
    note_sharing_totals(sharing, notes);
    g_autoptr(GPtrArray) findings = findings_new();
    struct finding *worst =
        count ? find_contention(sharing, (struct contended_line *)sharing->lines->data, findings)
              : NULL;
    if (worst && sharing->lines->len > 1)
        g_string_append_printf(worst->statement, ". Threads contend for %u more line%s",
                               sharing->lines->len - 1, sharing->lines->len > 2 ? "s" : "");
    json_object_set_new(page, "sharing",
                        json_pack("{sosbsososI}", "finding", value_finding(worst, NULL, 0),
                                  "judged", sharing->samples > 0, "lines", lines, "notes",
                                  value_notes(notes), "folded",
                                  (json_int_t)(sharing->lines->len - count)));
    return true;
}
