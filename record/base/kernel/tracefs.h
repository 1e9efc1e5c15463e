/* The running kernel's tracepoints. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Where tracefs is not mounted, it is mounted for this process alone, and attached nowhere. */
struct tracefs *tracefs_open(GError **error);
void tracefs_close(struct tracefs *tracefs);
typedef struct tracefs tracefs_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tracefs_t, tracefs_close)

/* "system:name" of those that match the patterns, in any letter case; sorted. */
GPtrArray *tracefs_find(const struct tracefs *tracefs, const char *system, const char *name);

/* The format of "system:name"; NULL if it cannot be read. */
char *tracefs_format(const struct tracefs *tracefs, const char *tracepoint);
