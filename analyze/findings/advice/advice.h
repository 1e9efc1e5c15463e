/* What to change in a program, and what that will gain. docs/internals/advice.md has the rules. */
#pragma once

#include "analyze/engine/filter.h"
#include "analyze/findings/finding.h"
#include "analyze/store/recording.h"

/*
 * Returns the findings, the largest gain first, or NULL after an error. Each has a `fix`. Its
 * statement gives the evidence, its advice the change, and its details any code or command to copy.
 * Gains are NaN where shares of time are unknown.
 */
GPtrArray *find_advice(struct recording *recording, const struct selection *selection,
                       GError **error);

/* "Saves 60-85% of CPU time: split struct order", to be freed. */
char *advice_title(const struct finding *finding);

/* "scan  scan.c:5", or what is known of that; to be freed. */
char *advice_place(const struct finding *finding);

/* The advice and then its details, a line each; to be freed. */
char *advice_text(const struct finding *finding);

/* Appends what to say if no finding has a gain: that nothing is worth changing, or why not. */
bool note_no_advice(struct recording *recording, const struct selection *selection,
                    const GPtrArray *advice, GPtrArray *notes, GError **error);

/* An errand's job: loads the fields that the waiting analysis and the advice read last. */
bool advice_load_ahead(struct recording *recording, void *unused, GError **error);
