#include "analyze/engine/program_attributes.h"

#include "analyze/engine/attributes.h"

static const struct table table_object = {"raw_object", "id", .root = INPUT_OBJECT};
static const struct table table_frame = {"raw_frame", "id", .root = INPUT_FRAME};
static const struct table table_region = {"raw_region", "id", INPUT_CONTEXT, &table_context,
                                          .link = "region_id"};
static const struct table table_allocating_call = {
    "raw_call", "id", INPUT_OBJECT, &table_object, "instruction_id", .ids_of = "raw_instruction"};
static const struct table table_allocating_path = {"raw_alloc_path", "id",
                                                   INPUT_OBJECT,     &table_object,
                                                   "alloc_stack_id", .ids_of = "raw_alloc_stack"};
static const struct table table_call = {"raw_instruction", "id", INPUT_FRAME, &table_frame,
                                        .link = "instruction_id"};
static const struct table table_caller = {"raw_symbol", "id", INPUT_FRAME, &table_call,
                                          .link = "symbol_id"};

const struct attribute attribute_alloc_site = {
    &table_allocating_call,
    .sql = "CASE WHEN id IN (SELECT instruction_id FROM raw_object) THEN place END",
    .found_late = LATE_LINES};
const struct attribute attribute_alloc_stack = {&table_allocating_path, .sql = "path",
                                                .found_late = LATE_LINES};
const struct attribute attribute_alloc_size = {&table_object, .sql = "size"};
const struct attribute attribute_region = {&table_region, .sql = "name"};
const struct attribute attribute_region_path = {&table_region, .sql = "path"};
const struct attribute attribute_caller = {&table_caller, .sql = "name"};

static struct maybe compute_alloc_offset(const struct field *field, const struct sample *sample)
{
    struct datum start = field_datum(field->operands[0], sample);
    return (struct maybe){start.known ? sample->inputs[INPUT_ADDR].value - start.number : 0,
                          start.known};
}

const struct attribute attribute_alloc_offset = {
    .compute = compute_alloc_offset,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(object, "start")},
};

uint64_t field_object_type(const struct field *types, const struct sample *sample,
                           struct maybe *offset)
{
    if (!types->inputs)
        return 0;
    uint64_t start = field_datum(types->operands[1], sample).number;
    *offset = (struct maybe){sample->inputs[INPUT_ADDR].value - start, true};
    return field_datum(types->operands[0], sample).number;
}

static struct maybe compute_object_type(const struct field *field, const struct sample *sample)
{
    uint64_t id = field_object_type(field, sample, &(struct maybe){0});
    return (struct maybe){id, id};
}

static bool prepare_object_type(struct field *field, struct recording *recording G_GNUC_UNUSED,
                                GError **error G_GNUC_UNUSED)
{
    if (!field->operands[0]->inputs)
        field->inputs = 0;
    return true;
}

const struct attribute attribute_object_type = {
    .compute = compute_object_type,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(object, "type_id"), LOOK_UP(object, "start")},
    .prepare = prepare_object_type,
};

static struct maybe read_frame_id(const struct field *field G_GNUC_UNUSED,
                                  const struct sample *sample)
{
    return sample->inputs[INPUT_FRAME];
}

const struct attribute attribute_frame_id = {.compute = read_frame_id,
                                             .inputs = INPUT_BIT(INPUT_FRAME)};
