/* The events that perf names alike on every processor: hardware, cache and software ones. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/sample.h"

struct generic_event {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
};

/* Ends with a NULL name. Of the cache events it lists the usual ones. */
extern const struct generic_event generic_events[];

/* Takes any letter case, and every spelling of a cache event. Sets type and config alone. */
bool generic_event_find(const char *name, struct generic_event *found);

/* perf mem's names, which stand for memrec's own choice of events. */
struct memory_alias {
    const char *name;
    unsigned ops; /* A mask of enum access_op. */
    const char *description;
};

/* Ends with a NULL name. */
extern const struct memory_alias memory_aliases[];

/* 0 if it is none of them. */
unsigned memory_alias_ops(const char *name);
