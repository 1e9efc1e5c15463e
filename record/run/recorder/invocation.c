#include "record/run/recorder/invocation.h"

#include "record/run/settings/output_name.h"
#include "util/text.h"

static char *command_line(char **command)
{
    GString *line = g_string_new(NULL);
    for (; *command; command++) {
        g_autofree char *word = text_shell_word(*command);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, false);
}

void invocation_describe(struct writer *writer, const struct recorder_settings *settings,
                         const struct sampler *sampler)
{
    static const char *const types[] = {
        [OP_LOAD] = "load", [OP_STORE] = "store", [OP_LOAD | OP_STORE] = "load,store"};
    g_autofree char *command = settings->command ? command_line(settings->command) : NULL;
    g_autofree char *target = target_describe(&sampler->target, &settings->target);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *started = g_date_time_format(now, "%F %T");

    writer_set_meta(writer, "command", sql_text(command));
    writer_set_meta(writer, "target", sql_text(target));
    writer_set_meta(writer, "started_utc", sql_text(started));
    writer_set_meta(writer, "types",
                    sql_text(settings->sampling.only_named ? NULL : types[settings->sampling.ops]));
    writer_set_meta(writer, "only_mode", sql_text(plan_only_mode(sampler->plan)));
    if (launcher_rank() >= 0)
        writer_set_meta(writer, "rank", sql_int((uint64_t)launcher_rank()));
    if (plan_ticks_for_others(sampler->plan))
        writer_set_meta(writer, "ticks_per_cpu", sql_int(1));
    if (sampler->loses_command)
        writer_set_meta(writer, "setuid_unsampled", sql_int(1));
    writer_set_meta(writer, "phys_data", sql_int(settings->sampling.phys_data));
    writer_set_meta(writer, "data_page_size", sql_int(settings->sampling.data_page_size));
}
