#include "record/pipeline/samples/memory_nodes.h"

#include "util/order.h"

void memory_nodes_add(GArray *runs, uint64_t block, uint64_t node)
{
    struct memory_run *last =
        runs->len ? &g_array_index(runs, struct memory_run, runs->len - 1) : NULL;
    if (last && last->node == node && last->first + last->count == block)
        last->count++;
    else
        g_array_append_vals(runs, &(struct memory_run){block, 1, node}, 1);
}

static int compare_runs(const void *left, const void *right)
{
    uint64_t a = ((const struct memory_run *)left)->first;
    uint64_t b = ((const struct memory_run *)right)->first;
    return COMPARE(a, b);
}

void memory_nodes_write(GArray *runs, uint64_t block_size, struct writer *writer)
{
    g_array_sort(runs, compare_runs);
    const struct memory_run *run = (const struct memory_run *)runs->data;
    uint64_t claimed = 0;
    for (guint at = 0; block_size && at < runs->len; at++) {
        uint64_t first = MAX(run[at].first, claimed), end = run[at].first + run[at].count;
        claimed = MAX(claimed, end);
        if (at + 1 < runs->len)
            end = MIN(end, run[at + 1].first);
        if (first < end && end <= INT64_MAX / block_size)
            WRITER_RUN(writer, "INSERT OR IGNORE INTO raw_memory VALUES (?, ?, ?)",
                       sql_int(first * block_size), sql_int(end * block_size - 1),
                       sql_int(run[at].node));
    }
}
