/*
 * Fills raw_registers, adding a column for each register that an event stores. User registers take
 * the plain names, unless interrupt registers are stored too: then they are user_ax, user_r3...
 */
#pragma once /* Private to this folder. */

#include "record/pipeline/samples/pipeline.h"

struct register_table *register_table_create(struct writer *writer);
void register_table_destroy(struct register_table *table);

/* Call it for every event, in the order of their ids. */
void register_table_add_event(struct register_table *table, const struct event_spec *spec);

void register_table_store(struct register_table *table, const struct arch *arch,
                          const struct record *record, uint64_t sample_id);
