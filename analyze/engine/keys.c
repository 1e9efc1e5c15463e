#include "analyze/engine/keys.h"

#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/labels.h"
#include "analyze/engine/program_attributes.h"
#include "analyze/engine/types.h"
#include "analyze/engine/units.h"
#include "util/text.h"

/* A name, with the unnamed after all the named. */
#define NAME(attribute)            \
    {                              \
        attribute, NULL_IS_LARGEST \
    }

#define UP(attribute)        \
    {                        \
        attribute, ASCENDING \
    }

#define LATE(attribute)             \
    {                               \
        attribute, AFTER_OTHER_KEYS \
    }

/* Both keys of a latency group by its value in each sample. */
#define LATENCY_KEY(key_name, key_header, attribute, ...)                        \
    {                                                                            \
        key_name, key_header, .parts = {{&(attribute), DESCENDING}}, __VA_ARGS__ \
    }

/*
 * Rows are told apart by the decoded text, which uses the whole data source word. Like perf's, they
 * are ordered by the bits of the word that `bits` selects.
 */
// clang-format off
#define LEAST_BITS_OF_TEXT(column, bits)                                                      \
    (&(const struct attribute){                                                               \
        &(const struct table){                                                                \
            "(SELECT id, min(data_src " bits ") OVER (PARTITION BY " column ") AS least "     \
            "FROM raw_data_source WHERE " column " NOT NULL)",                                \
            "id", INPUT_SITE, &table_site, "data_source_id", .ids_of = "raw_data_source"},    \
        .sql = "least"})

#define DATA_SOURCE_KEY(column, key_header, bits)                                             \
    {column, key_header,                                                                      \
     {UP(LEAST_BITS_OF_TEXT(column, bits)), UP(LOOK_UP(data_source, "ltrim(" column ")"))},   \
     .main_part = 1, .absence = ABSENT_HARDWARE}
// clang-format on

/* perf's keys for things that no recording holds. */
#define UNSTORED_KEY(key_name, key_header)                           \
    {                                                                \
        key_name, key_header, .parts = {UP(LOOK_UP(event, "NULL"))}, \
                              .absence = ABSENT_NEVER_STORED         \
    }

#define SOURCE_LINE(column) \
    (&(const struct attribute){&table_instruction, .sql = (column), .found_late = LATE_LINES})

/* A thread that changes its name stays one row, under its last name. */
static const struct table renamed_threads = {"(SELECT id, first_value(comm) OVER (PARTITION BY tid "
                                             "ORDER BY id DESC) AS comm FROM raw_thread)",
                                             "id",
                                             INPUT_CONTEXT,
                                             &table_context,
                                             "thread_id",
                                             .ids_of = "raw_thread"};
static const struct attribute last_comm = {&renamed_threads, .sql = "comm"};

/* A prefix takes the first key that it fits, so perf's keys come first and in perf's order. */
// clang-format off
static const struct key keys[] = {
    {"pid", "    Pid:Command", {UP(&attribute_tid), UP(&last_comm)}, label_thread,
     .subject = &attribute_pid},
    {"comm", "Command", .parts = {NAME(&attribute_comm)}},
    {"dso", "Shared Object", {NAME(&attribute_binary)}, .format = label_object},
    {"sym", "Symbol",
     {NAME(&attribute_symbol), LATE(LOOK_UP(instruction, "iif(symbol_id IS NULL, offset, NULL)")),
      LATE(&attribute_mode), LATE(&attribute_binary), LATE(LOOK_UP(symbol, "offset"))},
     label_symbol, .alias = "symbol"},
    UNSTORED_KEY("parent", "Parent symbol"),
    {"cpu", "CPU", {UP(&attribute_cpu)}, .format = label_cpu},
    {"socket", "Socket", {UP(LOOK_UP(cpu, "socket"))}, .format = label_cpu},
    {"srcline", "Source:Line", {NAME(SOURCE_LINE("srcline"))}, .absence = ABSENT_LINE},
    {"srcfile", "Source File", {NAME(SOURCE_LINE("srcfile"))}, .absence = ABSENT_LINE},
    LATENCY_KEY("local_weight", "Local Weight", attribute_weight, .absence = ABSENT_WEIGHT,
                .least_width = 12),
    LATENCY_KEY("weight", "Weight", attribute_weight, .absence = ABSENT_WEIGHT, .least_width = 12,
                .times_samples = true),
    UNSTORED_KEY("transaction", "Transaction"),
    UNSTORED_KEY("trace", "Trace output"),
    {"symbol_size", "Symbol size", {{LOOK_UP(symbol, "size"), DESCENDING}}, .absence = ABSENT_NAME},
    UNSTORED_KEY("dso_size", "DSO size"),
    {"cgroup", "Cgroup", .parts = {NAME(LOOK_UP(context, "cgroup"))}},
    UNSTORED_KEY("cgroup_id", "cgroup id (dev/inode)"),
    UNSTORED_KEY("ipc_null", "IPC   [IPC Coverage]"),
    {"time", "Time", {UP(&attribute_time_bucket)}, label_seconds, .least_width = 12},
    {"code_page_size", "Code Page Size", {UP(LOOK_UP(site, "code_page_size"))}, label_page_size,
     .absence = ABSENT_PAGE_SIZE},
    LATENCY_KEY("local_ins_lat", NULL, attribute_ins_lat, .absence = ABSENT_HARDWARE,
                .least_width = 13),
    LATENCY_KEY("ins_lat", NULL, attribute_ins_lat, .absence = ABSENT_HARDWARE, .least_width = 13,
                .times_samples = true),
    LATENCY_KEY("local_p_stage_cyc", NULL, attribute_p_stage_cyc, .alias = "local_retire_lat",
                .absence = ABSENT_HARDWARE, .least_width = 13),
    LATENCY_KEY("p_stage_cyc", NULL, attribute_p_stage_cyc, .alias = "retire_lat",
                .absence = ABSENT_HARDWARE, .least_width = 13, .times_samples = true),
    {"addr", "Address", {UP(&attribute_ip)}, label_hex, .alias = "ip"},
    {"simd", "Simd", {NAME(LOOK_UP(site, "simd"))}, .absence = ABSENT_HARDWARE},
    {"type", "Data Type", {NAME(&attribute_type)}, label_type, .absence = ABSENT_TYPE},
    {"typeoff", "Data Type Offset",
     {NAME(&attribute_type), UP(&attribute_type_offset), NAME(&attribute_field)},
     label_type_offset, .absence = ABSENT_TYPE},
    {"symoff", "Symbol Offset",
     {NAME(&attribute_symbol),
      {LOOK_UP(instruction,
               "offset - ifnull((SELECT offset FROM raw_symbol WHERE id = t.symbol_id), 0)"),
       DESCENDING},
      UP(&attribute_mode), NAME(&attribute_binary), UP(LOOK_UP(symbol, "offset"))},
     .format = label_symbol_offset},
    {"typecln", "Data Type Cacheline", {NAME(&attribute_type), UP(&attribute_type_line)},
     label_type_line, .absence = ABSENT_TYPE},
    {"symbol_daddr", "Data Symbol",
     {UP(&attribute_addr), UP(&attribute_data_space), UP(&attribute_variable),
      UP(&attribute_variable_offset), UP(&attribute_data_owner)},
     label_data_address, .alias = "daddr", .absence = ABSENT_ADDRESS},
    {"symbol_iaddr", "Code Symbol",
     {UP(&attribute_ip), NAME(&attribute_symbol), UP(&attribute_mode)},
     .format = label_code_address},
    {"dso_daddr", "Data Object", {{&attribute_data_map, DESCENDING | NULL_IS_LARGEST}},
     label_object, .absence = ABSENT_ADDRESS},
    DATA_SOURCE_KEY("locked", "Locked", ">> 24 & 0x3"),
    DATA_SOURCE_KEY("tlb", "TLB access", ">> 26 & 0x7f"),
    DATA_SOURCE_KEY("mem", "Memory access", ">> 5 & 0x3fff"),
    DATA_SOURCE_KEY("snoop", "Snoop", ">> 19 & 0x1f"),
    {"dcacheline", "Data Cacheline",
     {UP(&attribute_line), UP(&attribute_data_space), UP(&attribute_line_variable),
      UP(&attribute_line_variable_offset), UP(&attribute_data_owner)},
     label_cache_line, .absence = ABSENT_ADDRESS},
    {"phys_daddr", "Data Physical Address", {UP(&attribute_phys_addr), UP(&attribute_data_space)},
     label_phys_address, .alias = "phys_addr", .absence = ABSENT_PHYS_ADDR},
    {"data_page_size", "Data Page Size", {UP(&attribute_data_page_size)}, label_page_size,
     .absence = ABSENT_PAGE_SIZE},
    DATA_SOURCE_KEY("blocked", "Blocked", ">> 40 & 0x7"),

    {"event", "Event", .parts = {NAME(&attribute_event)}},
    {"op", "Op", .parts = {NAME(&attribute_op)}},
    {"writes", "Writes", .parts = {UP(LOOK_UP(site, "writes"))}},
    {"tgid", "Process", .parts = {UP(&attribute_pid)}},
    {"tid", "Thread", .parts = {UP(&attribute_tid)}},
    {"core", "Core", {UP(LOOK_UP(cpu, "core"))}, .format = label_cpu},
    {"node", "Node", {UP(LOOK_UP(cpu, "node"))}, .format = label_cpu},
    {"data_node", "Data Node", {UP(&attribute_data_node)}, label_cpu, .absence = ABSENT_PHYS_ADDR},
    {"data_src", "Data Source", {UP(&attribute_data_src)}, label_hex, .absence = ABSENT_HARDWARE},
    {"data_sym", "Data Variable", {NAME(&attribute_variable)}, .absence = ABSENT_NAME},
    {"data_type", "Data Type", {NAME(&attribute_type)}, .absence = ABSENT_TYPE},
    {"data_field", "Data Field", {NAME(&attribute_field)}, .absence = ABSENT_TYPE},
    {"data_type_offset", "Offset in Type", {UP(&attribute_type_offset)}, .absence = ABSENT_TYPE},
    {"data_type_id", "Type Id", {UP(&attribute_type_id)}, .absence = ABSENT_TYPE},
    {"data_range", "Data Range", .parts = {NAME(&attribute_range)}},
    {"inlined", "Inlined Function", {NAME(SOURCE_LINE("inlined"))}, .absence = ABSENT_LINE},
    {"outer_srcline", "Outer Source:Line", {NAME(SOURCE_LINE("outer_srcline"))},
     .absence = ABSENT_LINE},
    {"data_region", "Data Region", {NAME(&attribute_data_region)}, .absence = ABSENT_ADDRESS},
    {"data_map", "Data Mapping", {NAME(&attribute_data_map)}, .absence = ABSENT_ADDRESS},
    {"data_offset", "Data Offset", {UP(&attribute_data_offset)}, label_hex,
     .absence = ABSENT_ADDRESS},
    {"alloc_site", "Allocation Site", {NAME(&attribute_alloc_site)}, .absence = ABSENT_ALLOCATION},
    {"alloc_stack", "Allocation Stack", {NAME(&attribute_alloc_stack)}, .absence = ABSENT_ALLOCATION},
    {"alloc_size", "Object Size", {UP(&attribute_alloc_size)}, .absence = ABSENT_ALLOCATION},
    {"alloc_offset", "Object Offset", {UP(&attribute_alloc_offset)}, .absence = ABSENT_ALLOCATION},
    {"region", "Region", {NAME(&attribute_region)}, .absence = ABSENT_REGION},
    {"region_path", "Region Path", {NAME(&attribute_region_path)}, .absence = ABSENT_REGION},
    {"caller", "Caller", {NAME(&attribute_caller)}, .absence = ABSENT_CALLER},
    {"user_srcline", "User Source:Line", {NAME(SOURCE_LINE("ifnull(user_srcline, srcline)"))},
     .absence = ABSENT_LINE},
    {"code_offset", "Code Offset", {UP(LOOK_UP(instruction, "offset"))}, .format = label_hex},
    LATENCY_KEY("local_issue_lat", "Local Issue Latency", attribute_issue_lat,
                .absence = ABSENT_HARDWARE),
    LATENCY_KEY("issue_lat", "Issue Latency", attribute_issue_lat, .absence = ABSENT_HARDWARE,
                .times_samples = true),
    LATENCY_KEY("local_translation_lat", "Local Translation Latency", attribute_translation_lat,
                .absence = ABSENT_HARDWARE),
    LATENCY_KEY("translation_lat", "Translation Latency", attribute_translation_lat,
                .absence = ABSENT_HARDWARE, .times_samples = true),
    {"function", "Function", {NAME(&attribute_function)}, .absence = ABSENT_NAME},
};
// clang-format on

bool name_fits(const char *typed, const char *name, bool by_prefix)
{
    return name && !g_ascii_strncasecmp(typed, name, strlen(typed) + !by_prefix);
}

const struct key *key_find(const char *name, bool by_prefix)
{
    for (size_t at = 0; at < G_N_ELEMENTS(keys); at++)
        if (name_fits(name, keys[at].name, by_prefix) || name_fits(name, keys[at].alias, by_prefix))
            return &keys[at];
    return NULL;
}

GPtrArray *keys_named(const char *names)
{
    GPtrArray *found = g_ptr_array_new();
    g_auto(GStrv) list = text_split_list(names);
    for (GStrv name = list; *name; name++)
        g_ptr_array_add(found, (void *)key_find(*name, false));
    return found;
}

void keys_list(GPtrArray *names)
{
    for (size_t at = 0; at < G_N_ELEMENTS(keys); at++)
        g_ptr_array_add(names, (char *)keys[at].name);
}

const char *key_header(const struct key *key, const struct arch *arch)
{
    if (key->header)
        return key->header;
    const struct latency_headers *headers =
        key_subject(key) == &attribute_ins_lat ? &arch->ins_lat : &arch->p_stage_cyc;
    return key->times_samples ? headers->global : headers->local;
}

const struct attribute *key_subject(const struct key *key)
{
    return key->subject ?: key->parts[key->main_part].attribute;
}

size_t key_part_count(const struct key *key)
{
    size_t count = 0;
    while (count < MOST_PARTS && key->parts[count].attribute)
        count++;
    return count;
}

struct cell key_cell(const struct key *key, const struct datum *parts, uint64_t samples,
                     const struct label *label)
{
    g_string_truncate(label->scratch, 0);
    if (key->format)
        return key->format(parts, label);
    struct datum shown = parts[key->main_part];
    if (key->times_samples)
        shown.number *= samples;
    if (shown.known && key->parts[key->main_part].attribute == &attribute_weight_ns)
        return cell_real(CELL_REAL, 2, (double)shown.number / STEPS_IN_A_NS);
    return label_plain(shown);
}

bool keys_load(struct recording *recording, const GPtrArray *wanted, GError **error)
{
    for (guint at = 0; at < wanted->len; at++) {
        const struct key *key = wanted->pdata[at];
        for (size_t part = 0; part < key_part_count(key); part++)
            if (!field_get(recording, key->parts[part].attribute, error))
                return false;
    }
    return true;
}
