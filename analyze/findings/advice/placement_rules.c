/* Changes to where data lies: in which cache sets, in what order, and on which NUMA node. */
#include <math.h>
#include <stdlib.h>

#include "analyze/findings/advice/rules.h"

enum {
    NOTABLE_CROWDING = 8
};

void advise_on_placement(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        if (access->remote_share < 0.3)
            continue;
        /* Another node's memory takes some 1.3 to 2 times as long as the local one. */
        double remote = access->remote_share;
        struct cause cause = {"remote memory", "place", data_or_code(access),
                              access->percent * remote,
                              gain_of(access, 0.2 * remote, 0.5 * remote)};
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        finding->title = g_strdup_printf("place %s on its users' node", data_name(access));
        g_string_printf(finding->statement,
                        "%.0f%% of the latency here is for another node's memory", 100 * remote);
        if (access->data_node.known)
            g_string_append_printf(finding->statement, "; the data is on node %" G_GUINT64_FORMAT,
                                   access->data_node.number);
        if (access->cpu_node.known)
            g_string_append_printf(finding->statement, "; its users run on node %" G_GUINT64_FORMAT,
                                   access->cpu_node.number);
        finding_add_evidence(finding, "remote_percent", 100 * remote);
        finding_advise(finding,
                       "A page goes to the node of the thread that first writes it, so let each "
                       "thread set up the part that it will use. Or keep the program to one node:");
        guint64 node = access->cpu_node.number;
        g_ptr_array_add(finding->details,
                        g_strdup_printf("numactl --cpunodebind=%" G_GUINT64_FORMAT
                                        " --membind=%" G_GUINT64_FORMAT " %s",
                                        node, node, command_to_try(advisor->recording)));
    }
}

static enum memory_level level_holding(const struct cache_model *caches, double bytes)
{
    enum memory_level level = LEVEL_L1;
    while (level < LEVEL_RAM && bytes > caches->bytes[level])
        level++;
    return level;
}

void advise_on_cache_sets(struct advisor *advisor)
{
    const struct cache_model *caches = advisor->caches;
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        if (profile->crowding < NOTABLE_CROWDING || !profile->footprint || access->is_in_library)
            continue;
        double bytes =
            profile->sweep_bytes ? profile->sweep_bytes : profile->footprint / profile->crowding;
        enum memory_level spread = level_holding(caches, bytes);
        if (spread > LEVEL_L2 || spread >= profile->level)
            continue;
        /* The pages are as many as before, and so are the TLB's misses. */
        bool keeps_misses = spread > LEVEL_L1 || profile->footprint > caches->tlb_bytes[1];
        struct cause cause = {
            "lines in one cache set", "pad",
            profile->sweep_bytes && access->sym ? access->sym : data_or_code(access),
            access->percent,
            keeps_misses ? gain_of(access, 0.5, 0.9) : gain_of(access, 0.75, 1.15)};
        access->is_explained = true;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        uint64_t apart = profile->stride ? (uint64_t)llabs(profile->stride) : 0;
        const char *part = access->type && access->type->size == apart ? "element"
                           : !apart                                    ? "object"
                           : access->language->is_column_major         ? "column"
                                                                       : "row";
        uint64_t element = access->type ? access->type->size : 0;
        finding->title = g_strdup_printf("pad each %s of %s", part, data_name(access));
        g_string_printf(
            finding->statement,
            "The lines in use, %s, would fit in %s, but they fall in 1 of every %.0f of its sets",
            advisor_bytes(advisor, bytes), memory_level_name(spread), profile->crowding);
        finding_add_evidence(finding, "crowding", profile->crowding);
        if (apart && access->language->is_column_major && element && element < apart)
            finding_advise(
                finding,
                "Add %.0f elements to the first dimension, so that the stride is no power of two",
                ceil((double)caches->line_size / (double)element));
        else if (apart)
            finding_advise(finding,
                           "Add %u bytes to each %s: %" G_GUINT64_FORMAT
                           " in place of %" G_GUINT64_FORMAT,
                           caches->line_size, part, apart + caches->line_size, apart);
        else
            finding_advise(finding,
                           "Add %u bytes to each object, so that their distance is no power of two",
                           caches->line_size);
    }
}

enum walk {
    WALK_CHAIN,
    WALK_SEARCH,
    WALK_LISTED,
    WALK_CHAIN_OR_SEARCH,
    WALK_BTREE,
};

/* How the scattered objects are reached decides what can be done, and how much of the wait goes. */
static const struct {
    const char *evidence;
    const char *advice;
    double low;
    double high;
} WALKS[] = {
    [WALK_CHAIN] = {"Each node's address comes from the one before, and they lie scattered",
                    "Keep the nodes in $P, in the order of the walk", 0.85, 1.25},
    [WALK_SEARCH] =
        {"A search goes from node to node, and they lie scattered",
         "Keep several keys in each node, as a B-tree does, or use a sorted array or an "
         "open-addressing table",
         0.3, 0.7},
    [WALK_LISTED] =
        {"The loop follows a pointer to each object, and they lie scattered",
         "Keep the objects themselves in the array, or take them from $P in the order of the "
         "walk",
         0.7, 1.15},
    [WALK_CHAIN_OR_SEARCH] =
        {"Each node's address comes from the one before, and they lie scattered",
         "Keep the nodes in $P: in the order of the walk or, for a search, sorted or hashed", 0.3,
         1.25},
    [WALK_BTREE] = {"A search goes from node to node of a B-tree, and they lie scattered",
                    "Use a hash table, unless the keys must be in order", 0.3, 0.7},
};

static enum walk kind_of_search(const struct hot_access *access)
{
    return access->language->has_guards                              ? WALK_CHAIN_OR_SEARCH
           : access->type && strcasestr(access->type->name, "btree") ? WALK_BTREE
                                                                     : WALK_SEARCH;
}

void advise_on_chases(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        const struct access_code *code = profile->code;
        if (access->is_explained || !code || !code->link || profile->is_in_order)
            continue;
        bool is_chase = code->link != LINK_LISTED;
        bool is_search = code->link == LINK_CHOSEN || code->outer.kind >= MOTION_COMPUTED ||
                         code->exits > code->copies ||
                         (code->is_straight && code->data_branches > code->copies);
        /* A short walk starts again between ticks, so only its speed shows that it is scattered. */
        bool is_long = profile->footprint > 0.6 * advisor->caches->bytes[LEVEL_L3];
        bool is_slow = 2 * profile->round_cycles > profile->latency * code->copies;
        if (profile->level < (is_long || is_slow || (is_chase && is_search) ? LEVEL_L3 : LEVEL_RAM))
            continue;
        enum walk walk = !is_chase ? WALK_LISTED : is_search ? kind_of_search(access) : WALK_CHAIN;
        struct cause cause = {"scattered nodes", "compact", data_or_code(access), access->percent,
                              gain_of(access, WALKS[walk].low, WALKS[walk].high)};
        access->is_explained = is_chase;
        struct finding *finding = advisor_add(advisor, &cause, access);
        if (!finding)
            continue;
        finding->title = g_strdup_printf("compact %s", access->data ?: "the nodes");
        g_string_printf(finding->statement, "%s %s", WALKS[walk].evidence,
                        advisor_reach(advisor, access));
        finding_add_evidence(finding, "footprint_bytes", profile->footprint);
        g_autoptr(GString) advice = g_string_new(WALKS[walk].advice);
        g_string_replace(advice, "$P", access->language->pools, 1);
        finding_advise(finding, "%s%s", advice->str,
                       access->alloc_site ? advisor_text(advisor, ". They are allocated %s",
                                                         advisor_site(advisor, access->alloc_site))
                       : access->variable || !access->language->if_in_malloc
                           ? ""
                           : ". Record with --heap to see where they are allocated");
    }
}
