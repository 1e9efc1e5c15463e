/* Places samples in types as the view raw_typed does. */
#include "analyze/engine/types.h"

#include "analyze/engine/attributes.h"
#include "analyze/engine/program_attributes.h"
#include "util/text.h"

enum {
    NESTED_ARRAYS = 2, /* As many as raw_typed looks into. */
};

struct type_position {
    const struct data_type *type;
    struct maybe offset;
    const char *field;
    bool by_address; /* Then `field` is not filled: few callers need it, and it takes a search. */
};

struct data_types {
    struct data_type *by_id;
    uint32_t id_limit;
    struct type_position *by_site;
    uint32_t site_limit;
    GArray *fields;
    GArray *members;
    GStringChunk *texts;
    GHashTable *codes; /* From a text's address to its index in `dictionary`. */
    struct datum *dictionary;
};

/* attribute_type_id's operands. */
enum {
    RANGE_TYPE,
    VARIABLE_TYPE,
    OBJECT_TYPE,
};

uint32_t data_types_id_limit(const struct data_types *types)
{
    return types->id_limit;
}

bool data_types_have_members(const struct data_types *types)
{
    return types->members->len;
}

const struct data_type *data_types_find(const struct data_types *types, uint64_t id)
{
    return id < types->id_limit && types->by_id[id].name ? &types->by_id[id] : NULL;
}

const struct type_field *data_type_field_at(const struct data_type *type, uint64_t offset)
{
    size_t after = sorted_index_count(&type->offsets, offset);
    const struct type_field *field = after ? &type->fields[after - 1] : NULL;
    return field && offset - field->offset < MAX(field->size, 1) ? field : NULL;
}

static uint64_t number_of(sqlite3_value *value)
{
    return (uint64_t)MAX(sqlite3_value_int64(value), 0);
}

static const char *keep(struct data_types *types, sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    char *kept = text ? g_string_chunk_insert_const(types->texts, text) : NULL;
    if (kept)
        g_hash_table_add(types->codes, kept);
    return kept;
}

static void add_type(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct data_types *types = sqlite3_user_data(context);
    uint64_t id = number_of(values[0]), size = number_of(values[2]);
    if (id && id < types->id_limit && size)
        types->by_id[id] = (struct data_type){(uint32_t)id, keep(types, values[1]), .size = size};
}

static const char FIELDS[] =
    "SELECT f.type_id, f.offset, f.size, f.name, f.type, f.element_id, m.name, m.type, "
    "m.bit_offset, m.bits FROM raw_field f LEFT JOIN raw_member m ON m.type_id = f.type_id "
    "AND m.field_offset = f.offset WHERE f.name NOT NULL AND typeof(f.type_id) = 'integer' "
    "ORDER BY f.type_id, f.offset, m.position";

static void add_field(struct data_types *types, sqlite3_stmt *row)
{
    sqlite3_value *values[10];
    for (size_t at = 0; at < G_N_ELEMENTS(values); at++)
        values[at] = sqlite3_column_value(row, (int)at);
    if (!data_types_find(types, number_of(values[0])))
        return;
    struct data_type *type = &types->by_id[number_of(values[0])];
    struct type_field field = {keep(types, values[3]), keep(types, values[4]), number_of(values[1]),
                               number_of(values[2]), .element_id = (uint32_t)number_of(values[5])};
    struct type_field *last =
        type->field_count ? &g_array_index(types->fields, struct type_field, types->fields->len - 1)
                          : NULL;
    if (!last || last->offset != field.offset) {
        g_array_append_val(types->fields, field);
        last = &g_array_index(types->fields, struct type_field, types->fields->len - 1);
        type->field_count++;
        type->has_elements |= field.element_id != 0;
    }
    struct type_member member = {keep(types, values[6]), keep(types, values[7]),
                                 number_of(values[8]), number_of(values[9])};
    if (member.name) {
        g_array_append_val(types->members, member);
        last->member_count++;
    }
}

static void give_fields(struct data_type *type, const struct type_field *fields)
{
    uint64_t *offsets = g_new(uint64_t, type->field_count);
    for (size_t at = 0; at < type->field_count; at++)
        offsets[at] = fields[at].offset;
    type->fields = fields;
    sorted_index_init(&type->offsets, offsets, (uint32_t)type->field_count);
}

static bool load_fields(struct data_types *types, struct connection *connection, GError **error)
{
    g_autoptr(sqlite3_stmt) row = reader_prepare(connection, SQL_ON_TABLES, FIELDS, error);
    if (!row)
        return false;
    int result;
    while ((result = sqlite3_step(row)) == SQLITE_ROW)
        add_field(types, row);

    for (size_t at = 0, first = 0; at < types->fields->len; at++) {
        struct type_field *field = &g_array_index(types->fields, struct type_field, at);
        if (field->member_count)
            field->members = &g_array_index(types->members, struct type_member, first);
        first += field->member_count;
    }
    for (size_t id = 0, first = 0; id < types->id_limit; first += types->by_id[id++].field_count)
        if (types->by_id[id].field_count)
            give_fields(&types->by_id[id], &g_array_index(types->fields, struct type_field, first));
    return result == SQLITE_DONE || reader_fail(connection, SQL_ON_TABLES, error);
}

static void add_access(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct data_types *types = sqlite3_user_data(context);
    uint64_t site = number_of(values[0]);
    const struct data_type *type = data_types_find(types, number_of(values[1]));
    if (type && site < types->site_limit)
        types->by_site[site] = (struct type_position){
            type,
            {number_of(values[2]), sqlite3_value_type(values[2]) != SQLITE_NULL},
            .field = keep(types, values[3])};
}

static uint32_t code_of(const struct data_types *types, const char *text)
{
    return text ? GPOINTER_TO_UINT(g_hash_table_lookup(types->codes, text)) : 0;
}

static void number_texts(struct data_types *types)
{
    guint count;
    g_autofree void **texts = g_hash_table_get_keys_as_array(types->codes, &count);
    qsort(texts, count, sizeof(*texts), text_compare_pointed);
    types->dictionary = g_new0(struct datum, count + 1UL);
    for (guint at = 0; at < count; at++) {
        types->dictionary[at] = (struct datum){texts[at], 0, true};
        g_hash_table_insert(types->codes, texts[at], GUINT_TO_POINTER(at));
    }
    for (uint32_t id = 0; id < types->id_limit; id++)
        types->by_id[id].name_code = code_of(types, types->by_id[id].name);
    for (guint at = 0; at < types->fields->len; at++) {
        struct type_field *field = &g_array_index(types->fields, struct type_field, at);
        field->name_code = code_of(types, field->name);
    }
}

static void destroy_types(void *state)
{
    struct data_types *types = state;
    for (uint32_t id = 0; types->by_id && id < types->id_limit; id++)
        sorted_index_deinit(&types->by_id[id].offsets);
    g_free(types->by_id);
    g_free(types->by_site);
    g_array_unref(types->fields);
    g_array_unref(types->members);
    g_hash_table_unref(types->codes);
    g_string_chunk_free(types->texts);
    g_free(types->dictionary);
    g_free(types);
}

static bool load_types(struct field *field, struct recording *recording, GError **error)
{
    struct data_types *types = field->state = g_new0(struct data_types, 1);
    struct connection *connection = recording->connection;
    field->free_state = destroy_types;
    types->fields = g_array_new(false, false, sizeof(struct type_field));
    types->members = g_array_new(false, false, sizeof(struct type_member));
    types->codes = g_hash_table_new(NULL, NULL);
    types->texts = g_string_chunk_new(1 << 12);
    if (!reader_id_limit(recording->reader, "raw_type", "id", &types->id_limit, error) ||
        !reader_id_limit(recording->reader, "raw_site", "id", &types->site_limit, error))
        return false;
    types->by_id = g_new0(struct data_type, types->id_limit);
    types->by_site = g_new0(struct type_position, types->site_limit);
    if (!reader_visit(connection, SQL_ON_TABLES, "SELECT visit(id, name, size) FROM raw_type",
                      add_type, types, error) ||
        !load_fields(types, connection, error) ||
        !reader_visit(connection, SQL_ON_TABLES,
                      "SELECT visit(site_id, type_id, offset, field) FROM raw_access", add_access,
                      types, error))
        return false;
    number_texts(types);
    field->largest = types->id_limit;
    field->site_rows =
        (struct site_rows){types->by_site, sizeof(*types->by_site), types->site_limit};
    if (!field->operands[RANGE_TYPE]->inputs && !field->operands[VARIABLE_TYPE]->inputs)
        field->inputs = INPUT_BIT(INPUT_SITE) | field->operands[OBJECT_TYPE]->inputs;
    return true;
}

const struct data_types *data_types_get(struct recording *recording, GError **error)
{
    const struct field *field = field_get(recording, &attribute_type_id, error);
    return field ? field->state : NULL;
}

static struct type_position place_by_address(const struct field *ids, const struct sample *sample,
                                             bool by_object)
{
    const struct data_types *types = ids->state;
    struct type_position place = {.by_address = true};
    for (int by = RANGE_TYPE; !place.type && by <= VARIABLE_TYPE; by++)
        place.type =
            data_types_find(types, field_holder_type(ids->operands[by], sample, &place.offset));
    if (!place.type && by_object)
        place.type = data_types_find(
            types, field_object_type(ids->operands[OBJECT_TYPE], sample, &place.offset));

    for (int depth = 0; place.type; depth++) {
        place.offset.value %= place.type->size;
        const struct type_field *field =
            place.type->has_elements ? data_type_field_at(place.type, place.offset.value) : NULL;
        const struct data_type *element = field ? data_types_find(types, field->element_id) : NULL;
        if (!element || depth == NESTED_ARRAYS)
            break;
        place.type = element;
        place.offset.value -= field->offset;
    }
    return place;
}

static struct type_position locate(const struct field *ids, const struct sample *sample)
{
    const struct data_types *types = ids->state;
    uint64_t site = sample->inputs[INPUT_SITE].value;
    struct type_position by_code =
        site < types->site_limit ? types->by_site[site] : (struct type_position){0};
    struct type_position by_address = place_by_address(ids, sample, !by_code.type);
    /* The instruction may know which bit-field, or which member of a union. */
    bool agree = by_code.type == by_address.type && by_code.offset.known &&
                 by_code.offset.value == by_address.offset.value;
    return !by_address.type || agree ? by_code : by_address;
}

static struct maybe compute_id(const struct field *field, const struct sample *sample)
{
    const struct data_type *type = locate(field, sample).type;
    return (struct maybe){type ? type->id : 0, type};
}

const struct attribute attribute_type_id = {
    .found_late = LATE_TYPES,
    .compute = compute_id,
    .inputs = INPUT_BIT(INPUT_SITE),
    .operands = {&attribute_range_type, &attribute_variable_type, &attribute_object_type},
    .prepare = load_types,
};

/* The attributes below have attribute_type_id as their operand. */

static struct maybe compute_type(const struct field *field, const struct sample *sample)
{
    const struct data_type *type = locate(field->operands[0], sample).type;
    return (struct maybe){type ? type->name_code : 0, type};
}

static struct maybe compute_field(const struct field *field, const struct sample *sample)
{
    struct type_position place = locate(field->operands[0], sample);
    const struct type_field *holder =
        place.by_address ? data_type_field_at(place.type, place.offset.value) : NULL;
    if (holder)
        return (struct maybe){holder->name_code, true};
    return (struct maybe){code_of(field->operands[0]->state, place.field), place.field};
}

static bool take_dictionary(struct field *field, struct recording *recording G_GNUC_UNUSED,
                            GError **error G_GNUC_UNUSED)
{
    const struct data_types *types = field->operands[0]->state;
    field->largest = field->dictionary_size = g_hash_table_size(types->codes);
    field->dictionary =
        g_memdup2(types->dictionary, (field->dictionary_size + 1UL) * sizeof(struct datum));
    return true;
}

static struct maybe compute_offset(const struct field *field, const struct sample *sample)
{
    struct maybe offset = locate(field->operands[0], sample).offset;
    offset.value /= field->parameter ?: 1;
    return offset;
}

static struct maybe compute_field_start(const struct field *field, const struct sample *sample)
{
    struct type_position place = locate(field->operands[0], sample);
    const struct type_field *holder = place.type && place.offset.known
                                          ? data_type_field_at(place.type, place.offset.value)
                                          : NULL;
    return (struct maybe){holder ? holder->offset : 0,
                          holder || (place.type && !place.type->field_count)};
}

#define OF_THE_TYPE(how, preparation)                                                 \
    {                                                                                 \
        .found_late = LATE_TYPES, .compute = (how), .operands = {&attribute_type_id}, \
        .prepare = (preparation)                                                      \
    }

const struct attribute attribute_type = OF_THE_TYPE(compute_type, take_dictionary);
const struct attribute attribute_field = OF_THE_TYPE(compute_field, take_dictionary);
const struct attribute attribute_field_start = OF_THE_TYPE(compute_field_start, NULL);
const struct attribute attribute_type_offset = OF_THE_TYPE(compute_offset, NULL);
const struct attribute attribute_type_line = OF_THE_TYPE(compute_offset, take_line_size);
