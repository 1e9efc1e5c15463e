/* Makes a whole plan: chooses the source, and adds named events and process tracking. */
#pragma once

#include "record/sources/plan/plan.h"

/* Every planned event has been opened once on trial, so what remains to fail is the target. */
struct plan *plan_create(const struct sampling_request *request, const struct sampling_scope *scope,
                         GError **error);

/* The message of plan_create's error, without what it says about the choice of source. */
const char *plan_failure_cause(const GError *error);
