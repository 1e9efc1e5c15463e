/*
 * Failures travel as GError. A message names the cause and then the remedy, in one line, without
 * the command's name: only `main` prints it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MEMREC_ERROR (g_quark_from_static_string("memrec"))

/* Sets `error`, whose code is 0. Returns false, so that callers can `return set_error(...)`. */
#define set_error(error, ...) set_error_code(error, 0, __VA_ARGS__)

/* The same, with an errno value as the code, for callers that act on the cause. */
#define set_error_code(error, code, ...) \
    failed_after(g_set_error(error, MEMREC_ERROR, code, __VA_ARGS__))

/* A statement expression, so that static analysis sees the result and a caller may ignore it. */
#define failed_after(statement) \
    ({                          \
        statement;              \
        false;                  \
    })
