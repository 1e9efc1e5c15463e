/*
 * The terminal view. It analyses nothing: each screen is a memrep command line, whose report it
 * shows.
 */
#pragma once

#include "analyze/views/view.h"

typedef bool report_reader(const struct report *report, void *data, GError **error);

enum snapshot_need {
    SNAPSHOT_NEWEST = 1 << 0,     /* Of a recording in progress. */
    SNAPSHOT_LATE_NAMES = 1 << 1, /* Source lines, types and code. */
};

/* What the view asks of the command around it. The calls come from any thread, one at a time. */
struct tui_host {
    /* Lends the recording until `release`. `needs` is enum snapshot_need. */
    struct recording *(*acquire)(struct tui_host *host, unsigned needs, GError **error);
    void (*release)(struct tui_host *host);
    /* Builds the report that these options of memrep ask for, and gives it to `read`. */
    bool (*run)(struct recording *recording, const GPtrArray *options, report_reader *read,
                void *data, GError **error);
    /* Whether the recording has changed since it was last acquired at its newest. */
    bool (*has_changed)(struct tui_host *host);
    /* Only for memrec --top: saves what was last acquired as `keep_path`. */
    bool (*keep)(struct tui_host *host, GError **error);
    const char *keep_path;
    bool is_live; /* What was last acquired is still being recorded. */

    GPtrArray *input_options; /* Those that name the recording in a command line. */
    bool no_colour;
};

/* Whether the standard streams are a terminal on which the view can be drawn. */
bool tui_check_terminal(GError **error);

/* Whether the terminal view can open on that view. */
bool tui_shows(const struct view *view);

/* Opens on `view` or, if that is NULL, on the advice, and returns when the user quits. */
bool tui_run(struct tui_host *host, const struct view *view, const struct settings *settings,
             GError **error);
