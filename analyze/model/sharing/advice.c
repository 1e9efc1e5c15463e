/* Says which parts of a line belong on separate lines: those that different threads write. */
#include "analyze/model/sharing/access.h"

enum {
    MOST_GROUPS = 16,
    MOST_NAMES_IN_A_GROUP = 6,
    /* With fewer, sampling may well have missed a span's other writers. */
    TELLING_WRITES = 8,
};

/* Bytes that overlapping accesses join. A set of threads has a bit for each, modulo 64. */
struct byte_span {
    uint32_t offset;
    uint32_t end;
    uint64_t writers;
    uint64_t users;
    uint64_t writes;
    int64_t excess_shared_cost; /* The cost of its shared accesses less that of the others. */
    bool shared;
    bool listed;
};

static void absorb(struct byte_span *span, const struct byte_span *other)
{
    span->end = MAX(span->end, other->end);
    span->writers |= other->writers;
    span->users |= other->users;
    span->writes += other->writes;
    span->excess_shared_cost += other->excess_shared_cost;
    span->shared |= other->shared;
}

/* Leaves the spans at the start of `spans`, which has room for the line. Returns their end. */
static struct byte_span *find_spans(const struct contended_line *line, uint64_t line_size,
                                    struct byte_span *spans)
{
    for (const struct access_group *group = line->groups; group < groups_end(line); group++) {
        const struct line_access *access = &group->first;
        uint64_t thread = UINT64_C(1) << access->thread % 64;
        int64_t cost = (int64_t)group->cost;
        if (access->contended)
            absorb(
                &spans[access->offset],
                &(struct byte_span){.end = access_end(access, line_size),
                                    .writers = access->writes ? thread : 0,
                                    .users = thread,
                                    .writes = access->writes ? group->count : 0,
                                    .excess_shared_cost = access->bytes_are_shared ? cost : -cost});
    }

    struct byte_span *end = spans;
    for (uint32_t offset = 0; offset < line_size; offset++) {
        if (!spans[offset].users)
            continue;
        spans[offset].offset = offset;
        if (end > spans && offset < end[-1].end)
            absorb(end - 1, &spans[offset]);
        else
            *end++ = spans[offset];
    }
    for (struct byte_span *span = spans; span < end; span++)
        span->shared = span->excess_shared_cost >= 0;
    return end;
}

static bool belong_together(const struct byte_span *a, const struct byte_span *b)
{
    /* A queue's head and tail belong apart: both threads use both, but each has its own writer. */
    if (a->shared && b->shared)
        return a->writers & b->writers ||
               (a->users == b->users && MIN(a->writes, b->writes) < TELLING_WRITES);
    if (a->shared || b->shared)
        return false;
    /* One thread's own data, or data that nobody writes. */
    return a->users == b->users ? !(a->users & (a->users - 1)) || !(a->writers | b->writers)
                                : !(a->writers | b->writers) && a->users & b->users;
}

/* Joins the spans of one field, such as a mutex's words, unless each is one thread's own slot. */
static struct byte_span *join_fields(struct byte_span *spans, const struct byte_span *end,
                                     const struct occupant *occupants)
{
    struct byte_span *last = spans;
    for (const struct byte_span *span = spans + 1; span < end; span++) {
        *++last = *span;
        for (; last > spans && last->offset < occupants[last[-1].offset].field_end &&
               (last->shared || last[-1].shared || belong_together(last - 1, last));
             last--)
            absorb(last - 1, last);
    }
    return last + 1;
}

char *advise(const struct contended_line *line, uint64_t line_size,
             const struct occupant *occupants)
{
    g_autofree struct byte_span *spans = g_new0(struct byte_span, line_size);
    const struct byte_span *end = join_fields(spans, find_spans(line, line_size, spans), occupants);
    GString *text = g_string_new(NULL);
    unsigned groups = 0;
    for (struct byte_span *leader = spans; leader < end; leader++) {
        if (leader->listed)
            continue;
        if (groups++ == MOST_GROUPS) {
            g_string_append(text, " | ...");
            break;
        }
        g_string_append_printf(text, "%s%s", text->len ? " | " : "",
                               occupants[leader->offset].name);
        unsigned members = 1;
        for (struct byte_span *span = leader + 1; span < end; span++) {
            if (span->listed || !belong_together(leader, span))
                continue;
            span->listed = true;
            if (members++ <= MOST_NAMES_IN_A_GROUP)
                g_string_append_printf(
                    text, ", %s",
                    members > MOST_NAMES_IN_A_GROUP ? "..." : occupants[span->offset].name);
        }
    }
    return g_string_free(text, groups < 2);
}
