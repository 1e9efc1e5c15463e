#include "record/sources/rings/feed.h"

#include <string.h>
#include <time.h>

#include "record/sources/rings/aux_feed.h"
#include "record/sources/rings/running.h"
#include "util/numbers.h"

/* Reading /proc again is slow, and would only make an overloaded recorder lose more. */
enum {
    REREAD_INTERVAL_US = 250000,
    SPARE_START_INTERVAL_US = 10000000,
    /* It learns of a map only after the fact. */
    STAND_IN_LAG_NS = 50000000,
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id;
    uint64_t count;
};

/* What a ring's own records say of its losses. */
struct ring_losses {
    int64_t unclaimed; /* Reported by LOST records, and not yet counted for an event. */
    bool may_be_more;  /* Its last chunk was so large that a record may not have fitted after it. */
};

struct feed {
    const struct descriptors *descriptors;
    const struct ring_set *rings;
    const struct target *target;
    struct pipeline *pipeline;
    struct stream *stream;
    struct aux_feed *aux;
    uint32_t *event_ids;      /* By planned event. */
    GHashTable *by_kernel_id; /* The pipeline's id of each descriptor's event. */
    GArray *counted_losses;   /* uint64_t, by descriptor. */
    uint64_t *ring_times;     /* By ring: the time of its last record before any loss. */
    bool *overflowed;         /* By ring, in this round. */
    struct ring_losses *ring_losses;
    uint64_t newest_time;
    bool maps_are_stale;
    int64_t next_reread_us;
    int64_t next_spare_start_us;
};

static const struct planned_event *planned_at(const struct feed *feed, guint planned)
{
    return &g_array_index(feed->descriptors->plan->events, struct planned_event, planned);
}

static uint32_t declare_event(struct feed *feed, guint planned)
{
    const struct planned_event *event = planned_at(feed, planned);
    if (event->role != ROLE_SAMPLES && !is_side_event(&event->spec))
        return 0;
    for (guint earlier = 0; earlier < planned; earlier++)
        if (feed->event_ids[earlier] && planned_at(feed, earlier)->spec.name == event->spec.name)
            return feed->event_ids[earlier];
    return pipeline_add_event(feed->pipeline, &event->spec);
}

static void describe_processes(const struct feed *feed, uint64_t time)
{
    g_autoptr(GArray) processes = target_processes(feed->target);
    running_describe(processes, feed->stream, time);
}

static void adopt_descriptors(struct feed *feed)
{
    for (guint at = feed->counted_losses->len; at < feed->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
        stream_add_id(feed->stream, descriptor->planned, descriptor->id);
        g_hash_table_insert(feed->by_kernel_id, g_memdup2(&descriptor->id, sizeof(descriptor->id)),
                            GUINT_TO_POINTER(feed->event_ids[descriptor->planned]));
    }
    g_array_set_size(feed->counted_losses, feed->descriptors->all->len);
    aux_feed_adopt(feed->aux, feed->rings, feed->event_ids, feed->stream);
}

struct feed *feed_create(const struct descriptors *descriptors, const struct ring_set *rings,
                         const struct target *target, struct pipeline *pipeline,
                         struct stream *stream)
{
    guint planned_count = descriptors->plan->events->len;
    struct feed *feed = g_new0(struct feed, 1);
    *feed = (struct feed){
        .descriptors = descriptors,
        .rings = rings,
        .target = target,
        .pipeline = pipeline,
        .stream = stream,
        .event_ids = g_new0(uint32_t, planned_count),
        .by_kernel_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .counted_losses = g_array_new(false, true, sizeof(uint64_t)),
        .ring_times = g_new0(uint64_t, MOST_RINGS),
        .overflowed = g_new0(bool, MOST_RINGS),
        .ring_losses = g_new0(struct ring_losses, MOST_RINGS),
    };
    /* So layouts are numbered as the planned events are. */
    for (guint planned = 0; planned < planned_count; planned++) {
        feed->event_ids[planned] = declare_event(feed, planned);
        stream_add_layout(stream, &planned_at(feed, planned)->attr, feed->event_ids[planned]);
    }
    feed->aux = aux_feed_create(descriptors);
    adopt_descriptors(feed);
    if (target->kind != TARGET_COMMAND)
        describe_processes(feed, 0);
    return feed;
}

void feed_adopt_cpus(struct feed *feed)
{
    adopt_descriptors(feed);
    feed->maps_are_stale = true;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    aux_feed_destroy(feed->aux);
    g_free(feed->event_ids);
    g_hash_table_unref(feed->by_kernel_id);
    g_array_unref(feed->counted_losses);
    g_free(feed->ring_times);
    g_free(feed->overflowed);
    g_free(feed->ring_losses);
    g_free(feed);
}

static uint32_t event_of_kernel_id(const struct feed *feed, uint64_t id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(feed->by_kernel_id, &id));
}

static void count_skipped(const struct feed *feed, uint32_t event, enum skip_reason reason,
                          uint64_t count)
{
    pipeline_push(
        feed->pipeline,
        &(struct record){.kind = RECORD_SKIPPED, .event = event, .skipped = {reason, count}});
}

static void count_lost(const struct feed *feed, uint32_t event, uint64_t count)
{
    count_skipped(feed, event, SKIP_LOST, count);
}

static void doubt_maps(struct feed *feed, uint32_t ring)
{
    stream_push_decoded(feed->stream, &(struct record){.kind = RECORD_MAPS_LOST,
                                                       .pid = RECORD_UNKNOWN,
                                                       .tid = RECORD_UNKNOWN,
                                                       .cpu = RECORD_UNKNOWN,
                                                       .time = feed->ring_times[ring]});
    feed->maps_are_stale = true;
}

/* A LOST record does not say whose records were lost. Only old kernels have nothing better. */
static void take_lost_record(struct feed *feed, uint32_t ring, const struct lost_record *lost)
{
    feed->overflowed[ring] = true;
    feed->ring_losses[ring].unclaimed += (int64_t)lost->count;
    if (feed->rings->counts_losses)
        return;
    const struct plan *plan = feed->descriptors->plan;
    uint32_t event = event_of_kernel_id(feed, lost->id);
    /* It comes with whichever record next fits, and few of those before it were of a side event. */
    for (guint at = 0; at < plan->events->len; at++)
        if (event == feed->event_ids[at] && is_side_event(&plan_event(plan, at)->spec))
            event = 0;
    count_lost(feed, event, lost->count);
    doubt_maps(feed, ring);
}

bool feed_chunk(struct feed *feed, const struct chunk *chunk, GError **error)
{
    if (chunk->is_aux) {
        aux_feed_chunk(feed->aux, chunk);
        return true;
    }
    for (size_t at = 0; at < chunk->size;) {
        const struct perf_event_header *header = (const void *)(chunk->bytes + at);
        at += header->size;
        if (header->type == PERF_RECORD_AUX)
            aux_feed_record(feed->aux, chunk->ring, header);
        if (header->type == PERF_RECORD_LOST) {
            take_lost_record(feed, chunk->ring, (const struct lost_record *)header);
        } else if (header->type == RECORD_TYPE_DROPPED) {
            count_lost(feed, event_of_kernel_id(feed, *(const uint64_t *)(header + 1)), 1);
        } else if (stream_push(feed->stream, header, header->size, error)) {
            uint64_t time = stream_last_time(feed->stream);
            feed->newest_time = MAX(feed->newest_time, time);
            if (!feed->overflowed[chunk->ring])
                feed->ring_times[chunk->ring] = time;
        } else {
            return false;
        }
    }
    feed->overflowed[chunk->ring] |= chunk->was_full;
    feed->ring_losses[chunk->ring].may_be_more =
        chunk->size + UINT16_MAX > feed->rings->rings[chunk->ring].size;
    return true;
}

/*
 * The kernel adds more to an event's `lost` than what a full ring refused. POWER's driver adds the
 * samples that it drops for being no access, and newer kernels add the ticks that they skip.
 */
static enum skip_reason reason_for_other_losses(const struct planned_event *event)
{
    enum sample_source source = event->spec.traits.source;
    return source == SOURCE_POWER           ? SKIP_NO_ACCESS
           : source_abilities[source].ticks ? SKIP_LATE
                                            : SKIP_NONE;
}

/* Losses that the ring has not reported by the end are of the other kind. */
static void count_new_losses(struct feed *feed, guint index, uint64_t lost, bool is_last)
{
    const struct descriptor *descriptor = descriptor_at(feed->descriptors, index);
    struct ring_losses *ring = &feed->ring_losses[descriptor->ring];
    uint64_t *counted = &g_array_index(feed->counted_losses, uint64_t, index);
    enum skip_reason other = reason_for_other_losses(planned_at(feed, descriptor->planned));
    if (other && !(is_last && ring->may_be_more)) {
        uint64_t overflow = MIN(lost, *counted + MAX(ring->unclaimed, 0));
        if (is_last && lost > overflow)
            count_skipped(feed, feed->event_ids[descriptor->planned], other, lost - overflow);
        lost = overflow;
    }
    if (lost <= *counted)
        return;
    ring->unclaimed -= (int64_t)(lost - *counted);
    if (planned_at(feed, descriptor->planned)->role == ROLE_TRACKING)
        doubt_maps(feed, descriptor->ring);
    else
        count_lost(feed, feed->event_ids[descriptor->planned], lost - *counted);
    *counted = lost;
}

/* In the events' clock. The kernel's default clock cannot be read from here. */
static uint64_t present_time(const struct feed *feed)
{
    const struct perf_event_attr *attr = &planned_at(feed, 0)->attr;
    struct timespec now;
    if (!attr->use_clockid || clock_gettime(attr->clockid, &now) != 0)
        return feed->newest_time;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* A pause turns them off again, so this is repeated, but rarely: it interrupts the target. */
static void start_spare_events(struct feed *feed)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us < feed->next_spare_start_us)
        return;
    feed->next_spare_start_us = now_us + SPARE_START_INTERVAL_US;
    for (guint at = 0; at < feed->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
        if (descriptor_event(feed->descriptors, descriptor)->is_spare)
            descriptors_restart(feed->descriptors, descriptor, false);
    }
}

uint64_t feed_end_round(struct feed *feed)
{
    if (pipeline_lacks_fault_ends(feed->pipeline))
        start_spare_events(feed);
    if (memchr(feed->overflowed, true, feed->rings->count)) {
        for (guint at = 0; at < feed->descriptors->all->len; at++) {
            const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
            if (feed->overflowed[descriptor->ring])
                count_new_losses(feed, at, descriptor_read(descriptor).lost, false);
        }
        memset(feed->overflowed, 0, feed->rings->count);
    }
    if (feed->maps_are_stale && g_get_monotonic_time() >= feed->next_reread_us) {
        describe_processes(feed, present_time(feed));
        feed->maps_are_stale = false;
        feed->next_reread_us = g_get_monotonic_time() + REREAD_INTERVAL_US;
    }
    return feed->descriptors->stand_in ? STAND_IN_LAG_NS : aux_feed_end_round(feed->aux);
}

struct event_times {
    uint64_t wanted_ns;
    uint64_t running_ns;
};

/*
 * The kernel's time_enabled for a thread's event on one CPU includes its time on other CPUs. The
 * stopwatch, which is never multiplexed, gives the time that an event should have run.
 */
void feed_finish(struct feed *feed)
{
    guint planned_count = feed->descriptors->plan->events->len;
    g_autofree struct event_times *times = g_new0(struct event_times, planned_count);
    uint64_t tracked_ns = 0;

    for (guint at = 0; at < feed->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
        struct descriptor_counts counts = descriptor_read(descriptor);
        count_new_losses(feed, at, counts.lost, true);
        if (descriptor->planned == feed->descriptors->plan->stopwatch)
            tracked_ns = counts.running_ns;
        times[descriptor->planned].wanted_ns +=
            feed->target->kind == TARGET_CGROUP ? counts.enabled_ns : tracked_ns;
        times[descriptor->planned].running_ns += counts.running_ns;
    }
    for (guint planned = 0; planned < planned_count; planned++) {
        double wanted = (double)times[planned].wanted_ns,
               running = (double)times[planned].running_ns;
        uint32_t type = planned_at(feed, planned)->attr.type;
        bool is_software = type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT;
        /* The events are switched one after another, so a small difference means nothing. */
        if (feed->event_ids[planned] && !is_software && running > 0 && wanted > 1.01 * running)
            pipeline_scale_event(feed->pipeline, feed->event_ids[planned], wanted / running);
    }
}
