/* Keeps a recording told of one address space's maps, by reading /proc when they may have changed.
 */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/ring_writer.h"

/* For an address space that began at `time`. Its threads share it by g_rc_box_acquire. */
struct map_watch *map_watch_create(uint64_t time);
void map_watch_release(struct map_watch *watch);

/* Call it before writing a tick at `ip`, or with an `ip` of 0 at another time.
 * `mapped_bytes` is the size of the address space. */
void map_watch_update(struct map_watch *watch, struct ring_writer *writer,
                      struct record_origin tick, uint64_t ip, uint64_t mapped_bytes);
