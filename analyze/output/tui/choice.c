#include "analyze/output/tui/choice.h"

#include <inttypes.h>

#include "analyze/engine/attributes.h"

#define SECONDS_FORMAT "%" PRIu64 ".%09" PRIu64
#define SECONDS(ns) (ns) / 1000000000, (ns) % 1000000000

GArray *choice_new(void)
{
    return g_array_new(false, false, sizeof(struct key_value));
}

void choice_add_text(GArray *choice, const char *key, const char *text)
{
    if (text)
        g_array_append_vals(choice, &(struct key_value){key, {text, .known = true}}, 1);
}

/* The key whose filter tests one of another key's further parts, or NULL. */
static const char *key_of_part(const struct key *key, size_t part)
{
    /* Code without a name has a row for each offset. */
    if (!strcmp(key->name, "sym") && part == 1)
        return "code_offset";
    static const char *const names[] = {"tid",        "sym",    "dso", "data_type_offset",
                                        "data_field", "typecln"};
    for (size_t at = 0; at < G_N_ELEMENTS(names); at++)
        if (key_subject(key_find(names[at], false)) == key->parts[part].attribute)
            return names[at];
    return NULL;
}

static void add_time(GArray *choice, struct datum start, uint64_t quantum_ns, GStringChunk *texts)
{
    uint64_t last = start.number + quantum_ns - 1;
    g_autofree char *span =
        g_strdup_printf(SECONDS_FORMAT "," SECONDS_FORMAT, SECONDS(start.number), SECONDS(last));
    choice_add_text(choice, TIME_KEY, start.known ? g_string_chunk_insert(texts, span) : NULL);
}

void choice_add_group(GArray *choice, const struct groups *groups, const uint64_t *row,
                      uint64_t time_quantum_ns, GStringChunk *texts)
{
    for (uint32_t index = 0; index < groups->query.keys->len; index++) {
        const struct key *key = groups->query.keys->pdata[index];
        if (key_subject(key) == &attribute_time_bucket) {
            add_time(choice, groups_part(groups, row, index, 0), time_quantum_ns, texts);
            continue;
        }
        for (size_t part = 0; part < key_part_count(key); part++) {
            bool is_subject = key->parts[part].attribute == key_subject(key);
            const char *name = is_subject ? key->name : key_of_part(key, part);
            struct datum value = groups_part(groups, row, index, part);
            if (!name || (!is_subject && !value.known && !strcmp(name, "code_offset")))
                continue;
            if (value.text)
                value.text = g_string_chunk_insert_const(texts, value.text);
            g_array_append_vals(choice, &(struct key_value){g_intern_string(name), value}, 1);
        }
    }
}

const struct key_value *choice_find(const GArray *choice, const char *key)
{
    for (guint at = 0; at < choice->len; at++)
        if (!g_strcmp0(g_array_index(choice, struct key_value, at).key, key))
            return &g_array_index(choice, struct key_value, at);
    return NULL;
}

const struct key_value *choice_find_alike(const GArray *choice, const char *key)
{
    const char *alike = !strcmp(key, "function")       ? "sym"
                        : !strcmp(key, "user_srcline") ? "srcline"
                                                       : key;
    return choice_find(choice, key) ?: choice_find(choice, alike);
}

const char *choice_text(const GArray *choice, const char *key)
{
    const struct key_value *found = choice_find(choice, key);
    return found ? found->value.text : NULL;
}

bool is_among(const char *key, const char *keys)
{
    g_auto(GStrv) list = g_strsplit(keys, ",", -1);
    return key && g_strv_contains((const char *const *)list, key);
}

void choice_remove(GArray *choice, const char *keys)
{
    for (guint at = choice->len; at--;)
        if (is_among(g_array_index(choice, struct key_value, at).key, keys))
            g_array_remove_index(choice, at);
}

void choice_set(GArray *choice, struct key_value value)
{
    if (value.key)
        choice_remove(choice, value.key);
    value.key = g_intern_string(value.key);
    value.value.text = g_intern_string(value.value.text);
    g_array_append_val(choice, value);
}

char *choice_label(const GArray *choice)
{
    const struct key_value *first = (const void *)choice->data, *named = first;
    while (named < first + choice->len && !named->value.known)
        named++;
    named = named < first + choice->len ? named : first;
    const char *text = named->value.text, *field = choice_text(choice, "data_field");
    if (is_among(named->key, "code_offset"))
        return g_strdup_printf("%s+0x%" PRIx64, choice_text(choice, "dso") ?: "",
                               named->value.number);
    if (!text)
        return filter_spell(named->key, named->value);
    if (is_among(named->key, TIME_KEY) && g_ascii_isdigit(*text) && strchr(text, ','))
        return g_strdup_printf("%.12g to %.12g s", g_ascii_strtod(text, NULL),
                               g_ascii_strtod(strchr(text, ',') + 1, NULL));
    bool has_field = field && field != text && is_among(named->key, TYPE_KEYS);
    return g_strjoin(".", text, has_field ? field : NULL, NULL);
}

void choice_spell(const GArray *choice, GPtrArray *options)
{
    for (guint at = 0; at < choice->len; at++) {
        const struct key_value *item = &g_array_index(choice, struct key_value, at);
        bool is_time = !g_strcmp0(item->key, TIME_KEY);
        g_autofree char *test = item->key && !is_time ? filter_spell(item->key, item->value) : NULL;
        g_ptr_array_add(options, g_strdup(is_time ? "--time" : "--filter"));
        g_ptr_array_add(options, g_strdup(test ?: item->value.text));
    }
}
