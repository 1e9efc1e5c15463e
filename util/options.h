/*
 * Command-line options as tables, over getopt_long. One entry gives an option's spelling, its line
 * of --help and where its value goes. Each module keeps the table of its own options.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Stores `value` (NULL if the option came without one) in `field`, or says what is expected. */
typedef bool option_setter(void *field, const char *value, GError **error);

/*
 * Marks the `value` of an option whose values add up. Any other option that is given two different
 * values is refused, since one of them would be dropped.
 */
#define REPEATABLE(value) value "..."

struct option_spec {
    const char *name;
    char letter;       /* 0 for none. */
    const char *value; /* NULL for no value; "FILE" for a required one; "[REGS]" if optional. */
    option_setter *set;
    size_t offset;    /* Of the field within the group's settings. */
    const char *help; /* May hold newlines. NULL hides a second spelling from --help. */
};

struct option_group {
    const char *title;
    const struct option_spec *specs; /* Ends with a NULL name. */
    void *settings;
};

option_setter option_set_flag;      /* bool */
option_setter option_set_text;      /* const char *, pointing into argv */
option_setter option_set_file;      /* The same, for a path that exists and is no directory */
option_setter option_set_directory; /* The same, for a directory that exists */
option_setter option_set_positive;  /* uint64_t; k, m and g stand for powers of 1000 */
option_setter option_set_ranges;    /* GArray * of unique, ascending uint32_t, from "0,2-5" */

/* Refuses a list of numbers that has a thousands separator, as in 1,000. */
bool option_check_digit_groups(const char *list, GError **error);

/* The index in the NULL-terminated `choices` of `value`, in any letter case; -1 on error. */
int option_choose(const char *value, const char *const *choices, GError **error);

/*
 * Reads options up to the first other word, and returns that word's index in argv, or -1.
 * `groups` ends with NULL specs.
 */
int options_parse(const struct option_group *groups, int argc, char **argv, GError **error);

/* Takes a word that is no option. `previous` is the word before it in argv. */
typedef bool word_taker(void *context, const char *previous, char *word, GError **error);

/* Reads all of argv, where options and other words may come in any order. */
bool options_parse_mixed(const struct option_group *groups, int argc, char **argv, word_taker *take,
                         void *context, GError **error);

/* Appends a word, to be freed, for each of the group's options that holds a text or a path. */
void options_spell_texts(struct option_group group, GPtrArray *words);

void options_print_help(const struct option_group *groups, FILE *out);
