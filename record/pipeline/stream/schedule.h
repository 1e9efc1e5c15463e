/*
 * Which thread ran on each CPU, and which process each thread is of. It completes the samples that
 * hardware writes without the kernel's help, as Arm SPE does. Those may come well after their
 * time, so each CPU's recent switches are kept, not only its last.
 */
#pragma once /* Private to this folder. */

#include "record/base/records/record.h"

struct schedule *schedule_create(void);
void schedule_destroy(struct schedule *schedule);

/* Learns from a record that is no sample. */
void schedule_observe(struct schedule *schedule, const struct record *record);

/* Gives a sample without a pid its pid and, if it has none, its tid, where they are known. */
void schedule_complete(const struct schedule *schedule, struct record *sample);
