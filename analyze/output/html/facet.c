#include "analyze/output/html/facet.h"

/* Where the ranking's rows hold one of the facet's fields. */
struct key_position {
    uint32_t key;
    size_t part;
};

/* A row's key is a word that says which facts are known, and then the facts. */
static void put_fact(uint64_t *key, uint32_t index, struct datum fact)
{
    key[0] |= (uint64_t)fact.known << index;
    /* A field keeps one copy of each text, so its address identifies it. */
    key[1 + index] = fact.text ? (uintptr_t)fact.text : fact.known ? fact.number : 0;
}

static uint32_t find_row(const struct facet *facet, const struct sample *sample)
{
    uint64_t key[1 + MOST_FACET_FIELDS];
    key[0] = 0;
    for (uint32_t at = 0; at < facet->field_count; at++)
        put_fact(key, at, field_datum(facet->fields[at], sample));
    uint32_t row;
    return interner_find(&facet->rows, key, 1 + facet->field_count, &row) ? row : facet->count;
}

uint32_t facet_row(const struct facet *facet, const struct sample *sample)
{
    uint64_t id = facet->row_by_id ? sample->inputs[facet->fields[0]->root].value : 0;
    return id && id < facet->id_limit ? facet->row_by_id[id] : find_row(facet, sample);
}

static bool find_fields(struct facet *facet, struct recording *recording, const GPtrArray *keys,
                        struct key_position *places, GError **error)
{
    for (uint32_t at = 0; at < keys->len; at++) {
        const struct key *key = keys->pdata[at];
        for (size_t part = 0; part < key_part_count(key); part++) {
            const struct field *field = field_get(recording, key->parts[part].attribute, error);
            if (!field)
                return false;
            if (!field->inputs)
                continue;
            g_assert(facet->field_count < MOST_FACET_FIELDS);
            facet->inputs |= field->inputs;
            places[facet->field_count] = (struct key_position){at, part};
            facet->fields[facet->field_count++] = field;
        }
    }
    return true;
}

static void tabulate_rows(struct facet *facet)
{
    for (uint32_t at = 0; at < facet->field_count; at++)
        if (facet->fields[at]->compute || facet->fields[at]->inputs != facet->inputs)
            return;
    if (!facet->field_count)
        return;
    struct sample sample;
    sample_init(&sample);
    facet->id_limit = facet->fields[0]->id_limit;
    facet->row_by_id = g_new(uint32_t, facet->id_limit);
    for (uint32_t id = 0; id < facet->id_limit; id++) {
        sample.inputs[facet->fields[0]->root].value = id;
        facet->row_by_id[id] = find_row(facet, &sample);
    }
}

/* Returns the bytes that the names take. */
static size_t name_row(struct facet *facet, const struct ranking *ranking,
                       const struct groups *groups, const uint64_t *row)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) detail = g_string_new(NULL);
    ranking_name_row(ranking, groups, row, name, detail);
    json_t *names = json_pack("[oob]", value_name(name->str), value_name(detail->str),
                              !g_str_equal(name->str, ranking->nameless));
    json_array_append_new(facet->names, names);
    return value_size(names);
}

bool facet_init(struct facet *facet, const char *id, const struct ranking *ranking,
                const struct summary *summary, struct facet_limits limits, GError **error)
{
    *facet = (struct facet){id, ranking, .names = json_array()};
    struct key_position places[MOST_FACET_FIELDS] = {0};
    g_autoptr(GPtrArray) keys = keys_named(ranking->keys);
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    if (!groups || !find_fields(facet, summary->recording, keys, places, error))
        return false;
    if (ranking_is_left_out(ranking, groups))
        return true;

    interner_init(&facet->rows, 1 + facet->field_count);
    size_t count = MIN(groups->tables[0].count, limits.rows), name_bytes = 0;
    for (size_t at = 0; at < count && name_bytes < limits.name_bytes; at++) {
        const uint64_t *row = groups_row(groups, at);
        uint64_t key[1 + MOST_FACET_FIELDS] = {0};
        for (uint32_t field = 0; field < facet->field_count; field++)
            put_fact(key, field, groups_part(groups, row, places[field].key, places[field].part));
        bool added;
        interner_add(&facet->rows, key, 1 + facet->field_count, &added);
        if (added)
            name_bytes += name_row(facet, ranking, groups, row);
    }
    facet->count = facet->rows.count;
    facet->folded = groups->tables[0].count - facet->count;
    facet->all = groups->tables[0].total;
    tabulate_rows(facet);
    return true;
}

void facet_deinit(struct facet *facet)
{
    json_decref(facet->names);
    interner_deinit(&facet->rows);
    g_free(facet->row_by_id);
}

static void append_piece(json_t *pieces, const char *text, size_t length)
{
    g_autofree char *piece = g_strndup(text, length);
    json_array_append_new(pieces, value_line(piece));
}

json_t *value_finding(const struct finding *finding, const struct facet *facets,
                      uint32_t facet_count)
{
    if (!finding)
        return json_null();
    json_t *pieces = json_array();
    const char *text = finding->statement->str;
    size_t done = 0;
    for (guint at = 0; at < finding->mentions->len; at++) {
        struct mention mention = g_array_index(finding->mentions, struct mention, at);
        append_piece(pieces, text + done, mention.start - done);
        uint32_t facet = 0;
        while (facet < facet_count && facets[facet].ranking != mention.ranking)
            facet++;
        g_autofree char *name = g_strndup(text + mention.start, mention.length);
        json_array_append_new(
            pieces, facet < facet_count
                        ? json_pack("{sisi}", "facet", (int)facet, "row", (int)mention.row)
                        : json_pack("{so}", "name", value_name(name)));
        done = mention.start + mention.length;
    }
    append_piece(pieces, text + done, finding->statement->len - done);
    return pieces;
}
