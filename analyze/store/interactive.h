/* Watches and stops a query that runs on another thread. */
#pragma once

#include "analyze/store/recording.h"

/* These two may be called from any thread. */

/* Makes the running query, and all later ones until recording_resume, fail soon with ECANCELED. */
void recording_cancel(struct recording *recording);
/* How far the latest pass over the samples has come, from 0 to 100. */
unsigned recording_progress(const struct recording *recording);

/* Call once the cancelled query has returned. */
void recording_resume(struct recording *recording);

/* Returns false if the recording is cancelled, and then replaces any error with ECANCELED. */
bool recording_check_cancelled(const struct recording *recording, GError **error);
