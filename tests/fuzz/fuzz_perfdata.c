/* The perf.data parser alone. Any input either succeeds or says why it does not. */
#include "record/pipeline/tracepoints/tracer.h"
#include "record/sources/perfdata/perfdata.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *incomplete = NULL;
    struct perfdata *file = perfdata_open(fuzz_file(data, size), &error);
    struct pipeline *pipeline =
        pipeline_create(NULL, &(struct pipeline_settings){.names = &fuzz_names});
    tracer_attach(pipeline, true);
    bool imported = file && perfdata_read(file, pipeline, &incomplete, &error);
    g_assert(imported == !error);
    pipeline_destroy(pipeline);
    perfdata_close(file);
    return 0;
}
