/*
 * A field for each column would keep 4 bytes for each sample. Few combinations of the columns
 * occur, so a sample keeps only the number of its own, in as many bytes as those numbers need.
 */
#include "analyze/output/html/register_keys.h"

#include "analyze/engine/rows.h"
#include "analyze/store/columns.h"
#include "util/intern.h"

enum {
    COLUMNS_IN_A_NAME = 3,
    /* For each column, whether it is NULL and then its value. */
    COMBINATION_WORDS = 2 * MOST_VISITED_COLUMNS,
};

struct combinations {
    uint8_t *bytes[sizeof(uint32_t)]; /* Of each sample's number + 1, by id; NULL if all are 0. */
    uint32_t id_limit;
    uint32_t *ranks; /* By number: its index in the dictionary. */
};

struct combiner {
    struct combinations *combinations;
    struct interner seen;
    GPtrArray *columns;
};

static void free_combinations(void *data)
{
    struct combinations *combinations = data;
    for (size_t at = 0; at < G_N_ELEMENTS(combinations->bytes); at++)
        g_free(combinations->bytes[at]);
    g_free(combinations->ranks);
    g_free(combinations);
}

static void add_sample(void *data, uint32_t id, const struct column_value *values)
{
    struct combiner *combiner = data;
    struct combinations *combinations = combiner->combinations;
    uint64_t key[COMBINATION_WORDS] = {0};
    bool is_known = false, added;
    for (size_t at = 0; at < combiner->columns->len; at++) {
        key[2 * at] = !values[at].known;
        key[2 * at + 1] = values[at].integer;
        is_known |= values[at].known;
    }
    uint32_t code =
        is_known ? interner_add(&combiner->seen, key, COMBINATION_WORDS, &added) + 1 : 0;
    for (uint8_t **bytes = combinations->bytes; code; code >>= 8, bytes++) {
        *bytes = *bytes ?: g_malloc0(combinations->id_limit);
        (*bytes)[id] = (uint8_t)code;
    }
}

static const char *spell(const GPtrArray *columns, const uint64_t *key, GStringChunk *texts)
{
    g_autoptr(GString) name = g_string_new(NULL), detail = g_string_new(NULL);
    for (size_t at = 0; at < columns->len; at++) {
        GString *text = at < COLUMNS_IN_A_NAME ? name : detail;
        if (!key[2 * at])
            g_string_append_printf(text, "%s%s %" G_GUINT64_FORMAT, text->len ? ", " : "",
                                   strchr(columns->pdata[at], '_') + 1, key[2 * at + 1]);
    }
    g_string_append_printf(name, "\n%s", detail->str);
    return g_string_chunk_insert(texts, name->str);
}

static void make_dictionary(struct field *field, const struct combiner *combiner)
{
    uint32_t count = field->dictionary_size = combiner->seen.count;
    struct rows rows = rows_of_keys(&combiner->seen);
    field->largest = count;
    field->texts = g_string_chunk_new(1 << 12);
    field->dictionary = g_new0(struct datum, count + 1UL);
    combiner->combinations->ranks = g_new(uint32_t, count);
    for (uint32_t rank = 0; rank < count; rank++) {
        const uint64_t *row = rows_at(&rows, rank);
        field->dictionary[rank] =
            (struct datum){spell(combiner->columns, row, field->texts), 0, true};
        combiner->combinations->ranks[row[COMBINATION_WORDS]] = rank;
    }
    rows_clear(&rows);
}

static bool has_column(const struct recording *recording, const char *column)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM power_samples", column);
    g_autoptr(sqlite3_stmt) statement = NULL;
    return !sqlite3_prepare_v2(recording->connection->db, sql, -1, &statement, NULL);
}

static bool combine(struct field *field, struct recording *recording, const char *const *columns,
                    GError **error)
{
    struct combinations *combinations = field->state = g_new0(struct combinations, 1);
    field->free_state = free_combinations;
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    g_autoptr(GString) list = g_string_new(NULL);
    for (; *columns && recording->arch->register_view; columns++) {
        if (has_column(recording, *columns)) {
            g_string_append_printf(list, "%s%s", present->len ? ", " : "", *columns);
            g_ptr_array_add(present, (char *)*columns);
        }
    }
    struct combiner combiner = {combinations, .columns = present};
    interner_init(&combiner.seen, COMBINATION_WORDS);
    bool loaded =
        !present->len ||
        (reader_id_limit(recording->reader, "raw_registers", "sample_id", &combinations->id_limit,
                         error) &&
         columns_visit(recording, SQL_ON_FILE_VIEW, "power_samples", "sample_id", list->str,
                       (struct column_visitor){add_sample, &combiner, combinations->id_limit},
                       error));
    make_dictionary(field, &combiner);
    interner_deinit(&combiner.seen);
    field->inputs = field->dictionary_size ? INPUT_BIT(INPUT_ID) : 0;
    return loaded;
}

static struct maybe find_combination(const struct field *field, const struct sample *sample)
{
    const struct combinations *combinations = field->state;
    struct maybe id = sample->inputs[INPUT_ID];
    uint32_t code = 0;
    for (size_t at = 0; id.known && id.value < combinations->id_limit &&
                        at < G_N_ELEMENTS(combinations->bytes) && combinations->bytes[at];
         at++)
        code |= (uint32_t)combinations->bytes[at][id.value] << 8 * at;
    return (struct maybe){code ? combinations->ranks[code - 1] : 0, code};
}

static bool combine_sier(struct field *field, struct recording *recording, GError **error)
{
    static const char *const columns[] = {
        "sier_type",       "sier_source", "sier_subsource", "sier_sdar_valid",
        "sier_siar_valid", "sier_hv",     "sier_pr",        NULL};
    return combine(field, recording, columns, error);
}

static bool combine_mmcra(struct field *field, struct recording *recording, GError **error)
{
    static const char *const columns[] = {"mmcra_thresh_select", "mmcra_thresh_start",
                                          "mmcra_thresh_stop", "mmcra_eligibility", NULL};
    return combine(field, recording, columns, error);
}

static const struct attribute attribute_sier = {
    .compute = find_combination, .inputs = INPUT_BIT(INPUT_ID), .prepare = combine_sier};
static const struct attribute attribute_mmcra = {
    .compute = find_combination, .inputs = INPUT_BIT(INPUT_ID), .prepare = combine_mmcra};

const struct key key_sier_fields = {"sier", .parts = {{&attribute_sier, NULL_IS_LARGEST}}};
const struct key key_mmcra_fields = {"mmcra", .parts = {{&attribute_mmcra, NULL_IS_LARGEST}}};
