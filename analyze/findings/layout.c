#include "analyze/findings/layout.h"

#include <inttypes.h>

enum {
    NOTED_FAULT_PERCENT = 5
};

static void note_page_faults(const struct layout_row *row, GPtrArray *findings)
{
    struct finding *finding = finding_add(
        findings, SEVERITY_INFO, "page faults",
        "%s: %.0f%% of its cost is page faults%s at %s, which make no field hot", row->type->name,
        row->fault_share, row->faults_are_inferred ? " (inferred)" : "", row->name ?: "its value");
    finding->subject.data = g_strdup(row->type->name);
    finding_add_evidence(finding, "type_cost_percent", row->fault_share);
}

struct finding *find_scattered_fields(const struct layout_row *rows, size_t count,
                                      uint64_t line_size, GPtrArray *findings)
{
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t bytes = 0, lines = 0, next_line = 0;
    double share = 0;
    for (const struct layout_row *row = rows; row < rows + count; row++) {
        if (row->fault_share >= NOTED_FAULT_PERCENT)
            note_page_faults(row, findings);
        if (!row->is_hot || !row->size || !row->name)
            continue;
        uint64_t first = MAX(row->offset / line_size, next_line);
        next_line = (row->offset + row->size - 1) / line_size + 1;
        lines += next_line - first;
        bytes += row->size;
        share += row->share;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", row->name);
    }
    uint64_t fewest = (bytes + line_size - 1) / line_size;
    /* A saving of under a tenth is no finding: aligning any large array may save one line. */
    if (fewest >= lines - lines / 10)
        return NULL;
    struct finding *finding =
        finding_add(findings, SEVERITY_IMPORTANT, "scattered fields", "%s", "");
    finding_mention(finding, rows->type->name, NULL, 0);
    g_string_append_printf(finding->statement,
                           ": the hot fields (%s) have %.0f%% of its cost and lie in %" PRIu64
                           " cache lines; together their %" PRIu64 " bytes would fit in %" PRIu64,
                           names->str, share, lines, bytes, fewest);
    finding->fix = "split";
    finding->subject.data = g_strdup(rows->type->name);
    finding_add_evidence(finding, "hot_bytes", (double)bytes);
    finding_add_evidence(finding, "hot_lines", (double)lines);
    return finding;
}
