/* Turns a perf.data file into a recording: for `memrec --import` and for `memrep -i perf.data`. */
#pragma once

#include <sqlite3.h>

#include "record/sources/perfdata/perfdata.h"
#include "schema/format.h"

struct import_settings {
    const struct name_settings *names;
    enum sample_detail detail;
    enum late_names late_names;
};

/* Fills the empty `db`. A file that was cut short gives meta `complete` = 0 and `incomplete`. */
bool import_perfdata(struct perfdata *file, sqlite3 *db, const struct import_settings *settings,
                     GError **error);
