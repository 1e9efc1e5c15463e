/* The ptrace source's plan: one event, which no kernel opens, and which describes its records. */
#pragma once

#include "record/sources/plan/planner.h"

enum {
    PTRACE_DEFAULT_PERIOD_NS = 4000000
};

source_planner plan_ptrace;

/* Whether its stops are hidden from system calls here, so that it may be chosen unasked. */
bool ptrace_is_transparent(void);

/* Sets `error` to the cause and remedy of PTRACE_SEIZE's failure. Returns false. */
bool ptrace_explain_refusal(int code, pid_t pid, bool was_running, GError **error);
