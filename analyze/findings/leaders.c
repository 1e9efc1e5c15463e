#include "analyze/findings/leaders.h"
#include "analyze/findings/untimed.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/findings/context_notes.h"

enum {
    TAIL_WORTH_SAYING_POINTS = 10
};

#define APPEND(finding, ...) g_string_append_printf((finding)->statement, __VA_ARGS__)

static const char *unit_of(const struct summary *summary)
{
    return summary->in_ns ? "ns" : "cycles";
}

static void mention(struct finding *finding, const struct leader *leader)
{
    finding_mention(finding, leader->name, leader->ranking, leader->row);
}

static void append_mean(struct finding *finding, const struct summary *summary, double mean)
{
    if (isfinite(mean))
        APPEND(finding, ", at a mean of %.1f %s an access", mean, unit_of(summary));
}

static struct finding *add_costliest(GPtrArray *findings, const char *kind,
                                     const struct leader *top)
{
    struct finding *finding = finding_add(findings, SEVERITY_INFO, kind, "The %s is ", kind);
    mention(finding, top);
    APPEND(finding, ", with %.1f%% of the cost", top->percent);
    finding_add_evidence(finding, "cost_percent", top->percent);
    return finding;
}

static struct finding *add_most_awaited(GPtrArray *findings, const struct leader *top)
{
    struct finding *finding =
        finding_add(findings, SEVERITY_INFO, "awaited data", "The data waited for most is ");
    mention(finding, top);
    APPEND(finding, ", with %.1f%% of CPU time", top->percent);
    finding->wait_percent = top->percent;
    return finding;
}

static void find_code(const struct summary *summary, const struct leaders *leaders,
                      GPtrArray *findings)
{
    const struct leader *data = &leaders->code_data, *line = &leaders->code_line;
    enum sample_source source = summary->first->source;
    struct finding *finding = finding_add(findings, SEVERITY_INFO, "costliest code", "%s", "");
    finding->subject = (struct finding_subject){.sym = g_strdup(leaders->code.name),
                                                .srcline = g_strdup(line->name),
                                                .data = g_strdup(data->name)};
    mention(finding, &leaders->code);
    if (leaders->by_waiting) {
        APPEND(finding, " waits most, for %.1f%% of CPU time", leaders->code.percent);
        finding->wait_percent = leaders->code.percent;
    } else {
        APPEND(finding, " has %.1f%% of the %s", leaders->code.percent,
               source_abilities[source].ticks ? "time at memory accesses"
               : summary->weighted            ? "total latency"
               : source != SOURCE_OTHER       ? "accesses"
                                              : "events");
        finding_add_evidence(finding, "cost_percent", leaders->code.percent);
    }
    append_mean(finding, summary, leaders->code.mean);
    if (data->name) {
        APPEND(finding, ". Of that, %.1f%% is on ", data->percent);
        mention(finding, data);
    }
    if (line->name) {
        APPEND(finding, data->name ? " and %.1f%% at " : ". Of that, %.1f%% is at ", line->percent);
        mention(finding, line);
    }
}

static void find_data(const struct leaders *leaders, GPtrArray *findings)
{
    const struct leader *top = &leaders->data, *field = &leaders->field;
    if (!top->name) {
        finding_add(findings, SEVERITY_INFO, "no data",
                    "No sample has a data address in a known mapping");
        return;
    }
    struct finding *finding = leaders->by_waiting ? add_most_awaited(findings, top)
                                                  : add_costliest(findings, "costliest data", top);
    finding->subject.data = g_strdup(top->name);
    if (!leaders->has_allocations &&
        (g_str_equal(top->name, "anon") || g_str_equal(top->name, "[heap]")) &&
        !g_str_equal(top->detail, "stack"))
        APPEND(finding, ". Record with --heap to name the allocations there");
    if (field->name) {
        APPEND(finding,
               leaders->by_waiting ? ". The %s waited for most is " : ". The costliest %s is ",
               *field->detail ? "field" : "type");
        mention(finding, field);
        if (*field->detail) {
            APPEND(finding, " of ");
            finding_mention(finding, field->detail, NULL, 0);
        }
        APPEND(finding, ", with %.1f%%", field->percent);
    }
    if (leaders->unknown_data_percent >= top->percent)
        APPEND(finding, ". The data behind %.1f%% is unknown", leaders->unknown_data_percent);
}

/* Names the latency above the mean that divides the accesses most unevenly: few, with much cost. */
static void find_latency(const struct summary *summary, const struct leaders *leaders,
                         GPtrArray *findings)
{
    if (!summary->weighted) {
        struct finding *finding = note_no_latency(summary, findings);
        if (!leaders->has_levels)
            APPEND(finding, ". These figures cannot tell cache hits from misses");
        return;
    }
    const struct latency_tail *best = NULL;
    double most = TAIL_WORTH_SAYING_POINTS;
    for (const struct latency_tail *tail = leaders->tails;
         tail < leaders->tails + leaders->tail_count; tail++) {
        if ((double)tail->start > leaders->mean &&
            tail->cost_percent - tail->access_percent >= most) {
            most = tail->cost_percent - tail->access_percent;
            best = tail;
        }
    }
    if (best)
        finding_add(findings, SEVERITY_INFO, "slow accesses",
                    "Accesses of %" PRIu64
                    " %s or more are %.1f%% of those with a latency, and have %.1f%% of the cost",
                    best->start, unit_of(summary), best->access_percent, best->cost_percent);
    else if (isfinite(leaders->mean))
        finding_add(findings, SEVERITY_INFO, "mean latency",
                    "The mean latency is %.1f %s an access", leaders->mean, unit_of(summary));
    else
        finding_add(findings, SEVERITY_INFO, "mean latency", "The mean latency is N/A");
}

void find_leaders(const struct summary *summary, const struct leaders *leaders, GPtrArray *findings)
{
    if (leaders->code.name)
        find_code(summary, leaders, findings);
    find_data(leaders, findings);
    if (leaders->level.name) {
        struct finding *finding =
            add_costliest(findings, "costliest memory level", &leaders->level);
        append_mean(finding, summary, leaders->level.mean);
        note_untimed(summary->recording, summary->first, findings);
    }
    find_latency(summary, leaders, findings);
    if (leaders->region.name)
        add_costliest(findings, "costliest region", &leaders->region);
}
