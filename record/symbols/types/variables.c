/* Reads where a function's variables are, those of inlined functions too. */
#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/dwarf/line_table.h"
#include "record/symbols/types/function.h"
#include "record/symbols/types/place.h"
#include "util/files.h"

struct variable_reader {
    struct lifted_function *function;
    struct types *types;
    uint8_t frame_register; /* UOP_SINK if the frame base is not understood. */
    int64_t frame_offset;
    GArray *allocations;
    uint32_t inlined_calls; /* How many have been met. */
};

/* A function, an inlined call or a block. */
struct scope {
    Dwarf_Die *entry;
    uint32_t inlined_call;  /* The number of the one that it is or lies in. */
    struct type *allocated; /* Within Rust's library, where it goes by pointers to bytes. */
};

/* A call of an allocator, whose result goes to the pointer that is declared on its line. */
struct allocation {
    struct instruction *call;
    const char *file;
    int line;
    int column;
    struct type *type;
    Dwarf_Die caller; /* The innermost function, inlined or not. */
    bool is_ambiguous;
};

/* Where a variable, or a piece of one, is between two addresses. */
struct location {
    uint64_t start;
    uint64_t end;
    const Dwarf_Op *ops;
    size_t count;
    uint64_t piece_offset;
    bool is_piece;
};

/* A register plus an offset, as the variable's value or as its address. */
struct simple_location {
    uint8_t reg;
    int64_t offset;
    bool is_value;
};

static bool simplify(const struct variable_reader *reader, const Dwarf_Op *op, size_t count,
                     struct simple_location *simple)
{
    const struct conventions *conventions = reader->function->program->conventions;
    const Dwarf_Op *end = op + count;
    uint64_t offset = 0;
    *simple = (struct simple_location){.reg = UOP_SINK};
    if (!count)
        return false;
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) {
        simple->reg = conventions_register(conventions, op->atom - DW_OP_reg0);
        simple->is_value = true;
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        simple->reg = conventions_register(conventions, op->atom - DW_OP_breg0);
        offset = op->number;
    } else if (op->atom == DW_OP_fbreg) {
        simple->reg = reader->frame_register;
        offset = op->number + (uint64_t)reader->frame_offset;
    } else if (op->atom == DW_OP_call_frame_cfa) {
        simple->reg = FRAME_ADDRESS;
    }
    for (op++; op < end; op++) {
        if (op->atom == DW_OP_plus_uconst)
            offset += op->number;
        else if (op->atom == DW_OP_constu && op + 1 < end && op[1].atom == DW_OP_minus)
            offset -= op++->number;
        else if (op->atom == DW_OP_stack_value)
            simple->is_value = true;
        else
            return false;
    }
    simple->offset = (int64_t)offset;
    return simple->reg != UOP_SINK && simple->offset == (int32_t)offset;
}

void function_declare(struct lifted_function *function, uint32_t index,
                      struct declaration declaration)
{
    struct instruction *instruction = &function->instructions[index];
    uint32_t added = function->declarations->len, last = instruction->last_declaration;
    g_array_append_val(function->declarations, declaration);
    if (last)
        g_array_index(function->declarations, struct declaration, last).next = added;
    else
        instruction->first_declaration = added;
    instruction->last_declaration = added;
}

/* A register keeps its value, so only the places where that may be new need the declaration. */
static void declare(struct lifted_function *function, const struct location *location,
                    struct declaration declaration)
{
    uint32_t first = function_index_of(function, location->start);
    for (uint32_t at = first; at < function->count; at++) {
        struct instruction *instruction = &function->instructions[at];
        if (instruction->lifted.address >= location->end)
            break;
        if (at > first && !instruction->starts_block &&
            !(instruction[-1].written & UOP_BIT(declaration.reg)))
            continue;
        function_declare(function, at, declaration);
    }
}

static void add_piece(const struct variable_reader *reader, struct type *type,
                      const struct location *location)
{
    struct lifted_function *function = reader->function;
    struct simple_location simple;
    struct type_place place;
    /* Fortran passes arguments by reference, and the reference may be kept in the frame. */
    bool is_indirect = !location->is_piece && location->count > 1 &&
                       location->ops[location->count - 1].atom == DW_OP_deref;
    if (!simplify(reader, location->ops, location->count - is_indirect, &simple))
        return;
    if (is_indirect)
        type = types_pointer_to(reader->types, type);
    if (simple.is_value) {
        struct type *pointee =
            type->size >= 8 &&
                    place_find(value_pointer(type, (int64_t)location->piece_offset), 8, &place)
                ? place_pointee(&place)
                : NULL;
        if (pointee && simple.reg != FRAME_ADDRESS)
            declare(function, location,
                    (struct declaration){pointee, -simple.offset, 0, simple.reg});
    } else {
        struct local local = {location->start,
                              location->end,
                              type,
                              simple.offset - (int64_t)location->piece_offset,
                              location->piece_offset,
                              location->is_piece ? 8 : type->size,
                              simple.reg};
        g_array_append_val(function->locals, local);
        /* Such as a struct that is returned, or passed, in the caller's memory. */
        bool is_compound =
            type->kind >= TYPE_ARRAY || (type->kind == TYPE_POINTER && type->size > 8);
        if (is_compound && !location->is_piece && location->ops->atom != DW_OP_fbreg &&
            !simple.offset)
            declare(function, location,
                    (struct declaration){type->kind == TYPE_ARRAY ? type->inner : type,
                                         .reg = simple.reg});
    }
}

static void add_location(const struct variable_reader *reader, struct type *type,
                         struct location whole)
{
    struct location piece = whole;
    for (const Dwarf_Op *op = whole.ops; op < whole.ops + whole.count; op++) {
        if (op->atom == DW_OP_bit_piece)
            return;
        if (op->atom != DW_OP_piece)
            continue;
        piece.is_piece = true;
        piece.count = (size_t)(op - piece.ops);
        if (op->number == 8 && piece.piece_offset < type->size)
            add_piece(reader, type, &piece);
        piece.ops = op + 1;
        piece.piece_offset += op->number;
    }
    if (!piece.is_piece)
        add_piece(reader, type, &whole);
}

static void find_allocations(const struct variable_reader *reader)
{
    struct lifted_function *function = reader->function;
    for (uint32_t at = 0; at < function->count; at++) {
        struct allocation allocation = {&function->instructions[at], .caller = function->described};
        const struct lifted *lifted = &allocation.call->lifted;
        const struct line_row *row =
            lifted->flow == FLOW_CALL && program_allocates_at(function->program, lifted->target)
                ? line_table_find(reader->types->info, &function->unit, lifted->address)
                : NULL;
        if (!row || !(allocation.file = unit_file_name(&function->unit, row->file)))
            continue;
        allocation.line = row->line;
        allocation.column = row->column;
        for (unsigned index = 0; index < reader->allocations->len; index++) {
            struct allocation *other =
                &g_array_index(reader->allocations, struct allocation, index);
            if (other->line == allocation.line &&
                (other->column != allocation.column || !other->column))
                other->is_ambiguous = allocation.is_ambiguous = true;
        }
        g_array_append_val(reader->allocations, allocation);
    }
}

/* For a variable to which the compiler gives no location. */
static void match_allocations(const struct variable_reader *reader, Dwarf_Die *variable,
                              struct type *type)
{
    int line;
    if (!reader->allocations->len || dwarf_tag(variable) != DW_TAG_variable ||
        dwarf_decl_line(variable, &line))
        return;
    for (unsigned at = 0; at < reader->allocations->len; at++) {
        struct allocation *allocation = &g_array_index(reader->allocations, struct allocation, at);
        if (allocation->line != line)
            continue;
        /* Units may give one file's folder by different paths. */
        const char *file = entry_declaring_file(variable);
        if ((file && strcmp(path_last_part(file), path_last_part(allocation->file)) != 0) ||
            type->kind != TYPE_POINTER)
            continue;
        struct type *pointee = type_pointee(type);
        allocation->is_ambiguous |= !pointee || (allocation->type && allocation->type != pointee);
        allocation->type = pointee;
    }
}

static void read_locations(const struct variable_reader *reader, Dwarf_Die *variable,
                           struct type *type, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    if (!entry_location(variable, DW_AT_location, &attribute)) {
        match_allocations(reader, variable, type);
        return;
    }
    struct location location = {0};
    Dwarf_Addr base, scope_base;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &location.start, &location.end,
                                  (Dwarf_Op **)&location.ops, &location.count)) > 0;) {
        if (location.end != UINT64_MAX) {
            add_location(reader, type, location);
            continue;
        }
        /* gcc leaves an unused parameter in its register for the whole function. */
        if (scope == &reader->function->described &&
            dwarf_tag(variable) == DW_TAG_formal_parameter && location.count &&
            location.ops->atom >= DW_OP_reg0 && location.ops->atom <= DW_OP_reg31) {
            location.start = reader->function->instructions[reader->function->entry].lifted.address;
            location.end = location.start + 1;
            add_location(reader, type, location);
            continue;
        }
        for (ptrdiff_t range = 0;
             (range = dwarf_ranges(scope, range, &scope_base, &location.start, &location.end)) > 0;)
            add_location(reader, type, location);
    }
}

/* Whether a pointer is known to be null, or the address of a variable. */
static bool has_fixed_target(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    if (!entry_location(variable, DW_AT_location, &attribute))
        return dwarf_hasattr_integrate(variable, DW_AT_const_value);
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
        bool is_constant = count == 2 && ops[1].atom == DW_OP_stack_value &&
                           (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx);
        if (is_constant || (count && (ops->atom == DW_OP_implicit_pointer ||
                                      ops->atom == DW_OP_GNU_implicit_pointer)))
            return true;
    }
    return false;
}

static void add_lost_pointer(struct lifted_function *function, struct type *type,
                             struct scope scope)
{
    struct lost_pointer lost = {.type = type, .call = scope.inlined_call};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(scope.entry, at, &base, &lost.start, &lost.end)) > 0;)
        g_array_append_val(function->lost_pointers, lost);
}

static void read_variable(const struct variable_reader *reader, Dwarf_Die *variable,
                          struct scope scope)
{
    struct lifted_function *function = reader->function;
    if (catalog_add_variable(reader->types->catalog, variable))
        return;
    struct type *type = types_read_of(reader->types, variable);
    if (type && scope.allocated && type_pointee(type) && type_pointee(type)->size == 1)
        return;
    unsigned known = function->declarations->len + function->locals->len;
    if (type)
        read_locations(reader, variable, type, scope.entry);
    if (!type || type->kind != TYPE_POINTER || dwarf_hasattr(variable, DW_AT_declaration) ||
        function->declarations->len + function->locals->len > known)
        return;
    type = type_pointee(type);
    if (type && type->kind == TYPE_STRUCT && !has_fixed_target(variable))
        add_lost_pointer(function, type, scope);
}

static void read_call(const struct variable_reader *reader, Dwarf_Die *site)
{
    struct lifted_function *function = reader->function;
    bool is_standard = dwarf_tag(site) == DW_TAG_call_site;
    Dwarf_Attribute attribute;
    Dwarf_Addr after;
    Dwarf_Die callee;
    if (dwarf_formaddr(
            dwarf_attr(site, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
            &after) ||
        !entry_follow(site, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin, &callee))
        return;
    uint32_t next = function_index_of(function, after);
    struct instruction *call = next ? &function->instructions[next - 1] : NULL;
    if (!call || call->lifted.flow != FLOW_CALL)
        return;
    struct type *result = types_read_of(reader->types, &callee);
    if (result && result->kind == TYPE_POINTER && !call->result)
        call->result = type_pointee(result);
    call->returns_one_word = result ? result->size <= 8
                                    : !dwarf_hasattr_integrate(&callee, DW_AT_type) &&
                                          dwarf_hasattr_integrate(&callee, DW_AT_decl_line);
}

static struct scope enter_inlined_call(struct variable_reader *reader, Dwarf_Die *call,
                                       struct scope outer)
{
    struct lifted_function *function = reader->function;
    struct scope scope = {call, ++reader->inlined_calls,
                          rust_allocated_type(reader->types, call) ?: outer.allocated};
    bool allocates = scope.allocated && is_rust_allocator(call);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t range = 0; (range = dwarf_ranges(call, range, &base, &start, &end)) > 0;)
        for (uint32_t at = function_index_of(function, start);
             at < function->count && function->instructions[at].lifted.address < end; at++) {
            function->instructions[at].inlined_call = scope.inlined_call;
            if (allocates)
                function->instructions[at].result = scope.allocated;
        }
    for (unsigned at = 0; at < reader->allocations->len; at++) {
        struct allocation *allocation = &g_array_index(reader->allocations, struct allocation, at);
        if (allocation->call->inlined_call == scope.inlined_call)
            allocation->caller = *call;
    }
    return scope;
}

static void read_scope(struct variable_reader *reader, Dwarf_Die *parent, struct scope scope,
                       unsigned depth)
{
    Dwarf_Die entry;
    if (depth > 4 * DEEPEST_NESTING)
        return;
    FOR_EACH_CHILD (&entry, parent) {
        switch (dwarf_tag(&entry)) {
        case DW_TAG_variable:
        case DW_TAG_formal_parameter:
            read_variable(reader, &entry, scope);
            break;
        case DW_TAG_call_site:
        case DW_TAG_GNU_call_site:
            read_call(reader, &entry);
            break;
        case DW_TAG_GNU_formal_parameter_pack:
            read_scope(reader, &entry, scope, depth + 1);
            break;
        case DW_TAG_inlined_subroutine:
            read_scope(reader, &entry, enter_inlined_call(reader, &entry, scope), depth + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            read_scope(reader, &entry, (struct scope){&entry, scope.inlined_call, scope.allocated},
                       depth + 1);
            break;
        default:
            break;
        }
    }
}

void function_read_variables(struct lifted_function *function)
{
    Dwarf_Die *entry = &function->described;
    g_autoptr(GArray) allocations = g_array_new(false, false, sizeof(struct allocation));
    struct variable_reader reader = {function, function->program->types, UOP_SINK, 0, allocations,
                                     0};
    struct simple_location frame;
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (!dwarf_getlocation(entry_location(entry, DW_AT_frame_base, &attribute), &ops, &count) &&
        simplify(&reader, ops, count, &frame)) {
        reader.frame_register = frame.reg;
        reader.frame_offset = frame.offset;
    }
    find_allocations(&reader);
    read_scope(&reader, entry, (struct scope){.entry = entry}, 0);
    for (unsigned at = 0; at < allocations->len; at++) {
        struct allocation *allocation = &g_array_index(allocations, struct allocation, at);
        if (allocation->type && !allocation->is_ambiguous)
            allocation->call->result = allocation->type;
        else if (!allocation->is_ambiguous)
            allocation_expect(reader.types, allocation->call, &allocation->caller);
    }
}
