#include "analyze/output/html/values.h"

#include <inttypes.h>
#include <math.h>

#include "util/text.h"

enum {
    LONGEST_NAME = 400,
    LONGEST_LINE = 1000,
};

static json_t *value_text(const char *text, size_t longest)
{
    if (!text)
        return json_null();
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    if (printable->len > longest) {
        const char *end = g_utf8_find_prev_char(printable->str, printable->str + longest);
        g_string_append(g_string_truncate(printable, (size_t)(end - printable->str)), "…");
    }
    return json_string(printable->str);
}

json_t *value_name(const char *name)
{
    return value_text(name, LONGEST_NAME);
}

json_t *value_line(const char *line)
{
    return value_text(line, LONGEST_LINE);
}

json_t *value_number(double number)
{
    if (!isfinite(number))
        return json_null();
    return fabs(number) < 0x1p53 && number == floor(number) ? json_integer((json_int_t)number)
                                                            : json_real(number);
}

json_t *value_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *value_lines(const GPtrArray *lines)
{
    json_t *array = json_array();
    for (guint at = 0; at < lines->len; at++)
        json_array_append_new(array, value_text(lines->pdata[at], LONGEST_LINE));
    return array;
}

json_t *value_notes(const GPtrArray *findings)
{
    json_t *array = json_array();
    for (guint at = 0; at < findings->len; at++) {
        const struct finding *finding = findings->pdata[at];
        g_autofree char *sentence = finding_sentence(finding);
        json_array_append_new(array, json_pack("{sbsoso}", "warning",
                                               finding->severity == SEVERITY_WARNING, "sentence",
                                               value_line(sentence), "details",
                                               value_lines(finding->details)));
    }
    return array;
}
