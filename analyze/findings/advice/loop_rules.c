/* Changes to a loop: its order, a prefetch, or none at all. */
#include <math.h>

#include "analyze/findings/advice/rules.h"

enum {
    /* With more misses than this in flight, a prefetch has little left to overlap. */
    MOST_OVERLAP_FOR_PREFETCH = 4,
    /* About as many as a core can have in flight, with their walks of the page tables. */
    BEST_OVERLAP = 12,
    /* A round this long leaves room for few more in the processor's window. */
    LONG_ROUND_INSTRUCTIONS = 100,
    SHORTEST_DISTANCE = 8,
    LONGEST_DISTANCE = 32,
};

static const char *loop_name(struct advisor *advisor, const struct hot_access *access)
{
    const struct instruction_time *instruction =
        &advisor->waiting->instructions[access->profile->instruction];
    return advisor_text(advisor, "%u %u", instruction->symbol,
                        access->profile->code ? access->profile->code->loop : NO_LOOP);
}

static const char *at_line(struct advisor *advisor, const char *line)
{
    return line ? advisor_text(advisor, " (%s)", line) : "";
}

/* The side of a square tile, a power of two, two of which fit in the first cache. */
static unsigned tile_side(const struct cache_model *caches, const struct access_profile *profile)
{
    double element = MAX(profile->code->neighbours[0].size, 4);
    unsigned side = 1u << (unsigned)log2(sqrt(MAX(caches->bytes[LEVEL_L1] / 4 / element, 64)));
    return profile->crowding > 1 ? MIN(side, 16) : side;
}

void advise_on_loop_order(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (!profile->sweep_bytes || access->is_explained)
            continue;
        bool tiles = profile->code->swap_would_stride;
        /* What is left is a stream. In the new order the compiler may vectorise the loop, too. */
        struct cause cause = {"long stride", "interchange", loop_name(advisor, access),
                              access->percent,
                              tiles ? gain_of(access, 0.5, 0.85) : gain_of(access, 0.8, 1.05)};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        if (!tiles)
            finding->gain_high += 0.3 * (access->loop_percent - access->percent);
        g_autofree char *how = describe_access(profile, advisor->caches->line_size);
        finding->title = g_strdup(tiles ? "tile two loops" : "swap two loops");
        g_string_printf(finding->statement, "The inner loop's way through %s is %s",
                        data_name(access), how);
        finding_add_evidence(finding, "stride_bytes", (double)profile->stride);
        const char *inner = at_line(advisor, access->loop_line),
                   *outer = at_line(advisor, access->outer_line);
        unsigned side = tile_side(advisor->caches, profile);
        if (tiles)
            finding_advise(
                finding,
                "Another access would stride if the loops were swapped, so run the inner loop%s "
                "and the outer one%s in tiles of %u by %u",
                inner, outer, side, side);
        else
            finding_advise(finding,
                           "Swap the inner loop%s with the one around it%s, so that the inner one "
                           "goes through neighbouring elements",
                           inner, outer);
    }
}

/* How many of the access's misses are in flight at once; 0 if that cannot be told. */
static double overlap_of(const struct hot_access *access)
{
    const struct access_profile *profile = access->profile;
    const struct access_code *code = profile->code;
    if (profile->round_cycles && !profile->is_short_run)
        return MAX(1, profile->latency * code->copies * access->loop_percent / access->percent /
                          profile->round_cycles);
    bool is_held_back = code->loop == NO_LOOP || code->calls ||
                        code->instructions > LONG_ROUND_INSTRUCTIONS * code->copies;
    return is_held_back && profile->pattern == PATTERN_COMPUTED ? 1.5 : 0;
}

void advise_on_prefetching(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (access->is_explained || profile->level < LEVEL_RAM || !profile->code ||
            (profile->pattern != PATTERN_INDIRECT && profile->pattern != PATTERN_COMPUTED) ||
            profile->code->is_prefetched)
            continue;
        double overlap = overlap_of(access);
        if (!overlap || overlap > MOST_OVERLAP_FOR_PREFETCH)
            continue;
        /* While it waits for one miss, the loop does other work, which the prefetch leaves. */
        double most = 1 - overlap / BEST_OVERLAP;
        struct cause cause = {"misses that do not overlap", "prefetch", loop_name(advisor, access),
                              access->percent, gain_of(access, 0.55 * most, 0.95 * most)};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        double work = profile->round_cycles / profile->code->copies *
                      (1 - access->percent / access->loop_percent);
        double distance =
            CLAMP(exp2(ceil(log2(profile->latency / MAX(work, 1)))), SHORTEST_DISTANCE,
                  profile->round_cycles ? LONGEST_DISTANCE : 2 * SHORTEST_DISTANCE);
        finding->title = g_strdup_printf("prefetch %s", data_name(access));
        g_string_printf(
            finding->statement, "%s addresses go %s, %s",
            profile->pattern == PATTERN_INDIRECT ? "Indirect" : "Computed",
            advisor_reach(advisor, access),
            profile->round_cycles && !profile->is_short_run
                ? advisor_text(advisor, "with only about %.0f in flight at once", overlap)
                : "and the code around them lets few be in flight at once");
        finding_add_evidence(finding, "misses_in_flight", overlap);
        finding_advise(
            finding,
            "In the loop that makes these accesses, work out the address that will be used "
            "%.0f rounds later, and fetch it now:",
            distance);
        g_ptr_array_add(finding->details,
                        g_strdup_printf("__builtin_prefetch(address_of_round(i + %.0f)%s);",
                                        distance, profile->writes ? ", 1" : ""));
    }
}

void advise_on_streams(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (access->is_explained || profile->pattern != PATTERN_SEQUENTIAL)
            continue;
        struct cause cause = {"stream", "none", loop_name(advisor, access),
                              .wait_percent = access->percent};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        finding->title = g_strdup_printf("a stream through %s", data_name(access));
        g_string_printf(finding->statement, "The loop goes in order %s%s",
                        advisor_reach(advisor, access),
                        profile->line_use ? ", and uses every byte" : "");
        if (profile->bandwidth) {
            g_string_append_printf(finding->statement, ", at %.1f GB/s", profile->bandwidth / 1e9);
            finding_add_evidence(finding, "bytes_a_second", profile->bandwidth);
        }
        finding_advise(
            finding,
            "Only less data helps: narrower types, or one pass that does the work of several");
    }
}
