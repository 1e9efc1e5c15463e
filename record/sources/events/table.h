/* Vendors' names for events, from files in the format of the kernel's pmu-events. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct table_event {
    const char *name;
    const char *topic;
    const char *description;
    const char *unit;     /* The PMU as the table names it; NULL for the core's. */
    const char *terms;    /* As for pmu_encode. */
    double multiplier;    /* What one count stands for. */
    bool wants_precision; /* It gives an address, or works at all, only if it is precise. */
};

struct event_table {
    GArray *events; /* struct table_event. A name may occur once for each kind of core. */
    GStringChunk *texts;
    GHashTable *standard; /* json_t by name: what ArchStdEvent refers to. */
};

struct event_table *event_table_create(void);
void event_table_destroy(struct event_table *table);
typedef struct event_table event_table_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_table_t, event_table_destroy)

static inline const struct table_event *event_table_at(const struct event_table *table, guint index)
{
    return &g_array_index(table->events, struct table_event, index);
}

/* Adds a file's events, under the topic that its name gives. */
bool event_table_add_file(struct event_table *table, const char *path, GError **error);

/* Reads a file of the architecture's standard events, for later files to refer to. */
bool event_table_add_standard(struct event_table *table, const char *path, GError **error);

void event_table_add_power10(struct event_table *table);
