/* Finds out whether the stored totals still are those of the samples, and replaces them if not. */
#pragma once

#include "analyze/store/recording.h"

/* Call it once meta is read, and before any total is. The file stays as it is. */
bool recount_if_edited(struct recording *recording, GError **error);
