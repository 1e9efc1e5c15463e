/* A64's loads and stores, by encoding class. */
#include "arch/aarch64/lifter.h"

enum writeback {
    WRITEBACK_NONE,
    WRITEBACK_BEFORE, /* The offset is added to the base, which is then used. */
    WRITEBACK_AFTER,  /* The base is used, and the offset then added. */
};

/* What moves between registers and memory. */
struct transfer {
    bool loads;
    bool is_vector;
    bool is_pair;
    unsigned size;        /* Of each register's part. */
    unsigned signed_size; /* If not 0, a load is sign-extended to a register of this size. */
};

static struct lifted_access *add_access(struct lifted *lifted, uint32_t word, bool loads,
                                        unsigned size, uint64_t displacement)
{
    return lifted_add_access(lifted, loads ? OP_LOAD : OP_STORE, size, a64_register_or_sp(word, 5),
                             displacement);
}

/* The address is in UOP_T0. */
static void emit_transfer(struct lifted *lifted, uint32_t word, const struct transfer *transfer)
{
    unsigned size = transfer->size;
    if (transfer->is_vector) {
        if (!transfer->loads)
            lifted_clobber(lifted, UOP_T0, size << transfer->is_pair);
        return;
    }
    for (unsigned i = 0; i <= transfer->is_pair; i++) {
        unsigned reg = transfer->loads ? a64_destination(word, i * 10) : a64_source(word, i * 10);
        lifted_emit(lifted, transfer->loads ? UOP_LOAD : UOP_STORE, size, reg, UOP_T0, UOP_ZERO,
                    i * size);
        if (transfer->signed_size)
            lifted_emit(lifted, UOP_SIGN_EXTEND, transfer->signed_size, reg, reg, UOP_ZERO,
                        size * 8);
    }
}

static void transfer_at_offset(struct lifted *lifted, uint32_t word,
                               const struct transfer *transfer, uint64_t offset,
                               enum writeback writeback)
{
    struct lifted_access *access =
        add_access(lifted, word, transfer->loads, transfer->size << transfer->is_pair,
                   writeback == WRITEBACK_AFTER ? 0 : offset);
    lifted_move(lifted, UOP_T0, access->base, access->displacement);
    emit_transfer(lifted, word, transfer);
    if (writeback != WRITEBACK_NONE)
        lifted_move(lifted, access->base, access->base, offset);
}

static void transfer_at_index(struct lifted *lifted, uint32_t word, const struct transfer *transfer)
{
    unsigned option = word_field(word, 15, 13);
    struct lifted_access *access = add_access(lifted, word, transfer->loads, transfer->size, 0);
    access->index = a64_source(word, 16);
    access->shift = word_bit(word, 12) ? __builtin_ctz(transfer->size) : 0;
    if (!(option & 1))
        access->index_form = option & 4 ? INDEX_SIGNED_32 : INDEX_UNSIGNED_32;
    unsigned index = a64_extend(lifted, access->index, option);
    lifted_emit(lifted, UOP_ADDRESS, 8, UOP_T0, access->base, index, 0)->shift = access->shift;
    emit_transfer(lifted, word, transfer);
}

/* An access at the base register whose values are not followed. */
static struct lifted_access *opaque_access(struct lifted *lifted, uint32_t word, bool loads,
                                           bool writes, unsigned size, uint64_t changed)
{
    struct lifted_access *access = add_access(lifted, word, loads, size, 0);
    access->writes = writes;
    if (writes)
        lifted_clobber(lifted, access->base, size);
    lifted_give_up(lifted, changed, 0);
    return access;
}

/* Decodes the size, V and opc fields. Returns false for a prefetch. */
static bool describe_single(uint32_t word, struct transfer *transfer)
{
    unsigned scale = word_field(word, 31, 30), opc = word_field(word, 23, 22);
    *transfer = (struct transfer){.is_vector = word_bit(word, 26), .size = 1U << scale};
    if (transfer->is_vector) {
        transfer->loads = opc & 1;
        transfer->size = opc & 2 ? 16 : transfer->size;
        return true;
    }
    transfer->loads = opc != 0;
    transfer->signed_size = opc == 2 ? 8 : opc == 3 ? 4 : 0;
    return scale != 3 || opc < 2;
}

static void lift_atomic(struct lifted *lifted, uint32_t word)
{
    unsigned size = 1U << word_field(word, 31, 30), operation = word_field(word, 15, 12);
    uint64_t result = UOP_BIT(a64_destination(word, 0));
    bool is_block = size == 8 && !word_field(word, 23, 22);
    if (operation == 0xc) { /* LDAPR */
        opaque_access(lifted, word, true, false, size, result);
    } else if (is_block && operation == 0xd) { /* LD64B */
        opaque_access(lifted, word, true, false, 64, result * 0xff);
    } else if (is_block && operation >= 0x9 && operation <= 0xb) { /* ST64B and its variants */
        opaque_access(lifted, word, false, true, 64, UOP_BIT(a64_destination(word, 16)));
    } else {
        opaque_access(lifted, word, true, true, size, result)->locked = true;
    }
}

/* LDRAA and LDRAB. The base holds a signature in bits whose number depends on the kernel. */
static void lift_authenticated(struct lifted *lifted, uint32_t word)
{
    uint64_t changed = UOP_BIT(a64_destination(word, 0));
    if (word_bit(word, 11))
        changed |= UOP_BIT(a64_register_or_sp(word, 5));
    opaque_access(lifted, word, true, false, 8, changed)->no_address = true;
}

static void lift_single(struct lifted *lifted, uint32_t word)
{
    static const enum writeback writebacks[] = {WRITEBACK_NONE, WRITEBACK_AFTER, WRITEBACK_NONE,
                                                WRITEBACK_BEFORE};
    unsigned form = word_field(word, 11, 10);
    bool is_scaled = word_bit(word, 24), is_special = !is_scaled && word_bit(word, 21);
    struct transfer transfer;
    if (is_special && form == 0)
        lift_atomic(lifted, word);
    else if (is_special && form != 2)
        lift_authenticated(lifted, word);
    else if (!describe_single(word, &transfer))
        return;
    else if (is_special)
        transfer_at_index(lifted, word, &transfer);
    else if (is_scaled)
        transfer_at_offset(lifted, word, &transfer, word_field(word, 21, 10) * transfer.size,
                           WRITEBACK_NONE);
    else
        transfer_at_offset(lifted, word, &transfer, word_signed(word, 20, 12), writebacks[form]);
}

static void lift_pair(struct lifted *lifted, uint32_t word)
{
    static const enum writeback writebacks[] = {WRITEBACK_NONE, WRITEBACK_AFTER, WRITEBACK_NONE,
                                                WRITEBACK_BEFORE};
    unsigned opc = word_field(word, 31, 30);
    struct transfer transfer = {
        .loads = word_bit(word, 22), .is_vector = word_bit(word, 26), .is_pair = true};
    transfer.size = transfer.is_vector ? 4U << (opc == 3 ? 2 : opc) : opc & 2 ? 8 : 4;
    unsigned scale = transfer.size;
    if (!transfer.is_vector && opc == 1 && transfer.loads) { /* LDPSW */
        transfer.signed_size = 8;
    } else if (!transfer.is_vector && opc == 1) { /* STGP */
        transfer.size = 8;
        scale = 16;
    }
    transfer_at_offset(lifted, word, &transfer, word_signed(word, 21, 15) * scale,
                       writebacks[word_field(word, 24, 23)]);
}

static void lift_literal(struct lifted *lifted, uint32_t word)
{
    unsigned opc = word_field(word, 31, 30);
    if (opc == 3) /* PRFM */
        return;
    struct transfer transfer = {.loads = true, .is_vector = word_bit(word, 26), .size = 4U << opc};
    if (!transfer.is_vector && opc == 2) { /* LDRSW */
        transfer.size = 4;
        transfer.signed_size = 8;
    }
    uint64_t address = lifted->address + word_signed(word, 23, 5) * 4;
    lifted_add_access(lifted, OP_LOAD, transfer.size, UOP_ZERO, address);
    lifted_move(lifted, UOP_T0, UOP_ZERO, address);
    emit_transfer(lifted, word, &transfer);
}

/* Exclusive, acquiring and releasing accesses, and compare-and-swap. */
static void lift_exclusive(struct lifted *lifted, uint32_t word)
{
    unsigned size = 1U << word_field(word, 31, 30);
    bool is_ordered = word_bit(word, 23), loads = word_bit(word, 22), is_pair = word_bit(word, 21);
    uint64_t status = UOP_BIT(a64_destination(word, 16));
    if (is_pair && is_ordered) { /* CAS */
        opaque_access(lifted, word, true, true, size, status)->locked = true;
    } else if (is_pair && size <= 2) { /* CASP */
        opaque_access(lifted, word, true, true, size * 8, status * 3)->locked = true;
    } else if (is_ordered || loads) {
        struct transfer transfer = {.loads = loads, .is_pair = is_pair, .size = size};
        transfer_at_offset(lifted, word, &transfer, 0, WRITEBACK_NONE);
        lifted->accesses[0].locked = !is_ordered;
    } else {
        opaque_access(lifted, word, false, true, size << is_pair, status)->locked = true;
    }
}

/* The bytes that LD1 to LD4 and ST1 to ST4 move. */
static unsigned structure_size(uint32_t word)
{
    static const uint8_t registers_by_opcode[16] = {
        [0x0] = 4, [0x2] = 4, [0x4] = 3, [0x6] = 3, [0x7] = 1, [0x8] = 2, [0xa] = 2};
    if (!word_bit(word, 24))
        return registers_by_opcode[word_field(word, 15, 12)] * (8U << word_bit(word, 30));
    unsigned registers = (word_bit(word, 13) << 1 | word_bit(word, 21)) + 1;
    unsigned scale = word_field(word, 15, 14);
    if (scale == 3)
        return registers << word_field(word, 11, 10);
    return registers << (scale + (scale == 2 && word_bit(word, 10)));
}

static void lift_structures(struct lifted *lifted, uint32_t word)
{
    struct transfer transfer = {
        .loads = word_bit(word, 22), .is_vector = true, .size = structure_size(word)};
    transfer_at_offset(lifted, word, &transfer, 0, WRITEBACK_NONE);
    unsigned base = a64_register_or_sp(word, 5), step = a64_source(word, 16);
    if (word_bit(word, 23))
        lifted_emit(lifted, UOP_ADDRESS, 8, base, base, step, step == UOP_ZERO ? transfer.size : 0);
}

/* LDAPUR and STLUR share a class with the memory-tag, copy and fill instructions. */
static void lift_unscaled_ordered(struct lifted *lifted, uint32_t word)
{
    struct transfer transfer;
    unsigned form = word_field(word, 11, 10);
    bool is_tag = word_bit(word, 21);
    if (!is_tag && form == (word_bit(word, 26) ? 2 : 0) && describe_single(word, &transfer)) {
        transfer_at_offset(lifted, word, &transfer, word_signed(word, 20, 12), WRITEBACK_NONE);
        return;
    }
    if (!is_tag && form == 1) {
        /* CPY and SET keep their progress in a form that each processor chooses. */
        bool copies = word_field(word, 23, 22) != 3;
        if (copies)
            lifted_add_access(lifted, OP_LOAD, 0, a64_source(word, 16), 0)->no_address = true;
        lifted_add_access(lifted, OP_STORE, 0, a64_source(word, 0), 0)->no_address = true;
    }
    lifted_clobber(lifted, UOP_ZERO, 0);
    lifted_give_up(lifted,
                   UOP_BIT(a64_register_or_sp(word, 0)) | UOP_BIT(a64_register_or_sp(word, 5)) |
                       UOP_BIT(a64_destination(word, 16)),
                   UOP_ALL_FLAGS);
}

void a64_lift_load_store(struct lifted *lifted, uint32_t word)
{
    switch (word_field(word, 29, 28)) {
    case 0:
        if (word_bit(word, 26))
            lift_structures(lifted, word);
        else
            lift_exclusive(lifted, word);
        break;
    case 1:
        if (word_bit(word, 24))
            lift_unscaled_ordered(lifted, word);
        else
            lift_literal(lifted, word);
        break;
    case 2:
        lift_pair(lifted, word);
        break;
    default:
        lift_single(lifted, word);
    }
}

static bool is_sve_prefetch(uint32_t word)
{
    return (word & 0xffa08010) == 0x84200000 || /* Scalar plus 32-bit offsets. */
           (word & 0xffc08010) == 0x85c00000 || /* Scalar plus immediate. */
           (word & 0xfe60e010) == 0x8400c000 || /* Scalar plus scalar. */
           (word & 0xbe60e010) == 0x8400e000 || /* Vector plus immediate. */
           (word & 0xffa08010) == 0xc4200000 || /* Scalar plus unpacked 32-bit offsets. */
           (word & 0xffe08010) == 0xc4608000;   /* Scalar plus 64-bit offsets. */
}

/* log2 of the size in memory of an element of a contiguous SVE load. */
static unsigned sve_load_scale(uint32_t word, bool has_dtype)
{
    unsigned high = word_field(word, 24, 23);
    bool is_signed = has_dtype && high > word_field(word, 22, 21);
    return is_signed ? 3 - high : high;
}

/*
 * Gives the contiguous SVE forms the address of their first element. The vector length is not
 * known, so neither is an offset in multiples of it.
 */
static void locate_sve_access(struct lifted_access *access, uint32_t word)
{
    unsigned group = word_field(word, 31, 29), form = word_field(word, 15, 13);
    bool no_offset = !word_field(word, 19, 16);
    if (group == 4 && word_bit(word, 22) && word_bit(word, 15)) { /* LD1R */
        unsigned high = word_field(word, 24, 23);
        unsigned scale = high > word_field(word, 14, 13) ? 3 - high : high;
        access->displacement = word_field(word, 21, 16) << scale;
    } else if ((group == 4 || group == 7) && (word & 0x1fc0a000) == 0x05800000) { /* LDR and STR */
        access->no_address = word_field(word, 21, 16) || word_field(word, 12, 10);
    } else if (group == 5 && form == 1) { /* LD1RQ and LD1RO */
        access->displacement = word_signed(word, 19, 16) * (16U << word_bit(word, 21));
    } else if (group == 5 && (form == 0 || form == 2 || form == 3 || form == 6)) {
        access->index = a64_source(word, 16);
        access->shift = sve_load_scale(word, form == 2 || form == 3);
    } else if (group == 7 && (form == 2 || form == 3)) {
        access->index = a64_source(word, 16);
        access->shift = word_field(word, 24, 23);
    } else {
        access->no_address = !no_offset || !((group == 5 && form == 5) || (group & 1 && form == 7));
    }
}

void a64_lift_scalable_memory(struct lifted *lifted, uint32_t word)
{
    bool is_sve = word_bit(word, 26);
    unsigned group = word_field(word, 31, 29);
    bool sme_accesses = group == 7 || (group == 5 && !word_bit(word, 23));
    if (is_sve ? is_sve_prefetch(word) : !sme_accesses)
        return;
    bool stores = is_sve ? group == 7 : word_bit(word, 21);
    struct lifted_access *access = opaque_access(lifted, word, !stores, stores, 0, 0);
    if (is_sve)
        locate_sve_access(access, word);
    else
        access->no_address = true;
}
