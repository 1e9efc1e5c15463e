#include "record/sources/rings/aux_feed.h"

#include <string.h>

#include "record/base/kernel/kernel.h"
#include "record/sources/rings/counter_clock.h"
#include "record/sources/spe/spe.h"
#include "util/clock.h"
#include "util/text.h"

/*
 * The kernel publishes packets only when a page is full or their event stops, but they must be
 * merged in time order with maps and allocations. So an event that has published nothing for a
 * whole interval is restarted, and other records are held back by PACKET_DELAY_NS.
 */
enum {
    FLUSH_INTERVAL_NS = 150000000,
    PACKET_DELAY_NS = 3 * FLUSH_INTERVAL_NS,
    /* A restart interrupts every thread of the command, so many threads stretch the interval. */
    INTERVAL_PER_FLUSH_COST = 20,
};

#define FIRST_PID_NAMESPACE "pid:[4026531836]"

struct aux_record {
    struct perf_event_header header;
    uint64_t offset;
    uint64_t size;
    uint64_t flags;
};

/* What is known of one ring's area. */
struct area {
    struct spe_decoder *decoder; /* NULL if the ring has no area. */
    uint64_t offset;             /* Of the next byte. */
    GArray *breaks; /* uint64_t, ascending: offsets still to come at which a record is cut off. */
    bool is_stopped;
    bool has_shown; /* Packets have come since the last flush. */
};

/* What the last flush found of one descriptor. */
struct flush {
    uint64_t running_ns;
    bool was_stopped;
};

struct aux_feed {
    const struct descriptors *descriptors;
    struct area *areas; /* By ring. */
    guint count;
    bool any_stopped;
    bool is_used;
    struct counter_clock *clock;
    GArray *flushes; /* struct flush, by descriptor. */
    uint64_t next_flush_ns;
};

static uint64_t time_of_ticks(void *clock, uint64_t ticks)
{
    return counter_clock_time(clock, ticks);
}

/* Packets carry the host's thread ids, which mean nothing in a container. */
static bool is_in_pid_namespace(void)
{
    g_autofree char *path = g_strconcat(kernel_root(), "/proc/self/ns/pid", NULL);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name && strcmp(name, FIRST_PID_NAMESPACE) != 0;
}

static void start_area(struct area *area, const struct ring *ring, uint32_t event_id,
                       uint64_t period, struct counter_clock *clock, struct stream *stream)
{
    g_autofree char *midr = text_read_file(
        "%s/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", kernel_root(), ring->cpu);
    struct spe_settings settings = {.event = event_id,
                                    .cpu = ring->cpu,
                                    .tid = RECORD_UNKNOWN,
                                    .period = period,
                                    .midr = midr ? g_ascii_strtoull(midr, NULL, 16) : 0,
                                    .ignores_thread_ids = is_in_pid_namespace(),
                                    .time_of = time_of_ticks,
                                    .clock = clock};
    area->breaks = g_array_new(false, false, sizeof(uint64_t));
    area->decoder = spe_decoder_create(&settings, stream);
}

struct aux_feed *aux_feed_create(const struct descriptors *descriptors)
{
    struct aux_feed *feed = g_new0(struct aux_feed, 1);
    *feed = (struct aux_feed){descriptors, g_new0(struct area, MOST_RINGS),
                              .clock = counter_clock_create(),
                              .flushes = g_array_new(false, true, sizeof(struct flush))};
    return feed;
}

void aux_feed_adopt(struct aux_feed *feed, const struct ring_set *rings, const uint32_t *event_ids,
                    struct stream *stream)
{
    const struct descriptors *descriptors = feed->descriptors;
    feed->count = rings->count;
    g_array_set_size(feed->flushes, descriptors->all->len);
    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        const struct planned_event *event = descriptor_event(descriptors, descriptor);
        struct area *area = &feed->areas[descriptor->ring];
        feed->is_used |= event->uses_aux;
        if (event->uses_aux && !area->decoder)
            start_area(area, &rings->rings[descriptor->ring], event_ids[descriptor->planned],
                       event->attr.sample_period, feed->clock, stream);
    }
}

void aux_feed_destroy(struct aux_feed *feed)
{
    for (guint at = 0; at < feed->count; at++) {
        g_clear_pointer(&feed->areas[at].decoder, spe_decoder_destroy);
        g_clear_pointer(&feed->areas[at].breaks, g_array_unref);
    }
    counter_clock_destroy(feed->clock);
    g_array_unref(feed->flushes);
    g_free(feed->areas);
    g_free(feed);
}

void aux_feed_record(struct aux_feed *feed, uint32_t ring, const struct perf_event_header *header)
{
    const struct aux_record *record = (const struct aux_record *)header;
    struct area *area = &feed->areas[ring];
    uint64_t end = record->offset + record->size;

    area->has_shown = true;
    if (record->flags & PERF_AUX_FLAG_PARTIAL)
        g_array_append_val(area->breaks, end);
    if (record->flags & PERF_AUX_FLAG_TRUNCATED)
        area->is_stopped = feed->any_stopped = true;
}

void aux_feed_chunk(struct aux_feed *feed, const struct chunk *chunk)
{
    struct area *area = &feed->areas[chunk->ring];
    uint64_t start = area->offset, end = start + chunk->size;
    guint passed = 0;

    for (; passed < area->breaks->len && g_array_index(area->breaks, uint64_t, passed) <= end;
         passed++) {
        uint64_t cut = MAX(g_array_index(area->breaks, uint64_t, passed), area->offset);
        spe_decoder_feed(area->decoder, chunk->bytes + (area->offset - start), cut - area->offset);
        spe_decoder_restart(area->decoder);
        area->offset = cut;
    }
    g_array_remove_range(area->breaks, 0, passed);
    spe_decoder_feed(area->decoder, chunk->bytes + (area->offset - start), end - area->offset);
    area->offset = end;

    /* An event that finds the area full when its thread starts to run is disabled in silence. */
    if (chunk->was_full)
        area->is_stopped = feed->any_stopped = true;
}

static void enable_stopped_events(struct aux_feed *feed)
{
    for (guint at = 0; at < feed->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
        if (feed->areas[descriptor->ring].is_stopped &&
            descriptor_event(feed->descriptors, descriptor)->uses_aux)
            descriptors_restart(feed->descriptors, descriptor, false);
    }
    for (guint at = 0; at < feed->count; at++)
        feed->areas[at].is_stopped = false;
    feed->any_stopped = false;
}

static void flush_if_quiet(struct aux_feed *feed, const struct descriptor *descriptor,
                           struct flush *last)
{
    uint64_t running_ns = feed->areas[descriptor->ring].has_shown
                              ? last->running_ns
                              : descriptor_read(descriptor).running_ns;
    bool is_due = running_ns != last->running_ns;
    /* A thread that was created during the last stop may have inherited it. */
    if (is_due || last->was_stopped)
        descriptors_restart(feed->descriptors, descriptor, is_due);
    *last = (struct flush){running_ns, is_due};
}

static void flush_quiet_events(struct aux_feed *feed)
{
    uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (guint at = 0; at < feed->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(feed->descriptors, at);
        if (descriptor_event(feed->descriptors, descriptor)->uses_aux)
            flush_if_quiet(feed, descriptor, &g_array_index(feed->flushes, struct flush, at));
    }
    for (guint at = 0; at < feed->count; at++)
        feed->areas[at].has_shown = false;
    cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns;
    feed->next_flush_ns =
        clock_ns(CLOCK_MONOTONIC) + MAX(FLUSH_INTERVAL_NS, INTERVAL_PER_FLUSH_COST * cost_ns);
}

uint64_t aux_feed_end_round(struct aux_feed *feed)
{
    if (!feed->is_used)
        return 0;
    counter_clock_compare(feed->clock);
    if (feed->any_stopped)
        enable_stopped_events(feed);
    if (clock_ns(CLOCK_MONOTONIC) >= feed->next_flush_ns)
        flush_quiet_events(feed);
    return PACKET_DELAY_NS;
}
