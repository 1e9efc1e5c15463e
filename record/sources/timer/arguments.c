#include "record/sources/timer/arguments.h"

enum {
    LARGEST_FUNCTION = 16 << 10
};

struct argument_search {
    struct saved_arguments *found;
    uint8_t stack_pointer;
    uint32_t size;
    bool in_prologue;
    bool left_frame; /* The last instruction changed the frame register: a return must follow. */
};

static void drop_slot(struct saved_arguments *found, uint32_t index)
{
    found->slots[index] = found->slots[--found->count];
}

static bool is_frame_slot(const struct argument_search *search, const struct lifted_access *access)
{
    return access->base == search->found->frame_register && access->index == UOP_ZERO &&
           access->segment == UOP_ZERO && access->size && !access->repeated && !access->wraps_32 &&
           !access->no_address && !access->implicit;
}

static uint64_t frame_registers(const struct argument_search *search)
{
    return UOP_BIT(search->stack_pointer) | UOP_BIT(search->found->frame_register);
}

/* Whether it copies an address in the frame, through which any later store might reach a slot. */
static bool leaks_frame(const struct argument_search *search, const struct lifted *lifted)
{
    if (!lifted->understood && !lifted->access_count && lifted_written_registers(lifted))
        return true;
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
        uint64_t values = UOP_BIT(op->a) | UOP_BIT(op->b);
        if (op->code == UOP_STORE)
            values = UOP_BIT(op->dst);
        else if (op->code == UOP_LOAD || op->code == UOP_VECTOR || op->code == UOP_GET_LANE ||
                 op->dst == search->stack_pointer ||
                 (op->code == UOP_ADDRESS && lifted->access_count && op->dst >= UOP_T0))
            continue;
        if (values & frame_registers(search))
            return true;
    }
    return false;
}

/* Drops the slots that the instruction may invalidate. Returns false if that is all of them. */
static bool drop_changed(struct argument_search *search, const struct lifted *lifted)
{
    struct saved_arguments *found = search->found;
    for (unsigned i = 0; i < lifted->access_count; i++) {
        const struct lifted_access *access = &lifted->accesses[i];
        if ((access->op != OP_STORE && !access->writes) ||
            !((UOP_BIT(access->base) | UOP_BIT(access->index)) & frame_registers(search)))
            continue;
        if (!is_frame_slot(search, access))
            return false;
        int64_t start = (int64_t)access->displacement;
        for (uint32_t at = found->count; at-- > 0;) {
            const struct saved_argument *slot = &found->slots[at];
            if (start < slot->offset + slot->size && start + access->size > slot->offset)
                drop_slot(found, at);
        }
    }
    uint64_t written = lifted_written_registers(lifted);
    for (uint32_t at = found->count; at-- > 0;)
        if (written & UOP_BIT(found->slots[at].reg))
            drop_slot(found, at);
    search->left_frame = written & UOP_BIT(found->frame_register);
    return search->left_frame || !leaks_frame(search, lifted);
}

/* Before anything is saved, a prologue may push registers and set up a frame pointer. */
static bool sets_up_frame(struct argument_search *search, const struct lifted *lifted)
{
    const struct uop *op = &lifted->uops[0];
    if (!search->in_prologue || search->found->from)
        return false;
    if (lifted->uop_count == 1 && op->code == UOP_ADDRESS && op->a == search->stack_pointer &&
        op->b == UOP_ZERO && op->size == 8 && search->found->frame_register == op->a) {
        search->found->frame_register = op->dst;
        return true;
    }
    return lifted_written_registers(lifted) == UOP_BIT(search->stack_pointer);
}

static void note_save(struct argument_search *search, const struct lifted *lifted)
{
    struct saved_arguments *found = search->found;
    const struct uop *op = &lifted->uops[0];
    if (!search->in_prologue || lifted->uop_count != 1 || op->code != UOP_STORE ||
        op->dst >= UOP_ARCH_REGISTERS || op->size > 8 || lifted->access_count != 1 ||
        !is_frame_slot(search, &lifted->accesses[0]) || found->count == MOST_SAVED_ARGUMENTS)
        return;
    found->slots[found->count++] = (struct saved_argument){(int32_t)op->imm, op->size, op->dst};
    found->from = lifted->address + lifted->length;
}

/* Returns false if the function can run code that is not its own, or nothing can be relied on. */
static bool examine(struct argument_search *search, const struct lifted *lifted)
{
    if (lifted->flow == FLOW_RETURN || lifted->flow == FLOW_TRAP) {
        search->in_prologue = search->left_frame = false;
        return true;
    }
    bool stays_inside = (lifted->flow == FLOW_BRANCH || lifted->flow == FLOW_JUMP) &&
                        lifted->target && lifted->target < search->size;
    if (search->left_frame || (lifted->flow != FLOW_NEXT && !stays_inside))
        return false;
    search->in_prologue &= lifted->flow == FLOW_NEXT;
    if (sets_up_frame(search, lifted))
        return true;
    if (!drop_changed(search, lifted))
        return false;
    note_save(search, lifted);
    return search->in_prologue || search->found->count;
}

void saved_arguments_find(struct saved_arguments *found, const struct outline *outline,
                          const struct instruction_set *set, const uint8_t *bytes, uint32_t size,
                          bool is_32_bit)
{
    *found = (struct saved_arguments){.frame_register = set->stack_pointer};
    struct argument_search search = {found, set->stack_pointer, size, .in_prologue = true};
    bool sound = size <= LARGEST_FUNCTION && !is_32_bit;
    for (uint32_t offset = 0; sound && offset < size; offset++) {
        struct lifted lifted;
        if (!(outline->marks[offset] & MARK_START))
            continue;
        if (offset && outline->marks[offset] & (MARK_JUMPED_TO | MARK_ENTRY))
            search.in_prologue = false;
        sound = set->lift(bytes + offset, size - offset, offset, false, &lifted) &&
                examine(&search, &lifted);
    }
    if (!sound)
        found->count = 0;
}
