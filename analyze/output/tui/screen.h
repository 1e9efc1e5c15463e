/* What a screen shows, and the memrep options that ask for it. */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/sheet.h"
#include "analyze/views/view.h"

enum screen_kind {
    SCREEN_ADVICE,
    SCREEN_CODE,
    SCREEN_LINES,
    SCREEN_DATA,
    SCREEN_FIELDS,
    SCREEN_THREADS,
    SCREEN_LEVELS,
    SCREEN_SHARING,
    SCREEN_TIME,
    SCREEN_TABS, /* Those above have a digit each. */

    SCREEN_KEYS = SCREEN_TABS,
    SCREEN_ANNOTATE,
    SCREEN_LAYOUT,
    SCREEN_CALLERS,
    SCREEN_CALLEES,
    SCREEN_SAMPLES,
    SCREEN_LINE_USES,
    SCREEN_OTHER, /* Any other view that the command line named. */
    SCREEN_KINDS,
};

struct screen_type {
    const char *title;
    const struct view *view;
    const char *keys;        /* Of a table. */
    const char *options;     /* Further ones, with spaces between. */
    const char *subject_key; /* The screen is about the costliest values of this key. */
    const char *lifted_keys; /* Choices of these only lead to the subject, and then go. */
    const char *shown;       /* The columns that fit a screen, if not all do. */
    bool needs_late_names;
    bool has_one_event; /* Its report has a table for each event. */
};

extern const struct screen_type screen_types[SCREEN_KINDS];

/* Every text is interned, and NULL if there is none. */
struct tui_screen {
    enum screen_kind kind;
    const struct view *view;
    const struct settings *settings; /* Of the command line. */
    GArray *choice;
    const char *trail; /* The choices, in words. */
    const char *subject;
    const char *focus; /* The source line to open at. */
    const char *keys;
    const char *fields;
    const char *order;
    const char *search;
    const char *event; /* NULL for the most telling. */
    enum percentage percentage;
    double percent_limit;
    uint64_t most_rows;
    bool may_be_partial; /* A large recording shows its code while the advice is worked out. */
    bool is_unfolded;
    bool hides_source;

    struct sheet *sheet; /* NULL until it is loaded. */
    guint cursor;
    guint top;
    bool has_moved;        /* The user has moved the cursor. */
    bool is_stale;         /* The recording may have moved on while another screen was on top. */
    const char *time_mark; /* The span of the row at which a range of times begins. */
    int shift;             /* Sideways; negative while the columns are cut to fit. */
};

/* The screen that a command line asks for. `view` may be NULL. */
struct tui_screen *screen_create(const struct view *view, const struct settings *settings);
/* The same screen, to be changed and loaded again. */
struct tui_screen *screen_copy(const struct tui_screen *screen);
/* Another screen of the same samples. */
struct tui_screen *screen_derive(const struct tui_screen *screen, enum screen_kind kind);
void screen_destroy(struct tui_screen *screen);

/* Narrows to the samples of `choice`, which the trail will call `label`. */
void screen_narrow(struct tui_screen *screen, const GArray *choice, const char *label);
/* The same for a time span or, if `key` is NULL, a filter as it was typed. */
void screen_narrow_by_text(struct tui_screen *screen, const char *key, const char *text);

static inline bool screen_is_table(const struct tui_screen *screen)
{
    return screen->keys;
}

/* Whether a search hides the rows that do not match, rather than going to those that do. */
static inline bool screen_search_hides_rows(const struct tui_screen *screen)
{
    return screen_is_table(screen) || screen->kind == SCREEN_SAMPLES;
}

/* Whether it uses source lines, types or code, which a recording in progress lacks. */
bool screen_needs_late_names(const struct tui_screen *screen);

/* `event` is the one to show if the screen has none chosen; it may be NULL. */
GPtrArray *screen_options(const struct tui_screen *screen, const char *event);
