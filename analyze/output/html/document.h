/* Joins the files under page/ and the data into one HTML document. */
#pragma once

#include <jansson.h>

#include "analyze/output/saved_file.h"

extern const struct file_kind document_kind;

void document_compose(GString *out, const json_t *data);
