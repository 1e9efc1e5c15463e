/*
 * --switch-output: one run, written as a series of complete recordings. Sampling never stops: the
 * pipeline is pointed at the next file between two records. Earlier files are finished, given their
 * source lines and types, and deleted in the background.
 */
#pragma once

#include "record/run/settings/settings.h"
#include "record/sources/plan/companion.h"
#include "schema/output.h"

/*
 * Creates the first file. `*output` stays the caller's, and always stands for the current file.
 * Returns a companion for record_live, or NULL. Call it after signals_init.
 */
struct companion *rotation_create(const struct recorder_settings *settings, struct output **output,
                                  GError **error);
