#include "analyze/engine/labels.h"

#include <inttypes.h>

enum {
    ADDRESS_DIGITS = 16
};

struct cell label_plain(struct datum datum)
{
    if (!datum.known)
        return cell_none();
    return datum.text ? cell_text(datum.text) : cell_integer(datum.number);
}

/* A report by address writes millions of these, and printf would take most of its time. */
static void append_hex(GString *text, uint64_t number, int least_digits)
{
    char digits[2 + ADDRESS_DIGITS], *end = digits + sizeof(digits), *first = end;
    for (; number || least_digits > 0; number >>= 4, least_digits--)
        *--first = "0123456789abcdef"[number % 16];
    *--first = 'x';
    *--first = '0';
    g_string_append_len(text, first, end - first);
}

static struct cell word(const struct label *label)
{
    return (struct cell){CELL_WORD, .text = label->scratch->str};
}

static char mode_letter(struct datum mode)
{
    static const char letters[] = {
        [MODE_UNKNOWN] = 'H',    [MODE_KERNEL] = 'k',       [MODE_USER] = '.',
        [MODE_HYPERVISOR] = 'H', [MODE_GUEST_KERNEL] = 'g', [MODE_GUEST_USER] = 'u'};
    return letters[mode.number < sizeof(letters) ? mode.number : MODE_UNKNOWN];
}

/* A name, with `offset` if that is known, or else the address. */
static struct cell place(const struct label *label, char letter, struct datum name,
                         struct datum offset, struct datum address)
{
    if (!name.text && !address.known)
        return cell_none();
    if (label->as_perf)
        g_string_append_printf(label->scratch, "[%c] ", letter);
    if (!name.text) {
        append_hex(label->scratch, address.number, ADDRESS_DIGITS);
        return word(label);
    }
    g_string_append(label->scratch, name.text);
    if (offset.known) {
        g_string_append_c(label->scratch, '+');
        append_hex(label->scratch, offset.number, 1);
    }
    return cell_text(label->scratch->str);
}

static const struct datum nothing = {0};

struct cell label_object(const struct datum *parts, const struct label *label G_GNUC_UNUSED)
{
    return parts[0].known ? label_plain(parts[0]) : (struct cell){CELL_NONE, .text = "[unknown]"};
}

struct cell label_hex(const struct datum *parts, const struct label *label)
{
    if (!parts[0].known || parts[0].text)
        return label_plain(parts[0]);
    append_hex(label->scratch, parts[0].number, 1);
    return word(label);
}

struct cell label_cpu(const struct datum *parts, const struct label *label)
{
    if (!parts[0].known || !label->as_perf)
        return label_plain(parts[0]);
    g_string_printf(label->scratch, "%03" PRId64, (int64_t)parts[0].number);
    return word(label);
}

struct cell label_seconds(const struct datum *parts, const struct label *label G_GNUC_UNUSED)
{
    if (!parts[0].known)
        return cell_none();
    return cell_real(CELL_REAL, parts[0].number % 1000 ? 9 : 6, (double)parts[0].number / 1e9);
}

struct cell label_page_size(const struct datum *parts, const struct label *label)
{
    if (!parts[0].number || !label->as_perf)
        return label_plain(parts[0]);
    const char *unit = "BKMG";
    uint64_t size = parts[0].number;
    for (; size % 1024 == 0 && unit[1]; size /= 1024)
        unit++;
    g_string_printf(label->scratch, "%" PRIu64 "%c", size, *unit);
    return word(label);
}

struct cell label_thread(const struct datum *parts, const struct label *label)
{
    if (!parts[0].known)
        return cell_none();
    g_string_printf(label->scratch, "%*" PRId64 ":%s", label->as_perf ? 7 : 0,
                    (int64_t)parts[0].number, parts[1].text ?: "");
    return cell_text(label->scratch->str);
}

struct cell label_symbol(const struct datum *parts, const struct label *label)
{
    return place(label, mode_letter(parts[2]), parts[0], nothing, parts[1]);
}

struct cell label_symbol_offset(const struct datum *parts, const struct label *label)
{
    return place(label, mode_letter(parts[2]), parts[0], parts[1], parts[1]);
}

struct cell label_code_address(const struct datum *parts, const struct label *label)
{
    return place(label, mode_letter(parts[2]), parts[1], nothing, parts[0]);
}

struct cell label_data_address(const struct datum *parts, const struct label *label)
{
    return place(label, parts[1].number == 'k' ? 'k' : '.', parts[2], parts[3], parts[0]);
}

struct cell label_cache_line(const struct datum *parts, const struct label *label)
{
    return place(label, (char)parts[1].number, parts[2], parts[3], parts[0]);
}

struct cell label_phys_address(const struct datum *parts, const struct label *label)
{
    return place(label, parts[0].known && parts[1].number == 'k' ? 'k' : '.', nothing, nothing,
                 parts[0]);
}

struct cell label_type(const struct datum *parts, const struct label *label G_GNUC_UNUSED)
{
    return parts[0].text ? cell_text(parts[0].text) : (struct cell){CELL_NONE, .text = "(unknown)"};
}

struct cell label_type_offset(const struct datum *parts, const struct label *label)
{
    if (!parts[0].text || !parts[1].known)
        return label_type(parts, label);
    g_string_printf(label->scratch, "%s +%#" PRIx64 " (%s)", parts[0].text, parts[1].number,
                    parts[2].text ?: "no field");
    return cell_text(label->scratch->str);
}

struct cell label_type_line(const struct datum *parts, const struct label *label)
{
    if (!parts[0].text || !parts[1].known)
        return label_type(parts, label);
    g_string_printf(label->scratch, "%s: cache-line %" PRIu64, parts[0].text, parts[1].number);
    return cell_text(label->scratch->str);
}
