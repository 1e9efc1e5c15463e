/* The timer source's events: cpu-clock with a fixed period, which is each tick's cost. */
#pragma once

#include "record/sources/plan/planner.h"

source_planner plan_timer;
