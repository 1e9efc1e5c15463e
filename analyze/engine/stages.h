/* The steps of groups_create, in their order. */
#pragma once /* Private to this folder. */

#include "analyze/engine/groups.h"

/* Fills `rows`, in the order of their packed keys, and each table's `total` of hidden samples. */
bool groups_collect(struct groups *groups, struct recording *recording, GError **error);

/* Joins the rows that differ only in the measures' attributes, and works out those measures. */
void groups_fold(struct groups *groups);

/* Fills `order`. */
void groups_order(struct groups *groups);
