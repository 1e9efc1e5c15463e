/* Picks the accesses that wait most among the selected samples, and names their code and data. */
#include "analyze/engine/attributes.h"
#include "analyze/engine/matcher.h"
#include "analyze/engine/program_attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/findings/advice/rules.h"
#include "util/order.h"

enum {
    MOST_CANDIDATES = 256,
    /* Enough for the commonest name of an access's data. */
    MOST_VOTERS = 2048,
};

static const double LEAST_PERCENT = 0.3;

enum named_part {
    NAMED_TYPE,
    NAMED_VARIABLE,
    NAMED_RANGE,
    NAMED_ALLOCATION,
    NAMED_REGION,
    NAMED_CALLER,
    NAMED_DATA_NODE,
    NAMED_CPU_NODE,
    NAMED_OFFSET, /* From here on: of the costliest instruction alone. */
    NAMED_PARTS,
};

enum {
    FIELD_MISSES_TLB = NAMED_PARTS,
    FIELD_IS_REMOTE,
    FIELDS,
};

static const struct attribute *const attributes[FIELDS] = {
    [NAMED_TYPE] = &attribute_type_id,
    [NAMED_VARIABLE] = &attribute_variable,
    [NAMED_RANGE] = &attribute_range,
    [NAMED_ALLOCATION] = &attribute_alloc_site,
    [NAMED_REGION] = &attribute_data_region,
    [NAMED_CALLER] = &attribute_caller,
    [NAMED_DATA_NODE] = &attribute_data_node,
    [NAMED_CPU_NODE] = LOOK_UP(cpu, "node"),
    [NAMED_OFFSET] = &attribute_type_offset,
    [FIELD_MISSES_TLB] = LOOK_UP(data_source, "tlb GLOB '* miss' OR tlb GLOB '*Walker*'"),
    [FIELD_IS_REMOTE] = LOOK_UP(data_source, "mem GLOB '*Remote*RAM*' AND mem NOT GLOB '* miss'"),
};

/* Finds the value that most samples have, if there is one (Boyer and Moore's vote). */
struct vote {
    struct maybe value;
    uint32_t lead;
};

struct candidate {
    uint32_t access;
    uint32_t voters;
    uint64_t samples;
    double cost;     /* Of all its samples. */
    double selected; /* Of those that pass the filters. */
    double remote;
    double missing_tlb;
    struct vote votes[NAMED_PARTS];
};

struct election {
    const struct advisor *advisor;
    struct matcher matcher;
    const struct field *fields[FIELDS];
    struct candidate *candidates;
    uint16_t *numbers; /* By access: its candidate + 1. */
    /* Without filters the sites' totals give the costs, and the scan ends with the last vote. */
    bool only_votes;
    uint64_t votes_left;
    bool is_over;
};

static void add_vote(struct vote *vote, struct maybe value)
{
    if (!vote->lead)
        vote->value = value;
    if (value.value == vote->value.value)
        vote->lead++;
    else
        vote->lead--;
}

static void add_cost(const struct election *election, struct candidate *candidate,
                     const struct sample *sample, double cost)
{
    candidate->selected += cost;
    candidate->remote += field_datum(election->fields[FIELD_IS_REMOTE], sample).number ? cost : 0;
    candidate->missing_tlb +=
        field_datum(election->fields[FIELD_MISSES_TLB], sample).number ? cost : 0;
}

static void visit(void *data, const struct sample *sample)
{
    struct election *election = data;
    const struct waiting *waiting = election->advisor->waiting;
    const struct access_profile *profile =
        waiting_access_of_site(waiting, sample->inputs[INPUT_SITE].value);
    uint16_t number = profile ? election->numbers[profile - waiting->accesses] : 0;
    uint32_t event;
    struct sums sums;
    if (!number ||
        (election->only_votes && election->candidates[number - 1].voters >= MOST_VOTERS) ||
        !sample_sums(election->advisor->recording, sample, &event, &sums) ||
        matcher_judge(&election->matcher, sample) != VERDICT_SHOWN)
        return;
    struct candidate *candidate = &election->candidates[number - 1];
    if (!election->only_votes)
        add_cost(election, candidate, sample, (double)sums.cost);
    if (candidate->voters++ >= MOST_VOTERS)
        return;
    election->is_over = election->only_votes && !--election->votes_left;
    bool is_remote = field_datum(election->fields[FIELD_IS_REMOTE], sample).number;
    bool is_costliest = waiting_instruction_of_site(waiting, sample->inputs[INPUT_SITE].value) ==
                        profile->instruction;
    for (enum named_part part = 0; part < (is_costliest ? NAMED_PARTS : NAMED_OFFSET); part++) {
        struct maybe value = field_read(election->fields[part], sample);
        if (value.known && (is_remote || (part != NAMED_DATA_NODE && part != NAMED_CPU_NODE)))
            add_vote(&candidate->votes[part], value);
    }
}

static double weight_of(const struct waiting *waiting, uint32_t index)
{
    const struct access_profile *profile = &waiting->accesses[index];
    return waiting->has_time ? profile->time.kinds[TIME_MEMORY] : profile->latency_cost;
}

static int compare_weights(const void *left, const void *right, void *waiting)
{
    uint32_t a = ((const struct candidate *)left)->access,
             b = ((const struct candidate *)right)->access;
    return COMPARE(weight_of(waiting, b), weight_of(waiting, a)) ?: COMPARE(a, b);
}

static bool hold_election(struct election *election, GError **error)
{
    const struct advisor *advisor = election->advisor;
    struct recording *recording = advisor->recording;
    if (!matcher_init(&election->matcher, recording, advisor->selection, error))
        return false;
    struct scan scan = {
        .inputs = election->matcher.inputs | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY) |
                  INPUT_BIT(INPUT_PERIOD),
        .condition = advisor->selection->condition,
        .visit = visit,
        .stop = &election->is_over,
        .workers = election,
        .worker_count = 1,
    };
    for (size_t part = 0; part < FIELDS; part++) {
        if (!(election->fields[part] = field_get(recording, attributes[part], error)))
            return false;
        scan.inputs |= election->fields[part]->inputs;
    }
    election->only_votes = selection_is_everything(advisor->selection);
    if (!recording_load_sites(recording, error))
        return false;
    for (uint32_t site = 0; site < recording->sites.id_limit; site++) {
        const struct access_profile *profile = waiting_access_of_site(advisor->waiting, site);
        uint16_t number = profile ? election->numbers[profile - advisor->waiting->accesses] : 0;
        if (!number)
            continue;
        struct candidate *candidate = &election->candidates[number - 1];
        const struct sums *sums = &recording->sites.by_id[site].sums;
        candidate->cost += (double)sums->cost;
        election->votes_left +=
            MIN(sums->samples, MOST_VOTERS - MIN(candidate->samples, MOST_VOTERS));
        candidate->samples += sums->samples;
        if (election->only_votes)
            add_cost(election, candidate, &(struct sample){.inputs[INPUT_SITE] = {site, true}},
                     (double)sums->cost);
    }
    return scan_samples(recording, &scan, error);
}

static const char *column_text(struct advisor *advisor, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? g_string_chunk_insert_const(advisor->texts, text) : NULL;
}

const char *advisor_words(struct advisor *advisor, const char *text, double number)
{
    g_autofree char *filled = language_fill(text, number, advisor->recording);
    return advisor_text(advisor, "%s", filled);
}

const char *advisor_spell(struct advisor *advisor, const struct hot_access *access,
                          const char *text)
{
    if (!text || !access->language->type_keyword)
        return text;
    if (g_str_equal(text, "struct runtime.bmap") || g_str_has_prefix(text, "struct bucket<"))
        return "a map's buckets";
    g_autoptr(GString) spelled = g_string_new(text);
    g_string_replace(spelled, "struct ", access->language->type_keyword, 0);
    return advisor_text(advisor, "%s", spelled->str);
}

bool name_instruction(struct advisor *advisor, uint32_t instruction, struct hot_access *access,
                      GError **error)
{
#define LINE_AT(offset)                                                                      \
    "(SELECT srcline FROM raw_code_line WHERE symbol_id = i.symbol_id AND offset <= " offset \
    " ORDER BY offset DESC LIMIT 1)"
    sqlite3_stmt *row = advisor->naming =
        advisor->naming
            ?: reader_prepare(
                   advisor->recording->connection, SQL_ON_TABLES,
                   "SELECT coalesce(y.name, b.name || printf('+0x%x', i.offset)), b.name, "
                   "coalesce(user_srcline, srcline), " LINE_AT("?2") ", " LINE_AT(
                       "?3") ", b.path GLOB '/lib*' OR b.path GLOB '/usr/lib*.so*' "
                             "OR " SQL_IS_VIRTUAL_MACHINE ", "
                             "has_own_line = 0 FROM raw_instruction i "
                             "LEFT JOIN raw_symbol y ON y.id = ifnull(symbol_id, span_id) LEFT "
                             "JOIN "
                             "raw_binary "
                             "b ON b.id = i.binary_id "
                             "WHERE i.id = ?1",
                   error);
    if (!row)
        return false;
    const struct access_code *code = access->profile ? access->profile->code : NULL;
    sqlite3_clear_bindings(row);
    sqlite3_bind_int64(row, 1, instruction);
    if (code && code->loop_branch != NO_LOOP)
        sqlite3_bind_int64(row, 2, code->loop_branch);
    if (code && code->outer_branch != NO_LOOP)
        sqlite3_bind_int64(row, 3, code->outer_branch);
    if (sqlite3_step(row) == SQLITE_ROW) {
        const char **names[] = {&access->sym, &access->dso, &access->srcline, &access->loop_line,
                                &access->outer_line};
        for (int at = 0; at < (int)G_N_ELEMENTS(names); at++)
            *names[at] = column_text(advisor, row, at);
        access->is_in_library = sqlite3_column_int(row, G_N_ELEMENTS(names));
        access->is_in_template = sqlite3_column_int(row, G_N_ELEMENTS(names) + 1);
        access->srcline = access->is_in_library ? NULL : access->srcline;
    }
    sqlite3_reset(row);
    access->language = language_of_line(access->srcline) ?: advisor->language;
    return true;
}

static void name_data(struct advisor *advisor, const struct election *election,
                      const struct candidate *candidate, const struct data_types *types,
                      struct hot_access *access)
{
    struct datum won[NAMED_PARTS];
    for (enum named_part part = 0; part < NAMED_PARTS; part++)
        won[part] = field_explain(election->fields[part], candidate->votes[part].lead
                                                              ? candidate->votes[part].value
                                                              : (struct maybe){0});
    access->type = won[NAMED_TYPE].known ? data_types_find(types, won[NAMED_TYPE].number) : NULL;
    access->type_offset = won[NAMED_OFFSET].number;
    access->has_type_offset = won[NAMED_OFFSET].known;
    access->variable = won[NAMED_RANGE].text ?: won[NAMED_VARIABLE].text;
    access->alloc_site = won[NAMED_ALLOCATION].text;
    access->region = won[NAMED_REGION].text;
    access->caller = won[NAMED_CALLER].text;
    access->data_node = won[NAMED_DATA_NODE];
    access->cpu_node = won[NAMED_CPU_NODE];
    access->remote_share = candidate->selected ? candidate->remote / candidate->selected : 0;
    access->tlb_miss_share = candidate->selected ? candidate->missing_tlb / candidate->selected : 0;

    const char *type = access->type ? access->type->name : NULL;
    const char *array = type ? strstr(type, " :: ") : NULL; /* Fortran's real(kind=8) :: u */
    access->data = type && access->type->field_count ? type
                   : array ? advisor_text(advisor, "the array %s", array + strlen(" :: "))
                   : access->variable ? access->variable
                                      : advisor_allocation(advisor, access->alloc_site);
}

static int compare_percents(const void *left, const void *right)
{
    return COMPARE(((const struct hot_access *)right)->percent,
                   ((const struct hot_access *)left)->percent);
}

static bool add_winners(struct advisor *advisor, const struct election *election, guint count,
                        double whole, GError **error)
{
    const struct waiting *waiting = advisor->waiting;
    const struct data_types *types = data_types_get(advisor->recording, error);
    for (guint at = 0; types && at < count; at++) {
        const struct candidate *candidate = &election->candidates[at];
        /* Ticks that are no samples cannot be told apart by a filter, so they count only without.
         */
        double part = candidate->cost ? candidate->selected / candidate->cost
                                      : selection_is_everything(advisor->selection);
        struct hot_access access = {.profile = &waiting->accesses[candidate->access]};
        access.percent = 100 * part * weight_of(waiting, candidate->access) / whole;
        access.loop_percent = MAX(100 * part * access.profile->loop_ns / whole, access.percent);
        if (!(access.percent >= LEAST_PERCENT))
            continue;
        name_data(advisor, election, candidate, types, &access);
        if (!name_instruction(advisor, access.profile->instruction, &access, error))
            return false;
        access.data = advisor_spell(advisor, &access, access.data);
        g_array_append_val(advisor->accesses, access);
    }
    g_array_sort(advisor->accesses, compare_percents);
    return types;
}

bool advice_load_ahead(struct recording *recording, void *unused G_GNUC_UNUSED, GError **error)
{
    return waiting_load_ahead(recording, NULL, error) && language_of_program(recording) &&
           fields_load(recording, attributes, FIELDS, error);
}

bool find_hot_accesses(struct advisor *advisor, GError **error)
{
    advisor->language = language_of_program(advisor->recording);
    const struct waiting *waiting = advisor->waiting;
    g_autoptr(GArray) candidates = g_array_new(false, true, sizeof(struct candidate));
    double all = 0;
    for (uint32_t index = 0; index < waiting->access_count; index++)
        all += weight_of(waiting, index);
    double whole = advisor->split.total + (waiting->has_time ? 0 : all);
    for (uint32_t index = 0; index < waiting->access_count; index++)
        if (weight_of(waiting, index) * 100 * MOST_CANDIDATES > all &&
            100 * weight_of(waiting, index) / whole >= LEAST_PERCENT)
            g_array_append_vals(candidates, &(struct candidate){.access = index}, 1);
    if (!candidates->len)
        return true;
    g_array_sort_with_data(candidates, compare_weights, (void *)waiting);
    g_array_set_size(candidates, MIN(candidates->len, MOST_CANDIDATES));

    g_autofree uint16_t *numbers = g_new0(uint16_t, waiting->access_count);
    struct election election = {
        .advisor = advisor, .candidates = (struct candidate *)candidates->data, .numbers = numbers};
    for (guint at = 0; at < candidates->len; at++)
        numbers[election.candidates[at].access] = at + 1;
    bool is_done = hold_election(&election, error) &&
                   add_winners(advisor, &election, candidates->len, whole, error);
    matcher_deinit(&election.matcher);
    return is_done;
}
