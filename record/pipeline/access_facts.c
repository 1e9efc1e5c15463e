#include "record/pipeline/access_facts.h"

#include "arch/instructions.h"

enum {
    LONGEST_UPDATE = 8 /* In instructions. */
};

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

static bool lift_at(const struct instruction_set *set, const struct code_span *span, uint64_t ip,
                    struct lifted *lifted)
{
    uint64_t offset = ip - span->start;
    return offset < span->size &&
           set->lift(span->bytes + offset, span->size - offset, ip, false, lifted);
}

static bool same_place(const struct lifted_access *a, const struct lifted_access *b)
{
    return a->displacement == b->displacement && a->base == b->base && a->index == b->index &&
           a->shift == b->shift && a->segment == b->segment && !a->no_address && !b->no_address;
}

/*
 * Whether the load in `lifted` is the first half of an update, as in x += 1. Nearly every tick of
 * such an update lands at the load, so its store may never be sampled.
 */
static bool is_written_back(const struct instruction_set *set, const struct code_span *span,
                            struct lifted *lifted)
{
    const struct lifted_access load = lifted->accesses[0];
    uint64_t address_registers =
        (UINT64_C(1) << load.base | UINT64_C(1) << load.index) & ~(UINT64_C(1) << UOP_ZERO);
    for (int step = 0; step < LONGEST_UPDATE; step++) {
        if (lifted->flow != FLOW_NEXT || lifted_written_registers(lifted) & address_registers ||
            !lift_at(set, span, lifted->address + lifted->length, lifted))
            return false;
        if (lifted->access_count && lifted->accesses[0].op == OP_STORE &&
            same_place(&load, lifted->accesses))
            return true;
    }
    return false;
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
    if (set && names_find_function(facts->names, process, record->mode, record->sample.ip, &span) &&
        span.bytes && lift_at(set, &span, record->sample.ip, &lifted) && lifted.access_count) {
        size = size ?: lifted.accesses[0].size;
        updates = lifted.accesses[0].op == OP_LOAD &&
                  (lifted.accesses[0].writes || is_written_back(set, &span, &lifted));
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
    if (measured->addr_age_us)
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
