"""Finds the perf that tests compare with: $MEMREC_PERF, or else the installed one."""
import os
import re

import pytest

from harness import need_program, run


def need_perf():
    """Returns its path and version. Ubuntu's `perf` may be a wrapper with nothing behind it."""
    perf = need_program(os.environ.get("MEMREC_PERF", "perf"))
    found = re.match(r"perf version (\d+)\.(\d+)", run(perf, "--version", status=None).stdout)
    if not found:
        pytest.skip("needs a perf that runs on this kernel")
    return perf, (int(found[1]), int(found[2]))
