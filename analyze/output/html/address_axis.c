#include "analyze/output/html/address_axis.h"

#include <math.h>

#include "analyze/engine/attributes.h"
#include "util/order.h"

enum {
    MOST_DETAILED_LANES = 8,
    WHOLE_MAPPING_SHIFT = 63,
    FEWEST_ROWS_IN_A_LANE = 4,
    LANE_WORDS = ADDRESS_LINE,
};

/* A lane with less of the cost is not worth more than a row. */
#define LEAST_SHARE 0.002

static const struct key by_line = {.parts = {
                                       [ADDRESS_OWNER] = {&attribute_data_owner, ASCENDING},
                                       [ADDRESS_MAP] = {&attribute_data_map, ASCENDING},
                                       [ADDRESS_REGION] = {&attribute_data_region, ASCENDING},
                                       [ADDRESS_LINE] = {&attribute_line, ASCENDING},
                                   }};

struct lane {
    struct datum facts[LANE_WORDS];
    size_t first; /* Its lines are these rows of the groups. */
    size_t end;
    double cost;
};

static uint64_t identify(struct datum fact)
{
    return fact.text ? (uintptr_t)fact.text : fact.known ? fact.number + 1 : 0;
}

uint32_t address_axis_row(const struct address_axis *axis, const struct sample *sample)
{
    struct maybe line = field_read(axis->fields[ADDRESS_LINE], sample);
    if (!line.known)
        return axis->rows - 1;
    uint64_t key[LANE_WORDS];
    for (enum address_fact fact = 0; fact < ADDRESS_LINE; fact++)
        key[fact] = identify(field_datum(axis->fields[fact], sample));
    uint32_t lane, row;
    return interner_find(&axis->lanes, key, LANE_WORDS, &lane) &&
                   interner_find(&axis->blocks,
                                 (uint64_t[]){lane, line.value >> axis->shifts[lane]}, 2, &row)
               ? row
               : axis->rows - 2;
}

static struct datum fact_at(const struct groups *groups, size_t number, enum address_fact fact)
{
    return groups_part(groups, groups_row(groups, number), 0, fact);
}

static int costliest_first(const void *left, const void *right)
{
    double a = ((const struct lane *)left)->cost, b = ((const struct lane *)right)->cost;
    return COMPARE(b, a);
}

static GArray *find_lanes(const struct summary *summary, const struct groups *groups)
{
    GArray *lanes = g_array_new(false, false, sizeof(struct lane));
    struct lane *lane = NULL;
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        if (!fact_at(groups, at, ADDRESS_LINE).known)
            continue;
        struct lane next = {.first = at};
        bool same = lane;
        for (enum address_fact fact = 0; fact < ADDRESS_LINE; fact++) {
            next.facts[fact] = fact_at(groups, at, fact);
            same = same && identify(next.facts[fact]) == identify(lane->facts[fact]);
        }
        if (!same) {
            g_array_append_val(lanes, next);
            lane = &g_array_index(lanes, struct lane, lanes->len - 1);
        }
        struct sums sums = groups_sums(groups, groups_row(groups, at));
        lane->cost += ranked_cost(summary, &sums);
        lane->end = at + 1;
    }
    g_array_sort(lanes, costliest_first);
    return lanes;
}

/* The finest shift that puts the lane's lines, which are in order, in at most `rows` blocks. */
static unsigned choose_shift(const struct groups *groups, const struct lane *lane, uint32_t rows,
                             unsigned finest)
{
    /* Neighbours are in different blocks if their highest differing bit is not shifted out. */
    size_t parted_at[64] = {0};
    uint64_t previous = fact_at(groups, lane->first, ADDRESS_LINE).number;
    for (size_t at = lane->first + 1; at < lane->end; at++) {
        uint64_t line = fact_at(groups, at, ADDRESS_LINE).number;
        parted_at[63 - __builtin_clzll((line ^ previous) | 1)]++;
        previous = line;
    }
    unsigned shift = 63;
    for (size_t blocks = 1 + parted_at[shift];
         shift > finest && (blocks += parted_at[shift - 1]) <= rows;)
        shift--;
    return shift;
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

static json_t *add_lane(struct address_axis *axis, const struct groups *groups,
                        const struct lane *lane, unsigned shift)
{
    uint64_t key[LANE_WORDS];
    for (enum address_fact fact = 0; fact < ADDRESS_LINE; fact++)
        key[fact] = identify(lane->facts[fact]);
    bool added;
    uint32_t index = interner_add(&axis->lanes, key, LANE_WORDS, &added);
    axis->shifts[index] = shift;

    json_t *starts = json_array();
    for (size_t at = lane->first; at < lane->end; at++) {
        uint64_t block = fact_at(groups, at, ADDRESS_LINE).number >> shift;
        interner_add(&axis->blocks, (uint64_t[]){index, block}, 2, &added);
        if (added)
            json_array_append_new(starts, value_address(block << shift));
    }
    json_t *description = json_pack("{sososiso}", "name", value_name(lane->facts[ADDRESS_MAP].text),
                                    "region", value_name(lane->facts[ADDRESS_REGION].text), "shift",
                                    (int)shift, "starts", starts);
    json_array_append_new(json_object_get(axis->description, "lanes"), description);
    return description;
}

/* Rows go by the root of the cost, so that a lesser lane still shows a pattern. */
static bool add_lanes(struct address_axis *axis, const struct summary *summary,
                      const struct groups *groups, uint32_t rows, GError **error)
{
    g_autoptr(GArray) found = find_lanes(summary, groups);
    const struct lane *lanes = (const struct lane *)found->data;
    double least = LEAST_SHARE * ranked_cost(summary, &groups->tables[0].shown), claims = 0;
    uint32_t count = MIN(found->len, MOST_LANES), detailed = 0;
    while (detailed < MIN(count, MOST_DETAILED_LANES) && lanes[detailed].cost >= least)
        claims += sqrt(lanes[detailed++].cost);
    json_object_update_new(
        axis->description,
        json_pack("{sIsi}", "folded", (json_int_t)(found->len - count), "detailed", (int)detailed));

    unsigned finest = MIN(g_bit_storage(summary->recording->cache_line_size) - 1, 63);
    for (const struct lane *lane = lanes; count--; lane++) {
        double due = fmin(fmax(rows * sqrt(lane->cost) / claims, FEWEST_ROWS_IN_A_LANE), rows);
        unsigned shift = lane < lanes + detailed ? choose_shift(groups, lane, (uint32_t)due, finest)
                                                 : WHOLE_MAPPING_SHIFT;
        /* The owner's field gives a code of its second operand, which knows the meaning. */
        struct datum code = lane->facts[ADDRESS_OWNER];
        struct datum owner = field_explain(axis->fields[ADDRESS_OWNER]->operands[1],
                                           (struct maybe){code.number, code.known});
        if (!describe_owner(add_lane(axis, groups, lane, shift), owner, summary->recording, error))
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
        axis->fields[fact] = field_get(summary->recording, by_line.parts[fact].attribute, error);
        if (!axis->fields[fact])
            return false;
        axis->inputs |= axis->fields[fact]->inputs;
    }
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    g_ptr_array_add(keys, (void *)&by_line);
    struct query query = {keys, measures, .selection = summary->selection, summary->ranked};
    g_autoptr(groups_t) groups = groups_create(summary->recording, &query, error);
    return groups && add_lanes(axis, summary, groups, rows, error);
}

void address_axis_deinit(struct address_axis *axis)
{
    interner_deinit(&axis->lanes);
    interner_deinit(&axis->blocks);
    json_decref(axis->description);
}
