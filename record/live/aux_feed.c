#include "record/live/aux_feed.h"

#include <sys/ioctl.h>

#include "record/live/kernel.h"
#include "record/spe/spe.h"
#include "util/text.h"

/*
 * Packets show only when a page of them is full or their thread stops running, and must meet the
 * maps of their own time. Forcing them out would interrupt every thread once for each CPU.
 */
enum {
    PACKET_DELAY_US = 400000
};

struct aux_record {
    struct perf_event_header header;
    uint64_t offset;
    uint64_t size;
    uint64_t flags;
};

/* What is known of one ring's area. */
struct area {
    struct spe_decoder *decoder; /* NULL if the ring has no area. */
    struct spe_clock clock;
    uint64_t offset; /* Of the next byte. */
    GArray *breaks;  /* uint64_t, ascending: offsets still to come at which a record is cut off. */
    bool is_stopped;
};

struct aux_feed {
    const struct descriptors *descriptors;
    struct area *areas; /* By ring. */
    guint count;
    bool any_stopped;
    bool is_used;
    int64_t next_release_us;
};

static struct spe_clock read_clock(const volatile struct perf_event_mmap_page *page)
{
    struct spe_clock clock;
    uint32_t sequence;
    do {
        sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        clock = (struct spe_clock){.shift = page->time_shift,
                                   .mult = page->cap_user_time_zero ? page->time_mult : 0,
                                   .zero = page->time_zero,
                                   .cycles = page->time_cycles,
                                   .mask = page->time_mask,
                                   .is_short = page->cap_user_time_short};
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (page->lock != sequence);
    return clock;
}

static void start_area(struct area *area, const struct ring *ring, uint32_t event_id,
                       uint64_t period, struct stream *stream)
{
    g_autofree char *midr = text_read_file(
        "%s/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", kernel_root(), ring->cpu);
    struct spe_settings settings = {.event = event_id,
                                    .cpu = ring->cpu,
                                    .tid = RECORD_UNKNOWN,
                                    .period = period,
                                    .midr = midr ? g_ascii_strtoull(midr, NULL, 16) : 0,
                                    .clock = &area->clock};
    area->clock = read_clock(ring->control);
    area->breaks = g_array_new(false, false, sizeof(uint64_t));
    area->decoder = spe_decoder_create(&settings, stream);
}

struct aux_feed *aux_feed_create(const struct descriptors *descriptors,
                                 const struct ring_set *rings, const uint32_t *event_ids,
                                 struct stream *stream)
{
    struct aux_feed *feed = g_new0(struct aux_feed, 1);
    *feed =
        (struct aux_feed){descriptors, g_new0(struct area, rings->count), .count = rings->count};

    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        const struct planned_event *event = descriptor_event(descriptors, descriptor);
        struct area *area = &feed->areas[descriptor->ring];
        feed->is_used |= event->uses_aux;
        if (event->uses_aux && !area->decoder)
            start_area(area, &rings->rings[descriptor->ring], event_ids[descriptor->planned],
                       event->attr.sample_period, stream);
    }
    return feed;
}

void aux_feed_destroy(struct aux_feed *feed)
{
    for (guint at = 0; at < feed->count; at++) {
        g_clear_pointer(&feed->areas[at].decoder, spe_decoder_destroy);
        g_clear_pointer(&feed->areas[at].breaks, g_array_unref);
    }
    g_free(feed->areas);
    g_free(feed);
}

void aux_feed_record(struct aux_feed *feed, uint32_t ring, const struct perf_event_header *header)
{
    const struct aux_record *record = (const struct aux_record *)header;
    struct area *area = &feed->areas[ring];
    uint64_t end = record->offset + record->size;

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
            descriptor_event(feed->descriptors, descriptor)->uses_aux &&
            !feed->descriptors->is_paused[descriptor->planned])
            kernel_perf_ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    for (guint at = 0; at < feed->count; at++)
        feed->areas[at].is_stopped = false;
    feed->any_stopped = false;
}

bool aux_feed_end_round(struct aux_feed *feed)
{
    if (!feed->is_used)
        return true;
    if (feed->any_stopped)
        enable_stopped_events(feed);
    int64_t now_us = g_get_monotonic_time();
    if (now_us < feed->next_release_us)
        return false;
    feed->next_release_us = now_us + PACKET_DELAY_US;
    return true;
}
