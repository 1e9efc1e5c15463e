#include "record/sources/events/syntax.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

#include "record/sources/events/generic.h"
#include "util/error.h"
#include "util/text.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.*?"
#define MODIFIER_LETTERS "ukhIGHpPDeWSbR"

enum {
    MOST_PRECISE = 3
};

static void clear_event(void *element)
{
    struct typed_event *event = element;
    g_free(event->text);
    g_free(event->system);
    g_free(event->name);
    g_free(event->terms);
    g_free(event->label);
}

GArray *typed_events_new(void)
{
    GArray *events = g_array_new(false, true, sizeof(struct typed_event));
    g_array_set_clear_func(events, clear_event);
    return events;
}

bool parse_event_number(const char *text, uint64_t *number)
{
    bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);
    return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, UINT64_MAX,
                                      number, NULL);
}

static void skip_spaces(const char **at)
{
    while (g_ascii_isspace(**at))
        ++*at;
}

static bool take(const char **at, char wanted)
{
    skip_spaces(at);
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

static char *take_word(const char **at)
{
    skip_spaces(at);
    size_t length = strspn(*at, NAME_CHARACTERS);
    *at += length;
    return g_strndup(*at - length, length);
}

static bool consists_of(const char *word, const char *letters)
{
    return *word && !word[strspn(word, letters)];
}

static bool add_modifiers(struct modifiers *modifiers, const char *letters, GError **error)
{
    for (; *letters; letters++) {
        if (!strchr(MODIFIER_LETTERS, *letters))
            return set_error(error, "unknown modifier '%c'; choose from u k h I G H p P D e",
                             *letters);
        if (strchr("SbR", *letters))
            return set_error(error, "the modifier %c is about counting; leave it out", *letters);
        modifiers->user |= *letters == 'u';
        modifiers->kernel |= *letters == 'k';
        modifiers->hypervisor |= *letters == 'h';
        modifiers->guest |= *letters == 'G';
        modifiers->host |= *letters == 'H';
        modifiers->not_idle |= *letters == 'I';
        modifiers->pinned |= *letters == 'D';
        modifiers->exclusive |= *letters == 'e';
        modifiers->most_precise |= *letters == 'P';
        modifiers->precise += *letters == 'p';
    }
    return modifiers->precise <= MOST_PRECISE || set_error(error, "the highest precision is ppp");
}

static bool take_modifiers(const char **at, struct typed_event *event, GError **error)
{
    g_autofree char *letters = take_word(at);
    return add_modifiers(&event->modifiers, letters, error);
}

static bool read_rate(const char *name, const char *value, uint64_t *rate, GError **error)
{
    return (value && parse_event_number(value, rate) && *rate && *rate <= INT64_MAX) ||
           set_error(error, "the term %s needs a number above 0", name);
}

static bool add_term(struct typed_event *event, const char *term, GString *for_pmu, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(term, "=", 2);
    g_autofree char *name = g_strstrip(g_ascii_strdown(sides[0], -1));
    char *value = sides[1] ? g_strstrip(sides[1]) : NULL;

    if (!strcmp(name, "period"))
        return read_rate(name, value, &event->period, error);
    if (!strcmp(name, "freq"))
        return read_rate(name, value, &event->frequency, error);
    if (!strcmp(name, "name")) {
        g_free(event->label);
        event->label = value ? g_shell_unquote(value, NULL) : NULL;
        return (event->label && *event->label) || set_error(error, "the term name needs a text");
    }
    if (!consists_of(name, NAME_CHARACTERS))
        return set_error(error, "'%s' is no term; write NAME or NAME=NUMBER", term);
    g_string_append_printf(for_pmu, "%s%s%s%s", for_pmu->len ? "," : "", name, value ? "=" : "",
                           value ? value : "");
    return true;
}

/* From just after the first slash. */
static bool take_terms(const char **at, struct typed_event *event, GError **error)
{
    const char *end = strchr(*at, '/');
    if (!end)
        return set_error(error, "the terms need a closing /, as in cpu/mem-loads,ldlat=50/");
    g_autofree char *list = g_strndup(*at, (size_t)(end - *at));
    g_auto(GStrv) terms = text_split_list(list);
    g_autoptr(GString) for_pmu = g_string_new(NULL);

    for (GStrv term = terms; *term; term++)
        if (!add_term(event, *term, for_pmu, error))
            return false;
    if (event->period && event->frequency)
        return set_error(error, "period and freq both set the sampling rate; give one of them");
    event->terms = g_strdup(for_pmu->str);
    *at = end + 1;
    take(at, ':');
    return take_modifiers(at, event, error);
}

static bool take_watchpoint(const char **at, const char *address, struct typed_event *event,
                            GError **error)
{
    event->kind = TYPED_WATCHPOINT;
    event->watch.access = HW_BREAKPOINT_RW;
    if (!parse_event_number(address, &event->watch.address))
        return set_error(error, "'%s' is no address; write mem:0x1000[/8][:rw]", address);
    if (take(at, '/')) {
        g_autofree char *length = take_word(at);
        if (!parse_event_number(length, &event->watch.length) || !event->watch.length)
            return set_error(error, "'%s' is no length; write mem:0x1000/8", length);
    }
    if (!take(at, ':'))
        return true;
    g_autofree char *word = take_word(at);
    if (!consists_of(word, "rwx"))
        return add_modifiers(&event->modifiers, word, error);
    event->watch.access = (strchr(word, 'r') ? HW_BREAKPOINT_R : 0) |
                          (strchr(word, 'w') ? HW_BREAKPOINT_W : 0) |
                          (strchr(word, 'x') ? HW_BREAKPOINT_X : 0);
    return !take(at, ':') || take_modifiers(at, event, error);
}

static bool take_parts(const char **at, struct typed_event *event, GError **error)
{
    event->name = take_word(at);
    if (!*event->name)
        return set_error(error, "expected an event's name %s%.20s", **at ? "at: " : "at the end",
                         *at);
    if (take(at, '/'))
        return take_terms(at, event, error);
    if (!take(at, ':'))
        return true;

    g_autofree char *second = take_word(at);
    struct generic_event generic;
    if (!*second)
        return set_error(error, "expected modifiers or a tracepoint's name after %s:", event->name);
    if (!g_ascii_strcasecmp(event->name, "mem"))
        return take_watchpoint(at, second, event, error);
    if (generic_event_find(event->name, &generic) ||
        (consists_of(second, MODIFIER_LETTERS) && **at != ':' && **at != '/'))
        return add_modifiers(&event->modifiers, second, error);

    event->kind = TYPED_TRACEPOINT;
    event->system = event->name;
    event->name = g_steal_pointer(&second);
    if (take(at, '/'))
        return take_terms(at, event, error);
    return !take(at, ':') || take_modifiers(at, event, error);
}

static struct typed_event *event_at(GArray *events, guint index)
{
    return &g_array_index(events, struct typed_event, index);
}

static bool take_event(const char **at, GArray *events, bool follows, GError **error)
{
    g_array_set_size(events, events->len + 1);
    struct typed_event *event = event_at(events, events->len - 1);
    const char *start = *at;
    event->follows = follows;
    if (!take_parts(at, event, error))
        return false;
    event->text = g_strstrip(g_strndup(start, (size_t)(*at - start)));
    return true;
}

/* From just after the opening brace. */
static bool take_group(const char **at, GArray *events, GError **error)
{
    guint first = events->len;
    do {
        if (!take_event(at, events, events->len > first, error))
            return false;
    } while (take(at, ','));
    if (!take(at, '}'))
        return set_error(error, "the group needs a closing }");
    if (!take(at, ':'))
        return true;

    g_autofree char *letters = take_word(at);
    if (strlen(letters) > strlen(MODIFIER_LETTERS) + MOST_PRECISE)
        return set_error(error, "the group has too many modifiers");
    for (guint member = first; member < events->len; member++)
        if (!add_modifiers(&event_at(events, member)->modifiers, letters, error))
            return false;
    return true;
}

bool typed_events_parse(GArray *events, const char *list, GError **error)
{
    if (strlen(list) > LONGEST_EVENT_LIST)
        return set_error(error, "the list is longer than %d bytes", LONGEST_EVENT_LIST);
    const char *at = list;
    bool more = true;
    while (more) {
        if (!(take(&at, '{') ? take_group(&at, events, error)
                             : take_event(&at, events, false, error)))
            return false;
        more = take(&at, ',');
        skip_spaces(&at);
        more = more && *at;
    }
    return !*at || set_error(error, "expected a comma at: %.20s", at);
}
