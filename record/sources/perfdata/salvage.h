/* What the records of an unfinished or truncated file can tell in place of its lost features. */
#pragma once /* Private to this folder. */

#include "record/sources/perfdata/reader.h"

/*
 * The architecture, as uname names it, of the first dynamic loader mapped; NULL if none is. Reads
 * the first records of a regular file, and leaves its position as it was.
 */
const char *salvage_arch(const struct reader_settings *settings);
