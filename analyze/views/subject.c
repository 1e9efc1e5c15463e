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

/* What the user typed is never ignored: Slot<int> is not Slot<long>. */
GHashTable *subject_match(const char *typed, const GPtrArray *names)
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

static void add_captions(const struct summary *summary, struct report *report)
{
    const struct recording *recording = summary->recording;
    g_autofree char *filters = describe_selection(summary->selection);
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (event->sums.samples)
            report_add_caption(report, "%" PRIu64 " samples of %s%s", event->sums.samples,
                               event->name,
                               summary->ranked[at] ? "" : ", not counted here: --event chooses it");
    }
    if (*filters)
        report_add_caption(report, "Only %s", filters);
    g_autoptr(GPtrArray) notes = findings_new();
    note_unmatched_names(summary->miss, notes);
    report_add_findings(report, ITEM_FINDING, notes);
}

GHashTable *subject_choose(struct summary *summary, const struct attribute *name, const char *typed,
                           const char *noun, struct report *report, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (!summary->first) {
        set_error(error, "%s",
                  selection_is_everything(summary->selection)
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
        GHashTable *found = subject_match(typed, names);
        if (g_hash_table_size(found)) {
            add_captions(summary, report);
            return found;
        }
        g_hash_table_unref(found);
    }
    const char *unusable = explain_unusable_dwarf(summary->recording);
    if (unusable && !names->len)
        set_error(error, "no sample has the name of a %s; %s", noun, unusable);
    else
        refuse(typed, names, noun, error);
    /* The names that there are may be those of other binaries. */
    if (unusable && names->len)
        g_prefix_error(error, "%s; ", unusable);
    return NULL;
}

void subject_add_table(struct report *report, const char *names, table_filler *fill, void *data)
{
    GStrv list = report_own(report, text_split_list(names), g_strfreev);
    size_t count = g_strv_length(list);
    g_autofree struct table_column *columns = g_new(struct table_column, count);
    for (size_t at = 0; at < count; at++)
        columns[at] = (struct table_column){list[at], .header = list[at]};
    report_add_table(report, TABLE_PLAIN, columns, count, fill, data);
}

struct summary *summary_for_report(struct recording *recording, const struct request *request,
                                   struct report *report, GError **error)
{
    struct summary *summary = report_own(report, g_new(struct summary, 1), g_free);
    bool chosen =
        summary_init(summary, recording, &request->selection, request->settings->in_ns, error);
    report_own(report, summary, summary_deinit);
    return chosen ? summary : NULL;
}
