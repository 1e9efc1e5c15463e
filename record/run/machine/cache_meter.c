#include "record/run/machine/cache_meter.h"

#include <stdatomic.h>

#include "record/run/machine/cache_costs.h"

enum {
    MEASURE_AFTER_US = 200000
};

struct cache_meter {
    struct companion companion;
    const GArray *cpus;
    struct writer *writer;
    struct caches caches;
    int64_t due_us;
    GThread *thread;
    struct cache_costs costs; /* The thread's until `is_measured`. */
    atomic_bool is_measured;
};

static void *measure(void *pointer)
{
    struct cache_meter *meter = pointer;
    meter->costs = cache_costs_measure(&meter->caches);
    meter->is_measured = true;
    return NULL;
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct cache_meter *meter = (struct cache_meter *)self;
    meter->writer = pipeline_writer(pipeline);
    meter->due_us = g_get_monotonic_time() + MEASURE_AFTER_US;
    meter->caches = caches_read(meter->cpus);
    caches_describe(&meter->caches, meter->writer);
    cache_costs_describe(&meter->costs, meter->writer);
}

static void store_costs(struct companion *self)
{
    struct cache_meter *meter = (struct cache_meter *)self;
    if (!meter->thread)
        return;
    g_thread_join(g_steal_pointer(&meter->thread));
    cache_costs_describe(&meter->costs, meter->writer);
}

static void before_round(struct companion *self)
{
    struct cache_meter *meter = (struct cache_meter *)self;
    if (meter->is_measured)
        store_costs(self);
    else if (!meter->thread && g_get_monotonic_time() >= meter->due_us)
        meter->thread = g_thread_new("memrec-caches", measure, meter);
}

static void destroy(struct companion *self)
{
    struct cache_meter *meter = (struct cache_meter *)self;
    if (meter->thread)
        g_thread_join(meter->thread);
    g_free(meter);
}

struct companion *cache_meter_create(const GArray *cpus)
{
    struct cache_meter *meter = g_new0(struct cache_meter, 1);
    meter->companion = (struct companion){.started = started,
                                          .before_round = before_round,
                                          .finished = store_costs,
                                          .destroy = destroy};
    meter->cpus = cpus;
    return &meter->companion;
}
