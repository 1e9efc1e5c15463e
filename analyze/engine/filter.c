#include "analyze/engine/filter.h"

#include <inttypes.h>
#include <string.h>

#include "analyze/engine/attributes.h"
#include "util/error.h"
#include "util/options.h"

#define LITERALLY "==="

enum {
    NANOSECOND_DIGITS = 9
};

static struct filter *filter_new(const struct attribute *attribute, const char *name,
                                 const char *test)
{
    struct filter *filter = g_new0(struct filter, 1);
    filter->text = g_strconcat(name, test, NULL);
    filter->attribute = attribute;
    filter->patterns = g_ptr_array_new_with_free_func(g_free);
    filter->ranges = g_array_new(false, false, sizeof(struct range));
    filter->narrows_total = attribute == &attribute_cpu || attribute == &attribute_time;
    return filter;
}

void filter_destroy(void *data)
{
    struct filter *filter = data;
    g_free(filter->text);
    g_ptr_array_unref(filter->patterns);
    g_array_unref(filter->ranges);
    g_free(filter);
}

size_t filter_key_length(const char *text)
{
    return strcspn(text, "=!<>");
}

static bool parse_number(const char *text, uint64_t *number)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    bool hex = !g_ascii_strncasecmp(digits, "0x", 2);
    return g_ascii_string_to_unsigned(digits + (hex ? 2 : 0), hex ? 16 : 10, 0, UINT64_MAX, number,
                                      NULL);
}

/* N, N-M or N-. */
static bool parse_range(const char *text, struct range *range)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    if (!ends[0] || !parse_number(ends[0], &range->first))
        return false;
    range->last = ends[1] ? UINT64_MAX : range->first;
    return !ends[1] || !*ends[1] ||
           (parse_number(ends[1], &range->last) && range->first <= range->last);
}

bool stands_for_null(const char *item)
{
    return !g_ascii_strcasecmp(item, "N/A") || !strcmp(item, "[unknown]");
}

static void add_item(struct filter *filter, const char *start, size_t length)
{
    char *item = g_strstrip(g_strndup(start, length));
    struct range range;
    if (!*item) {
        g_free(item);
        return;
    }
    g_ptr_array_add(filter->patterns, item);
    if (stands_for_null(item))
        filter->takes_null = true;
    else if (parse_range(item, &range))
        g_array_append_val(filter->ranges, range);
    else
        filter->not_a_number = item;
}

/* Commas within brackets belong to a C++ name. The whole list is tried too, for other commas. */
static bool add_list(struct filter *filter, const char *list, GError **error)
{
    if (!option_check_digit_groups(list, error))
        return false;
    /* 1,500- is taken as 1500 and more, not as the list of 1 and 500-. */
    if (filter->attribute == &attribute_weight &&
        g_regex_match_simple("^\\s*\\d\\d?,\\d{3}-[\\d,]*\\s*$", list, G_REGEX_RAW, 0))
        return set_error(error,
                         "'%s' is ambiguous; write a number without commas, or a list with a space "
                         "after each comma",
                         list);
    int depth = 0;
    const char *start = list;
    for (const char *at = list; *at; at++) {
        depth += (*at == '<' || *at == '(') - (depth && (*at == '>' || *at == ')'));
        if (*at == ',' && !depth) {
            add_item(filter, start, (size_t)(at - start));
            start = at + 1;
        }
    }
    add_item(filter, start, strlen(start));
    if (!filter->patterns->len)
        return set_error(error, "%s has no value; write KEY=VALUE", filter->text);
    g_ptr_array_add(filter->patterns, g_strdup(list));
    return true;
}

static bool add_comparison(struct filter *filter, const char *test, GError **error)
{
    bool strict = test[1] != '=';
    uint64_t bound = 0;
    if (!parse_number(test + (strict ? 1 : 2), &bound))
        return set_error(error, "%s needs a whole number after the comparison", filter->text);
    bool below = test[0] == '<';
    struct range range =
        below ? (struct range){0, bound - strict} : (struct range){bound + strict, UINT64_MAX};
    if (!strict || bound != (below ? 0 : UINT64_MAX))
        g_array_append_val(filter->ranges, range);
    return true;
}

static bool add_test(struct filter *filter, const char *test, GError **error)
{
    if (*test == '<' || *test == '>')
        return add_comparison(filter, test, error);
    if (g_str_has_prefix(test, LITERALLY)) {
        filter->is_literal = true;
        g_ptr_array_add(filter->patterns, g_strdup(test + strlen(LITERALLY)));
        return true;
    }
    filter->negated = *test == '!';
    test += filter->negated;
    if (*test != '=')
        return set_error(error, "%s is no test; write KEY=VALUE, KEY!=VALUE or KEY>=NUMBER",
                         filter->text);
    return add_list(filter, test + (test[1] == '=' ? 2 : 1), error);
}

struct filter *filter_create(const struct key *key, const char *test, GError **error)
{
    if (key_subject(key) == &attribute_time_bucket) {
        set_error(error, "choose times with --time START,STOP");
        return NULL;
    }
    struct filter *filter = filter_new(key_subject(key), key->name, test);
    if (!add_test(filter, test, error))
        g_clear_pointer(&filter, filter_destroy);
    return filter;
}

char *filter_spell(const char *key_name, struct datum value)
{
    if (!value.known)
        return g_strconcat(key_name, "=N/A", NULL);
    if (!value.text)
        return g_strdup_printf(value.number > UINT32_MAX ? "%s=0x%" PRIx64 : "%s=%" PRIu64,
                               key_name, value.number);
    size_t length = strlen(value.text);
    bool is_plain = length && !strpbrk(value.text, "*?,=") && !stands_for_null(value.text) &&
                    !g_ascii_isspace(value.text[0]) && !g_ascii_isspace(value.text[length - 1]);
    return g_strconcat(key_name, is_plain ? "=" : LITERALLY, value.text, NULL);
}

/* Leaves `*ns` alone if `text` is empty. A double would lose the last digits of a long uptime. */
static bool parse_seconds(const char *text, uint64_t *ns)
{
    g_auto(GStrv) halves = g_strsplit(text + (*text == '+'), ".", 2);
    if (!halves[0])
        return true;
    g_autoptr(GString) digits = g_string_new(halves[0]);
    const char *fraction = halves[1] ?: "";
    for (size_t at = 0; at < NANOSECOND_DIGITS; at++)
        g_string_append_c(digits, *fraction ? *fraction++ : '0');
    return !*fraction && g_ascii_string_to_unsigned(digits->str, 10, 0, INT64_MAX, ns, NULL);
}

struct filter *filter_create_time(const char *spans, GError **error)
{
    struct filter *filter = filter_new(&attribute_time, "time=", spans);
    g_autoptr(GRegex) comma = g_regex_new("\\s*,\\s*", G_REGEX_RAW, 0, NULL);
    g_autofree char *tight = g_regex_replace_literal(comma, spans, -1, 0, ",", 0, NULL);
    g_auto(GStrv) list = g_strsplit_set(tight, " \t", -1);
    bool valid = true;

    filter->from_start = strchr(spans, '+');
    for (GStrv span = list; valid && *span; span++) {
        g_auto(GStrv) ends = g_strsplit(*span, ",", 2);
        struct range range = {0, INT64_MAX};
        if (!ends[0])
            continue;
        valid = parse_seconds(ends[0], &range.first) && parse_seconds(ends[1] ?: "", &range.last) &&
                range.first <= range.last && (strchr(*span, '+') != NULL) == filter->from_start;
        g_array_append_val(filter->ranges, range);
    }
    if (valid && filter->ranges->len)
        return filter;
    filter_destroy(filter);
    set_error(error,
              "expected START,STOP in seconds, such as 1520.25,1521 or, counted from the first "
              "sample, +0.5,+2, and every span in the same way; not '%s'",
              spans);
    return NULL;
}

char *describe_selection(const struct selection *selection)
{
    GString *text = g_string_new(NULL);
    for (guint at = 0; at < selection->filters->len; at++)
        g_string_append_printf(text, "%s%s", at ? " and " : "",
                               ((const struct filter *)selection->filters->pdata[at])->text);
    if (selection->condition)
        g_string_append_printf(text, "%s%s", text->len ? " and " : "", selection->condition);
    g_strdelimit(text->str, "\n", ' ');
    return g_string_free(text, false);
}
