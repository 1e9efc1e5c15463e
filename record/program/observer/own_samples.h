/* Recognises samples of what memrec itself has put into a program, which are its overhead. */
#pragma once /* Private to this folder. */

#include "record/symbols/names/names.h"

/* Whether user code at `ip` is the preloaded library's or, if the process `has_markers`, a
 * marker's. */
bool is_own_code(struct names *names, struct process *process, uint64_t ip, bool has_markers);

/* Whether the address is in a channel. */
bool is_own_data(struct process *process, uint64_t address);
