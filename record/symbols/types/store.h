#pragma once

#include "record/symbols/names/resolver.h"
#include "record/symbols/types/type.h"

/* Returns the type's id in raw_type. Its rows are written unless an equal type has them. */
uint32_t store_type(struct resolver *resolver, struct type *type);
