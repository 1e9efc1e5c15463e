// Delivers events to the actors that they name. An actor's state chooses the handler.
#include <vector>

#include "common.h"

struct Event {
    uint32_t actor, payload;
};

static uint64_t handled[4];

template <int STATE> NOINLINE static uint32_t handle(uint32_t payload)
{
    handled[STATE] += payload;
    return payload >> (8 + STATE);
}

static uint32_t (*const HANDLERS[])(uint32_t) = {handle<0>, handle<1>, handle<2>, handle<3>};

NOINLINE static void deliver(const std::vector<Event> &events, std::vector<uint32_t> &states)
{
    for (size_t i = 0; i < events.size(); i++) {
#ifdef FIXED
        if (i + 12 < events.size())
            __builtin_prefetch(&states[events[i + 12].actor]);
#endif
        uint32_t &state = states[events[i].actor];
        state += HANDLERS[state % 4](events[i].payload);
    }
}

int main()
{
    std::vector<uint32_t> states(1 << 25);
    std::vector<Event> events(1 << 20);
    uint64_t seed = 1;
    for (Event &event : events) {
        event = {uint32_t(next_random(&seed) % states.size()), next_random(&seed)};
        states[event.actor] = next_random(&seed) >> 8;
    }
    for (int round = 0; round < 18; round++)
        deliver(events, states);
    printf("%lu\n", handled[0]);
}
