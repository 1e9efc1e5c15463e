/* The layouts of the types that samples fell in, and the attributes that place a sample in one. */
#pragma once

#include "analyze/engine/field.h"
#include "util/sorted_index.h"

/* One of the bit-fields, or members of a union, that share a field's bytes. */
struct type_member {
    const char *name;
    const char *type_name;
    uint64_t bit_offset; /* From the start of the type. */
    uint64_t bits;
};

/* A type's fields do not overlap. Nested structs are flattened: owner.id, owner.name. */
struct type_field {
    const char *name;
    const char *type_name; /* NULL where members share the field. */
    uint64_t offset;
    uint64_t size;       /* 0 for a flexible array. */
    uint32_t element_id; /* Of an array of structs, whose samples go to that type; else 0. */
    const struct type_member *members;
    size_t member_count;
    uint32_t name_code; /* As attribute_field gives it. */
};

struct data_type {
    uint32_t id;
    const char *name;   /* Several types may have one name. */
    uint32_t name_code; /* As attribute_type gives it. */
    uint64_t size;
    const struct type_field *fields; /* By offset. A scalar has none. */
    size_t field_count;
    struct sorted_index offsets; /* The fields'. */
    bool has_elements;           /* Whether any field has an element_id. */
};

struct data_types;

/* They last as long as the recording. */
const struct data_types *data_types_get(struct recording *recording, GError **error);

/* One more than the largest id. */
uint32_t data_types_id_limit(const struct data_types *types);

/* Whether any field is shared by members. */
bool data_types_have_members(const struct data_types *types);

/* NULL for an id that has no type. */
const struct data_type *data_types_find(const struct data_types *types, uint64_t id);

/* NULL in a hole. */
const struct type_field *data_type_field_at(const struct data_type *type, uint64_t offset);

/* For data_types_find. */
extern const struct attribute attribute_type_id;

/* data_type, data_field and data_type_offset, and that offset in cache lines. */
extern const struct attribute attribute_type, attribute_field, attribute_type_offset,
    attribute_type_line;

/* The start of the field that holds a sample, so that a field's members make one row. */
extern const struct attribute attribute_field_start;
