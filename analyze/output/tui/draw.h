/* Draws a screen: two lines of titles, its rows, and a line at the foot. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/screen.h"

/* Also scrolls, so that the cursor is in sight. `screen` may be NULL. `state` ends the title. */
void draw_screen(struct tui_screen *screen, const char *state);

/* `right` may be NULL. */
void draw_foot(unsigned ink, const char *left, const char *right);

/* How many lines the rows have. */
int draw_body_height(void);

/* Printable text in lines of at most `width` columns, broken at spaces where it has them. */
GPtrArray *wrap_text(const char *text, int width);

int text_width(const char *text);
