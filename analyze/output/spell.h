/* Spells a cell so that its text stays text in a terminal, a spreadsheet or a JSON parser. */
#pragma once

#include "analyze/output/cell.h"
#include "analyze/output/output.h"

void spell_cell(GString *out, struct cell cell, const struct output_settings *settings);

/* The columns of a terminal that spelled text fills. */
size_t spelled_width(const char *text, size_t length);
