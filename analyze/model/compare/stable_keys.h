/* Keys whose values stay the same from run to run, and from build to build, where names allow. */
#pragma once

#include "analyze/engine/filter.h"

/* The key to compare recordings by in the place of `key`; often `key` itself. */
const struct key *stable_key(const struct key *key);

/* Makes a filter that names a function take its pieces and copies too, as its row does. */
void stabilise_filter(struct filter *filter);
