#include "record/sources/events/generic.h"

#include <linux/perf_event.h>
#include <string.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE_CONFIG(cache, op, result) ((cache) | (op) << 8 | (result) << 16)
#define CACHE(cache, op, result)                                                               \
    PERF_TYPE_HW_CACHE, CACHE_CONFIG(PERF_COUNT_HW_CACHE_##cache, PERF_COUNT_HW_CACHE_OP_##op, \
                                     PERF_COUNT_HW_CACHE_RESULT_##result)

const struct generic_event generic_events[] = {
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS),
     "Each page fault, with its address: first touches"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN),
     "Page faults that needed no I/O, with addresses"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ),
     "Page faults that waited for I/O, with addresses"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
     "Unaligned accesses that the kernel completed"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "A thread leaves its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "A thread arrives on another CPU"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK),
     "A timer on each CPU: a plain profile, with no addresses"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "A timer on each thread's running time"},
    {"dummy", NULL, SOFTWARE(DUMMY), "Never fires"},

    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core cycles"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Completed instructions"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES),
     "Cache accesses; the level varies by processor"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses; the level varies by processor"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Completed branches"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Cycles of the bus clock"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at a constant rate"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles with nothing to issue"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles with nothing to retire"},

    {"L1-dcache-loads", NULL, CACHE(L1D, READ, ACCESS), "Loads that reach the L1 data cache"},
    {"L1-dcache-load-misses", NULL, CACHE(L1D, READ, MISS), "Loads that miss it"},
    {"L1-dcache-stores", NULL, CACHE(L1D, WRITE, ACCESS), "Stores that reach it"},
    {"L1-dcache-store-misses", NULL, CACHE(L1D, WRITE, MISS), "Stores that miss it"},
    {"L1-dcache-prefetches", NULL, CACHE(L1D, PREFETCH, ACCESS), "Prefetches into it"},
    {"L1-icache-load-misses", NULL, CACHE(L1I, READ, MISS),
     "Fetches that miss the L1 instruction cache"},
    {"LLC-loads", NULL, CACHE(LL, READ, ACCESS), "Loads that reach the last-level cache"},
    {"LLC-load-misses", NULL, CACHE(LL, READ, MISS), "Loads that miss it"},
    {"LLC-stores", NULL, CACHE(LL, WRITE, ACCESS), "Stores that reach it"},
    {"LLC-store-misses", NULL, CACHE(LL, WRITE, MISS), "Stores that miss it"},
    {"dTLB-loads", NULL, CACHE(DTLB, READ, ACCESS), "Loads that consult the data TLB"},
    {"dTLB-load-misses", NULL, CACHE(DTLB, READ, MISS), "Loads that miss it"},
    {"dTLB-store-misses", NULL, CACHE(DTLB, WRITE, MISS), "Stores that miss it"},
    {"iTLB-load-misses", NULL, CACHE(ITLB, READ, MISS), "Fetches that miss the instruction TLB"},
    {"node-loads", NULL, CACHE(NODE, READ, ACCESS), "Loads that go to memory"},
    {"node-load-misses", NULL, CACHE(NODE, READ, MISS), "Loads that go to another node's memory"},
    {0},
};

/* Each list is indexed by the kernel's number, and gives spellings with the longest first. */
static const char *const cache_names[] = {
    [PERF_COUNT_HW_CACHE_L1D] = "L1-dcache L1-data l1-d l1d",
    [PERF_COUNT_HW_CACHE_L1I] = "L1-instruction L1-icache l1-i l1i",
    [PERF_COUNT_HW_CACHE_LL] = "LLC L2",
    [PERF_COUNT_HW_CACHE_DTLB] = "Data-TLB d-tlb dTLB",
    [PERF_COUNT_HW_CACHE_ITLB] = "Instruction-TLB i-tlb iTLB",
    [PERF_COUNT_HW_CACHE_BPU] = "branch bpu btb bpc",
    [PERF_COUNT_HW_CACHE_NODE] = "node",
    NULL,
};
static const char *const op_names[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = "loads load read",
    [PERF_COUNT_HW_CACHE_OP_WRITE] = "stores store write",
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = "speculative-read speculative-load prefetches prefetch",
    NULL,
};
static const char *const result_names[] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "Reference access refs ops",
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
    NULL,
};

/* Steps over one part of a cache event's name and the dash after it, if it is one of `names`. */
static bool take_part(const char **at, const char *const *names, unsigned *number)
{
    for (unsigned index = 0; names[index]; index++) {
        for (const char *word = names[index]; *word; word += *word == ' ') {
            size_t length = strcspn(word, " ");
            if (!g_ascii_strncasecmp(*at, word, length) && strchr("-", (*at)[length])) {
                *at += length + ((*at)[length] == '-');
                *number = index;
                return true;
            }
            word += length;
        }
    }
    return false;
}

static bool find_cache_event(const char *name, struct generic_event *found)
{
    unsigned cache = 0, op = PERF_COUNT_HW_CACHE_OP_READ;
    unsigned result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;

    if (!take_part(&name, cache_names, &cache))
        return false;
    bool has_op = take_part(&name, op_names, &op);
    if (take_part(&name, result_names, &result) && !has_op)
        take_part(&name, op_names, &op);
    *found = (struct generic_event){.type = PERF_TYPE_HW_CACHE,
                                    .config = CACHE_CONFIG(cache, op, result)};
    return !*name;
}

bool generic_event_find(const char *name, struct generic_event *found)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (!g_ascii_strcasecmp(name, event->name) ||
            (event->alias && !g_ascii_strcasecmp(name, event->alias))) {
            *found = *event;
            return true;
        }
    }
    return find_cache_event(name, found);
}

const struct memory_alias memory_aliases[] = {
    {"ldlat-loads", OP_LOAD, "The same as -t load"},
    {"ldlat-stores", OP_STORE, "The same as -t store"},
    {"mem-ldst", OP_LOAD | OP_STORE, "The same as -t load,store"},
    {"spe-load", OP_LOAD, "The same as -t load"},
    {"spe-store", OP_STORE, "The same as -t store"},
    {"spe-ldst", OP_LOAD | OP_STORE, "The same as -t load,store"},
    {0},
};

unsigned memory_alias_ops(const char *name)
{
    const struct memory_alias *alias = memory_aliases;
    while (alias->name && g_ascii_strcasecmp(name, alias->name) != 0)
        alias++;
    return alias->ops;
}
