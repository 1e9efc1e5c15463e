#include "record/sources/ptrace/ring_writer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "arch/frames.h"

enum {
    EVENT_ID = 1,
    LARGEST_RECORD = UINT16_MAX - 7,
};

static void put(struct ring_writer *writer, const void *bytes, size_t size)
{
    g_byte_array_append(writer->record, bytes, (guint)size);
}

static void put_word(struct ring_writer *writer, uint64_t word)
{
    put(writer, &word, sizeof(word));
}

static void put_pair(struct ring_writer *writer, uint32_t first, uint32_t second)
{
    put(writer, (uint32_t[]){first, second}, sizeof(uint64_t));
}

static void put_text(struct ring_writer *writer, const char *text)
{
    size_t length = strnlen(text, PATH_MAX);
    put(writer, text, length);
    put(writer, &(uint64_t){0}, sizeof(uint64_t) - length % sizeof(uint64_t));
}

static void begin(struct ring_writer *writer, uint32_t type, uint16_t flags)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER | flags, 0};
    g_byte_array_set_size(writer->record, 0);
    put(writer, &header, sizeof(header));
}

static bool publish(const struct ring *ring, const void *bytes, size_t size)
{
    uint64_t head = ring->control->data_head;
    if (head + size - __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE) > ring->size)
        return false;
    char *data = (char *)ring->control + getpagesize();
    size_t start = head & (ring->size - 1), before_wrap = MIN(size, ring->size - start);
    memcpy(data + start, bytes, before_wrap);
    memcpy(data, (const char *)bytes + before_wrap, size - before_wrap);
    __atomic_store_n(&ring->control->data_head, head + size, __ATOMIC_RELEASE);
    return true;
}

static void end(struct ring_writer *writer)
{
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost = {{PERF_RECORD_LOST, 0, sizeof(lost)}, EVENT_ID, writer->lost};
    if (writer->lost && publish(writer->ring, &lost, sizeof(lost)))
        writer->lost = 0;
    ((struct perf_event_header *)writer->record->data)->size = (uint16_t)writer->record->len;
    if (writer->lost || !publish(writer->ring, writer->record->data, writer->record->len))
        writer->lost++;
}

static void end_with_origin(struct ring_writer *writer, struct record_origin origin)
{
    put(writer, &origin, sizeof(origin));
    put_word(writer, EVENT_ID);
    end(writer);
}

void ring_write_task(struct ring_writer *writer, struct record_origin origin, uint32_t type,
                     uint32_t parent_pid, uint32_t parent_tid)
{
    begin(writer, type, 0);
    put_pair(writer, origin.pid, parent_pid);
    put_pair(writer, origin.tid, parent_tid);
    put_word(writer, origin.time);
    end_with_origin(writer, origin);
}

void ring_write_name(struct ring_writer *writer, struct record_origin origin, const char *name,
                     bool is_exec)
{
    begin(writer, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_pair(writer, origin.pid, origin.tid);
    put_text(writer, name);
    end_with_origin(writer, origin);
}

void ring_write_map(struct ring_writer *writer, struct record_origin origin,
                    const struct map_record *map)
{
    begin(writer, PERF_RECORD_MMAP2, map->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA);
    put_pair(writer, origin.pid, origin.tid);
    put_word(writer, map->start);
    put_word(writer, map->size);
    put_word(writer, map->offset);
    put_pair(writer, major(map->device), minor(map->device));
    put_word(writer, map->inode);
    put_word(writer, 0); /* The inode's generation. */
    put_pair(writer, map->protection, map->shared ? MAP_SHARED : MAP_PRIVATE);
    put_text(writer, map->path);
    end_with_origin(writer, origin);
}

static void put_call_chain(struct ring_writer *writer, pid_t tid, const struct cpu_state *state,
                           const struct frame_registers *frames)
{
    uint64_t chain[PERF_MAX_STACK_DEPTH + 1] = {PERF_CONTEXT_USER,
                                                state->registers[frames->ip_bit]};
    size_t length = writer->attr->exclude_callchain_user ? 0 : 2;
    size_t width = state->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
    uint64_t frame = state->registers[frames->frame.perf_bit];
    uint64_t lowest = state->registers[frames->stack.perf_bit];
    uint8_t saved[2 * sizeof(uint64_t)];

    while (length && length < G_N_ELEMENTS(chain) && frame >= lowest &&
           tracee_memory_read(tid, frame, saved, 2 * width) == 2 * width) {
        lowest = frame + 1;
        frame = 0;
        memcpy(&frame, saved, width);
        memcpy(&chain[length], saved + width, width);
        chain[length++] &= frames->address_mask;
    }
    put_word(writer, length);
    put(writer, chain, length * sizeof(*chain));
}

static void put_registers(struct ring_writer *writer, const struct cpu_state *state, uint64_t mask)
{
    put_word(writer, state->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    for (; mask; mask &= mask - 1)
        put_word(writer, state->registers[__builtin_ctzll(mask)]);
}

static void put_stack(struct ring_writer *writer, pid_t tid, uint64_t stack_pointer)
{
    const size_t rest_of_record = sizeof(struct cpu_state) + 3 * sizeof(uint64_t);
    guint size = MIN(writer->attr->sample_stack_user,
                     (guint)(LARGEST_RECORD - rest_of_record - writer->record->len));
    put_word(writer, size);
    guint start = writer->record->len;
    g_byte_array_set_size(writer->record, start + size);
    put_word(writer, tracee_memory_read(tid, stack_pointer, writer->record->data + start, size));
}

void ring_write_tick(struct ring_writer *writer, struct record_origin origin,
                     const struct cpu_state *state, uint64_t period, bool in_fault)
{
    const struct frame_registers *frames = frame_registers_of(arch_host()->name);
    begin(writer, PERF_RECORD_SAMPLE, in_fault ? PERF_RECORD_MISC_EXACT_IP : 0);
    put_word(writer, EVENT_ID);
    put_word(writer, state->registers[frames->ip_bit]);
    put(writer, &origin, sizeof(origin));
    put_word(writer, period);
    if (writer->attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        put_call_chain(writer, (pid_t)origin.tid, state, frames);
    if (writer->attr->sample_type & PERF_SAMPLE_REGS_USER)
        put_registers(writer, state, writer->attr->sample_regs_user);
    put_stack(writer, (pid_t)origin.tid, state->registers[frames->stack.perf_bit]);
    put_registers(writer, state, writer->attr->sample_regs_intr);
    end(writer);
}
