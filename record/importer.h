/*
 * The importer as a module, which memrep loads when an input is no recording. To load the libraries
 * behind it would take a tenth of a small report's time.
 */
#pragma once

#include "record/run/import/import.h"

#define IMPORTER_LIBRARY "libmemrep-import.so"

struct importer {
    typeof(perfdata_recognise) *recognise;
    typeof(perfdata_open) *open;
    typeof(import_perfdata) *import;
    typeof(perfdata_close) *close;
};

/* The module's one symbol. */
extern const struct importer memrep_importer;
