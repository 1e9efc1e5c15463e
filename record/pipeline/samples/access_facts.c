#include "record/pipeline/samples/access_facts.h"

#include "record/pipeline/samples/updates.h"

struct access_facts {
    struct writer *writer;
    struct names *names;
    GArray *described; /* bool, by instruction id. */
};

struct access_facts *access_facts_create(struct writer *writer, struct names *names)
{
    struct access_facts facts = {writer, names, g_array_new(false, true, sizeof(bool))};
    return g_memdup2(&facts, sizeof(facts));
}

void access_facts_destroy(struct access_facts *facts)
{
    g_array_unref(facts->described);
    g_free(facts);
}

static void describe_instruction(const struct access_facts *facts,
                                 const struct instruction_set *set, struct process *process,
                                 const struct named_sample *sample)
{
    const struct record *record = sample->record;
    struct code_span span;
    struct lifted lifted;
    /* Only the timer can read the kernel's code. */
    unsigned size = record->sample.measurement.size;
    bool updates = false;
    if (set &&
        names_find_code(facts->names, process, record->mode, record->sample.ip, record->time,
                        &span) &&
        span.bytes && lift_in_function(set, &span, record->sample.ip, &lifted) &&
        lifted.access_count) {
        size = size ?: lifted.accesses[0].size;
        updates = is_update(set, &span, &lifted);
    }
    if (size)
        WRITER_RUN(facts->writer,
                   "UPDATE raw_instruction SET access_size = ?, updates = ? WHERE id = ?",
                   sql_int(size), sql_int(updates), sql_int(sample->code.instruction_id));
}

void access_facts_store(struct access_facts *facts, const struct arch *arch,
                        struct process *process, const struct named_sample *sample,
                        uint64_t sample_id)
{
    const struct measurement *measured = &sample->record->sample.measurement;
    uint32_t instruction = sample->code.instruction_id;
    if (measured->addr_age_us && sample_id) /* A tick that is no sample has no id. */
        WRITER_RUN(facts->writer, "INSERT INTO raw_address_age VALUES (?, ?)", sql_int(sample_id),
                   sql_int(measured->addr_age_us));

    if (instruction >= facts->described->len)
        g_array_set_size(facts->described, instruction + 1);
    bool *described = &g_array_index(facts->described, bool, instruction);
    if (*described || !sample->is_exact)
        return;
    *described = true;
    describe_instruction(facts, arch->instructions, process, sample);
}
