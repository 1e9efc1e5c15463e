/*
 * What a perf.data file says beside its records: its events and its machine. A file has this in its
 * header and in feature sections; a pipe sends the same bytes as records.
 */
#pragma once /* Private to this folder. */

#include <glib.h>

#include "record/base/records/cursor.h"
#include "record/pipeline/samples/memory_nodes.h"
#include "record/pipeline/samples/pipeline.h"
#include "record/sources/perfdata/tracing_data.h"

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CPUID = 9,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_CACHE = 20,
    FEATURE_MEM_TOPOLOGY = 22,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_CPU_PMU_CAPS = 28,
    FEATURE_PMU_CAPS = 31,
};

struct file_event {
    struct perf_event_attr attr; /* In the host's byte order. */
    GArray *ids;                 /* uint64_t */
    char *name;                  /* NULL until the file names it. */
    uint32_t id;                 /* The pipeline's; 0 until it has been added there. */
};

struct file_binary {
    char *path;
    struct build_id build_id;
};

/* -1 where unknown. */
struct file_cpu {
    int32_t core;
    int32_t socket;
    int32_t node;
};

/* Any text may be NULL. */
struct description {
    GArray *events; /* struct file_event */
    uint64_t id_count;
    GArray *binaries; /* struct file_binary */
    GArray *cpus;     /* struct file_cpu, by number. */
    GArray *memory;   /* struct memory_run */
    uint64_t memory_block_size;
    GHashTable *pmu_names;        /* attr.type -> name */
    GHashTable *pmu_models;       /* name -> its caps/pmu_name */
    struct tracing_data *tracing; /* NULL if there is none. */
    char *hostname;
    char *kernel;
    char *arch;
    char *cpu_model;
    char *cpuid;
    char *command;
    uint32_t cache_line_size;  /* 0 if unknown. */
    uint64_t cache_bytes[3];   /* For data, from the first level; 0 if unknown. */
    uint64_t damaged_features; /* A bit for each enum feature. */
};

void description_init(struct description *description);
void description_deinit(struct description *description);

static inline struct file_event *description_event(const struct description *description,
                                                   unsigned index)
{
    return &g_array_index(description->events, struct file_event, index);
}

/* `attr` is a perf_event_attr of any version, and `ids` its array of ids. */
bool description_add_event(struct description *description, struct cursor attr, struct cursor ids,
                           GError **error);

/* The sysfs name of the event's PMU; NULL if the file does not say. */
const char *description_pmu(const struct description *description,
                            const struct perf_event_attr *attr);

/* Adds the event to the pipeline, with what its architecture makes of it. */
void description_declare_event(const struct description *description, struct file_event *event,
                               struct pipeline *pipeline);

/* Writes raw_cpu, raw_memory, and the meta keys about the machine. */
void description_write_machine(const struct description *description, struct writer *writer);

/* features.c. A feature that is not wanted is ignored, and a damaged one is noted and left out. */
bool feature_is_wanted(uint64_t feature);
void feature_parse(struct description *description, uint64_t feature, struct cursor bytes);
char *feature_list_damaged(const struct description *description); /* NULL if none is. */

/* event_name.c: what perf calls an event that its file does not name. */
char *event_default_name(const struct perf_event_attr *attr);
