#include "record/sources/timer/faulted.h"

/* An interrupt between the rounds of a string instruction leaves the same mark as a fault. */
bool restarts_after_fault(const struct code *code, const struct tick *tick)
{
    if (!code->set->was_interrupted || !code->set->was_interrupted(&tick->registers))
        return false;
    const struct lifted *lifted = code_lift(code, tick->ip);
    return lifted && !(lifted->access_count && lifted->accesses[0].repeated);
}

bool may_have_faulted_at(const struct code *code, uint64_t ip)
{
    const struct lifted *lifted = code_lift(code, ip);
    if (!lifted || !lifted->access_count)
        return false;
    uint64_t offset = ip - code->span.start;
    return offset < code->set->alignment ||
           !code->set->is_system_call(code->span.bytes + offset - code->set->alignment);
}
