#include "record/symbols/names/spans.h"

#include <unistd.h>

#include "arch/stretch.h"
#include "record/base/kernel/sample_clock.h"
#include "util/order.h"

enum {
    SPAN_BUDGET = 32 << 20, /* Bytes. Past it, the table starts afresh. */
    IDLE_CHECK_NS = 100000000,
    /* A runtime patches a call or a jump. Other code differs in most of this many bytes. */
    COMPARED_BYTES = 32,
};

enum span_state {
    SPAN_CURRENT,
    SPAN_PATCHED,
    SPAN_REPLACED,
};

struct span_entry {
    struct guessed_span span;
    uint64_t binary_serial;
    uint32_t pid; /* 0 for code in a file, which does not change. */
    enum span_state state;
    uint64_t since_ns;   /* When it was read, if it replaced other code; otherwise 0. */
    uint64_t until_ns;   /* When it was last seen unchanged. */
    uint64_t checked_ns; /* When it was last compared. */
    uint8_t *marks;
    uint8_t bytes[];
};

struct span_table {
    struct binaries *binaries;
    struct writer *writer;
    GTree *entries;     /* By binary, start and serial. */
    GPtrArray *watched; /* Those in a process's memory. */
    unsigned next_watched;
    uint32_t last_serial;
    size_t size;
};

static int compare_entries(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const struct span_entry *a = left, *b = right;
    return COMPARE(a->binary_serial, b->binary_serial)
               ?: COMPARE(a->span.bounds.start, b->span.bounds.start)
                  ?: COMPARE(a->span.bounds.serial, b->span.bounds.serial);
}

static void free_entry(void *entry)
{
    g_free(((struct span_entry *)entry)->marks);
    g_free(entry);
}

struct span_table *span_table_create(struct binaries *binaries, struct writer *writer)
{
    struct span_table *table = g_new0(struct span_table, 1);
    table->binaries = binaries;
    table->writer = writer;
    table->entries = g_tree_new_full(compare_entries, NULL, free_entry, NULL);
    table->watched = g_ptr_array_new();
    return table;
}

void span_table_destroy(struct span_table *table)
{
    g_tree_unref(table->entries);
    g_ptr_array_unref(table->watched);
    g_free(table);
}

static enum span_state compare_code(const struct span_entry *entry, const uint8_t *now)
{
    uint32_t size = entry->span.bounds.size, changed = 0, recent = 0;
    if (!memcmp(entry->bytes, now, size))
        return SPAN_CURRENT;
    for (uint32_t at = 0; at < size; at++) {
        bool differs = entry->marks[at] && entry->bytes[at] != now[at];
        changed += differs;
        recent = recent << 1 | differs;
        if (__builtin_popcount(recent) >= COMPARED_BYTES * 3 / 4)
            return SPAN_REPLACED;
    }
    return changed > size / 2 ? SPAN_REPLACED : changed ? SPAN_PATCHED : SPAN_CURRENT;
}

/* Code that cannot be read any more, as after an exit, is taken to have stayed. */
static void check_entry(struct span_table *table, struct span_entry *entry)
{
    if (!entry->pid || entry->state == SPAN_REPLACED)
        return;
    const struct symbol *bounds = &entry->span.bounds;
    g_autofree uint8_t *now = g_malloc(bounds->size);
    entry->checked_ns = sample_clock_ns();
    if (process_memory_read(entry->pid, bounds->start, now, bounds->size)) {
        enum span_state state = compare_code(entry, now);
        entry->state = MAX(entry->state, state);
    }
    if (entry->state == SPAN_CURRENT)
        entry->until_ns = entry->checked_ns;
    if (entry->state == SPAN_REPLACED)
        WRITER_RUN(table->writer, "UPDATE raw_symbol SET replaced = 1 WHERE id = ?",
                   sql_int(entry->span.symbol_id));
}

/* Code that no longer runs may be replaced too, and must not get its successor's name at exit. */
static void check_next_watched(struct span_table *table, uint64_t time)
{
    if (!table->watched->len)
        return;
    struct span_entry *entry = table->watched->pdata[table->next_watched++ % table->watched->len];
    if (time > entry->checked_ns + IDLE_CHECK_NS)
        check_entry(table, entry);
}

/* The first entry that may reach `offset`. */
static GTreeNode *first_near(const struct span_table *table, const struct binary *binary,
                             uint64_t offset)
{
    const struct span_entry key = {.span.bounds.start = offset - MIN(offset, 2UL * STRETCH_REACH),
                                   .binary_serial = binary->serial};
    return g_tree_lower_bound(table->entries, &key);
}

/* NULL once the entries start after `last`. */
static struct span_entry *entry_up_to(GTreeNode *node, const struct binary *binary, uint64_t last)
{
    struct span_entry *entry = node ? g_tree_node_key(node) : NULL;
    return entry && entry->binary_serial == binary->serial && entry->span.bounds.start <= last
               ? entry
               : NULL;
}

static uint64_t time_of_sample(const struct span_table *table)
{
    return table->binaries->sample_time ?: sample_clock_ns();
}

/* The oldest is chosen, so that an instruction keeps its span. */
struct guessed_span *span_table_find(struct span_table *table, const struct binary *binary,
                                     uint64_t offset)
{
    uint64_t time = time_of_sample(table);
    struct span_entry *oldest = NULL, *entry;
    for (GTreeNode *node = first_near(table, binary, offset);
         (entry = entry_up_to(node, binary, offset)); node = g_tree_node_next(node)) {
        uint64_t at = offset - entry->span.bounds.start;
        if (at >= entry->span.bounds.size || !(entry->marks[at] & STRETCH_SERVES) ||
            (oldest && oldest->span.bounds.serial < entry->span.bounds.serial))
            continue;
        if (time > entry->until_ns && entry->state == SPAN_CURRENT)
            check_entry(table, entry);
        if (time >= entry->since_ns && (entry->state == SPAN_CURRENT || time <= entry->until_ns))
            oldest = entry;
    }
    check_next_watched(table, time);
    return oldest ? &oldest->span : NULL;
}

/* When the code at `offset` was last found to have been replaced; 0 if it never was. */
static uint64_t time_of_replacement(struct span_table *table, const struct binary *binary,
                                    uint64_t offset)
{
    uint64_t latest = 0;
    struct span_entry *entry;
    for (GTreeNode *node = first_near(table, binary, offset);
         (entry = entry_up_to(node, binary, offset)); node = g_tree_node_next(node)) {
        uint64_t at = offset - entry->span.bounds.start;
        if (at >= entry->span.bounds.size || !entry->marks[at])
            continue;
        check_entry(table, entry);
        if (entry->state == SPAN_REPLACED)
            latest = MAX(latest, entry->checked_ns);
    }
    return latest;
}

/* Reads the code around `ip`, whose place in it goes in `before`. Returns how much there was. */
static uint32_t read_around(struct span_table *table, struct binary *binary, uint64_t offset,
                            const struct map *map, uint64_t ip, uint8_t *bytes, uint32_t *before)
{
    *before = MIN(ip - map->start, STRETCH_REACH);
    uint32_t size = *before + MIN(map->end - ip, STRETCH_REACH);
    if (binary->kind == BINARY_JIT)
        return table->binaries->live && process_memory_read(binary->pid, ip - *before, bytes, size)
                   ? size
                   : 0;
    const struct elf_file *file = binary_file(table->binaries, binary);
    ssize_t got = file && offset >= *before ? pread(file->fd, bytes, size, offset - *before) : 0;
    return MAX(got, 0);
}

static void add_entry(struct span_table *table, struct span_entry *entry)
{
    if (table->size > SPAN_BUDGET) {
        g_tree_unref(table->entries);
        table->entries = g_tree_new_full(compare_entries, NULL, free_entry, NULL);
        g_ptr_array_set_size(table->watched, 0);
        table->size = 0;
        table->binaries->code_era++;
    }
    table->size += sizeof *entry + 2 * entry->span.bounds.size;
    g_tree_insert(table->entries, entry, entry);
    if (entry->pid)
        g_ptr_array_add(table->watched, entry);
}

struct guessed_span *span_table_add(struct span_table *table, struct binary *binary,
                                    uint64_t offset, struct process *process, const struct map *map,
                                    uint64_t ip)
{
    const struct instruction_set *set = table->binaries->search.arch->instructions;
    uint64_t since_ns = time_of_replacement(table, binary, offset), now = sample_clock_ns();
    if (!set || time_of_sample(table) < since_ns)
        return NULL;
    uint8_t bytes[2 * STRETCH_REACH];
    uint32_t before, size = read_around(table, binary, offset, map, ip, bytes, &before);
    const struct map *highest = process_map_below(process, UINT64_MAX);
    bool is_32_bit = binary->file ? binary->file->header.e_ident[EI_CLASS] == ELFCLASS32
                                  : highest && highest->end <= UINT32_MAX;
    struct stretch stretch;
    if (before >= size || !stretch_find(set, bytes, size, before, is_32_bit, &stretch))
        return NULL;

    struct span_entry *entry = g_malloc(sizeof *entry + stretch.size);
    *entry = (struct span_entry){
        {{offset - before + stretch.start, stretch.size, .serial = ++table->last_serial},
         entry->bytes,
         .is_32_bit = is_32_bit},
        binary->serial,
        binary->kind == BINARY_JIT ? binary->pid : 0,
        .since_ns = since_ns,
        .until_ns = now,
        .checked_ns = now,
        .marks = stretch.marks};
    memcpy(entry->bytes, bytes + stretch.start, stretch.size);
    add_entry(table, entry);
    return &entry->span;
}
