/* PERF_RECORD_SAMPLE, in the field order of the kernel's perf_output_sample. */
#include "record/base/records/decode.h"

enum {
    /* Newer than some supported systems' headers. */
    BRANCH_COUNTERS = 1 << 19,
    REGS_ABI_SIMD = 1 << 2,

    BRANCH_ENTRY_SIZE = 24,

    FIELDS_BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
    FIELDS_BEFORE_ID = FIELDS_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
    FIELDS_AFTER_TRAILER_ID = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
    TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER |
                     FIELDS_AFTER_TRAILER_ID,
    WEIGHT_FIELDS = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT,
    ONE_WORD_FIELDS = FIELDS_BEFORE_ID | TRAILER_FIELDS | PERF_SAMPLE_PERIOD |
                      PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_PHYS_ADDR |
                      PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE,
    VARIABLE_FIELDS = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                      PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                      PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_AUX,
};

/* The size of one word for each set bit. */
static uint16_t size_of(uint64_t fields)
{
    return (uint16_t)(8 * __builtin_popcountll(fields));
}

void layout_init(struct record_layout *layout, const struct perf_event_attr *attr, uint32_t event,
                 bool swapped)
{
    uint64_t type = attr->sample_type;
    uint64_t trailer = attr->sample_id_all ? type & TRAILER_FIELDS : 0;
    *layout = (struct record_layout){
        .attr = *attr, .event = event, .swapped = swapped, .trailer_size = size_of(trailer)};

    if (type & PERF_SAMPLE_TIME)
        layout->time_offset = RECORD_HEADER_SIZE + size_of(type & FIELDS_BEFORE_TIME);
    if (type & PERF_SAMPLE_IDENTIFIER)
        layout->id_offset = RECORD_HEADER_SIZE;
    else if (type & PERF_SAMPLE_ID)
        layout->id_offset = RECORD_HEADER_SIZE + size_of(type & FIELDS_BEFORE_ID);
    if (trailer & PERF_SAMPLE_IDENTIFIER)
        layout->trailer_id_offset = 8;
    else if (trailer & PERF_SAMPLE_ID)
        layout->trailer_id_offset = 8 + size_of(trailer & FIELDS_AFTER_TRAILER_ID);
    if (!(type & VARIABLE_FIELDS))
        layout->fixed_size =
            RECORD_HEADER_SIZE + size_of(type & ONE_WORD_FIELDS) + (type & WEIGHT_FIELDS ? 8 : 0);
}

bool counter_values_next(struct counter_values *values, uint64_t *value, uint64_t *id)
{
    if (!values->count)
        return false;
    values->count--;
    *value = cursor_u64(&values->bytes);
    cursor_take(&values->bytes, values->gap, 1);
    *id = cursor_u64(&values->bytes);
    cursor_take(&values->bytes, values->tail, 1);
    return true;
}

static void take_counters(struct cursor *bytes, uint64_t format, struct counter_values *values)
{
    size_t times =
        size_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    *values = (struct counter_values){
        .count = 1, .gap = times, .tail = size_of(format & READ_FORMAT_LOST)};
    if (format & PERF_FORMAT_GROUP) {
        values->count = cursor_u64(bytes);
        values->gap = 0;
        cursor_take(bytes, times, 1);
    }
    values->bytes = *bytes;
    cursor_take(bytes, values->count,
                8 + values->gap + size_of(format & PERF_FORMAT_ID) + values->tail);
}

/* An array in the host's order: in place if it can be, else at `*spare`, which moves past it. */
static const uint64_t *take_words(struct cursor *bytes, uint64_t count, uint64_t **spare)
{
    struct cursor source = *bytes;
    const void *start = cursor_take(bytes, count, 8);
    if (!start || (!bytes->swapped && (uintptr_t)start % 8 == 0))
        return start;
    uint64_t *words = *spare;
    for (uint64_t word = 0; word < count; word++)
        words[word] = cursor_u64(&source);
    *spare += count;
    return words;
}

static void take_registers(struct cursor *bytes, uint64_t mask, struct register_set *set,
                           uint64_t **spare)
{
    uint64_t abi = cursor_u64(bytes);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    set->mask = mask;
    set->is_32_bit = abi & PERF_SAMPLE_REGS_ABI_32;
    set->values = take_words(bytes, (uint64_t)__builtin_popcountll(mask), spare);
    if (abi & REGS_ABI_SIMD) {
        uint64_t shape[4]; /* Vectors, words in each, predicates, words in each. */
        for (size_t index = 0; index < 4; index++)
            shape[index] = (uint16_t)cursor_u64(bytes);
        cursor_take(bytes, shape[0] * shape[1] + shape[2] * shape[3], 8);
    }
}

static void skip_branches(struct cursor *bytes, uint64_t branch_type)
{
    uint64_t count = cursor_u64(bytes);
    if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(bytes);
    cursor_take(bytes, count, BRANCH_ENTRY_SIZE + size_of(branch_type & BRANCH_COUNTERS));
}

static void take_stack(struct cursor *bytes, struct sample_record *sample)
{
    uint64_t reserved = cursor_u64(bytes);
    if (!reserved)
        return;
    sample->stack = cursor_take(bytes, reserved, 1);
    uint64_t filled = cursor_u64(bytes);
    if (filled > reserved)
        cursor_fail(bytes);
    sample->stack_size = (uint32_t)filled;
}

/* The fields of variable length between the period and the weight. */
static struct cursor take_arrays(const struct perf_event_attr *attr, struct cursor bytes,
                                 struct sample_record *sample, struct counter_values *counters,
                                 uint64_t **spare)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ)
        take_counters(&bytes, attr->read_format, counters);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t length = cursor_u64(&bytes);
        sample->callchain = take_words(&bytes, length, spare);
        sample->callchain_length = (uint32_t)length;
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(&bytes);
        sample->raw = cursor_take(&bytes, sample->raw_size, 1);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&bytes, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        take_registers(&bytes, attr->sample_regs_user, &sample->user_regs, spare);
    if (type & PERF_SAMPLE_STACK_USER)
        take_stack(&bytes, sample);
    return bytes;
}

static inline uint64_t word_if(struct cursor *bytes, uint64_t present)
{
    return present ? cursor_u64(bytes) : 0;
}

static inline void take_weight(struct cursor *bytes, uint64_t type, struct measurement *measurement)
{
    uint64_t word = word_if(bytes, type & WEIGHT_FIELDS);
    if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
        measurement->weight = (uint32_t)word;
        measurement->ins_lat = (uint16_t)(word >> 32);
        measurement->p_stage_cyc = (uint16_t)(word >> 48);
        measurement->has |= HAS_WEIGHT | HAS_INS_LAT | HAS_P_STAGE_CYC;
    } else if (type & PERF_SAMPLE_WEIGHT) {
        measurement->weight = word;
        measurement->has |= HAS_WEIGHT;
    }
}

/* The fields up to the period. */
/* A fault stops at the instruction that caused it. */
static inline bool counts_faults(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static inline void take_identity(const struct perf_event_attr *attr, struct cursor *bytes,
                                 struct record *record)
{
    uint64_t type = attr->sample_type;
    word_if(bytes, type & PERF_SAMPLE_IDENTIFIER);
    record->sample.has_ip = type & PERF_SAMPLE_IP;
    record->sample.ip = word_if(bytes, type & PERF_SAMPLE_IP);
    record->pid = type & PERF_SAMPLE_TID ? cursor_u32(bytes) : RECORD_UNKNOWN;
    record->tid = type & PERF_SAMPLE_TID ? cursor_u32(bytes) : RECORD_UNKNOWN;
    record->time = word_if(bytes, type & PERF_SAMPLE_TIME);
    record->sample.measurement.addr = word_if(bytes, type & PERF_SAMPLE_ADDR);
    record->sample.measurement.addr_origin = type & PERF_SAMPLE_ADDR ? ADDR_SAMPLED : ADDR_UNKNOWN;
    word_if(bytes, type & PERF_SAMPLE_ID);
    word_if(bytes, type & PERF_SAMPLE_STREAM_ID);
    record->cpu = RECORD_UNKNOWN;
    if (type & PERF_SAMPLE_CPU) {
        record->cpu = cursor_u32(bytes);
        cursor_u32(bytes);
    }
    /* In frequency mode the attribute holds a rate, which says nothing of the period. */
    uint64_t fixed_period = attr->freq ? 1 : attr->sample_period;
    record->sample.period = type & PERF_SAMPLE_PERIOD ? cursor_u64(bytes) : fixed_period;
}

bool decode_sample(const struct record_layout *layout, const void *start, size_t size,
                   struct record *record, struct sample_storage *storage)
{
    /* Copying this is faster than the `rep stos` with which compilers clear so large a struct. */
    static const struct sample_record blank;
    const struct perf_event_attr *attr = &layout->attr;
    uint64_t type = attr->sample_type;
    struct sample_record *sample = &record->sample;
    struct measurement *measurement = &sample->measurement;
    uint64_t *spare = storage->words;

    struct cursor bytes = cursor_over(start, size, layout->swapped);
    struct perf_event_header header = decode_header(&bytes);
    record->kind = RECORD_SAMPLE;
    record->mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->event = layout->event;
    *sample = blank;
    sample->exact_ip = header.misc & PERF_RECORD_MISC_EXACT_IP || counts_faults(attr);

    take_identity(attr, &bytes, record);
    if (type & VARIABLE_FIELDS)
        bytes = take_arrays(attr, bytes, sample, &storage->counters, &spare);
    take_weight(&bytes, type, measurement);
    measurement->data_src = word_if(&bytes, type & PERF_SAMPLE_DATA_SRC);
    word_if(&bytes, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR) {
        struct cursor rest = bytes; /* A copy, so that `bytes` can live in registers. */
        take_registers(&rest, attr->sample_regs_intr, &sample->intr_regs, &spare);
        bytes = rest;
    }
    measurement->phys_addr = word_if(&bytes, type & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = word_if(&bytes, type & PERF_SAMPLE_CGROUP);
    measurement->data_page_size = word_if(&bytes, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    measurement->code_page_size = word_if(&bytes, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    if (type & PERF_SAMPLE_AUX)
        cursor_take(&bytes, cursor_u64(&bytes), 1);

    measurement->has |= (type & PERF_SAMPLE_DATA_SRC ? HAS_DATA_SRC : 0) |
                        (type & PERF_SAMPLE_PHYS_ADDR ? HAS_PHYS_ADDR : 0);
    return !bytes.overrun;
}
