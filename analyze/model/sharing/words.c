/* The sentences that --sharing and the HTML page both use. */
#include <inttypes.h>

#include "analyze/findings/notes.h"
#include "analyze/model/sharing/sharing.h"

double sharing_overhead(const struct sharing *sharing, const struct access_counts *counts)
{
    return 100 * (double)counts->cost / (double)MAX(sharing->total_cost, 1);
}

char *sharing_name_parties(const struct contended_line *line)
{
    GString *who = g_string_new(NULL);
    g_string_printf(who, "%" PRIu32 " threads", line->thread_count);
    if (line->process_count > 1)
        g_string_append_printf(who, " of %" PRIu32 " processes", line->process_count);
    if (line->distance)
        g_string_append_printf(who, ", %s", distance_name(line->distance));
    return g_string_free(who, false);
}

void sharing_note_advice(const struct contended_line *line, GPtrArray *notes)
{
    if (line->move_apart)
        ADD_NOTE(notes, "Move apart: %s", line->move_apart);
    if (line->verdict == SHARING_TRUE)
        ADD_NOTE(notes, "%s: write less often, or give each thread a copy",
                 line->move_apart
                     ? "That helps, but most of the cost is on bytes that the threads share"
                     : "The threads use the same bytes, so padding will not cure this");
}

void sharing_note_totals(const struct sharing *sharing, GPtrArray *notes)
{
    struct access_counts by_verdict[2] = {0};
    const struct contended_line *lines = (const struct contended_line *)sharing->lines->data;
    for (size_t at = 0; at < sharing->lines->len; at++)
        by_verdict[lines[at].verdict].cost += lines[at].counts.cost;

    if (sharing->lines->len)
        ADD_NOTE(notes,
                 "Contended cache lines: %u. False sharing has %.2f%% of the cost, and true "
                 "sharing %.2f%%",
                 sharing->lines->len, sharing_overhead(sharing, &by_verdict[SHARING_FALSE]),
                 sharing_overhead(sharing, &by_verdict[SHARING_TRUE]));
    else
        ADD_NOTE(notes, "No contended cache lines");
    ADD_NOTE(notes, "Judged by %sthe addresses, threads and times of %" PRIu64 " samples",
             sharing->has_snoops ? "snoops and " : "", sharing->samples);
    if (sharing->samples && !sharing->stores)
        ADD_NOTE(notes, "Warning: no store was sampled, so sharing may be missed or misjudged; "
                        "record with -t load,store");
    if (sharing->lone_transfers)
        ADD_NOTE(notes,
                 "%" PRIu64 " HITM or peer snoops were on lines that were only read, changed "
                 "hands seldom, or had samples from one thread alone",
                 sharing->lone_transfers);
}
