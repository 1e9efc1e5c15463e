#include "record/symbols/types/access.h"

#include "record/symbols/types/holders.h"

enum {
    LARGEST_COMMON_SIZE = 32, /* Of a struct: see starts_outside. */
    NEIGHBOURHOOD = 64,       /* The instructions on each side of an access that may bear on it. */
    TABLE_LOAD_TO_JUMP = 4,   /* In instructions, at most. */
    FEWEST_CASES = 4,         /* For which compilers make a jump table. */
};

/* One of an instruction's accesses. */
struct access {
    const struct instruction *instruction;
    const struct lifted_access *lifted;
    const struct value *address;
};

static struct access access_at(const struct lifted_function *function, uint32_t index,
                               unsigned which)
{
    const struct instruction *instruction = &function->instructions[index];
    return (struct access){instruction, &instruction->lifted.accesses[which],
                           &instruction->addresses[which]};
}

static bool is_into_struct(const struct value *value)
{
    return value->kind == VALUE_POINTER && value->type->kind == TYPE_STRUCT;
}

static bool is_seen_in_array(const struct lifted_function *function, const struct type *type)
{
    for (unsigned at = 0; at < function->indexed_types->len; at++)
        if (type_equal(function->indexed_types->pdata[at], type))
            return true;
    return false;
}

/*
 * p[i + 1].x has the very code of ((T *)(p + 1))[i], if the size of T is a multiple of that of *p.
 * That is common unless *p is large and its size is no power of two.
 */
static bool starts_outside(const struct value *pointer)
{
    if (!is_into_struct(pointer) || !pointer->walks)
        return false;
    int64_t size = (int64_t)pointer->type->size;
    return (pointer->offset >= size || pointer->offset < -size) &&
           (size <= LARGEST_COMMON_SIZE || !(size & (size - 1)));
}

static bool holds_pointer(const struct value *address)
{
    struct type_place place;
    return place_find(*address, sizeof(uint64_t), &place) && place_pointee(&place);
}

bool function_learn_arrays(struct lifted_function *function)
{
    unsigned known = function->indexed_types->len;
    for (uint32_t at = 0; at < function->count; at++) {
        const struct value *address = function->instructions[at].addresses;
        if (is_into_struct(address) && address->walks && !starts_outside(address) &&
            !is_seen_in_array(function, address->type))
            g_ptr_array_add(function->indexed_types, address->type);
    }
    for (uint32_t at = 0; at < function->count && function->indexed_types->len > known; at++) {
        const struct value *address = function->instructions[at].addresses;
        if (is_into_struct(address) && is_seen_in_array(function, address->type) &&
            (starts_outside(address) || (address->walks && holds_pointer(address))))
            return true;
    }
    return false;
}

bool function_place_pointer(const struct lifted_function *function, struct value pointer,
                            unsigned size, struct type_place *place)
{
    return !(starts_outside(&pointer) && !is_seen_in_array(function, pointer.type)) &&
           place_find(pointer, size, place);
}

/*
 * The accesses around one that have its base and index registers, as far as no other value is put
 * in the base; itself too. With `in_block`, only those that run whenever it does.
 */
static GArray *find_neighbours(const struct lifted_function *function, struct access access,
                               bool in_block)
{
    const struct instruction *code = function->instructions;
    uint32_t index = (uint32_t)(access.instruction - code), first = index, last = index;
    uint64_t base = UOP_BIT(access.lifted->base);
    while (first && index - first < NEIGHBOURHOOD && !(in_block && code[first].starts_block) &&
           !(code[first - 1].written & base))
        first--;
    while (last + 1 < function->count && last - index < NEIGHBOURHOOD &&
           !(in_block && code[last + 1].starts_block) && !(code[last].written & base))
        last++;
    GArray *neighbours = g_array_new(false, false, sizeof(struct access));
    for (uint32_t at = first; at <= last; at++) {
        for (unsigned which = 0; which < code[at].lifted.access_count; which++) {
            struct access other = access_at(function, at, which);
            if (other.lifted->base == access.lifted->base &&
                other.lifted->index == access.lifted->index &&
                other.address->kind == access.address->kind &&
                other.address->type == access.address->type)
                g_array_append_val(neighbours, other);
        }
    }
    return neighbours;
}

/* The worst fit of some accesses to a struct, in which their offsets count from `origin`. */
static enum fit fit_all(const GArray *accesses, struct type *type, int64_t origin)
{
    enum fit worst = FIT_EXACT;
    for (unsigned at = 0; at < accesses->len; at++) {
        const struct access *access = &g_array_index(accesses, struct access, at);
        struct type_place place;
        enum fit fit = place_fit(type, (int64_t)((uint64_t)origin + access->address->offset),
                                 access->lifted->size, &place);
        worst = MIN(worst, fit);
    }
    return worst;
}

/* Keeps the holders that the accesses fit. */
static void narrow_holders(GArray *holders, const GArray *accesses)
{
    for (unsigned at = holders->len; at--;) {
        const struct holder *holder = &g_array_index(holders, struct holder, at);
        if (fit_all(accesses, holder->type, holder->offset) == FIT_NONE)
            g_array_remove_index_fast(holders, at);
    }
}

/*
 * Whether the type points to its own kind or has virtual functions. Code seldom keeps arrays of
 * either.
 */
static bool stands_alone(struct type *type)
{
    const GArray *leaves = type_layout(type)->leaves;
    for (unsigned at = 0; at < leaves->len; at++) {
        const struct type *pointee = type_pointee(g_array_index(leaves, struct type_leaf, at).type);
        if (pointee && (pointee == type->types->virtual_table || type_equal(pointee, type)))
            return true;
    }
    return false;
}

/* Whether the accesses could all be to an array of the pointer's own type, as p[1].x is. */
static bool fit_array(const GArray *accesses, struct type *type)
{
    int64_t size = (int64_t)type->size;
    for (unsigned at = 0; at < accesses->len; at++) {
        const struct access *access = &g_array_index(accesses, struct access, at);
        struct type_place place;
        if (!place_fit(type, (access->address->offset % size + size) % size, access->lifted->size,
                       &place))
            return false;
    }
    return true;
}

static bool is_in_scope(const struct lost_pointer *lost, const struct instruction *instruction)
{
    return instruction->lifted.address >= lost->start && instruction->lifted.address < lost->end &&
           lost->call == instruction->inlined_call;
}

static bool has_lost_pointer_to(const struct lifted_function *function, struct access access,
                                const struct type *type)
{
    for (unsigned at = 0; at < function->lost_pointers->len; at++) {
        const struct lost_pointer *lost =
            &g_array_index(function->lost_pointers, struct lost_pointer, at);
        if (is_in_scope(lost, access.instruction) && type_equal(lost->type, type))
            return true;
    }
    return false;
}

/* Whether a pointer to the type is declared in the access's base register, or in none. */
static bool has_pointer_to(const struct lifted_function *function, struct access access,
                           const struct type *type)
{
    for (unsigned at = 1; at < function->declarations->len; at++) {
        const struct declaration *declared =
            &g_array_index(function->declarations, struct declaration, at);
        if (declared->reg == access.lifted->base && type_equal(declared->type, type))
            return true;
    }
    return has_lost_pointer_to(function, access, type);
}

/*
 * Of several holders, keeps those that a pointer in scope, with no location, could be to. A bare
 * link also starts a container's node, and the other holders then have the list's head.
 */
static void prefer_declared_holders(const struct lifted_function *function, struct access access,
                                    GArray *holders)
{
    struct type *held = access.address->type;
    const GArray *leaves = type_layout(held)->leaves;
    const struct type *next =
        leaves->len ? type_pointee(g_array_index(leaves, struct type_leaf, 0).type) : NULL;
    bool is_link = next && type_equal(next, held);
    for (unsigned at = holders->len; at--;) {
        const struct holder *holder = &g_array_index(holders, struct holder, at);
        if (!(is_link && !holder->offset ? has_pointer_to : has_lost_pointer_to)(function, access,
                                                                                 holder->type))
            g_array_remove_index_fast(holders, at);
    }
}

/*
 * A fixed offset beyond a struct is container_of or a downcast, if just one type holds such a
 * struct and has a field there, and the code is not simply reaching for the next in an array.
 */
static bool place_in_holder(const struct lifted_function *function, struct access access,
                            struct type_place *place)
{
    const struct value *pointer = access.address;
    if (!is_into_struct(pointer) || pointer->walks || pointer->stride ||
        is_seen_in_array(function, pointer->type))
        return false;
    Dwarf_Die entry = function->described;
    g_autoptr(GArray) holders = holders_find(function->program->holders, &entry, pointer->type,
                                             pointer->offset, access.lifted->size);
    g_autoptr(GArray) neighbours = find_neighbours(function, access, true);
    if (holders->len > 1)
        narrow_holders(holders, neighbours);
    if (holders->len > 1)
        prefer_declared_holders(function, access, holders);
    const struct holder *holder = (const struct holder *)holders->data;
    if (holders->len != 1 || holder->is_neighbour)
        return false;
    bool is_cast = stands_alone(pointer->type) || !fit_array(neighbours, pointer->type) ||
                   has_pointer_to(function, access, holder->type);
    return is_cast && place_fit(holder->type, holder->offset + pointer->offset, access.lifted->size,
                                place) == FIT_EXACT;
}

/*
 * Whether the address is computed in bytes, or from a pointer whose type does not explain it. An
 * unknown register alone is not: a variable that equals it would have been given that location.
 */
static bool is_untyped(const struct lifted_function *function, struct access access)
{
    const struct value *address = access.address;
    struct type_place place;
    if (address->kind != VALUE_POINTER)
        return value_is_unknown(address) && access.lifted->index != UOP_ZERO;
    if (address->type->kind == TYPE_SCALAR)
        return address->type->size == 1;
    return is_into_struct(address) && (address->walks || address->stride) &&
           !function_place_pointer(function, *address, access.lifted->size, &place);
}

/*
 * Whether the accesses are to several whole fields of a struct, and would be at no other offset.
 * The struct must start where their pointer does, or just after what that points to.
 */
static bool single_out(const GArray *accesses, struct type *type, int64_t *origin)
{
    const struct access *all = (const struct access *)accesses->data;
    const struct value *first = all->address;
    bool are_several = false, is_wide = false;
    for (unsigned at = 0; at < accesses->len; at++) {
        are_several |= all[at].address->offset != first->offset;
        is_wide |= all[at].lifted->size > 1;
    }
    const GArray *fields = type_layout(type)->fields;
    unsigned fits = 0;
    for (unsigned at = 0; are_several && is_wide && at < fields->len; at++) {
        int64_t tried =
            (int64_t)(g_array_index(fields, struct layout_field, at).offset - first->offset);
        if (fit_all(accesses, type, tried) == FIT_EXACT && !fits++)
            *origin = tried;
    }
    return fits == 1 &&
           (!*origin || (is_into_struct(first) && *origin == -(int64_t)first->type->size));
}

/*
 * Compilers fold `struct T *p = pool + offset` into the accesses, and give p no location. They are
 * p's if their offsets and sizes have the shape of T, and of no other such variable's type.
 */
static bool place_by_lost_pointer(const struct lifted_function *function, struct access access,
                                  struct type_place *place)
{
    if (!function->lost_pointers->len || !is_untyped(function, access))
        return false;
    g_autoptr(GArray) neighbours = find_neighbours(function, access, false);
    struct type *found = NULL;
    for (unsigned at = 0; at < function->lost_pointers->len; at++) {
        const struct lost_pointer *lost =
            &g_array_index(function->lost_pointers, struct lost_pointer, at);
        int64_t origin = 0;
        if (!is_in_scope(lost, access.instruction) || !single_out(neighbours, lost->type, &origin))
            continue;
        if (found && !type_equal(found, lost->type))
            return false;
        found = lost->type;
        place_fit(found, origin + access.address->offset, access.lifted->size, place);
    }
    return found;
}

/* The index of table[i - 1] is folded into the address, which then lies just before the table. */
static bool indexes_variable(struct typed_binary *program, const struct value *address)
{
    uint64_t first = (uint64_t)address->offset + program->shift, start;
    for (uint64_t index = 0; index < FEWEST_CASES; index++)
        if (binary_find_variable(program->binaries, program->binary,
                                 first + index * (uint64_t)address->stride, &start))
            return true;
    return false;
}

/* An indexed load from no variable, just before a jump through a register, is a switch's. */
static bool place_in_jump_table(const struct lifted_function *function, struct access access,
                                struct type_place *place)
{
    const struct value *address = access.address;
    struct typed_binary *program = function->program;
    const struct instruction *jump = access.instruction;
    while (jump->falls_through && jump->lifted.flow == FLOW_NEXT &&
           jump - access.instruction < TABLE_LOAD_TO_JUMP && !jump[1].lifted.access_count)
        jump++;
    *place = (struct type_place){.type = program->types->jump_table};
    return jump->lifted.flow == FLOW_JUMP && !jump->lifted.target &&
           address->kind == VALUE_NUMBER && address->stride == access.lifted->size &&
           address->stride > 1 && (uint64_t)address->offset >= LOWEST_GLOBAL &&
           !indexes_variable(program, address);
}

/* Which access was sampled, as an instruction like movs has two; -1 if that is unknown. */
static int choose_access(const struct lifted *lifted, enum access_op op)
{
    if (lifted->access_count < 2)
        return lifted->access_count - 1;
    bool first = op ? op == lifted->accesses[0].op : lifted->accesses[1].implicit;
    return op || first || lifted->accesses[0].implicit ? !first : -1;
}

bool function_place_access(const struct lifted_function *function, uint64_t address,
                           enum access_op op, struct type_place *place)
{
    uint32_t index = function_index_of(function, address);
    if (index == function->count || function->instructions[index].lifted.address != address)
        return false;
    int which = choose_access(&function->instructions[index].lifted, op);
    if (which < 0)
        return false;
    struct access access = access_at(function, index, (unsigned)which);
    unsigned size = access.lifted->size;
    if (!place_by_lost_pointer(function, access, place) &&
        !function_place_pointer(function, *access.address, size, place) &&
        !place_in_holder(function, access, place) && !place_in_jump_table(function, access, place))
        return false;
    /* A repeated instruction goes on through the fields that follow. */
    if (access.lifted->repeated && place->field && !(place->leaf && place->leaf->is_array))
        place->field_varies = true;
    if (place->field && !place->leaf && size && size <= 8)
        place_choose_bits(place, function_used_bits(function, index, access.lifted));
    return true;
}
