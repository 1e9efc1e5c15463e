/*
 * Takes records and rows in place of the pipeline and the writer (by the linker's --wrap), so that
 * a parser runs thousands of times a second. It reads every byte that they point to, for the
 * sanitizers to check.
 */
#include <string.h>

#include "record/pipeline/samples/pipeline.h"
#include "tests/fuzz/fuzz.h"

static uint64_t digest;

static void absorb(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++)
        digest = digest * 31 + ((const uint8_t *)bytes)[at];
}

static void absorb_text(const char *text)
{
    absorb(text, text ? strlen(text) : 0);
}

static void absorb_registers(const struct register_set *set)
{
    absorb(set->values, 8 * (size_t)__builtin_popcountll(set->mask));
}

static void absorb_sample(const struct sample_record *sample)
{
    const struct measurement *measured = &sample->measurement;
    uint64_t words[] = {
        sample->ip,       measured->addr,      measured->phys_addr,       measured->data_src,
        measured->weight, measured->issue_lat, measured->translation_lat, measured->has,
        measured->simd};
    absorb(words, sizeof(words));
    absorb(sample->callchain, 8 * (size_t)sample->callchain_length);
    absorb(sample->stack, sample->stack_size);
    absorb(sample->raw, sample->raw_size);
    absorb_registers(&sample->intr_regs);
    absorb_registers(&sample->user_regs);
}

uint64_t sink_take_digest(void)
{
    uint64_t taken = digest;
    digest = 0;
    return taken;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
typeof(pipeline_push) __wrap_pipeline_push;
typeof(writer_queue) __wrap_writer_queue;
typeof(writer_keep_sql) __wrap_writer_keep_sql;
typeof(writer_set_meta) __wrap_writer_set_meta;
typeof(writer_has_failed) __wrap_writer_has_failed;
typeof(writer_adopt_stage) __wrap_writer_adopt_stage;

void __wrap_pipeline_push(struct pipeline *pipeline G_GNUC_UNUSED, struct record *record)
{
    uint64_t words[] = {record->kind, record->event, record->pid, record->tid, record->time};
    absorb(words, sizeof(words));
    if (record->kind == RECORD_SAMPLE)
        absorb_sample(&record->sample);
    else if (record->kind == RECORD_MAP)
        absorb_text(record->map.path);
    else if (record->kind == RECORD_COMM)
        absorb_text(record->comm.name);
    else if (record->kind == RECORD_CGROUP)
        absorb_text(record->cgroup.path);
}

void __wrap_writer_queue(struct writer *writer G_GNUC_UNUSED, const char *sql G_GNUC_UNUSED,
                         const struct sql_value *values, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (values[at].type == SQLITE_TEXT)
            absorb_text(values[at].bytes);
}

const char *__wrap_writer_keep_sql(struct writer *writer G_GNUC_UNUSED, const char *sql)
{
    absorb_text(sql);
    return "never run";
}

void __wrap_writer_set_meta(struct writer *writer, const char *key, struct sql_value value)
{
    __wrap_writer_queue(writer, key, &value, 1);
}

bool __wrap_writer_has_failed(const struct writer *writer G_GNUC_UNUSED)
{
    return false;
}

void __wrap_writer_adopt_stage(struct writer *writer G_GNUC_UNUSED, struct sample_stage *stage)
{
    stage->destroy(stage);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
