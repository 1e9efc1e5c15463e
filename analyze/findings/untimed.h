/* How much of a timer event's cost the latency probe did not measure, and why. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/store/recording.h"

/* To go wherever the event's levels are shown. Adds nothing for an event without the probe. */
void note_untimed(struct recording *recording, const struct event *event, GPtrArray *notes);
