#include "analyze/output/tui/screen.h"

#include "util/short_names.h"

enum {
    FIRST_ROWS = 1000,
    WIDEST_LABEL = 44,
};

/* The keys that have their values as soon as a sample is stored. */
#define EARLY_KEYS \
    "function,sym,dso,code_offset,data_sym,data_map,data_region,tid,comm,tgid,mem,time"

extern const struct view view_advise, view_tables, view_sharing, view_annotate, view_layout,
    view_calls, view_dump;

#define USE_COLUMNS "overhead,offset,stores,tids,data_field,sym,srcline"

#define TABLE(name, sort_keys, ...)                                       \
    {                                                                     \
        name, &view_tables, sort_keys, .has_one_event = true, __VA_ARGS__ \
    }
#define CALLS(name, order)                                                              \
    {                                                                                   \
        name, &view_calls, .options = "--call-graph=" order, .subject_key = "function", \
                           .lifted_keys = CODE_KEYS, .has_one_event = true              \
    }

// clang-format off
const struct screen_type screen_types[SCREEN_KINDS] = {
    [SCREEN_ADVICE] = {"Advice", &view_advise, .needs_late_names = true},
    [SCREEN_CODE] = TABLE("Code", "function,dso"),
    [SCREEN_LINES] = TABLE("Lines", "user_srcline,function", .needs_late_names = true),
    [SCREEN_DATA] = TABLE("Data", "data_range,data_sym,alloc_site,data_map,data_region"),
    [SCREEN_FIELDS] = TABLE("Fields", "data_type,data_field", .needs_late_names = true),
    [SCREEN_THREADS] = TABLE("Threads", "tid,comm,tgid"),
    [SCREEN_LEVELS] = TABLE("Levels", "mem"),
    [SCREEN_SHARING] = {"Sharing", &view_sharing, .shown = USE_COLUMNS, .needs_late_names = true},
    [SCREEN_TIME] = TABLE("Time", TIME_KEY),
    [SCREEN_KEYS] = TABLE("Table", "sym", .needs_late_names = true),
    [SCREEN_ANNOTATE] = {"Source", &view_annotate, .subject_key = "function",
                         .lifted_keys = FUNCTION_KEYS,
                         .needs_late_names = true},
    [SCREEN_LAYOUT] = {"Layout", &view_layout, .subject_key = "data_type", .lifted_keys = TYPE_KEYS,
                       .needs_late_names = true},
    [SCREEN_CALLERS] = CALLS("Callers", "callee"),
    [SCREEN_CALLEES] = CALLS("Callees", "caller"),
    [SCREEN_SAMPLES] = {"Samples", &view_dump, .options = "--format=csv",
                        .shown = "time_ns,tid,op,addr,weight,sym,reg:"},
    [SCREEN_LINE_USES] = {"Contended lines", &view_sharing, .subject_key = "dcacheline",
                          .shown = USE_COLUMNS, .needs_late_names = true},
    [SCREEN_OTHER] = {"Report", .needs_late_names = true},
};
// clang-format on

static const char *intern_list(const GString *list)
{
    return list ? g_intern_string(list->str) : NULL;
}

static enum screen_kind kind_of(const struct view *view, const struct settings *settings)
{
    if (!view)
        return SCREEN_ADVICE;
    if (view == &view_tables)
        return SCREEN_KEYS;
    if (view == &view_calls)
        return call_settings_go_up(&settings->calls) ? SCREEN_CALLERS : SCREEN_CALLEES;
    enum screen_kind kind = 0;
    while (kind < SCREEN_OTHER && screen_types[kind].view != view)
        kind++;
    return kind;
}

void screen_narrow_by_text(struct tui_screen *screen, const char *key, const char *text)
{
    g_autoptr(GArray) choice = choice_new();
    choice_add_text(choice, key, text);
    g_autofree char *label = choice_label(choice);
    screen_narrow(screen, choice, label);
}

struct tui_screen *screen_create(const struct view *view, const struct settings *settings)
{
    g_autoptr(GArray) everything = choice_new();
    struct tui_screen root = {.settings = settings,
                              .choice = everything,
                              .percentage = settings->percentage,
                              .percent_limit = settings->percent_limit};
    struct tui_screen *screen = screen_derive(&root, kind_of(view, settings));
    screen->view = view ?: screen->view;
    screen->may_be_partial = true;
    screen->is_unfolded = settings->unfold;
    if (settings->view_argument && *settings->view_argument)
        screen->subject = g_intern_string(settings->view_argument);
    if (view == &view_tables) {
        screen->keys = intern_list(settings->sort) ?: screen->keys;
        screen->fields = intern_list(settings->fields);
        screen->order = intern_list(settings->order_by);
    }
    for (guint at = 0; at < settings->filters->len; at++)
        screen_narrow_by_text(screen, NULL, settings->filters->pdata[at]);
    if (settings->time)
        screen_narrow_by_text(screen, TIME_KEY, settings->time->str);
    if (settings->where)
        screen_narrow(screen, everything, settings->where->str);
    if (screen->subject)
        screen_narrow(screen, everything, screen->subject);
    return screen;
}

struct tui_screen *screen_copy(const struct tui_screen *screen)
{
    struct tui_screen *copy = g_memdup2(screen, sizeof(*screen));
    copy->choice = g_array_copy(screen->choice);
    copy->sheet = NULL;
    copy->is_stale = copy->may_be_partial = false;
    return copy;
}

struct tui_screen *screen_derive(const struct tui_screen *screen, enum screen_kind kind)
{
    return screen_copy(&(struct tui_screen){
        .kind = kind,
        .view = screen_types[kind].view,
        .settings = screen->settings,
        .choice = screen->choice,
        .trail = screen->trail,
        .keys = screen_types[kind].keys,
        .fields = screen->fields && *screen->fields == '+' ? screen->fields : NULL,
        .order = kind == SCREEN_TIME ? TIME_KEY : NULL,
        .event = screen->event,
        .percentage = screen->percentage,
        .percent_limit = screen->percent_limit,
        .most_rows = FIRST_ROWS,
        .shift = -1,
    });
}

void screen_destroy(struct tui_screen *screen)
{
    if (!screen)
        return;
    sheet_destroy(screen->sheet);
    g_array_unref(screen->choice);
    g_free(screen);
}

void screen_narrow(struct tui_screen *screen, const GArray *choice, const char *label)
{
    for (guint at = 0; at < choice->len; at++)
        choice_set(screen->choice, g_array_index(choice, struct key_value, at));
    g_autofree char *name = name_shorten(label, WIDEST_LABEL);
    const char *last = screen->trail ? g_strrstr(screen->trail, " > ") : NULL;
    if (!g_strcmp0(last ? last + strlen(" > ") : screen->trail, name))
        return;
    g_autofree char *trail = screen->trail ? g_strjoin(" > ", screen->trail, name, NULL) : NULL;
    screen->trail = g_intern_string(trail ?: name);
}

bool screen_needs_late_names(const struct tui_screen *screen)
{
    bool needs = screen_types[screen->kind].needs_late_names || screen->fields;
    for (guint at = 0; at < screen->choice->len; at++)
        needs |= !is_among(g_array_index(screen->choice, struct key_value, at).key, EARLY_KEYS);
    return needs;
}

/* Does nothing if `value` is NULL. */
static void add_option(GPtrArray *options, const char *name, const char *value)
{
    if (!value)
        return;
    g_ptr_array_add(options, g_strdup(name));
    g_ptr_array_add(options, g_strdup(value));
}

static void add_view(const struct tui_screen *screen, GPtrArray *options)
{
    const struct view *view = screen->view;
    g_auto(GStrv) fixed = g_strsplit(screen_types[screen->kind].options ?: "", " ", -1);
    g_autofree char *name = view->option ? g_strconcat("--", view->option, NULL) : NULL;
    if (name && view->value && *view->value == '[' && screen->subject)
        g_ptr_array_add(options, g_strconcat(name, "=", screen->subject, NULL));
    else if (name && view->value && screen->subject)
        add_option(options, name, screen->subject);
    else if (name)
        g_ptr_array_add(options, g_strdup(name));
    for (GStrv word = fixed; *word; word++)
        g_ptr_array_add(options, g_strdup(*word));
    add_option(options, "--sort", screen->keys);
    add_option(options, "-F", screen_is_table(screen) ? screen->fields : NULL);
    add_option(options, "--order-by", screen->order);
}

static void add_selection(const struct tui_screen *screen, const char *event, GPtrArray *options)
{
    const struct screen_type *type = &screen_types[screen->kind];
    g_autoptr(GArray) choice = g_array_copy(screen->choice);
    /* Contention is between the loads of one event and the stores of another. */
    if (screen->view != &view_sharing && screen->kind != SCREEN_ADVICE)
        choice_add_text(choice, "event", screen->event ?: type->has_one_event ? event : NULL);
    if (screen->view == &view_calls)
        choice_add_text(choice, "sym", screen->subject);
    if (screen->kind == SCREEN_LINE_USES)
        choice_add_text(choice, NULL, screen->subject);
    choice_spell(choice, options);
    add_option(options, "--where", screen->settings->where ? screen->settings->where->str : NULL);
    if (screen->percentage)
        add_option(options, "--percentage",
                   screen->percentage == PERCENTAGE_RELATIVE ? "relative" : "absolute");
}

GPtrArray *screen_options(const struct tui_screen *screen, const char *event)
{
    const struct settings *settings = screen->settings;
    unsigned takes = screen->view->takes;
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    add_view(screen, options);
    if (takes & OPTION_FILTER)
        add_selection(screen, event, options);
    if (takes & OPTION_PERCENT_LIMIT && screen->percent_limit > 0)
        g_ptr_array_add(options, g_strdup_printf("--percent-limit=%g", screen->percent_limit));
    if (takes & OPTION_UNITS && settings->in_ns)
        add_option(options, "--units", "ns");
    if (takes & OPTION_UNFOLD && screen->is_unfolded)
        g_ptr_array_add(options, g_strdup("--unfold"));
    if (takes & OPTION_UNITS && settings->cpu_mhz)
        g_ptr_array_add(options, g_strdup_printf("--cpu-mhz=%.10g", settings->cpu_mhz));
    if (takes & OPTION_SOURCE_DIR)
        add_option(options, "--source-dir", settings->source_dir);
    if (settings->time_quantum_ns && screen->keys && is_among(TIME_KEY, screen->keys))
        g_ptr_array_add(options, g_strdup_printf("--time-quantum=%" G_GUINT64_FORMAT "ns",
                                                 settings->time_quantum_ns));
    return options;
}
