#include "analyze/output/html/verdict.h"

#include "analyze/findings/advice/advice.h"
#include "analyze/findings/verdict.h"

enum {
    MOST_ADVICE = 8,
    MOST_DETAILS = 40,
};

static json_t *describe_kinds(const struct time_split *split)
{
    json_t *kinds = json_array();
    for (enum time_kind kind = 0; split->total > 0 && kind < TIME_KINDS; kind++)
        json_array_append_new(kinds,
                              json_pack("{ssso}", "name", time_kind_name(kind), "share",
                                        value_number(time_split_percent(split, kind) / 100)));
    return kinds;
}

static json_t *describe_advice(const struct finding *finding)
{
    g_autofree char *title = advice_title(finding);
    json_t *details = value_lines(finding->details);
    while (json_array_size(details) > MOST_DETAILS)
        json_array_remove(details, MOST_DETAILS);
    const struct finding_subject *subject = &finding->subject;
    return json_pack("{sososososososososi}", "title", value_line(title), "evidence",
                     value_line(finding->statement->str), "change", value_line(finding->advice),
                     "details", details, "code", value_name(subject->sym), "binary",
                     value_name(subject->dso), "line", value_name(subject->srcline), "data",
                     value_name(subject->data), "overlaps", (int)finding->overlaps);
}

bool verdict_describe(json_t *page, struct recording *recording, const struct selection *selection,
                      const struct time_split *split, GError **error)
{
    const struct waiting *waiting = waiting_times_of(recording, error);
    g_autoptr(GPtrArray) advice = waiting ? find_advice(recording, selection, error) : NULL;
    g_autoptr(GPtrArray) no_advice = findings_new();
    if (!advice || !note_no_advice(recording, selection, advice, no_advice, error))
        return false;
    json_t *list = json_array();
    for (guint at = 0; at < MIN(advice->len, MOST_ADVICE); at++)
        json_array_append_new(list, describe_advice(advice->pdata[at]));
    json_object_set_new(page, "advice",
                        json_pack("{sososI}", "list", list, "notes", value_notes(no_advice),
                                  "folded", (json_int_t)(advice->len - json_array_size(list))));

    g_autoptr(GPtrArray) verdict = findings_new(), limits = findings_new();
    g_autofree char *sentence = finding_sentence(find_verdict(waiting, split, verdict));
    note_verdict_limits(waiting, split, limits);
    json_object_set_new(page, "verdict",
                        json_pack("{sososo}", "sentence", value_line(sentence), "kinds",
                                  describe_kinds(split), "notes", value_notes(limits)));
    return true;
}
