/*
 * Judges samples by the user's SQL. Most conditions name only columns that follow from a few ids,
 * such as the site's: SQLite then judges one sample for each combination, and the rest follow it.
 * Otherwise it judges them all, a range of ids at a time.
 */
#pragma once

#include "analyze/engine/field.h"
#include "util/intern.h"

struct condition {
    struct connection *connection;
    sqlite3_stmt *statement;
    enum input inputs[INPUTS];
    uint32_t input_count;
    struct interner combinations;
    GByteArray *verdicts; /* By combination or, without inputs, by id from `first_id`. */
    uint64_t first_id;
};

/* Gives the inputs that decide the verdict, or none if each sample must be judged by itself. */
bool condition_find_inputs(struct connection *connection, const char *sql, unsigned *inputs,
                           GError **error);

/* For one thread. Call condition_deinit also after a failure. */
bool condition_init(struct condition *condition, struct connection *connection, const char *sql,
                    unsigned inputs, GError **error);
void condition_deinit(struct condition *condition);

/* Call before judging samples with ids from `first` to before `end`. */
bool condition_enter_range(struct condition *condition, uint64_t first, uint64_t end,
                           GError **error);

/* For condition_holds alone. */
bool condition_learn(struct condition *condition, uint64_t id, GError **error);

/* Takes a sample with those inputs and its id. False once `error` is set. */
static inline bool condition_holds(struct condition *condition, const struct sample *sample,
                                   GError **error)
{
    if (!condition->input_count) {
        uint64_t index = sample->inputs[INPUT_ID].value - condition->first_id;
        return index < condition->verdicts->len && condition->verdicts->data[index];
    }
    if (*error)
        return false;
    uint64_t key[INPUTS];
    for (uint32_t at = 0; at < condition->input_count; at++) {
        struct maybe input = sample->inputs[condition->inputs[at]];
        key[at] = input.value << 1 | input.known;
    }
    bool added = false;
    uint32_t index = interner_add(&condition->combinations, key, condition->input_count, &added);
    return added ? condition_learn(condition, sample->inputs[INPUT_ID].value, error)
                 : condition->verdicts->data[index];
}
