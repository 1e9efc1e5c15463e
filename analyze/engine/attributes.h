/* The tables that a sample leads to, and the attributes that more than one key or view uses. */
#pragma once

#include "analyze/engine/field.h"

extern const struct table table_site, table_event, table_instruction, table_symbol, table_binary,
    table_data_source, table_latency, table_context, table_thread, table_mapping, table_cpu;

/* An attribute that is an SQL expression over one of those tables, whose alias is `t`. */
#define LOOK_UP(name, expression) (&(const struct attribute){&table_##name, .sql = (expression)})

extern const struct attribute attribute_event, attribute_op, attribute_mode, attribute_symbol,
    attribute_function, attribute_binary, attribute_pid, attribute_tid, attribute_comm,
    attribute_weight, attribute_ins_lat, attribute_p_stage_cyc, attribute_issue_lat,
    attribute_translation_lat, attribute_data_src, attribute_data_page_size, attribute_data_region,
    attribute_data_map;

/* Computed for each sample. */
extern const struct attribute attribute_ip, attribute_addr, attribute_phys_addr, attribute_cpu,
    attribute_time, attribute_time_bucket, attribute_data_offset;

/* The address of the data's cache line or, in a shared mapping, its offset in the shared object. */
extern const struct attribute attribute_line;

/*
 * Whose address it is, so that equal addresses of different data differ: a process, a shared
 * object, or NULL for the kernel.
 */
extern const struct attribute attribute_data_owner;

/* A letter for the data address: 'k' kernel, 's' shared, '.' private or 'X' in no known mapping. */
extern const struct attribute attribute_data_space;

/* The NUMA node of the physical address. */
extern const struct attribute attribute_data_node;

/* The range, named by the user, that holds the data address. */
extern const struct attribute attribute_range;

/* The variable at the data address, or at the start of its line, and how far into it that lies. */
extern const struct attribute attribute_variable, attribute_variable_offset,
    attribute_line_variable, attribute_line_variable_offset;

/* The id of the range's or the variable's type. */
extern const struct attribute attribute_range_type, attribute_variable_type;

/*
 * Reads a field of either of those two: the type's id, or 0, and the address's offset in the range
 * or variable.
 */
uint64_t field_holder_type(const struct field *types, const struct sample *sample,
                           struct maybe *offset);

/* For an attribute's `prepare`: sets the field's `parameter` to the cache line size. */
bool take_line_size(struct field *field, struct recording *recording, GError **error);
