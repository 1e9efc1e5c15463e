/*
 * Reads a tracepoint's fields, with libtraceevent. Formats and hits may come from anyone's file,
 * and the library trusts both. So it sees only the lines that declare fields, never the print
 * format, which is a program, and every offset is checked here.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "record/base/records/tracepoint.h"
#include "schema/writer.h"

enum {
    MOST_TRACE_FIELDS = 200
};

struct trace_format {
    char *name;
    GPtrArray *fields; /* struct tep_format_field, apart from those that all tracepoints share. */
    struct tep_handle *library;
    GStringChunk *texts; /* Of the last hit. */
};

/* The number in the format's ID line; 0 if there is none. */
uint64_t trace_format_id(const char *text);

/* NULL if there is no format, or it makes no sense. */
struct trace_format *trace_format_create(const struct tracepoint *tracepoint);
void trace_format_destroy(struct trace_format *format);

const char *trace_format_field_name(const struct trace_format *format, guint index);

/*
 * Gives a value for each field, NULL for one that lies outside the hit, and appends "name=value"
 * for each to `text`. The values are good until the next call.
 */
void trace_format_decode(struct trace_format *format, const uint8_t *raw, uint32_t size,
                         struct sql_value *values, GString *text);
