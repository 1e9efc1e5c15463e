/* The jobs that record nothing: they say what this machine can sample, and how. */
#pragma once

#include "record/run/settings/settings.h"

/* Does --check, -I?, --user-regs=? or --dry-run, whichever the settings ask for. */
bool inspect(const struct recorder_settings *settings, FILE *out, GError **error);

/* --check. Fails, after its report, if nothing at all can be sampled. */
bool inspect_machine(const struct recorder_settings *settings, FILE *out, GError **error);
