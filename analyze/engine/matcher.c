#include "analyze/engine/matcher.h"

#include <string.h>

#include "util/error.h"
#include "util/text.h"

bool fits_pattern(const char *pattern, const char *name, bool any_case)
{
    if (!strpbrk(pattern, "*?"))
        return !(any_case ? g_ascii_strcasecmp : strcmp)(pattern, name);
    g_autofree char *valid_pattern = g_utf8_make_valid(pattern, -1);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    for (char *at = valid_pattern; any_case && *at; at++)
        *at = g_ascii_tolower(*at);
    for (char *at = valid_name; any_case && *at; at++)
        *at = g_ascii_tolower(*at);
    return g_pattern_match_simple(valid_pattern, valid_name);
}

static bool mark_names(struct test *test, const char *pattern, bool any_case)
{
    bool found = false;
    for (uint32_t at = 0; at < test->field->dictionary_size; at++) {
        const char *name = test->field->dictionary[at].text;
        if (name && (test->filter->is_literal ? !strcmp(pattern, name)
                                              : fits_pattern(pattern, name, any_case)))
            found = test->passes[at] = true;
    }
    return found;
}

static void mark_dictionary(struct test *test)
{
    const struct field *field = test->field;
    test->passes = g_new0(bool, field->dictionary_size + 1UL);
    for (uint32_t at = 0; at < field->dictionary_size && !field->dictionary[at].text; at++)
        test->passes[at] = ranges_contain(test->filter->ranges, field->dictionary[at].number);
    /* Letter case counts only where it tells names apart. */
    for (guint at = 0; at < test->filter->patterns->len; at++)
        if (!mark_names(test, test->filter->patterns->pdata[at], false))
            mark_names(test, test->filter->patterns->pdata[at], true);
}

static bool find_first_time(struct recording *recording, uint64_t *time, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = reader_prepare(
        recording->connection, SQL_ON_TABLES,
        "SELECT (SELECT time_ns FROM raw_sample WHERE time_ns NOT NULL ORDER BY id)", error);
    if (!statement)
        return false;
    if (sqlite3_step(statement) != SQLITE_ROW)
        return reader_fail(recording->connection, SQL_ON_TABLES, error);
    *time = (uint64_t)sqlite3_column_int64(statement, 0);
    return true;
}

static bool prepare_test(struct test *test, struct recording *recording, GError **error)
{
    const struct filter *filter = test->filter;
    const struct field *field = test->field = field_get(recording, filter->attribute, error);
    if (!field)
        return false;
    bool has_numbers = !field->dictionary || (field->dictionary_size && !field->dictionary[0].text);
    if (has_numbers && filter->not_a_number)
        return set_error(error, "%s: expected numbers or ranges, such as 7,0x10-0x20, not '%s'",
                         filter->text, filter->not_a_number);
    if (!has_numbers && field->dictionary_size && !filter->patterns->len)
        return set_error(error,
                         "%s: that key has names, not numbers; test it with = or !=", filter->text);
    if (field->dictionary)
        mark_dictionary(test);
    return !filter->from_start || find_first_time(recording, &test->origin, error);
}

bool matcher_init(struct matcher *matcher, struct recording *recording,
                  const struct selection *selection, GError **error)
{
    size_t count = selection->filters->len, front = 0, back = count;
    *matcher = (struct matcher){.tests = g_new0(struct test, count), .count = count};
    for (size_t at = 0; at < count; at++) {
        const struct filter *filter = selection->filters->pdata[at];
        bool narrows = filter->narrows_total || selection->percentage == PERCENTAGE_RELATIVE;
        struct test *test = &matcher->tests[narrows ? front++ : --back];
        *test = (struct test){.filter = filter, .narrows_total = narrows};
        if (!prepare_test(test, recording, error))
            return false;
        matcher->inputs |= test->field->inputs;
    }
    return true;
}

void matcher_deinit(struct matcher *matcher)
{
    for (size_t at = 0; at < matcher->count; at++)
        g_free(matcher->tests[at].passes);
    g_free(matcher->tests);
}

/* People type `account` for `struct account`, and `bank.c` for its path. May return NULL. */
static char *suggest_names(const char *typed, const char **names, uint32_t count)
{
    enum {
        FEW_NAMES = 8,
        MOST_HOLDERS = 3,
    };
    if (count <= FEW_NAMES)
        return g_strjoinv(", ", (char **)names);
    const char *holders[MOST_HOLDERS + 1] = {0};
    for (uint32_t at = 0, found = 0; at < count && found < MOST_HOLDERS; at++)
        if (names[at] && strstr(names[at], typed))
            holders[found++] = names[at];
    return *holders ? g_strjoinv(", ", (char **)holders) : text_near_matches(typed, names);
}

static bool names_something(const struct field *field, const char *pattern)
{
    for (uint32_t at = 0; at < field->dictionary_size; at++)
        if (field->dictionary[at].text && fits_pattern(pattern, field->dictionary[at].text, true))
            return true;
    return false;
}

static void explain_miss(const struct test *test, const char *pattern, GString *out)
{
    const struct field *field = test->field;
    g_autofree const char **names = g_new0(const char *, field->dictionary_size + 1UL);
    for (uint32_t name = 0; name < field->dictionary_size; name++)
        names[name] = field->dictionary[name].text;
    g_autofree char *near = suggest_names(pattern, names, field->dictionary_size);
    g_string_append(out, out->len ? ". " : "");
    if (test->filter->patterns->len > 2)
        g_string_append_printf(out, "'%s' in ", pattern);
    g_string_append_printf(out, "%s matches no name; %s%s", test->filter->text,
                           near ? "the recording has " : "* stands for any text", near ?: "");
}

char *matcher_explain_miss(const struct matcher *matcher)
{
    GString *text = g_string_new(NULL);
    for (const struct test *test = matcher->tests; test < matcher->tests + matcher->count; test++) {
        const struct field *field = test->field;
        const GPtrArray *patterns = test->filter->patterns;
        /* The last pattern is the whole list, which may be one name with commas. */
        if (!field->dictionary_size || !field->dictionary[0].text || !patterns->len ||
            names_something(field, patterns->pdata[patterns->len - 1]))
            continue;
        for (guint at = 0; at + 1 < patterns->len; at++)
            if (!stands_for_null(patterns->pdata[at]) &&
                !names_something(field, patterns->pdata[at]))
                explain_miss(test, patterns->pdata[at], text);
    }
    return g_string_free(text, !text->len);
}
