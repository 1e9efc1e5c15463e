#include "analyze/output/escape.h"

#include <jansson.h>

#include "util/text.h"

static void append_csv_text(GString *out, const char *text)
{
    size_t start = out->len;
    /* A spreadsheet would run text that starts like a formula, also after spaces. */
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        g_string_append_c(out, '\'');
    text_append_printable(out, text);
    /* Some spreadsheets split at semicolons. An empty text is quoted, so that its line is not
     * empty. */
    if (*text && !strpbrk(out->str + start, ",;\""))
        return;
    g_autoptr(GString) inner = g_string_new(out->str + start);
    g_string_replace(inner, "\"", "\"\"", 0);
    g_string_truncate(out, start);
    g_string_append_printf(out, "\"%s\"", inner->str);
}

static int append_json_piece(const char *piece, size_t length, void *out)
{
    g_string_append_len(out, piece, (gssize)length);
    return 0;
}

static void append_word(GString *out, const char *word, bool quoted)
{
    size_t length = strlen(word);
    char *room = text_extend(out, length + (quoted ? 2 : 0));
    memcpy(room + quoted, word, length + 1);
    if (quoted)
        room[0] = room[length + 1] = '"';
}

static bool needs_json_escapes(const char *text)
{
    while (g_ascii_isprint(*text) && *text != '"' && *text != '\\')
        text++;
    return *text;
}

static void append_json_text(GString *out, const char *text)
{
    if (!needs_json_escapes(text)) {
        append_word(out, text, true);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string(valid);
    json_dump_callback(string, append_json_piece, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
}

static void append_text(GString *out, const char *text, const struct output_settings *settings)
{
    if (settings->format == FORMAT_CSV) {
        append_csv_text(out, text);
    } else if (settings->format == FORMAT_JSON) {
        append_json_text(out, text);
    } else if (settings->separator) {
        g_autoptr(GString) printable = g_string_new(NULL);
        text_append_printable(printable, text);
        g_string_replace(printable, settings->separator, ".", 0);
        g_string_append(out, printable->str);
    } else {
        text_append_printable(out, text);
    }
}

void escape_cell(GString *out, struct cell cell, const struct output_settings *settings)
{
    bool table = settings->format == FORMAT_TABLE, json = settings->format == FORMAT_JSON;
    switch (cell.kind) {
    case CELL_NONE:
        append_word(out, json ? "null" : table && cell.text ? cell.text : "N/A", false);
        break;
    case CELL_WORD:
        if (table && settings->separator && strstr(cell.text, settings->separator))
            append_text(out, cell.text, settings);
        else
            append_word(out, cell.text, json);
        break;
    case CELL_TEXT:
        append_text(out, cell.text, settings);
        break;
    case CELL_INTEGER:
    case CELL_REAL:
    case CELL_PERCENT:
        cell_append_number(out, cell);
        if (table && cell.kind == CELL_PERCENT)
            g_string_append_c(out, '%');
        break;
    }
}
