/* The kernel's records other than samples: maps, tasks and losses. */
#include <glib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "record/base/records/decode.h"

enum {
    /* On LOST_SAMPLES: perf's own BPF filter dropped them. */
    MISC_LOST_BY_FILTER = 1 << 15,
};

typedef void body_decoder(struct cursor *body, uint16_t misc, struct record *record);

static void take_task(struct cursor *body, struct record *record)
{
    record->pid = cursor_u32(body);
    record->tid = cursor_u32(body);
}

static void take_range(struct cursor *body, struct record *record)
{
    record->kind = RECORD_MAP;
    take_task(body, record);
    record->map.start = cursor_u64(body);
    record->map.size = cursor_u64(body);
    record->map.offset = cursor_u64(body);
    /* Old versions of perf gave the kernel's maps pid 0. */
    if (record->mode == MODE_KERNEL)
        record->pid = record->tid = RECORD_UNKNOWN;
}

static void decode_mmap(struct cursor *body, uint16_t misc, struct record *record)
{
    take_range(body, record);
    record->map.protection = PROT_READ | (misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
    record->map.path = cursor_text(body, cursor_left(body));
}

static void decode_mmap2(struct cursor *body, uint16_t misc, struct record *record)
{
    struct map_record *map = &record->map;
    take_range(body, record);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size_and_padding[4];
        cursor_copy(body, size_and_padding, sizeof(size_and_padding));
        map->build_id.size = MIN(size_and_padding[0], BUILD_ID_MAX);
        cursor_copy(body, map->build_id.bytes, map->build_id.size);
        cursor_take(body, BUILD_ID_MAX - map->build_id.size, 1);
    } else {
        uint32_t major = cursor_u32(body);
        map->device = makedev(major, cursor_u32(body));
        map->inode = cursor_u64(body);
        cursor_u64(body); /* The inode's generation. */
    }
    map->protection = cursor_u32(body);
    map->shared = cursor_u32(body) & MAP_SHARED;
    map->path = cursor_text(body, cursor_left(body));
    /* Before Linux 3.16 the protection was left empty. */
    if (!map->protection && !(misc & PERF_RECORD_MISC_MMAP_DATA))
        map->protection = PROT_READ | PROT_EXEC;
}

/* Code that the kernel made, such as a BPF program: a map whose path is the function's name. */
static void decode_kernel_symbol(struct cursor *body, uint16_t misc G_GNUC_UNUSED,
                                 struct record *record)
{
    record->kind = RECORD_MAP;
    record->mode = MODE_KERNEL;
    record->pid = record->tid = RECORD_UNKNOWN;
    record->map.start = cursor_u64(body);
    record->map.size = cursor_u32(body);
    cursor_u16(body); /* What made it. */
    if (cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        record->map.size = 0;
    record->map.protection = PROT_READ | PROT_EXEC;
    record->map.path = cursor_text(body, cursor_left(body));
}

static void decode_comm(struct cursor *body, uint16_t misc, struct record *record)
{
    record->kind = RECORD_COMM;
    take_task(body, record);
    record->comm.name = cursor_text(body, cursor_left(body));
    record->comm.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void decode_fork(struct cursor *body, uint16_t misc, struct record *record)
{
    record->kind = RECORD_FORK;
    record->pid = cursor_u32(body);
    record->fork.parent_pid = cursor_u32(body);
    record->tid = cursor_u32(body);
    record->fork.parent_tid = cursor_u32(body);
    record->fork.already_running = misc & PERF_RECORD_MISC_FORK_EXEC;
}

static void decode_exit(struct cursor *body, uint16_t misc, struct record *record)
{
    decode_fork(body, misc, record);
    record->kind = RECORD_EXIT;
}

static void decode_cgroup(struct cursor *body, uint16_t misc G_GNUC_UNUSED, struct record *record)
{
    record->kind = RECORD_CGROUP;
    record->cgroup.id = cursor_u64(body);
    record->cgroup.path = cursor_text(body, cursor_left(body));
}

static void set_skipped(struct record *record, enum skip_reason reason, uint64_t count)
{
    record->kind = RECORD_SKIPPED;
    record->skipped.reason = reason;
    record->skipped.count = count;
}

static void decode_lost(struct cursor *body, uint16_t misc G_GNUC_UNUSED, struct record *record)
{
    cursor_u64(body); /* The id, which the trailer repeats. */
    set_skipped(record, SKIP_LOST, cursor_u64(body));
}

static void decode_lost_samples(struct cursor *body, uint16_t misc, struct record *record)
{
    set_skipped(record, misc & MISC_LOST_BY_FILTER ? SKIP_FILTERED : SKIP_LOST, cursor_u64(body));
}

static void decode_throttle(struct cursor *body G_GNUC_UNUSED, uint16_t misc G_GNUC_UNUSED,
                            struct record *record)
{
    set_skipped(record, SKIP_THROTTLED, 1);
}

/* A full AUX buffer pauses its event, for an unknown number of samples. */
static void decode_aux(struct cursor *body, uint16_t misc G_GNUC_UNUSED, struct record *record)
{
    cursor_take(body, 2, 8); /* Offset and size. */
    set_skipped(record, SKIP_THROTTLED, cursor_u64(body) & PERF_AUX_FLAG_TRUNCATED ? 1 : 0);
}

/* The trailer names the task that comes or goes; only a CPU-wide record names the other one. */
static void decode_switch(struct cursor *body G_GNUC_UNUSED, uint16_t misc, struct record *record)
{
    record->kind = RECORD_SWITCH;
    if (misc & PERF_RECORD_MISC_SWITCH_OUT)
        record->pid = record->tid = RECORD_UNKNOWN;
}

static void decode_cpu_switch(struct cursor *body, uint16_t misc, struct record *record)
{
    record->kind = RECORD_SWITCH;
    if (misc & PERF_RECORD_MISC_SWITCH_OUT)
        take_task(body, record);
}

static void decode_trace_start(struct cursor *body, uint16_t misc G_GNUC_UNUSED,
                               struct record *record)
{
    record->kind = RECORD_SWITCH;
    take_task(body, record);
}

static body_decoder *const decoders[] = {
    [PERF_RECORD_MMAP] = decode_mmap,
    [PERF_RECORD_LOST] = decode_lost,
    [PERF_RECORD_COMM] = decode_comm,
    [PERF_RECORD_EXIT] = decode_exit,
    [PERF_RECORD_THROTTLE] = decode_throttle,
    [PERF_RECORD_FORK] = decode_fork,
    [PERF_RECORD_MMAP2] = decode_mmap2,
    [PERF_RECORD_AUX] = decode_aux,
    [PERF_RECORD_ITRACE_START] = decode_trace_start,
    [PERF_RECORD_LOST_SAMPLES] = decode_lost_samples,
    [PERF_RECORD_SWITCH] = decode_switch,
    [PERF_RECORD_SWITCH_CPU_WIDE] = decode_cpu_switch,
    [PERF_RECORD_KSYMBOL] = decode_kernel_symbol,
    [PERF_RECORD_CGROUP] = decode_cgroup,
};

bool decode_knows(uint32_t type)
{
    return type < G_N_ELEMENTS(decoders) && decoders[type];
}

static void decode_trailer(uint64_t type, struct cursor trailer, struct record *record)
{
    if (type & PERF_SAMPLE_TID)
        take_task(&trailer, record);
    if (type & PERF_SAMPLE_TIME)
        record->time = cursor_u64(&trailer);
    cursor_take(&trailer, __builtin_popcountll(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)), 8);
    if (type & PERF_SAMPLE_CPU)
        record->cpu = cursor_u32(&trailer);
}

bool decode_other(const struct record_layout *layout, const void *start, size_t size,
                  struct record *record)
{
    struct cursor bytes = cursor_over(start, size, layout->swapped);
    struct perf_event_header header = decode_header(&bytes);
    memset(record, 0, sizeof(*record));
    record->mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->event = layout->event;
    record->pid = record->tid = record->cpu = RECORD_UNKNOWN;
    if (!decode_knows(header.type) || cursor_left(&bytes) < layout->trailer_size)
        return false;
    if (layout->trailer_size)
        decode_trailer(
            layout->attr.sample_type,
            cursor_over(bytes.end - layout->trailer_size, layout->trailer_size, bytes.swapped),
            record);
    decoders[header.type](&bytes, header.misc, record);
    return !bytes.overrun;
}
