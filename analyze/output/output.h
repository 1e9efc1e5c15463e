/* Where a view's text goes: standard output or, on a terminal, a pager. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_FOLDED, /* A view of its own, which writes no sheet. */
};

struct output_settings {
    enum format format;
    const char *separator; /* Stands between a text table's cells, in place of padding. */
    bool no_pager;
    bool no_colour;
    bool quiet; /* No notes. */
};

struct output {
    struct output_settings settings;
    bool colour;
    bool is_terminal;
    unsigned columns; /* Of the terminal, or usual ones. */
    unsigned lines;
    char *pager; /* Its command, if `fd` is the temporary file that it will show. */
    int fd;
    int failure; /* The errno of the first write that failed; nothing is written after it. */
    GString *buffer;
};

#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_OFF "\033[m"

void output_open(struct output *output, const struct output_settings *settings);

/* Writes what is left. A reader that has gone is no failure. */
bool output_close(struct output *output, GError **error);

/*
 * Shows the text in the pager, if there is one, in place of this process. The text was kept in a
 * file, so that the recording need not stay open for as long as someone reads.
 */
bool output_page(struct output *output, GError **error);

/* Call between lines. Writes the buffer if it is large. */
void output_drain(struct output *output);

/* Makes control characters visible, and ends the line. */
void output_line(struct output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A "# " line above a text table; with other formats it goes to standard error. */
void output_note(struct output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Lengthens `text`, and returns the new bytes to fill. Cheaper than a GString call for each cell.
 */
static inline char *text_extend(GString *text, size_t length)
{
    size_t start = text->len;
    if (start + length < text->allocated_len)
        text->str[text->len += length] = '\0';
    else
        g_string_set_size(text, start + length);
    return text->str + start;
}
