/* Changes to a struct: leave out what a hot loop does not use, or bring together what it does. */
#include <math.h>
#include <stdlib.h>

#include "analyze/findings/advice/rules.h"
#include "util/order.h"

enum {
    MOST_LISTED_FIELDS = 6,
    WIDEST_ALIGNMENT = 8,
    LARGEST_GUESSED_ELEMENT = 4096, /* Bytes. A longer stride passes over elements. */
};

/* The fields of one type that the hot loops use. */
struct struct_use {
    const struct data_type *type;
    GPtrArray *hot;  /* struct type_field, the widest first. */
    GPtrArray *cold; /* By offset. */
    uint64_t size;   /* Of a struct of the hot fields alone. */
    uint64_t bytes;  /* Their sizes' sum. */
};

static bool uses_field(const struct hot_access *access, const struct type_field *field)
{
    const struct access_code *code = access->profile->code;
    int64_t size = (int64_t)access->type->size;
    for (uint32_t at = 0; at < (code ? code->neighbour_count : 1); at++) {
        struct neighbour used = code ? code->neighbours[at] : (struct neighbour){0, 1};
        uint64_t start = (((int64_t)access->type_offset + used.distance) % size + size) % size;
        if (start < field->offset + field->size && start + used.size > field->offset)
            return true;
    }
    return false;
}

/* With an array of no bound at its end, its size is not its objects'. */
static bool is_open(const struct data_type *type)
{
    return type->field_count && !type->fields[type->field_count - 1].size;
}

static bool knows_fields(const struct hot_access *access)
{
    return access->type && access->type->field_count && access->has_type_offset &&
           access->type->size && access->type->size < INT32_MAX && !is_open(access->type);
}

static uint64_t alignment_of(const struct type_field *field)
{
    bool is_text = field->type_name && g_str_has_prefix(field->type_name, "char");
    return is_text || !field->size ? 1 : MIN(field->size & -field->size, WIDEST_ALIGNMENT);
}

static int compare_alignments(const void *left, const void *right)
{
    return COMPARE(alignment_of(*(const struct type_field *const *)right),
                   alignment_of(*(const struct type_field *const *)left));
}

/* Another loop's fields stay too if it waits at least a quarter as long. */
static void struct_use_init(struct struct_use *use, const struct advisor *advisor,
                            const struct hot_access *first)
{
    *use = (struct struct_use){first->type, g_ptr_array_new(), .cold = g_ptr_array_new()};
    for (size_t at = 0; at < first->type->field_count; at++) {
        const struct type_field *field = &first->type->fields[at];
        bool is_hot = false;
        FOR_HOT_ACCESSES(advisor, access)
        is_hot |= access->type == first->type && knows_fields(access) &&
                  (access->sym == first->sym || 4 * access->percent >= first->percent) &&
                  uses_field(access, field);
        g_ptr_array_add(is_hot ? use->hot : use->cold, (void *)field);
        use->bytes += is_hot ? field->size : 0;
    }
    g_ptr_array_sort(use->hot, compare_alignments);
    uint64_t alignment = use->hot->len ? alignment_of(use->hot->pdata[0]) : 1;
    use->size = (use->bytes + alignment - 1) / alignment * alignment;
}

static void struct_use_deinit(struct struct_use *use)
{
    g_clear_pointer(&use->hot, g_ptr_array_unref);
    g_clear_pointer(&use->cold, g_ptr_array_unref);
}

static bool is_in_member(const GPtrArray *fields, const char *member)
{
    for (guint at = 0; at < fields->len; at++)
        if (g_str_has_prefix(((const struct type_field *)fields->pdata[at])->name, member))
            return true;
    return false;
}

/* "id, note and rest". A nested struct is named once, unless `others` has a part of it. */
static const char *list_fields(struct advisor *advisor, const GPtrArray *fields,
                               const GPtrArray *others)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint at = 0; at < fields->len; at++) {
        const char *name = ((const struct type_field *)fields->pdata[at])->name;
        int length = (int)strcspn(name, ".");
        if (!is_in_member(others, advisor_text(advisor, "%.*s.", length, name)))
            name = advisor_text(advisor, "%.*s", length, name);
        if (names->len <= MOST_LISTED_FIELDS &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, (char *)name);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    guint listed = names->len > MOST_LISTED_FIELDS ? MOST_LISTED_FIELDS - 1 : names->len;
    for (guint at = 0; at < listed; at++)
        g_string_append_printf(text, "%s%s",
                               !at                   ? ""
                               : at + 1 < names->len ? ", "
                                                     : " and ",
                               (const char *)names->pdata[at]);
    if (listed < names->len)
        g_string_append(text, " and others");
    return advisor_text(advisor, "%s", text->str);
}

static char *declare_in_c(const struct struct_use *use, const char *more, const char *comment)
{
    GString *text = g_string_new(NULL);
    bool is_tagged =
        g_str_has_prefix(use->type->name, "struct ") || g_str_has_prefix(use->type->name, "class ");
    g_string_printf(text, "%s%s {", is_tagged ? "" : "struct ", use->type->name);
    for (guint at = 0; at < use->hot->len; at++) {
        const struct type_field *field = use->hot->pdata[at];
        g_autofree char *name = g_strdelimit(g_strdup(field->name), ".", '_');
        const char *type = field->type_name ?: "/* as it is */";
        int length = (int)strcspn(type, "[");
        g_string_append_printf(text, " %.*s%s%s%s;", length, type,
                               length && strchr("* ", type[length - 1]) ? "" : " ", name,
                               type + length);
    }
    g_string_append_printf(text, "%s }; /* %s */", more, comment);
    return g_string_free(text, false);
}

/* Without the keyword that DWARF's tag gives it, and without its modules. */
static const char *bare_name(const char *type)
{
    type += g_str_has_prefix(type, "struct ") ? strlen("struct ") : 0;
    for (const char *at = type; g_ascii_isalnum(*at) || (*at && strchr("_:./-", *at)); at++)
        type = *at == ':' || *at == '.' ? at + 1 : type;
    return type;
}

static char *declare(const struct hot_access *access, const struct struct_use *use,
                     const char *more, const char *comment)
{
    const struct declaration_words *words = &access->language->declaration;
    if (!words->head)
        return declare_in_c(use, more, comment);
    GString *text = g_string_new(words->head);
    g_string_replace(text, "$T", bare_name(use->type->name), 1);
    for (guint at = 0; at < use->hot->len; at++) {
        const struct type_field *field = use->hot->pdata[at];
        g_autofree char *name = g_strdelimit(g_strdup(field->name), ".", '_');
        /* Arrays and pointers have C's spelling in a recording. */
        bool is_plain = field->type_name && !strpbrk(field->type_name, "[*");
        g_string_append(text, words->field);
        g_string_replace(text, "$F", name, 1);
        g_string_replace(text, "$T", is_plain ? bare_name(field->type_name) : "...", 1);
    }
    g_string_append_printf(text, "%s%s%s", more, words->end, comment);
    return g_string_free(text, false);
}

static void word_split(struct advisor *advisor, struct finding *finding,
                       const struct hot_access *access, const struct struct_use *use, uint64_t size)
{
    const struct access_profile *profile = access->profile;
    uint32_t line_size = advisor->caches->line_size;
    const char *verb = profile->writes ? "uses" : "reads", *reach = advisor_reach(advisor, access);
    finding->title = g_strdup_printf("split %s", access->data ?: "the array's elements");
    finding_add_evidence(finding, "element_bytes", (double)size);
    if (!use->hot) {
        g_string_printf(finding->statement,
                        "The loop %s %u of each element's %" G_GUINT64_FORMAT " bytes, %s", verb,
                        profile->used_bytes, size, reach);
        finding_advise(finding, "Keep the fields that the loop %s in an array of their own%s", verb,
                       access->srcline || !access->language->debug_option
                           ? ""
                           : advisor_text(advisor, ". Build with %s to get their names",
                                          access->language->debug_option));
        return;
    }
    g_string_printf(finding->statement,
                    "The loop %s %s, %" G_GUINT64_FORMAT " of each element's %" G_GUINT64_FORMAT
                    " bytes, %s",
                    verb, list_fields(advisor, use->hot, use->cold), use->bytes, size, reach);
    finding_advise(finding,
                   "Move %s to an array of %s own:", list_fields(advisor, use->cold, use->hot),
                   use->cold->len > 1 ? "their" : "its");
    const char *comment = advisor_text(advisor, "%" G_GUINT64_FORMAT " bytes", use->size);
    if (2 * use->size <= line_size)
        comment = advisor_text(advisor, "%s: %" G_GUINT64_FORMAT " to a line", comment,
                               line_size / use->size);
    g_ptr_array_add(finding->details, declare(access, use, "", comment));
}

static void word_reordering(struct advisor *advisor, struct finding *finding,
                            const struct hot_access *access, const struct struct_use *use)
{
    uint32_t line_size = advisor->caches->line_size;
    finding->title = g_strdup_printf("reorder %s", advisor_spell(advisor, access, use->type->name));
    g_string_printf(finding->statement,
                    "The code uses %s together, and they lie on %.0f lines of each object, %s",
                    list_fields(advisor, use->hot, use->cold), access->profile->lines,
                    advisor_reach(advisor, access));
    finding_add_evidence(finding, "lines", access->profile->lines);
    finding_advise(finding,
                   "Put those fields first, and align each object to %u bytes:", line_size);
    g_ptr_array_add(
        finding->details,
        declare(access, use, " ...",
                advisor_text(advisor, "the first %" G_GUINT64_FORMAT " bytes are hot", use->size)));
}

/* Whether that part of the data would be served by a nearer level than the whole is. */
static bool fits_nearer(const struct advisor *advisor, const struct access_profile *profile,
                        double part)
{
    const struct cache_model *caches = advisor->caches;
    double bytes = profile->footprint * part;
    enum memory_level level = bytes <= caches->bytes[LEVEL_L2]     ? LEVEL_L2
                              : bytes <= usable_last_cache(caches) ? LEVEL_L3
                                                                   : LEVEL_RAM;
    return bytes && level < profile->level;
}

/* The gain follows the lines fetched, and a denser stream is fetched faster, too. */
static struct gain gain_of_dense_stream(const struct advisor *advisor,
                                        const struct hot_access *access, double bytes)
{
    const struct access_profile *profile = access->profile;
    double left = MIN(bytes / advisor->caches->line_size / profile->lines, 1);
    if (left > 0.6)
        return (struct gain){0};
    left /= fits_nearer(advisor, profile, bytes / (double)llabs(profile->stride)) ? 3 : 1;
    return gain_of(access, 0.85 * (1 - left), 1.2 * (1 - left * left));
}

/* Scattered accesses gain only if the smaller array fits in a nearer cache. */
static struct gain gain_of_smaller_array(const struct advisor *advisor,
                                         const struct hot_access *access, double part)
{
    return part <= 0.25 && fits_nearer(advisor, access->profile, part) ? gain_of(access, 0.65, 1.05)
                                                                       : (struct gain){0};
}

static void advise_on_struct(struct advisor *advisor, struct hot_access *access,
                             const struct struct_use *use)
{
    const struct access_profile *profile = access->profile;
    /* A walk down columns uses the rest of each line in the next columns. */
    bool is_stream = profile->pattern == PATTERN_STRIDED && profile->stride &&
                     profile->used_bytes && !profile->sweep_bytes &&
                     (use->hot || llabs(profile->stride) <= LARGEST_GUESSED_ELEMENT);
    bool is_scattered = profile->pattern >= PATTERN_INDIRECT && use->hot && profile->code;
    uint64_t size = is_stream ? (uint64_t)llabs(profile->stride) : use->hot ? use->type->size : 0;
    struct cause cause = {"little of each line is used", "split", data_or_code(access),
                          .wait_percent = access->percent};
    if (is_stream)
        cause.gain = gain_of_dense_stream(advisor, access,
                                          (double)(use->hot ? use->size : profile->used_bytes));
    else if (is_scattered && !profile->code->link)
        cause.gain = gain_of_smaller_array(advisor, access, (double)use->size / (double)size);

    /* Misses on one object's lines overlap, so the gain is less than their share. */
    bool reorders = !cause.gain.high && is_scattered && profile->lines >= 2 &&
                    use->size <= advisor->caches->line_size && size > advisor->caches->line_size;
    if (reorders) {
        cause.kind = "hot fields far apart";
        double fewer = 1 - 1 / profile->lines;
        cause.gain = profile->pattern == PATTERN_CHASE
                         ? gain_of(access, 0, 0.4 * fewer)
                         : gain_of(access, 0.45 * fewer, 0.95 * fewer);
    }
    if (!cause.gain.high)
        return;
    access->is_explained = !reorders;
    struct finding *finding = advisor_add(advisor, &cause, access);
    if (finding && reorders)
        word_reordering(advisor, finding, access, use);
    else if (finding)
        word_split(advisor, finding, access, use, size);
}

static bool is_foreign_struct(const struct hot_access *access)
{
    return access->type && access->type->field_count &&
           (access->is_in_library || g_str_has_prefix(access->type->name, "struct runtime."));
}

void advise_on_structs(struct advisor *advisor)
{
    FOR_HOT_ACCESSES(advisor, access)
    {
        if (access->is_explained || is_foreign_struct(access))
            continue;
        struct struct_use use = {0};
        if (knows_fields(access))
            struct_use_init(&use, advisor, access);
        bool is_array_of_it =
            !access->profile->stride ||
            (use.type && (uint64_t)llabs(access->profile->stride) == use.type->size);
        if (use.hot && (!use.size || !use.cold->len || !is_array_of_it))
            struct_use_deinit(&use);
        advise_on_struct(advisor, access, &use);
        struct_use_deinit(&use);
    }
}
