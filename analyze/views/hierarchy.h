/* --hierarchy: a row for each value of the first key, under it the rows of the second, and so on.
 */
#pragma once

#include "analyze/views/group_table.h"

/* `leaves` has every key, and must outlive the hierarchy. */
struct hierarchy *hierarchy_create(struct recording *recording, const struct groups *leaves,
                                   GError **error);
void hierarchy_destroy(struct hierarchy *hierarchy);
typedef struct hierarchy hierarchy_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hierarchy_t, hierarchy_destroy)

/* As group_table_add. The limits apply to the rows under each parent. */
void hierarchy_add(const struct hierarchy *hierarchy, const struct group_layout *what,
                   struct report *report);
