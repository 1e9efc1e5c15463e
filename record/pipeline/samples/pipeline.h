/*
 * The one path from decoded records, in time order, to rows of a recording: it follows processes,
 * lets refiners work on each sample, names it, and interns it. All calls come from one thread.
 */
#pragma once

#include <glib.h>

#include "arch/arch.h"
#include "record/base/process/process.h"
#include "record/base/records/record.h"
#include "record/base/records/tracepoint.h"
#include "record/symbols/names/names.h"
#include "schema/format.h"
#include "schema/writer.h"

enum fault_edge {
    FAULT_NONE,
    FAULT_STARTS,
    FAULT_ENDS,
};

struct event_spec {
    const char *name;
    const char *pmu;
    struct event_traits traits;
    /* The sampled registers to store. The timer samples others for its own use. */
    uint64_t stored_intr_regs;
    uint64_t stored_user_regs;
    /* Filters that the hardware does not apply itself; 0 keeps everything. */
    unsigned keep_ops;   /* A mask of enum access_op. */
    unsigned keep_modes; /* Bit n keeps enum cpu_mode n. */
    uint64_t keep_weights_from;
    double multiplier; /* How many occurrences one count stands for; 0 for 1. */
    struct tracepoint tracepoint;
    /* Its ticks all go to raw_tick, under event 0. It is in no list of events and in no total. */
    bool is_side_ticks;
    /* It samples any thread. Those that no record has told of are not even counted. */
    bool samples_others;
    /* Its samples go to raw_fault. It too is in no list and in no total. */
    enum fault_edge fault_edge;
    bool
        unwinds_fully; /* The user callers are to come from the stack's copy, not from the chain. */
};

static inline bool is_side_event(const struct event_spec *spec)
{
    return spec->is_side_ticks || spec->fault_edge;
}

struct named_sample;

/*
 * A step of the pipeline that a feature adds. Embed it in the feature's own state. Any hook may be
 * NULL. A sample meets `consume`, `refine` and `annotate` in that order.
 */
struct refiner {
    /* For each event that is added after the refiner. */
    void (*event_added)(struct refiner *self, uint32_t id, const struct event_spec *event);
    /* True for a record, other than a sample, that is to be as if it had not come. */
    bool (*ignores)(struct refiner *self, const struct record *record);
    /* Before any record is applied, with its time. */
    void (*reach)(struct refiner *self, uint64_t time);
    /* Sees each record that is no sample once it is applied. `process` may be NULL. */
    void (*observe)(struct refiner *self, const struct record *record, struct process *process);
    /* Sees each sample before any filter. True if it has stored it and no sample row is wanted. */
    bool (*consume)(struct refiner *self, const struct event_spec *event,
                    const struct record *record, struct thread *thread);
    /* False for a thread that is not the target's, whose samples are dropped and counted. */
    bool (*admits)(struct refiner *self, const struct record *record, const struct thread *thread);
    /* May change the sample's ip and measurement. Any reason but SKIP_NONE drops and counts it. */
    enum skip_reason (*refine)(struct refiner *self, const struct event_spec *event,
                               struct record *record, struct thread *thread);
    /* Adds ids to a sample that is about to be stored. */
    void (*annotate)(struct refiner *self, struct named_sample *sample);
    /* See pipeline_find_object. */
    struct object (*find_object)(struct refiner *self, uint32_t pid, uint64_t address,
                                 uint64_t time);
    /* Queues the rows that the coming commit must hold. */
    void (*before_commit)(struct refiner *self);
    /* See pipeline_end_file and pipeline_begin_file. */
    void (*file_ends)(struct refiner *self);
    void (*file_begins)(struct refiner *self);
};

struct pipeline_settings {
    const struct name_settings *names;
    bool live;
    enum sample_detail detail;
};

/* The architecture is the host's until pipeline_set_arch. The writer stays the caller's. */
struct pipeline *pipeline_create(struct writer *writer, const struct pipeline_settings *settings);
void pipeline_destroy(struct pipeline *pipeline);

/* `name` as the machine gave it. Call it before the first event is added. */
void pipeline_set_arch(struct pipeline *pipeline, const char *name);

const struct arch *pipeline_arch(const struct pipeline *pipeline);
struct writer *pipeline_writer(const struct pipeline *pipeline);
struct names *pipeline_names(const struct pipeline *pipeline);
struct process_table *pipeline_processes(const struct pipeline *pipeline);

/* Returns the event's id, from 1. The spec is copied. */
uint32_t pipeline_add_event(struct pipeline *pipeline, const struct event_spec *spec);

/* The first event of that name; 0 if there is none. */
uint32_t pipeline_find_event(const struct pipeline *pipeline, const char *name);

/* Sets raw_event.scale, to `scale` times the event's multiplier. */
void pipeline_scale_event(struct pipeline *pipeline, uint32_t event, double scale);

/* Sets the event's `samples_others` from now on. */
void pipeline_expect_others(struct pipeline *pipeline, uint32_t event);

/* Refiners run in the order added, after arch->interpret and before the event's filters. */
void pipeline_add_refiner(struct pipeline *pipeline, struct refiner *refiner);

/* For a filter that must see a tick before the timer drops it for another reason. */
void pipeline_prepend_refiner(struct pipeline *pipeline, struct refiner *refiner);

/* pipeline_add_refiner, for a refiner that the pipeline is to destroy with itself. */
void pipeline_adopt_refiner(struct pipeline *pipeline, struct refiner *refiner,
                            void (*destroy)(struct refiner *self));

/* The thread's id in raw_thread, where it gets a row if it has none. */
uint32_t pipeline_thread_id(struct pipeline *pipeline, struct thread *thread);

/* The allocation around an address, at a time that is not before the last record's. */
struct object pipeline_find_object(struct pipeline *pipeline, uint32_t pid, uint64_t address,
                                   uint64_t time);

/* A hint, as for names_expect_code. */
void pipeline_expect(struct pipeline *pipeline, enum cpu_mode mode, uint64_t ip);

/* May change the record. */
void pipeline_push(struct pipeline *pipeline, struct record *record);

/* Whether so many sampled page faults have had no end that the events must be out of step. */
bool pipeline_lacks_fault_ends(const struct pipeline *pipeline);

/* Commits all that was pushed, with its totals and counts. */
void pipeline_commit(struct pipeline *pipeline);

/* The last commit of a file, when the run is to go on in another. */
void pipeline_end_file(struct pipeline *pipeline);

/* The writer has moved to a file that carry_names filled: counts and samples' ids start again. */
void pipeline_begin_file(struct pipeline *pipeline);

struct pipeline_counts {
    uint64_t samples;
    uint64_t skipped[SKIP_REASONS];
    uint64_t ticked_ns; /* Of one event: the time that its ticks stand for, skipped or not. */
};

/* Of one event or, for 0, of all. */
struct pipeline_counts pipeline_counts(const struct pipeline *pipeline, uint32_t event);
