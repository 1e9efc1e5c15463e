#include "record/sources/probe/lines.h"

#include "record/sources/probe/protocol.h"

enum {
    LINE_BYTES = 64,
    LONGEST_TICK_NS = 200000,
    /* A lock's word is often the same at both ends of a run-ahead, so one change counts for some.
     */
    CONTENDED_FOR_NS = 20000000,
};

static uint64_t key_of(uint32_t pid, uint64_t address)
{
    return address / LINE_BYTES + ((uint64_t)pid << 41);
}

static unsigned slot_of(uint64_t key)
{
    return probe_hash(key) % REMEMBERED_LINES;
}

void seen_lines_note_timed(struct seen_lines *lines, uint32_t pid, uint64_t address, uint64_t time)
{
    uint64_t key = key_of(pid, address);
    if (lines->first_timed[slot_of(key)].key != key)
        lines->first_timed[slot_of(key)] = (struct seen_line){key, time};
}

void seen_lines_note_changed(struct seen_lines *lines, uint32_t pid, uint64_t address,
                             uint64_t time)
{
    uint64_t key = key_of(pid, address);
    lines->last_changed[slot_of(key)] = (struct seen_line){key, time};
}

bool seen_lines_recurs(const struct seen_lines *lines, uint32_t pid, uint64_t address,
                       uint64_t time)
{
    uint64_t key = key_of(pid, address);
    const struct seen_line *line = &lines->first_timed[slot_of(key)];
    return line->key == key && line->time + LONGEST_TICK_NS < time;
}

bool seen_lines_is_contended(const struct seen_lines *lines, uint32_t pid, uint64_t address,
                             uint64_t time)
{
    uint64_t key = key_of(pid, address);
    const struct seen_line *line = &lines->last_changed[slot_of(key)];
    return line->key == key && line->time + CONTENDED_FOR_NS > time;
}
