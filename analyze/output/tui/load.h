/* Fills a screen on a thread of its own, so that the keyboard stays alive. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/screen.h"
#include "analyze/output/tui/tui.h"

/* Takes over `screen`. With `newest`, a recording in progress is read as it is now. */
struct screen_load *load_start(struct tui_host *host, struct tui_screen *screen, bool newest);

/* Becomes readable when the work is over. */
int load_fd(const struct screen_load *load);
bool load_is_over(const struct screen_load *load);

/* From 0 to 100, of the latest pass over the samples. */
unsigned load_progress(struct screen_load *load);

void load_cancel(struct screen_load *load);

/* Waits, and frees the load. Returns the screen with its sheet, or NULL; the code may be ECANCELED.
 */
struct tui_screen *load_finish(struct screen_load *load, GError **error);
