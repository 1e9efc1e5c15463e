#include "record/symbols/stacks/skid.h"

#include <string.h>

#include "util/intern.h"

enum {
    SEARCH_WORDS = 3,
    INDIRECT = INT32_MIN,
    MOST_RETURNS = 4,
    MOST_SEARCHES = 1 << 16,
    /* The interrupt comes within a few hundred instructions, so few frames can have changed. */
    DEEPEST_SEARCH = 16,
    /* On x86, the only architecture whose hardware samples come with another moment's stack. */
    DIRECT_CALL_BYTES = 5,
    RETURN_ADDRESS_BYTES = 8,
};

/* The last call that a function made before it reached some address, as far as its code shows. */
struct last_call {
    uint32_t call_end; /* The offset after the call that it made last; 0 if there is none. */
    int32_t callee;    /* From the function's start; INDIRECT if the code does not say. */
    bool jumps_out;    /* It has a tail call, or is a stub. */
};

struct skid {
    struct names *names;
    struct interner keys;
    GArray *searches; /* struct last_call, by index in `keys`. */
};

struct skid *skid_create(struct names *names)
{
    struct skid *skid = g_new0(struct skid, 1);
    skid->names = names;
    interner_init(&skid->keys, SEARCH_WORDS);
    skid->searches = g_array_new(false, false, sizeof(struct last_call));
    return skid;
}

void skid_destroy(struct skid *skid)
{
    interner_deinit(&skid->keys);
    g_array_unref(skid->searches);
    g_free(skid);
}

static bool find_function(const struct skid *skid, const struct skid_scope *scope, uint64_t address,
                          struct code_span *function)
{
    return names_find_function(skid->names, scope->process, scope->mode, address, function);
}

static bool contains(const struct code_span *function, uint64_t address)
{
    return address - function->start < function->size;
}

static bool lift_at(const struct skid_scope *scope, const struct code_span *function,
                    uint64_t address, struct lifted *lifted)
{
    uint64_t offset = address - function->start;
    return scope->set && function->bytes && contains(function, address) &&
           scope->set->lift(function->bytes + offset, function->size - offset, address, false,
                            lifted);
}

/* The call made last is the nearest above `place`, or else the last in a loop around it. */
static struct last_call scan(const struct skid_scope *scope, const struct code_span *function,
                             uint64_t place)
{
    struct last_call found = {0}, later = {0};
    struct lifted lifted;
    bool jumps_out = false;
    uint64_t at = function->start;
    for (; lift_at(scope, function, at, &lifted); at += lifted.length) {
        bool jumps = lifted.flow == FLOW_JUMP || lifted.flow == FLOW_BRANCH;
        if (lifted.flow == FLOW_CALL)
            *(at + lifted.length <= place ? &found : &later) = (struct last_call){
                (uint32_t)(at + lifted.length - function->start),
                .callee = lifted.target ? (int32_t)(lifted.target - function->start) : INDIRECT};
        else if (jumps && !contains(function, lifted.target))
            jumps_out = true;
        else if (jumps && lifted.target <= place && !found.call_end)
            found = later;
    }
    found.jumps_out = jumps_out || contains(function, at); /* Or the rest could not be read. */
    return found;
}

static struct last_call search(struct skid *skid, const struct skid_scope *scope,
                               const struct code_span *function, uint64_t place)
{
    if (skid->searches->len >= MOST_SEARCHES) {
        interner_clear(&skid->keys);
        g_array_set_size(skid->searches, 0);
    }
    const uint64_t key[SEARCH_WORDS] = {names_code_era(skid->names), (uintptr_t)function->bytes,
                                        place - function->start};
    bool added;
    uint32_t index = interner_add(&skid->keys, key, SEARCH_WORDS, &added);
    if (added) {
        struct last_call found = scan(scope, function, place);
        g_array_append_val(skid->searches, found);
    }
    return g_array_index(skid->searches, struct last_call, index);
}

static void drop_frames(struct frame_list *frames, unsigned count)
{
    frames->length -= count;
    memmove(frames->addresses, frames->addresses + count, frames->length * sizeof(uint64_t));
}

/*
 * Follows the call that was made last before `place`, then that callee's last, and so on. If that
 * leads to `sampled`, it returns the number of `calls`: their last bytes, the outermost first.
 */
static unsigned retrace_calls(struct skid *skid, const struct skid_scope *scope, uint64_t place,
                              uint64_t sampled, uint64_t calls[MOST_RETURNS])
{
    struct code_span function;
    for (unsigned count = 0;
         count < MOST_RETURNS && find_function(skid, scope, place, &function);) {
        struct last_call last =
            search(skid, scope, &function, count ? function.start + function.size : place);
        if (!last.call_end || last.callee == INDIRECT)
            break;
        calls[count++] = function.start + last.call_end - 1;
        place = function.start + (uint64_t)(int64_t)last.callee;
        if (place == sampled)
            return count;
    }
    return 0;
}

/* Puts the calls in the place of the frames up to and including `last`. */
static void replace_frames(struct frame_list *frames, unsigned last, const uint64_t *calls,
                           unsigned count)
{
    drop_frames(frames, last + 1);
    frames->length = MIN(frames->length, FRAME_LIST_ROOM - count);
    memmove(frames->addresses + count, frames->addresses, frames->length * sizeof(uint64_t));
    for (unsigned at = 0; at < count; at++)
        frames->addresses[at] = calls[count - 1 - at];
    frames->length += count;
}

void skid_keep_callers(struct skid *skid, const struct skid_scope *scope, uint64_t ip,
                       struct frame_list *frames)
{
    unsigned depth = MIN(frames->length, DEEPEST_SEARCH);
    struct code_span sampled;
    if (!find_function(skid, scope, ip, &sampled)) {
        /*
         * The sampled function has no known bounds. If the later frame has some, it is another
         * function.
         */
        bool has_moved = depth && find_function(skid, scope, frames->addresses[0], &sampled);
        drop_frames(frames, has_moved || !depth ? frames->length : 1);
        return;
    }
    for (unsigned at = 0; at < depth; at++) {
        if (contains(&sampled, frames->addresses[at])) {
            drop_frames(frames, at + 1);
            return;
        }
    }
    for (unsigned at = 0; at < depth; at++) {
        uint64_t calls[MOST_RETURNS];
        unsigned count = retrace_calls(skid, scope, frames->addresses[at], sampled.start, calls);
        if (count) {
            replace_frames(frames, at, calls, count);
            return;
        }
    }
    frames->length = 0;
}

bool skid_may_have_called(struct skid *skid, const struct skid_scope *scope, uint64_t caller,
                          uint64_t ip)
{
    struct code_span function, callee;
    struct lifted call;
    if (!find_function(skid, scope, caller, &function) ||
        !lift_at(scope, &function, caller + 1 - DIRECT_CALL_BYTES, &call) ||
        call.flow != FLOW_CALL || call.length != DIRECT_CALL_BYTES || !call.target ||
        !find_function(skid, scope, call.target, &callee))
        return true;
    return contains(&callee, ip) || search(skid, scope, &callee, callee.start).jumps_out;
}

bool skid_step_over(struct skid *skid, const struct skid_scope *scope, struct unwinding *unwinding)
{
    struct stack_frame *frame = &unwinding->frame;
    struct code_span function;
    struct lifted lifted;
    if (!find_function(skid, scope, frame->ip, &function) ||
        !lift_at(scope, &function, frame->ip, &lifted))
        return true;
    if (lifted.flow == FLOW_RETURN)
        return false;
    if (lifted.flow == FLOW_CALL)
        frame->sp += RETURN_ADDRESS_BYTES;
    else if (lifted.flow == FLOW_NEXT && contains(&function, frame->ip + lifted.length))
        frame->ip += lifted.length;
    return true;
}
