#include "record/run/recorder/machine.h"

#include <sys/utsname.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/system.h"
#include "record/pipeline/samples/memory_nodes.h"
#include "util/numbers.h"
#include "util/text.h"

static struct sql_value cpu_number(uint32_t cpu, const char *file)
{
    g_autofree char *text =
        text_read_file("%s/sys/devices/system/cpu/cpu%u/%s", kernel_root(), cpu, file);
    guint64 number = 0;
    bool known = text && g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &number, NULL);
    return sql_int_if(known, number);
}

static struct sql_value cpu_node(uint32_t cpu)
{
    g_autofree char *folder =
        g_strdup_printf("%s/sys/devices/system/cpu/cpu%u", kernel_root(), cpu);
    g_autoptr(GArray) nodes = numbers_append_entries(numbers_new(), folder, "node");
    return sql_int_if(nodes->len, nodes->len ? numbers_at(nodes, 0) : 0);
}

static char *read_pmu_model(const char *pmu)
{
    return text_read_file("%s/sys/bus/event_source/devices/%s/caps/pmu_name", kernel_root(), pmu);
}

void machine_describe_memory(struct pipeline *pipeline)
{
    g_autofree char *system = g_strconcat(kernel_root(), "/sys/devices/system", NULL);
    g_autofree char *size = text_read_file("%s/memory/block_size_bytes", system);
    g_autofree char *all = g_strconcat(system, "/node", NULL);
    g_autoptr(GArray) nodes = numbers_append_entries(numbers_new(), all, "node");
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct memory_run));
    for (guint at = 0; at < nodes->len; at++) {
        g_autofree char *folder = g_strdup_printf("%s/node%u", all, numbers_at(nodes, at));
        g_autoptr(GArray) blocks = numbers_append_entries(numbers_new(), folder, "memory");
        for (guint block = 0; block < blocks->len; block++)
            memory_nodes_add(runs, numbers_at(blocks, block), numbers_at(nodes, at));
    }
    memory_nodes_write(runs, g_ascii_strtoull(size ?: "0", NULL, 16), pipeline_writer(pipeline));
}

void machine_describe_cpu(struct pipeline *pipeline, uint32_t cpu)
{
    WRITER_RUN(pipeline_writer(pipeline), "REPLACE INTO raw_cpu VALUES (?, ?, ?, ?)", sql_int(cpu),
               cpu_number(cpu, "topology/core_id"), cpu_number(cpu, "topology/physical_package_id"),
               cpu_node(cpu));
}

void machine_describe(struct pipeline *pipeline, const GArray *cpus)
{
    struct writer *writer = pipeline_writer(pipeline);
    struct utsname system;
    uname(&system);
    g_autofree char *model = cpuinfo_value("model name") ?: cpuinfo_value("cpu");
    g_autofree char *pmu_model = read_pmu_model("cpu") ?: read_pmu_model("cpu_core");

    pipeline_set_arch(pipeline, kernel_arch()->name);
    writer_set_meta(writer, "hostname", sql_text(system.nodename));
    writer_set_meta(writer, "kernel", sql_text(system.release));
    writer_set_meta(writer, "cpu_model", sql_text(model));
    writer_set_meta(writer, "pmu_model", sql_text(pmu_model));
    writer_set_meta(writer, "cache_line_size",
                    cpu_number(numbers_at(cpus, 0), "cache/index0/coherency_line_size"));
    for (guint at = 0; at < cpus->len; at++)
        machine_describe_cpu(pipeline, numbers_at(cpus, at));
}
