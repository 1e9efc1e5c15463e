/* memrec --list: the names that -e takes, by topic. */
#pragma once

#include <stdio.h>

#include "record/sources/events/request.h"

bool events_list(const struct event_request *request, FILE *out, GError **error);
