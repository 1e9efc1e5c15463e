/* A live recording from start to end. */
#pragma once

#include "record/live/child.h"
#include "record/settings.h"
#include "schema/output.h"

/*
 * Samples until the child ends or, if there is none, until the target ends or a signal comes on
 * `signal_fd`. The output is published once sampling has begun, and is left unfinished. After a
 * failure the child may still be running.
 */
bool record_live(const struct settings *settings, struct child *child, int signal_fd,
                 struct output *output, GError **error);
