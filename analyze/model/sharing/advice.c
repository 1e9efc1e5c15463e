/* Says which parts of a line belong on separate lines: those that different threads write. */
#include "analyze/model/sharing/touch.h"

enum {
    MOST_GROUPS = 16,
    MOST_NAMES_IN_A_GROUP = 6,
    /* With fewer, sampling may well have missed a piece's other writers. */
    TELLING_WRITES = 8,
};

/* Bytes that overlapping accesses join. A set of threads has a bit for each, modulo 64. */
struct piece {
    uint32_t offset;
    uint32_t end;
    uint64_t writers;
    uint64_t users;
    uint64_t writes;
    int64_t excess_shared_cost; /* Over the unshared. */
    bool shared;
    bool listed;
};

static void absorb(struct piece *piece, const struct piece *other)
{
    piece->end = MAX(piece->end, other->end);
    piece->writers |= other->writers;
    piece->users |= other->users;
    piece->writes += other->writes;
    piece->excess_shared_cost += other->excess_shared_cost;
    piece->shared |= other->shared;
}

/* Leaves the pieces at the start of `pieces`, which has room for the line. Returns their end. */
static struct piece *find_pieces(const struct contended_line *line, uint64_t line_size,
                                 struct piece *pieces)
{
    for (const struct touch *touch = line->touches; touch < line->touches + line->counts.samples;
         touch++) {
        uint64_t thread = UINT64_C(1) << touch->thread % 64;
        int64_t cost = touch->cost;
        if (touch->contended)
            absorb(&pieces[touch->offset],
                   &(struct piece){.end = touch_end(touch, line_size),
                                   .writers = touch->writes ? thread : 0,
                                   .users = thread,
                                   .writes = touch->writes,
                                   .excess_shared_cost = touch->bytes_are_shared ? cost : -cost});
    }

    struct piece *end = pieces;
    for (uint32_t offset = 0; offset < line_size; offset++) {
        if (!pieces[offset].users)
            continue;
        pieces[offset].offset = offset;
        if (end > pieces && offset < end[-1].end)
            absorb(end - 1, &pieces[offset]);
        else
            *end++ = pieces[offset];
    }
    for (struct piece *piece = pieces; piece < end; piece++)
        piece->shared = piece->excess_shared_cost >= 0;
    return end;
}

static bool belong_together(const struct piece *a, const struct piece *b)
{
    /* Not so a queue's head and tail: both threads use both, but each has its own writer. */
    if (a->shared && b->shared)
        return a->writers & b->writers ||
               (a->users == b->users && MIN(a->writes, b->writes) < TELLING_WRITES);
    if (a->shared || b->shared)
        return false;
    /* One thread's own data, or data that nobody writes. */
    return a->users == b->users ? !(a->users & (a->users - 1)) || !(a->writers | b->writers)
                                : !(a->writers | b->writers) && a->users & b->users;
}

/* Nobody can move the words of a mutex apart. A union of threads' own slots stays in pieces. */
static struct piece *join_fields(struct piece *pieces, const struct piece *end,
                                 const struct occupant *occupants)
{
    struct piece *last = pieces;
    for (const struct piece *piece = pieces + 1; piece < end; piece++) {
        *++last = *piece;
        for (; last > pieces && last->offset < occupants[last[-1].offset].field_end &&
               (last->shared || last[-1].shared || belong_together(last - 1, last));
             last--)
            absorb(last - 1, last);
    }
    return last + 1;
}

char *advise(const struct contended_line *line, uint64_t line_size,
             const struct occupant *occupants)
{
    g_autofree struct piece *pieces = g_new0(struct piece, line_size);
    const struct piece *end = join_fields(pieces, find_pieces(line, line_size, pieces), occupants);
    GString *text = g_string_new(NULL);
    unsigned groups = 0;
    for (struct piece *leader = pieces; leader < end; leader++) {
        if (leader->listed)
            continue;
        if (groups++ == MOST_GROUPS) {
            g_string_append(text, " | ...");
            break;
        }
        g_string_append_printf(text, "%s%s", text->len ? " | " : "",
                               occupants[leader->offset].name);
        unsigned members = 1;
        for (struct piece *piece = leader + 1; piece < end; piece++) {
            if (piece->listed || !belong_together(leader, piece))
                continue;
            piece->listed = true;
            if (members++ <= MOST_NAMES_IN_A_GROUP)
                g_string_append_printf(
                    text, ", %s",
                    members > MOST_NAMES_IN_A_GROUP ? "..." : occupants[piece->offset].name);
        }
    }
    return g_string_free(text, groups < 2);
}
