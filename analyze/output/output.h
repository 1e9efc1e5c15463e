/* Writes a report to standard output or, on a terminal, a pager. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "analyze/views/report.h"

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_FOLDED, /* Stacks for a flame graph. */
};

struct output_settings {
    enum format format;
    const char *separator; /* Stands between a text table's cells, in place of padding. */
    bool no_pager;
    bool no_colour;
    bool quiet; /* No notes. */
};

struct report_output {
    struct output_settings settings;
    bool colour;
    bool is_terminal;
    unsigned columns; /* The terminal's size, or a default without one. */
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

void output_open(struct report_output *output, const struct output_settings *settings);

/* Writes what is left. A reader that has gone is no failure. */
bool output_close(struct report_output *output, GError **error);

/*
 * Shows the text in the pager, if there is one, in place of this process. The text was kept in a
 * file, so that the recording need not stay open for as long as someone reads.
 */
bool output_page(struct report_output *output, GError **error);

/* Call between lines. Writes the buffer if it is large. */
void output_drain(struct report_output *output);

/* Makes control characters visible, and ends the line. */
void output_line(struct report_output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether standard output is a terminal too low for the whole overview. */
bool output_screen_is_small(void);

bool output_report(struct report_output *output, const struct report *report, GError **error);
/* Says a finding on standard error, where no pipe hides it. */
void output_alert(const struct finding *finding);
