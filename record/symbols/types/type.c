#include "record/symbols/types/type.h"

#include <string.h>

#include "record/symbols/dwarf/entries.h"

/* Keeps every sum of offsets, in bits too, far from overflow. */
#define LARGEST_TYPE (UINT64_C(1) << 48)

static struct type *add_type(struct types *types, struct type type)
{
    type.types = types;
    struct type *added = g_memdup2(&type, sizeof(type));
    g_ptr_array_add(types->all, added);
    return added;
}

struct type *types_invent(struct types *types, const char *name, uint64_t size)
{
    return add_type(
        types, (struct type){.size = size, .own_name = g_string_chunk_insert(types->texts, name)});
}

struct type *types_pointer_to(struct types *types, struct type *target)
{
    return add_type(types,
                    (struct type){.kind = TYPE_POINTER,
                                  .size = 8,
                                  .inner = target->kind == TYPE_ARRAY ? target->inner : target,
                                  .inner_is_read = true});
}

static void destroy_type(void *type)
{
    layout_destroy(((struct type *)type)->layout);
    g_free(type);
}

struct types *types_create(const struct debug_info *info)
{
    struct types *types = g_new0(struct types, 1);
    types->info = info;
    types->catalog = catalog_create(info);
    types->by_entry = g_hash_table_new(NULL, NULL);
    types->named_arrays = g_hash_table_new(NULL, NULL);
    types->all = g_ptr_array_new_with_free_func(destroy_type);
    types->texts = g_string_chunk_new(1 << 14);
    types->virtual_table = types_pointer_to(types, types_invent(types, "(virtual table)", 8));
    types->jump_table = types_invent(types, "(jump table)", 4);
    return types;
}

void types_destroy(struct types *types)
{
    catalog_destroy(types->catalog);
    g_hash_table_unref(types->by_entry);
    g_hash_table_unref(types->named_arrays);
    g_ptr_array_unref(types->all);
    g_string_chunk_free(types->texts);
    g_free(types);
}

/* 0 if the dimension has no constant bound. */
static uint64_t dimension_length(Dwarf_Die *dimension)
{
    Dwarf_Word count = 0, upper;
    Dwarf_Sword first = 0;
    dwarf_default_lower_bound(entry_language(dimension), &first);
    Dwarf_Word lower = (Dwarf_Word)first;
    if (dwarf_hasattr(dimension, DW_AT_lower_bound) &&
        !entry_number(dimension, DW_AT_lower_bound, &lower))
        return 0;
    if (!entry_number(dimension, DW_AT_count, &count) &&
        entry_number(dimension, DW_AT_upper_bound, &upper))
        count = upper + 1 - lower;
    return count < LARGEST_TYPE ? count : 0;
}

static bool is_descriptor(Dwarf_Die *entry)
{
    return dwarf_tag(entry) == DW_TAG_array_type && dwarf_hasattr(entry, DW_AT_data_location);
}

/* DWARF gives a descriptor no size. It ends with the last word that the bounds are read from. */
static uint64_t descriptor_size(Dwarf_Die *entry)
{
    Dwarf_Die dimension;
    Dwarf_Attribute bound;
    Dwarf_Op *ops;
    size_t count;
    uint64_t last_word = 0;
    FOR_EACH_CHILD (&dimension, entry)
        if (!dwarf_getlocation(dwarf_attr(&dimension, DW_AT_upper_bound, &bound), &ops, &count) &&
            count > 1 && ops[0].atom == DW_OP_push_object_address &&
            ops[1].atom == DW_OP_plus_uconst && ops[1].number < LARGEST_TYPE)
            last_word = MAX(last_word, ops[1].number);
    return last_word + sizeof(uint64_t);
}

static struct type *read_type(struct types *types, Dwarf_Die entry, unsigned depth);

static struct type *read_array(struct types *types, Dwarf_Die *entry, unsigned depth)
{
    Dwarf_Die element, dimension;
    struct type *inner =
        entry_follow(entry, DW_AT_type, &element) ? read_type(types, element, depth + 1) : NULL;
    if (!inner)
        return NULL;
    uint64_t size = inner->size;
    FOR_EACH_CHILD (&dimension, entry)
        if (__builtin_mul_overflow(size, dimension_length(&dimension), &size) ||
            size > LARGEST_TYPE)
            return NULL;
    return add_type(types,
                    (struct type){.kind = TYPE_ARRAY,
                                  .entry = *entry,
                                  .size = size,
                                  .inner = inner->kind == TYPE_ARRAY ? inner->inner : inner});
}

/* C++ compilers describe many classes in one unit alone. C code cannot look into such a type. */
static struct type *read_definition(struct types *types, Dwarf_Die *declaration, unsigned depth)
{
    Dwarf_Die definition;
    const char *own = dwarf_diename(declaration);
    if (!own || entry_is_in_c(declaration))
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    catalog_append_scope(types->catalog, declaration, name);
    g_string_append(name, own);
    return catalog_find_type(types->catalog, name->str, &definition) &&
                   tag_has_members(dwarf_tag(&definition))
               ? read_type(types, definition, depth + 1)
               : NULL;
}

/* BOLT turns the sizes of gcc's pointers to 0. */
static bool find_size(Dwarf_Die *entry, Dwarf_Word *size)
{
    Dwarf_Die unit;
    uint8_t address_size;
    if (dwarf_aggregate_size(entry, size))
        return false;
    if (!*size && tag_is_pointer(dwarf_tag(entry)) &&
        dwarf_diecu(entry, &unit, &address_size, NULL))
        *size = address_size;
    return *size;
}

static struct type *read_bare_type(struct types *types, Dwarf_Die *entry, unsigned depth)
{
    int tag = dwarf_tag(entry);
    if (is_descriptor(entry))
        return add_type(
            types,
            (struct type){.kind = TYPE_POINTER, .entry = *entry, .size = descriptor_size(entry)});
    if (tag == DW_TAG_array_type)
        return read_array(types, entry, depth);
    if (tag_has_members(tag) && dwarf_hasattr(entry, DW_AT_declaration))
        return read_definition(types, entry, depth);
    Dwarf_Word size = 0;
    if (tag == DW_TAG_subroutine_type || !find_size(entry, &size) || size > LARGEST_TYPE)
        return NULL;
    return add_type(types, (struct type){.kind = tag_has_members(tag)  ? TYPE_STRUCT
                                                 : tag_is_pointer(tag) ? TYPE_POINTER
                                                                       : TYPE_SCALAR,
                                         .entry = *entry,
                                         .size = size,
                                         .own_name = dwarf_diename(entry),
                                         .namer = *entry});
}

static struct type *read_type(struct types *types, Dwarf_Die entry, unsigned depth)
{
    Dwarf_Die alias = {0};
    for (;; depth++) {
        int tag = dwarf_tag(&entry);
        if (depth > DEEPEST_NESTING)
            return NULL;
        if (tag == DW_TAG_typedef)
            alias = entry;
        if (tag == DW_TAG_typedef || tag_is_qualifier(tag)) {
            if (!entry_follow(&entry, DW_AT_type, &entry))
                return NULL;
        } else if (!dwarf_hasattr(&entry, DW_AT_signature) ||
                   !entry_follow(&entry, DW_AT_signature, &entry)) {
            break;
        }
    }
    struct type *type;
    if (!g_hash_table_lookup_extended(types->by_entry, entry.addr, NULL, (void **)&type)) {
        type = read_bare_type(types, &entry, depth);
        g_hash_table_insert(types->by_entry, entry.addr, type);
    }
    if (type && !type->own_name && alias.addr && type->kind != TYPE_POINTER) {
        type->own_name = dwarf_diename(&alias);
        type->namer = alias;
    }
    return type;
}

struct type *types_read(struct types *types, Dwarf_Die *entry)
{
    return read_type(types, *entry, 0);
}

/*
 * Most of a Fortran program's data is in arrays of one scalar type, which would make one row. So
 * the elements of each array without fixed bounds get a type of their own: real(kind=8) :: u.
 */
static struct type *name_elements(struct type *array, Dwarf_Die *variable)
{
    struct types *types = array->types;
    struct type *named = g_hash_table_lookup(types->named_arrays, variable->addr);
    const char *name = dwarf_diename(variable);
    Dwarf_Die entry;
    struct type *element =
        entry_follow(&array->entry, DW_AT_type, &entry) ? read_type(types, entry, 0) : NULL;
    if (named || !name || !element || element->kind != TYPE_SCALAR || !element->own_name)
        return named ?: array;
    g_autofree char *text = g_strdup_printf("%s :: %s", element->own_name, name);
    named = add_type(types, *array);
    named->inner = types_invent(types, text, element->size);
    named->inner->is_of_named_array = true;
    named->inner_is_read = true;
    g_hash_table_insert(types->named_arrays, variable->addr, named);
    return named;
}

struct type *types_read_of(struct types *types, Dwarf_Die *entry)
{
    Dwarf_Die declared;
    struct type *type =
        entry_follow(entry, DW_AT_type, &declared) ? read_type(types, declared, 0) : NULL;
    bool is_named = type && (type->kind == TYPE_POINTER ? is_descriptor(&type->entry)
                                                        : type->kind == TYPE_ARRAY && !type->size &&
                                                              entry_is_in_fortran(entry));
    return is_named ? name_elements(type, entry) : type;
}

struct type *type_pointee(struct type *type)
{
    if (type->kind == TYPE_STRUCT && type_layout(type)->leaves->len == 1)
        type = g_array_index(type->layout->leaves, struct type_leaf, 0).type;
    if (type->kind != TYPE_POINTER)
        return NULL;
    if (!type->inner_is_read) {
        struct type *target = types_read_of(type->types, &type->entry);
        type->inner = target && target->kind == TYPE_ARRAY ? target->inner : target;
        type->inner_is_read = true;
    }
    return type->inner;
}

bool type_equal(const struct type *left, const struct type *right)
{
    return left == right ||
           (left->kind == right->kind && left->size == right->size && left->own_name &&
            left->entry.cu != right->entry.cu && !g_strcmp0(left->own_name, right->own_name));
}

static void append_name(struct types *types, Dwarf_Die *namer, GString *text)
{
    int tag = dwarf_tag(namer);
    g_string_append(text, tag == DW_TAG_structure_type     ? "struct "
                          : tag == DW_TAG_class_type       ? "class "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                                                           : "");
    if (types)
        catalog_append_scope(types->catalog, namer, text);
    const char *name = dwarf_diename(namer);
    int line;
    g_autofree char *place = types && !name && !dwarf_decl_line(namer, &line)
                                 ? source_line_name(entry_declaring_file(namer), line)
                                 : NULL;
    if (place)
        g_string_append_printf(text, "(anonymous at %s)", place);
    else
        g_string_append(text, name ?: "(anonymous)");
}

/* With `types`, names have their scope, and a typedef stands only for a type without a name. */
static void append_declaration(struct types *types, Dwarf_Die *entry, GString *text, unsigned depth)
{
    Dwarf_Die inner, dimension;
    int tag = dwarf_tag(entry);
    struct type *type = types && tag == DW_TAG_typedef ? types_read(types, entry) : NULL;
    if (depth > DEEPEST_NESTING)
        return;
    if (type && type->kind != TYPE_ARRAY) {
        if (type->own_name && type->kind != TYPE_POINTER)
            append_name(types, &type->namer, text);
        else
            append_declaration(types, &type->entry, text, depth + 1);
    } else if (tag == DW_TAG_subroutine_type) {
        g_string_append(text, "(function)");
    } else if (tag_is_pointer(tag) || tag_is_qualifier(tag) || tag == DW_TAG_array_type) {
        if (entry_follow(entry, DW_AT_type, &inner))
            append_declaration(types, &inner, text, depth + 1);
        else
            g_string_append(text, "void");
    } else if (entry_follow(entry, DW_AT_signature, &inner)) {
        append_declaration(types, &inner, text, depth + 1);
    } else {
        append_name(types, entry, text);
    }

    if (tag_is_pointer(tag))
        g_string_append_printf(text, "%s%c", g_str_has_suffix(text->str, "*") ? "" : " ",
                               tag == DW_TAG_pointer_type ? '*' : '&');
    if (tag != DW_TAG_array_type)
        return;
    if (is_descriptor(entry)) {
        const char *before = ", dimension(";
        FOR_EACH_CHILD (&dimension, entry) {
            g_string_append_printf(text, "%s:", before);
            before = ",";
        }
        g_string_append(text, ")");
        return;
    }
    FOR_EACH_CHILD (&dimension, entry) /* A precision of 0 prints nothing for 0. */
        g_string_append_printf(text, "[%.0" G_GUINT64_FORMAT "]", dimension_length(&dimension));
}

char *type_name(struct type *type)
{
    if (!type->entry.addr)
        return g_strdup(type->own_name ?: "void *");
    GString *text = g_string_new(NULL);
    if (type->kind == TYPE_POINTER)
        append_declaration(type->types, &type->entry, text, 0);
    else
        append_name(type->types, &type->namer, text);
    return g_string_free(text, false);
}

char *type_declaration(Dwarf_Die *entry)
{
    GString *text = g_string_new(NULL);
    append_declaration(NULL, entry, text, 0);
    return g_string_free(text, false);
}
