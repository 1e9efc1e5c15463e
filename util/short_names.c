#include "util/short_names.h"

#include "util/text.h"

enum {
    MOST_DEPTH_KEPT = 3,
    /* Of a name that looks like others: the stretches shown, and what precedes each difference. */
    MOST_STRETCHES = 3,
    FEWEST_IN_A_STRETCH = 8,
};

static size_t width_of(const char *text)
{
    return display_width(text, strlen(text));
}

/* The end of the longest start of `text` that fits `width`. */
static const char *end_of_head(const char *text, size_t width)
{
    for (size_t used = 0; *text && (used += display_width(text, 1)) <= width;)
        text = g_utf8_next_char(text);
    return text;
}

/* The start of the longest stretch up to `end` that fits `width`. */
static const char *start_of_tail(const char *text, const char *end, size_t width)
{
    for (size_t used = 0; end > text && (used += display_width(g_utf8_prev_char(end), 1)) <= width;)
        end = g_utf8_prev_char(end);
    return end;
}

/* Leaves out what lies within more than `kept` angle brackets. */
static char *fold_arguments(const char *name, unsigned kept, const char *ellipsis)
{
    GString *out = g_string_new(NULL);
    unsigned depth = 0;
    for (const char *at = name; *at; at++) {
        bool closes = *at == '>' && depth && at[-1] != '-';
        depth -= closes;
        if (depth <= kept)
            g_string_append_c(out, *at);
        if (*at == '<' && depth++ == kept)
            g_string_append(out, ellipsis);
    }
    /* operator< and its like open a bracket that nothing closes. */
    return g_string_free(depth ? g_string_assign(out, name) : out, false);
}

static char *shorten(const char *name, size_t width, const char *ellipsis)
{
    g_autofree char *folded = g_strdup(name);
    for (unsigned kept = MOST_DEPTH_KEPT + 1; kept-- && width_of(folded) > width;) {
        g_free(folded);
        folded = fold_arguments(name, kept, ellipsis);
    }
    if (width_of(folded) <= width)
        return g_steal_pointer(&folded);
    /* The end has a function's own name, a field or a line number. */
    size_t room = width - MIN(width, width_of(ellipsis));
    return g_strdup_printf("%.*s%s%s", (int)(end_of_head(folded, room / 3) - folded), folded,
                           ellipsis, start_of_tail(folded, strchr(folded, 0), room - room / 3));
}

/* Keeps the start, the end and, between them, a stretch around each of the rising `places`. */
static char *shorten_around(const char *name, const char *const *places, size_t count, size_t width,
                            const char *ellipsis)
{
    size_t room = width - MIN(width, (count + 1) * width_of(ellipsis));
    size_t side = room / (count + 3), stretch = (room - 2 * side) / count;
    const char *done = end_of_head(name, side);
    GString *out = g_string_new_len(name, done - name);
    for (size_t at = 0; at <= count; at++) {
        const char *start = at < count ? start_of_tail(name, places[at], stretch / 4)
                                       : start_of_tail(name, strchr(name, 0), side);
        if (start > done)
            g_string_append(out, ellipsis);
        start = MAX(start, done);
        done = end_of_head(start, at < count ? stretch : side);
        g_string_append_len(out, start, done - start);
    }
    return g_string_free(out, false);
}

static size_t common_length(const char *left, const char *right)
{
    size_t length = 0;
    while (left[length] && left[length] == right[length])
        length++;
    while (length && (left[length] & 0xc0) == 0x80)
        length--;
    return length;
}

/* Gives the last `most` of the places at which `name` parts from `others`, and their number. */
static size_t find_differences(const char *name, const GPtrArray *others, size_t most,
                               const char **places)
{
    size_t length = strlen(name), count = 0;
    g_autofree bool *parts = g_new0(bool, length + 1);
    for (guint at = 0; at < others->len; at++) {
        const char *other = others->pdata[at];
        size_t common = common_length(name, other);
        parts[common] |= name[common] || other[common];
    }
    for (size_t at = 0; at <= length; at++) {
        if (parts[at] && count == most)
            memmove(places, places + 1, --count * sizeof(*places));
        if (parts[at])
            places[count++] = name + at;
    }
    return count;
}

GPtrArray *names_shorten(const GPtrArray *names, size_t width, const char *ellipsis)
{
    g_autoptr(GPtrArray) whole = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *shown = g_ptr_array_new_with_free_func(g_free);
    /* By short form: the whole names that have it. */
    g_autoptr(GHashTable) alike =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint at = 0; at < names->len; at++) {
        GString *printable = g_string_new(NULL);
        text_append_printable(printable, names->pdata[at]);
        g_ptr_array_add(whole, g_string_free(printable, false));
        g_ptr_array_add(shown, shorten(whole->pdata[at], width, ellipsis));
        if (!g_hash_table_contains(alike, shown->pdata[at]))
            g_hash_table_insert(alike, g_strdup(shown->pdata[at]), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(alike, shown->pdata[at]), whole->pdata[at]);
    }
    for (guint at = 0; at < names->len; at++) {
        const char *name = whole->pdata[at];
        if (width_of(name) <= width)
            continue;
        const char *places[MOST_STRETCHES];
        size_t count =
            find_differences(name, g_hash_table_lookup(alike, shown->pdata[at]),
                             CLAMP(width / 2 / FEWEST_IN_A_STRETCH, 1, MOST_STRETCHES), places);
        if (count) {
            g_free(shown->pdata[at]);
            shown->pdata[at] = shorten_around(name, places, count, width, ellipsis);
        }
    }
    return shown;
}

char *name_shorten(const char *name, size_t width)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, name);
    return shorten(printable->str, width, "...");
}
