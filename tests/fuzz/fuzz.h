/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "record/symbols/names/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* input.c: a path to a regular file with these bytes, good until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* With these, the paths in an input lead nowhere. */
extern const struct name_settings fuzz_names;

/* sink.c: returns a digest of all that it got since the last call. */
uint64_t sink_take_digest(void);
