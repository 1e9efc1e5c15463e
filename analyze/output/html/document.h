/* Joins the files under page/ and the data into one HTML document, and saves it. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

void document_compose(GString *out, const json_t *data);

/* Refuses a path whose file must not be replaced by a page. */
bool document_check_path(const char *path, GError **error);

/* The file gets mode 0600, and appears whole or not at all. */
bool document_save(const char *path, const GString *document, GError **error);
