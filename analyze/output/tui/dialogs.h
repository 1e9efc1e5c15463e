/* Questions and texts that cover the screen until the user has done with them. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/screen.h"

/* Returns the line typed, trimmed and interned, or NULL for Esc. `start` may be NULL. */
const char *dialog_ask(struct tui_screen *screen, const char *question, const char *start);

/*
 * Returns the index of the item chosen, or -1 for Esc. An item that starts with a character and two
 * spaces is chosen by that key too.
 */
int dialog_choose(struct tui_screen *screen, const char *title, const GPtrArray *items,
                  int current);

void dialog_show(const char *title, const GPtrArray *paragraphs);

/* Where a key such as Down or End leads among `count` places; -1 if it is no such key. */
int move_by_key(int key, int place, int count);
