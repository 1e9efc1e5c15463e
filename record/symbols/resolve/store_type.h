#pragma once /* Private to this folder. */

#include "record/symbols/resolve/worker.h"
#include "record/symbols/types/type.h"

/* In a statement, the raw_type id of the digest that is bound in its place. */
#define TYPE_ID "(SELECT id FROM type_ids WHERE digest = ?)"

/* Writes the type's rows, unless an equal type has them. Returns its digest, for TYPE_ID. */
struct sql_value store_type(struct worker *worker, struct type *type);
