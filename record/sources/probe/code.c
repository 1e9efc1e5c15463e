#include "record/sources/probe/code.h"

#include <glib.h>
#include <string.h>

#include "arch/x86_64/lift.h"
#include "record/sources/probe/clock_calls.h"

enum {
    MOST_PENDING = 512,
};

/* One request's search, breadth first. */
struct lifting_search {
    struct published_code *code;
    uint64_t layout;
    code_reader *read;
    void *context;
    uint64_t pending[MOST_PENDING];
    unsigned pending_count;
};

static void visit_later(struct lifting_search *walk, uint64_t address)
{
    if (address && walk->pending_count < MOST_PENDING)
        walk->pending[walk->pending_count++] = address;
}

/* The entry that an address has, or that it should take. */
static uint32_t *entry_for(const struct lifting_search *walk, uint64_t address)
{
    uint32_t *entries = walk->code->buckets[probe_bucket_of(walk->layout, address)].entries;
    for (unsigned i = 0; i < PROBE_BUCKET_ENTRIES; i++) {
        if (!entries[i] || PROBE_ENTRY_CHECK(entries[i]) == probe_check_of(walk->layout, address))
            return &entries[i];
    }
    return &entries[walk->code->serial % PROBE_BUCKET_ENTRIES];
}

static bool is_published(const struct lifting_search *walk, uint64_t address)
{
    uint32_t entry = *entry_for(walk, address);
    if (PROBE_ENTRY_CHECK(entry) != probe_check_of(walk->layout, address))
        return false;
    const struct probe_block *block = &walk->code->blocks[PROBE_ENTRY_BLOCK(entry)];
    uint8_t now[PROBE_BLOCK_BYTES];
    return block->address + (block->uops[PROBE_ENTRY_UOP(entry)].tag & TAG_OFFSET) == address &&
           walk->read(walk->context, block->address, now, block->length) == block->length &&
           !memcmp(now, block->bytes, block->length);
}

/* Where a jump or call goes, if that is in the code or in a fixed place, as it is for a library. */
static uint64_t likely_target(const struct lifting_search *walk, const struct lifted *lifted)
{
    const struct lifted_access *slot = &lifted->accesses[0];
    uint64_t target = 0;
    if ((lifted->flow == FLOW_JUMP || lifted->flow == FLOW_CALL) && lifted->access_count &&
        slot->base == UOP_ZERO && slot->index == UOP_ZERO && slot->segment == UOP_ZERO &&
        walk->read(walk->context, slot->displacement, &target, sizeof target) == sizeof target)
        return target;
    return lifted->target;
}

static void append(struct probe_block *block, unsigned *count, const struct lifted *lifted,
                   const uint8_t *bytes)
{
    bool is_syscall = lifted->length == 2 && !memcmp(bytes, "\x0f\x05", 2);
    /* A repeated instruction makes many loads, of which the first is no fair sample. */
    bool timed =
        lifted->access_count && lifted->accesses[0].op == OP_LOAD && !lifted->accesses[0].repeated;
    for (unsigned i = 0; i < lifted->uop_count; i++) {
        struct uop *op = &block->uops[(*count)++];
        *op = lifted->uops[i];
        op->tag = block->length | lifted->length << TAG_LENGTH_SHIFT | !i << TAG_FIRST_SHIFT |
                  (lifted->fences ? TAG_FENCE : 0) | (is_syscall ? TAG_SYSTEM_CALL : 0);
        if (timed && op->code == UOP_LOAD) {
            op->tag |= TAG_TIMED;
            timed = false;
        }
        if (lifted->prefetches && op->code == UOP_LOAD)
            op->tag |= TAG_PREFETCH;
        if (lifted->compares_floats && i + 1 == lifted->uop_count)
            op->tag |= TAG_FLOAT_FLAGS;
    }
    block->length += lifted->length;
}

static bool lift_next(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted)
{
    return clock_call_lift(code, size, address, lifted) ||
           x86_lift(code, size, address, false, lifted);
}

/* Returns the number of micro-ops; 0 if the code cannot be read or decoded. */
static unsigned lift_block(struct lifting_search *walk, struct probe_block *block)
{
    uint8_t bytes[PROBE_BLOCK_BYTES];
    size_t size = walk->read(walk->context, block->address, bytes, sizeof bytes);
    unsigned count = 0;
    bool goes_on = true;
    struct lifted lifted;
    while (goes_on && !(count && is_published(walk, block->address + block->length)) &&
           lift_next(bytes + block->length, size - block->length, block->address + block->length,
                     &lifted)) {
        if (!lifted.uop_count) /* A tick may land on it, and it takes a place in the window. */
            lifted_emit(&lifted, UOP_ADDRESS, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, 0);
        if (count + lifted.uop_count >= PROBE_BLOCK_UOPS)
            break;
        append(block, &count, &lifted, bytes + block->length);
        visit_later(walk, likely_target(walk, &lifted));
        goes_on = lifted.flow == FLOW_NEXT || lifted.flow == FLOW_BRANCH;
        if (lifted.flow == FLOW_CALL || lifted.flow == FLOW_SYSTEM_CALL)
            visit_later(walk, block->address + block->length);
    }
    memcpy(block->bytes, bytes, block->length);
    if (count && goes_on) {
        uint64_t next = block->address + block->length;
        block->uops[count] = (struct uop){.code = UOP_JUMP, .a = UOP_ZERO, .imm = next};
        visit_later(walk, next);
    }
    return count;
}

static bool publish_block(struct lifting_search *walk, uint64_t address)
{
    struct published_code *code = walk->code;
    struct probe_block block = {.address = address, .serial = code->serial + 1};
    unsigned count = lift_block(walk, &block), number = code->serial % PROBE_BLOCKS;
    if (!count)
        return false;
    /* When the blocks run out, all are dropped, and run-aheads that are under way are void. */
    if (!number && code->serial) {
        memset(code->buckets, 0, PROBE_BUCKETS * sizeof *code->buckets);
        __atomic_fetch_add(code->epoch, 1, __ATOMIC_SEQ_CST);
    }
    code->blocks[number] = block;
    code->serial++;
    for (unsigned i = 0; i < count; i++) {
        uint64_t instruction = address + (block.uops[i].tag & TAG_OFFSET);
        if (block.uops[i].tag >> TAG_FIRST_SHIFT)
            __atomic_store_n(entry_for(walk, instruction),
                             PROBE_ENTRY(probe_check_of(walk->layout, instruction), number, i),
                             __ATOMIC_RELEASE);
    }
    return true;
}

bool published_code_add(struct published_code *code, uint64_t layout, uint64_t address,
                        unsigned most_blocks, code_reader *read, void *context)
{
    struct lifting_search walk = {code, layout, read, context, {address}, 1};
    unsigned published = 0;
    bool is_new = false;
    for (unsigned at = 0; at < walk.pending_count && published < most_blocks; at++) {
        if (is_published(&walk, walk.pending[at]))
            continue;
        is_new |= at == 0;
        published += publish_block(&walk, walk.pending[at]);
    }
    return is_new;
}
