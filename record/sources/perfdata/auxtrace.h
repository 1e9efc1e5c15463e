/* The hardware trace in a perf.data file. Arm SPE becomes samples; any other kind is passed over.
 */
#pragma once /* Private to this folder. */

#include "record/pipeline/stream/stream.h"
#include "record/sources/perfdata/description.h"
#include "record/sources/perfdata/reader.h"

struct auxtrace *auxtrace_create(struct description *description, struct stream *stream);
void auxtrace_destroy(struct auxtrace *trace);

/* Each takes the body of the record of its name. */
void auxtrace_take_info(struct auxtrace *trace, struct cursor *body);
void auxtrace_take_time_conv(struct auxtrace *trace, struct cursor *body);
void auxtrace_take_id_index(struct auxtrace *trace, struct cursor *body);

/* Takes an AUXTRACE record's body and reads the data after it. The events have been declared. */
bool auxtrace_take_data(struct auxtrace *trace, struct cursor *body, struct perfdata_reader *reader,
                        GError **error);

/* Whether samples come as AUX trace, which is not ordered by FINISHED_ROUND records. */
bool auxtrace_gives_samples(const struct auxtrace *trace);

/* Decodes the last bytes of each buffer. */
void auxtrace_finish(struct auxtrace *trace);
