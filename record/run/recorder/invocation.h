/* Stores what a live recording was asked for: the command or target, and the kinds of sample. */
#pragma once /* Private to this folder. */

#include "record/run/recorder/sampler.h"

void invocation_describe(struct writer *writer, const struct recorder_settings *settings,
                         const struct sampler *sampler);
