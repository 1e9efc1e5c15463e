#include "analyze/findings/notes.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/units.h"
#include "schema/problems.h"
#include "schema/program_warnings.h"
#include "schema/unreadable.h"
#include "util/text.h"

enum {
    /* Below this, a share of 50% is uncertain by more than 10 points. */
    ENOUGH_SAMPLES = 100,
    MISLEADING_PERCENT = 10,
    MOST_BINARIES_NAMED = 3,
};

void note_incomplete(const struct recording *recording, GPtrArray *notes)
{
    g_autofree char *unreadable =
        recording->has_timer ? describe_unreadable_ticks(recording->connection->db) : NULL;
    if (unreadable)
        finding_add(notes, SEVERITY_WARNING, "unreadable code", "%s", unreadable);
    if (!recording_meta_number(recording, "complete"))
        finding_add(
            notes, SEVERITY_WARNING, "incomplete recording",
            "%s is incomplete (%s); the report covers what it holds", recording->reader->name,
            recording_meta(recording, "incomplete") ?: "memrec is still running, or was killed");
    for (const struct program_warning *warning = program_warnings; warning->key; warning++) {
        const char *value = recording_meta(recording, warning->key);
        if (value && !g_str_equal(value, "0"))
            finding_add(notes, SEVERITY_WARNING, warning->key, "%s%s%s", warning->before, value,
                        warning->after);
    }
}

uint64_t count_lost_samples(const struct recording *recording)
{
    double lost = recording_meta_number(recording, "lost_samples");
    return lost > 0 && lost < (double)INT64_MAX ? (uint64_t)lost : 0;
}

static void note_skipped_ticks(const struct event *event, GPtrArray *notes)
{
    static const char *const places[SKIP_REASONS] = {
        [SKIP_NO_ACCESS] = "at no memory access",
        [SKIP_UNKNOWN_ACCESS] = "after an unknown instruction",
        [SKIP_UNREADABLE_CODE] = "in unreadable code",
        [SKIP_UNREADABLE_KERNEL] = "in unreadable kernel code",
        [SKIP_FILTERED] = "at accesses that were not asked for",
        [SKIP_OWN] = "in memrec's own code",
        [SKIP_PAGE_FAULT] = "in page faults",
    };
    bool timer = source_abilities[event->source].ticks;
    double all = (double)(timer ? event->sums.cost : event->sums.samples), parts[SKIP_REASONS];
    for (enum skip_reason reason = 0; reason < SKIP_REASONS; reason++) {
        parts[reason] =
            (double)(timer ? event->skipped[reason].cost : event->skipped[reason].samples);
        all += places[reason] ? parts[reason] : 0;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    for (enum skip_reason reason = 0; reason < SKIP_REASONS; reason++)
        if (places[reason] && event->skipped[reason].samples && all > 0)
            g_string_append_printf(line, ", %.1f%% %s (%" PRIu64 ")", 100 * parts[reason] / all,
                                   places[reason], event->skipped[reason].samples);
    if (line->len)
        finding_add(notes, SEVERITY_INFO, "skipped samples", "%s left out:%s",
                    timer ? "Ticks" : "Samples", line->str + 1);
}

static void note_sampling_rate(const struct event *event, GPtrArray *notes)
{
    uint64_t samples = event->sums.samples, lost = event->skipped[SKIP_LOST].samples;
    uint64_t late = event->skipped[SKIP_LATE].samples,
             pauses = event->skipped[SKIP_THROTTLED].samples;
    struct finding *finding;
    if (lost && (double)lost >= 0.01 * (double)samples) {
        double percent = 100 * (double)lost / ((double)lost + (double)samples);
        finding = finding_add(notes, SEVERITY_WARNING, "lost samples",
                              "%.1f%% of the samples were lost", percent);
        finding_add_evidence(finding, "lost_percent", percent);
        finding_advise(finding, "record at a lower rate (-F)");
    }
    if (late > samples / 100 && samples >= ENOUGH_SAMPLES)
        finding_add(notes, SEVERITY_INFO, "late ticks",
                    "The kernel skipped %" PRIu64 " ticks that fell due while it served another",
                    late);
    if (pauses) {
        finding = finding_add(notes, SEVERITY_WARNING, "throttling",
                              "the kernel paused sampling %" PRIu64 " times", pauses);
        finding_add_evidence(finding, "pauses", (double)pauses);
        finding_advise(finding, "record at a lower rate (-F)");
    }
    if (samples && samples < ENOUGH_SAMPLES) {
        finding = finding_add(notes, SEVERITY_WARNING, "few samples",
                              "too few samples (%" PRIu64 "), so a share may be off by %.0f points",
                              samples, 100 / sqrt((double)samples));
        finding_add_evidence(finding, "samples", (double)samples);
        if (event->skipped[SKIP_UNREADABLE_CODE].samples < samples)
            finding_advise(finding, "record for longer or at a higher rate (-F)");
    }
}

void note_event(const struct event *event, GPtrArray *notes)
{
    if (source_abilities[event->source].ticks && event->sums.samples)
        finding_add(notes, SEVERITY_INFO, "meaning of shares",
                    "Shares are of the time spent at accesses, which includes cache hits");
    note_skipped_ticks(event, notes);
    if (event->min_latency && event->weighted_samples)
        finding_add(notes, SEVERITY_INFO, "latency threshold",
                    "Accesses faster than %" PRIu64 " cycles were not sampled", event->min_latency);
    note_sampling_rate(event, notes);
}

/* The share of a row of note_missing_names' groups; 0 for code that has a name. */
static double unnamed_percent(const struct groups *groups, size_t number)
{
    const uint64_t *row = groups_row(groups, number);
    struct cell share = groups_cell(groups, row, (struct column_ref){0}, NULL);
    return share.kind != CELL_NONE && !groups_part(groups, row, 0, 2).number ? share.real : 0;
}

bool note_missing_names(struct recording *recording, const struct summary *summary,
                        GPtrArray *notes, GError **error)
{
    const struct key binary = {.parts = {{&attribute_binary, ASCENDING},
                                         {LOOK_UP(binary, "problem"), ASCENDING},
                                         {LOOK_UP(symbol, "name NOT NULL"), ASCENDING}}};
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) measures = measures_named(summary ? summary_share(summary) : "overhead");
    g_autoptr(GPtrArray) no_filters = g_ptr_array_new();
    g_ptr_array_add(keys, (void *)&binary);
    struct selection everything = {.filters = no_filters};
    struct query query = {keys, measures, &(struct order_term){.ascending = false}, 1,
                          .selection = &everything};
    g_autoptr(groups_t) groups = summary ? summary_rank(summary, keys, measures, error)
                                         : groups_create(recording, &query, error);
    if (!groups)
        return false;
    const struct group_table *worst = NULL;
    double most = MISLEADING_PERCENT;
    for (const struct group_table *table = groups->tables;
         table < groups->tables + groups->table_count; table++) {
        double percent = 0;
        for (size_t at = 0; at < table->count; at++)
            percent += unnamed_percent(groups, table->first + at);
        if (percent >= most) {
            worst = table;
            most = percent;
        }
    }
    if (!worst)
        return true;

    struct finding *finding = finding_add(notes, SEVERITY_WARNING, "missing symbols",
                                          "%.0f%% of the cost is in code without symbols", most);
    finding_add_evidence(finding, "cost_percent", most);
    finding_advise(finding, "%s",
                   recording_meta(recording, "imported_from")
                       ? "--symfs, --buildid-dir and --kallsyms say where they are"
                       : "install debug symbols, then run memrec --resolve");
    for (size_t at = 0; at < worst->count && finding->details->len < MOST_BINARIES_NAMED; at++) {
        const uint64_t *row = groups_row(groups, worst->first + at);
        double percent = unnamed_percent(groups, worst->first + at);
        const char *problem = groups_part(groups, row, 0, 1).text;
        if (percent >= 1)
            g_ptr_array_add(finding->details,
                            g_strdup_printf("%.0f%% in %s%s%s", percent,
                                            groups_part(groups, row, 0, 0).text ?: "[unknown]",
                                            problem ? ": " : "", problem ?: ""));
    }
    return true;
}

const char *explain_unusable_dwarf(const struct recording *recording)
{
    g_autoptr(sqlite3_stmt) row = reader_prepare(
        recording->connection, SQL_ON_TABLES,
        "SELECT name || ': ' || problem FROM raw_binary WHERE problem GLOB '" DWARF_PROBLEM "*'",
        NULL);
    return row && sqlite3_step(row) == SQLITE_ROW
               ? g_intern_string((const char *)sqlite3_column_text(row, 0))
               : NULL;
}

const char *explain_absence(const struct recording *recording, const struct event *event,
                            enum absence absence)
{
    bool timer = source_abilities[event->source].ticks;
    switch (absence) {
    case ABSENT_WEIGHT:
        if (event->weighted_samples)
            return "these samples have no latency";
        return (timer ? recording_meta(recording, "weight_note") : NULL)
                   ?: timer ? "the timer source measured no latency"
                            : "no sample of this event has a latency";
    case ABSENT_HARDWARE:
        return timer ? "only hardware sampling measures this, and the source was the timer"
                     : "the processor does not report this for this event";
    case ABSENT_ADDRESS:
        return "these samples have no data address in a known mapping";
    case ABSENT_NAME:
        return "no symbol covers these samples";
    case ABSENT_LINE:
        return explain_unusable_dwarf(recording)
                   ?: "no debug information covers these samples; build with -g, or install it and "
                      "run "
                      "memrec --resolve";
    case ABSENT_TYPE:
        return explain_unusable_dwarf(recording)
                   ?: "debug information gives these samples no type, or no field; build with -g, "
                      "or "
                      "install it and run memrec --resolve";
    case ABSENT_PHYS_ADDR:
        return "recorded only with memrec -p, from a hardware source";
    case ABSENT_PAGE_SIZE:
        return "page sizes are recorded only on request, as with memrec --data-page-size";
    case ABSENT_REGISTER:
        return "these samples do not hold that register; record it with memrec -I";
    case ABSENT_POWER:
        return "only POWER's marked events with their registers have this";
    case ABSENT_ALLOCATION:
        return recording_meta(recording, "heap_lost_events")
                   ? "these samples are in no object that the program was seen to allocate"
                   : "recorded only with memrec --heap";
    case ABSENT_REGION:
        return "these samples are in no region; mark regions in the program with memrec.h";
    case ABSENT_CALLER:
        return recording_meta(recording, "call_chains")
                   ? "no named caller was found; try memrec --call-graph dwarf"
                   : "recorded only with memrec -g";
    case ABSENT_TIME:
        return "shares of time need the clock ticks that memrec records, and for cpu_time those at "
               "no access too";
    case ABSENT_PATTERN:
        return "the code and the sampled addresses do not show this for these accesses";
    case ABSENT_NEVER_STORED:
        return "a recording does not hold this";
    default:
        return "not recorded for these samples";
    }
}

static bool is_empty(const struct groups *groups, const struct group_table *table,
                     struct column_ref column)
{
    const struct key *key = column.is_key ? groups->query.keys->pdata[column.index] : NULL;
    g_autoptr(GString) scratch = g_string_new(NULL);
    struct fingerprint fingerprint = groups_fingerprint(groups, column);
    size_t count = fingerprint.spans[0].bits || fingerprint.spans[1].bits ? table->count : 1;

    for (size_t at = table->first; at < table->first + count; at++) {
        const uint64_t *row = rows_at(&groups->rows, at);
        if (key && groups_part(groups, row, column.index, key->main_part).known)
            return false;
        bool as_before = at > table->first && fingerprint.exists &&
                         fingerprint_of(&fingerprint, row) ==
                             fingerprint_of(&fingerprint, row - groups->rows.stride);
        if (!as_before &&
            groups_cell(groups, row, column, &(struct label){scratch, true}).kind != CELL_NONE)
            return false;
    }
    return true;
}

static void add_name(GString **names, const char *name)
{
    if (*names)
        g_string_append_printf(*names, ", %s", name);
    else
        *names = g_string_new(name);
}

void note_empty_columns(const struct recording *recording, const struct groups *groups,
                        uint32_t event, GPtrArray *notes)
{
    const struct group_table *table = &groups->tables[event];
    GString *names[ABSENCES] = {0};
    for (uint32_t at = 0; table->count && at < groups->query.keys->len; at++) {
        const struct key *key = groups->query.keys->pdata[at];
        if (is_empty(groups, table, (struct column_ref){true, at}))
            add_name(&names[key->absence], key->name);
    }
    for (uint32_t at = 0; table->count && at < groups->query.measures->len; at++) {
        const struct measure *measure = groups->query.measures->pdata[at];
        bool of_weight = !measure->attribute || measure->attribute == &attribute_weight ||
                         measure->attribute == &attribute_weight_ns;
        enum absence absence = of_weight ? ABSENT_WEIGHT : ABSENT_HARDWARE;
        if (is_empty(groups, table, (struct column_ref){false, at}))
            add_name(&names[measure->model ? measure->model->absence : absence], measure->name);
    }
    for (enum absence absence = 0; absence < ABSENCES; absence++) {
        if (!names[absence])
            continue;
        finding_add(notes, SEVERITY_INFO, "empty column", "N/A in %s: %s", names[absence]->str,
                    explain_absence(recording, &recording->events[event], absence));
        g_string_free(names[absence], true);
    }
}

void note_unmatched_names(const char *miss, GPtrArray *notes)
{
    if (miss)
        finding_add(notes, SEVERITY_IMPORTANT, "unmatched name", "%s", miss);
}

void note_unmatched_filters(struct recording *recording, const struct selection *selection,
                            GPtrArray *notes)
{
    struct matcher matcher;
    g_autofree char *miss =
        matcher_init(&matcher, recording, selection, NULL) ? matcher_explain_miss(&matcher) : NULL;
    note_unmatched_names(miss, notes);
    matcher_deinit(&matcher);
}

void note_selection(struct recording *recording, const struct selection *selection,
                    GPtrArray *notes)
{
    if (selection_is_everything(selection))
        return;
    g_autofree char *filters = describe_selection(selection);
    finding_add(notes, SEVERITY_INFO, "filter", "Filter: %s", filters);
    note_unmatched_filters(recording, selection, notes);
}
