#include "analyze/output/html/functions.h"

#include "analyze/findings/verdict.h"
#include "analyze/model/function_code.h"
#include "util/order.h"

enum {
    MOST_FUNCTIONS = 48,
    MOST_BYTES = 350000,
    MOST_SAMPLED = 128, /* Instructions of one function. */
    /* What is shown on either side of a sample. */
    INSTRUCTIONS_AROUND = 3,
    LINES_AROUND = 2,
};

/* An instruction that has a row in the page's tables. */
struct listed_access {
    uint64_t offset;
    uint32_t row;
    uint32_t line_row;
    uint32_t site;
    const char *srcline;
    const char *inlined;
};

struct page_function {
    uint64_t symbol;
    GArray *accesses; /* struct listed_access */
};

struct lister {
    struct recording *recording;
    const struct facet *code, *lines, *instructions; /* `lines` may be NULL. */
    const struct waiting *waiting;
    struct page_function functions[MOST_FUNCTIONS]; /* By row of `code`. */
    bool *is_listed;                                /* By row of `instructions`. */
    GStringChunk *texts;
    struct code_reader *reader;
    struct source_text *sources;
};

static const char SITE[] =
    "SELECT y.id, i.offset - y.offset, i.srcline, i.inlined FROM raw_site s"
    " JOIN raw_instruction i ON i.id = s.instruction_id JOIN raw_symbol y ON y.id = i.symbol_id"
    " WHERE s.id = ?";

static const char *keep(struct lister *lister, sqlite3_stmt *place, int column)
{
    const char *text = (const char *)sqlite3_column_text(place, column);
    return text ? g_string_chunk_insert_const(lister->texts, text) : NULL;
}

/* Returns SQLITE_ROW or SQLITE_DONE, unless it fails. */
static int add_site(struct lister *lister, sqlite3_stmt *place, uint32_t site)
{
    struct sample sample;
    sample_init(&sample);
    sample.inputs[INPUT_SITE].value = site;
    uint32_t code_row = facet_row(lister->code, &sample);
    uint32_t row = facet_row(lister->instructions, &sample);
    if (code_row >= MIN(lister->code->count, MOST_FUNCTIONS) ||
        row == lister->instructions->count || lister->is_listed[row])
        return SQLITE_DONE;
    sqlite3_reset(place);
    sqlite3_bind_int64(place, 1, site);
    int status = sqlite3_step(place);
    if (status != SQLITE_ROW)
        return status;
    lister->is_listed[row] = true;
    struct listed_access access = {
        .offset = (uint64_t)sqlite3_column_int64(place, 1),
        .row = row,
        .line_row = lister->lines ? facet_row(lister->lines, &sample) : 0,
        .site = site,
        .srcline = keep(lister, place, 2),
        .inlined = keep(lister, place, 3),
    };
    lister->functions[code_row].symbol = (uint64_t)sqlite3_column_int64(place, 0);
    g_array_append_val(lister->functions[code_row].accesses, access);
    return status;
}

static bool add_sites(struct lister *lister, GError **error)
{
    struct recording *recording = lister->recording;
    uint32_t limit;
    if (!reader_id_limit(recording->reader, "raw_site", "id", &limit, error))
        return false;
    g_autoptr(sqlite3_stmt) place =
        reader_prepare(recording->connection, SQL_ON_TABLES, SITE, error);
    for (uint32_t site = 0; place && site < limit; site++) {
        int status = add_site(lister, place, site);
        if (status != SQLITE_ROW && status != SQLITE_DONE)
            return reader_fail(recording->connection, SQL_ON_TABLES, error);
    }
    return place;
}

static int compare_rows(const void *left, const void *right)
{
    const struct listed_access *a = left, *b = right;
    return COMPARE(a->row, b->row);
}

static int compare_offsets(const void *left, const void *right)
{
    const struct listed_access *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

static const char *own_line_of(const struct lister *lister, const struct listed_access *access)
{
    return lister->lines ? facet_name(lister->lines, access->line_row) : NULL;
}

static json_t *describe_sampled(const struct lister *lister, const struct listed_access *access,
                                const char *text)
{
    const struct access_profile *profile = waiting_access_of_site(lister->waiting, access->site);
    g_autofree char *pattern =
        profile ? describe_access(profile, (uint32_t)lister->recording->cache_line_size) : NULL;
    return json_pack("{sososisosososo}", "offset", value_address(access->offset), "text",
                     value_name(text), "row", (int)access->row, "line",
                     own_line_of(lister, access) ? json_integer(access->line_row) : json_null(),
                     "srcline", value_name(access->srcline), "inlined", value_name(access->inlined),
                     "pattern", value_name(pattern));
}

/* In order. A number stands for so many instructions that are left out. */
static json_t *describe_instructions(const struct lister *lister, const GArray *accesses,
                                     const GArray *code)
{
    const struct listed_access *next = (const void *)accesses->data, *end = next + accesses->len;
    const struct code_line *lines = (const void *)code->data;
    json_t *list = json_array();
    json_int_t skipped = 0;
    for (guint at = 0, shown_until = 0; at < code->len; at++) {
        uint64_t reach = lines[MIN(at + INSTRUCTIONS_AROUND, code->len - 1)].offset;
        if (at >= shown_until && (next == end || next->offset > reach)) {
            skipped++;
            continue;
        }
        if (skipped)
            json_array_append_new(list, json_integer(skipped));
        skipped = 0;
        if (next < end && next->offset <= lines[at].offset) {
            json_array_append_new(list, describe_sampled(lister, next++, lines[at].text));
            shown_until = at + 1 + INSTRUCTIONS_AROUND;
        } else {
            json_array_append_new(list,
                                  json_pack("{soso}", "offset", value_address(lines[at].offset),
                                            "text", value_name(lines[at].text)));
        }
    }
    if (skipped)
        json_array_append_new(list, json_integer(skipped));
    for (; next < end; next++)
        json_array_append_new(list, describe_sampled(lister, next, NULL));
    return list;
}

/* The text of each line, by file.c:12. */
static json_t *describe_source(const struct lister *lister, const struct page_function *function)
{
    json_t *texts = json_object();
    for (guint at = 0; lister->sources && at < function->accesses->len; at++) {
        const char *srcline =
            own_line_of(lister, &g_array_index(function->accesses, struct listed_access, at));
        const char *colon = srcline ? strrchr(srcline, ':') : NULL;
        int64_t line = colon ? CLAMP(g_ascii_strtoll(colon + 1, NULL, 10), 0, INT32_MAX) : 0;
        for (int64_t near = line - LINES_AROUND; line && near <= line + LINES_AROUND; near++) {
            g_autofree char *name =
                g_strdup_printf("%.*s:%" G_GINT64_FORMAT, (int)(colon - srcline), srcline, near);
            const char *text = json_object_get(texts, name)
                                   ? NULL
                                   : source_text_of_line(lister->sources, function->symbol, name);
            g_autofree char *spaced = text ? g_strdelimit(g_strdup(text), "\t", ' ') : NULL;
            if (spaced)
                json_object_set_new(texts, name, value_name(spaced));
        }
    }
    return texts;
}

static json_t *describe_function(const struct lister *lister, uint32_t row, GError **error)
{
    const struct page_function *function = &lister->functions[row];
    GArray *accesses = function->accesses;
    g_array_sort(accesses, compare_rows);
    g_array_sort(g_array_set_size(accesses, MIN(accesses->len, MOST_SAMPLED)), compare_offsets);
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
    for (guint at = 0; at < accesses->len; at++)
        g_array_append_val(starts, g_array_index(accesses, struct listed_access, at).offset);
    g_autoptr(GArray) code = code_reader_read(lister->reader, function->symbol, starts, error);
    return code ? json_pack("{sisoso}", "row", (int)row, "instructions",
                            describe_instructions(lister, accesses, code), "source",
                            describe_source(lister, function))
                : NULL;
}

static bool describe_all(json_t *list, struct lister *lister, size_t room, GError **error)
{
    if (!(lister->waiting = waiting_of(lister->recording, error)) || !add_sites(lister, error))
        return false;
    for (uint32_t row = 0; row < MOST_FUNCTIONS; row++) {
        if (!lister->functions[row].accesses->len)
            continue;
        json_auto_t *function = describe_function(lister, row, error);
        if (!function)
            return false;
        if (value_size(function) > room)
            break;
        room -= value_size(function);
        json_array_append(list, function);
    }
    return true;
}

bool functions_describe(json_t *section, const struct crosstab_plan *plan,
                        struct source_text *sources, GError **error)
{
    json_t *list = json_array();
    json_object_set_new(section, "functions", list);
    struct lister lister = {plan->basis.summary->recording, crosstab_facet(plan, "code"),
                            crosstab_facet(plan, "line"), crosstab_facet(plan, "instruction"),
                            .sources = sources};
    if (!lister.instructions)
        return true;
    lister.is_listed = g_new0(bool, lister.instructions->count);
    lister.texts = g_string_chunk_new(1 << 12);
    lister.reader = code_reader_create(lister.recording);
    for (uint32_t row = 0; row < MOST_FUNCTIONS; row++)
        lister.functions[row].accesses = g_array_new(false, false, sizeof(struct listed_access));

    bool described = describe_all(list, &lister, MOST_BYTES / plan->portions, error);

    for (uint32_t row = 0; row < MOST_FUNCTIONS; row++)
        g_array_unref(lister.functions[row].accesses);
    code_reader_destroy(lister.reader);
    g_string_chunk_free(lister.texts);
    g_free(lister.is_listed);
    return described;
}
