#include "record/symbols/names/debuginfod.h"
#include "record/symbols/names/names.h"

#define FIELD(name) offsetof(struct name_settings, name)

const struct option_spec name_options[] = {
    {"buildid-dir", 0, "DIR", option_set_directory, FIELD(buildid_dir),
     "a build-id cache to search before ~/.debug"},
    {"symfs", 0, "DIR", option_set_directory, FIELD(symfs),
     "a copy of the recorded machine's files"},
    {"kallsyms", 0, "FILE", option_set_file, FIELD(kallsyms),
     "the recorded machine's /proc/kallsyms"},
    {"vmlinux", 0, "FILE", option_set_file, FIELD(vmlinux), "the recorded kernel, with symbols"},
    {"debuginfod", 0, NULL, option_set_debuginfod, FIELD(debuginfod),
     "fetch missing debug files from the servers in DEBUGINFOD_URLS"},
    {"ranges", 0, "FILE", option_set_text, FIELD(ranges),
     "name address ranges, from lines of START END NAME [TYPE];\n"
     "read when recording ends, so the program may write it"},
    {0},
};
