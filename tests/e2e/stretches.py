"""What the workloads that use reading.h print, and the samples of each stretch."""
import collections
import re

from harness import WORKLOADS, query

Stretch = collections.namedtuple("Stretch", "mark pid begin end start size")

# The probe lends a sample the address of an earlier execution, which may be another stretch's.
TIMER = ("--source=timer", "--no-probe", "-F", "4000")


def stretches(output):
    rows = [line.rsplit(" ", 5) for line in output.splitlines()]
    found = [Stretch(row[0], *map(int, row[1:])) for row in rows if len(row) == 6]
    assert found
    return found


def sampled(path, stretch, columns):
    """The distinct values in the samples that read the stretch's memory; there must be some."""
    rows = query(path, f"select distinct {columns} from samples where pid = ? and time_ns between "
                       "? and ? and addr - ? between 0 and ? - 1 and sym glob '*read_for*'",
                 stretch.pid, stretch.begin, stretch.end, stretch.start, stretch.size)
    assert rows, stretch
    return rows


def marked_lines(source):
    """From each mark in a comment at the end of a line, to `file:line`."""
    lines = (WORKLOADS / source).read_text().splitlines()
    return {found.group(1): f"{source}:{number}" for number, line in enumerate(lines, 1)
            if (found := re.search(r"/\* (\w+) \*/$", line))}
