#include "analyze/engine/condition.h"

#include <string.h>

enum {
    /* Past this many, the verdicts are forgotten, which bounds their memory. */
    MOST_COMBINATIONS = 1 << 20
};

/* The columns of `samples` that follow from one input with few values. */
static const char *const columns_by_input[INPUTS] = {
    [INPUT_SITE] = (" event op writes sym dso srcline srcfile inlined outer_srcline addr_origin "
                    "access_size data_src mem snoop tlb locked blocked data_page_size "
                    "code_page_size "),
    [INPUT_LATENCY] = " weight ins_lat p_stage_cyc issue_lat translation_lat ",
    [INPUT_CONTEXT] = " pid tid comm cgroup data_region data_map region region_path ",
    [INPUT_CPU] = " cpu ",
};

static unsigned inputs_of_column(const char *column)
{
    g_autofree char *word = g_strconcat(" ", column, " ", NULL);
    for (enum input input = 0; input < INPUTS; input++)
        if (columns_by_input[input] && strstr(columns_by_input[input], word))
            return INPUT_BIT(input);
    return INPUT_BIT(INPUT_ID);
}

static int note_use(void *data, int action, const char *table, const char *name,
                    const char *schema G_GNUC_UNUSED, const char *view)
{
    unsigned *inputs = data;
    if (action == SQLITE_READ && !view && *name)
        *inputs |= strcmp(table, "samples") ? INPUT_BIT(INPUT_ID) : inputs_of_column(name);
    else if (action == SQLITE_FUNCTION && g_str_has_prefix(name, "random"))
        *inputs |= INPUT_BIT(INPUT_ID);
    return SQLITE_OK;
}

bool condition_find_inputs(struct connection *connection, const char *sql, unsigned *inputs,
                           GError **error)
{
    /* The newline ends any comment in the condition. */
    g_autofree char *query = g_strdup_printf("SELECT CASE WHEN %s\n THEN 1 END FROM samples", sql);
    g_autoptr(sqlite3_stmt) with_views =
        reader_prepare(connection, SQL_ON_VIEWS, "SELECT 1", error);
    if (!with_views)
        return false;

    g_autoptr(sqlite3_stmt) statement = NULL;
    *inputs = 0;
    sqlite3_set_authorizer(connection->db, note_use, inputs);
    sqlite3_prepare_v2(connection->db, query, -1, &statement, NULL);
    sqlite3_set_authorizer(connection->db, NULL, NULL);
    /* condition_init reports a mistake. A subquery would run again for each combination. */
    if (!statement || *inputs & INPUT_BIT(INPUT_ID) || strcasestr(sql, "select"))
        *inputs = 0;
    return true;
}

bool condition_init(struct condition *condition, struct connection *connection, const char *sql,
                    unsigned inputs, GError **error)
{
    g_autofree char *query = g_strdup_printf("SELECT id FROM samples WHERE %s AND (%s\n)",
                                             inputs ? "id = ?1" : "id >= ?1 AND id < ?2", sql);
    *condition = (struct condition){
        .connection = connection,
        .statement = reader_prepare(connection, SQL_FROM_USER, query, error),
        .verdicts = g_byte_array_new(),
    };
    for (enum input input = 0; input < INPUTS; input++)
        if (inputs & INPUT_BIT(input))
            condition->inputs[condition->input_count++] = input;
    interner_init(&condition->combinations, condition->input_count);
    return condition->statement;
}

void condition_deinit(struct condition *condition)
{
    sqlite3_finalize(condition->statement);
    interner_deinit(&condition->combinations);
    g_byte_array_unref(condition->verdicts);
}

bool condition_enter_range(struct condition *condition, uint64_t first, uint64_t end,
                           GError **error)
{
    if (condition->input_count)
        return true;
    condition->first_id = first;
    g_byte_array_set_size(condition->verdicts, (guint)(end - first));
    memset(condition->verdicts->data, false, end - first);
    sqlite3_bind_int64(condition->statement, 1, (int64_t)first);
    sqlite3_bind_int64(condition->statement, 2, (int64_t)end);
    int status;
    while ((status = sqlite3_step(condition->statement)) == SQLITE_ROW) {
        uint64_t index = (uint64_t)sqlite3_column_int64(condition->statement, 0) - first;
        if (index < end - first)
            condition->verdicts->data[index] = true;
    }
    bool judged = status == SQLITE_DONE || reader_fail(condition->connection, SQL_FROM_USER, error);
    sqlite3_reset(condition->statement);
    return judged;
}

bool condition_learn(struct condition *condition, uint64_t id, GError **error)
{
    sqlite3_bind_int64(condition->statement, 1, (int64_t)id);
    int status = sqlite3_step(condition->statement);
    uint8_t holds = status == SQLITE_ROW;
    if (!holds && status != SQLITE_DONE)
        reader_fail(condition->connection, SQL_FROM_USER, error);
    sqlite3_reset(condition->statement);

    g_byte_array_append(condition->verdicts, &holds, 1);
    if (condition->verdicts->len == MOST_COMBINATIONS) {
        interner_clear(&condition->combinations);
        g_byte_array_set_size(condition->verdicts, 0);
    }
    return holds;
}
