#include "analyze/engine/cell.h"

#include <float.h>
#include <math.h>
#include <string.h>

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
        /*
         * Adding `unit` keeps the fraction's leading zeros; its digit 1 is then overwritten by the
         * point.
         */
        append_integer(out, unit + rounded % unit);
        out->str[out->len - 1 - (size_t)decimals] = '.';
    }
    return true;
}

/* memrep never calls setlocale, so the decimal mark is always a point. */
void cell_append_number(GString *out, struct cell cell)
{
    if (cell.kind == CELL_INTEGER)
        append_integer(out, cell.integer);
    else if (cell.decimals == ALL_DECIMALS)
        g_string_append_printf(out, "%.*g", DBL_DIG, cell.real);
    else if (!append_plain_real(out, cell.real, cell.decimals))
        g_string_append_printf(out, "%.*f", cell.decimals, cell.real);
}

void cell_append(GString *out, struct cell cell)
{
    if (cell.kind < CELL_INTEGER)
        g_string_append(out, cell.text ?: "N/A");
    else
        cell_append_number(out, cell);
}
