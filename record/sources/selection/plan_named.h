/* Adds to a plan the events of -e and --context, after any that sample loads and stores. */
#pragma once /* Private to this folder. */

#include "record/sources/plan/planner.h"

source_planner plan_named_events;
