#include "analyze/model/calls/paths.h"

#include "analyze/engine/attributes.h"
#include "analyze/engine/program_attributes.h"
#include "util/intern.h"

struct call {
    uint32_t caller;
    uint32_t instruction;
};

struct loader {
    struct paths *paths;
    struct interner numbers; /* Of functions, by the addresses of their two texts. */
};

static const char *keep_text(struct paths *paths, sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? g_string_chunk_insert_const(paths->texts, text) : NULL;
}

static uint32_t number_function(struct loader *loader, struct function function)
{
    bool added;
    uint64_t key[] = {(uintptr_t)function.name, (uintptr_t)function.binary};
    uint32_t number = interner_add(&loader->numbers, key, G_N_ELEMENTS(key), &added);
    if (added)
        g_array_append_val(loader->paths->functions, function);
    return number;
}

static void add_instruction(sqlite3_context *context, int count G_GNUC_UNUSED,
                            sqlite3_value **values)
{
    struct loader *loader = sqlite3_user_data(context);
    struct paths *paths = loader->paths;
    uint64_t id = (uint64_t)sqlite3_value_int64(values[0]);
    if (id < paths->instruction_limit)
        paths->instruction_functions[id] = number_function(
            loader, (struct function){keep_text(paths, values[1]), keep_text(paths, values[2])});
}

static uint32_t known_instruction(const struct paths *paths, uint64_t id)
{
    return id < paths->instruction_limit ? (uint32_t)id : 0;
}

static void add_frame(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct paths *paths = sqlite3_user_data(context);
    uint64_t id = (uint64_t)sqlite3_value_int64(values[0]);
    uint64_t caller = (uint64_t)sqlite3_value_int64(values[1]);
    if (id < paths->frame_limit)
        paths->frames[id] =
            (struct call){caller < id ? (uint32_t)caller : 0,
                          known_instruction(paths, (uint64_t)sqlite3_value_int64(values[2]))};
}

static bool load_frames(struct paths *paths, struct recording *recording, GError **error)
{
    if (!reader_id_limit(recording->reader, "raw_instruction", "id", &paths->instruction_limit,
                         error) ||
        !reader_id_limit(recording->reader, "raw_frame", "id", &paths->frame_limit, error))
        return false;
    paths->instruction_functions = g_new0(uint32_t, paths->instruction_limit + 1UL);
    paths->frames = g_new0(struct call, paths->frame_limit);

    struct loader loader = {.paths = paths};
    interner_init(&loader.numbers, 2);
    number_function(&loader, (struct function){0});
    bool loaded = reader_visit(recording->connection, SQL_ON_TABLES,
                               "SELECT visit(i.id, y.name, b.name) FROM raw_instruction i "
                               "LEFT JOIN raw_symbol y ON y.id = ifnull(i.symbol_id, i.span_id) "
                               "LEFT JOIN raw_binary b ON b.id = i.binary_id",
                               add_instruction, &loader, error);
    interner_deinit(&loader.numbers);
    return loaded && reader_visit(recording->connection, SQL_ON_TABLES,
                                  "SELECT visit(id, caller_id, instruction_id) FROM raw_frame",
                                  add_frame, paths, error);
}

bool paths_init(struct paths *paths, struct recording *recording, const struct selection *selection,
                const GPtrArray *keys, GError **error)
{
    return paths_init_with(paths, recording, selection, keys, NULL, error);
}

bool paths_init_with(struct paths *paths, struct recording *recording,
                     const struct selection *selection, const GPtrArray *keys,
                     const struct measure *measure, GError **error)
{
    static const struct attribute instruction = {&table_site, .sql = "instruction_id"};
    static const struct key path = {.parts = {{&attribute_frame_id, 0}, {&instruction, 0}}};
    static const struct order_term by_overhead = {.ascending = false};
    *paths = (struct paths){.functions = g_array_new(false, false, sizeof(struct function)),
                            .keys = g_ptr_array_new(),
                            .measures = measures_named("overhead"),
                            .texts = g_string_chunk_new(1 << 16)};
    g_ptr_array_add(paths->keys, (void *)&path);
    if (keys)
        g_ptr_array_extend(paths->keys, (GPtrArray *)keys, NULL, NULL);
    if (measure)
        g_ptr_array_add(paths->measures, (void *)measure);
    struct query query = {paths->keys, paths->measures, &by_overhead, 1, .selection = selection};
    paths->groups = groups_create(recording, &query, error);
    return paths->groups && load_frames(paths, recording, error);
}

void paths_deinit(struct paths *paths)
{
    g_clear_pointer(&paths->groups, groups_destroy);
    g_array_unref(paths->functions);
    g_ptr_array_unref(paths->keys);
    g_ptr_array_unref(paths->measures);
    g_string_chunk_free(paths->texts);
    g_free(paths->instruction_functions);
    g_free(paths->frames);
}

void paths_instructions(const struct paths *paths, const uint64_t *row, GArray *instructions)
{
    uint32_t path[PATH_MOST_DEPTH], depth = 0;
    uint64_t frame = groups_part(paths->groups, row, 0, 0).number;
    path[depth++] = known_instruction(paths, groups_part(paths->groups, row, 0, 1).number);
    for (; frame && frame < paths->frame_limit && depth < PATH_MOST_DEPTH;
         frame = paths->frames[frame].caller)
        path[depth++] = paths->frames[frame].instruction;
    g_array_append_vals(instructions, path, depth);
}

void paths_expand(const struct paths *paths, const uint64_t *row, GArray *functions)
{
    guint first = functions->len;
    paths_instructions(paths, row, functions);
    for (uint32_t *entry = &g_array_index(functions, uint32_t, first); first++ < functions->len;
         entry++)
        *entry = paths->instruction_functions[*entry];
}
