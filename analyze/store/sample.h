/* A row of raw_sample, as a scan reads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/sample_rows.h"

/* The columns of raw_sample. */
enum input {
#define STORED(constant, name) INPUT_##constant = COLUMN_##constant,
#include "schema/columns.def"
    INPUT_ID = COLUMN_ID,
    INPUTS,
};

#define INPUT_BIT(input) (1u << (input))

struct maybe {
    uint64_t value; /* 0 if not known. */
    bool known;
};

/* An input that was not read holds 1: a constant field has its one value under that id. */
struct sample {
    struct maybe inputs[INPUTS];
};
