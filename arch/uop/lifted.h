/* One machine instruction as a lifter describes it, and how to run it outside the kernel. */
#pragma once

#include <stddef.h>

#include "arch/uop/machine.h"
#include "schema/sample.h"

enum lifted_flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* To `target`, or on. */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM_CALL, /* Goes on afterwards, with registers that the kernel chose. */
    FLOW_TRAP,        /* Does not go on. */
};

/* How much of an index register is used. */
enum index_form {
    INDEX_WHOLE,
    INDEX_UNSIGNED_32,
    INDEX_SIGNED_32,
};

/*
 * An access to segment + (base + (index << shift) + displacement), of the registers as they are
 * before the instruction. An absent register is UOP_ZERO; ip-relative addresses are made absolute.
 */
struct lifted_access {
    uint64_t displacement;
    uint16_t size; /* Of one element if `repeated`; 0 if unknown. */
    uint8_t base;
    uint8_t index;
    uint8_t index_form; /* enum index_form */
    uint8_t shift;
    uint8_t segment;
    uint8_t op; /* enum access_op; a read-modify-write is a load that writes. */
    bool writes;
    bool locked;
    bool repeated;   /* By a rep prefix. */
    bool implicit;   /* The stack access of a push, pop, call or return. */
    bool wraps_32;   /* The sum in brackets is cut to 32 bits. */
    bool no_address; /* The formula does not give it: a gather, for instance. */
};

enum {
    LIFTED_MAX_UOPS = 20,
    LIFTED_MAX_ACCESSES = 2,
};

struct lifted {
    uint64_t address;
    uint64_t target; /* Of a direct branch, jump or call; else 0. */
    uint8_t length;
    uint8_t flow; /* enum lifted_flow */
    uint8_t access_count;
    uint8_t uop_count;
    bool understood;     /* If not, the micro-ops only make its results unknown. */
    bool is_padding;     /* Does nothing, and is used to fill gaps. */
    bool fences;         /* The processor starts no later load before this has finished. */
    bool divides_floats; /* Or takes a square root. */
    /* Masks of the vector registers that it uses, where the lifter knows them; else 0. */
    uint32_t vectors_read;
    uint32_t vectors_written;
    bool prefetches;      /* Its UOP_LOAD only fetches the line, and is not among its accesses. */
    bool compares_floats; /* It sets the flags, which the micro-ops leave unknown. */
    struct lifted_access accesses[LIFTED_MAX_ACCESSES]; /* Loads first. */
    struct uop uops[LIFTED_MAX_UOPS];
};

/* Appends a micro-op. Returns it, so that the caller can set its shift, condition or flags. */
struct uop *lifted_emit(struct lifted *lifted, enum uop_code code, unsigned size, unsigned dst,
                        unsigned a, unsigned b, uint64_t imm);

/* Whether `dst` is a scalar register that takes the result. */
static inline bool uop_writes_register(const struct uop *op)
{
    return op->code >= UOP_ADD || op->code <= UOP_LOAD || op->code == UOP_SELECT ||
           op->code == UOP_GET_LANE || op->code == UOP_GET_SIGNS;
}

/* The micro-op of a prefetch, which loads and yet is no access; NULL for any other instruction. */
static inline const struct uop *lifted_prefetch(const struct lifted *lifted)
{
    return !lifted->access_count && lifted->uop_count && lifted->uops[0].code == UOP_LOAD
               ? &lifted->uops[0]
               : NULL;
}

/* The registers that the instruction may change, as a mask. */
uint64_t lifted_written_registers(const struct lifted *lifted);

/* Returns whether the machine, standing before the instruction, knows the access's address. */
bool lifted_access_address(const struct lifted_access *access, const struct uop_machine *machine,
                           uint64_t *address);

struct uop_memory {
    /* Returns whether it read all `size` bytes, which are at most 8. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

/*
 * Runs the instruction and moves the machine's ip past it or to where it jumped. Returns false if
 * it is unknown where the program goes. Without `memory`, only the machine's own stores are known.
 */
bool lifted_run(const struct lifted *lifted, struct uop_machine *machine,
                const struct uop_memory *memory);
