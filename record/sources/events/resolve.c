#include "record/sources/events/resolve.h"

#include <linux/hw_breakpoint.h>
#include <string.h>
#include <unistd.h>

#include "record/sources/events/generic.h"
#include "record/sources/events/table_search.h"
#include "util/error.h"
#include "util/text.h"

enum {
    HYBRID_PMU_SHIFT = 32,
    WATCHED_BYTES = 4, /* As perf's default. */
};

bool catalog_init(struct event_catalog *catalog, const char *tables, GError **error)
{
    *catalog = (struct event_catalog){pmu_find("*"), event_table_load(tables, NULL, error)};
    return catalog->table != NULL;
}

void catalog_deinit(struct event_catalog *catalog)
{
    g_clear_pointer(&catalog->pmus, g_ptr_array_unref);
    g_clear_pointer(&catalog->table, event_table_destroy);
}

/* Other PMUs that serve some CPUs list them in `cpumask`. */
bool pmu_is_of_cores(const struct pmu *pmu)
{
    g_autofree char *cpus = pmu_read(pmu, "cpus");
    return cpus || !strcmp(pmu->name, "cpu");
}

GPtrArray *pmu_event_names(const struct pmu *pmu)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(pmu->folder, "events", NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    /* Files such as NAME.scale describe an event. */
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (!strchr(name, '.'))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, text_compare_pointed);
    return names;
}

static char *find_sysfs_event(const struct pmu *pmu, const char *name)
{
    g_autoptr(GPtrArray) names = pmu_event_names(pmu);
    for (guint at = 0; at < names->len; at++)
        if (!g_ascii_strcasecmp(name, names->pdata[at]))
            return g_strdup(names->pdata[at]);
    return NULL;
}

/* With a NULL `pmu`, on any. */
static const struct table_event *find_in_table(const struct event_table *table,
                                               const struct pmu *pmu, const char *name)
{
    for (guint at = 0; at < table->events->len; at++) {
        const struct table_event *event = event_table_at(table, at);
        if (!g_ascii_strcasecmp(name, event->name) &&
            (!pmu ||
             (event->unit ? !g_ascii_strcasecmp(event->unit, pmu->name) : pmu_is_of_cores(pmu))))
            return event;
    }
    return NULL;
}

/* rNNN, or r0xNNN. */
static bool parse_raw(const char *name, uint64_t *config)
{
    if (g_ascii_tolower(name[0]) != 'r')
        return false;
    const char *digits = g_ascii_strncasecmp(name + 1, "0x", 2) ? name + 1 : name + 3;
    return g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, config, NULL);
}

/* Applies a name that the PMU knows. `*known` says whether it does. */
static bool apply_name(const struct event_catalog *catalog, const char *name,
                       struct resolved_event *event, bool *known, GError **error)
{
    const struct pmu *pmu = event->pmu;
    const struct table_event *entry = find_in_table(catalog->table, pmu, name);
    g_autofree char *in_sysfs = find_sysfs_event(pmu, name);
    struct generic_event generic;
    uint64_t raw = 0;

    *known = true;
    if (pmu_is_of_cores(pmu) && generic_event_find(name, &generic) &&
        generic.type != PERF_TYPE_SOFTWARE) {
        /* Where cores differ, the high half says whose event is meant. */
        bool is_hybrid = g_str_has_prefix(pmu->name, "cpu_") ||
                         (pmu->cpus && pmu->cpus->len < (guint)sysconf(_SC_NPROCESSORS_ONLN));
        event->spelling = generic.name;
        event->attr.type = generic.type;
        event->attr.config =
            generic.config | (is_hybrid ? (uint64_t)pmu->type << HYBRID_PMU_SHIFT : 0);
        return true;
    }
    if (in_sysfs) {
        event->spelling = g_intern_string(in_sysfs);
        event->wants_precision |= !strcmp(in_sysfs, "mem-loads") || !strcmp(in_sysfs, "mem-stores");
        return pmu_encode(pmu, in_sysfs, &event->attr, error);
    }
    if (entry) {
        event->spelling = g_intern_string(entry->name);
        event->multiplier = entry->multiplier;
        event->wants_precision |= entry->wants_precision;
        return pmu_encode(pmu, entry->terms, &event->attr, error);
    }
    *known = pmu_is_of_cores(pmu) && !pmu_has_term(pmu, name) && parse_raw(name, &raw);
    if (*known)
        event->attr.config = raw;
    return true;
}

static bool apply_terms(const struct event_catalog *catalog, const char *terms,
                        struct resolved_event *event, GError **error)
{
    g_auto(GStrv) items = text_split_list(terms ?: "");
    /* Names come first wherever they stand, so that a term overrides what a name implies. */
    g_autoptr(GString) rest = g_string_new(NULL);
    for (GStrv item = items; *item; item++) {
        const char *name = g_str_has_prefix(*item, "event=") ? *item + strlen("event=") : *item;
        bool known = false;
        if (!apply_name(catalog, name, event, &known, error))
            return false;
        if (!known)
            g_string_append_printf(rest, "%s,", *item);
    }
    return pmu_encode(event->pmu, rest->str, &event->attr, error);
}

/* arm_spe stands for arm_spe_0, arm_spe_1..., and cpu for each kind of core. */
static bool names_pmu(const char *typed, const struct pmu *pmu)
{
    size_t length = strlen(typed);
    if (!g_ascii_strcasecmp(typed, "cpu"))
        return pmu_is_of_cores(pmu);
    return !g_ascii_strncasecmp(typed, pmu->name, length) &&
           (!pmu->name[length] ||
            (pmu->name[length] == '_' && g_ascii_isdigit(pmu->name[length + 1])));
}

static void add_names(GPtrArray *names, const struct event_table *table)
{
    for (guint at = 0; at < table->events->len; at++)
        g_ptr_array_add(names, g_strdup(event_table_at(table, at)->name));
}

static bool refuse_with_near_matches(const struct event_catalog *catalog,
                                     const struct event_table *power10, const char *name,
                                     GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct memory_alias *alias = memory_aliases; alias->name; alias++)
        g_ptr_array_add(names, g_strdup(alias->name));
    for (const struct generic_event *event = generic_events; event->name; event++)
        g_ptr_array_add(names, g_strdup(event->name));
    add_names(names, catalog->table);
    add_names(names, power10);
    for (guint at = 0; at < catalog->pmus->len; at++)
        g_ptr_array_extend_and_steal(names, pmu_event_names(catalog->pmus->pdata[at]));
    g_ptr_array_add(names, NULL);

    g_autofree char *near = text_near_matches(name, (const char *const *)names->pdata);
    if (near)
        return set_error(error, "unknown event; did you mean %s?", near);
    return set_error(error, "unknown event; memrec --list shows the names, and --events-dir adds a "
                            "vendor's");
}

static bool refuse(const struct event_catalog *catalog, const struct typed_event *typed,
                   GError **error)
{
    g_autoptr(event_table_t) power10 = event_table_load(NULL, arch_find("ppc64le"), NULL);
    const struct table_event *entry = find_in_table(catalog->table, NULL, typed->name);
    struct generic_event generic;
    uint64_t raw = 0;

    if (entry && entry->unit)
        return set_error(error, "it is an event of the unit %s, which cannot be sampled here",
                         entry->unit);
    if (!entry && find_in_table(power10, NULL, typed->name))
        return set_error(error, "it is an event of POWER10, and this machine has no such PMU");
    if (entry || generic_event_find(typed->name, &generic) || parse_raw(typed->name, &raw) ||
        !g_ascii_strcasecmp(typed->name, "cpu"))
        return set_error(error,
                         "this machine has no PMU, as is usual in a virtual machine; -t load "
                         "and -e page-faults need none");
    if (!g_ascii_strcasecmp(typed->name, "mem-loads") ||
        !g_ascii_strcasecmp(typed->name, "mem-stores"))
        return set_error(error, "this machine has no such event; -t load and -t store work on any");
    if (typed->terms && *typed->terms)
        return set_error(error, "this machine has no PMU or event '%s'; memrec --list shows them",
                         typed->name);
    return refuse_with_near_matches(catalog, power10, typed->name, error);
}

static bool resolve_on_pmus(const struct event_catalog *catalog, const struct typed_event *typed,
                            GArray *found, GError **error)
{
    for (guint at = 0; at < catalog->pmus->len; at++) {
        const struct pmu *pmu = catalog->pmus->pdata[at];
        struct resolved_event event = {pmu, {.type = pmu->type}, .multiplier = 1};
        bool known = typed->terms && names_pmu(typed->name, pmu);
        /* A name alone means the cores' event, even if a memory controller has one like it. */
        if (!known && pmu_is_of_cores(pmu) &&
            !apply_name(catalog, typed->name, &event, &known, error))
            return false;
        if (!known)
            continue;
        if (!apply_terms(catalog, typed->terms, &event, error))
            return false;
        g_array_append_val(found, event);
    }
    return found->len || refuse(catalog, typed, error);
}

GArray *event_resolve(const struct event_catalog *catalog, const struct typed_event *typed,
                      GError **error)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct resolved_event));
    struct resolved_event event = {.multiplier = 1};
    struct generic_event generic;

    if (typed->kind == TYPED_WATCHPOINT) {
        uint64_t usual = typed->watch.access == HW_BREAKPOINT_X ? sizeof(long) : WATCHED_BYTES;
        event.attr = (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                              .bp_type = typed->watch.access,
                                              .bp_addr = typed->watch.address,
                                              .bp_len = typed->watch.length ?: usual};
    } else if (generic_event_find(typed->name, &generic) && generic.type == PERF_TYPE_SOFTWARE) {
        if (typed->terms && *typed->terms) {
            set_error(error, "a software event takes only the terms period, freq and name");
            return NULL;
        }
        event.attr = (struct perf_event_attr){.type = generic.type, .config = generic.config};
        event.spelling = generic.name;
    } else {
        return resolve_on_pmus(catalog, typed, found, error) ? g_steal_pointer(&found) : NULL;
    }
    g_array_append_val(found, event);
    return g_steal_pointer(&found);
}
