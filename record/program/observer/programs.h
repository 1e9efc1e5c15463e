/* Hears what profiled programs say of themselves, and gives samples their objects and regions. */
#pragma once

#include "record/settings.h"
#include "record/sources/plan/companion.h"

/* Call it before the command starts. It says what stands in the way; NULL if nothing can be heard.
 */
struct companion *programs_create(const struct settings *settings, const struct plan *plan,
                                  const struct control *control);
