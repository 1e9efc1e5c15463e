#include "analyze/output/tui/session.h"

#include "analyze/output/tui/draw.h"

enum {
    REFRESH_US = 1000000
};

struct tui_screen *session_screen(const struct tui_session *session)
{
    return session->stack->len ? session->stack->pdata[session->stack->len - 1] : NULL;
}

static const struct sheet_row *current_row(const struct tui_screen *screen)
{
    return screen && screen->cursor < screen->sheet->rows->len
               ? sheet_row(screen->sheet, screen->cursor)
               : NULL;
}

const struct sheet_row *session_row(const struct tui_session *session)
{
    return current_row(session_screen(session));
}

void session_say(struct tui_session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(session->message);
    session->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void screen_move_cursor(struct tui_screen *screen, guint place, bool upwards)
{
    const struct sheet *sheet = screen->sheet;
    screen->cursor = place = MIN(place, MAX(sheet->rows->len, 1) - 1);
    for (int turn = 0; turn < 2; turn++, upwards = !upwards) {
        for (guint at = place; at < sheet->rows->len; at += upwards ? -1 : 1) {
            if (row_is_selectable(sheet_row(sheet, at))) {
                screen->cursor = at;
                return;
            }
        }
    }
}

void screen_jump(struct tui_screen *screen, guint place)
{
    guint height = (guint)draw_body_height();
    screen_move_cursor(screen, place, false);
    if (screen->cursor < screen->top || screen->cursor + 4 > screen->top + height)
        screen->top = screen->cursor - MIN(screen->cursor, height / 2);
}

/* The first row that stands for something, unless that would scroll what is above it away. */
static void place_cursor(struct tui_screen *screen)
{
    const struct sheet *sheet = screen->sheet;
    guint place = sheet->first_row;
    for (guint at = MIN(sheet->rows->len, (guint)draw_body_height() / 2);
         !sheet->first_row && at--;)
        place = sheet_row(sheet, at)->choice ? at : place;
    screen->top = 0;
    screen_jump(screen, place);
}

/* Rows change places as a recording goes on, so the cursor follows its own. */
static void keep_cursor(struct tui_screen *screen, const struct tui_screen *old)
{
    const struct sheet_row *was = current_row(old);
    int place = (int)old->cursor, nearest = INT_MAX;
    for (guint at = 0; was && was->label && old->has_moved && at < screen->sheet->rows->len; at++) {
        const struct sheet_row *row = sheet_row(screen->sheet, at);
        int distance = abs((int)at - (int)old->cursor);
        if (!g_strcmp0(row->label, was->label) && !row->cells == !was->cells &&
            distance < nearest) {
            nearest = distance;
            place = (int)at;
        }
    }
    screen->top = old->top;
    screen->shift = old->shift;
    screen->time_mark = old->time_mark;
    screen->has_moved = old->has_moved;
    screen_move_cursor(screen, (guint)place, false);
}

static void arrive(struct tui_session *session, struct tui_screen *screen)
{
    const struct tui_screen *old = session_screen(session);
    if (session->arrival == ARRIVAL_RELOAD ||
        (session->arrival == ARRIVAL_REFRESH && old->has_moved))
        keep_cursor(screen, old);
    else
        place_cursor(screen);
    if (session->arrival != ARRIVAL_PUSH)
        g_ptr_array_set_size(session->stack, (int)session->stack->len - 1);
    g_ptr_array_add(session->stack, screen);
}

void session_cancel(struct tui_session *session)
{
    g_clear_pointer(&session->waiting, screen_destroy);
    if (session->load)
        load_cancel(session->load);
    session->load_is_dropped = session->load;
}

void session_stop_loading(struct tui_session *session)
{
    session_cancel(session);
    if (session->load)
        screen_destroy(load_finish(g_steal_pointer(&session->load), NULL));
}

void session_open(struct tui_session *session, struct tui_screen *screen,
                  enum screen_arrival arrival)
{
    session_cancel(session);
    session->waiting = screen;
    session->waiting_arrival = arrival;
}

void session_go_back(struct tui_session *session)
{
    session_cancel(session);
    g_ptr_array_set_size(session->stack, (int)session->stack->len - 1);
    session_screen(session)->is_stale = session_screen(session)->sheet->is_live;
    session->next_refresh_us = 0;
}

bool session_is_busy(const struct tui_session *session)
{
    return session->waiting ||
           (session->load && !session->load_is_dropped && session->arrival != ARRIVAL_REFRESH);
}

static bool take_load(struct tui_session *session, GError **error)
{
    g_autoptr(GError) problem = NULL;
    struct tui_screen *screen = load_finish(g_steal_pointer(&session->load), &problem);
    int64_t now_us = g_get_monotonic_time(), taken_us = now_us - session->load_start_us;
    if (session->load_is_dropped)
        return true;
    /* Refreshing takes at most half of the time, which the target may need. */
    session->next_refresh_us = now_us + MAX(REFRESH_US - taken_us, taken_us);
    if (screen) {
        arrive(session, screen);
    } else if (session_screen(session)) {
        session_say(session, "%s", problem->message);
        session_screen(session)->sheet->is_partial &= session->arrival != ARRIVAL_REFRESH;
    } else {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    return true;
}

static bool refresh_is_due(struct tui_session *session)
{
    const struct tui_screen *screen = session_screen(session);
    if (screen && screen->sheet->is_partial)
        return true;
    if (!screen || !screen->sheet->is_live || session->is_frozen ||
        g_get_monotonic_time() < session->next_refresh_us)
        return false;
    session->next_refresh_us = g_get_monotonic_time() + REFRESH_US;
    return screen->is_stale || session->host->has_changed(session->host);
}

bool session_advance(struct tui_session *session, GError **error)
{
    if (session->load && load_is_over(session->load) && !take_load(session, error))
        return false;
    if (!session->load && !session->waiting && refresh_is_due(session))
        session_open(session, screen_copy(session_screen(session)), ARRIVAL_REFRESH);
    if (session->load || !session->waiting)
        return true;
    session->arrival = session->waiting_arrival;
    session->load_is_dropped = false;
    session->load_start_us = g_get_monotonic_time();
    session->load = load_start(session->host, g_steal_pointer(&session->waiting),
                               session->arrival == ARRIVAL_REFRESH);
    return true;
}
