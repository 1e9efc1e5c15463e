/* What a recording lacks in allocation sites and regions. Both commands say it. */
#pragma once

struct program_warning {
    const char *key; /* In meta. Its value goes between the two texts. */
    const char *before;
    const char *after;
};

/* Ends with a NULL key. */
extern const struct program_warning program_warnings[];

/* The line for the key's value, to be freed; NULL if the value is NULL or 0. */
char *program_warning_text(const struct program_warning *warning, const char *value);
