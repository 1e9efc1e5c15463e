#include "analyze/output/spell.h"

#include <float.h>
#include <jansson.h>
#include <math.h>

#include "util/text.h"

static void append_integer(GString *out, int64_t integer)
{
    char digits[20], *end = digits + sizeof(digits), *first = end;
    uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (integer < 0)
        *--first = '-';
    memcpy(text_extend(out, (size_t)(end - first)), first, (size_t)(end - first));
}

/* What "%.*f" gives, in a tenth of its time. False where the rounding is too close to call. */
static bool append_plain_real(GString *out, double real, int decimals)
{
    static const double scales[] = {1, 10, 100};
    if (decimals >= (int)G_N_ELEMENTS(scales) || signbit(real) || !(real < 1e7))
        return false;
    double scaled = real * scales[decimals];
    int64_t rounded = (int64_t)(scaled + 0.5), unit = (int64_t)scales[decimals];
    if (fabs(scaled - (double)rounded) > 0.4999)
        return false;
    append_integer(out, rounded / unit);
    if (decimals) {
        /* The leading 1 keeps the fraction's zeros, and gives way to the point. */
        append_integer(out, unit + rounded % unit);
        out->str[out->len - 1 - (size_t)decimals] = '.';
    }
    return true;
}

/* memrep never calls setlocale, so the decimal mark is always a point. */
static void append_real(GString *out, struct cell cell)
{
    if (cell.decimals == ALL_DECIMALS)
        g_string_append_printf(out, "%.*g", DBL_DIG, cell.real);
    else if (!append_plain_real(out, cell.real, cell.decimals))
        g_string_append_printf(out, "%.*f", cell.decimals, cell.real);
}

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

static void append_json_text(GString *out, const char *text)
{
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

static void append_word(GString *out, const char *word, bool quoted)
{
    size_t length = strlen(word);
    char *room = text_extend(out, length + (quoted ? 2 : 0));
    memcpy(room + quoted, word, length + 1);
    if (quoted)
        room[0] = room[length + 1] = '"';
}

void spell_cell(GString *out, struct cell cell, const struct output_settings *settings)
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
        append_integer(out, cell.integer);
        break;
    case CELL_REAL:
    case CELL_PERCENT:
        append_real(out, cell);
        if (table && cell.kind == CELL_PERCENT)
            g_string_append_c(out, '%');
        break;
    }
}

size_t spelled_width(const char *text, size_t length)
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
