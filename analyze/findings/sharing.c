#include "analyze/findings/sharing.h"

#include <inttypes.h>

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

struct finding *find_contention(const struct sharing *sharing, const struct contended_line *line,
                                GPtrArray *findings)
{
    const char *verdict = sharing_verdict_name(line->verdict);
    double percent = sharing_overhead(sharing, &line->counts);
    g_autofree char *parties = sharing_name_parties(line);
    struct finding *finding =
        finding_add(findings, SEVERITY_IMPORTANT, verdict, "There is %s on ", verdict);
    finding->subject.data = g_strdup(line->data) ?: g_strdup_printf("0x%" PRIx64, line->address);
    finding_mention(finding, finding->subject.data, NULL, 0);
    g_string_append_printf(finding->statement, " (%s), with an Overhead of %.1f%%", parties,
                           percent);
    finding_add_evidence(finding, "cost_percent", percent);
    finding_add_evidence(finding, "threads", line->thread_count);
    finding->fix = line->verdict == SHARING_TRUE ? "shard" : "pad";
    if (line->move_apart)
        g_ptr_array_add(finding->details, g_strconcat("Move apart: ", line->move_apart, NULL));
    if (line->verdict == SHARING_TRUE)
        g_ptr_array_add(
            finding->details,
            g_strconcat(line->move_apart
                            ? "That helps, but most of the cost is on bytes that the threads share"
                            : "The threads use the same bytes, so padding will not cure this",
                        ": write less often, or give each thread a copy", NULL));
    return finding;
}

void note_sharing_totals(const struct sharing *sharing, GPtrArray *notes)
{
    if (sharing->lines->len)
        finding_add(notes, SEVERITY_INFO, "sharing totals",
                    "Contended cache lines: %s%u. False sharing has %.2f%% of the cost, and true "
                    "sharing %.2f%%",
                    sharing->has_dropped_lines ? "over " : "", sharing->lines->len,
                    sharing_overhead(
                        sharing, &(struct access_counts){.cost = sharing->costs[SHARING_FALSE]}),
                    sharing_overhead(
                        sharing, &(struct access_counts){.cost = sharing->costs[SHARING_TRUE]}));
    else
        finding_add(notes, SEVERITY_INFO, "sharing totals", "No contended cache lines");
    finding_add(notes, SEVERITY_INFO, "sharing method",
                "Judged by %sthe addresses, threads and times of %" PRIu64 " samples",
                sharing->has_snoops ? "snoops and " : "", sharing->samples);
    if (sharing->stretches > 1)
        finding_add(notes, SEVERITY_INFO, "sharing in stretches",
                    "This long recording was judged in %u stretches. A line's figures are of those "
                    "in which it was contended%s",
                    sharing->stretches,
                    sharing->has_dropped_lines ? " and was not among the cheapest" : "");
    if (sharing->samples && !sharing->stores)
        finding_advise(finding_add(notes, SEVERITY_WARNING, "no stores",
                                   "no store was sampled, so sharing may be missed or misjudged"),
                       "record with -t load,store");
    if (sharing->lone_transfers)
        finding_add(notes, SEVERITY_INFO, "other transfers",
                    "%" PRIu64 " HITM or peer snoops were on lines that were only read, changed "
                    "hands seldom, or had samples from one thread alone",
                    sharing->lone_transfers);
    if (sharing->sliced_lines)
        finding_add(notes, SEVERITY_WARNING, "time-sliced threads",
                    "on %" PRIu64
                    " unlisted lines, threads wrote in short turns and never at once. If they "
                    "lacked CPUs of their own, record again when they have them",
                    sharing->sliced_lines);
}
