/* Lines that threads contend for: pad where they share only the line, shard where the data too. */
#include "analyze/findings/advice/rules.h"
#include "analyze/model/sharing/sharing.h"

enum {
    MOST_LINES = 64,
    MOST_WRITERS = 4,
};

/* The costliest use that has a source line or, failing that, the costliest. */
static const struct line_use *main_use(const struct contended_line *line)
{
    const struct line_use *best = &g_array_index(line->uses, struct line_use, 0);
    for (guint at = 1; at < line->uses->len; at++) {
        const struct line_use *use = &g_array_index(line->uses, struct line_use, at);
        if (!use->srcline != !best->srcline ? !best->srcline : use->counts.cost > best->counts.cost)
            best = use;
    }
    return best;
}

/* "; it is written at a.c:12 and in worker", or nothing. */
static const char *list_writers(struct advisor *advisor, const struct contended_line *line)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    for (guint at = 0; at < line->uses->len && places->len < MOST_WRITERS; at++) {
        const struct line_use *use = &g_array_index(line->uses, struct line_use, at);
        struct hot_access code = {0};
        if (!use->counts.stores || !name_instruction(advisor, use->instruction, &code, NULL) ||
            !code.sym)
            continue;
        const char *place = code.srcline ? advisor_text(advisor, "at %s", code.srcline)
                                         : advisor_text(advisor, "in %s", use->caller ?: code.sym);
        if (!g_ptr_array_find_with_equal_func(places, place, g_str_equal, NULL))
            g_ptr_array_add(places, (char *)place);
    }
    g_ptr_array_add(places, NULL);
    g_autofree char *list = g_strjoinv(" and ", (char **)places->pdata);
    return *list ? advisor_text(advisor, "; it is written %s", list) : "";
}

static bool is_lock(const struct contended_line *line)
{
    for (guint at = 0; at < line->uses->len; at++) {
        const char *symbol = g_array_index(line->uses, struct line_use, at).symbol;
        if (symbol && g_regex_match_simple("mutex|rwlock|spin_?lock|lll_lock|futex", symbol,
                                           G_REGEX_CASELESS, 0))
            return true;
    }
    return false;
}

/* The bytes from the first thread's data to the next one's. */
static uint32_t distance_between_uses(const struct contended_line *line)
{
    const struct line_use *first = &g_array_index(line->uses, struct line_use, 0);
    for (const struct line_use *use = first; use < first + line->uses->len; use++)
        if (use->offset != first->offset && g_strcmp0(use->threads, first->threads))
            return use->offset - first->offset;
    return 0;
}

static void word_padding(struct advisor *advisor, struct finding *finding,
                         const struct contended_line *line, const char *data,
                         const struct hot_access *place)
{
    const struct language *language = place->language;
    uint32_t size = advisor->caches->line_size, distance = distance_between_uses(line);
    finding->title = g_strdup_printf("pad %s", data);
    g_string_printf(finding->statement, "%u threads use different bytes of one %u-byte line%s",
                    line->thread_count, size, list_writers(advisor, line));
    const char *align = language->align
                            ? advisor_text(advisor, "align it with %s, or ",
                                           advisor_words(advisor, language->align, size))
                            : "";
    finding_advise(
        finding, "Give each thread's part a line of its own: %sadd %s after it%s", align,
        advisor_words(advisor, language->padding ?: "$N bytes", size - MIN(distance, size - 1)),
        line->move_apart ? ". Move these apart:" : "");
    if (line->move_apart)
        g_ptr_array_add(finding->details,
                        g_strdup(advisor_spell(advisor, place, line->move_apart)));
}

static void word_sharding(struct advisor *advisor, struct finding *finding,
                          const struct contended_line *line, const char *data)
{
    finding->title = g_strdup_printf("shard %s", data);
    g_string_printf(finding->statement, "%u threads %s%s", line->thread_count,
                    is_lock(line) ? "take turns at one lock" : "pass the same bytes back and forth",
                    list_writers(advisor, line));
    finding_advise(finding, "%s%s",
                   is_lock(line) ? "Give each thread its own data and lock, on lines of their own, "
                                   "or take the lock once for a batch of work"
                                 : "Give each thread its own copy, on a line of its own, and "
                                   "combine the copies at the end or when they are read",
                   finding->subject.srcline || main_use(line)->caller
                       ? ""
                       : ". Record with -g to see the callers");
}

/* All the time at the contended accesses. Without sharing they need not be atomic either. */
static double contended_time_percent(const struct advisor *advisor)
{
    double ns = 0, contention = 0;
    for (uint32_t at = 0; at < advisor->waiting->access_count; at++) {
        const struct time_split *time = &advisor->waiting->accesses[at].time;
        contention += time->kinds[TIME_CONTENTION];
        ns += time->kinds[TIME_CONTENTION] > time->kinds[TIME_MEMORY] ? time->total : 0;
    }
    return time_split_percent(&advisor->split, TIME_CONTENTION) * MAX(ns / contention, 1);
}

static bool advise_on_line(struct advisor *advisor, const struct contended_line *line, double part,
                           double percent, GError **error)
{
    const struct line_use *use = main_use(line);
    struct hot_access place = {
        .caller = use->caller, .alloc_site = use->alloc_site, .data = line->data};
    if (use->alloc_site && !g_strcmp0(line->data, use->alloc_site))
        place.data = advisor_allocation(advisor, use->alloc_site);
    if (!name_instruction(advisor, use->instruction, &place, error))
        return false;
    const char *data = advisor_spell(advisor, &place, place.data) ?: "the contended data";
    bool is_false = line->verdict == SHARING_FALSE;
    struct cause cause = {is_false        ? "false sharing"
                          : is_lock(line) ? "contended lock"
                                          : "true sharing",
                          is_false ? "pad" : "shard",
                          use->type ?: data,
                          percent,
                          {0.8 * percent, 1.15 * percent}};
    if (!is_false && advisor->waiting->has_time)
        cause.gain = (struct gain){0.9 * percent,
                                   MAX(part * contended_time_percent(advisor), 1.15 * percent)};
    /* Threads that find a lock taken sleep and are woken, which the kernel spends time on. */
    if (!is_false && advisor->waiting->has_time && is_lock(line)) {
        double kernel = part * 100 * advisor->split.gaps[GAP_KERNEL] / advisor->split.total;
        cause.gain = (struct gain){cause.gain.low + 0.7 * kernel, 1.1 * (cause.gain.high + kernel)};
    }
    struct finding *finding = advisor_add(advisor, &cause, &place);
    if (finding) {
        finding_add_evidence(finding, "threads", line->thread_count);
        if (is_false)
            word_padding(advisor, finding, line, data, &place);
        else
            word_sharding(advisor, finding, line, data);
    }
    return true;
}

bool advise_on_sharing(struct advisor *advisor, GError **error)
{
    if (advisor->waiting->has_time ? time_split_percent(&advisor->split, TIME_CONTENTION) < 1
                                   : !sharing_is_possible(advisor->recording))
        return true;
    g_autoptr(sharing_t) sharing = sharing_create(advisor->recording, advisor->selection, error);
    if (!sharing || !sharing_describe(sharing, MOST_LINES, error))
        return false;
    const struct contended_line *lines = (const struct contended_line *)sharing->lines->data;
    double all = (double)(sharing->costs[SHARING_FALSE] + sharing->costs[SHARING_TRUE]);
    for (guint at = 0; all && at < MIN(sharing->lines->len, MOST_LINES); at++) {
        double part = (double)lines[at].counts.cost / all;
        double percent = advisor->waiting->has_time
                             ? part * time_split_percent(&advisor->split, TIME_CONTENTION)
                             : sharing_overhead(sharing, &lines[at].counts);
        if (lines[at].uses->len && !advise_on_line(advisor, &lines[at], part, percent, error))
            return false;
    }
    return true;
}
