#include "analyze/output/tui/compose.h"

#include <inttypes.h>

#include "analyze/findings/notes.h"
#include "analyze/model/summary.h"
#include "analyze/output/tui/reports.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MOST_LINES_OF_A_ROW = 16,
    CODE_ROWS_UNDER_ADVICE = 30,
    MOST_SAMPLES_TO_WAIT_FOR = 500000,
};

struct composer {
    const struct tui_host *host;
    struct recording *recording;
    const char *event; /* The most telling, if there are several. */
};

static void append_words(GString *command, const GPtrArray *words)
{
    for (guint at = 0; at < words->len; at++) {
        g_autofree char *word = text_shell_word(words->pdata[at]);
        g_string_append_printf(command, " %s", word);
    }
}

static bool run(const struct composer *composer, const struct tui_screen *screen,
                struct sheet *sheet, GError **error)
{
    g_autoptr(GPtrArray) options = screen_options(screen, composer->event);
    g_autoptr(GString) command = g_string_new("memrep");
    append_words(command, composer->host->input_options);
    append_words(command, options);
    if (screen->search && screen_search_hides_rows(screen)) {
        g_autofree char *word = text_shell_word(screen->search);
        g_string_append_printf(command, " | grep -iFe %s", word);
    }
    g_ptr_array_add(sheet->commands, (char *)sheet_keep_printable(sheet, command->str));
    return composer->host->run(composer->recording, options, sheet_read_report,
                               &(struct sheet_filler){screen, composer->recording, sheet}, error);
}

static bool describe_recording(struct composer *composer, const struct tui_screen *screen,
                               GError **error)
{
    struct recording *recording = composer->recording;
    struct sheet *sheet = screen->sheet;
    g_autofree char *title =
        g_strjoin(": ", recording->reader->name, summary_subject(recording), NULL);
    sheet->title = sheet_keep_printable(sheet, title);
    sheet->is_live = composer->host->is_live;
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (recording->events[at].sums.samples)
            g_ptr_array_add(sheet->events, (char *)g_intern_string(recording->events[at].name));
    if (sheet->events->len < 2)
        return true;

    /* The command line's own filters may leave only some of the events. */
    struct request request;
    struct summary summary;
    bool chosen = request_init(&request, screen->settings, error);
    if (chosen) {
        chosen = summary_init(&summary, recording, &request.selection, false, error);
        composer->event = summary.first ? summary.first->name : NULL;
        summary_deinit(&summary);
    }
    request_deinit(&request);
    sheet->event = screen->event ?: g_intern_string(composer->event);
    return chosen;
}

/* Appends the key's costliest values among the screen's samples: one name, or some addresses. */
static bool find_costliest(const struct composer *composer, const struct tui_screen *screen,
                           const char *key, GString *values, GError **error)
{
    struct tui_screen *table = screen_derive(screen, SCREEN_KEYS);
    /* A type without fields has no layout to speak of. */
    g_autofree char *has_value =
        g_strconcat(screen->kind == SCREEN_LAYOUT ? "data_field" : key, "!=N/A", NULL);
    choice_add_text(table->choice, NULL, has_value);
    table->keys = key;
    table->fields = NULL;
    table->percent_limit = 0;
    table->most_rows = screen->kind == SCREEN_LINE_USES ? MOST_LINES_OF_A_ROW : 1;
    table->sheet = sheet_create();
    bool found = run(composer, table, table->sheet, error);
    for (guint at = 0; found && at < table->sheet->rows->len; at++) {
        const GArray *choice = sheet_row(table->sheet, at)->choice;
        const struct key_value *item = choice ? choice_find(choice, key) : NULL;
        if (item && item->value.text)
            g_string_append(values, item->value.text);
        else if (item)
            g_string_append_printf(values, "%s0x%" PRIx64, values->len ? "," : "",
                                   item->value.number);
    }
    screen_destroy(table);
    return found;
}

static bool find_subject(const struct composer *composer, struct tui_screen *screen, GError **error)
{
    const struct screen_type *type = &screen_types[screen->kind];
    const struct key_value *chosen = choice_find_alike(screen->choice, type->subject_key);
    g_autoptr(GString) values = g_string_new(chosen ? chosen->value.text : NULL);
    bool was_chosen = values->len;
    if (!was_chosen && !find_costliest(composer, screen, type->subject_key, values, error))
        return false;
    if (!values->len)
        return set_error(error, "none of these samples has %s",
                         screen->kind == SCREEN_LINE_USES ? "a data address"
                         : screen->kind == SCREEN_LAYOUT
                             ? "a known struct; types come from a program's debug information"
                             : "a function's name; names come from a program's symbols");
    g_autoptr(GArray) nothing = choice_new();
    if (screen->kind != SCREEN_LINE_USES && !was_chosen)
        screen_narrow(screen, nothing, values->str);
    screen->focus =
        choice_text(screen->choice, "user_srcline") ?: choice_text(screen->choice, "srcline");
    if (type->lifted_keys)
        choice_remove(screen->choice, type->lifted_keys);
    if (screen->kind == SCREEN_LINE_USES) {
        /* The other side of the contention is other code, in another thread. */
        const char *time = choice_text(screen->choice, TIME_KEY);
        choice_add_text(g_array_set_size(screen->choice, 0), TIME_KEY, time);
        g_string_prepend(values, "dcacheline=");
    }
    screen->subject = g_intern_string(values->str);
    return true;
}

static bool compose_advice(const struct composer *composer, const struct tui_screen *screen,
                           GError **error)
{
    struct sheet *sheet = screen->sheet;
    uint64_t samples = 0;
    for (uint32_t at = 0; at < composer->recording->event_count; at++)
        samples += composer->recording->events[at].sums.samples;
    sheet->is_partial = screen->may_be_partial && samples > MOST_SAMPLES_TO_WAIT_FOR;
    if (sheet->is_partial)
        sheet_add_text(sheet, LOOK_FAINT, "(Working out the verdict and the advice)");
    else if (!run(composer, screen, sheet, error))
        return false;
    g_autoptr(GPtrArray) gaps = findings_new();
    note_incomplete(composer->recording, gaps);
    for (guint at = 0; at < gaps->len; at++)
        sheet_add_finding(sheet, gaps->pdata[at]);

    struct tui_screen *code = screen_derive(screen, SCREEN_CODE);
    code->most_rows = CODE_ROWS_UNDER_ADVICE;
    sheet_add_break(sheet);
    bool composed = run(composer, code, sheet, error);
    sheet->has_more_rows = false;
    screen_destroy(code);
    return composed;
}

/* With nothing else to show, the notes say why. */
static void explain_emptiness(const struct tui_screen *screen)
{
    struct sheet *sheet = screen->sheet;
    for (guint at = 0; at < sheet->rows->len; at++)
        if (row_is_selectable(sheet_row(sheet, at)))
            return;
    if (screen->search)
        sheet_add_text(sheet, LOOK_PLAIN, "No row holds '%s'", screen->search);
    for (guint at = 0; !screen->search && at < sheet->notes->len; at++)
        sheet_add_text(sheet, LOOK_PLAIN, "%s", (const char *)sheet->notes->pdata[at]);
}

bool screen_compose(struct tui_screen *screen, const struct tui_host *host,
                    struct recording *recording, GError **error)
{
    struct composer composer = {host, recording, NULL};
    screen->sheet = sheet_create();
    if (!describe_recording(&composer, screen, error) ||
        (screen_types[screen->kind].subject_key && !screen->subject &&
         !find_subject(&composer, screen, error)) ||
        !(screen->kind == SCREEN_ADVICE ? compose_advice(&composer, screen, error)
                                        : run(&composer, screen, screen->sheet, error)))
        return false;
    explain_emptiness(screen);
    return true;
}
