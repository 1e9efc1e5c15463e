/* Keeps the samples of one process and its descendants, when every process is sampled. */
#pragma once /* Private to this folder. */

#include "record/sources/plan/companion.h"

struct companion *family_filter_create(uint32_t pid);
