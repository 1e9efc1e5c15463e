/* Finds the event tables for a processor: those under --events-dir, and the one that is built in.
 */
#pragma once /* Private to this folder. */

#include "arch/arch.h"
#include "record/sources/events/table.h"

/*
 * `place` is NULL, a JSON file, a folder of them, or a folder with a mapfile.csv or with folders
 * for architectures. `arch` is NULL for this machine. The user's events come first.
 */
struct event_table *event_table_load(const char *place, const struct arch *arch, GError **error);
