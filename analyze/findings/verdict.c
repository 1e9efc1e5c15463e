#include "analyze/findings/verdict.h"

#include <math.h>

enum {
    /* Percentages of CPU time. */
    BOUND_FROM = 40,
    NOT_BOUND_BELOW = 15,
    DOUBTFUL_FROM = 25,
    NOTABLE = 5,
    FEWEST_TICKS = 50,
};

/* The largest cause comes first, with its margin. Memory's share is always given. */
static void append_shares(GString *text, const struct time_split *split)
{
    static const char *const phrases[TIME_KINDS] = {
        [TIME_MEMORY] = "waits for memory",
        [TIME_CONTENTION] = "waits for lines that threads contend for",
        [TIME_FAULTS] = "goes to page faults",
        [TIME_UNKNOWN] = "is unknown",
    };
    enum time_kind first = TIME_MEMORY;
    for (enum time_kind kind = TIME_CONTENTION; kind <= TIME_FAULTS; kind++)
        if (split->kinds[kind] > split->kinds[first] &&
            time_split_percent(split, kind) >= NOT_BOUND_BELOW)
            first = kind;
    g_string_append_printf(text, ": %.0f%% (+-%.0f) of %s time %s",
                           time_split_percent(split, first), ceil(time_split_margin(split, first)),
                           split->is_user_only ? "user" : "CPU", phrases[first]);
    for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
        if (kind != first && phrases[kind] &&
            (kind == TIME_MEMORY || time_split_percent(split, kind) >= NOTABLE))
            g_string_append_printf(text, ", %.0f%% %s", time_split_percent(split, kind),
                                   phrases[kind]);
}

/* A word is said only if it holds whatever the unknown time was spent on. */
static void append_word(GString *text, const struct time_split *split)
{
    double waiting = 100 * time_split_waiting(split) / split->total;
    double faults = time_split_percent(split, TIME_FAULTS);
    double unknown = time_split_percent(split, TIME_UNKNOWN);
    double kernel = 100 * split->gaps[GAP_KERNEL] / split->total;
    const char *cause = faults > waiting                                            ? "page faults"
                        : split->kinds[TIME_CONTENTION] > split->kinds[TIME_MEMORY] ? "contention"
                                                                                    : "memory";
    if (MAX(waiting, faults) >= BOUND_FROM)
        g_string_append_printf(text, "Bound by %s", cause);
    else if (MAX(waiting, faults) >= NOT_BOUND_BELOW)
        g_string_append_printf(text, "%s bound by %s",
                               waiting + unknown >= BOUND_FROM ? "At least partly" : "Partly",
                               cause);
    else if (waiting + unknown < DOUBTFUL_FROM)
        g_string_append(text, "Not bound by memory");
    else if (100 * (waiting + unknown - kernel) < DOUBTFUL_FROM * (100 - kernel))
        g_string_append(text, "Not bound by memory outside the kernel");
    else
        g_string_append(text, "Cannot tell whether memory is the limit");
}

struct finding *find_verdict(const struct waiting *waiting, const struct time_split *split,
                             GPtrArray *findings)
{
    struct finding *finding = finding_add(findings, SEVERITY_IMPORTANT, "verdict", "%s", "");
    GString *text = finding->statement;
    if (!waiting->has_time) {
        g_string_assign(text, "The share of time that waits for memory is unknown: this recording "
                              "has no clock ticks");
        return finding;
    }
    if (split->ticks < FEWEST_TICKS) {
        g_string_printf(text, "Cannot tell whether memory is the limit from %.0f tick%s",
                        split->ticks, split->ticks == 1 ? "" : "s");
        finding_advise(finding, "record for longer, or raise -F");
        return finding;
    }
    append_word(text, split);
    append_shares(text, split);
    finding->wait_percent = 100 * time_split_waiting(split) / split->total;
    finding_add_evidence(finding, "ticks", split->ticks);
    return finding;
}

void note_verdict_limits(const struct waiting *waiting, const struct time_split *split,
                         GPtrArray *findings)
{
    static const struct {
        const char *what;
        const char *remedy;
    } gaps[GAPS] = {
        [GAP_KERNEL] = {"ran in the kernel, which was not sampled",
                        "record as root with --source timer; memrec --check says what prevents it"},
        [GAP_UNREADABLE] = {"ran in code that could not be read", NULL},
        [GAP_INSTRUCTION] = {"fell where the instruction before the tick is not known", NULL},
        [GAP_ADDRESS] = {"is at accesses whose addresses could not be found",
                         "record as root on x86-64, where the latency probe can time them"},
        [GAP_FEW_TICKS] = {"is in threads with too few ticks to judge",
                           "record for longer, or raise -F"},
        [GAP_LOST] = {"has no ticks: they were lost or left out", NULL},
    };
    for (enum time_gap gap = 0; split->total && gap < GAPS; gap++) {
        double percent = 100 * split->gaps[gap] / split->total;
        if (percent < 1)
            continue;
        struct finding *finding =
            finding_add(findings, percent < NOTABLE ? SEVERITY_DETAIL : SEVERITY_INFO,
                        "unknown time", "Unknown: %.0f%% %s", percent, gaps[gap].what);
        finding_add_evidence(finding, "unknown_percent", percent);
        if (gaps[gap].remedy && percent >= NOTABLE)
            finding_advise(finding, "%s", gaps[gap].remedy);
    }
    if (waiting->has_time && waiting->caches.is_typical)
        finding_add(
            findings, SEVERITY_DETAIL, "assumed caches",
            "The recording lacks the machine's cache sizes, so a common server's are assumed");
}

char *describe_bytes(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    double tenths = round(bytes * 10);
    return g_strdup_printf("%.*f %s", bytes < 10 && fmod(tenths, 10) != 0, bytes,
                           bytes == 1 && !unit ? "byte" : units[unit]);
}

char *describe_access(const struct access_profile *access, uint32_t line_size)
{
    g_autoptr(GString) text = g_string_new(access_pattern_name(access->pattern));
    if (access->pattern == PATTERN_STRIDED && access->stride) {
        uint64_t stride = llabs(access->stride);
        g_autofree char *size = stride % 1024
                                    ? g_strdup_printf("%" G_GUINT64_FORMAT " bytes", stride)
                                    : describe_bytes((double)stride);
        g_string_append_printf(text, " by %s", size);
    }
    if (access->footprint && access->pattern != PATTERN_FIXED) {
        g_autofree char *size = describe_bytes(access->footprint);
        g_string_append_printf(text, "%sover %s", text->len ? " " : "", size);
    }
    if (access->line_use && access->line_use < 1)
        g_string_append_printf(text, ", using %.0f of each %u bytes", access->line_use * line_size,
                               line_size);
    if (access->bandwidth)
        g_string_append_printf(text, ", at %.1f GB/s", access->bandwidth / 1e9);
    return text->len ? g_string_free(g_steal_pointer(&text), false) : NULL;
}
