/* Lists what each contended line is used for, and names it through one sample of each use. */
#include <inttypes.h>
#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/types.h"
#include "analyze/model/sharing/access.h"
#include "util/order.h"

enum {
    MOST_THREADS_LISTED = 8
};

enum name_column {
    NAMED_ADDRESS,
    NAMED_CONTEXT,
    NAMED_VARIABLE,
    NAMED_TYPE,
    NAMED_FIELD,
    NAMED_ALLOC_SITE,
    NAMED_SYMBOL,
    NAMED_SRCLINE,
    NAMED_BINARY,
    NAMED_PLACE,
    NAMED_TYPE_ID,
    NAMED_TYPE_OFFSET,
    NAMED_CALLER,
    NAMED_INSTRUCTION,
};

struct use_namer {
    struct sharing_state *state;
    sqlite3_stmt *statement;
    const struct field *codes;
    const struct field *threads;
    const struct field *variable_offsets;
    const struct data_types *types;
    GString *text;
};

/* A row of rows.h. */
struct __attribute__((may_alias)) use_entry {
    uint64_t use; /* The offset in the high bits, then the code, then whether it is hidden. */
    uint64_t thread;
    const struct access_group *group;
};

/* The copies of a statement in an unrolled loop are one use. */
static const struct attribute attribute_code = {
    &table_instruction,
    .sql = "coalesce(symbol_id || ' ' || ifnull(access_size, 0) || ' ' || srcline, id)"};

static const char *keep_text(const struct use_namer *namer)
{
    return g_string_chunk_insert_const(namer->state->texts, namer->text->str);
}

static const char *keep_column(const struct use_namer *namer, enum name_column column)
{
    const char *text = (const char *)sqlite3_column_text(namer->statement, (int)column);
    return text ? g_string_chunk_insert_const(namer->state->texts, text) : NULL;
}

/* The address space in the high 32 bits, and the thread's id in the low. */
static uint64_t identify_thread(const struct use_namer *namer, const struct line_access *access)
{
    const struct field *threads = namer->threads;
    return access->thread <= threads->dictionary_size
               ? threads->dictionary[access->thread - 1].number
               : 0;
}

static bool name_use(const struct use_namer *namer, const struct line_access *access,
                     struct line_use *use, GError **error)
{
    sqlite3_reset(namer->statement);
    sqlite3_bind_int64(namer->statement, 1, access->id);
    if (sqlite3_step(namer->statement) != SQLITE_ROW)
        return reader_fail(namer->state->recording->connection, SQL_ON_VIEWS, error);
    use->type = keep_column(namer, NAMED_TYPE);
    use->field = keep_column(namer, NAMED_FIELD);
    use->alloc_site = keep_column(namer, NAMED_ALLOC_SITE);
    use->symbol = keep_column(namer, NAMED_SYMBOL);
    use->srcline = keep_column(namer, NAMED_SRCLINE);
    use->binary = keep_column(namer, NAMED_BINARY);
    use->caller = keep_column(namer, NAMED_CALLER);
    use->instruction = sqlite3_column_int(namer->statement, NAMED_INSTRUCTION);
    use->variable = keep_column(namer, NAMED_VARIABLE);

    struct sample sample;
    sample_init(&sample);
    sample.inputs[INPUT_ADDR].value = sqlite3_column_int64(namer->statement, NAMED_ADDRESS);
    sample.inputs[INPUT_CONTEXT].value = sqlite3_column_int64(namer->statement, NAMED_CONTEXT);
    uint64_t offset = field_read(namer->variable_offsets, &sample).value;
    if (use->variable && offset) {
        g_string_printf(namer->text, "%s+0x%" PRIx64, use->variable, offset);
        use->variable = keep_text(namer);
    }
    return true;
}

static void count_use(const struct use_namer *namer, const struct use_entry *first,
                      const struct use_entry *end, struct line_use *use)
{
    uint64_t shared = 0;
    g_string_truncate(namer->text, 0);
    for (const struct use_entry *entry = first; entry < end; entry++) {
        const struct line_access *access = &entry->group->first;
        counts_add(&use->counts, entry->group);
        shared += access->bytes_are_shared && access->contended ? entry->group->count : 0;
        if (entry > first && entry->thread == entry[-1].thread)
            continue;
        if (use->thread_count < MOST_THREADS_LISTED)
            g_string_append_printf(namer->text, "%s%" PRIu32, use->thread_count ? "," : "",
                                   (uint32_t)identify_thread(namer, access));
        else if (use->thread_count == MOST_THREADS_LISTED)
            g_string_append(namer->text, ",...");
        use->thread_count++;
    }
    use->threads = keep_text(namer);
    use->bytes_are_shared = 2 * shared > use->counts.contended;
}

static void count_threads(const struct use_namer *namer, struct contended_line *line)
{
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    for (const struct access_group *group = line->groups; group < groups_end(line); group++) {
        const struct line_access *access = &group->first;
        if (access->contended && g_hash_table_add(threads, GUINT_TO_POINTER(access->thread)))
            g_hash_table_add(processes, GUINT_TO_POINTER(identify_thread(namer, access) >> 32));
    }
    line->thread_count = g_hash_table_size(threads);
    line->process_count = g_hash_table_size(processes);
}

/* Samples that the filters hide come last in their use. */
static struct rows sort_by_use(const struct use_namer *namer, const struct contended_line *line)
{
    struct rows entries = {.stride = 3, .key_words = 2};
    struct sample sample;
    for (const struct access_group *group = line->groups; group < groups_end(line); group++) {
        const struct line_access *access = &group->first;
        sample.inputs[INPUT_SITE] = (struct maybe){access->site, true};
        uint64_t code = field_read(namer->codes, &sample).value;
        *(struct use_entry *)rows_append(&entries) = (struct use_entry){
            (uint64_t)access->offset << 33 | code << 1 | !access->shown, access->thread, group};
    }
    rows_sort(&entries);
    return entries;
}

/* The most specific name of a use's bytes. Elements of one array differ only in their offsets. */
static const char *name_bytes(const struct use_namer *namer, const struct line_use *use)
{
    if (use->type && use->field)
        g_string_printf(namer->text, "%s.%s (offset %u)", use->type, use->field, use->offset);
    else if (use->variable)
        return use->variable;
    else
        g_string_printf(namer->text, "offset %u", use->offset);
    return keep_text(namer);
}

static uint32_t find_field_end(const struct use_namer *namer, const struct line_use *use)
{
    const struct data_type *type =
        data_types_find(namer->types, sqlite3_column_int64(namer->statement, NAMED_TYPE_ID));
    uint64_t offset = sqlite3_column_int64(namer->statement, NAMED_TYPE_OFFSET);
    const struct type_field *field = type && use->field ? data_type_field_at(type, offset) : NULL;
    if (!field || !field->size || strchr(field->type_name ?: "", '['))
        return 0;
    return use->offset + MIN(field->offset + field->size - offset, LONGEST_CACHE_LINE);
}

/* A type alone, such as `long`, does not say where to look. */
static const char *name_data(const struct use_namer *namer, const struct line_use *use)
{
    const char *holder = keep_column(namer, NAMED_VARIABLE) ?: use->alloc_site;
    const char *place = keep_column(namer, NAMED_PLACE);
    if (holder || !use->type || !place)
        return holder ?: use->type ?: place;
    g_string_printf(namer->text, "%s in %s", use->type, place);
    return keep_text(namer);
}

static int compare_uses(const void *left, const void *right)
{
    const struct line_use *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return COMPARE(b->counts.cost, a->counts.cost);
}

static bool describe_line(const struct use_namer *namer, struct contended_line *line,
                          GError **error)
{
    uint64_t line_size = namer->state->recording->cache_line_size, most = 0;
    g_autofree struct occupant *occupants = g_new0(struct occupant, line_size);
    struct rows entries = sort_by_use(namer, line);
    g_autofree const struct use_entry *all = (const struct use_entry *)entries.words;
    line->uses = g_array_new(false, false, sizeof(struct line_use));

    for (const struct use_entry *first = all, *end = all; first < all + entries.count;
         first = end) {
        while (end < all + entries.count && end->use == first->use)
            end++;
        const struct line_access *access = &first->group->first;
        struct line_use use = {.offset = access->offset, .size = access->size};
        count_use(namer, first, end, &use);
        if (!name_use(namer, access, &use, error))
            return false;
        if (!occupants[use.offset].name || use.field)
            occupants[use.offset] =
                (struct occupant){name_bytes(namer, &use), find_field_end(namer, &use)};
        if (use.counts.cost >= most) {
            most = use.counts.cost;
            line->address = sqlite3_column_int64(namer->statement, NAMED_ADDRESS) - use.offset;
            line->data = name_data(namer, &use);
        }
        if (access->shown)
            g_array_append_val(line->uses, use);
    }
    g_array_sort(line->uses, compare_uses);
    count_threads(namer, line);
    g_autofree char *advice = advise(line, line_size, occupants);
    line->move_apart = advice ? g_string_chunk_insert(namer->state->texts, advice) : NULL;
    return true;
}

bool sharing_describe(struct sharing *sharing, size_t count, GError **error)
{
    struct recording *recording = sharing->state->recording;
    g_autoptr(GString) text = g_string_new(NULL);
    struct use_namer namer = {sharing->state, .text = text};
    count = MIN(count, sharing->lines->len);
    if (!count)
        return true;
    if (!(namer.types = data_types_get(recording, error)) ||
        !(namer.codes = field_get(recording, &attribute_code, error)) ||
        !(namer.threads = field_get(recording, &attribute_thread_identity, error)) ||
        !(namer.variable_offsets = field_get(recording, &attribute_variable_offset, error)))
        return false;
    g_autoptr(sqlite3_stmt) statement = namer.statement = reader_prepare(
        recording->connection, SQL_ON_VIEWS,
        "SELECT addr, (SELECT context_id FROM raw_sample WHERE id = ?1), data_sym, data_type, "
        "data_field, alloc_site, function, srcline, dso, coalesce(data_range, data_map), "
        "data_type_id, data_type_offset, caller, (SELECT instruction_id FROM raw_sample s "
        "JOIN raw_site x ON x.id = site_id WHERE s.id = ?1) FROM samples WHERE id = ?1",
        error);
    for (size_t at = 0; statement && at < count; at++) {
        struct contended_line *line = &g_array_index(sharing->lines, struct contended_line, at);
        struct contended_line described = *line;
        if (line->uses)
            continue;
        if (!describe_line(&namer, &described, error)) {
            g_array_unref(described.uses);
            return false;
        }
        *line = described;
    }
    return statement;
}
