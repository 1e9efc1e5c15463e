"""The recorder's estimate of its overhead, against the CPU time that programs lose."""
import re
import statistics
import subprocess
from typing import Iterator, Sequence

from benchlib import Bench, Word, output_of, print_table

CASES: list[tuple[str, list[Word], list[Word]]] = [
    ("arithmetic", ["compute"], ["--source=timer", "--no-probe", "-F", 1000]),
    ("arithmetic", ["compute"], ["--source=timer", "--no-probe", "-F", 4000]),
    ("arithmetic", ["compute"], ["--source=timer", "--no-probe", "-F", 20000]),
    ("arithmetic", ["compute"], ["--source=timer", "-F", 4000]),
    ("a chase in 256 KiB", ["chase", 256], ["--source=timer", "-F", 4000]),
    ("a chase in 64 MiB", ["chase", 65536], ["--source=timer", "-F", 4000]),
    ("copying, as dd does", ["copy"], ["--source=timer"]),
    ("switching threads", ["switch"], ["--source=timer"]),
    ("switching threads", ["switch"], ["--source=timer", "--ticks-per=cpu"]),
    ("page faults", ["fault"], ["-e", "page-faults"]),
]


def cpu_ns(*command: Word) -> int:
    return int(subprocess.run([str(word) for word in command], check=True, text=True,
                              capture_output=True).stdout)


def rows(bench: Bench) -> Iterator[Sequence[object]]:
    program, db = bench.workload("fixed_work.c"), bench.folder / "overhead.db"
    for name, work, options in CASES:
        slowdowns, estimates = [], []
        for _ in range(bench.runs):
            alone = cpu_ns(program, *work)
            slowdowns.append(100 * cpu_ns(bench.memrec, "-o", db, *options, program, *work) / alone
                             - 100)
            header = output_of(bench.memrep, "-i", db, "--stdio", "--sort=comm")
            estimates += re.findall(r"Recorder overhead: (\d+) to (\d+)%", header)
        least, most = (statistics.median_low(map(int, ends)) for ends in zip(*estimates))
        measured = statistics.median(slowdowns)
        yield [name, f"`{' '.join(map(str, options))}`", f"{least} to {most}%", f"{measured:.1f}%",
               "yes" if least <= measured <= most else "**no**"]


def run(bench: Bench) -> None:
    print_table(["Work", "Options", "Estimated", "Measured", "In the range"], rows(bench))
