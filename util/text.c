#include "util/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(gunichar character)
{
    if (!g_unichar_validate(character))
        return false;
    GUnicodeType type = g_unichar_type(character);
    /* Format characters include the ones that reverse the direction of the text after them. */
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_printable(GString *out, const char *text)
{
    while (*text) {
        const char *plain = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        g_string_append_len(out, plain, text - plain);
        if (!*text)
            break;
        if (is_printable(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(out, text, next - text);
            text = next;
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void text_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, message);
    fprintf(stderr, "%s: %s\n", g_get_prgname(), line->str);
}

GStrv text_split_list(const char *list)
{
    GStrv items = g_strsplit(list, ",", -1);
    size_t kept = 0;
    for (size_t at = 0; items[at]; at++) {
        if (*g_strstrip(items[at]))
            items[kept++] = items[at];
        else
            g_free(items[at]);
    }
    items[kept] = NULL;
    return items;
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t length = strlen(to);
    g_autofree size_t *row = g_new0(size_t, length + 1);
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            size_t replaced =
                diagonal + (g_ascii_tolower(*from) != g_ascii_tolower(to[column - 1]));
            diagonal = row[column];
            row[column] = MIN(replaced, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[length];
}

char *text_near_matches(const char *typed, const char *const *names)
{
    enum {
        MOST_MATCHES = 5
    };
    g_autoptr(GPtrArray) nearest = g_ptr_array_new();
    size_t least = 1 + strlen(typed) / 4;

    for (; *names; names++) {
        size_t distance = edit_distance(typed, *names);
        if (distance < least)
            g_ptr_array_set_size(nearest, 0);
        least = MIN(least, distance);
        if (distance == least && nearest->len < MOST_MATCHES &&
            !g_ptr_array_find_with_equal_func(nearest, *names, g_str_equal, NULL))
            g_ptr_array_add(nearest, (char *)*names);
    }
    if (!nearest->len)
        return NULL;
    g_ptr_array_add(nearest, NULL);
    return g_strjoinv(", ", (char **)nearest->pdata);
}

char *text_read_file(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);

    char *contents = NULL;
    return g_file_get_contents(path, &contents, NULL, NULL) ? g_strstrip(contents) : NULL;
}

char *text_shell_word(const char *word)
{
    bool plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_")];
    return plain ? g_strdup(word) : g_shell_quote(word);
}

int text_compare_pointed(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

bool text_matches(const char *pattern, const char *text)
{
    g_autofree char *valid_pattern = g_utf8_make_valid(pattern, -1);
    g_autofree char *valid_text = g_utf8_make_valid(text, -1);
    return g_pattern_match_simple(valid_pattern, valid_text);
}

size_t display_width(const char *text, size_t length)
{
    size_t width = 0;
    while (width < length && !(text[width] & 0x80))
        width++;
    for (const char *at = text + width; at < text + length; at = g_utf8_next_char(at)) {
        gunichar character = *at & 0x80 ? g_utf8_get_char(at) : ' ';
        width += character == ' '                   ? 1
                 : g_unichar_iszerowidth(character) ? 0
                                                    : 1 + g_unichar_iswide(character);
    }
    return width;
}
