/* What the program was doing: a sample's allocation, region and callers. */
#pragma once

#include "analyze/engine/field.h"

extern const struct attribute attribute_alloc_site, attribute_alloc_stack, attribute_alloc_size,
    attribute_alloc_offset, attribute_region, attribute_region_path, attribute_caller,
    attribute_frame_id;

/* The type that a sample's object was allocated as an array of. */
extern const struct attribute attribute_object_type;

/* Its id, or 0. `offset` counts from the start of the object. */
uint64_t field_object_type(const struct field *types, const struct sample *sample,
                           struct maybe *offset);
