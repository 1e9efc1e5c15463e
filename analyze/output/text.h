/* The writers of each kind of item in a report. */
#pragma once /* Private to this folder. */

#include "analyze/output/output.h"

/* As aligned text, CSV or JSON. Aligned text reads the table twice, first to learn the widths. */
bool write_table(const struct view_table *table, struct report_output *output, GError **error);

void write_overview(const struct overview *overview, struct report_output *output);
void write_layout(const struct layout_listing *layout, struct report_output *output);
void write_annotation(const struct annotation *function, struct report_output *output);
