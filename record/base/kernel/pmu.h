/* A PMU as sysfs describes it: its type, its CPUs, its named events and where their terms go. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct pmu {
    const char *name;  /* Interned. */
    const char *model; /* Interned: caps/pmu_name, or NULL. */
    char *folder;
    uint32_t type;
    GArray *cpus; /* uint32_t, ascending; NULL if it serves every CPU. */
};

/* The PMUs (struct pmu *) whose names match a pattern with * and ?, in order of name. */
GPtrArray *pmu_find(const char *pattern);

/* The trimmed contents of a file such as "caps/ldlat"; NULL if there is none. */
char *pmu_read(const struct pmu *pmu, const char *file);

bool pmu_has_event(const struct pmu *pmu, const char *name);
bool pmu_has_term(const struct pmu *pmu, const char *name);

/*
 * Writes comma-separated terms into the attribute's config words, a later one over an earlier.
 * A term is NAME=NUMBER, NAME alone for 1, or the name of one of the PMU's events.
 */
bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr,
                GError **error);
