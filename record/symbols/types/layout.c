/* Flattens a struct into its leaves, the fields that they make, and the structs within it. */
#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/types/type.h"
#include "util/order.h"

enum {
    MOST_MEMBERS = 1 << 14, /* At all depths. The later members of a larger struct have no names. */
    MOST_NAMES_JOINED = 6,
};

struct layout_builder {
    struct types *types;
    struct field_layout *layout;
    uint64_t size;
    GString *path;
    unsigned members;
};

static struct type_leaf *leaf_at(const struct field_layout *layout, unsigned index)
{
    return &g_array_index(layout->leaves, struct type_leaf, index);
}

/* False for a static member, and for a virtual base, which has no fixed place. */
static bool member_offset(Dwarf_Die *member, Dwarf_Word *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &location))
        return !dwarf_hasattr(member, DW_AT_declaration);
    if (!dwarf_formudata(&location, offset))
        return true;
    if (dwarf_getlocation(&location, &ops, &count) || count != 1 || ops->atom != DW_OP_plus_uconst)
        return false;
    *offset = ops->number;
    return true;
}

/* Before DWARF 5, compilers count from the top bit of a storage unit. */
static void place_bit_field(Dwarf_Die *member, struct type_leaf *leaf)
{
    Dwarf_Attribute attribute;
    Dwarf_Word from_start, unit = leaf->type->size;
    Dwarf_Sword from_top;
    if (entry_number(member, DW_AT_data_bit_offset, &from_start)) {
        leaf->bit_offset += from_start;
    } else if (dwarf_attr(member, DW_AT_bit_offset, &attribute)) {
        entry_number(member, DW_AT_byte_size, &unit);
        if (dwarf_whatform(&attribute) == DW_FORM_sdata)
            dwarf_formsdata(&attribute, &from_top);
        else
            dwarf_formudata(&attribute, (Dwarf_Word *)&from_top);
        leaf->bit_offset += unit * 8 - (uint64_t)from_top - leaf->bits;
    }
}

static void add_part(struct layout_builder *builder, struct type *type, uint64_t offset,
                     uint64_t size)
{
    struct type_part part = {type, offset, size ?: INT64_MAX};
    if (type->kind == TYPE_STRUCT)
        g_array_append_val(builder->layout->parts, part);
}

static void add_leaf(struct layout_builder *builder, Dwarf_Die *member, struct type *type,
                     uint64_t offset)
{
    struct type_leaf leaf = {.is_array = type->kind == TYPE_ARRAY, .bit_offset = offset * 8};
    leaf.type = leaf.is_array ? type->inner : type;
    leaf.bits = type->size * 8;
    entry_follow(member, DW_AT_type, &leaf.declared);
    if ((leaf.is_bit_field = entry_number(member, DW_AT_bit_size, &leaf.bits)))
        place_bit_field(member, &leaf);
    if (leaf.bit_offset > builder->size * 8 || leaf.bits > builder->size * 8 - leaf.bit_offset)
        return;
    if (g_str_has_prefix(dwarf_diename(member) ?: "", "_vptr") && type->size == 8) {
        leaf.type = builder->types->virtual_table;
        g_string_truncate(builder->path, g_strrstr(builder->path->str, "_vptr") -
                                             builder->path->str + strlen("_vptr"));
    }
    leaf.name = g_string_chunk_insert_const(builder->types->texts, builder->path->str);
    g_array_append_val(builder->layout->leaves, leaf);
    add_part(builder, leaf.type, offset, type->size);
    /* A container's value is one field, and still has the structs within it. */
    const GArray *parts =
        type->kind == TYPE_STRUCT && type->size < builder->size ? type_layout(type)->parts : NULL;
    for (unsigned at = 0; parts && at < parts->len && ++builder->members <= MOST_MEMBERS; at++) {
        const struct type_part *part = &g_array_index(parts, struct type_part, at);
        add_part(builder, part->type, offset + part->offset, part->size);
    }
}

/* As the names inside libstdc++ and libc++. */
static bool is_reserved(const char *name)
{
    return g_str_has_prefix(name, "_M_") || g_str_has_prefix(name, "__");
}

/* Whether it is a type of Rust's standard library whose path starts so. */
static bool is_rust_type(struct type *type, const char *path)
{
    if (!type->own_name || entry_language(&type->entry) != DW_LANG_Rust)
        return false;
    g_autoptr(GString) name = g_string_new(NULL);
    catalog_append_scope(type->types->catalog, &type->entry, name);
    return g_str_has_prefix(g_string_append(name, type->own_name)->str, path);
}

static bool is_in_rust_library(struct type *type)
{
    return is_rust_type(type, "core::") || is_rust_type(type, "alloc::") ||
           is_rust_type(type, "std::");
}

static struct type *first_parameter(struct type *type)
{
    Dwarf_Die parameter;
    FOR_EACH_CHILD (&parameter, &type->entry)
        if (dwarf_tag(&parameter) == DW_TAG_template_type_parameter)
            return types_read_of(type->types, &parameter);
    return NULL;
}

/* libstdc++ keeps the value in a container's node as bytes. Returns that value's type, or NULL. */
static struct type *stored_value(struct type *storage)
{
    if (!storage->own_name || (!g_str_has_prefix(storage->own_name, "__aligned_membuf<") &&
                               !g_str_has_prefix(storage->own_name, "__aligned_buffer<")))
        return NULL;
    return first_parameter(storage);
}

/* Rust's Arc and Rc keep their counts before the value, which goes by its own type. */
static bool is_counted_value(Dwarf_Die *parent, const char *member)
{
    const char *name = dwarf_diename(parent) ?: "";
    if (g_str_has_prefix(name, "ArcInner<"))
        return g_str_equal(member, "data");
    return (g_str_has_prefix(name, "RcBox<") || g_str_has_prefix(name, "RcInner<")) &&
           g_str_equal(member, "value");
}

static void add_members(struct layout_builder *builder, struct type *type, uint64_t start,
                        unsigned depth);

/* A library's wrapper around one value adds nothing to its name: count, not count._M_i. */
static void add_nested(struct layout_builder *builder, struct type *type, uint64_t offset,
                       unsigned depth)
{
    struct field_layout *layout = builder->layout;
    unsigned first = layout->leaves->len;
    size_t length = builder->path->len;
    add_part(builder, type, offset, type->size);
    add_members(builder, type, offset, depth + 1);
    if (length && layout->leaves->len == first + 1 && leaf_at(layout, first)->name[length] == '.' &&
        (is_reserved(leaf_at(layout, first)->name + length + 1) || is_in_rust_library(type)))
        leaf_at(layout, first)->name =
            g_string_chunk_insert_const(builder->types->texts, builder->path->str);
}

static void add_entries(struct layout_builder *builder, Dwarf_Die *parent, uint64_t start,
                        unsigned depth);

/*
 * A Rust enum's variants overlap, as a union's members do. Its tag has bytes of its own, unless it
 * is kept in values that a variant's field cannot take, as in an Option of a reference.
 */
static void add_variants(struct layout_builder *builder, Dwarf_Die *part, uint64_t start,
                         unsigned depth)
{
    const struct field_layout *layout = builder->layout;
    unsigned first = layout->leaves->len;
    Dwarf_Die variant, tag;
    Dwarf_Word offset;
    FOR_EACH_CHILD (&variant, part)
        if (dwarf_tag(&variant) == DW_TAG_variant)
            add_entries(builder, &variant, start, depth + 1);
    struct type *type =
        entry_follow(part, DW_AT_discr, &tag) ? types_read_of(builder->types, &tag) : NULL;
    if (!type || !member_offset(&tag, &offset) || offset > builder->size - start)
        return;
    for (unsigned at = first; at < layout->leaves->len; at++)
        if ((start + offset) * 8 - leaf_at(layout, at)->bit_offset < leaf_at(layout, at)->bits)
            return;
    size_t length = builder->path->len;
    g_string_append(builder->path, length ? ".(tag)" : "(tag)");
    add_leaf(builder, &tag, type, start + offset);
    g_string_truncate(builder->path, length);
}

/* What a base class or an anonymous member holds goes by its own name, as in the source. */
static void add_entries(struct layout_builder *builder, Dwarf_Die *parent, uint64_t start,
                        unsigned depth)
{
    Dwarf_Die member;
    size_t length = builder->path->len;
    if (depth > DEEPEST_NESTING)
        return;
    FOR_EACH_CHILD (&member, parent) {
        int tag = dwarf_tag(&member);
        Dwarf_Word offset;
        if (tag == DW_TAG_variant_part)
            add_variants(builder, &member, start, depth);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            !member_offset(&member, &offset) || offset > builder->size - start)
            continue;
        if (++builder->members > MOST_MEMBERS)
            return;
        struct type *inner = types_read_of(builder->types, &member);
        const char *name = dwarf_diename(&member);
        if (name)
            g_string_append_printf(builder->path, "%s%s", length ? "." : "", name);
        struct type *value = inner && name ? stored_value(inner) : NULL;
        if (inner && name && is_counted_value(parent, name))
            value = inner;
        if (value)
            add_leaf(builder, &member, value, start + offset);
        else if (inner && inner->kind == TYPE_STRUCT)
            add_nested(builder, inner, start + offset, depth);
        else if (inner && name)
            add_leaf(builder, &member, inner, start + offset);
        g_string_truncate(builder->path, length);
    }
}

/* The buffer of a Rust vector is declared as bytes, and cast to the elements when it is used. */
static void add_members(struct layout_builder *builder, struct type *type, uint64_t start,
                        unsigned depth)
{
    const struct field_layout *layout = builder->layout;
    unsigned first = layout->leaves->len;
    add_entries(builder, &type->entry, start, depth);
    struct type *element =
        is_rust_type(type, "alloc::raw_vec::RawVec<") ? first_parameter(type) : NULL;
    for (unsigned at = first; element && at < layout->leaves->len; at++) {
        if (leaf_at(layout, at)->type->kind == TYPE_POINTER) {
            leaf_at(layout, at)->type = types_pointer_to(builder->types, element);
            break;
        }
    }
}

static int compare_leaves(const void *left, const void *right)
{
    const struct type_leaf *a = left, *b = right;
    return COMPARE(a->bit_offset, b->bit_offset);
}

/* Leaves that share a field give it the name of the member that holds them all, or else a|b. */
static const char *name_field(struct types *types, const struct layout_field *field)
{
    const char *first = field->leaves->name;
    if (field->leaf_count == 1)
        return first;
    size_t common = strlen(first);
    for (unsigned at = 1; at < field->leaf_count; at++)
        while (common && strncmp(first, field->leaves[at].name, common) != 0)
            common--;
    while (common && first[common - 1] != '.')
        common--;

    g_autoptr(GString) name = g_string_new(NULL);
    for (unsigned at = 0; !common && at < MIN(field->leaf_count, MOST_NAMES_JOINED); at++)
        g_string_append_printf(name, "%s%s", at ? "|" : "", field->leaves[at].name);
    if (common)
        g_string_append_len(name, first, (gssize)common - 1);
    else if (field->leaf_count > MOST_NAMES_JOINED)
        g_string_append(name, "|...");
    return g_string_chunk_insert_const(types->texts, name->str);
}

/* Adjacent bit-fields make one field, since compilers read and write them together. */
static void make_fields(struct types *types, struct field_layout *layout)
{
    struct layout_field *field = NULL;
    g_array_sort(layout->leaves, compare_leaves);
    for (unsigned at = 0; at < layout->leaves->len; at++) {
        const struct type_leaf *leaf = leaf_at(layout, at);
        uint64_t start = leaf->bit_offset / 8, end = (leaf->bit_offset + leaf->bits + 7) / 8;
        bool continues = field && leaf->is_bit_field && leaf[-1].is_bit_field &&
                         start == field->offset + field->size;
        if (!field || (start >= field->offset + MAX(field->size, 1) && !continues)) {
            g_array_append_val(layout->fields,
                               ((struct layout_field){.offset = start, .leaves = leaf}));
            field = &g_array_index(layout->fields, struct layout_field, layout->fields->len - 1);
        }
        field->size = MAX(field->size, end - field->offset);
        field->leaf_count++;
        layout->is_open = leaf->is_array && leaf->bits <= leaf->type->size * 8;
    }
    for (unsigned at = 0; at < layout->fields->len; at++) {
        field = &g_array_index(layout->fields, struct layout_field, at);
        field->name = name_field(types, field);
    }
}

const struct field_layout *type_layout(struct type *type)
{
    if (type->layout)
        return type->layout;
    struct field_layout *layout = type->layout = g_new0(struct field_layout, 1);
    layout->leaves = g_array_new(false, false, sizeof(struct type_leaf));
    layout->fields = g_array_new(false, false, sizeof(struct layout_field));
    layout->parts = g_array_new(false, false, sizeof(struct type_part));
    g_autoptr(GString) path = g_string_new(NULL);
    add_members(&(struct layout_builder){type->types, layout, type->size, .path = path}, type, 0,
                0);
    make_fields(type->types, layout);
    return layout;
}

void layout_destroy(struct field_layout *layout)
{
    if (!layout)
        return;
    g_array_unref(layout->leaves);
    g_array_unref(layout->fields);
    g_array_unref(layout->parts);
    g_free(layout);
}

/* Whether it is a library's struct around one value, such as std::atomic<long>. */
static bool type_is_wrapper(struct type *type)
{
    const struct field_layout *layout = type_layout(type);
    return layout->leaves->len == 1 && is_reserved(leaf_at(layout, 0)->name) &&
           !leaf_at(layout, 0)->is_array && leaf_at(layout, 0)->type->kind != TYPE_STRUCT;
}

struct type *field_element(const struct layout_field *field)
{
    struct type *type = field->leaves->type;
    return field->leaf_count == 1 && type->kind == TYPE_STRUCT && !type_is_wrapper(type) ? type
                                                                                         : NULL;
}
