#include "analyze/engine/condition.h"

#include <string.h>

#include "schema/columns.h"
#include "util/error.h"
#include "util/intern.h"

enum {
    /* The cache of verdicts is emptied at this size, to bound its memory. */
    MOST_COMBINATIONS = 1 << 20,
    INPUTS_WITH_FEW_VALUES = INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY) |
                             INPUT_BIT(INPUT_CONTEXT) | INPUT_BIT(INPUT_CPU),
};

struct condition {
    struct connection *connection;
    sqlite3_stmt *statement;
    enum input inputs[INPUTS];
    uint32_t input_count;

    /*
     * The running statement waits on rows[0]. The samples follow it, and a NULL id ends the batch.
     */
    struct sample_row rows[1 + MOST_JUDGED_AT_ONCE + 1];
    size_t row_count; /* Of samples. */
    struct sample_rows table;

    bool remembers;
    struct interner combinations;
    /* By index in `combinations`, which holds the distinct values of the inputs. */
    GByteArray *verdicts;
};

unsigned condition_inputs(const char *sql)
{
    return public_columns_inputs(sql);
}

static sqlite3_stmt *prepare(struct connection *connection, const char *sql, GError **error)
{
    g_autofree char *columns = public_columns_sql(sql);
    /* The newline ends any comment. */
    g_autofree char *query = g_strdup_printf(
        "SELECT 1 FROM (SELECT s.id AS [id or pause]%s%s FROM " SAMPLE_ROWS " s) AS samples "
        "WHERE [id or pause] IS NULL OR (%s\n)",
        *columns ? "," : "", columns, sql);
    g_autoptr(sqlite3_stmt) statement = reader_prepare(connection, SQL_FROM_USER, query, error);
    if (!statement || !sqlite3_bind_parameter_count(statement))
        return g_steal_pointer(&statement);
    /* SQLite would bind NULL to it. Usually it is a shell variable in single quotes. */
    set_error(error, "SQL: %s has no value; write the value in its place",
              sqlite3_bind_parameter_name(statement, 1) ?: "?");
    return NULL;
}

struct condition *condition_create(struct connection *connection, const char *sql, GError **error)
{
    struct condition *condition = g_new0(struct condition, 1);
    unsigned inputs = condition_inputs(sql);
    for (enum input input = 0; input < INPUTS; input++)
        if (inputs & INPUT_BIT(input))
            condition->inputs[condition->input_count++] = input;
    condition->remembers = !(inputs & ~INPUTS_WITH_FEW_VALUES) && !strcasestr(sql, "random");
    interner_init(&condition->combinations, condition->input_count);
    condition->verdicts = g_byte_array_new();
    condition->connection = connection;
    sample_rows_define(connection->db, &condition->table);
    condition->statement = prepare(connection, sql, error);
    if (!condition->statement)
        g_clear_pointer(&condition, condition_destroy);
    return condition;
}

void condition_destroy(struct condition *condition)
{
    if (!condition)
        return;
    sqlite3_finalize(condition->statement);
    sample_rows_undefine(condition->connection->db);
    interner_deinit(&condition->combinations);
    g_byte_array_unref(condition->verdicts);
    g_free(condition);
}

static inline void add_row(struct condition *condition, const struct sample *sample)
{
    struct sample_row *row = &condition->rows[++condition->row_count];
    uint32_t nulls = 0;
    for (uint32_t at = 0; at < condition->input_count; at++) {
        enum input input = condition->inputs[at];
        struct maybe fact = sample->inputs[input];
        row->values[input] = fact.value;
        nulls |= (uint32_t)!fact.known << input;
    }
    row->nulls = nulls;
}

/* Gives a verdict for each row that was added. */
static bool judge_rows(struct condition *condition, bool *holds, GError **error)
{
    struct sample_row *first = &condition->rows[1], *pause = first + condition->row_count;
    if (!condition->row_count)
        return true;
    memset(holds, false, condition->row_count);
    condition->row_count = 0;
    pause->nulls = 1 << COLUMN_ID;
    condition->table.current = sqlite3_stmt_busy(condition->statement) ? condition->rows : first;
    condition->table.end = pause + 1;
    int status;
    while ((status = sqlite3_step(condition->statement)) == SQLITE_ROW &&
           condition->table.current >= first && condition->table.current <= pause) {
        if (condition->table.current == pause)
            return true;
        holds[condition->table.current - first] = true;
    }
    if (status == SQLITE_ROW || status == SQLITE_DONE)
        return set_error(error, "SQL: the condition closes a parenthesis that it did not open");
    return reader_fail(condition->connection, SQL_FROM_USER, error);
}

/*
 * Adds the sample's row if its inputs' values are new. `count` is `input_count`, as a constant for
 * unrolling.
 */
static inline uint32_t find_combination(struct condition *condition, const struct sample *sample,
                                        uint32_t count)
{
    uint64_t key[INPUTS];
    for (uint32_t at = 0; at < count; at++) {
        struct maybe input = sample->inputs[condition->inputs[at]];
        key[at] = input.value << 1 | input.known;
    }
    bool added = false;
    uint32_t index = interner_add(&condition->combinations, key, count, &added);
    if (added)
        add_row(condition, sample);
    return index;
}

static bool judge_combinations(struct condition *condition, const struct sample *samples,
                               size_t count, bool *holds, GError **error)
{
    if (condition->combinations.count >= MOST_COMBINATIONS)
        interner_clear(&condition->combinations);
    uint32_t known = condition->combinations.count, indices[MOST_JUDGED_AT_ONCE];
    for (size_t at = 0; at < count; at++)
        indices[at] = condition->input_count == 1
                          ? find_combination(condition, &samples[at], 1)
                          : find_combination(condition, &samples[at], condition->input_count);

    g_byte_array_set_size(condition->verdicts, condition->combinations.count);
    bool *verdicts = (bool *)condition->verdicts->data;
    if (!judge_rows(condition, verdicts + known, error))
        return false;
    for (size_t at = 0; at < count; at++)
        holds[at] = verdicts[indices[at]];
    return true;
}

bool condition_judge(struct condition *condition, const struct sample *samples, size_t count,
                     bool *holds, GError **error)
{
    if (count && condition->remembers)
        return judge_combinations(condition, samples, count, holds, error);
    for (size_t at = 0; at < count; at++)
        add_row(condition, &samples[at]);
    return judge_rows(condition, holds, error);
}
