/* Connects the terminal view to memrep's options and to the recording's file. */
#pragma once

#include "analyze/options.h"

/* Whether the command line asks for the terminal view, or gets it by default. */
bool explore_is_wanted(const struct command_line *line, const struct view *view);

/* Refuses options that the view would ignore, and a terminal that it cannot draw on. */
bool explore_check(const struct command_line *line, const struct view *view, GError **error);

/* Takes over `recording`, which is NULL for memrec --top. `names` holds struct name_settings. */
bool explore(const struct command_line *line, const struct view *view, struct option_group names,
             struct recording *recording, GError **error);
