/* A live recording from start to end. */
#pragma once

#include "record/base/command/signals.h"
#include "record/run/settings/settings.h"
#include "record/sources/plan/companion.h"
#include "schema/output.h"

/*
 * Samples until the child ends or, if there is none, until the target ends or a signal comes.
 * The output is published once sampling has begun, and is left unfinished. After a
 * failure the child may still be running. `*binaries`, for names_finish, is the caller's to
 * destroy. `viewer` may be NULL.
 */
bool record_live(const struct recorder_settings *settings, struct child *child,
                 struct signals *signals, struct output *output, struct companion *viewer,
                 struct binaries **binaries, GError **error);

/* The command that is to load the library of --heap, or NULL. Beside --pid, one only sets the time.
 */
const char *recorder_heap_command(const struct recorder_settings *settings);
