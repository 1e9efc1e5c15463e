#include "arch/uop/lifted.h"

#include <glib.h>

#include "arch/uop/interpreter.h"

struct uop *lifted_emit(struct lifted *lifted, enum uop_code code, unsigned size, unsigned dst,
                        unsigned a, unsigned b, uint64_t imm)
{
    g_assert(lifted->uop_count < LIFTED_MAX_UOPS);
    struct uop *op = &lifted->uops[lifted->uop_count++];
    *op = (struct uop){.code = code, .dst = dst, .a = a, .b = b, .size = size, .imm = imm};
    return op;
}

uint64_t lifted_written_registers(const struct lifted *lifted)
{
    uint64_t written = 0;
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
        if (op->code == UOP_FORGET)
            written |= op->imm;
        else if (uop_writes_register(op))
            written |= UOP_BIT(op->dst);
    }
    return written & (UOP_BIT(UOP_ARCH_REGISTERS) - 1);
}

bool lifted_access_address(const struct lifted_access *access, const struct uop_machine *machine,
                           uint64_t *address)
{
    uint64_t base, index, segment;
    if (access->no_address || !uop_get(machine, access->base, &base) ||
        !uop_get(machine, access->index, &index) || !uop_get(machine, access->segment, &segment))
        return false;
    if (access->index_form != INDEX_WHOLE)
        index = access->index_form == INDEX_SIGNED_32 ? sign_extend(index, 32) : (uint32_t)index;
    uint64_t offset = base + (index << access->shift) + access->displacement;
    *address = segment + (access->wraps_32 ? (uint32_t)offset : offset);
    return true;
}

UOP_INLINE bool uop_read(struct uop_machine *machine G_GNUC_UNUSED, const struct uop *op,
                         uint64_t address, uint64_t *value, void *context)
{
    const struct uop_memory *memory = context;
    uint64_t bytes = 0;
    if (!memory || op->size > 8 || !memory->read(memory->context, address, &bytes, op->size))
        return false;
    *value = GUINT64_FROM_LE(bytes);
    return true;
}

bool lifted_run(const struct lifted *lifted, struct uop_machine *machine,
                const struct uop_memory *memory)
{
    for (unsigned i = 0; i < lifted->uop_count; i++) {
        enum uop_outcome outcome = uop_step(machine, &lifted->uops[i], (void *)memory);
        if (outcome != UOP_CONTINUES)
            return outcome == UOP_JUMPED;
    }
    machine->ip = lifted->address + lifted->length;
    return true;
}
