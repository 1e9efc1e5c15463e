/* Runs the commands that a screen stands for, and puts their reports on its sheet. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/screen.h"
#include "analyze/output/tui/tui.h"

/* Gives the screen a sheet, also after a failure, and a subject if it lacks one. */
bool screen_compose(struct tui_screen *screen, const struct tui_host *host,
                    struct recording *recording, GError **error);
