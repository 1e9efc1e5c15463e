#include "record/sources/perfdata/description.h"

#include "record/sources/perfdata/limits.h"

static void clear_event(void *item)
{
    struct file_event *event = item;
    g_array_unref(event->ids);
    g_free(event->name);
}

static void clear_binary(void *item)
{
    g_free(((struct file_binary *)item)->path);
}

void description_init(struct description *description)
{
    *description = (struct description){
        .events = g_array_new(false, false, sizeof(struct file_event)),
        .binaries = g_array_new(false, false, sizeof(struct file_binary)),
        .cpus = g_array_new(false, false, sizeof(struct file_cpu)),
        .memory = g_array_new(false, false, sizeof(struct memory_run)),
        .pmu_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .pmu_models = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    g_array_set_clear_func(description->events, clear_event);
    g_array_set_clear_func(description->binaries, clear_binary);
}

void description_deinit(struct description *description)
{
    g_array_unref(description->events);
    g_array_unref(description->binaries);
    g_array_unref(description->cpus);
    g_array_unref(description->memory);
    g_hash_table_unref(description->pmu_names);
    g_hash_table_unref(description->pmu_models);
    tracing_data_destroy(description->tracing);
    g_free(description->hostname);
    g_free(description->kernel);
    g_free(description->arch);
    g_free(description->cpu_model);
    g_free(description->cpuid);
    g_free(description->command);
}

/* The flags are C bit-fields, which the other byte order lays out from the other end of a byte. */
static void take_flags(struct cursor *bytes, struct perf_event_attr *attr)
{
    uint8_t *flags = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
    cursor_copy(bytes, flags, 8);
    if (!bytes->swapped)
        return;
    for (int byte = 0; byte < 8; byte++) {
        unsigned mirrored = 0;
        for (int bit = 0; bit < 8; bit++)
            mirrored |= (flags[byte] >> bit & 1U) << (7 - bit);
        flags[byte] = (uint8_t)mirrored;
    }
    /* The one field of two bits has now been mirrored too. */
    attr->precise_ip = (attr->precise_ip >> 1 | attr->precise_ip << 1) & 3;
}

/* Fields that an old, short attribute lacks read as 0. Those after the registers are not needed. */
static struct perf_event_attr decode_attr(struct cursor bytes)
{
    struct perf_event_attr attr = {.size = sizeof(attr)};
    attr.type = cursor_u32(&bytes);
    cursor_u32(&bytes);
    attr.config = cursor_u64(&bytes);
    attr.sample_period = cursor_u64(&bytes);
    attr.sample_type = cursor_u64(&bytes);
    attr.read_format = cursor_u64(&bytes);
    take_flags(&bytes, &attr);
    attr.wakeup_events = cursor_u32(&bytes);
    attr.bp_type = cursor_u32(&bytes);
    attr.config1 = cursor_u64(&bytes);
    attr.config2 = cursor_u64(&bytes);
    attr.branch_sample_type = cursor_u64(&bytes);
    attr.sample_regs_user = cursor_u64(&bytes);
    attr.sample_stack_user = cursor_u32(&bytes);
    attr.clockid = (int32_t)cursor_u32(&bytes);
    attr.sample_regs_intr = cursor_u64(&bytes);
    return attr;
}

bool description_add_event(struct description *description, struct cursor attr, struct cursor ids,
                           GError **error)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return set_error(error, "an event's description is only %zu bytes long",
                         cursor_left(&attr));
    description->id_count += cursor_left(&ids) / 8;
    if (!within_limit(description->events->len + 1, LIMIT_EVENTS, "events", error) ||
        !within_limit(description->id_count, LIMIT_IDS, "event ids", error))
        return false;

    struct file_event event = {decode_attr(attr), g_array_new(false, false, 8), NULL, 0};
    while (cursor_left(&ids) >= 8)
        g_array_append_vals(event.ids, &(uint64_t){cursor_u64(&ids)}, 1);
    g_array_append_val(description->events, event);
    return true;
}

const char *description_pmu(const struct description *description,
                            const struct perf_event_attr *attr)
{
    uint32_t type = attr->type;
    /* A generic event names the PMU of a hybrid processor above its config. */
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        type = attr->config >> 32 ? attr->config >> 32 : PERF_TYPE_RAW;
    return g_hash_table_lookup(description->pmu_names, GUINT_TO_POINTER(type));
}

void description_declare_event(const struct description *description, struct file_event *event,
                               struct pipeline *pipeline)
{
    const struct perf_event_attr *attr = &event->attr;
    const char *pmu = description_pmu(description, attr);
    struct event_facts facts = {
        .attr = attr,
        .name = event->name,
        .pmu = pmu,
        .pmu_model = g_hash_table_lookup(description->pmu_models, pmu ? pmu : "cpu"),
        .cpuid = description->cpuid,
    };
    g_autofree char *default_name = event_default_name(attr);
    struct event_spec spec = {
        .name = event->name ? event->name : default_name,
        .pmu = pmu,
        .traits = pipeline_arch(pipeline)->describe_event(&facts),
        .stored_intr_regs = attr->sample_type & PERF_SAMPLE_REGS_INTR ? attr->sample_regs_intr : 0,
        .stored_user_regs = attr->sample_type & PERF_SAMPLE_REGS_USER ? attr->sample_regs_user : 0,
    };
    if (attr->type == PERF_TYPE_TRACEPOINT)
        spec.tracepoint = tracing_data_find(description->tracing, attr->config);
    event->id = pipeline_add_event(pipeline, &spec);
}

static void write_text(struct writer *writer, const char *key, const char *text)
{
    if (text)
        writer_set_meta(writer, key, sql_text(text));
}

static struct sql_value sql_unless_negative(int32_t value)
{
    return sql_int_if(value >= 0, (uint64_t)value);
}

void description_write_machine(const struct description *description, struct writer *writer)
{
    g_autofree char *damaged = feature_list_damaged(description);
    write_text(writer, "damaged_sections", damaged);
    write_text(writer, "hostname", description->hostname);
    write_text(writer, "kernel", description->kernel);
    write_text(writer, "cpu_model", description->cpu_model);
    write_text(writer, "pmu_model",
               g_hash_table_lookup(description->pmu_models, "cpu")
                   ?: g_hash_table_lookup(description->pmu_models, "cpu_core"));
    memory_nodes_write(description->memory, description->memory_block_size, writer);
    write_text(writer, "command", description->command);
    if (description->cache_line_size)
        writer_set_meta(writer, "cache_line_size", sql_int(description->cache_line_size));
    static const char *const cache_keys[] = {"l1_cache_bytes", "l2_cache_bytes", "l3_cache_bytes"};
    for (size_t level = 0; level < G_N_ELEMENTS(cache_keys); level++)
        if (description->cache_bytes[level])
            writer_set_meta(writer, cache_keys[level], sql_int(description->cache_bytes[level]));
    for (guint number = 0; number < description->cpus->len; number++) {
        const struct file_cpu *cpu = &g_array_index(description->cpus, struct file_cpu, number);
        WRITER_RUN(writer, "INSERT INTO raw_cpu (cpu, core, socket, node) VALUES (?, ?, ?, ?)",
                   sql_int(number), sql_unless_negative(cpu->core),
                   sql_unless_negative(cpu->socket), sql_unless_negative(cpu->node));
    }
}
