/*
 * The functions that a JIT compiler lists in a jitdump file, or in /tmp/perf-PID.map as lines of
 * "START SIZE NAME". One address may hold several in turn.
 */
#pragma once

#include "record/symbols/names/jit_function.h"
#include "record/symbols/names/search.h"

/* In place of a sample's time. */
#define JIT_ANY_TIME UINT64_C(0) /* Finds only a function that never had a predecessor. */
#define JIT_LAST_TIME UINT64_MAX

/* `live`: the process runs now, so its container, its owner and its start time are known. */
struct jit_map *jit_map_create(const struct file_search *search, uint32_t pid, bool live);
void jit_map_destroy(struct jit_map *map);

/* Reads the jitdump file that the process mapped at `time`, and not the list in /tmp. */
void jit_map_use_dump(struct jit_map *map, const char *path, uint64_t time);

/*
 * For a jitdump file of a live recording that has ended: goes back to its start, so that earlier
 * times can be looked up. Returns false, and does nothing, for any other.
 */
bool jit_map_rewind(struct jit_map *map);

/* Reads what was appended since the last call. */
void jit_map_update(struct jit_map *map);

/* Gives back the descriptor and the functions; an update reads them again, with their serials. */
void jit_map_close(struct jit_map *map);

/*
 * The function that was at `address` at `time`, which must not fall from call to call. NULL if none
 * was, or if it is in doubt which. Good until the next call.
 */
const struct jit_function *jit_map_find(struct jit_map *map, uint64_t address, uint64_t time);

/* The bytes of the function last found at `start`, to be freed; NULL unless a jitdump has them. */
void *jit_map_read_code(const struct jit_map *map, uint64_t start, uint64_t size);

/* The line of the function last found at `address`; NULL if it has none. */
const struct jit_line *jit_map_line(const struct jit_map *map, uint64_t address);

/* Takes a line's path, its file's name, its number and an instruction's id. */
#define STORE_JIT_LINE                                                     \
    "UPDATE raw_instruction SET srcfile = ?1, srcline = ?2 || ':' || ?3, " \
    "outer_srcline = ?2 || ':' || ?3 WHERE id = ?4"

/* Notes which runtime the process is, by the name of one of its files. */
void jit_map_note_file(struct jit_map *map, const char *name);

/* Why the file was not read, and how to make the runtime write one; NULL if it was read. */
const char *jit_map_problem(const struct jit_map *map);
