#include "analyze/output/pprof/locations.h"

#include "util/intern.h"

/* The columns of INSTRUCTIONS. */
enum {
    ID,
    MAPPING,
    BINARY,
    OFFSET,
    SYMBOL,
    OUTER_SRCLINE,
    USER_INLINED,
    USER_SRCLINE,
    INLINED,
    SRCLINE,
    SRCFILE,
};

/* pprof takes the first mapping for the program, so shared libraries and the kernel come later. */
static const char BINARIES[] =
    "SELECT visit(id, path, build_id) FROM (SELECT * FROM raw_binary WHERE id > 0"
    " ORDER BY name GLOB '[[]*' OR name GLOB '*.so*', id LIMIT -1)";

static const char FILES[] =
    "SELECT visit(srcfile) FROM (SELECT srcfile FROM raw_instruction WHERE srcfile NOT NULL"
    " UNION SELECT path FROM raw_source)";

static const char INSTRUCTIONS[] =
    "SELECT visit(i.id, max(b.id, 0), b.name, i.offset, y.name, outer_srcline, user_inlined,"
    "             user_srcline, inlined, srcline, srcfile)"
    " FROM raw_instruction i LEFT JOIN raw_symbol y ON y.id = i.symbol_id"
    " LEFT JOIN raw_binary b ON b.id = i.binary_id";

struct code_encoder {
    struct profile_encoder *encoder;
    bool *used;
    uint32_t limit;
    GHashTable *paths;         /* By file name; NULL where two files share one. */
    struct interner functions; /* By the strings of the name and the file. */
};

static const char *text_of(sqlite3_value *value)
{
    return (const char *)sqlite3_value_text(value);
}

static void add_mapping(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    struct profile_encoder *encoder = sqlite3_user_data(context);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = (uint64_t)sqlite3_value_int64(row[0]);
    mapping.memory_limit = UINT64_MAX; /* It starts at 0, so that an address is an offset. */
    mapping.filename = profile_encoder_string(encoder, text_of(row[1]));
    mapping.build_id = profile_encoder_string(encoder, text_of(row[2]));
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.mapping = (Pprof__Mapping *[]){&mapping};
    piece.n_mapping = 1;
    profile_encoder_add(encoder, &piece);
}

static void add_path(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    GHashTable *paths = sqlite3_user_data(context);
    char *name = g_path_get_basename(text_of(row[0]) ?: "");
    g_hash_table_insert(paths, name,
                        g_hash_table_contains(paths, name) ? NULL : g_strdup(text_of(row[0])));
}

static uint64_t find_function(struct code_encoder *code, const char *name, const char *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = profile_encoder_string(code->encoder, name);
    function.filename = profile_encoder_string(code->encoder, file);
    bool added;
    uint64_t key[] = {(uint64_t)function.name, (uint64_t)function.filename};
    function.id = interner_add(&code->functions, key, G_N_ELEMENTS(key), &added) + 1UL;
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.function = (Pprof__Function *[]){&function};
    piece.n_function = added;
    profile_encoder_add(code->encoder, &piece);
    return function.id;
}

/* `srcline` is file.c:12, and `path` that file's whole path. Either may be NULL. */
static Pprof__Line make_line(struct code_encoder *code, const char *function, const char *srcline,
                             const char *path)
{
    const char *colon = srcline ? strrchr(srcline, ':') : NULL;
    g_autofree char *file = colon ? g_strndup(srcline, (size_t)(colon - srcline)) : NULL;
    if (file && !path)
        path = g_hash_table_lookup(code->paths, file) ?: file;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = find_function(code, function, path);
    line.line = colon ? g_ascii_strtoll(colon + 1, NULL, 10) : 0;
    return line;
}

static void add_location(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    struct code_encoder *code = sqlite3_user_data(context);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = (uint64_t)sqlite3_value_int64(row[ID]);
    if (location.id >= code->limit || !code->used[location.id])
        return;
    code->used[location.id] = false;
    location.mapping_id = (uint64_t)sqlite3_value_int64(row[MAPPING]);
    location.address = (uint64_t)sqlite3_value_int64(row[OFFSET]);

    /* The recording has the innermost frame, the innermost of the user's own, and the outermost. */
    Pprof__Line lines[3];
    const char *inlined = text_of(row[INLINED]), *symbol = text_of(row[SYMBOL]);
    if (inlined)
        lines[location.n_line++] =
            make_line(code, inlined, text_of(row[SRCLINE]), text_of(row[SRCFILE]));
    if (inlined && text_of(row[USER_INLINED]))
        lines[location.n_line++] =
            make_line(code, text_of(row[USER_INLINED]), text_of(row[USER_SRCLINE]), NULL);
    g_autofree char *unnamed =
        symbol ? NULL : g_strdup_printf("[unknown in %s]", text_of(row[BINARY]) ?: "no binary");
    lines[location.n_line++] =
        make_line(code, symbol ?: unnamed, text_of(row[inlined ? OUTER_SRCLINE : SRCLINE]),
                  inlined ? NULL : text_of(row[SRCFILE]));

    location.line = (Pprof__Line *[]){&lines[0], &lines[1], &lines[2]};
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.location = (Pprof__Location *[]){&location};
    piece.n_location = 1;
    profile_encoder_add(code->encoder, &piece);
}

bool locations_encode(struct profile_encoder *encoder, struct recording *recording, bool *used,
                      uint32_t limit, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct code_encoder code = {encoder, used, limit, .paths = paths};
    interner_init(&code.functions, 2);
    struct connection *connection = recording->connection;
    bool encoded =
        reader_visit(connection, SQL_ON_TABLES, BINARIES, add_mapping, encoder, error) &&
        reader_visit(connection, SQL_ON_TABLES, FILES, add_path, paths, error) &&
        reader_visit(connection, SQL_ON_TABLES, INSTRUCTIONS, add_location, &code, error);
    interner_deinit(&code.functions);
    return encoded;
}
