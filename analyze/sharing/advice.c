/* Says which parts of a line belong on separate lines: those that different threads write. */
#include "analyze/sharing/touch.h"

enum {
    MOST_GROUPS = 16,
    MOST_NAMES_IN_A_GROUP = 6,
};

/* Bytes that overlapping accesses join. A set of threads has a bit for each, modulo 64. */
struct piece {
    uint32_t offset;
    uint64_t writers;
    uint64_t users;
    bool shared;
    bool listed;
};

static GArray *find_pieces(const struct contended_line *line, uint64_t line_size)
{
    const struct touch *end = line->touches + line->counts.samples;
    g_autofree struct piece *starts = g_new0(struct piece, line_size);
    g_autofree uint32_t *ends = g_new0(uint32_t, line_size);
    for (const struct touch *touch = line->touches; touch < end; touch++) {
        if (!touch->contended)
            continue;
        uint64_t thread = UINT64_C(1) << touch->thread % 64;
        starts[touch->offset].users |= thread;
        starts[touch->offset].writers |= touch->writes ? thread : 0;
        starts[touch->offset].shared |= touch->bytes_are_shared;
        ends[touch->offset] = MAX(ends[touch->offset], touch_end(touch, line_size));
    }

    GArray *pieces = g_array_new(false, false, sizeof(struct piece));
    for (uint32_t offset = 0, reach = 0; offset < line_size; offset++) {
        if (!ends[offset])
            continue;
        if (offset >= reach)
            g_array_append_vals(pieces, &(struct piece){.offset = offset}, 1);
        struct piece *piece = &g_array_index(pieces, struct piece, pieces->len - 1);
        piece->users |= starts[offset].users;
        piece->writers |= starts[offset].writers;
        piece->shared |= starts[offset].shared;
        reach = MAX(reach, ends[offset]);
    }
    return pieces;
}

/* Sampling misses some of the threads that share a piece, so those need only overlap. */
static bool belong_together(const struct piece *a, const struct piece *b,
                            const struct contended_line *line)
{
    if (a->shared && b->shared && line->verdict == SHARING_TRUE)
        return a->writers & b->writers || a->users == b->users;
    if (a->shared || b->shared)
        return false;
    /* One thread's own data, or data that nobody writes. */
    return a->users == b->users ? !(a->users & (a->users - 1)) || !(a->writers | b->writers)
                                : !(a->writers | b->writers) && a->users & b->users;
}

char *advise(const struct contended_line *line, uint64_t line_size, const char *const *names)
{
    g_autoptr(GArray) found = find_pieces(line, line_size);
    struct piece *pieces = (struct piece *)found->data, *end = pieces + found->len;
    GString *text = g_string_new(NULL);
    unsigned groups = 0;
    for (struct piece *leader = pieces; leader < end; leader++) {
        if (leader->listed)
            continue;
        if (groups++ == MOST_GROUPS) {
            g_string_append(text, " | ...");
            break;
        }
        g_string_append_printf(text, "%s%s", text->len ? " | " : "", names[leader->offset]);
        unsigned members = 1;
        for (struct piece *piece = leader + 1; piece < end; piece++) {
            if (piece->listed || !belong_together(leader, piece, line))
                continue;
            piece->listed = true;
            if (members++ <= MOST_NAMES_IN_A_GROUP)
                g_string_append_printf(
                    text, ", %s", members > MOST_NAMES_IN_A_GROUP ? "..." : names[piece->offset]);
        }
    }
    return g_string_free(text, groups < 2);
}
