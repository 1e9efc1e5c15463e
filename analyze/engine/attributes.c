#include "analyze/engine/attributes.h"

const struct table table_site = {"raw_site", "id", .root = INPUT_SITE};
const struct table table_latency = {"raw_latency", "id", .root = INPUT_LATENCY};
const struct table table_context = {"raw_context", "id", .root = INPUT_CONTEXT};
const struct table table_cpu = {"raw_cpu", "cpu", .root = INPUT_CPU};

#define REACHED(table, input, from, column)                     \
    {                                                           \
        table, "id", input, from, column, .kind = SQL_ON_TABLES \
    }

const struct table table_event = REACHED("raw_event", INPUT_SITE, &table_site, "event_id");
const struct table table_instruction =
    REACHED("raw_instruction", INPUT_SITE, &table_site, "instruction_id");
const struct table table_symbol =
    REACHED("raw_symbol", INPUT_SITE, &table_instruction, "symbol_id");
const struct table table_binary =
    REACHED("raw_binary", INPUT_SITE, &table_instruction, "binary_id");
const struct table table_data_source =
    REACHED("raw_data_source", INPUT_SITE, &table_site, "data_source_id");
const struct table table_thread = REACHED("raw_thread", INPUT_CONTEXT, &table_context, "thread_id");
const struct table table_mapping =
    REACHED("raw_mapping", INPUT_CONTEXT, &table_context, "mapping_id");

const struct attribute attribute_event = {&table_event, .sql = "name"};
const struct attribute attribute_op = {&table_site,
                                       .sql = "CASE op WHEN 1 THEN 'load' WHEN 2 THEN 'store' END"};
const struct attribute attribute_mode = {&table_instruction, .sql = "mode"};
const struct attribute attribute_symbol = {&table_symbol, .sql = "name"};
const struct attribute attribute_function = {
    &table_instruction,
    .sql = "(SELECT name FROM raw_symbol WHERE id = ifnull(t.symbol_id, t.span_id))"};
const struct attribute attribute_binary = {&table_binary, .sql = "name"};
const struct attribute attribute_pid = {&table_thread, .sql = "pid"};
const struct attribute attribute_tid = {&table_thread, .sql = "tid"};
const struct attribute attribute_comm = {&table_thread, .sql = "comm"};
const struct attribute attribute_weight = {&table_latency, .sql = "weight"};
const struct attribute attribute_ins_lat = {&table_latency, .sql = "ins_lat"};
const struct attribute attribute_p_stage_cyc = {&table_latency, .sql = "p_stage_cyc"};
const struct attribute attribute_issue_lat = {&table_latency, .sql = "issue_lat"};
const struct attribute attribute_translation_lat = {&table_latency, .sql = "translation_lat"};
const struct attribute attribute_data_src = {&table_data_source, .sql = "data_src"};
const struct attribute attribute_data_page_size = {&table_site, .sql = "data_page_size"};
const struct attribute attribute_data_region = {&table_mapping, .sql = "region"};
const struct attribute attribute_data_map = {&table_mapping, .sql = "name"};

static const struct maybe unknown = {0, false};

static struct maybe read_input(const struct field *field, const struct sample *sample)
{
    return sample->inputs[__builtin_ctz(field->inputs)];
}

const struct attribute attribute_addr = {.compute = read_input, .inputs = INPUT_BIT(INPUT_ADDR)};
const struct attribute attribute_cpu = {.compute = read_input, .inputs = INPUT_BIT(INPUT_CPU)};
const struct attribute attribute_time = {.compute = read_input, .inputs = INPUT_BIT(INPUT_TIME)};
const struct attribute attribute_phys_addr = {.compute = read_input,
                                              .inputs = INPUT_BIT(INPUT_PHYS_ADDR)};

static struct maybe compute_time_bucket(const struct field *field, const struct sample *sample)
{
    struct maybe time = sample->inputs[INPUT_TIME];
    time.value -= time.value % field->parameter;
    return time;
}

static bool take_time_quantum(struct field *field, struct recording *recording,
                              GError **error G_GNUC_UNUSED)
{
    field->parameter = recording->time_quantum_ns;
    return true;
}

const struct attribute attribute_time_bucket = {
    .compute = compute_time_bucket, .inputs = INPUT_BIT(INPUT_TIME), .prepare = take_time_quantum};

static struct maybe compute_ip(const struct field *field, const struct sample *sample)
{
    struct datum offset = field_datum(field->operands[0], sample);
    struct datum bias = field_datum(field->operands[1], sample);
    return offset.known && bias.known ? (struct maybe){offset.number + bias.number, true} : unknown;
}

const struct attribute attribute_ip = {
    .compute = compute_ip,
    .operands = {LOOK_UP(instruction, "offset"), LOOK_UP(context, "code_bias")},
};

static struct maybe compute_data_offset(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    struct datum start = field_datum(field->operands[0], sample);
    if (!addr.known || !start.known)
        return unknown;
    uint64_t offset = field_datum(field->operands[1], sample).number;
    return (struct maybe){addr.value - start.number + offset, true};
}

const struct attribute attribute_data_offset = {
    .compute = compute_data_offset,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(mapping, "start"), LOOK_UP(mapping, "offset")},
};

/*
 * Without an inode, nothing says which other mappings are of the same object. A System V segment
 * has its id there, which may be 0, or the inode of other shared memory.
 */
#define IS_SYSTEM_V "path GLOB '/SYSV*'"
#define IS_SHARED_OBJECT "(shared AND (inode OR " IS_SYSTEM_V "))"

static struct maybe compute_data_space(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    if (!addr.known)
        return unknown;
    uint64_t letter = field_datum(field->operands[0], sample).number;
    return (struct maybe){letter ?: addr.value >> 63 ? 'k' : 'X', true};
}

static bool limit_to_letters(struct field *field, struct recording *recording G_GNUC_UNUSED,
                             GError **error G_GNUC_UNUSED)
{
    field->largest = 'z';
    return true;
}

const struct attribute attribute_data_space = {
    .compute = compute_data_space,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(mapping, "unicode(CASE WHEN region = 'kernel' THEN 'k' "
                                  "WHEN " IS_SHARED_OBJECT " THEN 's' ELSE '.' END)")},
    .prepare = limit_to_letters,
};

static struct maybe compute_data_owner(const struct field *field, const struct sample *sample)
{
    struct maybe space = field_read(field->operands[0], sample);
    return space.known && space.value != 'k' ? field_read(field->operands[1], sample) : unknown;
}

static bool limit_to_owners(struct field *field, struct recording *recording G_GNUC_UNUSED,
                            GError **error G_GNUC_UNUSED)
{
    field->largest = field->operands[1]->largest;
    return true;
}

const struct attribute attribute_data_owner = {
    .compute = compute_data_owner,
    .operands = {&attribute_data_space,
                 LOOK_UP(context, "coalesce((SELECT ifnull(device, '') || ':' || ifnull(inode, 0) "
                                  "|| ':' || (" IS_SYSTEM_V ") "
                                  "FROM raw_mapping WHERE id = t.mapping_id AND " IS_SHARED_OBJECT
                                  "), (SELECT address_space FROM raw_thread "
                                  "WHERE id = t.thread_id))")},
    .prepare = limit_to_owners,
};

static struct maybe compute_line(const struct field *field, const struct sample *sample)
{
    bool shared = field_read(field->operands[0], sample).value == 's';
    struct maybe line =
        shared ? field_read(field->operands[1], sample) : sample->inputs[INPUT_ADDR];
    line.value &= ~(field->parameter - 1);
    return line;
}

bool take_line_size(struct field *field, struct recording *recording, GError **error G_GNUC_UNUSED)
{
    field->parameter = recording->cache_line_size;
    return true;
}

const struct attribute attribute_line = {
    .compute = compute_line,
    .operands = {&attribute_data_space, &attribute_data_offset},
    .prepare = take_line_size,
};
