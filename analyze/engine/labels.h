/* How keys are written. Each comment lists the parts that the function takes. */
#pragma once

#include "analyze/engine/keys.h"

struct cell label_plain(struct datum datum);

key_formatter label_object;        /* name */
key_formatter label_hex;           /* number */
key_formatter label_cpu;           /* number */
key_formatter label_seconds;       /* nanoseconds */
key_formatter label_page_size;     /* bytes */
key_formatter label_thread;        /* tid, comm */
key_formatter label_symbol;        /* name, offset if there is no name, mode */
key_formatter label_symbol_offset; /* name, offset in the symbol or else in the binary, mode */
key_formatter label_code_address;  /* address, name, mode */
key_formatter label_data_address;  /* address, space, variable, offset in it */
key_formatter label_cache_line;    /* as label_data_address */
key_formatter label_phys_address;  /* address, space */
key_formatter label_type;          /* name */
key_formatter label_type_offset;   /* name, offset, field */
key_formatter label_type_line;     /* name, number of the cache line */
