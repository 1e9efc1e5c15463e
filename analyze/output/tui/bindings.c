/* Which key does what. The help and the menu are made from the same table. */
#include "analyze/output/tui/actions.h"

#include "analyze/output/tui/dialogs.h"
#include "analyze/output/tui/terminal.h"

static tui_action show_help, show_menu;

static const struct key_binding {
    int key;
    int argument;
    tui_action *act;
    const char *help; /* NULL for a key that another's line covers. */
    const char *name; /* NULL for the key's character. */
    bool is_in_menu;
} bindings[] = {
    {PRESSED_ENTER, 0, .act = act_enter, "Narrow to this row; from advice, go to its source",
     "Enter"},
    {PRESSED_ESCAPE, 0, .act = act_back, "Go back, or cancel what is running", "Esc"},
    {PRESSED_BACKSPACE, 0, .act = act_back},
    {'m', 0, .act = show_menu, "A menu of what this row leads to"},
    {'a', SCREEN_ANNOTATE, .act = act_open, "Annotated source and instructions",
     .is_in_menu = true},
    {'c', SCREEN_CALLERS, .act = act_open, "Callers", .is_in_menu = true},
    {'C', SCREEN_CALLEES, .act = act_open, "Callees", .is_in_menu = true},
    {'l', SCREEN_LAYOUT, .act = act_open, "The struct's layout", .is_in_menu = true},
    {'w', SCREEN_LINE_USES, .act = act_open, "Who contends for its cache lines",
     .is_in_menu = true},
    {'r', SCREEN_SAMPLES, .act = act_open, "The samples, with their registers", .is_in_menu = true},
    {'v', 0, .act = act_show_row, "This row in full", .is_in_menu = true},
    {'d', ZOOM_BINARY, .act = act_zoom, "Zoom into the binary", .is_in_menu = true},
    {'t', ZOOM_THREAD, .act = act_zoom, "Zoom into the thread", .is_in_menu = true},
    {'k', ZOOM_KERNEL, .act = act_zoom, "Zoom into the kernel"},
    {'S', ZOOM_SOCKET, .act = act_zoom, "Zoom into the socket"},
    {'s', 0, .act = act_ask_keys, "A table by any sort keys; in source, hide or show the source"},
    {'o', 0, .act = act_order, "Order by a column; again for the reverse"},
    {'x', 0, .act = act_ask_fields, "More columns"},
    {'/', 0, .act = act_search, "Search; in a listing, n and N find the next and the last", "/"},
    {'n', 1, .act = act_search_again},
    {'N', -1, .act = act_search_again},
    {'=', 0, .act = act_ask_filter, "Filter by any key"},
    {'T', 0, .act = act_ask_time, "Choose a time range; in a table by time, mark one end"},
    {PRESSED_TAB, 1, .act = act_next, "The next event; in a listing, the next hottest line", "Tab"},
    {PRESSED_BACK_TAB, -1, .act = act_next},
    {'H', 0, .act = act_hottest, "The hottest line"},
    {'e', 0, .act = act_toggle_folds, "Expand or fold cold instructions"},
    {'E', 0, .act = act_toggle_folds},
    {'+', 0, .act = act_toggle_folds},
    {'F', 0, .act = act_toggle_percentage, "Percentages of what is chosen, or of all"},
    {'L', 0, .act = act_ask_limit, "Leave out rows under a percentage"},
    {PRESSED_RIGHT, 1, .act = act_shift, "Show names whole, and scroll sideways", "Right Left"},
    {PRESSED_LEFT, -1, .act = act_shift},
    {'i', 0, .act = act_show_notes, "Totals and notes about this screen"},
    {':', 0, .act = act_show_command, "The memrep command for this screen"},
    {'f', 0, .act = act_freeze, "Freeze a recording in progress, or follow it again"},
    {'K', 0, .act = act_keep, "In memrec --top, keep the seconds shown as a recording"},
    {'?', 0, .act = show_help, "This help", "? h F1"},
    {'h', 0, .act = show_help},
    {PRESSED_F1, 0, .act = show_help},
    {'q', 0, .act = act_quit, "Quit", "q Ctrl-C"},
};

static void show_help(struct tui_session *session G_GNUC_UNUSED, int unused G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(lines, g_strdup("1 to 9      The screens of the top line, for what is chosen"));
    for (const struct key_binding *at = bindings; at < bindings + G_N_ELEMENTS(bindings); at++)
        if (at->help)
            g_ptr_array_add(
                lines,
                g_strdup_printf("%-10s  %s", at->name ?: (char[]){(char)at->key, '\0'}, at->help));
    dialog_show("Keys", lines);
}

static void show_menu(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    const struct sheet_row *row = session_row(session);
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);
    for (const struct key_binding *at = bindings; at < bindings + G_N_ELEMENTS(bindings); at++)
        if (at->is_in_menu)
            g_ptr_array_add(items, g_strdup_printf("%c  %s", at->key, at->help));
    int index =
        dialog_choose(session_screen(session), row && row->label ? row->label : "All", items, 0);
    if (index >= 0)
        act_on_key(session, *(const char *)items->pdata[index]);
}

void act_on_key(struct tui_session *session, int key)
{
    if (key >= '1' && key < '1' + SCREEN_TABS) {
        act_tab(session, key - '1');
        return;
    }
    for (const struct key_binding *at = bindings; at < bindings + G_N_ELEMENTS(bindings); at++) {
        if (at->key == key) {
            at->act(session, at->argument);
            return;
        }
    }
    if (!act_move(session, key) && key != CONTROL('L'))
        session_say(session, "That key does nothing here; ? lists the keys");
}

const char *key_hints(const struct tui_session *session)
{
    const struct tui_screen *screen = session_screen(session);
    if (screen->kind == SCREEN_ANNOTATE)
        return "Tab next hottest  e expand  Enter data  Esc back  ? help  q quit";
    if (screen->kind == SCREEN_SAMPLES)
        return "Enter whole sample  a source  / search  Esc back  ? help  q quit";
    if (screen->kind == SCREEN_TIME)
        return "Enter narrow  T mark a range  Esc back  ? help  q quit";
    if (session->host->keep)
        return "Enter narrow  a source  f freeze  K keep  Esc back  ? help  q quit";
    return "Enter narrow  a source  m menu  / search  Esc back  ? help  q quit";
}
