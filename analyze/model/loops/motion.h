/* How an address changes from one round of a loop to the next. */
#pragma once /* Private to this folder. */

#include "analyze/model/loops/loops.h"
#include "analyze/model/loops/round.h"

struct motion motion_of(const struct loop_round *round, const struct linear *address);
