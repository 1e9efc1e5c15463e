/* A profile's code: a mapping for each binary, and a location for each instruction. */
#pragma once /* Private to this folder. */

#include "analyze/output/pprof/encoder.h"
#include "analyze/store/recording.h"

/*
 * `used` says, by id below `limit`, which instructions the samples name. A location's id is its
 * instruction's. The entry of one that the recording has is cleared.
 */
bool locations_encode(struct profile_encoder *encoder, struct recording *recording, bool *used,
                      uint32_t limit, GError **error);
