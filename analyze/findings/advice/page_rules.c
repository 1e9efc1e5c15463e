/* Changes to how memory is mapped: larger pages, and keeping pages that will be needed again. */
#include <math.h>
#include <stdio.h>

#include "analyze/findings/advice/rules.h"

enum {
    /* Faults are repeated if they bring in this many times the pages that they lie in. */
    FEWEST_REPEATS = 3,
    FEWEST_FAULT_SAMPLES = 16,
    MOST_FAULT_PLACES = 16,
};

/* Blocks of 64 pages, so that sampling one fault in 61 meets most of them. */
static const char FAULT_PLACES[] =
    "SELECT instruction_id, faults, samples, blocks * 262144.0, "
    "(SELECT place FROM raw_call WHERE id = site), faults / (SELECT total(period) FROM raw_fault) "
    "FROM (SELECT f.instruction_id, total(period) AS faults, count(*) AS samples, "
    "count(DISTINCT (addr >> 18) || ' ' || address_space) AS blocks, max(o.instruction_id) AS site "
    "FROM raw_fault f JOIN raw_thread t ON t.id = thread_id JOIN raw_mapping m ON m.id = "
    "mapping_id "
    "LEFT JOIN raw_object o ON o.id = object_id WHERE region IN ('heap', 'anon') GROUP BY 1) "
    "ORDER BY 2 DESC";

/* All the data that would gain from huge pages is one finding, which names the costliest. */
struct huge_pages {
    struct finding *finding;
    GHashTable *names; /* Of its data. */
    double tlb_percent;
    double fault_percent;
};

/* As advisor_add. */
static struct finding *add_huge_pages(struct advisor *advisor, struct huge_pages *huge,
                                      const struct cause *cause, const struct hot_access *access)
{
    struct finding *finding = advisor_add(advisor, cause, access);
    const char *name = access->variable ?: access->alloc_site;
    huge->finding = finding ?: huge->finding;
    if (name && (finding || cause->wait_percent >= 1))
        g_hash_table_add(huge->names, g_strdup(name));
    return finding;
}

static void close_huge_pages(const struct huge_pages *huge)
{
    guint count = g_hash_table_size(huge->names);
    if (!huge->finding)
        return;
    if (huge->tlb_percent && huge->fault_percent >= 1)
        g_string_append_printf(huge->finding->statement,
                               "; and %.0f%% of the time goes to the faults of small pages",
                               huge->fault_percent);
    if (count > 1) {
        g_autofree char *first = huge->finding->title;
        huge->finding->title = g_strdup_printf("%s, and %u more", first, count - 1);
    }
}

static void word_huge_pages(struct advisor *advisor, struct finding *finding,
                            const struct hot_access *access)
{
    /* Objects that pointers lead to are mostly far smaller than a page. */
    const struct access_code *code = access->profile ? access->profile->code : NULL;
    const char *allocation = code && code->link ? "one large block that holds all these objects"
                                                : advisor_allocation(advisor, access->alloc_site);
    const char *memory = access->variable ?: allocation ?: "the memory";
    finding->title =
        g_strdup_printf("use huge pages for %s", access->variable ?: data_name(access));
    if (!g_strcmp0(recording_meta(advisor->recording, "huge_pages"), "never"))
        g_ptr_array_add(
            finding->details,
            g_strdup("echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled"));
    const struct language *language = access->language;
    const char *trial = language_trials(language, advisor->recording).huge_pages;
    bool has_trial = trial && !access->variable;
    /* Memory that a runtime keeps for itself, as for a Go map, is out of the program's reach. */
    const char *call = language->huge_pages && (language->if_in_malloc || !access->is_in_template)
                           ? advisor_text(advisor, "Call %s on %s before it is first used. ",
                                          language->huge_pages, memory)
                           : "";
    finding_advise(finding, "%s%s with no change to the source:", call,
                   !has_trial ? "This tries huge pages, for every program,"
                   : language->if_in_malloc
                       ? advisor_text(advisor, "%s, this tries huge pages", language->if_in_malloc)
                       : "This tries huge pages");
    g_ptr_array_add(
        finding->details,
        has_trial ? language_fill(trial, 0, advisor->recording)
                  : g_strdup("echo always | sudo tee /sys/kernel/mm/transparent_hugepage/enabled"));
}

/* A tick does not say what size its page has. The machine's use of huge pages and the faults do. */
static bool is_on_small_pages(const struct advisor *advisor, const struct hot_access *access,
                              double faults)
{
    const struct recording *recording = advisor->recording;
    double footprint = access->profile->footprint;
    return access->tlb_miss_share > 0.3 || faults * SMALL_PAGE > footprint / 2 ||
           (recording_meta(recording, "huge_bytes_in_use") &&
            recording_meta_number(recording, "huge_bytes_in_use") < footprint / 4);
}

static void advise_on_tlb(struct advisor *advisor, struct huge_pages *huge, double faults)
{
    const struct cache_model *caches = advisor->caches;
    FOR_HOT_ACCESSES(advisor, access)
    {
        const struct access_profile *profile = access->profile;
        bool is_anonymous = access->variable || !g_strcmp0(access->region, "anon") ||
                            !g_strcmp0(access->region, "heap");
        bool is_stream = profile->pattern == PATTERN_SEQUENTIAL || profile->is_in_order ||
                         (profile->stride && llabs(profile->stride) < SMALL_PAGE / 2);
        if (!is_anonymous || is_stream || !is_on_small_pages(advisor, access, faults) ||
            profile->footprint < 2 * caches->tlb_bytes[1] ||
            (advisor->waiting->has_time && profile->tlb_misses < 0.5))
            continue;
        /* Where the lines themselves fit in a cache, the walks of the page tables are most of the
         * wait. */
        bool lines_fit = profile->footprint / profile->crowding < caches->bytes[LEVEL_L3] / 2 &&
                         !profile->sweep_bytes;
        struct cause cause = {"more pages than the TLB reaches", "huge-pages", "", access->percent,
                              lines_fit ? gain_of(access, 0.1, 0.55) : gain_of(access, 0, 0.4)};
        huge->tlb_percent += access->percent;
        struct finding *finding = add_huge_pages(advisor, huge, &cause, access);
        if (!finding)
            continue;
        g_string_printf(finding->statement,
                        "The accesses are spread over %s, and the TLB reaches %s",
                        advisor_bytes(advisor, profile->footprint),
                        advisor_bytes(advisor, caches->tlb_bytes[1]));
        finding_add_evidence(finding, "footprint_bytes", profile->footprint);
        word_huge_pages(advisor, finding, access);
    }
}

static void word_reuse(struct advisor *advisor, struct finding *finding,
                       const struct hot_access *place)
{
    finding->title = g_strdup_printf("reuse %s", data_name(place));
    const struct language *language = place->language;
    const char *trial = language_trials(language, advisor->recording).keeping;
    finding_advise(
        finding, "Allocate it once and keep it, in place of freeing it and allocating it again%s%s",
        place->alloc_site || !language->if_in_malloc ? "" : " (--heap names the place)",
        !trial ? ""
        : language->if_in_malloc
            ? advisor_text(advisor, ". %s, this keeps it with no change to the source:",
                           language->if_in_malloc)
            : ". This keeps it with no change to the source:");
    if (trial)
        g_ptr_array_add(finding->details, language_fill(trial, 0, advisor->recording));
}

static bool advise_on_fault_place(struct advisor *advisor, struct huge_pages *huge,
                                  sqlite3_stmt *row, GError **error)
{
    const struct time_split *split = &advisor->split;
    double page = recording_meta_number(advisor->recording, "page_bytes") ?: SMALL_PAGE;
    double faults = sqlite3_column_double(row, 1), span = sqlite3_column_double(row, 3);
    double part = sqlite3_column_double(row, 5),
           percent = part * time_split_percent(split, TIME_FAULTS);
    const char *site = (const char *)sqlite3_column_text(row, 4);
    struct hot_access place = {.alloc_site = site, .data = advisor_allocation(advisor, site)};
    if (sqlite3_column_int(row, 2) < FEWEST_FAULT_SAMPLES)
        return true;
    if (!name_instruction(advisor, sqlite3_column_int(row, 0), &place, error))
        return false;

    /* Entering the kernel, and giving the pages back, take time that is not counted as faults. */
    double kernel = part * 100 * split->gaps[GAP_KERNEL] / split->total;
    double more = kernel ? MIN(kernel, 1.5 * percent) : 0.25 * percent;
    bool repeats = faults * page >= FEWEST_REPEATS * span;
    struct cause cause = {"repeated page faults",
                          "reuse",
                          "",
                          percent,
                          {0.75 * percent + 0.4 * more, 1.1 * percent + 1.2 * more}};
    /* Huge pages take fewer faults, but as many bytes must be cleared. */
    if (!repeats)
        cause = (struct cause){"first-touch page faults",
                               "huge-pages",
                               "",
                               percent,
                               {0.3 * (percent + more), 0.75 * (percent + more)}};
    bool can_be_huge = !repeats && span >= 16 << 20 && faults * page > span / 4;
    huge->fault_percent += can_be_huge ? percent : 0;
    struct finding *finding = repeats       ? advisor_add(advisor, &cause, &place)
                              : can_be_huge ? add_huge_pages(advisor, huge, &cause, &place)
                                            : NULL;
    if (!finding)
        return true;
    g_string_printf(finding->statement, "About %.0f page faults fell on %s%s", faults,
                    advisor_bytes(advisor, span),
                    repeats
                        ? advisor_text(advisor, ", so each page was mapped anew some %.0f times",
                                       faults * page / span)
                        : ", one for each page");
    finding_add_evidence(finding, "faults", faults);
    (repeats ? word_reuse : word_huge_pages)(advisor, finding, &place);
    return true;
}

static bool run_page_rules(struct advisor *advisor, struct huge_pages *huge, GError **error)
{
    g_autoptr(sqlite3_stmt) faults = reader_prepare(advisor->recording->connection, SQL_ON_TABLES,
                                                    "SELECT total(period) FROM raw_fault", error);
    if (!faults)
        return false;
    advise_on_tlb(advisor, huge,
                  sqlite3_step(faults) == SQLITE_ROW ? sqlite3_column_double(faults, 0) : 0);
    /* Sampled faults cannot be filtered as samples are. */
    if (!(time_split_percent(&advisor->split, TIME_FAULTS) >= 2) ||
        !selection_is_everything(advisor->selection))
        return true;
    g_autoptr(sqlite3_stmt) row =
        reader_prepare(advisor->recording->connection, SQL_ON_VIEWS, FAULT_PLACES, error);
    for (int at = 0; row && at < MOST_FAULT_PLACES && sqlite3_step(row) == SQLITE_ROW; at++)
        if (!advise_on_fault_place(advisor, huge, row, error))
            return false;
    return row;
}

bool advise_on_pages(struct advisor *advisor, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct huge_pages huge = {.names = names};
    if (!run_page_rules(advisor, &huge, error))
        return false;
    close_huge_pages(&huge);
    return true;
}
