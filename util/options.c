#include "util/options.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/numbers.h"
#include "util/text.h"

enum {
    FIRST_LONG_CODE = 256,
    HELP_COLUMN = 30,
    LONGEST_RANGE = 1 << 16,
};

bool option_set_flag(void *field, const char *value G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    *(bool *)field = true;
    return true;
}

bool option_set_text(void *field, const char *value, GError **error)
{
    if (!*value)
        return set_error(error, "the value is empty");
    *(const char **)field = value;
    return true;
}

bool option_set_positive(void *field, const char *value, GError **error)
{
    g_autofree char *digits = g_strstrip(g_ascii_strdown(value, -1));
    char *unit = digits + strspn(digits, "0123456789");
    uint64_t factor = !strcmp(unit, "k")   ? 1000
                      : !strcmp(unit, "m") ? 1000000
                      : !strcmp(unit, "g") ? 1000000000
                                           : 1;
    if (factor > 1)
        *unit = '\0';
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 1, INT64_MAX / factor, &number, NULL))
        return set_error(error, "expected a whole number above 0, not '%s'", value);
    *(uint64_t *)field = number * factor;
    return true;
}

static bool parse_range(const char *text, guint64 *first, guint64 *last)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, INT32_MAX, first, NULL) &&
           g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] ? 1 : 0]), 10, *first,
                                      MIN(*first + LONGEST_RANGE, INT32_MAX), last, NULL);
}

bool option_check_digit_groups(const char *list, GError **error)
{
    return !g_regex_match_simple("^[\\d\\s,-]*\\d,0\\d\\d(?!\\d)", list, G_REGEX_RAW, 0) ||
           set_error(
               error,
               "a comma separates the items of a list, so write '%s' without one between thousands",
               list);
}

bool option_set_ranges(void *field, const char *value, GError **error)
{
    if (!option_check_digit_groups(value, error))
        return false;
    GArray **numbers = field;
    /* White space separates too, so that the output of pidof and pgrep can be passed as it is. */
    g_autoptr(GRegex) gap = g_regex_new("(?<=\\d)\\s+(?=\\d)", 0, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autofree char *list = g_regex_replace_literal(gap, valid, -1, 0, ",", 0, NULL);
    g_auto(GStrv) items = text_split_list(list);

    if (!items[0])
        return set_error(error, "the list is empty; give numbers, such as 0,2-5");
    if (!*numbers)
        *numbers = numbers_new();
    for (GStrv item = items; *item; item++) {
        guint64 first = 0, last = 0;
        if (!parse_range(*item, &first, &last))
            return set_error(error, "expected numbers or ranges, such as 0,2-5, not '%s'", *item);
        for (uint32_t number = (uint32_t)first; number <= last; number++)
            g_array_append_val(*numbers, number);
    }
    numbers_sort_unique(*numbers);
    return true;
}

int option_choose(const char *value, const char *const *choices, GError **error)
{
    g_autofree char *word = g_strstrip(g_strdup(value));
    for (int at = 0; choices[at]; at++)
        if (!g_ascii_strcasecmp(word, choices[at]))
            return at;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    set_error(error, "unknown value '%s'; choose from %s", value, list);
    return -1;
}

struct known_option {
    const struct option_spec *spec;
    void *field;
    const char *given; /* Its latest value. */
};

/* The groups' options, in the forms that getopt_long takes. */
struct getopt_tables {
    GString *letters;
    GArray *longs; /* struct option */
    GArray *known; /* struct known_option, in step with `longs` */
};

static void add_spec(struct getopt_tables *tables, const struct option_spec *spec, void *settings)
{
    int takes = !spec->value            ? no_argument
                : spec->value[0] == '[' ? optional_argument
                                        : required_argument;
    int code = spec->letter ? spec->letter : FIRST_LONG_CODE + (int)tables->longs->len;
    struct option long_form = {spec->name, takes, NULL, code};
    struct known_option known = {spec, (char *)settings + spec->offset, NULL};

    g_array_append_val(tables->longs, long_form);
    g_array_append_val(tables->known, known);
    if (spec->letter)
        g_string_append_printf(tables->letters, "%c%.*s", spec->letter, takes, "::");
}

static struct known_option *find_option(const struct getopt_tables *tables, int code)
{
    for (guint at = 0; at < tables->longs->len; at++)
        if (g_array_index(tables->longs, struct option, at).val == code)
            return &g_array_index(tables->known, struct known_option, at);
    return NULL;
}

static bool refuse_unknown(const struct getopt_tables *tables, const char *word, GError **error)
{
    g_autofree char *typed = g_strndup(word + 2, strcspn(word + 2, "="));
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GString) longer = g_string_new(NULL);

    for (guint at = 0; at < tables->longs->len; at++) {
        const char *name = g_array_index(tables->longs, struct option, at).name;
        g_ptr_array_add(names, (char *)name);
        if (g_str_has_prefix(name, typed))
            g_string_append_printf(longer, " --%s", name);
    }
    g_ptr_array_add(names, NULL);
    if (longer->len)
        return set_error(error, "--%s is ambiguous; write one of%s", typed, longer->str);
    g_autofree char *near = text_near_matches(typed, (const char *const *)names->pdata);
    if (near)
        return set_error(error, "unknown option --%s; did you mean --%s?", typed, near);
    return set_error(error, "unknown option --%s; %s --help lists the options", typed,
                     g_get_prgname());
}

/* The length of the name of an option's value. */
static int value_length(const struct option_spec *spec)
{
    return (int)strlen(spec->value) -
           (g_str_has_suffix(spec->value, REPEATABLE("")) ? (int)strlen(REPEATABLE("")) : 0);
}

static bool refuse(const struct getopt_tables *tables, int code, const char *word, GError **error)
{
    const struct known_option *known = optopt ? find_option(tables, optopt) : NULL;
    if (known && code == ':')
        return set_error(error, "--%s needs a value: %.*s", known->spec->name,
                         value_length(known->spec), known->spec->value);
    if (known)
        return set_error(error, "--%s takes no value", known->spec->name);
    if (optopt)
        return set_error(error, "unknown option -%c; %s --help lists the options", optopt,
                         g_get_prgname());
    return refuse_unknown(tables, word, error);
}

static bool is_repeatable(const struct option_spec *spec)
{
    return spec->set == option_set_ranges || g_str_has_suffix(spec->value, REPEATABLE(""));
}

static bool apply(struct known_option *option, const char *value, GError **error)
{
    if (value && option->given && !is_repeatable(option->spec) &&
        !g_str_equal(value, option->given))
        return set_error(error, "given twice, as '%s' and '%s'; leave one out", option->given,
                         value);
    option->given = value ?: option->given;
    return option->spec->set(option->field, value, error);
}

static int parse(const struct option_group *groups, int argc, char **argv, word_taker *take,
                 void *context, GError **error)
{
    g_autoptr(GString) letters = g_string_new(take ? "-:" : "+:");
    g_autoptr(GArray) longs = g_array_new(true, true, sizeof(struct option));
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(struct known_option));
    struct getopt_tables tables = {letters, longs, known};

    for (; groups->specs; groups++)
        for (const struct option_spec *spec = groups->specs; spec->name; spec++)
            add_spec(&tables, spec, groups->settings);

    optind = 0;
    for (;;) {
        int code = getopt_long(argc, argv, letters->str, (struct option *)longs->data, NULL);
        if (code == -1)
            return optind;
        if (code == 1 && take) {
            if (!take(context, argv[optind - 2], optarg, error))
                return -1;
            continue;
        }
        struct known_option *option = find_option(&tables, code);
        if (!option) {
            refuse(&tables, code, argv[optind - 1], error);
            return -1;
        }
        if (!apply(option, optarg, error)) {
            g_prefix_error(error, "--%s: ", option->spec->name);
            return -1;
        }
    }
}

int options_parse(const struct option_group *groups, int argc, char **argv, GError **error)
{
    return parse(groups, argc, argv, NULL, NULL, error);
}

bool options_parse_mixed(const struct option_group *groups, int argc, char **argv, word_taker *take,
                         void *context, GError **error)
{
    int next = parse(groups, argc, argv, take, context, error);
    for (; next >= 0 && next < argc; next++) /* Those after "--". */
        if (!take(context, "--", argv[next], error))
            return false;
    return next >= 0;
}

void options_spell_texts(struct option_group group, GPtrArray *words)
{
    for (const struct option_spec *spec = group.specs; spec->name; spec++) {
        bool is_text = spec->set == option_set_text || spec->set == option_set_file ||
                       spec->set == option_set_directory;
        const char *text = is_text ? G_STRUCT_MEMBER(char *, group.settings, spec->offset) : NULL;
        if (text)
            g_ptr_array_add(words, g_strdup_printf("--%s=%s", spec->name, text));
    }
}

static void print_spec(const struct option_spec *spec, FILE *out)
{
    int width = spec->letter ? fprintf(out, "  -%c, --%s", spec->letter, spec->name)
                             : fprintf(out, "      --%s", spec->name);
    if (spec->value && spec->value[0] == '[')
        width += fprintf(out, "[=%.*s", value_length(spec) - 1, spec->value + 1);
    else if (spec->value)
        width += fprintf(out, " %.*s", value_length(spec), spec->value);
    if (width > HELP_COLUMN - 2) {
        fputc('\n', out);
        width = 0;
    }
    g_auto(GStrv) lines = g_strsplit(spec->help, "\n", -1);
    for (GStrv line = lines; *line; line++, width = 0)
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", *line);
}

void options_print_help(const struct option_group *groups, FILE *out)
{
    for (; groups->specs; groups++) {
        if (groups->title)
            fprintf(out, "\n%s:\n", groups->title);
        for (const struct option_spec *spec = groups->specs; spec->name; spec++)
            if (spec->help)
                print_spec(spec, out);
    }
}

static bool set_existing(void *field, const char *value, bool is_directory, GError **error)
{
    struct stat status;
    if (stat(value, &status))
        return set_error(error, "cannot read %s: %s", value, g_strerror(errno));
    if (S_ISDIR(status.st_mode) != is_directory)
        return set_error(error, "%s is %sa directory", value, is_directory ? "not " : "");
    return option_set_text(field, value, error);
}

bool option_set_file(void *field, const char *value, GError **error)
{
    return set_existing(field, value, false, error);
}

bool option_set_directory(void *field, const char *value, GError **error)
{
    return set_existing(field, value, true, error);
}
