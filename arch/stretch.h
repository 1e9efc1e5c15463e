/*
 * Finds a stretch of code around one instruction, where nothing says where its function starts.
 * What the instruction leads to is certain, and that includes every loop around it. Earlier code is
 * added as far as decodings from several earlier bytes agree.
 */
#pragma once

#include "arch/instructions.h"

enum {
    STRETCH_REACH = 8192, /* A stretch has no use for bytes further from its instruction. */
};

enum stretch_mark {
    STRETCH_CODE = 1,   /* The byte is part of an instruction. */
    STRETCH_START = 2,  /* It is the first. */
    STRETCH_SERVES = 4, /* The stretch has as much around this one as a new stretch would. */
};

/* It can be outlined as a function can, except that calls need not arrive at its start. */
struct stretch {
    uint32_t start; /* In the bytes that were searched. */
    uint32_t size;
    uint8_t *marks; /* enum stretch_mark, for each byte. The caller frees it. */
};

/* An instruction must start at offset `known`. Returns false if it cannot be decoded. */
bool stretch_find(const struct instruction_set *set, const uint8_t *bytes, uint32_t size,
                  uint32_t known, bool is_32_bit, struct stretch *stretch);
