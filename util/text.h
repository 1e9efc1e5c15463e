/* Text that came from a profiled program, a file or a user. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends `text` with control characters and invalid UTF-8 spelled \xNN, for a terminal. */
void text_append_printable(GString *out, const char *text);

/* Prints "COMMAND: message" and a newline on standard error, through text_append_printable. */
void text_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Whether `text` fits a pattern with * and ?. Neither need be valid UTF-8, as GLib requires. */
bool text_matches(const char *pattern, const char *text);

/* The items of a comma-separated list, trimmed, without the empty ones. */
GStrv text_split_list(const char *list);

/* The names nearest in spelling to `typed`, joined by ", "; NULL if none is near. */
char *text_near_matches(const char *typed, const char *const *names);

/* A short text file's contents, trimmed, as from sysfs or /proc; NULL if it cannot be read. */
char *text_read_file(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* `word` as one would type it in a shell: quoted only if it must be. */
char *text_shell_word(const char *word);

/* Orders an array of strings, for g_ptr_array_sort. */
int text_compare_pointed(const void *left, const void *right);

/* The columns of a terminal that escaped text fills. */
size_t display_width(const char *text, size_t length);
