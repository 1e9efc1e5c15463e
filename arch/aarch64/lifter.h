/*
 * What the parts of the A64 lifter share. Encodings and field names are those of the Arm
 * Architecture Reference Manual. Vector registers are not followed.
 */
#pragma once /* Private to this folder. */

#include "arch/word.h"

/* x0 to x30 and sp are the micro-op registers of perf's numbers. */
enum {
    A64_LR = 30,
    A64_SP = 31,
};

/* The register in the five bits from `low`, where 31 is the stack pointer. */
static inline unsigned a64_register_or_sp(uint32_t word, unsigned low)
{
    return word_field(word, low + 4, low);
}

/* Where 31 reads as zero. */
static inline unsigned a64_source(uint32_t word, unsigned low)
{
    unsigned reg = a64_register_or_sp(word, low);
    return reg == A64_SP ? UOP_ZERO : reg;
}

/* Where 31 discards the result. */
static inline unsigned a64_destination(uint32_t word, unsigned low)
{
    unsigned reg = a64_register_or_sp(word, low);
    return reg == A64_SP ? UOP_SINK : reg;
}

/* Extends a register by an instruction's `option` field. Returns where the result is. */
unsigned a64_extend(struct lifted *lifted, unsigned reg, unsigned option);

void a64_lift_immediate_arithmetic(struct lifted *lifted, uint32_t word);
void a64_lift_register_arithmetic(struct lifted *lifted, uint32_t word);
void a64_lift_load_store(struct lifted *lifted, uint32_t word);

/* SVE and SME instructions whose top bit is set: most of them access memory. */
void a64_lift_scalable_memory(struct lifted *lifted, uint32_t word);
