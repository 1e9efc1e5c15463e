/* Decodes the kernel's perf_mem_data_src word into the words that perf 6.12 prints. */
#pragma once

#include <stdint.h>

#include "schema/sample.h"

/* Each is NULL where the word says nothing, and reports print N/A. */
struct data_source_text {
    char *mem;
    char *snoop;
    char *tlb;
    char *locked;
    char *blocked;
};

/* Describes `has`, `data_src`, `lock` and `inferred_level`, and looks at nothing else. */
void data_source_text_init(struct data_source_text *text, const struct measurement *measurement);
void data_source_text_deinit(struct data_source_text *text);
