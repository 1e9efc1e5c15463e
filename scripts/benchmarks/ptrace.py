"""How much longer a fixed amount of work takes under the ptrace source, at its default rate."""
import os
import statistics
from typing import Iterator, Sequence

from benchlib import Bench, Word, output_of, print_table, verdict

MOST_PERCENT = 5


def rows(bench: Bench) -> Iterator[Sequence[object]]:
    program, cpus = bench.workload("parallel_work.c"), len(os.sched_getaffinity(0))
    record: list[Word] = [bench.memrec, "-q", "--source=ptrace", "-o",
                          bench.folder / "ptrace.db"]
    for name, threads in ("one thread", 1), ("every CPU busy", cpus), ("64 threads", 64):
        if not bench.wants(name):
            continue
        work: list[Word] = [program, str(threads), str(600 * min(threads, cpus))]
        slowdown = statistics.median(
            100 * int(output_of(*record, *work)) / int(output_of(*work)) - 100
            for _ in range(bench.runs))
        yield [name, f"{slowdown:.1f}%", verdict(f"{MOST_PERCENT}%", slowdown <= MOST_PERCENT)]


def run(bench: Bench) -> None:
    print_table(["Work", "Slowdown", "Target"], rows(bench))
