#include "analyze/output/html/address_axis.h"

#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "util/order.h"

enum {
    MOST_DETAILED_LANES = 8,
    WHOLE_MAPPING_SHIFT = 63,
    FEWEST_ROWS_IN_A_LANE = 4,
    MOST_FINDERS = 4, /* Each has its own copy of every lane. */
    LANE_WORDS = ADDRESS_LINE,
};

/* A lane with less of the cost is not worth more than a row. */
#define LEAST_SHARE 0.002

static const struct attribute *const attributes[ADDRESS_FACTS] = {
    [ADDRESS_OWNER] = &attribute_data_owner,
    [ADDRESS_MAP] = &attribute_data_map,
    [ADDRESS_REGION] = &attribute_data_region,
    [ADDRESS_LINE] = &attribute_line,
};

struct lane {
    uint64_t key[LANE_WORDS]; /* Each fact's value + 1, or 0 if it is unknown. */
    double cost;
    /* The addresses of its samples, shifted as little as keeps them few enough, in order. */
    GArray *blocks;
    unsigned shift;
};

struct lane_finder {
    _Alignas(128) const struct address_axis *axis; /* Each worker has its own cache lines. */
    const struct summary *summary;
    const struct matcher *matcher;
    uint32_t most_blocks;
    double cost; /* Also of the samples in no lane. */
    struct interner keys;
    GArray *lanes;
};

static inline void make_key(const struct address_axis *axis, const struct sample *sample,
                            uint64_t *key)
{
    for (enum address_fact fact = 0; fact < ADDRESS_LINE; fact++) {
        struct maybe value = field_read(axis->fields[fact], sample);
        key[fact] = value.value + value.known;
    }
}

uint32_t address_axis_row(const struct address_axis *axis, const struct sample *sample)
{
    struct maybe line = field_read(axis->fields[ADDRESS_LINE], sample);
    if (!line.known)
        return axis->rows - 1;
    uint64_t key[LANE_WORDS];
    make_key(axis, sample, key);
    uint32_t lane, row;
    return interner_find(&axis->lanes, key, LANE_WORDS, &lane) &&
                   interner_find(&axis->blocks,
                                 (uint64_t[]){lane, line.value >> axis->shifts[lane]}, 2, &row)
               ? row
               : axis->rows - 2;
}

/* Doubles the size of the blocks. */
static void coarsen(struct lane *lane)
{
    uint64_t *blocks = (uint64_t *)lane->blocks->data;
    guint kept = 0;
    for (guint at = 0; at < lane->blocks->len; at++)
        if (!kept || blocks[kept - 1] != blocks[at] >> 1)
            blocks[kept++] = blocks[at] >> 1;
    g_array_set_size(lane->blocks, kept);
    lane->shift++;
}

static void limit_blocks(struct lane *lane, uint32_t most)
{
    while (lane->blocks->len > most && lane->shift < WHOLE_MAPPING_SHIFT)
        coarsen(lane);
}

static void add_address(struct lane *lane, uint64_t address, uint32_t most_blocks)
{
    const uint64_t *blocks = (const uint64_t *)lane->blocks->data, block = address >> lane->shift;
    guint place = COUNT_LEADING(at, lane->blocks->len, blocks[at] < block);
    if (place < lane->blocks->len && blocks[place] == block)
        return;
    g_array_insert_val(lane->blocks, place, block);
    limit_blocks(lane, most_blocks);
}

static inline struct lane *find_lane(struct lane_finder *finder, const uint64_t *key)
{
    bool added;
    uint32_t index = interner_add(&finder->keys, key, LANE_WORDS, &added);
    if (added) {
        struct lane lane = {.blocks = g_array_new(false, false, sizeof(uint64_t)),
                            .shift =
                                g_bit_storage(finder->summary->recording->cache_line_size) - 1};
        copy_words(lane.key, key, LANE_WORDS);
        g_array_append_val(finder->lanes, lane);
    }
    return &g_array_index(finder->lanes, struct lane, index);
}

static void add_sample(void *worker, const struct sample *sample)
{
    struct lane_finder *finder = worker;
    const struct summary *summary = finder->summary;
    uint32_t event;
    struct sums sums;
    if (!sample_sums(summary->recording, sample, &event, &sums) || !summary->ranked[event] ||
        matcher_judge(finder->matcher, sample) != VERDICT_SHOWN)
        return;
    finder->cost += ranked_cost(summary, &sums);
    struct maybe line = field_read(finder->axis->fields[ADDRESS_LINE], sample);
    if (!line.known)
        return;
    uint64_t key[LANE_WORDS];
    make_key(finder->axis, sample, key);
    struct lane *lane = find_lane(finder, key);
    lane->cost += ranked_cost(summary, &sums);
    add_address(lane, line.value, finder->most_blocks);
}

static void merge_finder(struct lane_finder *into, const struct lane_finder *from)
{
    into->cost += from->cost;
    for (guint at = 0; at < from->lanes->len; at++) {
        const struct lane *more = &g_array_index(from->lanes, struct lane, at);
        struct lane *lane = find_lane(into, more->key);
        lane->cost += more->cost;
        while (lane->shift < more->shift)
            coarsen(lane);
        for (guint block = 0; block < more->blocks->len; block++)
            add_address(lane, g_array_index(more->blocks, uint64_t, block) << more->shift,
                        into->most_blocks);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return COMPARE(b->cost, a->cost) ?: compare_words(a->key, b->key, LANE_WORDS);
}

static void clear_lane(void *lane)
{
    g_array_unref(((struct lane *)lane)->blocks);
}

/* Returns them in order, and the cost of all samples in `cost`. */
static GArray *find_lanes(const struct address_axis *axis, const struct summary *summary,
                          uint32_t most_blocks, double *cost, GError **error)
{
    struct matcher matcher;
    struct lane_finder finders[READER_MOST_CONNECTIONS];
    unsigned count = CLAMP(summary->recording->reader->connection_count, 1, MOST_FINDERS);
    for (unsigned at = 0; at < count; at++) {
        finders[at] = (struct lane_finder){axis, summary, &matcher, most_blocks,
                                           .lanes = g_array_new(false, false, sizeof(struct lane))};
        g_array_set_clear_func(finders[at].lanes, clear_lane);
        interner_init(&finders[at].keys, LANE_WORDS);
    }
    unsigned inputs = axis->inputs | INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD);
    bool scanned =
        matcher_init(&matcher, summary->recording, summary->selection, error) &&
        scan_samples(summary->recording,
                     &(struct scan){inputs | matcher.inputs, summary->selection->condition,
                                    add_sample, .workers = finders, sizeof(*finders), count},
                     error);
    matcher_deinit(&matcher);
    for (unsigned at = 1; at < count; at++) {
        merge_finder(finders, &finders[at]);
        g_array_unref(finders[at].lanes);
        interner_deinit(&finders[at].keys);
    }
    interner_deinit(&finders->keys);
    g_autoptr(GArray) lanes = finders->lanes;
    g_array_sort(lanes, costliest_first);
    *cost = finders->cost;
    return scanned ? g_steal_pointer(&lanes) : NULL;
}

static struct datum explain_fact(const struct field *field, uint64_t key)
{
    return field_explain(field, (struct maybe){key - (key != 0), key != 0});
}

static void name_process(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    json_object_set_new(sqlite3_user_data(context), "process",
                        value_name((const char *)sqlite3_value_text(values[0])));
}

/* An owner is an address space's number, a shared object's text, or for the kernel unknown. */
static bool describe_owner(json_t *lane, struct datum owner, struct recording *recording,
                           GError **error)
{
    json_object_set_new(lane, "shared", json_boolean(owner.text));
    if (owner.text || !owner.known)
        return true;
    g_autofree char *query = g_strdup_printf(
        "SELECT visit(process) FROM (SELECT ifnull(comm || ', ', '') || 'pid ' || pid AS process"
        " FROM raw_thread WHERE address_space = %" G_GINT64_FORMAT
        " ORDER BY tid = pid DESC, id DESC LIMIT 1)",
        (gint64)owner.number);
    return reader_visit(recording->connection, SQL_ON_TABLES, query, name_process, lane, error);
}

static json_t *add_lane(struct address_axis *axis, const struct lane *lane)
{
    bool added;
    uint32_t index = interner_add(&axis->lanes, lane->key, LANE_WORDS, &added);
    axis->shifts[index] = lane->shift;

    json_t *starts = json_array();
    for (guint at = 0; at < lane->blocks->len; at++) {
        uint64_t block = g_array_index(lane->blocks, uint64_t, at);
        interner_add(&axis->blocks, (uint64_t[]){index, block}, 2, &added);
        json_array_append_new(starts, value_address(block << lane->shift));
    }
    struct datum map = explain_fact(axis->fields[ADDRESS_MAP], lane->key[ADDRESS_MAP]);
    struct datum region = explain_fact(axis->fields[ADDRESS_REGION], lane->key[ADDRESS_REGION]);
    json_t *description =
        json_pack("{sososiso}", "name", value_name(map.text), "region", value_name(region.text),
                  "shift", (int)lane->shift, "starts", starts);
    json_array_append_new(json_object_get(axis->description, "lanes"), description);
    return description;
}

/* Rows go by the root of the cost, so that a lesser lane still shows a pattern. */
static bool add_lanes(struct address_axis *axis, const struct summary *summary, uint32_t rows,
                      GError **error)
{
    double cost, claims = 0;
    g_autoptr(GArray) found = find_lanes(axis, summary, rows, &cost, error);
    if (!found)
        return false;
    struct lane *lanes = (struct lane *)found->data;
    uint32_t count = MIN(found->len, MOST_LANES), detailed = 0;
    while (detailed < MIN(count, MOST_DETAILED_LANES) && lanes[detailed].cost >= LEAST_SHARE * cost)
        claims += sqrt(lanes[detailed++].cost);
    json_object_update_new(
        axis->description,
        json_pack("{sIsi}", "folded", (json_int_t)(found->len - count), "detailed", (int)detailed));

    for (struct lane *lane = lanes; count--; lane++) {
        double due = fmin(fmax(rows * sqrt(lane->cost) / claims, FEWEST_ROWS_IN_A_LANE), rows);
        limit_blocks(lane, lane < lanes + detailed ? (uint32_t)due : 0);
        /* The owner's field gives a code of its second operand, which knows the meaning. */
        struct datum owner =
            explain_fact(axis->fields[ADDRESS_OWNER]->operands[1], lane->key[ADDRESS_OWNER]);
        if (!describe_owner(add_lane(axis, lane), owner, summary->recording, error))
            return false;
    }
    axis->rows = axis->blocks.count + 2;
    return true;
}

bool address_axis_init(struct address_axis *axis, const struct summary *summary, uint32_t rows,
                       GError **error)
{
    *axis = (struct address_axis){.description = json_pack("{s[]}", "lanes")};
    interner_init(&axis->lanes, LANE_WORDS);
    interner_init(&axis->blocks, 2);
    for (enum address_fact fact = 0; fact < ADDRESS_FACTS; fact++) {
        axis->fields[fact] = field_get(summary->recording, attributes[fact], error);
        if (!axis->fields[fact])
            return false;
        axis->inputs |= axis->fields[fact]->inputs;
    }
    return add_lanes(axis, summary, rows, error);
}

void address_axis_deinit(struct address_axis *axis)
{
    interner_deinit(&axis->lanes);
    interner_deinit(&axis->blocks);
    json_decref(axis->description);
}
