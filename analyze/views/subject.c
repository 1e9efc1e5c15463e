#include "analyze/views/subject.h"

#include <inttypes.h>

#include "analyze/findings/notes.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MOST_SUGGESTED = 5
};

/* How much of a name is ignored. Each includes those before it. */
enum leniency {
    IGNORE_NOTHING,
    IGNORE_KEYWORD, /* And spaces. */
    IGNORE_CASE,
    IGNORE_SUFFIX, /* Such as .cold, .isra.0, or parameters. */
    IGNORE_ARGUMENTS,
    IGNORE_SCOPES,
    LENIENCIES,
};

enum {
    OVERHEAD,
    MEAN,
};

bool costs_init(struct costs *costs, const struct summary *summary,
                const struct attribute *const *attributes, GError **error)
{
    return costs_init_by(costs, summary, "overhead", attributes, error);
}

bool costs_init_by(struct costs *costs, const struct summary *summary, const char *share,
                   const struct attribute *const *attributes, GError **error)
{
    size_t count = 0;
    while (attributes[count])
        count++;
    *costs = (struct costs){g_new0(struct key, count), g_ptr_array_new(),
                            .measures = measures_named(share)};
    g_ptr_array_add(costs->measures, (void *)summary_mean(summary));
    for (size_t at = 0; at < count; at++) {
        costs->keys[at].parts[0].attribute = attributes[at];
        g_ptr_array_add(costs->key_list, &costs->keys[at]);
    }
    costs->groups = summary_rank(summary, costs->key_list, costs->measures, error);
    costs->count = costs->groups ? costs->groups->tables[0].count : 0;
    return costs->groups;
}

void costs_deinit(struct costs *costs)
{
    g_clear_pointer(&costs->groups, groups_destroy);
    g_clear_pointer(&costs->measures, g_ptr_array_unref);
    g_clear_pointer(&costs->key_list, g_ptr_array_unref);
    g_clear_pointer(&costs->keys, g_free);
}

struct datum costs_value(const struct costs *costs, size_t row, uint32_t attribute)
{
    return groups_part(costs->groups, groups_row(costs->groups, row), attribute, 0);
}

struct cost costs_of(const struct costs *costs, size_t number)
{
    const uint64_t *row = groups_row(costs->groups, number);
    struct cell overhead =
        groups_cell(costs->groups, row, (struct column_ref){false, OVERHEAD}, NULL);
    struct cell mean = groups_cell(costs->groups, row, (struct column_ref){false, MEAN}, NULL);
    return (struct cost){overhead.kind ? overhead.real : 0, groups_sums(costs->groups, row).samples,
                         mean.kind && mean.real > 0 ? mean : cell_none()};
}

void cost_append(GString *line, struct cost cost)
{
    if (!cost.samples)
        g_string_append_printf(line, "%30s", "");
    else if (cost.mean.kind == CELL_NONE)
        g_string_append_printf(line, "%7.2f%% %8" PRIu64 " %12s", cost.overhead, cost.samples,
                               "N/A");
    else
        g_string_append_printf(line, "%7.2f%% %8" PRIu64 " %12.1f", cost.overhead, cost.samples,
                               cost.mean.real);
}

const char *cost_headers(const struct summary *summary)
{
    return summary->request->settings->in_ns ? "Overhead  Samples      Mean ns"
                                             : "Overhead  Samples  Mean cycles";
}

static const char *without_keyword(const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union ", "enum "};
    name += strspn(name, " \t");
    for (size_t at = 0; at < G_N_ELEMENTS(keywords); at++)
        if (!g_ascii_strncasecmp(name, keywords[at], strlen(keywords[at])))
            return name + strlen(keywords[at]);
    return name;
}

static char *simplify(const char *name, enum leniency leniency)
{
    if (leniency == IGNORE_NOTHING)
        return g_strdup(name);
    GString *simple = g_string_new(NULL);
    int depth = 0;
    for (const char *at = without_keyword(name); *at; at++) {
        if (leniency >= IGNORE_SUFFIX && !depth && simple->len &&
            (*at == '.' || (*at == '(' && at[-1] != ':')))
            break;
        depth += *at == '<';
        if (leniency >= IGNORE_SCOPES && !depth && *at == ':')
            g_string_truncate(simple, 0);
        else if (!g_ascii_isspace(*at) && !(depth && leniency >= IGNORE_ARGUMENTS))
            g_string_append_c(simple, leniency >= IGNORE_CASE ? g_ascii_tolower(*at) : *at);
        depth -= depth && *at == '>';
    }
    return g_string_free(simple, false);
}

/* What the user spelled out is never ignored: Slot<int> is not Slot<long>. */
static GHashTable *find_names(const char *typed, const GPtrArray *names)
{
    GHashTable *found = g_hash_table_new(g_str_hash, g_str_equal);
    for (enum leniency leniency = 0; leniency < LENIENCIES && !g_hash_table_size(found);
         leniency++) {
        bool has_parameters = leniency >= IGNORE_SUFFIX && g_str_has_suffix(typed, ")");
        g_autofree char *wanted =
            simplify(typed, has_parameters ? IGNORE_SUFFIX : MIN(leniency, IGNORE_CASE));
        for (guint at = 0; at < names->len; at++) {
            g_autofree char *name = simplify(names->pdata[at], leniency);
            g_autofree char *whole = simplify(names->pdata[at], MIN(leniency, IGNORE_SUFFIX));
            g_autofree char *scoped = g_strconcat("::", wanted, NULL);
            if (!strcmp(name, wanted) ||
                (leniency == IGNORE_SCOPES && g_str_has_suffix(whole, scoped)))
                g_hash_table_add(found, names->pdata[at]);
        }
    }
    return found;
}

/* `names` has the costliest first. */
static bool refuse(const char *typed, const GPtrArray *names, const char *noun, GError **error)
{
    g_autoptr(GPtrArray) bare = g_ptr_array_new();
    g_autoptr(GString) containing = g_string_new(NULL);
    g_autoptr(GString) costliest = g_string_new(NULL);
    for (guint at = 0, contained = 0; at < names->len; at++) {
        const char *name = names->pdata[at];
        g_ptr_array_add(bare, (char *)without_keyword(name));
        if (at < MOST_SUGGESTED)
            g_string_append_printf(costliest, "%s%s", at ? ", " : "", name);
        if (contained < MOST_SUGGESTED && strcasestr(name, without_keyword(typed)))
            g_string_append_printf(containing, "%s%s", contained++ ? ", " : "", name);
    }
    g_ptr_array_add(bare, NULL);
    g_autofree char *near =
        text_near_matches(without_keyword(typed), (const char *const *)bare->pdata);
    if (near || containing->len)
        return set_error(error, "no samples are in a %s '%s'; did you mean %s?", noun, typed,
                         near ?: containing->str);
    if (names->len)
        return set_error(error, "no samples are in a %s '%s'; the costliest are %s", noun, typed,
                         costliest->str);
    return set_error(error,
                     "no sample has the name of a %s; build with -g, or install the debug "
                     "information and run memrec --resolve",
                     noun);
}

static void write_notes(const struct summary *summary, struct output *output)
{
    const struct recording *recording = summary->recording;
    g_autofree char *filters = describe_selection(&summary->request->selection);
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (event->sums.samples)
            output_note(output, "%" PRIu64 " samples of %s%s", event->sums.samples, event->name,
                        summary->ranked[at] ? "" : ", not counted here: --event chooses it");
    }
    if (*filters)
        output_note(output, "Only %s", filters);
}

GHashTable *subject_choose(struct summary *summary, const struct attribute *name, const char *typed,
                           const char *noun, struct output *output, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (!summary->first) {
        set_error(error, "%s",
                  selection_is_everything(&summary->request->selection)
                      ? "the recording has no samples"
                      : summary->miss ?: "no sample passes the filters");
        return NULL;
    }
    for (; summary->first; summary_choose_next(summary)) {
        struct costs costs;
        bool ranked = costs_init(&costs, summary, (const struct attribute *[]){name, NULL}, error);
        for (size_t row = 0; row < costs.count; row++)
            if (costs_value(&costs, row, 0).text)
                g_ptr_array_add(names, (char *)costs_value(&costs, row, 0).text);
        costs_deinit(&costs);
        if (!ranked)
            return NULL;
        GHashTable *found = find_names(typed, names);
        if (g_hash_table_size(found)) {
            write_notes(summary, output);
            return found;
        }
        g_hash_table_unref(found);
    }
    refuse(typed, names, noun, error);
    return NULL;
}

bool subject_write_sheet(struct output *output, const char *const *names, sheet_filler *fill,
                         void *data, GError **error)
{
    size_t count = g_strv_length((char **)names);
    g_autofree struct sheet_column *columns = g_new(struct sheet_column, count);
    for (size_t at = 0; at < count; at++)
        columns[at] = (struct sheet_column){names[at], .header = names[at]};
    return sheet_write(output, SHEET_PLAIN, columns, count, fill, data, error);
}
