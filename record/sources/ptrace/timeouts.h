/* The timeouts that start anew when a call is repeated. All times are in microseconds. */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/call.h"

#define NO_TIMEOUT INT64_C(-1)

/* The one among the call's arguments. */
int64_t timeout_of_call(const struct system_call *call);

/* Prepares the getsockopt that tells the timeout of the call's socket. Fails if it has no socket.
 */
bool timeout_plan_question(const struct system_call *call, struct system_call *question);
/* Once that has succeeded. */
int64_t timeout_read_answer(const struct system_call *call);

/* What the call returns if its time runs out before it has done anything. */
int64_t timeout_result(const struct system_call *call);
