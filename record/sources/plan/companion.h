/* Something that runs beside a live recording, such as the latency probe. Any hook may be NULL. */
#pragma once

#include "record/pipeline/stream/stream.h"
#include "record/sources/plan/plan.h"

struct companion {
    /* For each descriptor of a ROLE_SAMPLES event, before it is enabled or inherited. */
    void (*opened)(struct companion *self, const struct planned_event *event, int fd);
    /* Sampling has begun and no record has been handled yet. The timer's refiner is in place. */
    void (*started)(struct companion *self, struct pipeline *pipeline, struct stream *stream);
    /* Before each round of records is released to the pipeline, the last included. */
    void (*before_round)(struct companion *self);
    /* After each round: the records up to `settled_time` (CLOCK_MONOTONIC) have been released. */
    void (*after_round)(struct companion *self, uint64_t settled_time);
    /* The CPUs' clocks are about to take over from the threads', and tick in other programs too. */
    void (*hands_over)(struct companion *self);
    /* After the last record, and before the last commit. */
    void (*finished)(struct companion *self);
    void (*destroy)(struct companion *self);
};
