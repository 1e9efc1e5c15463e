/* What a JIT compiler says of a function that it has made. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The source line of the code from this offset in the function on. */
struct jit_line {
    uint32_t offset;
    int32_t line;
    const char *file; /* Interned. */
};

struct jit_function {
    uint64_t start;
    uint64_t size;
    uint32_t serial;   /* Tells apart functions that had one address; from 1. */
    bool is_successor; /* A function of another name was in its place before. */
    /* It took its place between these times. */
    uint64_t earliest_ns;
    uint64_t latest_ns;
    uint64_t moved_from;    /* If not 0, it stands for the function there, and has no name yet. */
    uint64_t code_position; /* Of its bytes in a jitdump file; 0 if there are none. */
    GArray *lines;          /* struct jit_line, in order; NULL if there are none. */
    char *name;
};

static inline void jit_function_destroy(void *data)
{
    struct jit_function *function = data;
    g_clear_pointer(&function->lines, g_array_unref);
    g_free(function->name);
    g_free(function);
}

static inline bool jit_bounds_are_valid(uint64_t start, uint64_t size)
{
    return size && size <= UINT32_MAX && start <= INT64_MAX;
}
