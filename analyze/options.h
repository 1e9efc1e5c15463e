/* memrep's command line. */
#pragma once

#include "analyze/output/output.h"
#include "analyze/views/view.h"
#include "util/options.h"

enum {
    MOST_VIEWS = 32
};

struct command_line {
    struct settings settings;
    struct output_settings output;
    const char *view_options[MOST_VIEWS]; /* In step with `views`: the value, "" or NULL. */
    bool stdio;
    bool tui;
    const char *top_output; /* From memrec --top: where to keep the recording, if asked to. */
    bool ignored;
    bool list_keys;
    bool help;
    bool version;
};

/* `more` is one further group of options. Call command_line_release also after a failure. */
bool command_line_read(struct command_line *line, struct option_group more, int argc, char **argv,
                       GError **error);
void command_line_release(struct command_line *line);
void command_line_print_usage(struct option_group more);

/* Ends with NULL. */
extern const struct view *const views[];

/* Refuses options that contradict each other, or that the view would ignore. */
const struct view *view_choose(struct command_line *line, GError **error);
