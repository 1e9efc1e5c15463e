/* Hears what profiled programs say of themselves, and gives samples their objects and regions. */
#pragma once

#include "record/live/companion.h"
#include "record/settings.h"

/* Call it before the command starts. What stands in the way goes to the plan's notes. */
struct companion *programs_create(const struct settings *settings, struct plan *plan);
