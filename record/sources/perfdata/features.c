/* The feature sections. Each parser takes what it needs; an overrun of the cursor is damage. */
#include "record/base/kernel/system.h"
#include "record/base/records/decode.h"
#include "record/sources/perfdata/description.h"
#include "record/sources/perfdata/limits.h"

enum {
    BUILD_ID_FIELD_SIZE = 24,
    MOST_MEMORY_RUNS = 1 << 20,
    MISC_BUILD_ID_SIZE = 1 << 15, /* The byte after the id holds its length. */
};

/* Going past a limit counts as an overrun. */
typedef void feature_parser(struct description *description, struct cursor *bytes);

static const char *take_string(struct cursor *bytes)
{
    uint32_t size = cursor_u32(bytes);
    return size ? cursor_text(bytes, size) : "";
}

/* For `for (left = count; more(&left, bytes);)`: a false count ends with the bytes. */
static bool more(uint32_t *left, const struct cursor *bytes)
{
    return !bytes->overrun && (*left)-- > 0;
}

static bool keeps_to(uint64_t count, unsigned limit, struct cursor *bytes)
{
    if (count > limit)
        cursor_fail(bytes);
    return count <= limit;
}

static void replace_text(char **field, const char *text)
{
    g_free(*field);
    *field = *text ? g_strdup(text) : NULL;
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    while (size && !*bytes++)
        size--;
    return !size;
}

static void parse_build_ids(struct description *description, struct cursor *bytes)
{
    while (!is_all_zeros(bytes->at, cursor_left(bytes))) {
        struct perf_event_header header = decode_header(bytes);
        cursor_u32(bytes); /* The machine's pid. */
        uint8_t id[BUILD_ID_FIELD_SIZE];
        cursor_copy(bytes, id, sizeof(id));
        const char *path = cursor_text(bytes, header.size - (RECORD_HEADER_SIZE + 4 + sizeof(id)));
        unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        if (bytes->overrun || mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
            continue;
        struct build_id build_id = {.size = BUILD_ID_MAX};
        if (header.misc & MISC_BUILD_ID_SIZE)
            build_id.size = MIN(id[BUILD_ID_MAX], BUILD_ID_MAX);
        memcpy(build_id.bytes, id, build_id.size);
        if (!is_all_zeros(id, build_id.size))
            g_array_append_vals(description->binaries,
                                &(struct file_binary){g_strdup(path), build_id}, 1);
    }
}

static void parse_cpu_count(struct description *description, struct cursor *bytes)
{
    uint32_t available = cursor_u32(bytes);
    if (!keeps_to(available, RECORD_CPU_LIMIT, bytes))
        return;
    while (description->cpus->len < available)
        g_array_append_vals(description->cpus, &(struct file_cpu){-1, -1, -1}, 1);
}

static void parse_command(struct description *description, struct cursor *bytes)
{
    g_autoptr(GString) command = g_string_new(NULL);
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        g_string_append(command, take_string(bytes));
        g_string_append(command, left ? " " : "");
    }
    replace_text(&description->command, command->str);
}

static void parse_event_names(struct description *description, struct cursor *bytes)
{
    uint32_t left = cursor_u32(bytes);
    uint32_t attr_size = cursor_u32(bytes);
    for (unsigned index = 0; more(&left, bytes); index++) {
        cursor_take(bytes, attr_size, 1);
        uint32_t ids = cursor_u32(bytes);
        const char *name = take_string(bytes);
        cursor_take(bytes, ids, 8);
        if (index < description->events->len)
            replace_text(&description_event(description, index)->name, name);
    }
}

static void parse_topology(struct description *description, struct cursor *bytes)
{
    /* The CPU lists of each package and of each core, which is all that an old perf wrote. */
    for (int level = 0; level < 2; level++)
        for (uint32_t left = cursor_u32(bytes); more(&left, bytes);)
            take_string(bytes);
    if (cursor_left(bytes) < (size_t)description->cpus->len * 8)
        return;
    for (guint number = 0; number < description->cpus->len; number++) {
        struct file_cpu *cpu = &g_array_index(description->cpus, struct file_cpu, number);
        cpu->core = (int32_t)cursor_u32(bytes);
        cpu->socket = (int32_t)cursor_u32(bytes);
    }
}

/* `list` is as "0-3,8". A CPU is in one node, so the first that is listed again ends it. */
static void place_cpus(GArray *cpus, const char *list, int32_t node)
{
    for (char *end; g_ascii_isdigit(*list); list = end + (*end == ',')) {
        uint64_t number = g_ascii_strtoull(list, &end, 10);
        uint64_t last = *end == '-' ? g_ascii_strtoull(end + 1, &end, 10) : number;
        for (; number <= last && number < cpus->len; number++) {
            struct file_cpu *cpu = &g_array_index(cpus, struct file_cpu, number);
            if (cpu->node >= 0)
                return;
            cpu->node = node;
        }
    }
}

static void parse_nodes(struct description *description, struct cursor *bytes)
{
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        int32_t node = (int32_t)(cursor_u32(bytes) & INT32_MAX);
        cursor_take(bytes, 2, 8); /* Its total and free memory. */
        place_cpus(description->cpus, take_string(bytes), node);
    }
}

static void parse_memory(struct description *description, struct cursor *bytes)
{
    if (cursor_u64(bytes) != 1) /* The only version so far. */
        return;
    description->memory_block_size = cursor_u64(bytes);
    for (uint64_t nodes = cursor_u64(bytes); nodes && !bytes->overrun; nodes--) {
        uint64_t node = cursor_u64(bytes);
        cursor_u64(bytes); /* The number of blocks, which their bitmap repeats. */
        uint64_t blocks = cursor_u64(bytes), word = 0;
        for (uint64_t block = 0; block < blocks && !bytes->overrun; block++, word >>= 1) {
            word = block % 64 ? word : cursor_u64(bytes);
            if (word & 1)
                memory_nodes_add(description->memory, block, node);
            keeps_to(description->memory->len, MOST_MEMORY_RUNS, bytes);
        }
    }
}

static void parse_pmu_names(struct description *description, struct cursor *bytes)
{
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        uint32_t type = cursor_u32(bytes);
        g_hash_table_insert(description->pmu_names, GUINT_TO_POINTER(type),
                            g_strdup(take_string(bytes)));
        keeps_to(g_hash_table_size(description->pmu_names), LIMIT_PMUS, bytes);
    }
}

static void parse_caches(struct description *description, struct cursor *bytes)
{
    if (cursor_u32(bytes) != 1) /* The only version so far. */
        return;
    uint64_t core = 0; /* The first CPU of the core with the largest first level. */
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        uint32_t level = cursor_u32(bytes);
        uint32_t line_size = cursor_u32(bytes);
        cursor_take(bytes, 2, 4); /* Sets and ways. */
        const char *type = take_string(bytes);
        uint64_t size = sysfs_parse_size(take_string(bytes));
        const char *cpus = take_string(bytes);
        if (!level || level > G_N_ELEMENTS(description->cache_bytes) ||
            g_str_equal(type, "Instruction"))
            continue;
        /* perf sorts the caches by level. */
        uint64_t first_cpu = g_ascii_strtoull(cpus, NULL, 10);
        if (level == 1 && size > description->cache_bytes[0])
            core = first_cpu;
        if (first_cpu == core || !description->cache_bytes[level - 1])
            description->cache_bytes[level - 1] = size;
        if (level == 1 && __builtin_popcount(line_size) == 1 && line_size <= 4096)
            description->cache_line_size = line_size;
    }
}

/* Takes one PMU's capabilities, and returns its model or NULL. */
static const char *take_model(struct cursor *bytes)
{
    const char *model = NULL;
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        const char *name = take_string(bytes);
        const char *value = take_string(bytes);
        if (g_str_equal(name, "pmu_name"))
            model = value;
    }
    return model;
}

static void add_model(struct description *description, const char *pmu, const char *model,
                      struct cursor *bytes)
{
    g_hash_table_insert(description->pmu_models, g_strdup(pmu), g_strdup(model));
    keeps_to(g_hash_table_size(description->pmu_models), LIMIT_PMUS, bytes);
}

static void parse_cpu_caps(struct description *description, struct cursor *bytes)
{
    add_model(description, "cpu", take_model(bytes), bytes);
}

static void parse_pmu_caps(struct description *description, struct cursor *bytes)
{
    for (uint32_t left = cursor_u32(bytes); more(&left, bytes);) {
        const char *model = take_model(bytes);
        add_model(description, take_string(bytes), model, bytes);
    }
}

static void parse_tracing_data(struct description *description, struct cursor *bytes)
{
    tracing_data_destroy(description->tracing);
    description->tracing = tracing_data_create(bytes->at, cursor_left(bytes));
}

/* A feature has a parser or, if it is one string, a field. */
static const struct {
    const char *name;
    feature_parser *parse;
    size_t text_offset;
} features[] = {
    [FEATURE_TRACING_DATA] = {"tracepoint formats", .parse = parse_tracing_data},
    [FEATURE_BUILD_ID] = {"build ids", .parse = parse_build_ids},
    [FEATURE_HOSTNAME] = {"host name", .text_offset = offsetof(struct description, hostname)},
    [FEATURE_OSRELEASE] = {"kernel release", .text_offset = offsetof(struct description, kernel)},
    [FEATURE_ARCH] = {"architecture", .text_offset = offsetof(struct description, arch)},
    [FEATURE_NRCPUS] = {"CPU count", .parse = parse_cpu_count},
    [FEATURE_CPUDESC] = {"CPU model", .text_offset = offsetof(struct description, cpu_model)},
    [FEATURE_CPUID] = {"CPU id", .text_offset = offsetof(struct description, cpuid)},
    [FEATURE_CMDLINE] = {"command line", .parse = parse_command},
    [FEATURE_EVENT_DESC] = {"event names", .parse = parse_event_names},
    [FEATURE_CPU_TOPOLOGY] = {"CPU topology", .parse = parse_topology},
    [FEATURE_NUMA_TOPOLOGY] = {"NUMA nodes", .parse = parse_nodes},
    [FEATURE_PMU_MAPPINGS] = {"PMU names", .parse = parse_pmu_names},
    [FEATURE_CACHE] = {"caches", .parse = parse_caches},
    [FEATURE_MEM_TOPOLOGY] = {"memory topology", .parse = parse_memory},
    [FEATURE_CPU_PMU_CAPS] = {"CPU capabilities", .parse = parse_cpu_caps},
    [FEATURE_PMU_CAPS] = {"PMU capabilities", .parse = parse_pmu_caps},
};

bool feature_is_wanted(uint64_t feature)
{
    return feature < G_N_ELEMENTS(features) &&
           (features[feature].parse || features[feature].text_offset);
}

static bool parse(struct description *description, uint64_t feature, struct cursor bytes)
{
    if (features[feature].parse)
        features[feature].parse(description, &bytes);
    else
        replace_text(G_STRUCT_MEMBER_P(description, features[feature].text_offset),
                     take_string(&bytes));
    return !bytes.overrun;
}

static bool is_sound(uint64_t feature, struct cursor bytes)
{
    struct description scratch;
    description_init(&scratch);
    bool parsed = parse(&scratch, feature, bytes);
    description_deinit(&scratch);
    return parsed;
}

void feature_parse(struct description *description, uint64_t feature, struct cursor bytes)
{
    /* perf leaves a feature empty when the machine has nothing to say. */
    if (!feature_is_wanted(feature) || !cursor_left(&bytes))
        return;
    /* Entries of these two stand alone. Of any other, half could mislead, so it is tried first. */
    bool is_list = feature == FEATURE_BUILD_ID || feature == FEATURE_TRACING_DATA;
    if (!(is_list || is_sound(feature, bytes)) || !parse(description, feature, bytes))
        description->damaged_features |= UINT64_C(1) << feature;
}

char *feature_list_damaged(const struct description *description)
{
    GString *list = g_string_new(NULL);
    for (unsigned feature = 0; feature < G_N_ELEMENTS(features); feature++)
        if (description->damaged_features >> feature & 1)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", features[feature].name);
    return g_string_free(list, !list->len);
}
