/* The kernel's side of the rings, and the layout of the records in them. */
#include <string.h>
#include <sys/eventfd.h>

#include "tests/fake_kernel/fake.h"

enum {
    PATIENCE_US = 60 * G_USEC_PER_SEC,
    POLL_US = 1000,
    SIER_BIT = 43,
};

static void put_if(GByteArray *record, bool wanted, uint64_t word)
{
    if (wanted)
        g_byte_array_append(record, (const uint8_t *)&word, sizeof word);
}

static GByteArray *begin(struct perf_event_header header)
{
    return g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof header);
}

static GByteArray *end(GByteArray *record)
{
    ((struct perf_event_header *)record->data)->size = record->len;
    return record;
}

/* Register n holds the sample's address plus n, but for POWER's SIER. */
static void put_registers(GByteArray *record, uint64_t mask, const struct fake_sample *sample)
{
    put_if(record, true, PERF_SAMPLE_REGS_ABI_64);
    for (unsigned bit = 0; bit < 64; bit++)
        put_if(record, mask >> bit & 1,
               bit == SIER_BIT && sample->sier ? sample->sier : sample->addr + bit);
}

GByteArray *fake_encode_sample(const struct fake_event *event, const struct fake_sample *sample)
{
    const struct perf_event_attr *attr = &event->attr;
    uint64_t fields = attr->sample_type;
    GByteArray *record =
        begin((struct perf_event_header){PERF_RECORD_SAMPLE, .misc = sample->mode});

    put_if(record, fields & PERF_SAMPLE_IDENTIFIER, event->id);
    put_if(record, fields & PERF_SAMPLE_IP, sample->ip);
    put_if(record, fields & PERF_SAMPLE_TID, sample->pid << 32 | sample->pid);
    put_if(record, fields & PERF_SAMPLE_TIME, sample->time);
    put_if(record, fields & PERF_SAMPLE_ADDR, sample->addr);
    put_if(record, fields & PERF_SAMPLE_CPU, event->cpu);
    put_if(record, fields & PERF_SAMPLE_PERIOD, attr->freq ? 1009 : attr->sample_period);
    put_if(record, fields & PERF_SAMPLE_CALLCHAIN, 0);
    if (fields & PERF_SAMPLE_REGS_USER)
        put_registers(record, attr->sample_regs_user, sample);
    put_if(record, fields & PERF_SAMPLE_STACK_USER, 0);
    put_if(record, fields & PERF_SAMPLE_WEIGHT, (uint32_t)sample->weight);
    put_if(record, fields & PERF_SAMPLE_WEIGHT_STRUCT, sample->weight);
    put_if(record, fields & PERF_SAMPLE_DATA_SRC, sample->data_src);
    if (fields & PERF_SAMPLE_REGS_INTR)
        put_registers(record, attr->sample_regs_intr, sample);
    put_if(record, fields & PERF_SAMPLE_PHYS_ADDR, sample->addr & 0xffffff);
    put_if(record, fields & PERF_SAMPLE_CGROUP, 1);
    put_if(record, fields & PERF_SAMPLE_DATA_PAGE_SIZE, 2 << 20);
    put_if(record, fields & PERF_SAMPLE_CODE_PAGE_SIZE, 4096);
    return end(record);
}

GByteArray *fake_encode_other(const struct fake_event *event, const struct fake_sample *sample,
                              struct perf_event_header header, const void *body, size_t size)
{
    uint64_t fields = event->attr.sample_id_all ? event->attr.sample_type : 0;
    GByteArray *record = g_byte_array_append(begin(header), body, size);

    put_if(record, fields & PERF_SAMPLE_TID, sample->pid << 32 | sample->pid);
    put_if(record, fields & PERF_SAMPLE_TIME, sample->time);
    put_if(record, fields & PERF_SAMPLE_CPU, event->cpu);
    put_if(record, fields & PERF_SAMPLE_IDENTIFIER, event->id);
    return end(record);
}

/* One of a ring's two areas. */
struct area {
    uint8_t *bytes;
    uint64_t size;
    __u64 *head, *tail;
    int wake_fd;
};

static uint64_t room(const struct area *area)
{
    return area->size - (*area->head - __atomic_load_n(area->tail, __ATOMIC_ACQUIRE));
}

/* An eventfd stays readable where a perf descriptor is so only once, so the wake-up is taken back.
 */
static void wait_for_room(const struct area *area, size_t size)
{
    eventfd_t ignored = 0;
    if (room(area) > size)
        return;
    eventfd_write(area->wake_fd, 1);
    for (int waited = 0; room(area) <= size; waited += POLL_US) {
        if (waited > PATIENCE_US)
            g_error("the recorder does not drain a full buffer");
        g_usleep(POLL_US);
    }
    eventfd_read(area->wake_fd, &ignored);
}

static void append(const struct area *area, const uint8_t *bytes, size_t size)
{
    size_t offset = *area->head % area->size;
    size_t first = MIN(size, area->size - offset);

    wait_for_room(area, size);
    memcpy(area->bytes + offset, bytes, first);
    memcpy(area->bytes, bytes + first, size - first);
    __atomic_store_n(area->head, *area->head + size, __ATOMIC_RELEASE);
}

void fake_ring_write(struct fake_event *event, GByteArray *record, bool patient)
{
    struct fake_ring *ring = event->ring;
    struct perf_event_mmap_page *page = ring->page;
    struct area area = {(uint8_t *)page + page->data_offset, page->data_size, &page->data_head,
                        &page->data_tail, ring->wake_fd};
    g_autoptr(GByteArray) owned = record;

    if (ring->unreported_losses) {
        uint64_t body[] = {event->id, ring->unreported_losses};
        g_autoptr(GByteArray) lost = fake_encode_other(
            event, &(struct fake_sample){0}, (struct perf_event_header){.type = PERF_RECORD_LOST},
            body, sizeof body);
        g_byte_array_prepend(owned, lost->data, lost->len);
    }
    if (!patient && room(&area) <= owned->len) {
        ring->unreported_losses++;
        __atomic_fetch_add(&event->lost, 1, __ATOMIC_RELAXED);
        return;
    }
    ring->unreported_losses = 0;
    append(&area, owned->data, owned->len);
}

uint64_t fake_aux_write(struct fake_event *event, const uint8_t *bytes, size_t size)
{
    struct fake_ring *ring = event->ring;
    struct area area = {ring->aux, ring->page->aux_size, &ring->page->aux_head,
                        &ring->page->aux_tail, ring->wake_fd};
    uint64_t offset = *area.head;

    append(&area, bytes, size);
    return offset;
}
