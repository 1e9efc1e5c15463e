#include "record/symbols/types/state.h"

#include <string.h>

#include "record/symbols/types/access.h"
#include "util/order.h"

enum {
    WORD = 8,
};

void state_init_unknown(struct state *state)
{
    for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++)
        state->registers[reg] = value_unknown();
    state->spill_count = 0;
}

void state_init_at_entry(struct state *state, const struct lifted_function *function)
{
    const struct conventions *conventions = function->program->conventions;
    state_init_unknown(state);
    state->registers[conventions->instructions->stack_pointer] =
        (struct value){VALUE_STACK, .offset = -conventions->pushed_by_call};
    if (conventions->own_address != UOP_SINK)
        state->registers[conventions->own_address] =
            value_constant(function->instructions[function->entry].lifted.address);
}

static size_t spills_below(const struct state *state, int64_t offset)
{
    return COUNT_LEADING(at, state->spill_count, state->spills[at].offset < offset);
}

static const struct value *find_spill(const struct state *state, int64_t offset)
{
    size_t at = spills_below(state, offset);
    return at < state->spill_count && state->spills[at].offset == offset ? &state->spills[at].value
                                                                         : NULL;
}

static bool join_into(struct value *value, const struct value *other)
{
    struct value joined = value_join(*value, other ? *other : value_unknown());
    bool changed = !value_equal(&joined, value);
    *value = joined;
    return changed;
}

bool state_join(struct state *state, const struct state *other)
{
    bool changed = false;
    for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++)
        changed |= join_into(&state->registers[reg], &other->registers[reg]);
    unsigned kept = 0;
    for (struct spill *spill = state->spills; spill < state->spills + state->spill_count; spill++) {
        changed |= join_into(&spill->value, find_spill(other, spill->offset));
        if (!value_is_unknown(&spill->value) || spill->value.call)
            state->spills[kept++] = *spill;
    }
    state->spill_count = kept;
    return changed;
}

static struct value *register_of(struct flow_walker *walker, unsigned reg)
{
    return reg < GENERAL_REGISTER_LIMIT ? &walker->state.registers[reg]
                                        : &walker->others[reg - GENERAL_REGISTER_LIMIT];
}

void walker_init(struct flow_walker *walker, const struct lifted_function *function,
                 const struct state *state)
{
    walker->function = function;
    memcpy(&walker->state, state, state_size(state));
    walker->origins = 0;
    walker->declared = walker->disputed = 0;
    for (unsigned reg = 0; reg < UOP_REGISTERS; reg++) {
        if (reg >= GENERAL_REGISTER_LIMIT)
            *register_of(walker, reg) = reg == UOP_ZERO ? value_constant(0) : value_unknown();
        register_of(walker, reg)->origin = 0;
    }
    for (unsigned at = 0; at < state->spill_count; at++)
        walker->state.spills[at].value.origin = 0;
}

/* Gives a number an origin, so that x * 8 - x is known to be a multiple of 7. */
static struct value read_register(struct flow_walker *walker, unsigned reg)
{
    struct value *value = register_of(walker, reg);
    if (value->kind == VALUE_NUMBER && value->stride && !value->origin)
        value->origin = ++walker->origins;
    return *value;
}

static void write_register(struct flow_walker *walker, unsigned reg, struct value value)
{
    struct value *target = register_of(walker, reg);
    bool is_restored = reg == walker->function->program->conventions->table_pointer &&
                       value_is_constant(target) && !value_is_constant(&value);
    if (!is_restored)
        *target = value;
    if (reg < GENERAL_REGISTER_LIMIT) {
        walker->declared &= ~UOP_BIT(reg);
        walker->disputed &= ~UOP_BIT(reg);
    }
}

/* Of the variables in scope at a place in the frame, the largest. */
static struct type *find_local(struct flow_walker *walker, int64_t offset, int64_t *within)
{
    const GArray *locals = walker->function->locals;
    uint64_t address = walker->instruction->lifted.address;
    struct type *found = NULL;
    for (unsigned at = 0; at < locals->len; at++) {
        const struct local *local = &g_array_index(locals, struct local, at);
        if (address < local->start || address >= local->end)
            continue;
        const struct value *base = register_of(walker, local->reg);
        if (local->reg != FRAME_ADDRESS && (base->kind != VALUE_STACK || base->stride))
            continue;
        uint64_t distance = (uint64_t)offset - (uint64_t)base->offset - (uint64_t)local->offset;
        if (distance - local->first < local->size && (!found || local->type->size > found->size)) {
            found = local->type;
            *within = (int64_t)distance;
        }
    }
    return found;
}

/* Turns the address of a local or a global variable into a pointer to its type. */
static struct value as_pointer(struct flow_walker *walker, struct value value)
{
    struct type *type = NULL;
    int64_t within = 0;
    uint64_t start;
    if (value.kind == VALUE_STACK) {
        type = find_local(walker, value.offset, &within);
    } else if (value.kind == VALUE_NUMBER && !value_is_unknown(&value) &&
               (uint64_t)value.offset >= LOWEST_GLOBAL) {
        type = program_global(walker->function->program, (uint64_t)value.offset, false, &start);
        within = type ? (int64_t)((uint64_t)value.offset - start) : 0;
    }
    if (!type || (type->size && (uint64_t)within >= type->size) ||
        (value.stride && type->kind < TYPE_ARRAY))
        return value;
    return (struct value){VALUE_POINTER, .offset = within, .stride = value.stride, .type = type};
}

/* Code may cast an object to each of its possible kinds before it tests which one it is. */
static bool is_disputed(struct flow_walker *walker, const struct declaration *declaration)
{
    struct value *value = register_of(walker, declaration->reg);
    uint64_t bit = UOP_BIT(declaration->reg);
    struct type *base = walker->declared & bit
                            ? value_shared_base(value, declaration->type, declaration->offset)
                            : NULL;
    if (base) {
        *value = value_pointer(base, declaration->offset);
        walker->disputed |= bit;
    }
    walker->declared |= bit;
    return walker->disputed & bit;
}

/* The untyped result of a call has turned out to point to a `type`. */
static void learn_result(struct flow_walker *walker, uint32_t call, struct type *type)
{
    struct type **result = &walker->function->instructions[call - 1].later_result;
    *result = *result && (*result)->size >= type->size ? *result : type;
}

static void declare(struct flow_walker *walker, const struct declaration *declaration)
{
    struct value *value = register_of(walker, declaration->reg);
    if (declaration->reg == walker->function->program->conventions->instructions->stack_pointer)
        return;
    /* A pointer to a local variable is often given as the frame pointer plus an offset. */
    if ((value->kind == VALUE_STACK && declaration->offset) || is_disputed(walker, declaration))
        return;
    if (value->call && value->offset == declaration->offset)
        learn_result(walker, value->call, declaration->type);
    if (value->kind != VALUE_POINTER) {
        /* The variable that it is known to point into says more, unless that is raw storage. */
        struct value known = as_pointer(walker, *value);
        struct type_place place;
        if (place_find(known, 0, &place) && place.field && !place.field_varies &&
            (!place.leaf || place.leaf->type->size > 1 || declaration->type->kind != TYPE_STRUCT))
            return;
    }
    *value = value_declare(*value, declaration->type, declaration->offset);
}

void walker_arrive(struct flow_walker *walker, const struct instruction *instruction)
{
    const struct declaration *all = (const void *)walker->function->declarations->data;
    walker->instruction = instruction;
    for (uint32_t at = instruction->first_declaration; at; at = all[at].next)
        declare(walker, &all[at]);
}

static struct value address_of(struct flow_walker *walker, unsigned base, unsigned index,
                               unsigned shift, uint64_t displacement)
{
    struct value first = read_register(walker, base);
    struct value scaled = value_multiply(read_register(walker, index), UINT64_C(1) << shift);
    return value_add(value_add(first, scaled), value_constant(displacement));
}

struct value walker_address(struct flow_walker *walker, const struct lifted_access *access)
{
    if (access->implicit || access->no_address || access->wraps_32 || access->segment != UOP_ZERO)
        return value_mixed();
    struct value address =
        address_of(walker, access->base, access->index, access->shift, access->displacement);
    return as_pointer(walker, address);
}

static struct value load(struct flow_walker *walker, struct value address, unsigned size)
{
    if (size != WORD)
        return value_unknown();
    struct type_place place;
    struct value pointer = as_pointer(walker, address);
    /* In a loop's first round the index is a constant. An earlier pass may know that it varies. */
    const struct value *earlier = walker->instruction->addresses;
    pointer.walks |=
        earlier->kind == VALUE_POINTER && earlier->type == pointer.type && earlier->walks;
    struct type *pointee = function_place_pointer(walker->function, pointer, size, &place)
                               ? place_pointee(&place)
                               : NULL;
    const struct value *spilled = address.kind == VALUE_STACK && !address.stride
                                      ? find_spill(&walker->state, address.offset)
                                      : NULL;
    if (spilled && (!pointee || spilled->kind == VALUE_POINTER))
        return pointee ? value_declare(*spilled, pointee, 0) : *spilled;
    uint64_t entry = !pointee && value_is_constant(&address)
                         ? program_table_entry(walker->function->program, (uint64_t)address.offset)
                         : 0;
    return entry ? value_constant(entry) : value_pointer(pointee, 0);
}

static void store(struct state *state, struct value address, uint64_t size, struct value value)
{
    if (address.kind != VALUE_STACK || address.stride || address.offset != (int32_t)address.offset)
        return;
    size_t first = spills_below(state, address.offset - WORD + 1),
           end = spills_below(state, address.offset + (int64_t)size),
           above = state->spill_count - end;
    bool is_kept =
        size == WORD && (!value_is_unknown(&value) || value.call) && first + above < MOST_SPILLS;
    memmove(state->spills + first + is_kept, state->spills + end, above * sizeof(struct spill));
    state->spill_count = (unsigned)(first + is_kept + above);
    if (is_kept)
        state->spills[first] = (struct spill){address.offset, value};
}

static struct value calculate(const struct uop *op, struct value a, struct value b)
{
    bool by_constant = value_is_constant(&b);
    uint64_t constant = (uint64_t)b.offset;
    unsigned width = op->size == WORD ? 64 : 32;
    switch (op->code) {
    case UOP_ADD:
        return value_add(a, b);
    case UOP_SUB:
        return value_subtract(a, b);
    case UOP_ADD_CARRY:
        return value_add(value_add(a, b), value_unknown());
    case UOP_SELECT:
        return value_join(a, b);
    case UOP_MULTIPLY:
        return by_constant             ? value_multiply(a, constant)
               : value_is_constant(&a) ? value_multiply(b, (uint64_t)a.offset)
                                       : value_unknown();
    case UOP_SHIFT_LEFT:
        return by_constant ? value_shift_left(a, constant % width, width) : value_unknown();
    case UOP_SHIFT_RIGHT:
    case UOP_SHIFT_RIGHT_SIGNED:
        return by_constant ? value_shift_right(a, constant % width) : value_unknown();
    case UOP_ROTATE_LEFT: /* With a mask, it is POWER's shift; by more than half, to the right. */
        return by_constant && constant < width / 2 ? value_multiply(a, UINT64_C(1) << constant)
                                                   : value_unknown();
    case UOP_AND:
        return by_constant             ? value_mask(a, constant)
               : value_is_constant(&a) ? value_mask(b, (uint64_t)a.offset)
                                       : value_unknown();
    case UOP_OR:
    case UOP_XOR:
        if (by_constant && value_is_constant(&a))
            return value_constant(op->code == UOP_OR ? (uint64_t)a.offset | constant
                                                     : (uint64_t)a.offset ^ constant);
        /* Adds to bits that are known to be clear. */
        return by_constant && a.kind == VALUE_NUMBER &&
                       constant <
                           ((uint64_t)(a.offset | a.stride) & -(uint64_t)(a.offset | a.stride))
                   ? value_add(a, b)
                   : value_unknown();
    case UOP_SIGN_EXTEND:
        return a.kind == VALUE_NUMBER && by_constant && constant >= 32 ? value_narrow(a)
                                                                       : value_unknown();
    default:
        return value_unknown();
    }
}

static void execute_uop(struct flow_walker *walker, const struct uop *op)
{
    if (op->code == UOP_FORGET) {
        for (unsigned reg = 0; reg < UOP_ZERO; reg++)
            if (op->imm & UOP_BIT(reg))
                write_register(walker, reg, value_unknown());
    } else if (op->code == UOP_CLOBBER) {
        const struct value *size = register_of(walker, op->b);
        store(&walker->state, *register_of(walker, op->a),
              value_is_constant(size) ? (uint32_t)size->offset : WORD, value_unknown());
    } else if (op->code == UOP_STORE) {
        struct value address = address_of(walker, op->a, op->b, op->shift, op->imm);
        struct value stored = read_register(walker, op->dst);
        struct type_place place;
        if (stored.call && !stored.offset && op->size == WORD &&
            function_place_pointer(walker->function, as_pointer(walker, address), WORD, &place) &&
            place_pointee(&place))
            learn_result(walker, stored.call, place_pointee(&place));
        store(&walker->state, address, op->size, stored);
    } else if (uop_writes_register(op) && op->dst != UOP_SINK) {
        struct value result = value_unknown();
        if (op->code <= UOP_LOAD)
            result = address_of(walker, op->a, op->b, op->shift, op->imm);
        else if (op->code >= UOP_ADD || op->code == UOP_SELECT)
            result = calculate(op, read_register(walker, op->a),
                               address_of(walker, op->b, UOP_ZERO, 0, op->imm));
        if (op->code == UOP_LOAD)
            result = load(walker, result, op->size);
        else if (op->size < WORD)
            result = op->size == 4 ? value_narrow(result) : value_unknown();
        write_register(walker, op->dst, result);
    }
}

static struct type *member_type(struct type *type, const char *name)
{
    const GArray *leaves = type && type->kind == TYPE_STRUCT ? type_layout(type)->leaves : NULL;
    for (unsigned at = 0; leaves && at < leaves->len; at++)
        if (g_str_equal(g_array_index(leaves, struct type_leaf, at).name, name))
            return g_array_index(leaves, struct type_leaf, at).type;
    return NULL;
}

/* What a look-up in a Go map returns a pointer to, if the registers hold one kind of map. */
static struct type *found_in_map(const struct flow_walker *walker)
{
    struct type *map = NULL;
    for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++) {
        const struct value *value = &walker->state.registers[reg];
        if (value->kind != VALUE_POINTER || !g_str_has_prefix(value->type->own_name ?: "", "hash<"))
            continue;
        if (map && map != value->type)
            return NULL;
        map = value->type;
    }
    struct type *buckets = member_type(map, "buckets");
    if (!buckets ||
        !program_searches_map_at(walker->function->program, walker->instruction->lifted.target))
        return NULL;
    /* A bucket holds a large value by a pointer, which the map's own name lacks. */
    struct type *value = member_type(type_pointee(buckets), "values");
    bool is_indirect = value && value->kind == TYPE_POINTER && !strstr(map->own_name, ",*");
    return is_indirect ? NULL : value;
}

/* Whether a number of bytes is that of one `type`, or of any number of them. */
static bool is_size_of(struct value bytes, const struct type *type)
{
    int64_t size = (int64_t)type->size;
    return bytes.kind == VALUE_NUMBER &&
           (bytes.stride ? bytes.stride == size && bytes.offset % size == 0 : bytes.offset == size);
}

/* Code reads a register after a call only if the call keeps it, so only the results are new. */
void walker_execute(struct flow_walker *walker)
{
    const struct conventions *conventions = walker->function->program->conventions;
    const struct lifted *lifted = &walker->instruction->lifted;
    if (lifted->flow == FLOW_CALL) {
        const struct instruction *call = walker->instruction;
        struct value result = value_pointer(call->result ?: found_in_map(walker), 0);
        result.call = result.type ? 0 : (uint32_t)(call - walker->function->instructions) + 1;
        if (call->expected_result)
            walker->function->instructions[call - walker->function->instructions]
                .asks_for_expected = is_size_of(*register_of(walker, conventions->first_argument),
                                                call->expected_result);
        write_register(walker, conventions->result, result);
        if (!call->returns_one_word)
            write_register(walker, conventions->second_result, value_unknown());
        return;
    }
    for (unsigned at = 0; at < lifted->uop_count; at++)
        execute_uop(walker, &lifted->uops[at]);
}
