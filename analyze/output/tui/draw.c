#include "analyze/output/tui/draw.h"

#include "analyze/output/escape.h"
#include "analyze/output/tui/terminal.h"
#include "util/short_names.h"
#include "util/text.h"

enum {
    TITLE_LINES = 2,
    GAP = 2,
    NARROWEST_NAME = 12,
    WIDEST_CELL = 4096,
    HANGING_INDENT = 3,
};

int text_width(const char *text)
{
    return (int)display_width(text, strlen(text));
}

int draw_body_height(void)
{
    return MAX(terminal_height() - TITLE_LINES - 1, 1);
}

/* The end of the longest start of `text` that fits; it has at least one character. */
static const char *fitting_end(const char *text, int width)
{
    const char *end = text;
    while (*end && ((width -= (int)display_width(end, 1)) >= 0 || end == text))
        end = g_utf8_next_char(end);
    return end;
}

GPtrArray *wrap_text(const char *text, int width)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    int indent = 0;
    do {
        const char *end = fitting_end(text, width - indent), *word = text + strspn(text, " ");
        if (*end && word < end)
            end = memrchr(word, ' ', (size_t)(end + 1 - word)) ?: end;
        g_ptr_array_add(lines, g_strdup_printf("%*s%.*s", indent, "", (int)(end - text), text));
        text = end + strspn(end, " ");
        indent = HANGING_INDENT;
    } while (*text);
    return lines;
}

/* 0 for a column that is left out. */
static int column_width(const struct sheet_column *column, int widest_name)
{
    if (column->is_hidden || (column->is_minor && widest_name < WIDEST_CELL))
        return 0;
    return column->has_names ? MIN(column->width, MAX(widest_name, column->least_width))
                             : column->width;
}

static int table_width(const GArray *columns, int widest_name)
{
    int width = -GAP;
    for (guint at = 0; at < columns->len; at++)
        if (column_width(column_at(columns, at), widest_name))
            width += GAP + column_width(column_at(columns, at), widest_name);
    return width;
}

/* The width to which names are cut, so that the table fits if it can. */
static int choose_widest_name(const struct tui_screen *screen, const GArray *columns)
{
    if (screen->shift >= 0 || table_width(columns, WIDEST_CELL) <= terminal_width())
        return WIDEST_CELL;
    int widest = terminal_width();
    while (widest > NARROWEST_NAME && table_width(columns, widest) > terminal_width())
        widest--;
    return widest;
}

/* As perf colours its percentages. */
static unsigned percent_ink(const char *cell, double percent)
{
    if (!g_str_has_suffix(cell, "%"))
        return 0;
    return percent >= 5 ? INK_RED : percent > 0.5 ? INK_GREEN : 0;
}

static void draw_cells(const struct tui_screen *screen, const struct sheet_row *row, int y,
                       unsigned ink)
{
    int widest = choose_widest_name(screen, row->columns), x = -MAX(screen->shift, 0), end = 0;
    terminal_put(y, 0, terminal_width(), ink, "");
    for (guint at = 0; at < row->columns->len; at++) {
        const struct sheet_column *column = column_at(row->columns, at);
        int width = column_width(column, widest);
        if (!width)
            continue;
        const char *text = sheet_shorten(screen->sheet, row, at, width);
        int padding = column->right_aligned ? width - text_width(text) : 0;
        unsigned colour =
            ink || !column->right_aligned ? 0 : percent_ink(text, g_ascii_strtod(text, NULL));
        terminal_put(y, x + padding, width - padding, ink | colour, text);
        end = *text ? x + padding + text_width(text) : end;
        x += width + GAP;
    }
    if (end > terminal_width())
        terminal_put(y, terminal_width() - 1, 1, ink | INK_BOLD, ">");
}

static int row_height(const struct sheet_row *row)
{
    if (!row->wraps)
        return 1;
    g_autoptr(GPtrArray) lines = wrap_text(row->text, terminal_width());
    return (int)lines->len;
}

/* Returns the line after it. */
static int draw_row(const struct tui_screen *screen, const struct sheet_row *row, int y,
                    bool is_current)
{
    static const unsigned inks[] = {[LOOK_STRONG] = INK_BOLD,
                                    [LOOK_FAINT] = INK_FAINT,
                                    [LOOK_WARNING] = INK_RED,
                                    [LOOK_HEADER] = INK_BOLD | INK_UNDERLINE};
    unsigned ink = is_current ? INK_REVERSE : inks[row->look];
    int shift = MAX(screen->shift, 0);
    if (screen->time_mark && row->choice &&
        !g_strcmp0(choice_text(row->choice, TIME_KEY), screen->time_mark))
        ink |= INK_BOLD | INK_UNDERLINE;
    if (row->cells) {
        draw_cells(screen, row, y++, ink);
    } else if (!row->wraps) {
        terminal_put(y++, -shift, terminal_width() + shift, ink, row->text);
    } else {
        g_autoptr(GPtrArray) lines = wrap_text(row->text, terminal_width());
        for (guint at = 0; at < lines->len; at++)
            terminal_put(y++, 0, terminal_width(), ink, lines->pdata[at]);
    }
    return y;
}

/* The header that stays in sight while that row is the first, or NULL. */
static const struct sheet_row *pinned_header(const struct sheet *sheet, guint top)
{
    const struct sheet_row *row = sheet_row(sheet, top);
    if (!row->columns || row->look == LOOK_HEADER)
        return NULL;
    return sheet_row(sheet, column_at(row->columns, 0)->header_row);
}

/* The first row of a screen whose last is `last`. */
static guint top_for_last(const struct sheet *sheet, guint last)
{
    guint top = last;
    for (int room = draw_body_height() - row_height(sheet_row(sheet, last)); top; top--) {
        room -= row_height(sheet_row(sheet, top - 1));
        if (room < (pinned_header(sheet, top - 1) != NULL))
            break;
    }
    return top;
}

static void scroll_to_cursor(struct tui_screen *screen)
{
    const struct sheet *sheet = screen->sheet;
    guint top = MIN(screen->top, MIN(screen->cursor, top_for_last(sheet, sheet->rows->len - 1)));
    /* The cursor cannot reach a header to bring it into sight. */
    top -= top && top == screen->cursor && sheet_row(sheet, top - 1)->look == LOOK_HEADER;
    screen->top = MAX(top, top_for_last(sheet, screen->cursor));
}

static void draw_body(struct tui_screen *screen)
{
    const struct sheet *sheet = screen->sheet;
    int y = TITLE_LINES, end = y + draw_body_height();
    if (!sheet->rows->len)
        return;
    scroll_to_cursor(screen);
    if (pinned_header(sheet, screen->top) && end - y > 1)
        y = draw_row(screen, pinned_header(sheet, screen->top), y, false);
    for (guint at = screen->top; at < sheet->rows->len && y < end; at++)
        y = draw_row(screen, sheet_row(sheet, at), y, at == screen->cursor);
}

static void draw_tabs(const struct tui_screen *screen)
{
    int x = 0;
    for (enum screen_kind kind = 0; kind < SCREEN_TABS; kind++) {
        g_autofree char *tab = g_strdup_printf("%u %s", kind + 1, screen_types[kind].title);
        bool is_current = screen && screen->kind == kind;
        terminal_put(0, x, text_width(tab), is_current ? INK_REVERSE | INK_BOLD : 0, tab);
        x += text_width(tab) + 1 + (terminal_width() >= 90);
    }
}

static void append_part(GString *title, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    g_string_append(title, before);
    text_append_printable(title, text);
    g_string_append(title, after);
}

static void draw_title(const struct tui_screen *screen, const char *state)
{
    g_autoptr(GString) title = g_string_new(screen_types[screen->kind].title);
    g_autoptr(GString) tail = g_string_new(NULL);
    bool shows_event = screen->event || screen_types[screen->kind].has_one_event;
    append_part(title, " of ", screen->trail ?: screen->sheet->title, "");
    append_part(title, ", with '", screen_search_hides_rows(screen) ? screen->search : NULL, "'");
    append_part(tail, "  ", shows_event ? screen->sheet->event : NULL, "");
    append_part(tail, "  ", screen->percentage == PERCENTAGE_RELATIVE ? "relative" : NULL, "");
    if (screen->view && screen->view->takes & OPTION_PERCENT_LIMIT && screen->percent_limit > 0)
        g_string_append_printf(tail, "  rows of %g%% or more", screen->percent_limit);
    append_part(tail, "  [", state, "]");
    g_autofree char *right =
        name_shorten(tail->str, (size_t)MAX(terminal_width() / 2, NARROWEST_NAME));
    int room = MAX(terminal_width() - text_width(right), NARROWEST_NAME);
    g_autofree char *left = name_shorten(title->str, (size_t)room);
    terminal_put(1, 0, room, INK_BOLD, left);
    terminal_put(1, room, text_width(right), 0, right);
}

void draw_screen(struct tui_screen *screen, const char *state)
{
    terminal_erase();
    draw_tabs(screen);
    if (!screen)
        return;
    draw_title(screen, state);
    draw_body(screen);
}

void draw_foot(unsigned ink, const char *left, const char *right)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, left);
    g_autoptr(GPtrArray) lines = wrap_text(printable->str, terminal_width());
    int last = terminal_height() - 1, width = text_width(right ?: "");
    /* A long message covers the last rows, so that its remedy is not cut off. */
    for (guint at = 0; at < (right ? 1 : lines->len); at++)
        terminal_put(last - (right ? 0 : (int)(lines->len - 1 - at)), 0, terminal_width(), ink,
                     lines->pdata[at]);
    if (right && text_width(left) + width < terminal_width())
        terminal_put(last, terminal_width() - width, width, ink, right);
}
