/*
 * memrec --top: records into a temporary file that holds the last seconds, and runs the memrep
 * beside memrec on it. The view has the terminal, so the command and memrec's messages do not.
 */
#pragma once

#include "record/base/command/signals.h"
#include "record/run/settings/settings.h"
#include "record/sources/plan/companion.h"

/* Call it before the command is forked, which then inherits no stream that is the terminal. */
struct top *top_create(const struct recorder_settings *settings, GError **error);

/* Call it once the command is forked. What memrec says from then on waits for top_destroy. */
void top_hold_messages(struct top *top);

/* Where to record. */
const char *top_path(const struct top *top);

/* Starts the view, keeps the file small, and ends the recording when the view has gone. */
struct companion *top_companion(struct top *top);

/* Whether the recording was ended because its file is full, so that a new one must follow. */
bool top_starts_again(struct top *top, struct signals *signals);

/*
 * After a recording that ended by itself, the view stays until the user quits. A command that the
 * user ended by quitting has not failed, and loses its status. Returns false if the view failed.
 */
bool top_finish(struct top *top, struct signals *signals, struct child *command, bool has_failed);

/* Removes the temporary files. */
void top_destroy(struct top *top);
