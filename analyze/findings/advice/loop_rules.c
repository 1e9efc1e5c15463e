/* Changes to a loop: its order, a prefetch, or none at all. */
#include <math.h>

#include "analyze/findings/advice/rules.h"

enum {
    /* With more misses than this in flight, a prefetch has little left to overlap. */
    MOST_OVERLAP_FOR_PREFETCH = 4,
    /* About as many as a core can have in flight, with their walks of the page tables. */
    BEST_OVERLAP = 20,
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

/* The loop's streams wait behind its strided misses, so the same change ends much of their wait. */
static void add_rest_of_loop(struct advisor *advisor, const struct hot_access *strided,
                             struct cause cause)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        if (access->is_explained || access->profile->pattern != PATTERN_SEQUENTIAL ||
            !g_str_equal(loop_name(advisor, access), cause.object))
            continue;
        double part = access->percent / strided->percent;
        struct cause more = cause;
        more.wait_percent = access->percent;
        more.gain = (struct gain){cause.gain.low * part, cause.gain.high * part};
        access->is_explained = true;
        advisor_add(advisor, &more, access);
    }
}

static bool gains_from_new_order(const struct cache_model *caches,
                                 const struct access_profile *profile)
{
    double room = profile->sweep_bytes * profile->crowding;
    if (!room)
        return false;
    /* Tiles break up the streams, and that costs more than to read a column from L2. */
    if (profile->code->swap_would_stride)
        return room > caches->bytes[LEVEL_L2] / 2;
    /* A column that fits in the first cache is short, or is a tile's already. */
    return room > caches->bytes[LEVEL_L1] * 0.75;
}

void advise_on_loop_order(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (access->is_explained || !gains_from_new_order(advisor->caches, profile))
            continue;
        bool tiles = profile->code->swap_would_stride;
        /* What is left is a stream. In the new order the compiler may vectorise the loop, too. */
        struct cause cause = {"long stride", "interchange", loop_name(advisor, access),
                              access->percent,
                              tiles ? gain_of(access, 0.5, 0.9) : gain_of(access, 0.75, 1.1)};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        add_rest_of_loop(advisor, access, cause);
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
                           "goes through neighbouring elements%s",
                           inner, outer,
                           access->language->is_column_major ? ", along the first index" : "");
    }
}

/* The cycles that the loop waits for each of the access's misses; 0 if its speed is not known. */
static double stall_of(const struct hot_access *access)
{
    const struct access_profile *profile = access->profile;
    return profile->is_short_run ? 0
                                 : profile->round_cycles / profile->code->copies * access->percent /
                                       access->loop_percent;
}

/* What keeps the processor from starting later misses by itself; NULL if nothing is known to. */
static const char *find_obstacle(struct advisor *advisor, const struct hot_access *access)
{
    const struct access_profile *profile = access->profile;
    const struct access_code *code = profile->code;
    double stall = stall_of(access);
    /* The next address of a search is not known before the comparison. */
    if (profile->pattern == PATTERN_COMPUTED && !code->motion.hashes && !code->outer.hashes)
        return NULL;
    if (stall && profile->latency / stall > BEST_OVERLAP / 1.5)
        return NULL;
    if (stall && profile->latency / stall <= MOST_OVERLAP_FOR_PREFETCH)
        return advisor_text(advisor, "only about %.0f of the misses overlap",
                            MAX(profile->latency / stall, 1));
    if (code->loop == NO_LOOP)
        return profile->pattern == PATTERN_COMPUTED || code->is_looked_up
                   ? "each call waits for its own miss"
                   : NULL;
    if (profile->is_short_run)
        return code->outer_branch == NO_LOOP && profile->pattern != PATTERN_COMPUTED
                   ? NULL
                   : "the inner loop holds back the next miss";
    return code->data_branches ? "branches that depend on the data hold back the next misses"
           : code->calls       ? "calls hold back the next misses"
           : code->instructions > LONG_ROUND_INSTRUCTIONS * code->copies
               ? "a round is too long for many misses to overlap"
               : NULL;
}

static bool is_far(const struct cache_model *caches, const struct access_profile *profile)
{
    return profile->level == LEVEL_RAM ||
           (profile->level == LEVEL_L3 && profile->footprint > usable_last_cache(caches));
}

static struct gain gain_of_prefetch(const struct hot_access *access)
{
    const struct access_profile *profile = access->profile;
    if (profile->level < LEVEL_RAM)
        return gain_of(access, 0.25, 0.75);
    /* The time of wrong guesses stays, and was partly hidden behind the misses. */
    bool is_guessing = profile->code->data_branches || profile->code->calls;
    return is_guessing ? gain_of(access, 0.45, 0.95) : gain_of(access, 0.65, 1.1);
}

void advise_on_prefetching(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (access->is_explained || !is_far(advisor->caches, profile) || !profile->code ||
            (profile->pattern != PATTERN_INDIRECT && profile->pattern != PATTERN_COMPUTED) ||
            profile->code->is_prefetched ||
            !language_can_prefetch(access->language, advisor->recording))
            continue;
        /* The loop would have to change, and a system library's is not the user's. */
        if (access->is_in_library && profile->code->loop != NO_LOOP)
            continue;
        const char *obstacle = find_obstacle(advisor, access);
        if (!obstacle)
            continue;
        struct cause cause = {"misses that do not overlap", "prefetch",
                              advisor_text(advisor, "%s %s", access->sym, data_name(access)),
                              access->percent, gain_of_prefetch(access)};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        /* Far enough ahead for the line to arrive while the rounds between do their other work. */
        double work = stall_of(access) * (access->loop_percent / access->percent - 1);
        double distance = work > 0 ? CLAMP(exp2(ceil(log2(profile->latency / work))),
                                           SHORTEST_DISTANCE, LONGEST_DISTANCE)
                                   : 2 * SHORTEST_DISTANCE;
        finding->title = g_strdup_printf("prefetch %s", data_name(access));
        g_string_printf(finding->statement, "%s addresses %s %s, and %s",
                        profile->pattern == PATTERN_INDIRECT ? "Indirect" : "Computed",
                        profile->footprint ? "go" : "are served", advisor_reach(advisor, access),
                        obstacle);
        finding_add_evidence(finding, "footprint_bytes", profile->footprint);
        finding_advise(finding,
                       "In the loop that %s, work out the address that will be used "
                       "%.0f rounds later, and fetch it now:",
                       profile->code->loop == NO_LOOP ? "calls this function"
                                                      : "makes these accesses",
                       distance);
        const char *code = profile->writes ? access->language->write_prefetch : NULL;
        g_ptr_array_add(finding->details, language_fill(code ?: access->language->prefetch,
                                                        distance, advisor->recording));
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
