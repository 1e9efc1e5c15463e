/* What is kept of a contended line once its samples are gone, and how stretches add up. */
#include "analyze/model/sharing/access.h"
#include "util/order.h"

enum {
    MOST_CARRIED_LINES = 1 << 17,
    MOST_CARRIED_GROUPS = 1 << 20,
};

void grouper_init(struct grouper *grouper)
{
    interner_init(&grouper->kinds, 2);
    grouper->groups = g_array_new(false, false, sizeof(struct access_group));
}

void grouper_deinit(struct grouper *grouper)
{
    interner_deinit(&grouper->kinds);
    g_array_unref(grouper->groups);
}

void grouper_add(struct grouper *grouper, const struct access_group *group)
{
    /* The site decides the rest that matters. */
    const struct line_access *access = &group->first;
    const uint64_t kind[] = {(uint64_t)access->site << 32 | access->thread,
                             access->offset << 3 | access->shown << 2 | access->contended << 1 |
                                 access->bytes_are_shared};
    bool added;
    uint32_t index = interner_add(&grouper->kinds, kind, G_N_ELEMENTS(kind), &added);
    if (added) {
        g_array_append_vals(grouper->groups, group, 1);
    } else {
        g_array_index(grouper->groups, struct access_group, index).count += group->count;
        g_array_index(grouper->groups, struct access_group, index).cost += group->cost;
    }
}

void grouper_finish(struct grouper *grouper, struct contended_line *line)
{
    uint64_t costs[2] = {0};
    g_free(line->groups);
    line->group_count = grouper->groups->len;
    line->groups = g_memdup2(grouper->groups->data, line->group_count * sizeof(*line->groups));
    line->counts = (struct access_counts){0};
    for (const struct access_group *group = line->groups; group < groups_end(line); group++) {
        counts_add(&line->counts, group);
        costs[group->first.bytes_are_shared] += group->first.contended ? group->cost : 0;
    }
    line->verdict = costs[true] >= costs[false] ? SHARING_TRUE : SHARING_FALSE;
    /* Clearing would take as long as the largest line so far, for each line. */
    interner_deinit(&grouper->kinds);
    interner_init(&grouper->kinds, 2);
    g_array_set_size(grouper->groups, 0);
}

static int compare_places(const void *left, const void *right)
{
    const struct line_access *a = &((const struct contended_line *)left)->groups->first;
    const struct line_access *b = &((const struct contended_line *)right)->groups->first;
    return COMPARE(a->line, b->line) ?: COMPARE(a->owner, b->owner);
}

static int costliest_first(const void *left, const void *right)
{
    const struct contended_line *a = left, *b = right;
    return COMPARE(b->counts.cost, a->counts.cost) ?: compare_places(a, b);
}

static void absorb(struct grouper *grouper, struct contended_line *line,
                   const struct contended_line *later)
{
    if (later->counts.cost > line->counts.cost)
        line->distance = later->distance;
    for (const struct access_group *group = line->groups; group < groups_end(line); group++)
        grouper_add(grouper, group);
    for (const struct access_group *group = later->groups; group < groups_end(later); group++)
        grouper_add(grouper, group);
    grouper_finish(grouper, line);
}

void lines_join(GArray *lines)
{
    struct grouper grouper;
    grouper_init(&grouper);
    g_array_sort(lines, compare_places);
    struct contended_line *all = (struct contended_line *)lines->data;
    guint kept = 0;
    for (guint at = 0; at < lines->len; at++) {
        struct contended_line line = all[at];
        all[at].groups = NULL;
        if (kept && !compare_places(&all[kept - 1], &line)) {
            absorb(&grouper, &all[kept - 1], &line);
            g_free(line.groups);
        } else {
            all[kept++] = line;
        }
    }
    grouper_deinit(&grouper);
    g_array_set_size(lines, kept);
    g_array_sort(lines, costliest_first);
}

void lines_drop_cheapest(struct sharing *sharing)
{
    const struct contended_line *lines = (const struct contended_line *)sharing->lines->data;
    guint kept = 0;
    for (size_t groups = 0;
         kept < MIN(sharing->lines->len, MOST_CARRIED_LINES) && groups < MOST_CARRIED_GROUPS;)
        groups += lines[kept++].group_count;
    sharing->has_dropped_lines |= kept < sharing->lines->len;
    for (guint at = kept; at < sharing->lines->len; at++)
        sharing->costs[lines[at].verdict] += lines[at].counts.cost;
    g_array_set_size(sharing->lines, kept);
}
