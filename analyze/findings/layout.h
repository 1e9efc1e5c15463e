/* The rule for a struct whose hot fields are spread over more cache lines than they need. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/type_layout.h"

/* `rows` are one type's. Returns the finding that it appended, or NULL. */
struct finding *find_scattered_fields(const struct layout_row *rows, size_t count,
                                      uint64_t line_size, GPtrArray *findings);
