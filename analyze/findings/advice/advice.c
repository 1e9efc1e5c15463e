/* Runs the rules, joins the accesses of one cause, and ranks the findings. */
#include <math.h>

#include "analyze/engine/errand.h"
#include "analyze/findings/advice/rules.h"
#include "util/order.h"
#include "util/short_names.h"

enum {
    /* Percentages of CPU time. */
    LEAST_GAIN = 5,
    LEAST_WAIT = 10, /* Of a finding without a gain. */
    WIDEST_RANGE = 30,
    LARGEST_GAIN = 98,
    FEWEST_TICKS = 50,
};

const char *advisor_text(struct advisor *advisor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(advisor->texts, text);
}

const char *advisor_bytes(struct advisor *advisor, double bytes)
{
    g_autofree char *text = describe_bytes(bytes);
    return g_string_chunk_insert(advisor->texts, text);
}

static bool site_has_line(const char *site)
{
    return g_regex_match_simple(" [^ ]+:[0-9]+$", site, G_REGEX_RAW, 0);
}

const char *advisor_site(struct advisor *advisor, const char *site)
{
    return site_has_line(site) ? advisor_text(advisor, "at%s", strrchr(site, ' '))
                               : advisor_text(advisor, "in %s", site);
}

const char *advisor_allocation(struct advisor *advisor, const char *site)
{
    /* HotSpot maps its heap itself, so that site says nothing of the Java program. */
    if (site && !advisor->language->if_in_malloc && g_str_has_prefix(site, "os::"))
        return "the JVM's memory";
    return site ? advisor_text(advisor, "the data allocated %s", advisor_site(advisor, site))
                : NULL;
}

const char *advisor_reach(struct advisor *advisor, const struct hot_access *access)
{
    const struct access_profile *profile = access->profile;
    const char *level = memory_level_name(profile->level);
    return profile->footprint ? advisor_text(advisor, "over %s from %s",
                                             advisor_bytes(advisor, profile->footprint), level)
                              : advisor_text(advisor, "from %s", level);
}

/* A library is no place to make a change, but its caller or its data's allocation may be. */
static void give_place(struct finding *finding, const struct hot_access *access)
{
    struct finding_subject *subject = &finding->subject;
    /* A template's caller is most often another template. */
    bool prefers_site = access->is_in_library ? !access->caller : access->is_in_template;
    const char *site = prefers_site ? access->alloc_site : NULL;
    const char *line = site && site_has_line(site) ? strrchr(site, ' ') : NULL;
    subject->data = g_strdup(access->data);
    if (line) {
        subject->sym = g_strndup(site, line - site);
        subject->srcline = g_strdup(line + 1);
    } else if (access->is_in_library && access->caller) {
        subject->sym = g_strdup(access->caller);
    } else {
        subject->sym = g_strdup(access->sym);
        subject->dso = g_strdup(access->dso);
        subject->srcline = g_strdup(access->srcline);
    }
}

struct finding *advisor_add(struct advisor *advisor, const struct cause *cause,
                            const struct hot_access *access)
{
    const char *key = advisor_text(advisor, "%s %s", cause->fix, cause->object);
    struct finding *finding = g_hash_table_lookup(advisor->by_cause, key);
    bool is_new = !finding;
    if (is_new) {
        finding = finding_add(advisor->findings, SEVERITY_IMPORTANT, cause->kind, "%s", "");
        finding->fix = cause->fix;
        finding->wait_percent = finding->gain_low = finding->gain_high = 0;
        g_hash_table_insert(advisor->by_cause, (char *)key, finding);
        g_hash_table_insert(advisor->of_finding, finding, g_hash_table_new(NULL, NULL));
    }
    finding->wait_percent += cause->wait_percent;
    finding->gain_low += cause->gain.low;
    finding->gain_high += cause->gain.high;
    if (access && access->profile)
        g_hash_table_add(g_hash_table_lookup(advisor->of_finding, finding),
                         (void *)access->profile);
    if (access && is_new)
        give_place(finding, access);
    return is_new ? finding : NULL;
}

static bool has_gain(const struct finding *finding)
{
    return !g_str_equal(finding->fix, "none");
}

static int compare_gains(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    return COMPARE(b->gain_low + b->gain_high, a->gain_low + a->gain_high)
               ?: COMPARE(b->wait_percent, a->wait_percent);
}

static void round_gain(struct finding *finding)
{
    double high = MIN(round(finding->gain_high), LARGEST_GAIN), low = round(finding->gain_low);
    double excess = MAX(high - low - WIDEST_RANGE, 0);
    finding->gain_high = high - floor(excess / 2);
    finding->gain_low = CLAMP(low + ceil(excess / 2), 0, finding->gain_high);
}

static bool share_an_access(const struct advisor *advisor, void *one, void *other)
{
    GHashTableIter accesses;
    void *access;
    g_hash_table_iter_init(&accesses, g_hash_table_lookup(advisor->of_finding, one));
    while (g_hash_table_iter_next(&accesses, &access, NULL))
        if (g_hash_table_contains(g_hash_table_lookup(advisor->of_finding, other), access))
            return true;
    return false;
}

static void rank_findings(struct advisor *advisor)
{
    GPtrArray *findings = advisor->findings;
    for (guint at = findings->len; at--;) {
        struct finding *finding = findings->pdata[at];
        round_gain(finding);
        if (has_gain(finding) ? finding->gain_high < LEAST_GAIN
                              : finding->wait_percent < LEAST_WAIT)
            g_ptr_array_remove_index(findings, at);
    }
    g_ptr_array_sort(findings, compare_gains);
    for (guint at = 0; at < findings->len; at++) {
        struct finding *finding = findings->pdata[at];
        for (guint before = 0; has_gain(finding) && !finding->overlaps && before < at; before++)
            if (share_an_access(advisor, finding, findings->pdata[before]))
                finding->overlaps = before + 1;
        if (advisor->waiting->has_time)
            continue;
        finding_add_evidence(finding, "latency_percent", finding->wait_percent);
        g_string_append_printf(finding->statement, "; that is %.0f%% of the latency of all misses",
                               finding->wait_percent);
        finding->wait_percent = finding->gain_low = finding->gain_high = NAN;
    }
}

static bool run_rules(struct advisor *advisor, GError **error)
{
    if (advisor->waiting->has_time && advisor->split.ticks < FEWEST_TICKS)
        return true;
    if (!find_hot_accesses(advisor, error) || !advise_on_sharing(advisor, error))
        return false;
    advise_on_placement(advisor);
    advise_on_loop_order(advisor);
    advise_on_cache_sets(advisor);
    advise_on_structs(advisor);
    advise_on_chases(advisor);
    advise_on_prefetching(advisor);
    advise_on_streams(advisor);
    return advise_on_pages(advisor, error);
}

GPtrArray *find_advice(struct recording *recording, const struct selection *selection,
                       GError **error)
{
    struct advisor advisor = {.recording = recording, .selection = selection};
    g_auto(errand_t) errand;
    errand_start(&errand, recording, advice_load_ahead, NULL);
    if (!waiting_split(recording, selection, &advisor.split, error))
        return NULL;
    if (!(advisor.waiting = waiting_of(recording, error)))
        return NULL;
    advisor.caches = &advisor.waiting->caches;
    g_autoptr(GArray) accesses = advisor.accesses =
        g_array_new(false, false, sizeof(struct hot_access));
    g_autoptr(GStringChunk) texts = advisor.texts = g_string_chunk_new(1 << 12);
    g_autoptr(GPtrArray) findings = advisor.findings = findings_new();
    g_autoptr(GHashTable) by_cause = advisor.by_cause = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) of_finding = advisor.of_finding =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    bool is_done = run_rules(&advisor, error);
    sqlite3_finalize(advisor.naming);
    if (!is_done)
        return NULL;
    rank_findings(&advisor);
    return g_steal_pointer(&findings);
}

char *advice_title(const struct finding *finding)
{
    if (!has_gain(finding))
        return g_strdup_printf("No gain but from less data: %s", finding->title);
    if (isnan(finding->gain_high))
        return g_strdup_printf("Gain unknown: %s", finding->title);
    return g_strdup_printf("Saves %.0f-%.0f%% of CPU time: %s", finding->gain_low,
                           finding->gain_high, finding->title);
}

char *advice_place(const struct finding *finding)
{
    const struct finding_subject *subject = &finding->subject;
    const size_t widest = 48;
    g_autofree char *function = subject->sym ? name_shorten(subject->sym, widest) : NULL;
    return function ? g_strjoin("  ", function, subject->srcline, NULL)
                    : g_strdup(subject->srcline ?: "");
}

char *advice_text(const struct finding *finding)
{
    GString *text = g_string_new(finding->advice);
    for (guint at = 0; at < finding->details->len; at++)
        g_string_append_printf(text, "\n    %s", (const char *)finding->details->pdata[at]);
    if (finding->overlaps)
        g_string_append_printf(text,
                               "\nThis is for the same waiting as %u, so the gains do not add up",
                               finding->overlaps);
    return g_string_free(text, false);
}

bool note_no_advice(struct recording *recording, const struct selection *selection,
                    const GPtrArray *advice, GPtrArray *notes, GError **error)
{
    struct time_split split;
    if (advice->len && has_gain(advice->pdata[0]))
        return true;
    if (!waiting_split(recording, selection, &split, error))
        return false;
    double left = time_split_percent(&split, TIME_MEMORY) +
                  time_split_percent(&split, TIME_CONTENTION) +
                  time_split_percent(&split, TIME_FAULTS);
    for (guint at = 0; at < advice->len; at++)
        left -= ((const struct finding *)advice->pdata[at])->wait_percent;
    /* Unknown time in the program's own code may be waiting. */
    left += 100 * (split.kinds[TIME_UNKNOWN] - split.gaps[GAP_KERNEL]) / split.total;
    bool is_healthy = split.ticks >= FEWEST_TICKS && left < 2 * LEAST_WAIT &&
                      time_split_percent(&split, TIME_UNKNOWN) < 50;
    finding_add(notes, SEVERITY_IMPORTANT, "no advice", "%s",
                is_healthy
                    ? "There is nothing worth changing in how this program uses memory"
                    : "No advice: the recording shows no cause that a known change would remove");
    return true;
}
