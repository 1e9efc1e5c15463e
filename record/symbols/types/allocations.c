/* What an allocator's result is for, where no variable says so: the function around the call may.
 */
#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/dwarf/line_table.h"
#include "record/symbols/types/function.h"

static struct type *type_of_first(struct types *types, Dwarf_Die *parent, int tag)
{
    Dwarf_Die child;
    FOR_EACH_CHILD (&child, parent)
        if (dwarf_tag(&child) == tag)
            return types_read_of(types, &child);
    return NULL;
}

/* What all the pointers in a method's class point to, as in a vector. */
static struct type *kept_by_class(struct types *types, Dwarf_Die *declared)
{
    struct type *self = dwarf_hasattr(declared, DW_AT_object_pointer)
                            ? type_of_first(types, declared, DW_TAG_formal_parameter)
                            : NULL;
    struct type *class = self && self->kind == TYPE_POINTER ? type_pointee(self) : NULL;
    const GArray *leaves = class && class->kind == TYPE_STRUCT ? type_layout(class)->leaves : NULL;
    struct type *kept = NULL;
    for (unsigned at = 0; leaves && at < leaves->len; at++) {
        struct type *member = g_array_index(leaves, struct type_leaf, at).type;
        if (member->kind != TYPE_POINTER || type_pointee(member) == types->virtual_table)
            continue;
        if (!type_pointee(member) || (kept && kept != type_pointee(member)))
            return NULL;
        kept = type_pointee(member);
    }
    return kept;
}

void allocation_expect(struct types *types, struct instruction *call, Dwarf_Die *caller)
{
    Dwarf_Die declared = entry_declaration(caller);
    struct type *result = types_read_of(types, &declared);
    struct type *expected = result && result->kind == TYPE_POINTER
                                ? type_pointee(result)
                                : kept_by_class(types, &declared);
    /* Any size is a number of bytes. */
    call->expected_result = expected && expected->size > 1 ? expected : NULL;
}

struct type *function_allocated_array(const struct lifted_function *function, uint64_t address)
{
    uint32_t next = function_index_of(function, address + 1);
    const struct instruction *call = next ? &function->instructions[next - 1] : NULL;
    bool is_array = call && call->result && call->result->is_of_named_array;
    return is_array && program_allocates_at(function->program, call->lifted.target) ? call->result
                                                                                    : NULL;
}

static bool is_in_rust_file(Dwarf_Die *function, const char *file)
{
    const char *path =
        entry_language(function) == DW_LANG_Rust ? entry_declaring_file(function) : NULL;
    const char *within = path ? strstr(path, "/alloc/src/") : NULL;
    return within && g_str_has_prefix(within + strlen("/alloc/src/"), file);
}

struct type *rust_allocated_type(struct types *types, Dwarf_Die *function)
{
    const char *name = dwarf_diename(function) ?: "";
    bool allocates =
        (g_str_has_prefix(name, "new<") && is_in_rust_file(function, "boxed.rs")) ||
        (g_str_has_prefix(name, "with_capacity") && is_in_rust_file(function, "raw_vec"));
    if (!allocates)
        return NULL;
    /* RawVecInner is generic in its allocator alone, which has no size and so is no type. */
    Dwarf_Die declared = entry_declaration(function);
    return type_of_first(types, &declared, DW_TAG_template_type_parameter);
}

bool is_rust_allocator(Dwarf_Die *function)
{
    const char *name = dwarf_diename(function);
    return (!g_strcmp0(name, "alloc") || !g_strcmp0(name, "alloc_zeroed")) &&
           is_in_rust_file(function, "alloc.rs");
}
