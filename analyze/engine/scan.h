/* Reads samples: only the inputs that are asked for, and on several threads. */
#pragma once

#include "analyze/engine/field.h"

struct scan {
    unsigned inputs;
    const char *condition; /* The user's SQL, on the `samples` view; may be NULL. */
    /* These run on the worker's own thread. A worker meets its samples in the order of their ids.
     */
    void (*visit)(void *worker, const struct sample *sample);
    void (*finish)(void *worker); /* May be NULL. */
    const bool *stop;             /* May be NULL. A lone worker sets it to end the scan soon. */
    void *workers;                /* An array. A small recording leaves some without samples. */
    size_t worker_size;
    unsigned worker_count; /* From 1 to the number of the reader's connections. */
    uint32_t first_id;
    uint32_t end_id; /* 0 for no limit. */
    /* May be NULL. It sees each batch before `visit` does, to prefetch what that will need. */
    void (*foresee)(void *worker, const struct sample *samples, size_t count);
    /* May be NULL. The first worker gets the ticks, as from scan_ticks, before any sample. */
    void (*visit_tick)(void *worker, const struct sample *tick);
};

bool scan_samples(struct recording *recording, const struct scan *scan, GError **error);

/*
 * Gives the rows of raw_tick, in order, as samples without a latency. The id is the tick's own, and
 * is marked unknown, so that no field takes it for a sample's. Of `scan`, only `visit`, `foresee`
 * and the first worker count.
 */
bool scan_ticks(struct recording *recording, const struct scan *scan, GError **error);

/* From a sample's latency and period: its event's index and its sums. False if it has no event. */
static inline bool sample_sums(const struct recording *recording, const struct sample *sample,
                               uint32_t *event, struct sums *sums)
{
    uint64_t id = sample->inputs[INPUT_LATENCY].value;
    if (id >= recording->latencies.id_limit || !recording->brief_latencies[id].has_samples)
        return false;
    const struct brief_latency *latency = &recording->brief_latencies[id];
    *event = latency->event;
    *sums = latency_sums(&recording->events[latency->event], latency->weight, 1,
                         sample->inputs[INPUT_PERIOD].value);
    sums->probed = latency->is_probed;
    sums->timings = latency->is_new_timing;
    return true;
}
