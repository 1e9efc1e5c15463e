/* Fetches files from the debuginfod servers in DEBUGINFOD_URLS. Only --debuginfod leads here. */
#pragma once /* Private to this folder. */

#include "record/symbols/names/elf_file.h"
#include "util/options.h"

/* Sets a bool, once it has checked that there are servers, and the library to ask them with. */
option_setter option_set_debuginfod;

/* `kind` is "debuginfo" or "executable". Returns the path of the copy, to be freed, or NULL. */
char *debuginfod_fetch(const struct build_id *id, const char *kind);
