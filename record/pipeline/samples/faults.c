#include "record/pipeline/samples/faults.h"

enum {
    MOST_UNTIMED = 16
};

struct open_fault {
    uint64_t id; /* 0 for none. */
    uint64_t time;
    uint64_t ip;
    uint64_t address;
    uint32_t tid;
};

struct fault_table {
    struct writer *writer;
    uint64_t count;
    uint64_t timed;
    GArray *open; /* struct open_fault, by CPU: the kernel counts faults for each CPU apart. */
};

struct fault_table *fault_table_create(struct writer *writer)
{
    struct fault_table *table = g_new(struct fault_table, 1);
    *table =
        (struct fault_table){writer, .open = g_array_new(false, true, sizeof(struct open_fault))};
    return table;
}

void fault_table_destroy(struct fault_table *table)
{
    g_array_unref(table->open);
    g_free(table);
}

static struct open_fault *open_on_cpu(struct fault_table *table, uint32_t cpu)
{
    cpu = MIN(cpu, RECORD_CPU_LIMIT);
    if (cpu >= table->open->len)
        g_array_set_size(table->open, cpu + 1);
    return &g_array_index(table->open, struct open_fault, cpu);
}

void fault_table_begin(struct fault_table *table, const struct named_sample *start)
{
    const struct record *record = start->record;
    uint64_t address = record->sample.measurement.addr;
    *open_on_cpu(table, record->cpu) =
        (struct open_fault){++table->count, record->time, record->sample.ip, address, record->tid};
    WRITER_RUN(table->writer,
               "INSERT INTO raw_fault (id, instruction_id, thread_id, mapping_id, object_id, addr, "
               "time_ns, period) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               sql_int(table->count), sql_int(start->code.instruction_id),
               sql_int(start->thread_id), sql_nonzero(start->mapping_id),
               sql_nonzero(start->object_id), sql_int(address), sql_int(record->time),
               sql_int(record->sample.period));
}

void fault_table_end(struct fault_table *table, const struct record *end)
{
    struct open_fault *fault = open_on_cpu(table, end->cpu);
    if (!fault->id || fault->tid != end->tid)
        return;
    if (fault->ip == end->sample.ip && fault->address == end->sample.measurement.addr &&
        fault->time <= end->time) {
        table->timed++;
        WRITER_RUN(table->writer, "UPDATE raw_fault SET duration_ns = ? WHERE id = ?",
                   sql_int(end->time - fault->time), sql_int(fault->id));
    }
    fault->id = 0;
}

bool fault_table_lacks_ends(const struct fault_table *table)
{
    return table->count - table->timed > MOST_UNTIMED + table->timed / 4;
}
