/* Finds what a typed event is on this machine: which PMU counts it, and with which configuration.
 */
#pragma once

#include "record/base/kernel/pmu.h"
#include "record/sources/events/syntax.h"
#include "record/sources/events/table.h"

struct event_catalog {
    GPtrArray *pmus; /* struct pmu: all that sysfs shows. */
    struct event_table *table;
};

struct resolved_event {
    const struct pmu *pmu;       /* NULL for software events and watchpoints. */
    struct perf_event_attr attr; /* Its type, and its configuration or watched address. */
    double multiplier;
    bool wants_precision;
    const char *spelling; /* Interned: the name as its table or driver writes it; may be NULL. */
};

/* `tables` is as for event_table_load. Call catalog_deinit even after a failure. */
bool catalog_init(struct event_catalog *catalog, const char *tables, GError **error);
void catalog_deinit(struct event_catalog *catalog);

/* Whether it is the PMU of the cores, or of one kind of core. */
bool pmu_is_of_cores(const struct pmu *pmu);

/* The names (char *) of the events that sysfs gives it, sorted. */
GPtrArray *pmu_event_names(const struct pmu *pmu);

/* Returns struct resolved_event: one for each PMU that has the event, and at least one. */
GArray *event_resolve(const struct event_catalog *catalog, const struct typed_event *typed,
                      GError **error);
