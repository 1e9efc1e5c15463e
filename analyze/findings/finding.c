#include "analyze/findings/finding.h"

#include <math.h>
#include <string.h>

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)finding_destroy);
}

struct finding *finding_add(GPtrArray *findings, enum severity severity, const char *kind,
                            const char *format, ...)
{
    struct finding *finding = g_new(struct finding, 1);
    *finding = (struct finding){
        .kind = kind,
        .severity = severity,
        .evidence = g_array_new(false, false, sizeof(struct evidence)),
        .wait_percent = NAN,
        .gain_low = NAN,
        .gain_high = NAN,
        .statement = g_string_new(NULL),
        .mentions = g_array_new(false, false, sizeof(struct mention)),
        .details = g_ptr_array_new_with_free_func(g_free),
    };
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(finding->statement, format, arguments);
    va_end(arguments);
    g_ptr_array_add(findings, finding);
    return finding;
}

void finding_destroy(struct finding *finding)
{
    g_free(finding->subject.event);
    g_free(finding->subject.sym);
    g_free(finding->subject.dso);
    g_free(finding->subject.srcline);
    g_free(finding->subject.data);
    g_array_unref(finding->evidence);
    g_string_free(finding->statement, true);
    g_array_unref(finding->mentions);
    g_free(finding->advice);
    g_free(finding->title);
    g_ptr_array_unref(finding->details);
    g_free(finding);
}

void finding_add_evidence(struct finding *finding, const char *name, double value)
{
    g_array_append_vals(finding->evidence, &(struct evidence){name, value}, 1);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(finding->advice);
    finding->advice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void finding_mention(struct finding *finding, const char *name, const struct ranking *ranking,
                     size_t row)
{
    struct mention mention = {finding->statement->len, strlen(name), ranking, row};
    g_array_append_val(finding->mentions, mention);
    g_string_append(finding->statement, name);
}

char *finding_sentence(const struct finding *finding)
{
    return g_strconcat(finding->severity == SEVERITY_WARNING ? "Warning: " : "",
                       finding->statement->str, finding->advice ? "; " : NULL, finding->advice,
                       NULL);
}
