/* A whole import: what processes, names and the writer make of a hostile file's records. */
#include "record/run/import/import.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    struct perfdata *file = perfdata_open(fuzz_file(data, size), &error);
    if (!file)
        return 0;
    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    bool imported = import_perfdata(
        file, db, &(struct import_settings){.names = &fuzz_names, .late_names = LATE_CODE}, &error);
    g_assert(imported == !error);
    /* Only the input may be at fault: never a statement of ours. */
    g_assert(imported || strstr(error->message, "/proc/self/fd/"));
    sqlite3_close(db);
    perfdata_close(file);
    return 0;
}
