/* Which bytes and lines a stream's accesses use, and the stride that unrolling has hidden. */
#include <stdlib.h>

#include "analyze/model/loops/loops.h"

/* A period of 0 leaves the value as it is. */
static int64_t wrap(int64_t value, int64_t period)
{
    return period ? (value % period + period) % period : value;
}

/* Whether moving every access on by `shift` gives the same accesses again. */
static bool repeats_after(const struct access_code *code, int64_t shift, int64_t stride)
{
    const struct neighbour *end = code->neighbours + code->neighbour_count;
    for (const struct neighbour *one = code->neighbours; one < end; one++) {
        const struct neighbour *other = code->neighbours;
        while (other < end && (other->size != one->size ||
                               wrap(other->distance - one->distance - shift, stride) != 0))
            other++;
        if (other == end)
            return false;
    }
    return true;
}

static int64_t find_element(const struct access_code *code, int64_t stride)
{
    if (code->copies > 1 && stride % code->copies == 0)
        return stride / code->copies;
    for (int64_t copies = code->neighbour_count; stride && copies > 1; copies--)
        if (stride % copies == 0 && repeats_after(code, stride / copies, llabs(stride)))
            return stride / copies;
    return stride;
}

struct stream_layout access_layout(const struct access_code *code, int64_t stride, uint64_t address,
                                   uint32_t line_size)
{
    struct stream_layout layout = {.element = find_element(code, stride)};
    int64_t element = llabs(layout.element);
    g_autoptr(GHashTable) bytes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    for (uint32_t at = 0; at < code->neighbour_count; at++) {
        const struct neighbour *neighbour = &code->neighbours[at];
        for (uint32_t byte = 0; byte < MIN(neighbour->size, line_size); byte++) {
            /* The nearest copy of the byte to the access itself. */
            int64_t distance =
                wrap((int64_t)neighbour->distance + byte + element / 2, element) - element / 2;
            g_hash_table_add(bytes, GSIZE_TO_POINTER(distance));
            g_hash_table_add(lines, GSIZE_TO_POINTER((address + distance) / line_size));
        }
    }
    layout.used_bytes = g_hash_table_size(bytes);
    layout.lines = g_hash_table_size(lines);
    if (element)
        layout.lines = MIN(layout.lines, (double)element / line_size);
    return layout;
}
