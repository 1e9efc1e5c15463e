#include "analyze/findings/headline.h"

#include "analyze/engine/data_names.h"
#include "analyze/findings/verdict.h"
#include "analyze/model/waiting/ranking.h"
#include "util/order.h"

enum {
    NOTABLE_PERCENT = 5,
    NEARLY_ALL_PERCENT = 90,
    LEAST_EXPLAINED_PERCENT = 2, /* Of CPU time. */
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
                                  const uint64_t *row, double scale)
{
    const char *type = text_at(groups, row, DATA_TYPE), *field = text_at(groups, row, DATA_FIELD);
    const char *holder = text_at(groups, row, DATA_RANGE) ?: text_at(groups, row, DATA_VARIABLE);
    const char *site = text_at(groups, row, DATA_ALLOCATION);
    struct cell share = groups_cell(groups, row, (struct column_ref){0}, NULL);
    if ((!type && !holder && !site) || share.kind == CELL_NONE)
        return NULL;
    share.real *= scale;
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

/* The first measure of `groups`, times `scale`, is a row's percentage of `what`. */
static void name_leading_data(const struct groups *groups, double scale, const char *what,
                              GPtrArray *findings)
{
    g_autoptr(GHashTable) candidates =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_data_share);
    const struct data_share *best = NULL;
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        const struct data_share *candidate =
            add_row(candidates, groups, groups_row(groups, at), scale);
        if (candidate && (!best || candidate->share > best->share))
            best = candidate;
    }
    if (!best || best->share < NOTABLE_PERCENT)
        return;

    struct finding *finding = finding_add(findings, SEVERITY_IMPORTANT, "headline",
                                          "%.0f%% of the %s on %s", best->share, what, best->name);
    double owned = best->owner ? 100 * best->owner_share / best->placed_share : 0;
    if (owned > 50)
        g_string_append_printf(finding->statement, ", %s%s",
                               owned < NEARLY_ALL_PERCENT ? "mostly " : "", best->owner);
    finding->subject.data = g_strdup(best->name);
    finding_add_evidence(finding, "share_percent", best->share);
}

static bool find_most_awaited(const struct summary *summary, const GPtrArray *keys,
                              GPtrArray *findings, GError **error)
{
    g_auto(time_ranking_t) ranking;
    if (!time_ranking_init(&ranking, summary->recording, summary->selection, keys, BY_WAITING, NULL,
                           error))
        return false;
    double all = 0;
    for (size_t at = 0; at < ranking.count; at++)
        all += time_ranking_row(&ranking, at).wait;
    if (all > 0)
        name_leading_data(ranking.groups, 100 / all, "waiting is", findings);
    return true;
}

bool find_headline(const struct summary *summary, GPtrArray *findings, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named(DATA_NAME_KEYS);
    struct time_split split;
    if (!waiting_split(summary->recording, summary->selection, &split, error))
        return false;
    if (summary->first->source != SOURCE_OTHER && is_worth_ranking_by_waiting(&split))
        return find_most_awaited(summary, keys, findings, error);

    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    if (groups)
        name_leading_data(groups, 1,
                          source_abilities[summary->first->source].ticks ? "time at accesses is"
                          : summary->weighted                            ? "latency is"
                                                                         : "samples are",
                          findings);
    return groups;
}

struct awaited_access {
    const struct access_profile *access;
    const uint64_t *row; /* Of its line that waits most. */
    double wait;
};

static int compare_waits(const void *left, const void *right)
{
    const struct awaited_access *a = left, *b = right;
    return COMPARE(b->wait, a->wait);
}

/* An access may span several lines, as the reads of one struct's fields do. */
static GArray *join_lines(const struct time_ranking *ranking)
{
    GArray *accesses = g_array_new(false, false, sizeof(struct awaited_access));
    g_autofree guint *numbers = g_new0(guint, ranking->waiting->access_count + 1UL);
    for (size_t at = 0; at < ranking->count; at++) {
        struct row_time time = time_ranking_row(ranking, at);
        if (!time.access || !(time.wait > 0))
            break;
        guint *number = &numbers[time.access - ranking->waiting->accesses];
        if (!*number) {
            struct awaited_access first = {time.access, groups_row(ranking->groups, at), 0};
            *number = g_array_append_val(accesses, first)->len;
        }
        g_array_index(accesses, struct awaited_access, *number - 1).wait += time.wait;
    }
    g_array_sort(accesses, compare_waits);
    return accesses;
}

bool explain_top_accesses(const struct summary *summary, unsigned most, GPtrArray *findings,
                          GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named("function,srcline");
    /* Two accesses of one line, or of a function without lines, are two rows. */
    g_ptr_array_add(keys, (void *)&key_access);
    g_auto(time_ranking_t) ranking;
    if (!time_ranking_init(&ranking, summary->recording, summary->selection, keys, BY_WAITING, NULL,
                           error))
        return false;
    g_autoptr(GArray) accesses = join_lines(&ranking);
    for (guint at = 0; at < MIN(accesses->len, most); at++) {
        const struct awaited_access *top = &g_array_index(accesses, struct awaited_access, at);
        g_autofree char *how = describe_access(top->access, summary->recording->cache_line_size);
        const char *sym = text_at(ranking.groups, top->row, 0);
        const char *line = text_at(ranking.groups, top->row, 1);
        if (top->wait < LEAST_EXPLAINED_PERCENT)
            break;
        bool is_contended =
            top->access->time.kinds[TIME_CONTENTION] > top->access->time.kinds[TIME_MEMORY];
        struct finding *finding = finding_add(
            findings, SEVERITY_IMPORTANT, "waiting access", "%.0f%% waits in %s%s%s: %s", top->wait,
            sym ?: "unnamed code", line ? " at " : "", line ?: "",
            is_contended ? "threads contend for the line (see --sharing)"
                         : how ?: "its pattern is unknown");
        finding->subject.sym = g_strdup(sym);
        finding->subject.srcline = g_strdup(line);
        finding->wait_percent = top->wait;
    }
    return true;
}
