#include "record/run/settings/output_name.h"

#include <string.h>
#include <unistd.h>

#include "schema/format.h"
#include "util/error.h"

int launcher_rank(void)
{
    /* Slurm's comes last: under an mpirun inside a Slurm job it numbers the hosts. */
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
        "PALS_RANKID",          "SLURM_PROCID"};
    guint64 rank = 0;
    for (size_t at = 0; at < G_N_ELEMENTS(variables); at++)
        if (g_ascii_string_to_unsigned(g_getenv(variables[at]) ?: "", 10, 0, G_MAXINT, &rank, NULL))
            return (int)rank;
    return -1;
}

char *output_name_default(void)
{
    int rank = launcher_rank();
    return rank < 0 ? g_strdup(DEFAULT_RECORDING) : g_strdup_printf(RANK_RECORDING("%d"), rank);
}

/* `*rest` is at the q of %q{VARIABLE}, and is left at the closing brace. */
static bool append_variable(GString *name, const char **rest, GError **error)
{
    const char *end = strchr(*rest, '}');
    if ((*rest)[1] != '{' || !end || end == *rest + 2)
        return set_error(error, "--output: %%q takes a variable's name in braces: %%q{PMI_RANK}");
    g_autofree char *variable = g_strndup(*rest + 2, (size_t)(end - *rest) - 2);
    const char *value = g_getenv(variable);
    if (!value)
        return set_error(error, "--output: the variable %s is not set; export it, or use %%p",
                         variable);
    g_string_append(name, value);
    *rest = end;
    return true;
}

static bool append_specifier(GString *name, const char **rest, GError **error)
{
    switch (**rest) {
    case 'p':
        g_string_append_printf(name, "%d", getpid());
        return true;
    case 'h':
        g_string_append(name, g_get_host_name());
        return true;
    case 'q':
        return append_variable(name, rest, error);
    case '%':
        g_string_append_c(name, '%');
        return true;
    default:
        return set_error(error,
                         "--output: %%%c means nothing; use %%p, %%h, %%q{VARIABLE}, or "
                         "%%%% for a percent sign",
                         **rest);
    }
}

char *output_name_expand(const char *pattern, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *rest = pattern; *rest; rest++) {
        if (*rest != '%' || (rest[1] != '%' && !g_ascii_isalpha(rest[1]))) {
            g_string_append_c(name, *rest);
            continue;
        }
        rest++;
        if (!append_specifier(name, &rest, error))
            return NULL;
    }
    if (name->len)
        return g_strdup(name->str);
    set_error(error, "--output: %s gives an empty name; add a fixed part, such as .db", pattern);
    return NULL;
}
