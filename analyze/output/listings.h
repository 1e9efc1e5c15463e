/* The words and the folds of a layout and of an annotation, for text and the terminal view. */
#pragma once /* Private to this folder. */

#include "analyze/views/annotate.h"
#include "analyze/views/layout.h"

/* These three are to be freed. */
char *layout_heading(const struct layout_listing *layout);
char *layout_row_label(const struct layout_row *row);
/* What goes above the first row in a cache line after `*line`, which moves on; else NULL. */
char *layout_line_start(const struct layout_listing *layout, const struct layout_row *row,
                        uint64_t *line);

/* `data` is indexed by enum data_name. */
void append_data_name(GString *line, const char *const *data);

bool instruction_is_hot(const struct annotation *function, const struct instruction_row *row);

/* How many rows from `row` on are so far from any hot one that a line stands for them; often 0. */
size_t annotation_fold_length(const struct annotation *function, const struct instruction_row *row);

/* The source lines that stand above the last instruction. A listing, and a fold, start with none.
 */
struct source_headings {
    const char *srcline;
    const char *user_srcline;
};

/* Returns those that go above `row`, of which either may be NULL, and moves `shown` on. */
struct source_headings annotation_headings(const struct instruction_row *row,
                                           struct source_headings *shown);
