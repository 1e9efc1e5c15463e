/* How many CPUs a command that memrec starts can keep busy, as its cgroup (version 2) limits it. */
#pragma once /* Private to this folder. */

/* At most `online`. Affinity does not count: the command may widen it, as taskset does. */
unsigned cpu_limit_of_command(unsigned online);
