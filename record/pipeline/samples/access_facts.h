/*
 * Stores what tells false sharing from true: how wide an access is, whether it updates what it
 * loads, and when its address was seen.
 */
#pragma once /* Private to this folder. */

#include "arch/arch.h"
#include "record/pipeline/samples/rows.h"

struct access_facts *access_facts_create(struct writer *writer, struct names *names);
void access_facts_destroy(struct access_facts *facts);

/* Call once the sample has been stored under `sample_id`. */
void access_facts_store(struct access_facts *facts, const struct arch *arch,
                        struct process *process, const struct named_sample *sample,
                        uint64_t sample_id);
