#include "analyze/engine/sql/samples_table.h"

#include <string.h>

#include "analyze/engine/sql/sample_stream.h"
#include "analyze/engine/sql/sorted_samples.h"
#include "schema/format1.h"
#include "schema/sql_value.h"
#include "schema/totals.h"

enum {
    ID_COLUMN = 0,
    MOST_COLUMNS = 128,
    /* Beyond this SQLite sorts, on disk. */
    MOST_SORTED_BYTES = 1 << 30,
};

/* One way to read the table. SQLite asks for several, and runs the cheapest. */
struct scan_plan {
    uint64_t used;           /* SQLite's mask of columns. */
    struct sort_order order; /* Without keys, the order of ids. */
    bool backwards;          /* Of ids. */
    int matches;     /* If not 0, the only argument is the first key's value, by this operator. */
    int id_tests[2]; /* Or else the arguments bound the id, by these operators. */
    bool has_run;
    struct sorted_samples *sorted[2]; /* By whether they are in the order of the first key too. */
};

struct samples_table {
    sqlite3_vtab base;
    struct recording *recording;
    char *view; /* The statement that puts it back; NULL while it is in place. */
    struct column_source sources[MOST_COLUMNS];
    int column_count;
    uint32_t id_limit;
    bool is_edited;
    GPtrArray *plans;
};

struct samples_cursor {
    sqlite3_vtab_cursor base;
    const struct sample *sample;      /* NULL at the end. */
    const struct scan_plan *streamed; /* What `stream` is set up for. */
    struct sample_stream stream;
    struct sorted_range range; /* It counts in place of the stream if it has `sorted`. */
    struct sample unpacked;
    uint8_t key_numbers[MOST_COLUMNS]; /* By column: 1 + its index in the range's keys, or 0. */
};

static bool is_used(uint64_t used, int column)
{
    return used >> MIN(column, 63) & 1;
}

static int connect_table(sqlite3 *db, void *data, int count G_GNUC_UNUSED,
                         const char *const *arguments G_GNUC_UNUSED, sqlite3_vtab **out,
                         char **message G_GNUC_UNUSED)
{
    struct samples_table *table = data;
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const struct public_column *column = public_columns; column->name; column++)
        g_string_append_printf(sql, "%s%s %s", sql->len ? ", " : "CREATE TABLE x (", column->name,
                               column->type);
    int status = sqlite3_declare_vtab(db, g_string_append_c(sql, ')')->str);
    /* A query such as PRAGMA query_only can keep the table from being dropped. */
    if (status == SQLITE_OK)
        *out = g_rc_box_acquire(&table->base);
    return status;
}

/* If it were connect_table itself, SQLite would also offer the table under the module's name. */
static int create_table(sqlite3 *db, void *data, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message)
{
    return connect_table(db, data, count, arguments, out, message);
}

static int disconnect_table(sqlite3_vtab *table)
{
    g_rc_box_release(table);
    return SQLITE_OK;
}

static bool can_be_key(const struct samples_table *table, int column)
{
    return column > ID_COLUMN && table->sources[column].type != SQLITE_FLOAT;
}

static bool is_id_test(const struct sqlite3_index_constraint *test, int strict, int loose)
{
    return test->usable && test->iColumn == ID_COLUMN && (test->op == strict || test->op == loose);
}

/* Makes the first test of the id with one of these operators the plan's next argument. */
static bool take_id_test(struct scan_plan *plan, sqlite3_index_info *info, int strict, int loose)
{
    for (int at = 0; at < info->nConstraint; at++) {
        if (!is_id_test(&info->aConstraint[at], strict, loose))
            continue;
        int taken = plan->id_tests[0] != 0;
        plan->id_tests[taken] = info->aConstraint[at].op;
        info->aConstraintUsage[at].argvIndex = taken + 1;
        return true;
    }
    return false;
}

/* SQLite makes no index of its own on a virtual table, so a join would read it all for each row. */
static void take_match(const struct samples_table *table, struct scan_plan *plan,
                       sqlite3_index_info *info)
{
    for (int at = 0; !plan->matches && at < info->nConstraint; at++) {
        const struct sqlite3_index_constraint *test = &info->aConstraint[at];
        if (!test->usable || !can_be_key(table, test->iColumn) ||
            (test->op != SQLITE_INDEX_CONSTRAINT_EQ && test->op != SQLITE_INDEX_CONSTRAINT_IS) ||
            g_ascii_strcasecmp(sqlite3_vtab_collation(info, at), "BINARY") != 0)
            continue;
        plan->matches = test->op;
        plan->order.keys[plan->order.key_count++].source = &table->sources[test->iColumn];
        info->aConstraintUsage[at].argvIndex = 1;
    }
}

/* Ids ascend within a group, so an ascending id needs no key and ends the list. */
static bool take_order(const struct samples_table *table, struct scan_plan *plan,
                       const sqlite3_index_info *info)
{
    struct sort_order order = plan->order;
    for (int at = 0; at < info->nOrderBy; at++) {
        const struct sqlite3_index_orderby *term = &info->aOrderBy[at];
        if (term->iColumn == ID_COLUMN && !term->desc)
            break;
        if (!can_be_key(table, term->iColumn) || order.key_count == MOST_SORT_KEYS)
            return false;
        order.keys[order.key_count++] =
            (struct sort_key){&table->sources[term->iColumn], term->desc};
    }
    plan->order = order;
    return info->nOrderBy;
}

/* The inputs of the used columns that are not among the keys of `order`. The fields are loaded. */
static unsigned find_inputs(const struct samples_table *table, uint64_t used,
                            const struct sort_order *order)
{
    unsigned inputs = 0;
    for (int column = 0; column < table->column_count; column++) {
        bool is_read = is_used(used, column);
        for (uint32_t at = 0; at < order->key_count; at++)
            is_read &= order->keys[at].source != &table->sources[column];
        inputs |=
            is_read && table->sources[column].field ? table->sources[column].field->inputs : 0;
    }
    /* A field may leave out an id that the recorder always gives. */
    return table->is_edited ? INPUT_BIT(INPUTS) - 1 : inputs;
}

static bool fits_in_memory(const struct samples_table *table, struct scan_plan plan)
{
    plan.order.inputs = find_inputs(table, plan.used, &plan.order);
    return table->id_limit <= MOST_SORTED_BYTES / sort_order_bytes(&plan.order);
}

static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct samples_table *table = (struct samples_table *)base;
    struct scan_plan plan = {.used = info->colUsed};
    double rows = table->id_limit + 100.0;
    if (take_id_test(&plan, info, SQLITE_INDEX_CONSTRAINT_EQ, SQLITE_INDEX_CONSTRAINT_IS)) {
        rows = 1;
    } else {
        rows /= take_id_test(&plan, info, SQLITE_INDEX_CONSTRAINT_GT, SQLITE_INDEX_CONSTRAINT_GE)
                    ? 3
                    : 1;
        rows /= take_id_test(&plan, info, SQLITE_INDEX_CONSTRAINT_LT, SQLITE_INDEX_CONSTRAINT_LE)
                    ? 3
                    : 1;
    }
    bool by_id = info->nOrderBy && info->aOrderBy[0].iColumn == ID_COLUMN;
    plan.backwards = by_id && info->aOrderBy[0].desc;
    info->orderByConsumed = by_id;
    if (!plan.id_tests[0] && !plan.backwards) {
        take_match(table, &plan, info);
        struct scan_plan ordered = plan;
        if (!by_id && take_order(table, &ordered, info) && fits_in_memory(table, ordered)) {
            plan = ordered;
            info->orderByConsumed = true;
        }
    }
    /* A match is dear at first, so that a join rather has this table on the outside. */
    info->estimatedCost = plan.matches ? rows / 2 : rows;
    info->estimatedRows = (sqlite3_int64)(plan.matches ? rows / 10 : rows);
    info->idxNum = (int)table->plans->len;
    g_ptr_array_add(table->plans, g_memdup2(&plan, sizeof(plan)));
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_vtab_cursor **out)
{
    struct samples_cursor *cursor = g_new0(struct samples_cursor, 1);
    sample_init(&cursor->unpacked);
    *out = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    sample_stream_deinit(&((struct samples_cursor *)base)->stream);
    g_free(base);
    return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *base)
{
    struct samples_cursor *cursor = (struct samples_cursor *)base;
    if (cursor->range.sorted) {
        cursor->sample =
            sorted_range_next(&cursor->range, &cursor->unpacked) ? &cursor->unpacked : NULL;
        return SQLITE_OK;
    }
    cursor->sample = sample_stream_next(&cursor->stream);
    return cursor->stream.status;
}

/* The bounds may be too wide, since SQLite tests each row. */
static void start_stream(struct samples_cursor *cursor, const struct scan_plan *plan,
                         sqlite3_value **arguments)
{
    const struct samples_table *table = (const struct samples_table *)cursor->base.pVtab;
    int64_t first = 0, last = (int64_t)table->id_limit - 1;
    for (size_t at = 0; at < G_N_ELEMENTS(plan->id_tests) && plan->id_tests[at]; at++) {
        int test = plan->id_tests[at], type = sqlite3_value_type(arguments[at]);
        int64_t bound = CLAMP(sqlite3_value_int64(arguments[at]), -1, (int64_t)table->id_limit);
        if (type == SQLITE_NULL)
            last = -1;
        if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
            continue;
        if (test != SQLITE_INDEX_CONSTRAINT_LT && test != SQLITE_INDEX_CONSTRAINT_LE)
            first = MAX(first, bound);
        if (test != SQLITE_INDEX_CONSTRAINT_GT && test != SQLITE_INDEX_CONSTRAINT_GE)
            last = MIN(last, bound);
    }
    if (cursor->streamed != plan) {
        sample_stream_deinit(&cursor->stream);
        sample_stream_init(&cursor->stream, table->recording,
                           find_inputs(table, plan->used, &(struct sort_order){0}),
                           plan->backwards);
        cursor->streamed = plan;
    }
    sample_stream_seek(&cursor->stream, (uint64_t)first, (uint64_t)(last + 1));
}

static const struct sorted_samples *get_sorted(const struct samples_table *table,
                                               struct scan_plan *plan, bool with_first_key,
                                               int *status)
{
    struct sorted_samples **sorted = &plan->sorted[with_first_key];
    if (*sorted)
        return *sorted;
    struct sort_order order = {.key_count = plan->order.key_count - !with_first_key};
    memcpy(order.keys, plan->order.keys + !with_first_key, order.key_count * sizeof(*order.keys));
    order.inputs = find_inputs(table, plan->used, &order);
    return *sorted = sorted_samples_create(table->recording, table->id_limit, &order, status);
}

static int start_cursor(sqlite3_vtab_cursor *base, int plan_number,
                        const char *plan_text G_GNUC_UNUSED, int count G_GNUC_UNUSED,
                        sqlite3_value **arguments)
{
    struct samples_cursor *cursor = (struct samples_cursor *)base;
    const struct samples_table *table = (const struct samples_table *)base->pVtab;
    struct scan_plan *plan = table->plans->pdata[plan_number];
    const struct column_source *first = plan->order.keys[0].source;
    /* A value of another type may still compare as equal, so then SQLite gets every row. */
    int type = plan->matches ? sqlite3_value_type(arguments[0]) : 0;
    bool is_ordered = plan->order.key_count > (plan->matches != 0);
    bool finds = plan->matches && (is_ordered || plan->has_run) &&
                 (type == first->type || type == SQLITE_NULL);
    plan->has_run = true;
    cursor->sample = NULL;
    if (type == SQLITE_NULL && plan->matches == SQLITE_INDEX_CONSTRAINT_EQ)
        return SQLITE_OK;
    memset(cursor->key_numbers, 0, sizeof(cursor->key_numbers));
    cursor->range.sorted = NULL;
    if (!is_ordered && !finds) {
        start_stream(cursor, plan, arguments);
        return advance(base);
    }

    int status = SQLITE_OK;
    const struct sorted_samples *sorted = get_sorted(table, plan, finds || !plan->matches, &status);
    if (!sorted)
        return status;
    for (uint32_t at = 0; at < sorted->order.key_count; at++)
        cursor->key_numbers[sorted->order.keys[at].source - table->sources] = (uint8_t)(at + 1);
    cursor->range = finds ? sorted_samples_find(sorted, column_source_find(first, arguments[0]))
                          : sorted_samples_all(sorted);
    return advance(base);
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    return !((struct samples_cursor *)cursor)->sample;
}

static int get_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct samples_cursor *cursor = (const struct samples_cursor *)base;
    const struct column_source *source = &((struct samples_table *)base->pVtab)->sources[column];
    if (source->is_always_null)
        return SQLITE_OK;
    if (!cursor->range.sorted)
        column_source_prefetch(source, sample_stream_ahead(&cursor->stream));
    uint32_t key = cursor->key_numbers[column];
    column_source_give(source,
                       key ? sorted_range_key(&cursor->range, key - 1)
                           : column_source_read(source, cursor->sample),
                       result);
    return SQLITE_OK;
}

static int get_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)((struct samples_cursor *)cursor)->sample->inputs[INPUT_ID].value;
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xCreate = create_table,
    .xConnect = connect_table,
    .xBestIndex = plan_scan,
    .xDisconnect = disconnect_table,
    .xDestroy = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_cursor,
    .xNext = advance,
    .xEof = is_at_end,
    .xColumn = get_column,
    .xRowid = get_rowid,
};

static void put_view_back(struct samples_table *table)
{
    sqlite3 *db = table->recording->connection->db;
    g_autofree char *view = g_steal_pointer(&table->view);
    int tries_left = 10;
    if (!view)
        return;
    /* A cancellation that was meant for the query may arrive now. */
    while (sqlite3_exec(db, "DROP TABLE temp.samples", NULL, NULL, NULL) == SQLITE_INTERRUPT &&
           tries_left--)
        continue;
    while (sqlite3_exec(db, view, NULL, NULL, NULL) == SQLITE_INTERRUPT && tries_left--)
        continue;
    sqlite3_create_module(db, "engine_samples", NULL, NULL);
}

/* Fills `plans`. A wrong query leaves none, and gets its error from the view. */
static void try_query(struct samples_table *table, const char *sql)
{
    struct connection *connection = table->recording->connection;
    table->view = sql_ask(connection->db, "SELECT 'CREATE TEMP' || substr(sql, length('CREATE '))"
                                          " FROM sqlite_temp_master WHERE name = 'samples'");
    sqlite3_create_module(connection->db, "engine_samples", &module, table);
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (table->view && !sqlite3_exec(connection->db,
                                     "DROP VIEW temp.samples;"
                                     "CREATE VIRTUAL TABLE temp.samples USING engine_samples",
                                     NULL, NULL, NULL))
        statement = reader_prepare(connection, SQL_FROM_USER, sql, NULL);
    if (!statement)
        g_ptr_array_set_size(table->plans, 0);
}

/* Whether the user has given samples values that the engine cannot hold. */
static bool has_odd_samples(struct samples_table *table)
{
    g_autoptr(GString) sql = g_string_new("SELECT 1 FROM raw_sample WHERE id < 0");
    for (enum input input = 0; table->is_edited && input < INPUT_ID; input++)
        g_string_append_printf(sql, " OR %1$s != %1$s | 0", sample_column_names[input]);
    if (table->is_edited)
        g_string_append(sql, " OR period < 0");
    g_autofree char *found = sql_ask(table->recording->connection->db, sql->str);
    return found;
}

/* Whether the table can answer, and will be quicker than the view. */
static bool load_columns(struct samples_table *table)
{
    uint64_t used = 0;
    bool helps = false;
    for (guint at = 0; at < table->plans->len; at++) {
        const struct scan_plan *plan = table->plans->pdata[at];
        used |= plan->used;
        helps |= plan->order.key_count > (plan->matches != 0);
    }
    for (int column = 0; column < table->column_count; column++) {
        helps |= is_used(used, column) && table->sources[column].column->path->table;
    }
    if (!helps || has_odd_samples(table))
        return false;
    for (int column = 0; column < table->column_count; column++)
        if (is_used(used, column) && !column_source_load(&table->sources[column], table->recording))
            return false;
    return true;
}

static void destroy_plan(void *data)
{
    struct scan_plan *plan = data;
    for (size_t at = 0; at < G_N_ELEMENTS(plan->sorted); at++)
        g_clear_pointer(&plan->sorted[at], sorted_samples_destroy);
    g_free(plan);
}

struct samples_table *samples_table_create(struct recording *recording, const char *sql)
{
    struct samples_table *table = g_rc_box_new0(struct samples_table);
    table->recording = recording;
    table->plans = g_ptr_array_new_with_free_func(destroy_plan);
    table->is_edited =
        recording_meta(recording, META_EDITED) || is_format1(recording->connection->db);
    for (const struct public_column *column = public_columns; column->name; column++) {
        g_assert(table->column_count < MOST_COLUMNS);
        column_source_init(&table->sources[table->column_count++], column);
    }
    /* The view has no rowid, and the table would. */
    if (!g_regex_match_simple("\\b(rowid|_rowid_|oid)\\b", sql, G_REGEX_CASELESS, 0) &&
        reader_id_limit(recording->reader, "raw_sample", "id", &table->id_limit, NULL))
        try_query(table, sql);
    if (!load_columns(table))
        put_view_back(table);
    return table;
}

void samples_table_destroy(struct samples_table *table)
{
    put_view_back(table);
    g_ptr_array_unref(table->plans);
    g_rc_box_release(table);
}
