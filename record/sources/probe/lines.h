/* What the probe has lately seen of cache lines: which recur, and which another thread writes. */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>

enum {
    REMEMBERED_LINES = 1 << 13
};

struct seen_line {
    uint64_t key;
    uint64_t time;
};

/* Starts as zeros. In each table, a line takes the place of another with the same hash. */
struct seen_lines {
    struct seen_line first_timed[REMEMBERED_LINES];
    struct seen_line last_changed[REMEMBERED_LINES];
};

void seen_lines_note_timed(struct seen_lines *lines, uint32_t pid, uint64_t address, uint64_t time);
void seen_lines_note_changed(struct seen_lines *lines, uint32_t pid, uint64_t address,
                             uint64_t time);

/* Whether a run-ahead before the tick at `time` met the line too. */
bool seen_lines_recurs(const struct seen_lines *lines, uint32_t pid, uint64_t address,
                       uint64_t time);
bool seen_lines_is_contended(const struct seen_lines *lines, uint32_t pid, uint64_t address,
                             uint64_t time);
