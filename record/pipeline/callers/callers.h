/* Gives each sample that has a call chain the id of its path of callers. */
#pragma once

#include "record/pipeline/samples/pipeline.h"

void callers_attach(struct pipeline *pipeline);
