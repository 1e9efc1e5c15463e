#include "schema/program_warnings.h"

#include <glib.h>
#include <string.h>

const struct program_warning program_warnings[] = {
    {"damaged_sections",
     "these sections of the perf.data file are damaged, and were left out: ", ""},
    {"empty_pebs_samples", "all ",
     " PEBS samples lack an address and a latency, which KVM hides from its guests; record with "
     "memrec, which uses the timer there"},
    {"heap_lost_events", "",
     " allocations and frees came too fast and were lost; the objects that they may concern have "
     "no alloc_site"},
    {"heap_untracked_objects", "",
     " objects have no alloc_site: there were too many, or they were too large"},
    {"heap_unreported", "no allocation sites for ",
     ": static, setuid, in a container, started without LD_PRELOAD, started or forked under a "
     "seccomp filter, or denied the clock"},
    {"heap_unreported_new", "no allocation sites for the C++ objects of ",
     ", whose allocator has its own operator new; with jemalloc, tcmalloc or mimalloc, start the "
     "program "
     "itself with memrec, not a script"},
    {"region_unreported", "no regions for ",
     ": started under a seccomp filter, in a container, detached from memrec or under another one, "
     "or denied the clock"},
    {"region_lost_markers", "",
     " region markers came too fast and were lost; counts and times leave those regions out, so "
     "mark longer ones"},
    {"region_unnamed", "",
     " regions went unrecorded, past the limit of 65,536 different ones; keep numbers out of their "
     "names"},
    {"region_refusal", "cannot turn on the region markers of a running process: ",
     "; run as root, or start the program with memrec"},
    {"region_obstacle", "cannot turn on the region markers of a running process: ", ""},
    {0},
};

char *program_warning_text(const struct program_warning *warning, const char *value)
{
    if (!value || !strcmp(value, "0"))
        return NULL;
    return g_strconcat("warning: ", warning->before, value, warning->after, NULL);
}
