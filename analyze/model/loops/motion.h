/* How an address changes from one round of a loop to the next. */
#pragma once /* Private to this folder. */

#include "analyze/model/loops/loops.h"
#include "analyze/model/loops/round.h"

struct motion motion_of(const struct loop_round *round, const struct linear *address);

/* The terms that change from round to round, or else those that do not. */
struct linear moving_part(const struct loop_round *round, const struct linear *value, bool moves);

/* Whether it is of an array's element whose index was read from another array, as in a[b[i]]. */
bool is_looked_up(const struct loop_round *round, const struct linear *address);

enum link_kind link_of(const struct loop_round *round, const struct linear *address);
