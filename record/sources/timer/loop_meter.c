#include "record/sources/timer/loop_meter.h"

#include "arch/conventions.h"
#include "record/sources/timer/stack.h"

enum {
    COUNTED_INSTRUCTIONS = 4096,
    REMEMBERED_THREADS = 256,
    FIRST_MEASURED_TICK = 3,
    RAREST_ONE_IN = 64,
    MOST_ROUNDS = 200,
    MOST_INSTRUCTIONS = 1000,
    /* A step is constant if three visits show it twice. */
    VISITS = 3,
};

struct last_tick {
    uint32_t tid;
    uint64_t ip;
    struct register_set registers;
    uint64_t values[64];
};

/* Both tables forget an entry when another needs its place, which only costs a measurement. */
struct loop_meter {
    struct {
        uint64_t ip;
        uint32_t ticks;
    } instructions[COUNTED_INSTRUCTIONS];
    struct last_tick threads[REMEMBERED_THREADS];
};

/* The machine as the access is about to run. */
struct loop_visit {
    uint64_t registers[GENERAL_REGISTER_LIMIT];
    uint64_t known;
    uint64_t address;
    bool has_address;
};

struct loop_run {
    struct loop_visit visits[VISITS];
    unsigned visit_count;
    uint64_t written_once; /* The registers that one instruction of a round writes. */
    bool data_decides_exit;
};

struct loop_meter *loop_meter_create(void)
{
    return g_new0(struct loop_meter, 1);
}

void loop_meter_destroy(struct loop_meter *meter)
{
    g_free(meter);
}

void loop_meter_remember(struct loop_meter *meter, const struct tick *tick, uint32_t tid)
{
    struct last_tick *last = &meter->threads[tid % REMEMBERED_THREADS];
    last->tid = tid;
    last->ip = tick->ip;
    last->registers = tick->registers;
    last->registers.values = last->values;
    for (int at = 0; at < __builtin_popcountll(tick->registers.mask); at++)
        last->values[at] = tick->registers.values[at];
}

static bool is_due(struct loop_meter *meter, uint64_t ip)
{
    size_t place = (ip ^ ip >> 12) % COUNTED_INSTRUCTIONS;
    uint32_t *ticks = &meter->instructions[place].ticks;
    *ticks = meter->instructions[place].ip == ip ? *ticks + 1 : 1;
    meter->instructions[place].ip = ip;
    uint32_t one_in = MIN(1u << g_bit_storage(*ticks) >> 5, RAREST_ONE_IN) ?: 1;
    return *ticks >= FIRST_MEASURED_TICK && *ticks % one_in == 0;
}

static void note_visit(struct loop_run *run, const struct lifted_access *access,
                       const struct uop_machine *machine)
{
    if (run->visit_count < VISITS) {
        struct loop_visit *visit = &run->visits[run->visit_count];
        memcpy(visit->registers, machine->registers, sizeof(visit->registers));
        visit->known = machine->known;
        visit->has_address = lifted_access_address(access, machine, &visit->address);
    }
    run->visit_count++;
}

/* Where data decides a branch, the run takes the way that stays in the loop. */
static void run_loop(const struct code *code, const struct tick *tick, const struct loop *loop,
                     const struct attribution *found, struct uop_machine *machine,
                     struct loop_run *run)
{
    struct known_stack stack;
    known_stack_load(&stack, code, tick, machine);
    const struct uop_memory memory = {.read = known_stack_read, .context = &stack};
    uint64_t written = 0, written_again = 0;

    for (unsigned at = 0; at < MOST_INSTRUCTIONS && run->visit_count < MOST_ROUNDS; at++) {
        if (!loop_contains(loop, machine->ip) ||
            (run->data_decides_exit && run->visit_count >= VISITS))
            break;
        const struct lifted *lifted = code_lift(code, machine->ip);
        if (machine->ip == found->ip)
            note_visit(run, &found->access, machine);
        if (!lifted || lifted->flow > FLOW_JUMP) {
            run->data_decides_exit = true;
            break;
        }
        if (run->visit_count == 1) {
            written_again |= written & lifted_written_registers(lifted);
            written |= lifted_written_registers(lifted);
        }
        if (lifted_run(lifted, machine, &memory))
            continue;
        uint64_t only_way = loop_way_round(loop, lifted);
        run->data_decides_exit |= only_way || lifted->flow != FLOW_BRANCH;
        if (lifted->flow != FLOW_BRANCH)
            break;
        machine->ip = only_way ?: lifted->address + lifted->length;
    }
    run->written_once = written & ~written_again;
}

static int64_t constant_step(uint64_t first, uint64_t second, uint64_t third)
{
    return second - first == third - second ? (int64_t)(second - first) : 0;
}

/* Of several counters, one that an outer loop carries on has gone furthest. */
static int64_t count_rounds(const struct code *code, const struct tick *tick,
                            const struct last_tick *last, const struct loop_run *run,
                            struct uop_machine *machine)
{
    const struct loop_visit *visits = run->visits;
    uint64_t before[GENERAL_REGISTER_LIMIT];
    uop_reset(machine, last->ip);
    code->set->load_registers(&last->registers, machine);
    memcpy(before, machine->registers, sizeof(before));
    tick_load(tick, code->set, machine);

    uint64_t counters =
        run->written_once & machine->known & visits[0].known & visits[1].known & visits[2].known;
    int64_t most = 0;
    for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++) {
        int64_t step = constant_step(visits[0].registers[reg], visits[1].registers[reg],
                                     visits[2].registers[reg]);
        int64_t progress = (int64_t)(machine->registers[reg] - before[reg]);
        if (!(counters & UOP_BIT(reg)) || !step || step != (int32_t)step || progress == INT64_MIN)
            continue;
        if (!most || progress / step > most)
            most = progress / step;
    }
    return most;
}

bool loop_meter_measure(struct loop_meter *meter, const struct code *code, const struct tick *tick,
                        uint32_t tid, const struct attribution *found, struct uop_machine *machine,
                        struct loop_measurement *result)
{
    struct loop loop;
    if (!is_due(meter, found->ip) || !code_find_loop(code, found->ip, &loop))
        return false;
    struct loop_run run = {0};
    run_loop(code, tick, &loop, found, machine, &run);
    *result = (struct loop_measurement){
        .rounds_left = run.data_decides_exit ? 0 : run.visit_count + 1,
        .goes_on = loop_contains(&loop, machine->ip),
    };
    if (run.visit_count < VISITS)
        return result->rounds_left;

    const struct loop_visit *visits = run.visits;
    if (visits[0].has_address && visits[1].has_address && visits[2].has_address)
        result->stride = constant_step(visits[0].address, visits[1].address, visits[2].address);
    const struct last_tick *last = &meter->threads[tid % REMEMBERED_THREADS];
    if (last->tid == tid && loop_contains(&loop, last->ip))
        result->rounds = count_rounds(code, tick, last, &run, machine);
    return result->stride || result->rounds || result->rounds_left;
}
