#include "schema/program_warnings.h"

#include <stddef.h>

#define WARN(key, text) \
    "SELECT printf('warning: " text "', value) FROM meta WHERE key = '" key "' AND value != 0"

const char *const program_warnings[] = {
    WARN("heap_lost_events", "%,d allocations and frees came too fast and were lost; objects "
                             "that they may concern have no alloc_site"),
    WARN("heap_untracked_objects",
         "%,d objects have no alloc_site: there were too many, or they were too large"),
    WARN("heap_unreported", "no allocation sites for %s: static, setuid, in a container, or "
                            "started without LD_PRELOAD"),
    WARN("region_lost_markers", "%,d region markers came too fast and were lost; counts and "
                                "times leave those regions out. Mark longer regions"),
    WARN("region_unnamed", "%,d regions went unrecorded, past the limit of 65,536 different "
                           "ones; keep numbers out of their names"),
    WARN("region_refusal", "cannot turn on the region markers of a running process: %s; "
                           "run as root, or start the program with memrec"),
    NULL,
};
