/* A perf.data file's tracepoint formats. The same bytes then serve as a hit of the first few. */
#include "record/pipeline/tracepoints/format.h"
#include "record/sources/perfdata/tracing_data.h"
#include "tests/fuzz/fuzz.h"

enum {
    IDS_TRIED = 10
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tracing_data *tracing = tracing_data_create(data, size);
    for (uint64_t id = 0; id < IDS_TRIED; id++) {
        struct tracepoint tracepoint = tracing_data_find(tracing, id);
        struct trace_format *format = trace_format_create(&tracepoint);
        if (!format)
            continue;
        struct sql_value values[MOST_TRACE_FIELDS];
        g_autoptr(GString) text = g_string_new(NULL);
        trace_format_decode(format, data, (uint32_t)size, values, text);
        trace_format_destroy(format);
    }
    tracing_data_destroy(tracing);
    return 0;
}
