/*
 * The file of --ranges: lines of START END NAME [TYPE], as a program prints them, a person types
 * them or a spreadsheet saves them. A heading row may name the columns and give them another order.
 */
#include <errno.h>
#include <string.h>

#include "record/symbols/resolve/steps.h"
#include "util/error.h"
#include "util/order.h"

enum range_column {
    START,
    END,
    SIZE,
    NAME,
    TYPE,
    COLUMNS,
};

struct named_range {
    uint64_t start;
    uint64_t last;
    const char *name;
    const char *type;
    unsigned line;
};

struct column_order {
    int positions[COLUMNS]; /* Counting from 1; 0 where the file has no such column. */
    char separator;         /* 0 until a heading row is seen. */
};

static const char QUOTES[] = "\"'";

/* A space stands for any run of blanks. */
static char separator_of_row(const char *line)
{
    const char *after = line + strcspn(line, " \t,;|");
    after += strspn(after, " ");
    return *after && strchr("\t,;|", *after) ? *after : ' ';
}

/* Takes the next field off `*rest`, which becomes NULL after the last. */
static char *next_field(char **rest, char separator)
{
    const char *ends = separator == ' ' ? " \t" : (const char[]){separator, '\0'};
    char *at = *rest + strspn(*rest, separator == '\t' ? " " : " \t"), *field = at, *out = at;
    if (*at && strchr(QUOTES, *at)) {
        for (char quote = *at++; *at && (*at != quote || *++at == quote); at++)
            *out++ = *at;
    }
    while (*at && !strchr(ends, *at))
        *out++ = *at++;
    *rest = *at ? at + 1 : NULL;
    *out = '\0';
    return g_strstrip(field);
}

static void read_heading(char *line, struct column_order *layout)
{
    static const char *const words[COLUMNS][6] = {
        [START] = {"start", "begin", "base", "from", "addr"},
        [END] = {"end", "stop", "to"},
        [SIZE] = {"size", "len", "bytes"},
        [NAME] = {"name", "label", "range"},
        [TYPE] = {"type", "element"},
    };
    const char *mark = strpbrk(line, "\t,;|");
    struct column_order found = {.separator = mark ? *mark : ' '};
    for (int position = 1; line; position++) {
        g_autofree char *title = g_ascii_strdown(next_field(&line, found.separator), -1);
        for (int column = 0; column < COLUMNS; column++)
            for (const char *const *word = words[column]; *word; word++)
                if (g_str_has_prefix(title, *word) && !found.positions[column])
                    found.positions[column] = position;
    }
    if (found.positions[START] && found.positions[NAME] &&
        (found.positions[END] || found.positions[SIZE]))
        *layout = found;
}

static void split_by_heading(char *line, const struct column_order *layout, char **fields)
{
    for (int position = 1; line; position++) {
        bool takes_rest = layout->separator == ' ' && position == layout->positions[TYPE] &&
                          position > layout->positions[NAME] && !strpbrk(line, QUOTES);
        char *field =
            takes_rest ? g_strstrip(g_steal_pointer(&line)) : next_field(&line, layout->separator);
        for (int column = 0; column < COLUMNS; column++)
            if (layout->positions[column] == position && *field)
                fields[column] = field;
    }
}

static char *next_filled_field(char **rest, char separator)
{
    char *field = NULL;
    while (*rest && !*(field = next_field(rest, separator)))
        field = NULL;
    return field;
}

/* Returns whether the addresses are hexadecimal whatever they look like, as in /proc/PID/maps. */
static bool split_in_order(char *line, char **fields)
{
    char separator = separator_of_row(line);
    fields[START] = next_filled_field(&line, separator);
    char *dash = fields[START] ? strchr(fields[START], '-') : NULL;
    char *second = dash ? dash + 1 : next_filled_field(&line, separator);
    if (dash)
        *dash = '\0';
    fields[second && *second == '+' ? SIZE : END] = second;
    fields[NAME] = next_filled_field(&line, separator);
    /* A type may hold spaces and commas. */
    if (line && separator == ' ' && !strpbrk(line, QUOTES))
        fields[TYPE] = *g_strstrip(line) ? line : NULL;
    else
        fields[TYPE] = next_filled_field(&line, separator);
    return dash;
}

static bool has_hex_prefix(const char *text)
{
    return !g_ascii_strncasecmp(text, "0x", 2);
}

static bool is_all_digits(const char *text)
{
    return !text[strspn(text, "0123456789")];
}

static bool parse_address(const char *text, bool is_hex, uint64_t *address, GError **error)
{
    if (!is_hex && *text && is_all_digits(text))
        return set_error(error, "%s could be decimal or hexadecimal; write addresses as 0x...",
                         text);
    guint64 value;
    if (!g_ascii_string_to_unsigned(text + (has_hex_prefix(text) ? 2 : 0), 16, 0, UINT64_MAX,
                                    &value, NULL))
        return set_error(error, "'%s' is not an address; write it as 0x7f12a4000000", text);
    *address = value;
    return true;
}

static bool parse_size(const char *text, uint64_t *size, GError **error)
{
    static const char units[] = "kmgt";
    text += *text == '+';
    char *unit;
    errno = 0;
    *size = g_ascii_strtoull(text, &unit, has_hex_prefix(text) ? 16 : 10);
    unit += strspn(unit, " ");
    const char *power = *unit ? strchr(units, g_ascii_tolower(*unit)) : NULL;
    unsigned shift = power ? 10 * (power - units + 1) : 0;
    unit += power != NULL;
    if (errno || !g_ascii_isdigit(*text) || !*size || *size > UINT64_MAX >> shift ||
        (*unit && g_ascii_strcasecmp(unit, "b") != 0 && g_ascii_strcasecmp(unit, "ib") != 0))
        return set_error(error, "'%s' is not a size; write it as 4096, 0x1000 or 4K", text);
    *size <<= shift;
    return true;
}

static bool parse_range(char *line, const struct column_order *layout, struct named_range *range,
                        GError **error)
{
    char *fields[COLUMNS] = {0};
    bool is_hex = false;
    if (layout->separator)
        split_by_heading(line, layout, fields);
    else
        is_hex = split_in_order(line, fields);
    if (!fields[START] || !(fields[END] || fields[SIZE]) || !fields[NAME])
        return set_error(error, "expected START END NAME [TYPE], or START +SIZE NAME [TYPE]");

    uint64_t end = 0, size = 0;
    if (!parse_address(fields[START], is_hex, &range->start, error))
        return false;
    if (!fields[END]) {
        if (!parse_size(fields[SIZE], &size, error))
            return false;
        end = range->start + size;
    } else if (!parse_address(fields[END], is_hex, &end, NULL) || end <= range->start) {
        return set_error(error, "'%s' is not an address above the start; for a size, write +%s",
                         fields[END], fields[END]);
    }
    range->last = end - 1;
    if (range->last < range->start || (range->start ^ range->last) >> 63)
        return set_error(error, "the range runs past the end of its half of the address space");
    range->name = fields[NAME];
    range->type = fields[TYPE];
    return true;
}

static bool mentions_an_address(const char *line)
{
    return g_regex_match_simple("\\b(0x|[0-9a-f]{8,}\\b)|^\\W*\\d+\\W+\\d+\\W+\\pL", line,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool parse_file(char *text, GArray *ranges, unsigned *number, GError **error)
{
    struct column_order layout = {0};
    bool has_text = false;
    for (char *rest = text; *rest;) {
        char *line = rest, *end = line + strcspn(line, "\r\n");
        rest = end + (g_str_has_prefix(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        struct named_range range = {.line = ++*number};
        line += strspn(line, " ");
        if (!line[strspn(line, " \t,;|\"")] || line[strspn(line, "\t")] == '#')
            continue;
        has_text = true;
        if (!ranges->len && !mentions_an_address(line)) {
            read_heading(line, &layout); /* Or a title. */
            continue;
        }
        if (!parse_range(layout.separator ? line : g_strchug(line), &layout, &range, error))
            return false;
        g_array_append_val(ranges, range);
    }
    return ranges->len || !has_text || layout.separator ||
           set_error(error, "no range so far; expected lines such as 0x1000 0x2000 NAME [TYPE]");
}

static int compare_ranges(const void *left, const void *right)
{
    const struct named_range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static bool store_ranges(struct resolver *resolver, GArray *ranges, unsigned *line, GError **error)
{
    g_array_sort(ranges, compare_ranges);
    resolver_step(resolver, resolver_query(resolver, "DELETE FROM raw_range", NULL, 0));
    for (unsigned i = 0; i < ranges->len; i++) {
        const struct named_range *range = &g_array_index(ranges, struct named_range, i);
        const struct named_range *below = i ? range - 1 : NULL;
        *line = range->line;
        if (!below || below->last < range->start)
            RESOLVER_RUN(resolver,
                         "INSERT INTO raw_range (start, last, name, type) VALUES (?, ?, ?, ?)",
                         sql_int(range->start), sql_int(range->last), sql_text(range->name),
                         sql_text(range->type));
        else if (below->start != range->start || below->last != range->last ||
                 strcmp(below->name, range->name) != 0)
            return set_error(error, "%s overlaps %s of line %u; give each byte one name",
                             range->name, below->name, below->line);
    }
    return true;
}

/* Drops a byte order mark, and makes no-break spaces ordinary ones. */
static char *make_plain(char *text)
{
    char *out = text;
    for (const char *at = text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0); *at; at++) {
        bool is_space = !strncmp(at, "\u00a0", 2);
        *out++ = is_space ? ' ' : *at;
        at += is_space;
    }
    *out = '\0';
    return text;
}

void resolve_ranges(struct resolver *resolver, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct named_range));
    g_autofree char *text = NULL;
    size_t size;
    unsigned line = 0;
    if (!g_file_get_contents(path, &text, &size, &error))
        set_error(&resolver->error, "--ranges: %s", error->message);
    else if (!g_utf8_validate_len(text, size, NULL))
        set_error(&resolver->error, "--ranges: %s is not UTF-8 text; save it as that", path);
    else if ((!parse_file(make_plain(text), ranges, &line, &error) ||
              !store_ranges(resolver, ranges, &line, &error)) &&
             !resolver->error)
        set_error(&resolver->error, "--ranges: %s, line %u: %s", path, line, error->message);
}
