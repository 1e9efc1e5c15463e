#include "record/pipeline/tracepoints/format.h"

#include <event-parse.h>
#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_FORMAT = 1 << 16,
    /* Larger unsigned numbers are mostly addresses or masks. */
    LARGEST_IN_DECIMAL = INT32_MAX,
};

#define WORD "(?!__attribute__)[A-Za-z_][A-Za-z0-9_]{0,63}"
#define DECLARATION "(?:" WORD "[ *]{1,8}){1,8}(?:" WORD "\\[\\] )?" WORD
#define NUMBER "[0-9]{1,5}"
/* Its groups: the declaration, an array's length if a plain number, other bounds, the rest. */
#define FIELD_LINE                                                     \
    "^\\tfield:(" DECLARATION ")(?:(\\[" NUMBER "\\])|(\\[[^;]*\\]))?" \
    "(;\\toffset:" NUMBER ";\\tsize:" NUMBER ";\\tsigned:[01];)$"

uint64_t trace_format_id(const char *text)
{
    const char *line = strstr(text, "\nID: ");
    return line ? g_ascii_strtoull(line + strlen("\nID: "), NULL, 10) : 0;
}

/*
 * Each field is parsed separately, so that one which the library rejects does not lose the others.
 */
static void add_field(struct trace_format *format, const GMatchInfo *match)
{
    g_autofree char *bounds = g_match_info_fetch(match, 3);
    g_autofree char *line =
        g_match_info_expand_references(match, *bounds ? "\\1[]\\4" : "\\1\\2\\4", NULL);
    g_autofree char *text = g_strdup_printf(
        "name: field\nID: %u\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        "\tfield:%s\n\nprint fmt: \"\"\n",
        format->fields->len, line);
    struct tep_event *event = NULL;
    if (tep_parse_format(format->library, &event, text, strlen(text), "memrec") || !event)
        return;
    struct tep_format_field *field = event->format.fields;
    if (field && field->name && !g_str_has_prefix(field->name, "common_"))
        g_ptr_array_add(format->fields, field);
}

struct trace_format *trace_format_create(const struct tracepoint *tracepoint)
{
    const char *text = tracepoint->format;
    if (!text || !g_str_has_prefix(text, "name: ") || strlen(text) > LONGEST_FORMAT)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", MOST_TRACE_FIELDS);
    g_autoptr(GRegex) field_line =
        g_regex_new(FIELD_LINE, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);

    struct trace_format *format = g_new0(struct trace_format, 1);
    format->name = g_strdup(lines[0] + strlen("name: "));
    format->fields = g_ptr_array_new();
    format->texts = g_string_chunk_new(256);
    format->library = tep_alloc();
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(format->library, sizeof(uint64_t));
    tep_set_file_bigendian(format->library, tep_is_bigendian() != tracepoint->swapped);
    for (GStrv line = lines; *line; line++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(field_line, *line, 0, &match))
            add_field(format, match);
    }
    return format;
}

void trace_format_destroy(struct trace_format *format)
{
    if (!format)
        return;
    tep_free(format->library);
    g_string_chunk_free(format->texts);
    g_ptr_array_unref(format->fields);
    g_free(format->name);
    g_free(format);
}

const char *trace_format_field_name(const struct trace_format *format, guint index)
{
    return ((const struct tep_format_field *)format->fields->pdata[index])->name;
}

struct field_span {
    uint32_t offset;
    uint32_t size;
};

static bool is_number_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint64_t read_number(const struct trace_format *format, const uint8_t *bytes, uint32_t size,
                            bool is_signed)
{
    uint64_t aligned = 0;
    memcpy(&aligned, bytes, size);
    uint64_t number = tep_read_number(format->library, &aligned, (int)size);
    unsigned spare = 64 - 8 * size;
    return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare) : number;
}

static bool locate(const struct trace_format *format, const struct tep_format_field *field,
                   const uint8_t *raw, uint32_t size, struct field_span *span)
{
    *span = (struct field_span){(uint32_t)field->offset, (uint32_t)field->size};
    if (span->offset + span->size > size)
        return false;
    if (!span->size) {
        span->size = size - span->offset;
    } else if (field->flags & TEP_FIELD_IS_DYNAMIC && span->size == sizeof(uint32_t)) {
        uint32_t word = (uint32_t)read_number(format, raw + span->offset, span->size, false);
        uint32_t base = g_str_has_prefix(field->type, "__rel_loc") ? span->offset + span->size : 0;
        *span = (struct field_span){base + (word & UINT16_MAX), word >> 16};
    }
    return span->offset + span->size <= size;
}

static void append_number(GString *text, uint64_t number, bool is_signed)
{
    char digits[24], *at = digits + sizeof(digits);
    bool is_negative = is_signed && (int64_t)number < 0;
    unsigned base = !is_signed && number > LARGEST_IN_DECIMAL ? 16 : 10;

    /* By hand: printf would take most of the time of a hit. */
    number = is_negative ? -number : number;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    g_string_append(text, is_negative ? "-" : base == 16 ? "0x" : "");
    g_string_append_len(text, at, digits + sizeof(digits) - at);
}

/* Arrays of bytes are blobs. Those of wider numbers are lists, which need no byte order. */
static struct sql_value decode_array(struct trace_format *format,
                                     const struct tep_format_field *field, const uint8_t *bytes,
                                     uint32_t size, GString *text)
{
    uint32_t each =
        field->arraylen > 0 && size % field->arraylen == 0 && !(field->flags & TEP_FIELD_IS_DYNAMIC)
            ? size / field->arraylen
            : field->elementsize;
    if (!(field->flags & TEP_FIELD_IS_ARRAY) || each < 2 || !is_number_size(each)) {
        for (uint32_t at = 0; at < size; at++)
            g_string_append_printf(text, "%02x", bytes[at]);
        return sql_blob(bytes, size);
    }
    size_t start = text->len;
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    for (uint32_t at = 0; at + each <= size; at += each) {
        g_string_append(text, at ? "," : "");
        append_number(text, read_number(format, bytes + at, each, is_signed), is_signed);
    }
    return sql_text(g_string_chunk_insert(format->texts, text->str + start));
}

/* The library takes arrays of u8, such as network addresses, for strings too. */
static bool is_text(const struct tep_format_field *field)
{
    return (field->flags & TEP_FIELD_IS_ARRAY || !field->size) && strstr(field->type, "char") &&
           !strstr(field->type, "unsigned") && !strchr(field->type, '*');
}

static struct sql_value decode_field(struct trace_format *format,
                                     const struct tep_format_field *field, const uint8_t *bytes,
                                     uint32_t size, GString *text)
{
    if (is_text(field)) {
        const char *string = g_string_chunk_insert_len(format->texts, (const char *)bytes,
                                                       (gssize)strnlen((const char *)bytes, size));
        g_string_append(text, string);
        return sql_text(string);
    }
    if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || !is_number_size(size))
        return decode_array(format, field, bytes, size, text);
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    uint64_t number = read_number(format, bytes, size, is_signed);
    append_number(text, number, is_signed);
    return sql_int(number);
}

void trace_format_decode(struct trace_format *format, const uint8_t *raw, uint32_t size,
                         struct sql_value *values, GString *text)
{
    /* Fields do not overlap, so a hit cannot give more bytes than it has. */
    uint32_t unused = size;
    g_string_chunk_clear(format->texts);
    for (guint at = 0; at < format->fields->len; at++) {
        const struct tep_format_field *field = format->fields->pdata[at];
        struct field_span span;
        values[at] = sql_text(NULL);
        if (!raw || !locate(format, field, raw, size, &span) || span.size > unused)
            continue;
        unused -= span.size;
        g_string_append(text, text->len ? " " : "");
        g_string_append_c(g_string_append(text, field->name), '=');
        values[at] = decode_field(format, field, raw + span.offset, span.size, text);
    }
}
