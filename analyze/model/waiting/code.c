/* Joins instructions into accesses, by what the code of the costly functions says of them. */
#include <math.h>

#include "analyze/engine/rows.h"
#include "analyze/model/waiting/state.h"
#include "util/huge_pages.h"
#include "util/workers.h"

enum {
    /* A function is studied if one of its accesses has this many samples, and one in so many. */
    FEWEST_ROWS = 4,
    RAREST_STUDIED = 1000,
    MOST_LOOP_TICKS = 4096,
};

struct chosen_function {
    const uint32_t *ids;
    uint32_t count;
    GBytes *code;
    uint64_t address;
    bool is_32_bit;
    struct studied_loop place;
    struct function_loops *loops; /* NULL if it cannot be studied. */
};

struct code_study {
    struct waiting *waiting;
    uint32_t *rows; /* By instruction: its samples and ticks that are to be judged. */
    uint64_t all_rows;
    sqlite3_stmt *code;
    GArray *chosen;
    atomic_uint next_chosen;
};

static uint32_t add_access(struct waiting *waiting, uint32_t instruction)
{
    waiting->accesses[waiting->access_count].instruction = instruction;
    return ++waiting->access_count;
}

static struct studied_loop *find_loop(struct waiting *waiting, guint first_loop,
                                      const struct studied_loop *wanted)
{
    GPtrArray *loops = waiting->state->loops;
    for (guint at = first_loop; at < loops->len; at++)
        if (((struct studied_loop *)loops->pdata[at])->header == wanted->header)
            return loops->pdata[at];
    struct studied_loop *loop = g_memdup2(wanted, sizeof(*wanted));
    loop->accesses = g_array_new(false, false, sizeof(uint32_t));
    loop->speeds = g_array_new(false, false, sizeof(double));
    g_ptr_array_add(loops, loop);
    return loop;
}

static void add_up_loop(const struct waiting *waiting, struct studied_loop *loop, uint32_t binary,
                        uint64_t function_size)
{
    const struct waiting_state *state = waiting->state;
    for (uint32_t at = waiting_first_placed(waiting, binary, loop->function_offset);
         at < state->placed_count; at++) {
        const struct instruction_time *instruction = &waiting->instructions[state->by_place[at].id];
        uint64_t offset = instruction->offset - loop->function_offset;
        if (instruction->binary != binary || offset >= function_size)
            break;
        if (function_loop_holds(loop->function, loop->header, offset))
            loop->ns += instruction->ns;
    }
}

/* `ids` are the function's instructions, the costliest first. */
static void study_accesses(struct code_study *study, struct studied_loop place, uint64_t size,
                           struct function_loops *function, const uint32_t *ids, uint32_t count)
{
    struct waiting *waiting = study->waiting;
    guint first_loop = waiting->state->loops->len;
    g_autoptr(GHashTable) streams = g_hash_table_new(NULL, NULL);
    for (uint32_t at = 0; at < count; at++) {
        struct instruction_time *instruction = &waiting->instructions[ids[at]];
        uint64_t offset = instruction->offset - place.function_offset;
        bool is_costly = (uint64_t)study->rows[ids[at]] * RAREST_STUDIED >= study->all_rows &&
                         study->rows[ids[at]] > 1;
        for (guint loop = first_loop; !is_costly && loop < waiting->state->loops->len; loop++)
            is_costly =
                offset < size &&
                function_loop_holds(
                    function, ((struct studied_loop *)waiting->state->loops->pdata[loop])->header,
                    offset) &&
                at < MOST_NEIGHBOURS * 4;
        struct access_code code;
        if (!is_costly || offset >= size || !function_describe_access(function, offset, &code))
            continue;
        void *stream = GUINT_TO_POINTER(code.stream);
        instruction->access = GPOINTER_TO_UINT(g_hash_table_lookup(streams, stream));
        if (instruction->access)
            continue;
        instruction->access = add_access(waiting, ids[at]);
        g_hash_table_insert(streams, stream, GUINT_TO_POINTER(instruction->access));
        uint32_t index = instruction->access - 1;
        struct access_code *kept = g_memdup2(&code, sizeof(code));
        g_ptr_array_add(waiting->state->codes, kept);
        waiting->accesses[index].code = kept;
        if (code.loop == NO_LOOP)
            continue;
        place.header = code.loop;
        struct studied_loop *loop = find_loop(waiting, first_loop, &place);
        if (!loop->accesses->len)
            add_up_loop(waiting, loop, instruction->binary, size);
        g_array_append_val(loop->accesses, index);
        waiting->state->accesses[index].loop = loop;
    }
}

/* `ids` are the function's instructions, the costliest first. */
static void choose_function(struct code_study *study, const uint32_t *ids, uint32_t count)
{
    uint32_t symbol = study->waiting->instructions[ids[0]].symbol;
    if (!symbol || study->rows[ids[0]] < FEWEST_ROWS ||
        (uint64_t)study->rows[ids[0]] * RAREST_STUDIED < study->all_rows)
        return;
    sqlite3_stmt *row = study->code;
    sqlite3_reset(row);
    sqlite3_bind_int64(row, 1, symbol);
    if (sqlite3_step(row) != SQLITE_ROW)
        return;
    const void *bytes = sqlite3_column_blob(row, 0);
    struct chosen_function chosen = {
        ids,
        count,
        g_bytes_new(bytes, sqlite3_column_bytes(row, 0)),
        sqlite3_column_int64(row, 1),
        sqlite3_column_int(row, 2),
        .place = {.symbol = symbol, .function_offset = sqlite3_column_int64(row, 3)}};
    g_array_append_val(study->chosen, chosen);
}

static void decode_functions(void *data)
{
    struct code_study *study = data;
    const struct recording *recording = study->waiting->state->recording;
    for (guint at; !recording->reader->cancelled &&
                   (at = atomic_fetch_add(&study->next_chosen, 1)) < study->chosen->len;) {
        struct chosen_function *chosen = &g_array_index(study->chosen, struct chosen_function, at);
        chosen->loops = function_loops_create(recording->arch, g_bytes_get_data(chosen->code, NULL),
                                              g_bytes_get_size(chosen->code), chosen->address,
                                              chosen->is_32_bit);
        /* study_accesses begins with this one, and then finds its rounds made. */
        uint64_t offset =
            study->waiting->instructions[chosen->ids[0]].offset - chosen->place.function_offset;
        if (chosen->loops && offset < g_bytes_get_size(chosen->code))
            function_describe_access(chosen->loops, offset, &(struct access_code){0});
    }
}

static void study_functions(struct code_study *study)
{
    struct waiting_state *state = study->waiting->state;
    workers_run(decode_functions, study, 0,
                MIN(study->chosen->len, state->recording->reader->connection_count));
    for (guint at = 0; at < study->chosen->len; at++) {
        struct chosen_function *chosen = &g_array_index(study->chosen, struct chosen_function, at);
        if ((chosen->place.function = chosen->loops))
            g_ptr_array_add(state->functions, chosen->loops);
        if (chosen->loops && !state->recording->reader->cancelled)
            study_accesses(study, chosen->place, g_bytes_get_size(chosen->code), chosen->loops,
                           chosen->ids, chosen->count);
        g_bytes_unref(chosen->code);
    }
}

/* The ids of the instructions that are to be judged: by function, and then the costliest first. */
static GArray *list_judged(const struct code_study *study)
{
    const struct waiting *waiting = study->waiting;
    struct rows order = {.stride = 2, .key_words = 1};
    for (uint32_t id = 1; id < waiting->instruction_limit; id++)
        if (study->rows[id])
            copy_words(rows_append(&order),
                       (uint64_t[]){
                           (uint64_t)waiting->instructions[id].symbol << 32 | ~study->rows[id], id},
                       order.stride);
    rows_sort(&order);
    GArray *judged = g_array_set_size(g_array_new(false, false, sizeof(uint32_t)), order.count);
    for (size_t at = 0; at < order.count; at++)
        g_array_index(judged, uint32_t, at) = rows_at(&order, at)[1];
    rows_clear(&order);
    return judged;
}

static void make_accesses(struct code_study *study)
{
    struct waiting *waiting = study->waiting;
    g_autoptr(GArray) judged = list_judged(study);
    waiting->accesses = huge_pages_zeros(judged->len, sizeof(struct access_profile));
    waiting->state->accesses = huge_pages_zeros(judged->len, sizeof(struct access_state));

    const uint32_t *ids = (const uint32_t *)judged->data;
    for (uint32_t first = 0, end = 0; first < judged->len; first = end) {
        while (end < judged->len &&
               waiting->instructions[ids[end]].symbol == waiting->instructions[ids[first]].symbol)
            end++;
        choose_function(study, ids + first, end - first);
    }
    study_functions(study);
    for (uint32_t at = 0; at < judged->len; at++) {
        struct instruction_time *instruction = &waiting->instructions[ids[at]];
        instruction->access = instruction->access ?: add_access(waiting, ids[at]);
        waiting->state->accesses[instruction->access - 1].rows += study->rows[ids[at]];
    }
}

static void add_loop_tick(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    struct waiting *waiting = sqlite3_user_data(context);
    uint64_t id = (uint64_t)sqlite3_value_int64(row[0]);
    if (id >= waiting->instruction_limit || !waiting->instructions[id].access)
        return;
    struct access_state *access = &waiting->state->accesses[waiting->instructions[id].access - 1];
    if (!access->strides) {
        access->strides = g_array_new(false, false, sizeof(double));
        access->rounds_left = g_array_new(false, false, sizeof(double));
    }
    double stride = sqlite3_value_double(row[1]),
           left = sqlite3_value_int(row[5]) ? INFINITY : sqlite3_value_double(row[2]);
    double period = MAX(sqlite3_value_double(row[4]), 1);
    double speed =
        sqlite3_value_double(row[3]) / (period - MIN(waiting->state->tick_ns, period / 5));
    if (stride && access->strides->len < MOST_LOOP_TICKS)
        g_array_append_val(access->strides, stride);
    if (left && access->rounds_left->len < MOST_LOOP_TICKS)
        g_array_append_val(access->rounds_left, left);
    if (speed && access->loop)
        g_array_append_val(access->loop->speeds, speed);
}

bool waiting_study_code(struct waiting *waiting, GError **error)
{
    struct waiting_state *state = waiting->state;
    struct connection *connection = state->recording->connection;
    g_autoptr(sqlite3_stmt) code =
        reader_prepare(connection, SQL_ON_TABLES,
                       "SELECT bytes, address, is_32_bit, offset FROM raw_code "
                       "JOIN raw_symbol y ON y.id = symbol_id WHERE symbol_id = ?",
                       error);
    if (!code)
        return false;
    g_autofree uint32_t *rows = g_new0(uint32_t, waiting->instruction_limit);
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct chosen_function));
    struct code_study study = {waiting, rows, .code = code, .chosen = chosen};
    for (const struct site_time *site = state->sites; site < state->sites + state->site_limit;
         site++) {
        if (site->instruction && site->kind == TIME_MEMORY) {
            rows[site->instruction] += site->rows;
            study.all_rows += site->rows;
        }
    }
    state->tick_ns = MAX(recording_meta_number(state->recording, "overhead_interrupt_ns"), 0);
    make_accesses(&study);
    state->access_of_site = g_new0(uint32_t, state->site_limit);
    for (uint32_t id = 0; id < state->site_limit; id++)
        if (state->sites[id].kind == TIME_MEMORY)
            state->access_of_site[id] = waiting->instructions[state->sites[id].instruction].access;
    return reader_visit(
        connection, SQL_ON_TABLES,
        "SELECT visit(instruction_id, stride, rounds_left, rounds, period, goes_on) "
        "FROM raw_loop_tick",
        add_loop_tick, waiting, error);
}
