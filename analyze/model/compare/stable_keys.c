#include "analyze/model/compare/stable_keys.h"

#include <inttypes.h>
#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/labels.h"

/* A compiler names and numbers the pieces and copies of a function as it pleases. The first
 * encloses the others, in C++. */
static const char *const suffixes[] = {" [clone .",   ".cold",  ".part.",    ".isra.",
                                       ".constprop.", ".llvm.", ".lto_priv."};

static void cut_suffixes(GString *name)
{
    for (size_t at = 0; at < G_N_ELEMENTS(suffixes); at++) {
        const char *suffix = strstr(name->str, suffixes[at]);
        /* Go's pkg.coldStart is a function of its own; only "[clone ." has a word after it. */
        if (suffix && (*suffix == ' ' || !g_ascii_isalpha(suffix[strlen(suffixes[at])])))
            g_string_truncate(name, (size_t)(suffix - name->str));
    }
}

/* Parts: name, binary. */
static struct cell label_function(const struct datum *parts, const struct label *label)
{
    if (parts[0].text)
        cut_suffixes(g_string_assign(label->scratch, parts[0].text));
    else
        g_string_printf(label->scratch, "[unnamed in %s]", parts[1].text ?: "unknown code");
    return cell_text(label->scratch->str);
}

void stabilise_filter(struct filter *filter)
{
    guint count = filter->attribute == &attribute_symbol ? filter->patterns->len : 0;
    for (guint at = 0; at < count; at++) {
        g_autoptr(GString) name = g_string_new(filter->patterns->pdata[at]);
        /* *.cold asks for the pieces themselves. */
        if (!strchr(name->str, '*'))
            cut_suffixes(name);
        g_ptr_array_add(filter->patterns, g_strdup(name->str));
        for (size_t suffix = 0; suffix < G_N_ELEMENTS(suffixes); suffix++)
            g_ptr_array_add(filter->patterns, g_strconcat(name->str, suffixes[suffix], "*", NULL));
    }
}

/* Parts: variable, offset in it, mapping, offset in it. */
static struct cell label_place(const struct datum *parts, const struct label *label)
{
    const struct datum *place = parts[0].text ? parts : parts + 2;
    if (!place[0].text || !place[1].known)
        return cell_text(place[0].text);
    g_string_printf(label->scratch, "%s+0x%" PRIx64, place[0].text, place[1].number);
    return cell_text(label->scratch->str);
}

/* The kernel gives anonymous memory an offset that follows its address. */
static struct maybe compute_offset(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    struct datum origin = field_datum(field->operands[0], sample);
    return addr.known && origin.known ? (struct maybe){addr.value - origin.number, true}
                                      : (struct maybe){0};
}

/* A stack's contents start at a random offset, so its offsets are ignored, as the kernel's are. */
static const struct attribute offset_in_map = {
    .compute = compute_offset,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(mapping, "iif(region IN ('stack', 'kernel'), NULL, "
                                  "start - iif(inode, offset, 0))")}};

/* A thread's stack is an anonymous mapping. */
static const struct attribute map_name = {&table_mapping,
                                          .sql = "iif(region = 'stack', '[stack]', name)"};

static struct maybe compute_line_offset(const struct field *field, const struct sample *sample)
{
    struct maybe offset = field_read(field->operands[0], sample);
    offset.value &= ~(field->operands[1]->parameter - 1);
    return offset;
}

static const struct attribute line_in_map = {.compute = compute_line_offset,
                                             .operands = {&offset_in_map, &attribute_line}};

static struct maybe compute_elapsed(const struct field *field, const struct sample *sample)
{
    struct maybe time = sample->inputs[INPUT_TIME];
    uint64_t start = field_datum(field->operands[1], sample).number;
    time.value -= MIN(start, time.value);
    time.value -= time.value % field->operands[0]->parameter;
    return time;
}

static const struct attribute elapsed = {
    .compute = compute_elapsed,
    .operands = {&attribute_time_bucket,
                 LOOK_UP(event, "(SELECT time_ns FROM raw_sample ORDER BY id LIMIT 1)")}};

#define UP(attribute)        \
    {                        \
        attribute, ASCENDING \
    }

static const struct key replacements[] = {
    {"sym", "Symbol", {UP(&attribute_symbol), UP(&attribute_binary)}, .format = label_function},
    {"symbol_daddr",
     "Data Symbol",
     {UP(&attribute_variable), UP(&attribute_variable_offset), UP(&map_name), UP(&offset_in_map)},
     .format = label_place},
    {"dcacheline",
     "Data Cacheline",
     {UP(&attribute_line_variable), UP(&attribute_line_variable_offset), UP(&map_name),
      UP(&line_in_map)},
     .format = label_place},
    {"data_offset", "Data Offset", {UP(&offset_in_map)}, .format = label_hex},
    {"time", "Time", {UP(&elapsed)}, .format = label_seconds},
};

static const char *const stand_ins[][2] = {
    {"addr", "symoff"}, {"symbol_iaddr", "symoff"}, {"pid", "comm"},
    {"tid", "comm"},    {"tgid", "comm"},           {"data_type_id", "data_type"},
};

const struct key *stable_key(const struct key *key)
{
    for (size_t at = 0; at < G_N_ELEMENTS(replacements); at++)
        if (!strcmp(key->name, replacements[at].name))
            return &replacements[at];
    for (size_t at = 0; at < G_N_ELEMENTS(stand_ins); at++)
        if (!strcmp(key->name, stand_ins[at][0]))
            return key_find(stand_ins[at][1], false);
    return key;
}
