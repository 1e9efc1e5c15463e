/*
 * Groups a recording's samples by keys, and returns the rows in order. It prints nothing.
 *
 * If the keys and filters depend on the site alone, or on the latency alone, the answer comes from
 * the totals that the recorder stored, and no sample is read.
 */
#pragma once

#include "analyze/engine/matcher.h"
#include "analyze/engine/measures.h"
#include "analyze/engine/packing.h"
#include "analyze/engine/tally.h"

/* One of a query's keys or measures. */
struct column_ref {
    bool is_key;
    uint32_t index;
};

struct order_term {
    struct column_ref column;
    bool ascending; /* Missing values come last either way. */
};

struct query {
    const GPtrArray *keys;
    const GPtrArray *measures;
    const struct order_term *order; /* Rows that it leaves tied are in the order of their keys. */
    size_t order_length;
    const struct selection *selection;
    /* NULL for a table for each event. Otherwise, by event, whether it joins the one table. */
    const bool *pooled_events;
};

struct group_table {
    size_t first; /* A row number. */
    size_t count;
    struct sums shown; /* Of its rows. Estimates are known only if a measure needs them. */
    struct sums total; /* What Overhead is a share of. */
};

struct groups {
    struct query query;
    struct group_table *tables; /* In step with the recording's events, unless pooled. */
    size_t table_count;
    struct matcher matcher;

    /* The rest is for the functions below. */
    struct packing packing;
    uint32_t table_bits;
    /*
     * Each key's first slot, then the end of the last key's, then the slot of each measure's
     * attribute.
     */
    uint32_t *first_slots;
    enum sums_extent extent;
    /*
     * Each is a row of tally.h and then, if any measure has an attribute, a double for each
     * measure.
     */
    struct rows rows;
    bool with_spreads;
    bool with_ticks; /* A measure has a model, so the ticks that are no samples are read too. */
    const struct measure_model *summed; /* The one that adds up, if any, */
    const struct field *summed_field;   /* and its attribute. */
    struct recording *shared_in;        /* Only for a shared scan. */
    double *wholes;                     /* By measure: what its model's find_whole gave. */
    struct rows order;                  /* Each ends with an index into `rows`. */
};

/* What `query` points to must outlive the groups, and so must the recording. */
struct groups *groups_create(struct recording *recording, const struct query *query,
                             GError **error);
void groups_destroy(struct groups *groups);
typedef struct groups groups_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(groups_t, groups_destroy)

/*
 * For a view that makes several queries: reads the samples once, and groups them by all the keys
 * and the measures' attributes together. Until it is destroyed, it answers each query with the same
 * selection that needs no others. It has no tables, and only `selection` must outlive it.
 */
struct groups *groups_share_scan(struct recording *recording, const GPtrArray *keys,
                                 const GPtrArray *measures, const struct selection *selection,
                                 GError **error);

/* Makes a scan that an errand has made serve the errand's own recording. */
void groups_hand_over_scan(struct groups *scan, struct recording *recording);

/* What the query reads of the samples, whatever the recording. */
enum sample_detail query_needs_detail(const struct query *query);

/* How much the query uses of what names_resolve adds. */
enum late_names query_needs_late_names(const struct query *query);

/* A handle for the functions below. */
static inline const uint64_t *groups_row(const struct groups *groups, size_t number)
{
    return rows_at(&groups->rows, rows_at(&groups->order, number)[groups->order.key_words]);
}

struct sums groups_sums(const struct groups *groups, const uint64_t *row);

struct datum groups_part(const struct groups *groups, const uint64_t *row, uint32_t key,
                         size_t part);

/* The value of a measure with an attribute, before it is made a percentage or a cell. */
double groups_spread(const struct groups *groups, const uint64_t *row, uint32_t measure);

struct cell groups_cell(const struct groups *groups, const uint64_t *row, struct column_ref column,
                        const struct label *label);

/*
 * The bits of a row, 64 at most, that determine a column's cell within one table. Equal bits give
 * equal cells, which an output need not format twice.
 */
struct fingerprint {
    bool exists;
    struct bit_span {
        uint32_t offset;
        uint32_t bits;
    } spans[2];
};

struct fingerprint groups_fingerprint(const struct groups *groups, struct column_ref column);

static inline uint64_t fingerprint_of(const struct fingerprint *fingerprint, const uint64_t *row)
{
    const struct bit_span *spans = fingerprint->spans;
    uint64_t bits = spans[0].bits ? get_bits(row, spans[0].offset, spans[0].bits) : 0;
    if (spans[1].bits)
        bits |= get_bits(row, spans[1].offset, spans[1].bits) << spans[0].bits;
    return bits;
}
