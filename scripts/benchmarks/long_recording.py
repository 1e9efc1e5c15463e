"""The recorder's memory through ten minutes of new processes, threads, files and allocations."""
import re
import subprocess
import sys
import time
from pathlib import Path

from benchlib import Bench, print_table

MINUTES = 10
OPTIONS: list[list[str]] = [[], ["--heap", "-g"]]


def own_mb(pid: int) -> str:
    """Without the kernel's rings and the libraries, whose size is fixed."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(found.group(1)) / 1024:.1f} MB" if found else sys.exit("memrec ended early")


def run(bench: Bench) -> None:
    program = bench.workload("turnover.c")
    recorders = []
    for number, options in enumerate(OPTIONS):
        folder = bench.folder / f"long-{number}"
        folder.mkdir()
        recorders.append(subprocess.Popen(
            [bench.memrec, "-q", *options, program, str(60 * MINUTES + 5), "5000"], cwd=folder))

    def after_a_minute(minute: int) -> list[object]:
        time.sleep(60)
        return [minute, *(own_mb(recorder.pid) for recorder in recorders)]

    print_table(["Minute", *(f"`{' '.join(['memrec', *options])}`" for options in OPTIONS)],
                map(after_a_minute, range(1, MINUTES + 1)))
    if any([recorder.wait() for recorder in recorders]):
        sys.exit("memrec failed")
