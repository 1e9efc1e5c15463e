/* Formats a cell so that its text stays text in a terminal, a spreadsheet or a JSON parser. */
#pragma once

#include "analyze/engine/cell.h"
#include "analyze/output/output.h"
#include "util/text.h"

void escape_cell(GString *out, struct cell cell, const struct output_settings *settings);
