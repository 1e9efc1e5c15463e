#include "analyze/findings/headline.h"

#include "analyze/engine/data_names.h"

enum {
    NOTABLE_PERCENT = 5,
    NEARLY_ALL_PERCENT = 90,
};

/* The share of a field or, for data without a type, of its variable, range or allocation site. */
struct data_share {
    char *name;
    double share;
    double placed_share; /* Of the samples that have an address. */
    char *owner;         /* The variable, range or allocation site that has most of it. */
    double owner_share;
};

static void destroy_data_share(void *data)
{
    struct data_share *candidate = data;
    g_free(candidate->name);
    g_free(candidate->owner);
    g_free(candidate);
}

static const char *text_at(const struct groups *groups, const uint64_t *row, uint32_t key)
{
    return groups_part(groups, row, key, 0).text;
}

/* Rows come with the costliest first. Returns NULL for one that has no name. */
static struct data_share *add_row(GHashTable *candidates, const struct groups *groups,
                                  const uint64_t *row)
{
    const char *type = text_at(groups, row, DATA_TYPE), *field = text_at(groups, row, DATA_FIELD);
    const char *holder = text_at(groups, row, DATA_RANGE) ?: text_at(groups, row, DATA_VARIABLE);
    const char *site = text_at(groups, row, DATA_ALLOCATION);
    struct cell share = groups_cell(groups, row, (struct column_ref){0}, NULL);
    if ((!type && !holder && !site) || share.kind == CELL_NONE)
        return NULL;
    g_autofree char *owner = holder ? g_strconcat("in ", holder, NULL)
                             : site ? g_strconcat("allocated in ", site, NULL)
                                    : NULL;
    /* "long in totals" is one thing; "long" alone is many. */
    g_autofree char *name = field   ? g_strjoin(".", type, field, NULL)
                            : owner ? g_strjoin(" ", type ?: "data", owner, NULL)
                                    : g_strconcat("data of type ", type, NULL);
    struct data_share *candidate = g_hash_table_lookup(candidates, name);
    if (!candidate) {
        candidate = g_new0(struct data_share, 1);
        candidate->name = g_steal_pointer(&name);
        g_hash_table_insert(candidates, candidate->name, candidate);
    }
    candidate->share += share.real;
    candidate->placed_share += owner || text_at(groups, row, DATA_REGION) ? share.real : 0;
    if (field && owner && !candidate->owner)
        candidate->owner = g_strdup(owner);
    if (owner && !g_strcmp0(owner, candidate->owner))
        candidate->owner_share += share.real;
    return candidate;
}

bool find_headline(const struct summary *summary, GPtrArray *findings, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named(DATA_NAME_KEYS);
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    g_autoptr(GHashTable) candidates =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_data_share);
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    const struct data_share *best = NULL;

    for (size_t at = 0; groups && at < groups->tables[0].count; at++) {
        const struct data_share *candidate = add_row(candidates, groups, groups_row(groups, at));
        if (candidate && (!best || candidate->share > best->share))
            best = candidate;
    }
    if (!best || best->share < NOTABLE_PERCENT)
        return groups;

    bool waits = summary->weighted || source_abilities[summary->first->source].ticks;
    struct finding *finding =
        finding_add(findings, SEVERITY_IMPORTANT, "headline", "%.0f%% of the %s on %s", best->share,
                    waits ? "waiting is" : "samples are", best->name);
    double owned = best->owner ? 100 * best->owner_share / best->placed_share : 0;
    if (owned > 50)
        g_string_append_printf(finding->statement, ", %s%s",
                               owned < NEARLY_ALL_PERCENT ? "mostly " : "", best->owner);
    finding->subject.data = g_strdup(best->name);
    finding_add_evidence(finding, "cost_percent", best->share);
    return true;
}
