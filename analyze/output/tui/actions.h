/* What the keys do. bindings.c says which key does what. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/session.h"

/* `argument` comes from the key's binding. */
typedef void tui_action(struct tui_session *session, int argument);

enum zoom {
    ZOOM_BINARY,
    ZOOM_THREAD,
    ZOOM_KERNEL,
    ZOOM_SOCKET,
};

/* In navigate.c: these lead to other screens. */
tui_action act_enter, act_back, act_quit, act_ask_keys, act_ask_filter, act_ask_time;
tui_action act_tab, act_open; /* enum screen_kind */
tui_action act_zoom;          /* enum zoom */

/* In adjust.c: these change how the same samples are shown. */
tui_action act_search, act_order, act_ask_fields, act_ask_limit, act_toggle_percentage,
    act_toggle_folds, act_toggle_source, act_hottest, act_freeze;
tui_action act_next, act_search_again, act_shift; /* 1 or -1 */
/* Returns whether the key is one that moves the cursor. */
bool act_move(struct tui_session *session, int key);

/* In inform.c. */
tui_action act_show_command, act_show_notes, act_show_row, act_keep;

/* In bindings.c. */
void act_on_key(struct tui_session *session, int key);
/* The keys most useful on that screen, for its last line. */
const char *key_hints(const struct tui_session *session);
