#include "analyze/output/tui/tui.h"

#include "analyze/output/tui/actions.h"
#include "analyze/output/tui/draw.h"
#include "analyze/output/tui/terminal.h"

enum {
    PROGRESS_MS = 100,
    IDLE_MS = 1000,
};

bool tui_shows(const struct view *view)
{
    static const char *const options[] = {"advise",  "waiting", "patterns", "annotate", "layout",
                                          "sharing", "regions", "sql",      NULL};
    for (enum screen_kind kind = 0; kind < SCREEN_KINDS; kind++)
        if (view == screen_types[kind].view)
            return true;
    return view->option && g_strv_contains(options, view->option);
}

static char *describe_place(const struct tui_screen *screen)
{
    const struct sheet_row *row =
        screen->sheet->rows->len ? sheet_row(screen->sheet, screen->cursor) : NULL;
    if (!screen_search_hides_rows(screen) || !row || !row->cells || row->look == LOOK_HEADER)
        return g_strdup("");
    guint header = column_at(row->columns, 0)->header_row;
    return g_strdup_printf("%u/%u%s", screen->cursor - header,
                           screen->sheet->rows->len - 1 - header,
                           screen->sheet->has_more_rows ? "+" : "");
}

static void draw_progress(struct tui_session *session)
{
    double seconds = (double)(g_get_monotonic_time() - session->load_start_us) / 1e6;
    g_autofree char *text = g_strdup_printf("Working: %.1f s, %u%% of this pass  Esc cancels",
                                            seconds, load_progress(session->load));
    draw_foot(INK_REVERSE, seconds * 1000 < PROGRESS_MS ? "Working" : text, "");
}

static void draw(struct tui_session *session)
{
    struct tui_screen *screen = session_screen(session);
    bool is_live = screen && screen->sheet->is_live;
    draw_screen(screen, !is_live ? NULL : session->is_frozen ? "frozen" : "live");
    if (session_is_busy(session)) {
        draw_progress(session);
    } else if (session->load && screen && screen->sheet->is_partial) {
        g_autofree char *text = g_strdup_printf("%u%% of a pass", load_progress(session->load));
        draw_foot(INK_FAINT, key_hints(session), text);
    } else if (session->message) {
        draw_foot(INK_REVERSE, session->message, NULL);
    } else if (screen) {
        g_autofree char *place = describe_place(screen);
        draw_foot(INK_FAINT, key_hints(session), place);
    }
    terminal_show(-1);
}

static int time_to_wait_ms(const struct tui_session *session)
{
    if (session->load)
        return PROGRESS_MS;
    int64_t ms = (session->next_refresh_us - g_get_monotonic_time()) / 1000 + 1;
    return ms > 0 && ms < IDLE_MS ? (int)ms : IDLE_MS;
}

/* Keys typed while a screen is on its way are meant for that screen. */
static void take_key(struct tui_session *session, int key, GQueue *typed_ahead)
{
    bool is_busy = session_is_busy(session);
    if (key == TERMINAL_HUNG_UP || (is_busy && key == 'q' && g_queue_is_empty(typed_ahead))) {
        session->is_over = true;
    } else if (is_busy && key == PRESSED_ESCAPE) {
        g_queue_clear(typed_ahead);
        session_cancel(session);
        session_say(session, "Cancelled");
        session->is_over = !session_screen(session);
    } else if (is_busy) {
        g_queue_push_tail(typed_ahead, GINT_TO_POINTER(key));
    } else {
        g_clear_pointer(&session->message, g_free);
        act_on_key(session, key);
    }
}

static bool interact(struct tui_session *session, GError **error)
{
    g_auto(GQueue) typed_ahead = G_QUEUE_INIT;
    while (!session->is_over) {
        if (!session_advance(session, error))
            return false;
        while (!session_is_busy(session) && !g_queue_is_empty(&typed_ahead))
            terminal_unread_key(GPOINTER_TO_INT(g_queue_pop_tail(&typed_ahead)));
        draw(session);
        int key = terminal_read_key(session->load ? load_fd(session->load) : -1,
                                    time_to_wait_ms(session));
        if (key)
            take_key(session, key, &typed_ahead);
    }
    return true;
}

bool tui_run(struct tui_host *host, const struct view *view, const struct settings *settings,
             GError **error)
{
    if (!terminal_open(!host->no_colour, error))
        return false;
    g_autoptr(GPtrArray) stack = g_ptr_array_new_with_free_func((GDestroyNotify)screen_destroy);
    struct tui_session session = {.host = host, .stack = stack};
    struct tui_screen *first = screen_create(view, settings);
    /* Advice needs debug information, which may take longer to read than a refresh has. */
    session_open(&session, host->keep ? screen_derive(first, SCREEN_CODE) : first, ARRIVAL_PUSH);
    if (host->keep)
        screen_destroy(first);
    bool shown = interact(&session, error);
    session_stop_loading(&session);
    terminal_close();
    g_free(session.message);
    return shown;
}
