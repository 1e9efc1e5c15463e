/* Chooses an allocation's site among its callers. Sites are numbered from 1, for all processes. */
#pragma once

#include "record/program/channel/merger.h"
#include "record/program/heap/protocol.h"
#include "record/symbols/names/names.h"
#include "util/intern.h"

enum {
    CACHED_CALLER_BITS = 12,
};

/* What a return address stands for in one process, while its code stays as it is. */
struct caller {
    uint64_t address;
    uint32_t code_version; /* Unique among all processes. */
    uint32_t site : 31;    /* 0 if the address is in no known code. */
    uint32_t is_library : 1;
};

struct sites {
    struct names *names;
    struct interner instructions; /* Their raw_instruction ids, by site - 1. */
    struct caller cache[1 << CACHED_CALLER_BITS];
};

void sites_init(struct sites *sites, struct names *names);
void sites_deinit(struct sites *sites);

/* The site's call, in raw_instruction. */
uint32_t sites_instruction(const struct sites *sites, uint32_t site);

/* For sites_choose alone. */
struct caller sites_describe(struct sites *sites, struct process *process, uint32_t code_version,
                             uint64_t return_address);

/* The first caller outside the C++ library, else the outermost. There must be one. */
static inline uint32_t sites_choose(struct sites *sites, struct process *process,
                                    uint32_t code_version, struct memrec_channel_ *channel,
                                    const uint64_t *callers, size_t count)
{
    for (size_t at = 0;; at++) {
        uint64_t address = callers[at];
        struct caller *caller =
            &sites->cache[(address + code_version) * HEAP_HASH >> (64 - CACHED_CALLER_BITS)];
        if (G_UNLIKELY(caller->address != address || caller->code_version != code_version))
            *caller = sites_describe(sites, process, code_version, address);
        if (at + 1 == count)
            return caller->site;
        if (!caller->is_library) {
            if (!heap_has_hint(channel, address))
                __atomic_store_n(heap_hint_at(channel, address), (uint32_t)address,
                                 __ATOMIC_RELAXED);
            return caller->site;
        }
    }
}
