/* An open recording: what it says of itself, its events and its stored totals. */
#pragma once

#include "arch/arch.h"
#include "schema/cost.h"
#include "schema/reader.h"

enum {
    LONGEST_CACHE_LINE = 4096
};

/* What a set of samples adds up to, as docs/reference/sql.md defines it. Rows of words hold it. */
struct __attribute__((may_alias)) sums {
    uint64_t samples;
    uint64_t cost;
    double est_cost;
    double accesses;
    uint64_t probed;  /* Samples whose weight is from the latency probe, */
    uint64_t timings; /* and the distinct timings behind them. */
    double latency;   /* Of all those accesses together. */
    double modelled;  /* Of a query's measure whose model adds up. */
};

enum {
    /* A few slow timings decide a mean, and with fewer it differs severalfold between runs. */
    LEAST_TIMINGS_FOR_A_MEAN = 30
};

/* Each of hardware's samples is a measurement of its own, so this holds only the probe back. */
static inline bool sums_rest_on(const struct sums *sums, double least_timings)
{
    return !sums->probed || (double)sums->timings >= least_timings;
}

static inline void sums_add(struct sums *sums, const struct sums *more, bool with_estimates)
{
    sums->samples += more->samples;
    sums->cost += more->cost;
    if (with_estimates) {
        sums->est_cost += more->est_cost;
        sums->accesses += more->accesses;
        sums->probed += more->probed;
        sums->timings += more->timings;
        sums->latency += more->latency;
        sums->modelled += more->modelled;
    }
}

struct event {
    int64_t id;
    char *name;
    enum sample_source source;
    double scale;
    uint64_t min_latency;
    struct sums sums;
    uint64_t weighted_samples;
    bool only_stores; /* Of hardware that samples loads and stores by separate events. */
    struct {
        uint64_t samples;
        uint64_t cost;
    } skipped[SKIP_REASONS];
};

/* A row of raw_latency or raw_site. One that is missing or has no event has no samples. */
struct total {
    uint32_t event;  /* An index into the recording's events. */
    uint64_t weight; /* Of a latency; 0 if there is none. */
    struct sums sums;
};

struct totals {
    struct total *by_id;
    uint32_t id_limit;
};

/* What a scan needs of a latency's total. These are small enough to stay in the cache. */
struct brief_latency {
    uint64_t weight;
    uint32_t event;
    bool has_samples;
    bool is_probed;
    bool is_new_timing;
};

struct recording {
    struct reader *reader;
    struct connection *connection; /* The first, which holds the snapshot. */
    GHashTable *meta;
    const struct arch *arch;
    uint64_t cache_line_size;
    uint64_t time_quantum_ns; /* The width of the `time` key's buckets. */
    double assumed_mhz;       /* --cpu-mhz; 0 if not given. */
    struct event *events;
    uint32_t event_count;
    bool has_timer;
    struct totals latencies;
    struct brief_latency *brief_latencies;
    struct totals sites; /* Empty until recording_load_sites. Their `accesses` are not known. */
    GHashTable *fields;  /* Belongs to engine/field.c. */
    bool has_errand;
    const struct groups *shared_scan;             /* See engine/groups.h; may be NULL. */
    struct pages *pages[READER_MOST_CONNECTIONS]; /* By connection; see pages.h. */
};

/* Takes over `reader`, also on failure. */
struct recording *recording_open(struct reader *reader, GError **error);
void recording_close(struct recording *recording);

bool recording_load_sites(struct recording *recording, GError **error);

/* The first of that name; NULL if there is none. */
const struct event *recording_find_event(const struct recording *recording, const char *name);

/* NULL, or 0, if the recording does not say. */
const char *recording_meta(const struct recording *recording, const char *key);
double recording_meta_number(const struct recording *recording, const char *key);

/* What `samples` samples of one latency, with periods that total `period`, add up to. */
static inline struct sums latency_sums(const struct event *event, uint64_t weight, uint64_t samples,
                                       uint64_t period)
{
    bool ticks = source_abilities[event->source].ticks;
    struct sample_costs cost = cost_of(ticks, weight, samples, period);
    double accesses = accesses_of(ticks, event->scale, weight, period);
    return (struct sums){samples, cost.cost, cost.period_cost * cost_scale(ticks, event->scale),
                         accesses, .latency = accesses * (double)weight};
}
