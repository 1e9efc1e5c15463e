/* --sharing: as text, a block for each contended line; as CSV or JSON, a row for each of its uses.
 */
#include "analyze/findings/sharing.h"

#include <inttypes.h>

#include "analyze/findings/notes.h"
#include "analyze/views/view.h"
#include "util/order.h"

enum {
    USUAL_LINES_IN_TEXT = 20,
    MOST_USES_IN_TEXT = 24,
};

enum use_column {
    /* A text block's heading has these. */
    LINE_RANK,
    LINE_VERDICT,
    LINE_OVERHEAD,
    LINE_ADDRESS,
    LINE_DATA,
    LINE_THREADS,
    LINE_PROCESSES,
    LINE_DISTANCE,
    LINE_MOVE_APART,

    USE_OVERHEAD,
    USE_OFFSET,
    USE_SIZE,
    USE_BYTES,
    USE_SAMPLES,
    USE_LOADS,
    USE_STORES,
    USE_LOCAL_HITM,
    USE_REMOTE_HITM,
    USE_LOCAL_PEER,
    USE_REMOTE_PEER,
    USE_THREADS,
    USE_VARIABLE,
    USE_TYPE,
    USE_FIELD,
    USE_ALLOC_SITE,
    USE_SYMBOL,
    USE_SRCLINE,
    USE_BINARY,
    COLUMNS,
};

static const struct table_column columns[COLUMNS] = {
    [LINE_RANK] = {.name = "rank", "Rank"},
    [LINE_VERDICT] = {.name = "verdict", "Verdict"},
    [LINE_OVERHEAD] = {.name = "line_overhead", "Line Overhead"},
    [LINE_ADDRESS] = {.name = "line", "Line"},
    [LINE_DATA] = {.name = "data", "Data"},
    [LINE_THREADS] = {.name = "threads", "Threads"},
    [LINE_PROCESSES] = {.name = "processes", "Processes"},
    [LINE_DISTANCE] = {.name = "distance", "Distance"},
    [LINE_MOVE_APART] = {.name = "move_apart", "Move Apart"},
    [USE_OVERHEAD] = {"overhead", "Overhead", .right_aligned = true},
    [USE_OFFSET] = {"offset", "Offset", .right_aligned = true},
    [USE_SIZE] = {"size", "Size", .right_aligned = true},
    [USE_BYTES] = {.name = "bytes", "Bytes"},
    [USE_SAMPLES] = {"samples", "Samples", .right_aligned = true},
    [USE_LOADS] = {"loads", "Loads", .right_aligned = true},
    [USE_STORES] = {"stores", "Stores", .right_aligned = true},
    [USE_LOCAL_HITM] = {"local_hitm", "HITM", .right_aligned = true},
    [USE_REMOTE_HITM] = {"remote_hitm", "Remote HITM", .right_aligned = true},
    [USE_LOCAL_PEER] = {"local_peer", "Peer", .right_aligned = true},
    [USE_REMOTE_PEER] = {"remote_peer", "Remote Peer", .right_aligned = true},
    [USE_THREADS] = {.name = "tids", "Thread Ids"},
    [USE_VARIABLE] = {.name = "variable", "Variable"},
    [USE_TYPE] = {.name = "data_type", "Type"},
    [USE_FIELD] = {.name = "data_field", "Field"},
    [USE_ALLOC_SITE] = {.name = "alloc_site", "Allocated At"},
    [USE_SYMBOL] = {.name = "sym", "Symbol"},
    [USE_SRCLINE] = {.name = "srcline", "Source:Line"},
    [USE_BINARY] = {.name = "dso", "Shared Object"},
};

/* The uses of some lines, in some of the columns. */
struct use_listing {
    const struct sharing *sharing;
    size_t first_line;
    size_t line_count;
    size_t most_uses; /* Of each line. */
    enum use_column shown[COLUMNS];
    size_t column_count;
    char address[sizeof("0x0123456789abcdef")];
};

static const struct contended_line *line_at(const struct sharing *sharing, size_t index)
{
    return &g_array_index(sharing->lines, struct contended_line, index);
}

static struct cell use_cell(const struct sharing *sharing, const struct line_use *use,
                            enum use_column column)
{
    const char *const texts[COLUMNS] = {
        [USE_BYTES] = use->bytes_are_shared ? "shared" : "unshared",
        [USE_THREADS] = use->threads,
        [USE_VARIABLE] = use->variable,
        [USE_TYPE] = use->type,
        [USE_FIELD] = use->field,
        [USE_ALLOC_SITE] = use->alloc_site,
        [USE_SYMBOL] = use->symbol,
        [USE_SRCLINE] = use->srcline,
        [USE_BINARY] = use->binary,
    };
    switch (column) {
    case USE_OVERHEAD:
        return cell_real(CELL_PERCENT, 2, sharing_overhead(sharing, &use->counts));
    case USE_OFFSET:
        return cell_integer(use->offset);
    case USE_SIZE:
        return use->size ? cell_integer(use->size) : cell_none();
    case USE_SAMPLES:
        return cell_integer(use->counts.samples);
    case USE_LOADS:
        return cell_integer(use->counts.loads);
    case USE_STORES:
        return cell_integer(use->counts.stores);
    case USE_LOCAL_HITM ... USE_REMOTE_PEER:
        return sharing->has_snoops
                   ? cell_integer(use->counts.snoops[SNOOP_LOCAL_HITM + column - USE_LOCAL_HITM])
                   : cell_none();
    default:
        return cell_text(texts[column]);
    }
}

static struct cell line_cell(struct use_listing *listing, size_t index, enum use_column column)
{
    const struct contended_line *line = line_at(listing->sharing, index);
    switch (column) {
    case LINE_RANK:
        return cell_integer(index + 1);
    case LINE_VERDICT:
        return cell_text(sharing_verdict_name(line->verdict));
    case LINE_OVERHEAD:
        return cell_real(CELL_PERCENT, 2, sharing_overhead(listing->sharing, &line->counts));
    case LINE_ADDRESS:
        g_snprintf(listing->address, sizeof(listing->address), "0x%" PRIx64, line->address);
        return cell_text(listing->address);
    case LINE_DATA:
        return cell_text(line->data);
    case LINE_THREADS:
        return cell_integer(line->thread_count);
    case LINE_PROCESSES:
        return cell_integer(line->process_count);
    case LINE_DISTANCE:
        return cell_text(distance_name(line->distance));
    default:
        return cell_text(line->move_apart);
    }
}

static int compare_costs(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return COMPARE(b, a);
}

/* The cost of the last of a line's `most` costliest uses. */
static uint64_t find_least_cost(const GArray *uses, size_t most)
{
    if (uses->len <= most)
        return 0;
    g_autofree uint64_t *costs = g_new(uint64_t, uses->len);
    for (guint at = 0; at < uses->len; at++)
        costs[at] = g_array_index(uses, struct line_use, at).counts.cost;
    qsort(costs, uses->len, sizeof(*costs), compare_costs);
    return costs[most - 1];
}

static void put_line(struct row_sink *sink, struct use_listing *listing, size_t index)
{
    const GArray *uses = line_at(listing->sharing, index)->uses;
    const struct line_use *first = (const struct line_use *)uses->data, *end = first + uses->len;
    uint64_t least_cost = find_least_cost(uses, listing->most_uses);
    size_t ties_left = listing->most_uses;
    for (const struct line_use *use = first; use < end; use++)
        ties_left -= use->counts.cost > least_cost;

    for (const struct line_use *use = first; use < end; use++) {
        if (use->counts.cost < least_cost || (use->counts.cost == least_cost && !ties_left))
            continue;
        ties_left -= use->counts.cost == least_cost;
        for (size_t at = 0; at < listing->column_count; at++) {
            enum use_column column = listing->shown[at];
            sink_put(sink, column < USE_OVERHEAD ? line_cell(listing, index, column)
                                                 : use_cell(listing->sharing, use, column));
        }
    }
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    struct use_listing *listing = data;
    for (size_t at = 0; at < listing->line_count && !sink->stopped; at++)
        put_line(sink, listing, listing->first_line + at);
    return true;
}

static void add_listing(struct use_listing *listing, struct report *report)
{
    struct table_column chosen[COLUMNS];
    for (size_t at = 0; at < listing->column_count; at++)
        chosen[at] = columns[listing->shown[at]];
    report_add_table(report, TABLE_PLAIN, chosen, listing->column_count, fill,
                     report_copy(report, listing));
}

/* A block leaves out the columns that would say nothing of its line. */
static bool says_something(const struct sharing *sharing, const GArray *uses,
                           enum use_column column)
{
    for (guint at = 0; at < uses->len; at++) {
        const struct line_use *use = &g_array_index(uses, struct line_use, at);
        struct cell cell = use_cell(sharing, use, column);
        if (column == USE_BINARY ? !use->symbol
            : column >= USE_LOCAL_HITM && column <= USE_REMOTE_PEER
                ? cell.integer != 0
                : column != USE_SAMPLES && cell.kind != CELL_NONE)
            return true;
    }
    return false;
}

static void add_block(const struct sharing *sharing, size_t index, struct report *report)
{
    const struct contended_line *line = line_at(sharing, index);
    g_autofree char *parties = sharing_name_parties(line);
    g_autoptr(GPtrArray) findings = findings_new();
    const GPtrArray *advice = find_contention(sharing, line, findings)->details;

    report_add_break(report);
    report_add_line(report, "%zu. %.2f%%  %s  %s%sline 0x%" PRIx64 ", %s", index + 1,
                    sharing_overhead(sharing, &line->counts), sharing_verdict_name(line->verdict),
                    line->data ?: "", line->data ? ", " : "", line->address, parties);
    for (guint at = 0; at < advice->len; at++)
        report_add_line(report, "%s", (const char *)advice->pdata[at]);

    struct use_listing listing = {sharing, index, 1, .most_uses = MOST_USES_IN_TEXT};
    for (enum use_column column = USE_OVERHEAD; column < COLUMNS; column++)
        if (says_something(sharing, line->uses, column))
            listing.shown[listing.column_count++] = column;
    add_listing(&listing, report);
    if (line->uses->len > MOST_USES_IN_TEXT)
        report_add_line(report, "and %u cheaper uses, which --format=csv lists",
                        line->uses->len - MOST_USES_IN_TEXT);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const struct settings *settings = request->settings;
    struct sharing *sharing =
        report_own(report, sharing_create(recording, &request->selection, error), sharing_destroy);
    if (!sharing)
        return false;
    bool blocks = report->shape == SHAPE_ALIGNED;
    uint64_t limit = settings->limit
                         ?: blocks && !settings->percent_limit ? USUAL_LINES_IN_TEXT
                                                               : UINT64_MAX;
    size_t count = 0;
    while (count < MIN(limit, sharing->lines->len) &&
           sharing_overhead(sharing, &line_at(sharing, count)->counts) >= settings->percent_limit)
        count++;
    if (!sharing_describe(sharing, count, error))
        return false;
    g_autoptr(GPtrArray) notes = findings_new();
    note_sharing_totals(sharing, notes);
    if (count < sharing->lines->len)
        finding_add(notes, SEVERITY_INFO, "rows left out",
                    "The first %zu are shown; --limit and --percent-limit choose", count);
    note_selection(recording, &request->selection, notes);
    report_add_findings(report, ITEM_FINDING, notes);

    for (size_t at = 0; blocks && at < count; at++)
        add_block(sharing, at, report);
    struct use_listing listing = {sharing, 0, count, SIZE_MAX, .column_count = COLUMNS};
    for (enum use_column column = 0; column < COLUMNS; column++)
        listing.shown[column] = column;
    if (!blocks)
        add_listing(&listing, report);
    return true;
}

const struct view view_sharing = {
    .option = "sharing",
    .help = "the cache lines that threads contend for: false or true sharing",
    .takes = OPTION_PERCENT_LIMIT | OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER,
    .build = build,
};
