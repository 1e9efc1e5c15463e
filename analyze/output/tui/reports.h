/* Turns a view's report into rows of a sheet. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/screen.h"

struct annotation;
struct layout_listing;

struct sheet_filler {
    const struct tui_screen *screen;
    const struct recording *recording;
    struct sheet *sheet;
};

/* A report_reader, whose data is a struct sheet_filler. */
bool sheet_read_report(const struct report *report, void *data, GError **error);

void sheet_add_finding(struct sheet *sheet, const struct finding *finding);

/* In tables.c. */
bool sheet_read_table(const struct sheet_filler *filler, const struct view_table *table,
                      GError **error);

/* In listings.c. */
void sheet_read_annotation(const struct sheet_filler *filler, const struct annotation *function);
void sheet_read_layout(const struct sheet_filler *filler, const struct layout_listing *layout);
