"""The timer source beside `perf record -e cpu-clock`."""
import math
import os
import re
import statistics
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import (COMPARISON, ROOT, Bench, Measurement, Target, Word, compare, execute,
                      output_of, print_table, verdict)
from latencies import ask

PERF_RECORD = ["record", "--no-bpf-event", "--no-buildid-cache"]
TIMER = "--source=timer"
REGISTERS_AND_STACK = ["--intr-regs", "--call-graph=dwarf,256"]

# Many short processes with large programs, for $1 seconds: $0 is the source tree.
BUILD = """end=$(($(date +%s) + $1))
while :; do for source in "$0"/record/sources/timer/*.c "$0"/analyze/*/*.c; do
    cc -O2 -D_GNU_SOURCE -I"$0" $(pkg-config --cflags glib-2.0) -S "$source" -o - | sort | gzip
    python3 -c 'import json, sqlite3'
    [ "$(date +%s)" -lt $end ] || exit 0
done; done"""
SAMPLES_A_TICK = 0.55  # Roughly, in that build: the other ticks are at no access, or late.


def highest_rate() -> int:
    return int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())


def building_for(ticks: float) -> list[str]:
    return ["sh", "-c", BUILD, str(ROOT), str(math.ceil(ticks / highest_rate()))]


def record_a_build(bench: Bench, db: Path, samples: int) -> Measurement:
    """By attaching, or the peak memory would be the compiler's."""
    with subprocess.Popen(building_for(samples / SAMPLES_A_TICK),
                          stdout=subprocess.DEVNULL) as build:
        return bench.measure_once(bench.memrec, TIMER, "-F", highest_rate(), "-o", db, "--pid",
                                  build.pid)


def version_of(perf: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", output_of(perf, "--version"))]


def first_row(db: Path, sql: str) -> tuple[int, ...]:
    return tuple(ask(db, sql)[0])


def starts(bench: Bench) -> Iterator[Sequence[str]]:
    perf = bench.measure_perf("record", "--no-bpf-event", "-o", bench.folder / "true.data", "true")
    for options in (list[str](), ["--no-probe"]):
        ours = bench.measure(bench.memrec, "-o", bench.folder / "true.db", *options, "true")
        yield compare(" ".join(["memrec", *options, "true"]), ours, perf, Target(2))


def perf_counts(perf: str, data: Path) -> tuple[int, ...]:
    """The samples that it kept, and those that it lost."""
    text = output_of(perf, "report", "-i", data, "--stdio", "--sort=comm")
    kept = re.search(r"SAMPLE events: *(\d+)", output_of(perf, "report", "-i", data, "--stats"))
    lost = re.search(r"Total Lost Samples: (\d+)", text)
    return tuple(int(found.group(1)) if found else 0 for found in (kept, lost))


def with_memrec(bench: Bench, rate: int, program: Sequence[Word]) -> tuple[int, ...]:
    """The program's nanoseconds, the ticks that arrived, and those that did not."""
    db = bench.folder / "rate.db"
    return (int(output_of(bench.memrec, TIMER, "-F", rate, "-o", db, *program)), *first_row(db, """
        select (select count(*) from samples) + total(samples) filter (where cost),
            total(samples) filter (where reason in ('lost', 'late')) from skipped"""))


def with_perf(bench: Bench, rate: int, program: Sequence[Word], *fields: str) -> tuple[int, ...]:
    data, perf = bench.folder / "rate.data", bench.perfs[0]
    return (int(output_of(perf, *PERF_RECORD, "-e", "cpu-clock", *fields, "-F", rate, "-o", data,
                          *program)), *perf_counts(perf, data))


def high_rate(bench: Bench, rate: int, work: Sequence[Word]) -> Sequence[object]:
    """The recorders take turns, so that a change in the machine's speed affects all."""
    program = [bench.workload("fixed_work.c"), *work]
    alone, *recorded = zip(*(
        (int(output_of(*program)), with_memrec(bench, rate, program),
         with_perf(bench, rate, program), with_perf(bench, rate, program, *REGISTERS_AND_STACK))
        for _ in range(min(bench.runs, 3))))
    costs = [(statistics.median(run[0] for run in runs) / statistics.median(alone),
              sum(run[2] for run in runs) / sum(run[1] + run[2] for run in runs))
             for runs in recorded]
    return [f"`{' '.join(map(str, work))}`", f"{rate:,}",
            *(f"{slowdown:.2f}x, {loss:.1%}" for slowdown, loss in costs),
            verdict("perf's", costs[0][0] <= costs[1][0] and costs[0][1] <= costs[1][1])]


def real_reports(bench: Bench, db: Path, data: Path) -> Iterator[Sequence[str]]:
    for keys, speed_up in (("sym,dso", 20), ("comm,sym", 10), ("pid,dso,sym", 10)):
        yield compare(f"memrep --sort={keys}",
                      bench.measure(bench.memrep, "-i", db, f"--sort={keys}"),
                      bench.measure_perf("report", "-i", data, f"--sort={keys}", "--stdio"),
                      Target(speed_up) if max(bench.sizes) >= 1_000_000 else None)


def report_on_a_build(bench: Bench) -> None:
    db, data = bench.folder / "build.db", bench.folder / "build.data"
    record_a_build(bench, db, max(bench.sizes))
    samples, processes, functions = first_row(
        db, "select count(*), count(distinct pid), count(distinct sym) from samples")
    # A perf may refuse the files of a newer one.
    oldest = min(bench.perfs, key=version_of)
    execute(oldest, *PERF_RECORD, "-e", "cpu-clock", "-F", highest_rate(), "-o", data,
            *building_for(samples))
    print(f"\n### Reports on a real recording\n\nEach tool records compilers and Python at "
          f"{highest_rate():,} Hz. memrec's file has {samples:,} samples, in\n{processes:,} "
          f"processes and {functions:,} functions; perf's has {perf_counts(oldest, data)[0]:,}.")
    print_table(COMPARISON, real_reports(bench, db, data))


def run(bench: Bench) -> None:
    print(f"\n### Start and finish, as {'an ordinary user' if os.geteuid() else 'root'}")
    print_table(COMPARISON, starts(bench))
    if not bench.perfs:
        return
    works: list[list[Word]] = [["compute"], ["chase", 65536]]
    print("\n### High rates\n\nEach cell has the program's CPU time over its time alone, and the "
          "share of ticks that were lost\nor late. The highest rate is the kernel's limit. Plain "
          f"perf takes no data addresses; with\n`{' '.join(REGISTERS_AND_STACK)}` it takes the "
          "registers and stack from which memrec finds them.")
    print_table(["Work", "Hz", "memrec", "perf", "perf, with registers and stack", "Target"],
                (high_rate(bench, rate, work)
                 for rate in (highest_rate() // 4, highest_rate()) for work in works))
    report_on_a_build(bench)
