#include "analyze/output/tui/dialogs.h"

#include "analyze/output/tui/draw.h"
#include "analyze/output/tui/terminal.h"
#include "util/text.h"

enum {
    /* A resize that comes just before the wait does not end it. */
    REDRAW_MS = 1000
};

int move_by_key(int key, int place, int count)
{
    int page = MAX(draw_body_height() - 2, 1);
    const int steps[][2] = {
        {PRESSED_UP, -1},          {PRESSED_DOWN, 1}, {PRESSED_PAGE_UP, -page},
        {PRESSED_PAGE_DOWN, page}, {' ', page},       {PRESSED_HOME, -count},
        {PRESSED_END, count},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(steps); at++)
        if (key == steps[at][0])
            return MAX(MIN(place + steps[at][1], count - 1), 0);
    return -1;
}

static bool is_dismissal(int key)
{
    return key == PRESSED_ESCAPE || key == TERMINAL_HUNG_UP;
}

static void edit(GString *line, int key)
{
    if (key == PRESSED_BACKSPACE && line->len)
        g_string_truncate(
            line, (size_t)(g_utf8_find_prev_char(line->str, line->str + line->len) - line->str));
    else if (key == CONTROL('U'))
        g_string_truncate(line, 0);
    else if (key < PRESSED_UP && g_unichar_isprint((gunichar)key))
        g_string_append_unichar(line, (gunichar)key);
}

const char *dialog_ask(struct tui_screen *screen, const char *question, const char *start)
{
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, start ?: "");
    for (;;) {
        g_autofree char *shown = g_strconcat(question, ": ", line->str, NULL);
        int width = text_width(shown), shift = MAX(width + 1 - terminal_width(), 0);
        draw_screen(screen, NULL);
        terminal_put(terminal_height() - 1, -shift, terminal_width() + shift, 0, shown);
        terminal_show(width - shift);
        int key = terminal_read_key(-1, REDRAW_MS);
        if (is_dismissal(key))
            return NULL;
        if (key == PRESSED_ENTER)
            return g_intern_string(g_strstrip(line->str));
        edit(line, key);
    }
}

static void draw_menu(const char *title, const GPtrArray *items, int current)
{
    int count = MIN((int)items->len, draw_body_height() - 1), first = MAX(current + 1 - count, 0);
    int y = terminal_height() - 2 - count;
    g_autoptr(GString) heading = g_string_new(NULL);
    text_append_printable(heading, title);
    terminal_put(y++, 0, terminal_width(), INK_BOLD | INK_UNDERLINE, heading->str);
    for (int at = first; at < first + count; at++) {
        g_autoptr(GString) item = g_string_new("  ");
        text_append_printable(item, items->pdata[at]);
        terminal_put(y++, 0, terminal_width(), at == current ? INK_REVERSE : 0, item->str);
    }
    draw_foot(INK_FAINT, "Enter chooses  Esc cancels", "");
}

int dialog_choose(struct tui_screen *screen, const char *title, const GPtrArray *items, int current)
{
    while (items->len) {
        draw_screen(screen, NULL);
        draw_menu(title, items, current);
        terminal_show(-1);
        int key = terminal_read_key(-1, REDRAW_MS);
        int moved = move_by_key(key, current, (int)items->len);
        if (is_dismissal(key) || key == 'q')
            break;
        if (key == PRESSED_ENTER)
            return current;
        current = moved >= 0 ? moved : current;
        for (guint at = 0; key && at < items->len; at++) {
            const char *item = items->pdata[at];
            if (*item == key && g_str_has_prefix(item + 1, "  "))
                return (int)at;
        }
    }
    return -1;
}

void dialog_show(const char *title, const GPtrArray *paragraphs)
{
    for (int top = 0, key = 0; top >= 0;) {
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
        for (guint at = 0; at < paragraphs->len; at++)
            g_ptr_array_extend_and_steal(lines, wrap_text(paragraphs->pdata[at], terminal_width()));
        int height = terminal_height() - 2, tops = MAX((int)lines->len - height, 0) + 1;
        top = MIN(top, tops - 1);
        terminal_erase();
        terminal_put(0, 0, terminal_width(), INK_REVERSE | INK_BOLD, title);
        for (int at = top; at < MIN(top + height, (int)lines->len); at++)
            terminal_put(1 + at - top, 0, terminal_width(), 0, lines->pdata[at]);
        draw_foot(INK_FAINT, top + 1 < tops ? "Down for more  Esc returns" : "Esc returns", "");
        terminal_show(-1);
        if ((key = terminal_read_key(-1, REDRAW_MS)))
            top = move_by_key(key, top, tops);
    }
}
