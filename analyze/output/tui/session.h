/* The stack of screens, and the one that is being loaded. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/load.h"

enum screen_arrival {
    ARRIVAL_PUSH,
    ARRIVAL_REPLACE,
    ARRIVAL_RELOAD,  /* Replaces, and keeps the cursor on its row. */
    ARRIVAL_REFRESH, /* The same for a recording that has moved on. Nobody waits for it. */
};

struct tui_session {
    struct tui_host *host;
    GPtrArray *stack; /* struct tui_screen; empty until the first is loaded. */
    struct screen_load *load;
    enum screen_arrival arrival; /* Of `load`. */
    bool load_is_dropped;        /* It has been cancelled, and has yet to return. */
    struct tui_screen *waiting;  /* For `load` to return. */
    enum screen_arrival waiting_arrival;
    int64_t load_start_us;
    int64_t next_refresh_us;
    bool is_frozen;
    bool is_over;
    char *message; /* Shown until the next key. */
};

/* NULL before the first has been loaded. */
struct tui_screen *session_screen(const struct tui_session *session);
/* That screen's row under the cursor, or NULL. */
const struct sheet_row *session_row(const struct tui_session *session);

/* Takes over `screen`, which arrives once it is loaded. */
void session_open(struct tui_session *session, struct tui_screen *screen,
                  enum screen_arrival arrival);
void session_go_back(struct tui_session *session);

/* Whether the user is waiting for a screen. */
bool session_is_busy(const struct tui_session *session);
void session_cancel(struct tui_session *session);
/* Also waits for the thread. */
void session_stop_loading(struct tui_session *session);

/* Takes in a load that is over, and starts what is due. Fails if there is no screen to show. */
bool session_advance(struct tui_session *session, GError **error);

void session_say(struct tui_session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts the cursor on the selectable row nearest to `place`, looking first in that direction. */
void screen_move_cursor(struct tui_screen *screen, guint place, bool upwards);
/* The same, with the row in the middle of the screen. */
void screen_jump(struct tui_screen *screen, guint place);
