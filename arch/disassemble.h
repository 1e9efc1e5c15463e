/* Disassembles machine instructions: with Zydis for x86, and Capstone for Arm and POWER. */
#pragma once

#include <glib.h>

#include "arch/arch.h"

struct disassembler *disassembler_create(const struct arch *arch, GError **error);
void disassembler_destroy(struct disassembler *disassembler);

/* Sets `text` to the first instruction of `code`, and returns its length: from 1 to `size`. */
size_t disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
                   uint64_t address, bool is_32_bit, GString *text);
