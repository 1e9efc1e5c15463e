#include <errno.h>
#include <sys/stat.h>

#include "record/symbols/names/names.h"
#include "util/error.h"

static bool set_existing(void *field, const char *value, bool is_directory, GError **error)
{
    struct stat status;
    if (stat(value, &status))
        return set_error(error, "cannot read %s: %s", value, g_strerror(errno));
    if (S_ISDIR(status.st_mode) != is_directory)
        return set_error(error, "%s is %sa directory", value, is_directory ? "not " : "");
    return option_set_text(field, value, error);
}

static bool set_file(void *field, const char *value, GError **error)
{
    return set_existing(field, value, false, error);
}

static bool set_directory(void *field, const char *value, GError **error)
{
    return set_existing(field, value, true, error);
}

#define FIELD(name) offsetof(struct name_settings, name)

const struct option_spec name_options[] = {
    {"buildid-dir", 0, "DIR", set_directory, FIELD(buildid_dir),
     "a build-id cache to search before ~/.debug"},
    {"symfs", 0, "DIR", set_directory, FIELD(symfs), "a copy of the recorded machine's files"},
    {"kallsyms", 0, "FILE", set_file, FIELD(kallsyms), "the recorded machine's /proc/kallsyms"},
    {"vmlinux", 0, "FILE", set_file, FIELD(vmlinux), "the recorded kernel, with symbols"},
    {"ranges", 0, "FILE", option_set_text, FIELD(ranges),
     "name address ranges, from lines of START END NAME [TYPE];\n"
     "read when recording ends, so the program may write it"},
    {0},
};
