/* Writes raw_fault: a row for each sampled start of a page fault, and its duration if it is seen.
 */
#pragma once /* Private to this folder. */

#include "record/pipeline/samples/rows.h"

struct fault_table *fault_table_create(struct writer *writer);
void fault_table_destroy(struct fault_table *table);

void fault_table_begin(struct fault_table *table, const struct named_sample *start);

/* Most ends are of other faults than the sampled starts; those are ignored. */
void fault_table_end(struct fault_table *table, const struct record *end);

bool fault_table_lacks_ends(const struct fault_table *table);
