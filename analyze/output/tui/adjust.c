/* The keys that move about a screen, or change how it shows the same samples. */
#include "analyze/output/tui/actions.h"

#include "analyze/output/tui/dialogs.h"
#include "analyze/output/tui/terminal.h"

enum {
    MORE_ROWS_FACTOR = 4,
    SHIFT_STEP = 16,
};

/* Returns a copy of the screen that will take its place, to be changed before it is loaded. */
static struct tui_screen *change(struct tui_session *session, enum screen_arrival arrival)
{
    struct tui_screen *screen = screen_copy(session_screen(session));
    screen->has_moved &= arrival == ARRIVAL_RELOAD;
    session_open(session, screen, arrival);
    return screen;
}

static void jump(struct tui_screen *screen, guint place)
{
    screen->has_moved = true;
    screen_jump(screen, place);
}

bool act_move(struct tui_session *session, int key)
{
    struct tui_screen *screen = session_screen(session);
    guint count = screen->sheet->rows->len;
    int place = move_by_key(key, (int)screen->cursor, (int)count);
    if (place < 0)
        return false;
    if (key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN || key == ' ' || key == PRESSED_HOME)
        screen->top = (guint)MAX((int)screen->top + place - (int)screen->cursor, 0);
    screen_move_cursor(screen, (guint)place, (guint)place < screen->cursor);
    screen->has_moved = key != PRESSED_HOME;
    if (screen->sheet->has_more_rows && screen->cursor + 1 == count)
        change(session, ARRIVAL_RELOAD)->most_rows *= MORE_ROWS_FACTOR;
    return true;
}

void act_shift(struct tui_session *session, int direction)
{
    struct tui_screen *screen = session_screen(session);
    screen->has_moved = true;
    if (direction > 0)
        screen->shift = screen->shift < 0 ? 0 : screen->shift + SHIFT_STEP;
    else
        screen->shift = screen->shift > 0 ? screen->shift - SHIFT_STEP : -1;
}

void act_search_again(struct tui_session *session, int direction)
{
    struct tui_screen *screen = session_screen(session);
    guint count = screen->sheet->rows->len;
    for (guint step = 1; screen->search && step <= count; step++) {
        guint at = (screen->cursor + (direction > 0 ? step : count - step)) % count;
        const struct sheet_row *row = sheet_row(screen->sheet, at);
        if (row_is_selectable(row) && row_contains(row, screen->search)) {
            jump(screen, at);
            return;
        }
    }
    session_say(session, screen->search ? "No line holds that text" : "Press / to search");
}

void act_search(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    const char *text = dialog_ask(screen, "Search", NULL);
    if (text && screen_search_hides_rows(screen)) {
        change(session, ARRIVAL_REPLACE)->search = *text ? text : NULL;
    } else if (text && *text) {
        session_cancel(session);
        screen->search = text;
        act_search_again(session, 1);
    }
}

/* Whether row `a` comes before row `b` with the hottest first. */
static bool is_hotter(const struct sheet *sheet, guint a, guint b)
{
    double left = sheet_row(sheet, a)->percent, right = sheet_row(sheet, b)->percent;
    return left != right ? left > right : a < b;
}

void act_hottest(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    guint best = 0;
    for (guint at = 1; at < screen->sheet->rows->len; at++)
        best = is_hotter(screen->sheet, at, best) ? at : best;
    jump(screen, best);
}

static void next_hottest(struct tui_session *session, bool colder)
{
    struct tui_screen *screen = session_screen(session);
    const struct sheet *sheet = screen->sheet;
    guint best = screen->cursor;
    for (guint at = 0; at < sheet->rows->len; at++)
        if (sheet_row(sheet, at)->percent > 0 && at != screen->cursor &&
            is_hotter(sheet, screen->cursor, at) == colder &&
            (best == screen->cursor || is_hotter(sheet, at, best) == colder))
            best = at;
    if (best == screen->cursor)
        act_hottest(session, 0);
    else
        jump(screen, best);
}

/* As in perf: the next event or, in a listing, the next hottest line. */
void act_next(struct tui_session *session, int direction)
{
    const struct tui_screen *screen = session_screen(session);
    GPtrArray *events = screen->sheet->events;
    guint index = 0;
    if (screen->kind == SCREEN_ANNOTATE || screen->kind == SCREEN_LAYOUT) {
        next_hottest(session, direction > 0);
    } else if (events->len < 2) {
        session_say(session, "No other event has samples");
    } else {
        g_ptr_array_find(events, screen->sheet->event, &index);
        change(session, ARRIVAL_REPLACE)->event =
            events->pdata[(index + events->len + direction) % events->len];
    }
}

static bool check_table(struct tui_session *session)
{
    if (!screen_is_table(session_screen(session)))
        session_say(session, "That key is for tables; 2 shows one");
    return screen_is_table(session_screen(session));
}

/* Choosing the same column again turns the order round. */
void act_order(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    if (!check_table(session) || !screen->sheet->tables->len)
        return;
    const GArray *columns = screen->sheet->tables->pdata[0];
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint at = 0; at < columns->len; at++) {
        if (column_at(columns, at)->is_hidden)
            continue;
        g_ptr_array_add(headers, (char *)column_at(columns, at)->header);
        g_ptr_array_add(shown, column_at(columns, at));
    }
    int index = dialog_choose(screen, "Order by", headers, 0);
    if (index < 0)
        return;
    const struct sheet_column *column = shown->pdata[index];
    g_autofree char *up = g_strconcat(column->name, ":asc", NULL);
    g_autofree char *down = g_strconcat(column->name, ":desc", NULL);
    const char *order = screen->order ?: "overhead:desc";
    bool ascending = !strcmp(order, down) || (strcmp(order, up) != 0 && !column->right_aligned);
    change(session, ARRIVAL_REPLACE)->order = g_intern_string(ascending ? up : down);
}

void act_ask_fields(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    if (!check_table(session))
        return;
    const char *names = dialog_ask(screen, "More columns, such as wait,mean,p99",
                                   screen->fields ? screen->fields + (*screen->fields == '+') : "");
    if (!names)
        return;
    g_autofree char *fields = g_strconcat("+", names + (*names == '+'), NULL);
    screen = change(session, ARRIVAL_RELOAD);
    screen->fields = *names ? g_intern_string(fields) : NULL;
}

void act_ask_limit(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    const char *typed = dialog_ask(session_screen(session), "Least percentage of a row", NULL);
    char *end = NULL;
    double limit = g_ascii_strtod(typed ?: "", &end);
    if (typed && (end[strspn(end, "% ")] || !(limit >= 0 && limit <= 100)))
        session_say(session, "Expected a percentage from 0 to 100, not '%s'", typed);
    else if (typed)
        change(session, ARRIVAL_RELOAD)->percent_limit = limit;
}

void act_toggle_percentage(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = change(session, ARRIVAL_RELOAD);
    screen->percentage =
        screen->percentage == PERCENTAGE_RELATIVE ? PERCENTAGE_AS_PERF : PERCENTAGE_RELATIVE;
}

void act_toggle_folds(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    session_screen(session)->has_moved = true;
    change(session, ARRIVAL_RELOAD)->is_unfolded ^= true;
}

void act_toggle_source(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    session_screen(session)->has_moved = true;
    change(session, ARRIVAL_RELOAD)->hides_source ^= true;
}

void act_freeze(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    if (!session_screen(session)->sheet->is_live) {
        session_say(session, "This recording is complete, so it does not change");
        return;
    }
    session->is_frozen ^= true;
    /* A refresh under way is left to arrive, since later screens will read its copy. */
}
