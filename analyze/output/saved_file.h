/* Saves a report as a file of its own, without ever replacing anything but an older such report. */
#pragma once

#include "analyze/views/report.h"

struct file_kind {
    const char *option; /* "--html" */
    const char *noun;   /* "page" */
    bool (*is_own)(const char *contents, size_t length);
};

/* Refuses a path whose file must not be replaced. "-" stands for standard output. */
bool saved_file_check(const struct file_kind *kind, const char *path, GError **error);

/*
 * The file gets mode 0600, and appears whole or not at all. `contents` must last as long as the
 * report. `next_step` is what the user is told after the file's name and size; NULL says nothing.
 */
bool saved_file_write(const char *path, const GString *contents, const char *next_step,
                      struct report *report, GError **error);
