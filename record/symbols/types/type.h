/* A binary's types, read from DWARF as they are needed. They last as long as their `types`. */
#pragma once

#include "record/symbols/types/catalog.h"

enum type_kind {
    TYPE_SCALAR,
    TYPE_POINTER, /* Also the descriptor of a Fortran array, which starts with its address. */
    TYPE_ARRAY,
    TYPE_STRUCT, /* Also a class or a union. */
};

/* A member that is no struct, with the names of the structs around it: owner.id. */
struct type_leaf {
    const char *name;
    Dwarf_Die declared; /* Its type. */
    struct type *type;  /* Of an array, its elements'. */
    uint64_t bit_offset;
    uint64_t bits; /* 0 for an array without a bound. */
    bool is_array;
    bool is_bit_field;
};

/* Bytes of a struct: one leaf, or a run of bit-fields, or leaves that overlap in a union. */
struct layout_field {
    const char *name;
    uint64_t offset;
    uint64_t size;
    const struct type_leaf *leaves;
    unsigned leaf_count;
};

/* A struct within a struct at any depth, or an array of them. */
struct type_part {
    struct type *type;
    uint64_t offset;
    uint64_t size;
};

struct field_layout {
    GArray *leaves;
    GArray *fields; /* By offset. */
    GArray *parts;
    bool is_open; /* It ends in an array that may run past its size. */
};

struct type {
    struct types *types;
    enum type_kind kind;
    Dwarf_Die entry;
    uint64_t size;        /* 0 only for an array without a bound. */
    const char *own_name; /* Without scope or keyword; a typedef's if it has none. May be NULL. */
    Dwarf_Die namer;      /* The entry that `own_name` is from. */
    struct type *inner;   /* An array's elements, through all dimensions; see type_pointee. */
    bool inner_is_read;
    bool is_of_named_array;      /* The element of one Fortran array: real(kind=8) :: u. */
    struct field_layout *layout; /* See type_layout. */
    char digest[17];             /* Once it is stored: what identifies it in every recording. */
};

struct types {
    const struct debug_info *info;
    struct catalog *catalog;
    GHashTable *by_entry;
    GHashTable *named_arrays; /* Descriptors, by the entry of their variable or member. */
    GPtrArray *all;
    GStringChunk *texts;
    struct type *virtual_table; /* What an object's _vptr points to. */
    struct type *jump_table;    /* An entry of a switch statement's table. */
};

struct types *types_create(const struct debug_info *info);
void types_destroy(struct types *types);

/* Without typedefs and qualifiers. NULL for void, a function or a type that has no definition. */
struct type *types_read(struct types *types, Dwarf_Die *entry);

/* The same for the type of a variable, a member or a function's result. */
struct type *types_read_of(struct types *types, Dwarf_Die *entry);

/* A scalar that DWARF does not describe. */
struct type *types_invent(struct types *types, const char *name, uint64_t size);

/* A pointer that DWARF does not describe. */
struct type *types_pointer_to(struct types *types, struct type *target);

/* What a pointer, or a struct that only wraps one, points to; NULL if that is unknown. */
struct type *type_pointee(struct type *type);

/* Each unit has its own entries for the types of a header. */
bool type_equal(const struct type *left, const struct type *right);

/* Of a TYPE_STRUCT. */
const struct field_layout *type_layout(struct type *type);
void layout_destroy(struct field_layout *layout);

/* The struct that a field is an array of, or storage for; else NULL. Accesses go to that type. */
struct type *field_element(const struct layout_field *field);

/* These are to be freed. A type's name has its scope; a declaration's is as the source has it. */
char *type_name(struct type *type);
char *type_declaration(Dwarf_Die *entry);
