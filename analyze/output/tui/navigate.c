/* The keys that lead to other screens. */
#include "analyze/output/tui/actions.h"

#include "analyze/output/tui/dialogs.h"
#include "util/text.h"

/* A screen of the samples of the row under the cursor. */
static struct tui_screen *derive_from_row(const struct tui_session *session, enum screen_kind kind)
{
    const struct tui_screen *from = session_screen(session);
    const struct sheet_row *row = session_row(session);
    struct tui_screen *screen = screen_derive(from, kind);
    if (row && row->choice)
        screen_narrow(screen, row->choice, row->label);
    else if (from->view == screen_types[SCREEN_CALLERS].view || from->kind == SCREEN_ANNOTATE)
        choice_set(screen->choice, (struct key_value){"function", {from->subject, .known = true}});
    /* Advice names the user's own line, and its samples may be in a header inlined there. */
    if (row && row->choice && !row->columns && kind != SCREEN_ANNOTATE)
        choice_remove(screen->choice, "srcline");
    return screen;
}

void act_open(struct tui_session *session, int kind)
{
    session_open(session, derive_from_row(session, kind), ARRIVAL_PUSH);
}

/* The first screen stays, so that Esc leads back to it. */
static enum screen_arrival beside_current(const struct tui_session *session)
{
    bool is_tab = session_screen(session)->kind <= SCREEN_KEYS;
    return is_tab && session->stack->len > 1 ? ARRIVAL_REPLACE : ARRIVAL_PUSH;
}

/* The subject of a listing is one of the choices on the screens that follow it. */
static struct tui_screen *derive_from_screen(const struct tui_screen *from, enum screen_kind kind)
{
    struct tui_screen *screen = screen_derive(from, kind);
    const char *key = screen_types[from->kind].subject_key;
    if (from->kind == SCREEN_LINE_USES)
        choice_add_text(screen->choice, NULL, from->subject);
    else if (key && from->subject)
        choice_set(screen->choice, (struct key_value){key, {from->subject, .known = true}});
    return screen;
}

void act_tab(struct tui_session *session, int kind)
{
    if ((int)session_screen(session)->kind != kind)
        session_open(session, derive_from_screen(session_screen(session), kind),
                     beside_current(session));
}

/* Code leads to its data and data to its code, and then on to what has not been chosen. */
static enum screen_kind next_table(const struct tui_screen *screen)
{
    static const struct {
        enum screen_kind kind;
        const char *key;
    } tables[] = {{SCREEN_CODE, "function"},    {SCREEN_DATA, "data_map"},
                  {SCREEN_FIELDS, "data_type"}, {SCREEN_LINES, "user_srcline"},
                  {SCREEN_LEVELS, "mem"},       {SCREEN_THREADS, "tid"}};
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++)
        if (!choice_find_alike(screen->choice, tables[at].key))
            return tables[at].kind;
    return SCREEN_SAMPLES;
}

/* From the marked row of a table by time to the current one, in either order. */
static void narrow_to_marked_times(struct tui_screen *screen, const char *mark, const char *current)
{
    bool mark_is_first = g_ascii_strtod(mark, NULL) <= g_ascii_strtod(current, NULL);
    const char *first = mark_is_first ? mark : current, *last = mark_is_first ? current : mark;
    g_autofree char *span =
        g_strdup_printf("%.*s%s", (int)strcspn(first, ","), first, strchr(last, ','));
    screen_narrow_by_text(screen, TIME_KEY, span);
}

static void narrow(struct tui_session *session, const struct sheet_row *row)
{
    struct tui_screen *from = session_screen(session);
    struct tui_screen *narrowed = screen_derive(from, SCREEN_CODE);
    const char *time = choice_text(row->choice, TIME_KEY);
    if (from->time_mark && time)
        narrow_to_marked_times(narrowed, from->time_mark, time);
    else
        screen_narrow(narrowed, row->choice, row->label);
    from->time_mark = NULL;
    session_open(session, screen_derive(narrowed, next_table(narrowed)), ARRIVAL_PUSH);
    screen_destroy(narrowed);
}

void act_enter(struct tui_session *session, int unused)
{
    const struct tui_screen *screen = session_screen(session);
    const struct sheet_row *row = session_row(session);
    if (row && row->is_fold)
        act_toggle_folds(session, unused);
    else if (row && row->cells && screen->kind == SCREEN_SAMPLES)
        act_show_row(session, unused);
    else if (!row || !row->choice)
        session_say(session, "This line stands for no samples");
    else if (screen->view == screen_types[SCREEN_CALLERS].view)
        act_open(session, screen->kind);
    else if (!row->columns && choice_find(row->choice, "function"))
        act_open(session, SCREEN_ANNOTATE);
    else
        narrow(session, row);
}

void act_back(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    if (screen->time_mark) {
        screen->time_mark = NULL;
    } else if (screen->search && screen_search_hides_rows(screen)) {
        screen = screen_copy(screen);
        screen->search = NULL;
        session_open(session, screen, ARRIVAL_RELOAD);
    } else if (session->stack->len > 1) {
        session_go_back(session);
    } else {
        session_say(session, "This is the first screen; q quits");
    }
}

void act_quit(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    session->is_over = true;
}

void act_zoom(struct tui_session *session, int zoom)
{
    static const char *const keys[] = {[ZOOM_BINARY] = "dso",
                                       [ZOOM_THREAD] = "tid",
                                       [ZOOM_KERNEL] = "dso",
                                       [ZOOM_SOCKET] = "socket"};
    const struct sheet_row *row = session_row(session);
    const struct tui_screen *from = session_screen(session);
    const struct key_value kernel = {"dso", {"[kernel.kallsyms]", .known = true}};
    const struct key_value *value = zoom == ZOOM_KERNEL  ? &kernel
                                    : row && row->choice ? choice_find(row->choice, keys[zoom])
                                                         : NULL;
    /* Without one in the row, the user chooses from a table of them. */
    struct tui_screen *screen = derive_from_screen(from, value                 ? SCREEN_CODE
                                                         : zoom == ZOOM_THREAD ? SCREEN_THREADS
                                                                               : SCREEN_KEYS);
    if (value) {
        g_autoptr(GArray) choice = g_array_append_vals(choice_new(), value, 1);
        g_autofree char *label = choice_label(choice);
        screen_narrow(screen, choice, label);
    } else if (screen->kind == SCREEN_KEYS) {
        screen->keys = keys[zoom];
    }
    session_open(session, screen, ARRIVAL_PUSH);
}

void act_ask_keys(struct tui_session *session, int unused)
{
    struct tui_screen *from = session_screen(session);
    if (from->kind == SCREEN_ANNOTATE) {
        act_toggle_source(session, unused);
        return;
    }
    const char *keys = dialog_ask(from, "Sort keys, such as sym,mem (none for a list)", NULL);
    if (keys && !*keys) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        keys_list(names);
        g_ptr_array_sort(names, text_compare_pointed);
        int index = dialog_choose(from, "Sort key", names, 0);
        keys = index >= 0 ? names->pdata[index] : NULL;
    }
    if (!keys)
        return;
    struct tui_screen *screen = derive_from_screen(from, SCREEN_KEYS);
    g_autofree char *extended =
        *keys == '+' ? g_strconcat(from->keys ?: screen->keys, ",", keys + 1, NULL) : NULL;
    screen->keys = g_intern_string(extended ?: keys);
    session_open(session, screen, beside_current(session));
}

static void open_narrowed(struct tui_session *session, const char *key, const char *text)
{
    struct tui_screen *screen = screen_copy(session_screen(session));
    screen->has_moved = false;
    screen_narrow_by_text(screen, key, text);
    session_open(session, screen, ARRIVAL_PUSH);
}

void act_ask_filter(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    const char *test =
        dialog_ask(session_screen(session), "Filter, such as op=load or weight>=100", NULL);
    if (test && *test)
        open_narrowed(session, NULL, test);
}

/* In a table by time, the key marks one end of a range. */
void act_ask_time(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_screen *screen = session_screen(session);
    const struct sheet_row *row = session_row(session);
    if (row && row->choice && choice_find(row->choice, TIME_KEY)) {
        screen->time_mark = g_intern_string(choice_text(row->choice, TIME_KEY));
        screen->has_moved = true;
        session_say(session, "Move to the other end of the range, and press Enter");
        return;
    }
    const char *typed = dialog_ask(screen, "Seconds from the first sample, as START,STOP", NULL);
    if (!typed || !*typed)
        return;
    g_autofree char *span = g_strdelimit(
        g_strconcat(*typed == ',' ? "+0" : "+", typed + (*typed == '+'), NULL), "-", ',');
    open_narrowed(session, TIME_KEY, span);
}
