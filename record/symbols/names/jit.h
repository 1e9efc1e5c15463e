/* The functions that a JIT compiler lists in /tmp/perf-PID.map: lines of "START SIZE NAME". */
#pragma once

#include "record/symbols/names/search.h"

struct jit_function {
    uint64_t start;
    uint64_t size;
    uint32_t serial; /* Tells apart functions that had one address; from 1. */
    char name[];
};

/* `live`: the process runs now, so its container, its owner and its start time are known. */
struct jit_map *jit_map_create(const struct file_search *search, uint32_t pid, bool live);
void jit_map_destroy(struct jit_map *map);

/* Reads what was appended since the last call. A newer function replaces those it overlaps. */
void jit_map_update(struct jit_map *map);

/* Gives back the descriptor and the functions; an update reads them again, with their serials. */
void jit_map_close(struct jit_map *map);

/* Good until the next update; NULL if no function is there. */
const struct jit_function *jit_map_find(const struct jit_map *map, uint64_t address);

/* Why the file was not read; NULL if it was. */
const char *jit_map_problem(const struct jit_map *map);
