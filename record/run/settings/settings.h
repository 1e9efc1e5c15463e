/* All that memrec's command line says. */
#pragma once

#include "record/run/control/control.h"
#include "record/run/settings/switching.h"
#include "record/sources/plan/plan.h"
#include "record/sources/target/target.h"
#include "record/symbols/names/names.h"

struct recorder_settings {
    struct sampling_request sampling;
    struct target_request target;
    struct control_request control;
    struct switch_request switching;
    struct name_settings names;
    const char *output_pattern; /* -o, as given. */
    char *output;
    const char *import;
    const char *resolve;
    bool top;
    bool check;
    bool dry_run;
    bool no_probe;
    bool heap;
    bool quiet;
    bool help;
    bool version;
    char **command; /* NULL if there is none. */
};

/* Call settings_deinit even after a failure. */
bool settings_parse(struct recorder_settings *settings, int argc, char **argv, GError **error);
void settings_deinit(struct recorder_settings *settings);

/* Whether the job is one of record/run/inspect/, which need nothing to record. */
bool settings_only_inspect(const struct recorder_settings *settings);

void settings_print_help(FILE *out);
