/* The packet format is in the Arm Architecture Reference Manual, "Statistical Profiling". */
#include "record/sources/spe/spe.h"

#include <string.h>

#include "record/sources/spe/source.h"

#define ADDRESS_MASK ((UINT64_C(1) << 56) - 1)
#define TOP_BYTE (~ADDRESS_MASK)

enum {
    PACKET_MAX = 10, /* Two bytes of header and eight of payload. */
};

enum packet_kind {
    PACKET_BAD,
    PACKET_PADDING,
    PACKET_END,
    PACKET_TIMESTAMP,
    PACKET_EVENTS,
    PACKET_SOURCE,
    PACKET_CONTEXT,
    PACKET_OPERATION,
    PACKET_ADDRESS,
    PACKET_COUNTER,
};

struct packet {
    enum packet_kind kind;
    unsigned index;
    uint64_t payload;
};

enum {
    ADDRESS_PC = 0,
    ADDRESS_DATA = 2,
    ADDRESS_PHYSICAL = 3
};
enum {
    COUNTER_TOTAL,
    COUNTER_ISSUE,
    COUNTER_TRANSLATION
};
enum {
    CLASS_OTHER,
    CLASS_LOAD_STORE,
    CLASS_BRANCH
};

struct spe_decoder {
    struct spe_settings settings;
    struct stream *stream;
    uint8_t split[PACKET_MAX]; /* The start of a packet that the last bytes ended in. */
    size_t split_size;

    /* The record so far. */
    struct record record;
    struct spe_origin origin;
};

static void clear_record(struct spe_decoder *decoder)
{
    decoder->record = (struct record){
        .kind = RECORD_SAMPLE,
        .event = decoder->settings.event,
        .pid = RECORD_UNKNOWN,
        .tid = decoder->settings.tid,
        .cpu = decoder->settings.cpu,
        .sample = {.period = decoder->settings.period, .exact_ip = true},
    };
    decoder->origin = (struct spe_origin){0};
}

struct spe_decoder *spe_decoder_create(const struct spe_settings *settings, struct stream *stream)
{
    struct spe_decoder *decoder = g_new(struct spe_decoder, 1);
    decoder->settings = *settings;
    decoder->stream = stream;
    spe_decoder_restart(decoder);
    return decoder;
}

void spe_decoder_destroy(struct spe_decoder *decoder)
{
    g_free(decoder);
}

void spe_decoder_restart(struct spe_decoder *decoder)
{
    decoder->split_size = 0;
    clear_record(decoder);
}

static enum packet_kind kind_of(uint8_t header)
{
    switch (header) {
    case 0x00:
        return PACKET_PADDING;
    case 0x01:
        return PACKET_END;
    case 0x71:
        return PACKET_TIMESTAMP;
    case 0x42:
    case 0x52:
    case 0x62:
    case 0x72:
        return PACKET_EVENTS;
    case 0x43:
    case 0x53:
    case 0x63:
    case 0x73:
        return PACKET_SOURCE;
    case 0x64 ... 0x67:
        return PACKET_CONTEXT;
    case 0x48 ... 0x4a:
        return PACKET_OPERATION;
    case 0xb0 ... 0xb7:
        return PACKET_ADDRESS;
    case 0x98 ... 0x9f:
        return PACKET_COUNTER;
    default:
        return PACKET_BAD;
    }
}

/* Returns the packet's size, or 0 if it goes on past `size` bytes. A bad one is a byte long. */
static size_t parse_packet(const uint8_t *bytes, size_t size, struct packet *packet)
{
    /* A prefix gives an address or counter two more index bits. Before a 0 it is old padding. */
    size_t prefixed = (bytes[0] & 0xfc) == 0x20;
    if (size <= prefixed)
        return 0;
    uint8_t header = bytes[prefixed];
    *packet = (struct packet){kind_of(header), header & 7, 0};
    if (prefixed && packet->kind != PACKET_PADDING && packet->kind < PACKET_ADDRESS)
        packet->kind = PACKET_BAD;
    if (packet->kind <= PACKET_END)
        return 1;
    if (prefixed)
        packet->index |= (bytes[0] & 3U) << 3;

    size_t start = prefixed + 1;
    size_t length = (size_t)1 << (header >> 4 & 3);
    if (size < start + length)
        return 0;
    for (size_t byte = 0; byte < length; byte++)
        packet->payload |= (uint64_t)bytes[start + byte] << 8 * byte;
    return start + length;
}

static void take_address(struct record *record, unsigned index, uint64_t payload)
{
    struct measurement *measurement = &record->sample.measurement;
    uint64_t address = payload & ADDRESS_MASK;
    if (index == ADDRESS_PC) {
        unsigned level = payload >> 61 & 3;
        bool in_kernel = payload >> 63 && (level == 1 || level == 2);
        record->mode = in_kernel ? MODE_KERNEL : MODE_USER;
        record->sample.ip = address | (in_kernel ? TOP_BYTE : 0);
        record->sample.has_ip = true;
    } else if (index == ADDRESS_DATA) {
        /* The top byte was a tag; the bits below it tell a kernel address. */
        measurement->addr = address | (address >> 52 == 0xf ? TOP_BYTE : 0);
        measurement->addr_origin = ADDR_SAMPLED;
    } else if (index == ADDRESS_PHYSICAL) {
        measurement->phys_addr = address;
        measurement->has |= HAS_PHYS_ADDR;
    }
}

static void take_counter(struct measurement *measurement, unsigned index, uint16_t cycles)
{
    if (index == COUNTER_TOTAL) {
        measurement->weight = cycles;
        measurement->has |= HAS_WEIGHT;
    } else if (index == COUNTER_ISSUE) {
        measurement->issue_lat = cycles;
        measurement->has |= HAS_ISSUE_LAT;
    } else if (index == COUNTER_TRANSLATION) {
        measurement->translation_lat = cycles;
        measurement->has |= HAS_TRANSLATION_LAT;
    }
}

static void take_operation(struct measurement *measurement, unsigned class, uint64_t subclass)
{
    if (class != CLASS_LOAD_STORE)
        return;
    bool is_extended = (subclass & 0xe2) == 0x02;
    bool is_atomic = is_extended && subclass & 0x04;
    bool is_exclusive = is_extended && subclass & 0x08;
    measurement->op = subclass & 1 ? OP_STORE : OP_LOAD;
    measurement->writes = measurement->op == OP_STORE || is_atomic;
    measurement->lock = is_atomic || is_exclusive ? LOCK_YES : LOCK_NO;
    measurement->simd = (subclass & 0x0a) == 0x08 ? SIMD_SVE : 0;
}

uint64_t spe_perf_time(void *spe_clock, uint64_t ticks)
{
    const struct spe_clock *clock = spe_clock;
    if (!clock->mult || clock->shift >= 64 || !ticks)
        return 0;
    if (clock->is_short)
        ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
    uint64_t low = ticks & ((UINT64_C(1) << clock->shift) - 1);
    return clock->zero + (ticks >> clock->shift) * clock->mult +
           (low * clock->mult >> clock->shift);
}

static void push_access(struct spe_decoder *decoder)
{
    struct measurement *measurement = &decoder->record.sample.measurement;
    uint64_t events = decoder->origin.events;
    measurement->data_src =
        spe_data_source(measurement->op, &decoder->origin, decoder->settings.midr);
    measurement->has |= HAS_DATA_SRC;
    measurement->simd |= (events & SPE_PARTIAL_PREDICATE ? SIMD_PARTIAL_PREDICATE : 0) |
                         (events & SPE_EMPTY_PREDICATE ? SIMD_EMPTY_PREDICATE : 0);
    stream_push_decoded(decoder->stream, &decoder->record);
}

static void count_other_operation(const struct spe_decoder *decoder)
{
    struct record skipped = {
        .kind = RECORD_SKIPPED,
        .event = decoder->settings.event,
        .pid = RECORD_UNKNOWN,
        .tid = RECORD_UNKNOWN,
        .cpu = decoder->settings.cpu,
        .skipped = {SKIP_NO_ACCESS, 1},
    };
    stream_push_decoded(decoder->stream, &skipped);
}

static void end_record(struct spe_decoder *decoder)
{
    /* Every record has a PC, so one without is the tail of a record that was cut. */
    const struct sample_record *sample = &decoder->record.sample;
    if (sample->has_ip && sample->measurement.op)
        push_access(decoder);
    else if (sample->has_ip)
        count_other_operation(decoder);
    clear_record(decoder);
}

static void take_packet(struct spe_decoder *decoder, const struct packet *packet)
{
    struct record *record = &decoder->record;
    switch (packet->kind) {
    case PACKET_BAD:
        clear_record(decoder);
        break;
    case PACKET_PADDING:
        break;
    case PACKET_TIMESTAMP:
        record->time = decoder->settings.time_of(decoder->settings.clock, packet->payload);
        end_record(decoder);
        break;
    case PACKET_END:
        end_record(decoder);
        break;
    case PACKET_EVENTS:
        decoder->origin.events |= packet->payload;
        break;
    case PACKET_SOURCE:
        decoder->origin.source = packet->payload;
        decoder->origin.has_source = true;
        break;
    case PACKET_CONTEXT:
        if (!decoder->settings.ignores_thread_ids)
            record->tid = (uint32_t)packet->payload;
        break;
    case PACKET_OPERATION:
        take_operation(&record->sample.measurement, packet->index, packet->payload);
        break;
    case PACKET_ADDRESS:
        /* A second PC: the record before it lost its end. */
        if (packet->index == ADDRESS_PC && record->sample.has_ip)
            clear_record(decoder);
        take_address(record, packet->index, packet->payload);
        break;
    case PACKET_COUNTER:
        take_counter(&record->sample.measurement, packet->index, (uint16_t)packet->payload);
        break;
    }
}

/* Takes all the whole packets. Returns their size. */
static size_t take_packets(struct spe_decoder *decoder, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    while (at < size) {
        struct packet packet;
        size_t length = parse_packet(bytes + at, size - at, &packet);
        if (!length)
            break;
        take_packet(decoder, &packet);
        at += length;
    }
    return at;
}

void spe_decoder_feed(struct spe_decoder *decoder, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    /* Finish a split packet a byte at a time. */
    for (; decoder->split_size && size; size--) {
        decoder->split[decoder->split_size++] = *next++;
        size_t taken = take_packets(decoder, decoder->split, decoder->split_size);
        decoder->split_size -= taken;
        memmove(decoder->split, decoder->split + taken, decoder->split_size);
    }
    if (!size)
        return;
    size_t taken = take_packets(decoder, next, size);
    decoder->split_size = size - taken;
    memcpy(decoder->split, next + taken, decoder->split_size);
}
