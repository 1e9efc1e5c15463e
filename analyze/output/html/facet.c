#include "analyze/output/html/facet.h"

#include "analyze/model/waiting/columns.h"
#include "util/order.h"
#include "util/short_names.h"

enum {
    NAME_WIDTH = 60,
    WAIT_MEASURE = 1,
};

/* The members of an entry of `names`. */
enum {
    NAME,
    DETAIL,
    IS_NAMED,
};

/* A row of the groups, which the facet may get. */
struct facet_candidate {
    const uint64_t *row;
    double importance;
};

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
    return interner_find(&facet->rows, key, 1 + facet->field_count, &row) ? MIN(row, facet->count)
                                                                          : facet->count;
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
    facet->row_by_id = g_new(uint16_t, facet->id_limit);
    for (uint32_t id = 0; id < facet->id_limit; id++) {
        sample.inputs[facet->fields[0]->root].value = id;
        facet->row_by_id[id] = find_row(facet, &sample);
    }
}

static int most_important_first(const void *left, const void *right)
{
    const struct facet_candidate *a = left, *b = right;
    return COMPARE(b->importance, a->importance);
}

/* A row earns its place by its waiting or by its cost, since the reader can sort by either. */
static GArray *rank_candidates(struct facet *facet, const struct facet_basis *basis,
                               const struct groups *groups)
{
    for (size_t at = 0; basis->has_waiting && at < groups->tables[0].count; at++)
        facet->waiting_ns += groups_spread(groups, groups_row(groups, at), WAIT_MEASURE);
    GArray *candidates = g_array_new(false, false, sizeof(struct facet_candidate));
    double cost = ranked_cost(basis->summary, &facet->shown) ?: 1;
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        const uint64_t *row = groups_row(groups, at);
        struct sums sums = groups_sums(groups, row);
        struct facet_candidate candidate = {row, ranked_cost(basis->summary, &sums) / cost};
        if (basis->ranks_by_waiting && facet->waiting_ns > 0)
            candidate.importance += groups_spread(groups, row, WAIT_MEASURE) / facet->waiting_ns;
        g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, most_important_first);
    return candidates;
}

/* Appends to `names` and `details`. */
static void name_candidate(const struct facet_kind *kind, const struct groups *groups,
                           const uint64_t *row, GPtrArray *names, GPtrArray *details)
{
    GString *name = g_string_new(NULL), *detail = g_string_new(NULL);
    ranking_name_row(kind->ranking, groups, row, name, detail);
    const char *end = kind->has_two_lines ? strchr(name->str, '\n') : NULL;
    if (end) {
        g_string_assign(detail, end + 1);
        g_string_truncate(name, end - name->str);
    }
    g_ptr_array_add(names, g_string_free(name, false));
    g_ptr_array_add(details, g_string_free(detail, false));
}

/* Null if it is the same. */
static json_t *value_short_name(const char *shortened, const json_t *whole)
{
    return g_str_equal(shortened, json_string_value(whole)) ? json_null() : value_name(shortened);
}

/* Keeps as many rows as their names have room for. */
static void name_rows(struct facet *facet, const struct facet_basis *basis, const GPtrArray *names,
                      const GPtrArray *details)
{
    g_autoptr(GPtrArray) short_names =
        names_shorten(names, facet->kind->name_width ?: NAME_WIDTH, "…");
    g_autoptr(GPtrArray) short_details = names_shorten(details, NAME_WIDTH, "…");
    for (size_t bytes = 0; facet->count < names->len && bytes < basis->most_name_bytes;) {
        uint32_t row = facet->count++;
        json_t *name = value_name(names->pdata[row]), *detail = value_name(details->pdata[row]);
        json_t *entry = json_pack("[ooboo]", name, detail,
                                  !g_str_equal(names->pdata[row], facet->kind->ranking->nameless),
                                  value_short_name(short_names->pdata[row], name),
                                  value_short_name(short_details->pdata[row], detail));
        json_array_append_new(facet->names, entry);
        bytes += value_size(entry);
    }
}

static void choose_rows(struct facet *facet, const struct facet_basis *basis,
                        const struct groups *groups, const struct key_position *places)
{
    g_autoptr(GArray) found = rank_candidates(facet, basis, groups);
    const struct facet_candidate *candidates = (const void *)found->data;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) details = g_ptr_array_new_with_free_func(g_free);
    interner_init(&facet->rows, 1 + facet->field_count);
    for (guint at = 0; at < MIN(found->len, facet->kind->most_rows ?: basis->most_rows); at++) {
        uint64_t key[1 + MOST_FACET_FIELDS] = {0};
        for (uint32_t field = 0; field < facet->field_count; field++)
            put_fact(
                key, field,
                groups_part(groups, candidates[at].row, places[field].key, places[field].part));
        bool added;
        interner_add(&facet->rows, key, 1 + facet->field_count, &added);
        if (added)
            name_candidate(facet->kind, groups, candidates[at].row, names, details);
    }
    name_rows(facet, basis, names, details);
    facet->folded = found->len - facet->count;
}

static GPtrArray *find_keys(const struct facet_kind *kind)
{
    if (!kind->key)
        return ranking_keys(kind->ranking);
    GPtrArray *keys = g_ptr_array_new();
    g_ptr_array_add(keys, (void *)kind->key);
    return keys;
}

/* Saves a pass over the samples for a ranking that would be left out. */
static bool lacks_names(const struct facet *facet, const GPtrArray *keys,
                        struct recording *recording)
{
    if (facet->field_count || !facet->kind->ranking->needs_name)
        return false;
    const struct key *key = keys->pdata[0];
    struct sample any;
    sample_init(&any);
    return !field_read(field_get(recording, key->parts[key->main_part].attribute, NULL), &any)
                .known;
}

bool facet_init(struct facet *facet, const struct facet_kind *kind, const struct facet_basis *basis,
                GError **error)
{
    *facet = (struct facet){kind, .names = json_array()};
    struct recording *recording = basis->summary->recording;
    struct key_position places[MOST_FACET_FIELDS] = {0};
    g_autoptr(GPtrArray) keys = find_keys(kind);
    if (!find_fields(facet, recording, keys, places, error))
        return false;
    if (lacks_names(facet, keys, recording))
        return true;

    g_autoptr(GPtrArray) measures = measures_named(summary_share(basis->summary));
    if (basis->has_waiting)
        g_ptr_array_add(measures, (void *)&measure_wait_summed);
    g_autoptr(groups_t) groups = summary_rank(basis->summary, keys, measures, error);
    if (!groups || ranking_is_left_out(kind->ranking, groups))
        return groups;
    facet->shown = groups->tables[0].shown;
    facet->all = groups->tables[0].total;
    facet->cpu_ns = basis->has_waiting ? groups->wholes[WAIT_MEASURE] : 0;
    choose_rows(facet, basis, groups, places);
    tabulate_rows(facet);
    return true;
}

void facet_deinit(struct facet *facet)
{
    json_decref(facet->names);
    interner_deinit(&facet->rows);
    g_free(facet->row_by_id);
}

const char *facet_name(const struct facet *facet, uint32_t row)
{
    const json_t *entry = json_array_get(facet->names, row);
    return json_is_true(json_array_get(entry, IS_NAMED))
               ? json_string_value(json_array_get(entry, NAME))
               : NULL;
}

const char *facet_detail(const struct facet *facet, uint32_t row)
{
    return json_string_value(json_array_get(json_array_get(facet->names, row), DETAIL));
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
        while (facet < facet_count && facets[facet].kind->ranking != mention.ranking)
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
