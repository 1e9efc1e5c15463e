/* The keys of the page's two tables of POWER's registers: each is several columns of one view. */
#pragma once /* Private to this folder. */

#include "analyze/engine/keys.h"

/* A value is "type 1, source 3, subsource 0", a line feed, and the further columns likewise. */
extern const struct key key_sier_fields, key_mmcra_fields;
