/* Completes a named event's attribute: its modes, its precision, its rate and what it samples. */
#pragma once /* Private to this folder. */

#include "record/sources/events/resolve.h"
#include "record/sources/plan/planner.h"

void attributes_apply_modifiers(struct perf_event_attr *attr, const struct modifiers *modifiers);

/* `event` has its type, configuration and place in a group. */
bool attributes_complete(struct planner *planner, const struct typed_event *typed,
                         const struct resolved_event *resolved, struct planned_event *event,
                         GError **error);
