#include "analyze/views/annotate.h"
#include "analyze/model/function_code.h"
#include "analyze/model/source_text.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/verdict.h"
#include "analyze/views/subject.h"
#include "util/order.h"

/* The attributes that samples are grouped by. Those of data are the costliest combination's. */
enum {
    SYMBOL,
    OFFSET,
    FIRST_DATA_NAME,
};

/* What follows the symbol and the offset where samples and ticks are grouped by instruction. */
enum {
    SRCLINE = OFFSET + 1,
    USER_SRCLINE,
    FUNCTION,
    BINARY,
};

static const struct attribute symbol_id = {&table_instruction, .sql = "ifnull(span_id, symbol_id)"};
static const struct attribute offset_in_symbol = {
    &table_instruction,
    .sql = "offset - (SELECT offset FROM raw_symbol WHERE id = ifnull(t.span_id, t.symbol_id))"};

struct annotator {
    struct summary *summary;
    struct costs by_symbol; /* Grouped by the symbol's id, its name and its binary's. */
    struct costs by_offset; /* Grouped by instruction. */
    struct costs by_data;
    struct time_ranking by_time; /* By the attributes of `by_offset`. */
    bool folds;
    struct code_reader *code;
    struct source_text *sources;
    GStringChunk *texts;
    GArray *rows;
};

static const char *keep(struct annotator *annotator, const void *text)
{
    return text ? g_string_chunk_insert_const(annotator->texts, text) : NULL;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct instruction_row *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

/* Gives the rows their time, and adds a row for each instruction that has ticks but no samples. */
static void add_times(struct annotator *annotator, uint64_t symbol, struct instruction_row blank,
                      GArray *rows)
{
    const struct groups *groups = annotator->by_time.groups;
    guint sampled = rows->len;
    for (size_t at = 0; at < annotator->by_time.count; at++) {
        const uint64_t *timed = groups_row(groups, at);
        if (groups_part(groups, timed, SYMBOL, 0).number != symbol)
            continue;
        struct row_time time = time_ranking_row(&annotator->by_time, at);
        blank.address = blank.offset = groups_part(groups, timed, OFFSET, 0).number;
        blank.srcline = groups_part(groups, timed, SRCLINE, 0).text;
        blank.user_srcline = groups_part(groups, timed, USER_SRCLINE, 0).text;
        struct instruction_row *row =
            sampled ? bsearch(&blank, rows->data, sampled, sizeof(blank), compare_offsets) : NULL;
        if (!row && !(time.cpu_time > 0))
            continue;
        if (!row) {
            g_array_append_val(rows, blank);
            row = &g_array_index(rows, struct instruction_row, rows->len - 1);
        }
        row->time.wait += time.wait;
        row->time.cpu_time += time.cpu_time;
        row->time.access = row->time.access ?: time.access;
        g_autofree char *words =
            time.access
                ? describe_access(time.access, annotator->summary->recording->cache_line_size)
                : NULL;
        row->description = row->description ?: keep(annotator, words);
    }
    g_array_sort(rows, compare_offsets);
}

/* The function's sampled instructions, by offset. */
static GArray *collect_sampled(const struct annotator *annotator, uint64_t symbol,
                               struct instruction_row blank)
{
    GArray *rows = g_array_new(false, false, sizeof(struct instruction_row));
    for (size_t at = 0; at < annotator->by_offset.count; at++) {
        if (costs_value(&annotator->by_offset, at, SYMBOL).number != symbol)
            continue;
        blank.address = blank.offset = costs_value(&annotator->by_offset, at, OFFSET).number;
        blank.srcline = costs_value(&annotator->by_offset, at, SRCLINE).text;
        blank.user_srcline = costs_value(&annotator->by_offset, at, USER_SRCLINE).text;
        blank.cost = costs_of(&annotator->by_offset, at);
        g_array_append_val(rows, blank);
    }
    g_array_sort(rows, compare_offsets);
    /* The costliest comes last, so its names win. Samples without an address have fewer names. */
    for (size_t at = annotator->by_data.count; rows->len && at--;) {
        blank.offset = costs_value(&annotator->by_data, at, OFFSET).number;
        struct instruction_row *row =
            costs_value(&annotator->by_data, at, SYMBOL).number == symbol
                ? bsearch(&blank, rows->data, rows->len, sizeof(blank), compare_offsets)
                : NULL;
        if (!row || (row->data[DATA_REGION] &&
                     !costs_value(&annotator->by_data, at, FIRST_DATA_NAME + DATA_REGION).known))
            continue;
        for (uint32_t part = 0; part < DATA_NAMES; part++)
            row->data[part] = costs_value(&annotator->by_data, at, FIRST_DATA_NAME + part).text;
    }
    return rows;
}

static bool add_instructions(struct annotator *annotator, uint64_t symbol,
                             struct instruction_row blank, GError **error)
{
    g_autoptr(GArray) sampled = collect_sampled(annotator, symbol, blank);
    add_times(annotator, symbol, blank, sampled);
    const struct instruction_row *all = (const struct instruction_row *)sampled->data;
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
    for (guint at = 0; at < sampled->len; at++)
        g_array_append_val(starts, all[at].offset);
    g_autoptr(GArray) code = code_reader_read(annotator->code, symbol, starts, error);
    if (!code)
        return false;

    guint next = 0;
    for (guint at = 0; at < code->len; at++) {
        struct code_line line = g_array_index(code, struct code_line, at);
        struct instruction_row row =
            next < sampled->len && all[next].offset == line.offset ? all[next++] : blank;
        row.offset = line.offset;
        row.address = line.address;
        row.instruction = keep(annotator, line.text);
        g_array_append_val(annotator->rows, row);
    }
    if (next < sampled->len)
        g_array_append_vals(annotator->rows, all + next, sampled->len - next);
    return true;
}

static bool add_source(struct annotator *annotator, uint64_t symbol, guint first, GError **error)
{
    g_autoptr(GArray) stretches = source_text_of_function(annotator->sources, symbol, error);
    if (!stretches)
        return false;
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    const struct source_stretch *all = (const void *)stretches->data;
    const char *srcline = NULL;
    for (guint at = first, next = 0; at < annotator->rows->len; at++) {
        struct instruction_row *row = &g_array_index(annotator->rows, struct instruction_row, at);
        for (; next < stretches->len && all[next].offset <= row->offset; next++) {
            srcline = keep(annotator, all[next].srcline);
            g_hash_table_insert(sources, (char *)srcline, (char *)keep(annotator, all[next].text));
        }
        row->srcline = keep(annotator, row->srcline) ?: srcline;
        row->source = g_hash_table_lookup(sources, row->srcline);
        row->user_srcline = keep(annotator, row->user_srcline);
        if (row->user_srcline && !g_hash_table_lookup(sources, row->user_srcline))
            g_hash_table_insert(
                sources, (char *)row->user_srcline,
                (char *)keep(annotator,
                             source_text_of_line(annotator->sources, symbol, row->user_srcline)));
        row->user_source =
            row->user_srcline ? g_hash_table_lookup(sources, row->user_srcline) : NULL;
    }
    return true;
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const GArray *rows = data;
    for (guint at = 0; at < rows->len; at++) {
        const struct instruction_row *row = &g_array_index(rows, struct instruction_row, at);
        char address[sizeof("0x") + 16];
        g_snprintf(address, sizeof(address), "0x%" PRIx64, row->address);
        const struct cell cells[] = {
            cell_text(row->symbol),          cell_text(row->binary),
            cell_integer(row->offset),       cell_text(row->instruction ? address : NULL),
            cell_text(row->instruction),     cell_text(row->srcline),
            cell_text(row->source),          cell_real(CELL_PERCENT, 2, row->cost.overhead),
            cell_integer(row->cost.samples), row->cost.mean,
        };
        for (size_t column = 0; column < G_N_ELEMENTS(cells); column++)
            sink_put(sink, cells[column]);
        for (size_t part = 0; part < DATA_NAMES; part++)
            sink_put(sink, cell_text(row->data[part]));
        sink_put(sink, cell_real(CELL_PERCENT, 2, row->time.wait));
        sink_put(sink, cell_real(CELL_PERCENT, 2, row->time.cpu_time));
        sink_put(sink, cell_text(row->description));
    }
    return true;
}

static bool note_skid(const struct annotator *annotator, struct report *report, GError **error)
{
    struct costs costs;
    bool ranked = costs_init(&costs, annotator->summary,
                             (const struct attribute *[]){LOOK_UP(site, "exact"), NULL}, error);
    if (costs.count && !costs_value(&costs, 0, 0).number)
        report_add_caption(report,
                           "These samples are not exact: each may be some instructions late");
    costs_deinit(&costs);
    return ranked;
}

/* What an instruction without ticks has: 0, or NaN where the recording cannot tell. */
static struct row_time no_time(const struct time_ranking *ranking)
{
    struct row_time any =
        ranking->count ? time_ranking_row(ranking, 0) : (struct row_time){NAN, NAN, NULL};
    return (struct row_time){isnan(any.wait) ? NAN : 0, isnan(any.cpu_time) ? NAN : 0, NULL};
}

static struct annotation describe_function(const struct annotator *annotator, struct cost cost,
                                           guint first)
{
    struct annotation function = {
        annotator->summary,       annotator->rows, first, annotator->rows->len, cost,
        .folds = annotator->folds};
    for (guint at = first; at < function.end; at++) {
        struct row_time time = g_array_index(annotator->rows, struct instruction_row, at).time;
        function.time.wait += time.wait;
        function.time.cpu_time += time.cpu_time;
    }
    return function;
}

struct listed_function {
    uint64_t symbol;
    const char *name;
    const char *binary;
    struct cost cost;
};

/* The named functions, the costliest first, and then those that have ticks but no samples. */
static GArray *list_functions(const struct annotator *annotator)
{
    GArray *functions = g_array_new(false, false, sizeof(struct listed_function));
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    const struct costs *costs = &annotator->by_symbol;
    for (size_t at = 0; at < costs->count; at++) {
        struct listed_function function = {
            costs_value(costs, at, SYMBOL).number, costs_value(costs, at, SYMBOL + 1).text,
            costs_value(costs, at, SYMBOL + 2).text, costs_of(costs, at)};
        if (function.name && g_hash_table_add(listed, GSIZE_TO_POINTER(function.symbol)))
            g_array_append_val(functions, function);
    }
    const struct groups *groups = annotator->by_time.groups;
    for (size_t at = 0; at < annotator->by_time.count; at++) {
        const uint64_t *row = groups_row(groups, at);
        struct listed_function function = {groups_part(groups, row, SYMBOL, 0).number,
                                           groups_part(groups, row, FUNCTION, 0).text,
                                           groups_part(groups, row, BINARY, 0).text,
                                           {.mean = cell_none()}};
        if (function.name && time_ranking_row(&annotator->by_time, at).cpu_time > 0 &&
            g_hash_table_add(listed, GSIZE_TO_POINTER(function.symbol)))
            g_array_append_val(functions, function);
    }
    return functions;
}

/* NULL if `typed` means none of them. */
static GHashTable *match_functions(const char *typed, const GArray *functions)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint at = 0; at < functions->len; at++)
        g_ptr_array_add(names, (char *)g_array_index(functions, struct listed_function, at).name);
    g_autoptr(GHashTable) found = subject_match(typed, names);
    return g_hash_table_size(found) ? g_steal_pointer(&found) : NULL;
}

static bool add_functions(struct annotator *annotator, const GArray *functions, GHashTable *wanted,
                          struct report *report, GError **error)
{
    bool as_text = report->shape == SHAPE_ALIGNED;
    for (guint at = 0; at < functions->len; at++) {
        const struct listed_function *listed =
            &g_array_index(functions, struct listed_function, at);
        if (!g_hash_table_contains(wanted, listed->name))
            continue;
        struct instruction_row blank = {listed->name, .binary = listed->binary,
                                        .time = no_time(&annotator->by_time)};
        guint first = annotator->rows->len;
        if (!add_instructions(annotator, listed->symbol, blank, error) ||
            !add_source(annotator, listed->symbol, first, error))
            return false;
        if (first == annotator->rows->len)
            continue;
        struct annotation function = describe_function(annotator, listed->cost, first);
        if (as_text)
            report_add(report, (struct report_item){ITEM_ANNOTATION,
                                                    .annotation = report_copy(report, &function)});
        if (!g_array_index(annotator->rows, struct instruction_row, first).instruction)
            report_add_caption(
                report,
                "The recording lacks the code of %s; memrec --resolve adds that of hot "
                "functions, given their binary",
                blank.symbol);
    }
    if (source_text_problem(annotator->sources))
        report_add_caption(report, "No source text: %s", source_text_problem(annotator->sources));
    if (!as_text)
        subject_add_table(report,
                          "sym,dso,offset,address,instruction,srcline,source,overhead,samples,"
                          "weight_mean," DATA_NAME_KEYS ",wait,cpu_time,description",
                          fill, annotator->rows);
    return true;
}

#define BY(...) ((const struct attribute *[]){&symbol_id, __VA_ARGS__, NULL})

static bool rank_by_data(struct annotator *annotator, GError **error)
{
    const struct attribute *attributes[FIRST_DATA_NAME + DATA_NAMES + 1] = {&symbol_id,
                                                                            &offset_in_symbol};
    g_autoptr(GPtrArray) keys = keys_named(DATA_NAME_KEYS);
    for (size_t at = 0; at < DATA_NAMES; at++)
        attributes[FIRST_DATA_NAME + at] = key_subject(keys->pdata[at]);
    return costs_init(&annotator->by_data, annotator->summary, attributes, error);
}

static bool rank(struct annotator *annotator, GError **error)
{
    const struct summary *summary = annotator->summary;
    return costs_init(&annotator->by_symbol, summary, BY(&attribute_function, &attribute_binary),
                      error) &&
           costs_init(&annotator->by_offset, summary,
                      BY(&offset_in_symbol, LOOK_UP(instruction, "srcline"),
                         LOOK_UP(instruction, "user_srcline"), &attribute_function,
                         &attribute_binary),
                      error) &&
           time_ranking_init(&annotator->by_time, summary->recording, summary->selection,
                             annotator->by_offset.key_list, BY_WAITING, NULL, error) &&
           rank_by_data(annotator, error);
}

static struct groups *share_scan(const struct summary *summary, GError **error)
{
    const struct key by_instruction = {.parts = {{&symbol_id, ASCENDING},
                                                 {&offset_in_symbol, ASCENDING},
                                                 {LOOK_UP(site, "exact"), ASCENDING}}};
    g_autoptr(GPtrArray) keys = keys_named(DATA_NAME_KEYS ",srcline");
    const struct key by_own_line = {.parts = {{LOOK_UP(instruction, "user_srcline"), ASCENDING}}};
    g_ptr_array_add(keys, (void *)&by_instruction);
    g_ptr_array_add(keys, (void *)&by_own_line);
    return summary_share_scan(summary, keys, true, error);
}

static bool annotate(struct annotator *annotator, const struct request *request,
                     struct report *report, GError **error)
{
    const char *typed = request->settings->view_argument;
    g_autoptr(groups_t) scan = share_scan(annotator->summary, error);
    if (!scan)
        return false;
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GHashTable) wanted = subject_choose(annotator->summary, &attribute_function, typed,
                                                  "function", report, &refusal);
    /* The search has used up the events, and the function may yet have ticks. */
    if (!wanted && !(annotator->summary =
                         summary_for_report(annotator->summary->recording, request, report, error)))
        return false;
    g_autoptr(GArray) functions = NULL;
    if (annotator->summary->first) {
        if (!note_skid(annotator, report, error) || !rank(annotator, error))
            return false;
        functions = list_functions(annotator);
        wanted = wanted ?: match_functions(typed, functions);
    }
    if (functions && wanted)
        return add_functions(annotator, functions, wanted, report, error);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct annotator annotator = {
        summary_for_report(recording, request, report, error),
        .texts = report_own(report, g_string_chunk_new(1 << 14), g_string_chunk_free),
        .code = code_reader_create(recording),
        .sources = source_text_create(recording, request->settings->source_dir),
        .rows = report_new_array(report, struct instruction_row),
        .folds = !request->settings->unfold};
    bool shown = annotator.summary && annotate(&annotator, request, report, error);
    source_text_destroy(annotator.sources);
    code_reader_destroy(annotator.code);
    time_ranking_deinit(&annotator.by_time);
    costs_deinit(&annotator.by_data);
    costs_deinit(&annotator.by_offset);
    costs_deinit(&annotator.by_symbol);

    return shown;
}

static struct needs needs(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){DETAIL_ALL, LATE_CODE};
}

const struct view view_annotate = {
    .option = "annotate",
    .value = "FUNCTION",
    .help = "its source and instructions, with their time, waiting and data",
    .takes = OPTIONS_FORMAT | OPTION_FILTER | OPTION_UNITS | OPTION_SOURCE_DIR | OPTION_UNFOLD,
    .build = build,
    .needs = needs,
};
