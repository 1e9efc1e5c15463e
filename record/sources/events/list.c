#include "record/sources/events/list.h"

#include <string.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/tracefs.h"
#include "record/sources/events/generic.h"
#include "record/sources/events/resolve.h"
#include "record/sources/events/table_search.h"
#include "util/error.h"
#include "util/text.h"

enum {
    NAME_COLUMNS = 40
};

struct listed_event {
    const char *topic;
    const char *name;
    const char *description;
};

struct event_listing {
    GArray *entries;
    GStringChunk *texts;
};

static void add(struct event_listing *listing, const char *topic, const char *name,
                const char *description)
{
    struct listed_event entry = {g_string_chunk_insert_const(listing->texts, topic),
                                 g_string_chunk_insert(listing->texts, name),
                                 g_string_chunk_insert(listing->texts, description)};
    g_array_append_val(listing->entries, entry);
}

static void add_generic(struct event_listing *listing, bool has_pmu)
{
    for (const struct memory_alias *alias = memory_aliases; alias->name; alias++)
        add(listing, "perf mem's names", alias->name, alias->description);
    for (const struct generic_event *event = generic_events; event->name; event++) {
        const char *topic = event->type == PERF_TYPE_SOFTWARE   ? "software"
                            : event->type == PERF_TYPE_HARDWARE ? "generic hardware"
                                                                : "generic cache";
        g_autofree char *description =
            event->alias ? g_strdup_printf("%s (also %s)", event->description, event->alias) : NULL;
        if (has_pmu || event->type == PERF_TYPE_SOFTWARE)
            add(listing, topic, event->name, description ?: event->description);
    }
}

static void add_pmu(struct event_listing *listing, const struct pmu *pmu)
{
    g_autoptr(GPtrArray) names = pmu_event_names(pmu);
    for (guint at = 0; at < names->len; at++) {
        g_autofree char *name = g_strdup_printf("%s/%s/", pmu->name, (char *)names->pdata[at]);
        g_autofree char *file = g_strconcat("events/", names->pdata[at], NULL);
        g_autofree char *terms = pmu_read(pmu, file);
        add(listing, "from the PMU's driver", name, terms ?: "");
    }
}

static int compare_topics(const void *left, const void *right)
{
    return strcmp(((const struct table_event *)left)->topic,
                  ((const struct table_event *)right)->topic);
}

/* Uncore PMUs can only count, not sample. */
static void add_table(struct event_listing *listing, struct event_table *table)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct table_event));
    for (guint at = 0; at < table->events->len; at++) {
        const struct table_event *event = event_table_at(table, at);
        g_autofree char *key = g_strconcat(event->name, "/", event->unit, NULL);
        if ((!event->unit || g_str_has_prefix(event->unit, "cpu")) &&
            g_hash_table_add(seen, g_ascii_strdown(key, -1)))
            g_array_append_vals(events, event, 1);
    }
    g_array_sort(events, compare_topics);
    for (guint at = 0; at < events->len; at++) {
        const struct table_event *event = &g_array_index(events, struct table_event, at);
        g_autoptr(GString) description = g_string_new(event->description);
        g_string_append_printf(description, "%s[%s/%s/", description->len ? " " : "",
                               event->unit ?: "cpu", event->terms);
        if (event->multiplier != 1)
            g_string_append_printf(description, " x %g", event->multiplier);
        add(listing, event->topic, event->name, g_string_append_c(description, ']')->str);
    }
}

/* Returns why they are missing, if they are. */
static char *add_tracepoints(struct event_listing *listing)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(tracefs_t) tracefs = tracefs_open(&problem);
    if (!tracefs)
        return g_strdup(problem->message);
    g_autoptr(GPtrArray) names = tracefs_find(tracefs, "*", "*");
    for (guint at = 0; at < names->len; at++)
        add(listing, "tracepoints", names->pdata[at], "");
    return NULL;
}

static void add_this_machine(struct event_listing *listing)
{
    g_autoptr(GPtrArray) pmus = pmu_find("*");
    for (guint at = pmus->len; at--;)
        if (!pmu_is_of_cores(pmus->pdata[at]))
            g_ptr_array_remove_index(pmus, at);
    add_generic(listing, pmus->len > 0);
    for (guint at = 0; at < pmus->len; at++)
        add_pmu(listing, pmus->pdata[at]);
}

static bool matches(const char *pattern, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return strpbrk(pattern, "*?") ? text_matches(pattern, lower) : !!strstr(lower, pattern);
}

static guint print_matches(const struct event_listing *listing, const char *pattern,
                           bool in_descriptions, FILE *out)
{
    const char *topic = NULL;
    guint count = 0;
    for (guint at = 0; at < listing->entries->len; at++) {
        const struct listed_event *entry =
            &g_array_index(listing->entries, struct listed_event, at);
        if (in_descriptions ? !matches(pattern, entry->description)
                            : !matches(pattern, entry->name) && !matches(pattern, entry->topic))
            continue;
        g_autoptr(GString) lines = g_string_new(count++ && topic != entry->topic ? "\n" : "");
        if (topic != entry->topic) {
            text_append_printable(lines, topic = entry->topic);
            g_string_append(lines, ":\n");
        }
        g_autofree char *line =
            g_strdup_printf("  %-*s %s", NAME_COLUMNS, entry->name, entry->description);
        text_append_printable(lines, g_strchomp(g_strdelimit(line, "\t\r\n", ' ')));
        fprintf(out, "%s\n", lines->str);
    }
    return count;
}

static bool print(const struct event_listing *listing, const char *typed, FILE *out, GError **error)
{
    g_autofree char *pattern = g_strstrip(g_ascii_strdown(typed, -1));
    if (print_matches(listing, pattern, false, out) || print_matches(listing, pattern, true, out))
        return true;

    g_autofree const char **names = g_new0(const char *, listing->entries->len + 1);
    for (guint at = 0; at < listing->entries->len; at++)
        names[at] = g_array_index(listing->entries, struct listed_event, at).name;
    g_autofree char *near = text_near_matches(pattern, names);
    if (near)
        return set_error(error, "no event matches '%s'; did you mean %s?", typed, near);
    return set_error(error,
                     "no event matches '%s'; --arch ppc64le adds POWER10's names, and "
                     "--events-dir any vendor's",
                     typed);
}

bool events_list(const struct event_request *request, FILE *out, GError **error)
{
    g_autofree char *arch_name = g_strstrip(g_ascii_strdown(request->arch ?: "", -1));
    const struct arch *arch = request->arch ? arch_find(arch_name) : NULL;
    if (arch == arch_find(NULL))
        return set_error(error,
                         "--arch: unknown architecture '%s'; choose from ppc64le, aarch64, "
                         "x86_64",
                         request->arch);
    g_autoptr(event_table_t) table = event_table_load(request->tables, arch, error);
    if (!table)
        return false;

    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct listed_event));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 14);
    struct event_listing listing = {entries, texts};
    if (arch)
        add_generic(&listing, true);
    else
        add_this_machine(&listing);
    add_table(&listing, table);
    g_autofree char *no_tracepoints = arch ? NULL : add_tracepoints(&listing);
    if (no_tracepoints)
        text_say("tracepoints are not listed: %s", no_tracepoints);
    return print(&listing, request->pattern ?: "", out, error);
}
