"""The latency probe at the default rate: its latencies against the workloads' own clocks, how many
load samples get a weight, and what it costs. Slowdowns include the timer's own.
It takes about four minutes.
"""
import math
import re
import shlex
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, Sequence

from benchlib import Bench, Word, execute, print_table
from latencies import ask, mean_ns, median_ns, share, weighted_share

from benchmarks.timer import nanoseconds_a_step, output_of, real_programs

Rows = Iterator[Sequence[object]]
CHASES_KIB = [16, 128, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20]
PATTERNS = ["cached", "chase:256", "chase", "gather", "stream", "update", "stores", "compute"]
LONG_RUN_SECONDS = 5
LONG_RUNS = 2


def recording(bench: Bench) -> Path:
    return bench.folder / "probe.db"


def recorder(bench: Bench, *options: Word) -> list[Word]:
    return [bench.memrec, "--source=timer", "-q", "-o", recording(bench), *options, "--"]


def chases(bench: Bench, program: Path) -> Rows:
    for kib in CHASES_KIB:
        own = nanoseconds_a_step(*recorder(bench), program, 1500, f"chase:{kib}")
        alone = nanoseconds_a_step(program, 500, f"chase:{kib}")
        measured = mean_ns(recording(bench), "sym = 'chase'")
        level = ask(recording(bench), """select mem from samples where sym = 'chase'
                                         group by 1 order by count(*) desc""")[0][0]
        yield [f"{kib} KiB" if kib < 1024 else f"{kib >> 10} MiB", f"{alone:.1f}", f"{own:.1f}",
               f"{measured:.1f}", f"{measured - own:+.1f} ({measured / own - 1:+.0%})", level]


def describe(bench: Bench, name: str, expected: str, condition: str) -> Sequence[object]:
    path = recording(bench)
    in_ram = share(path, "mem = 'RAM (inferred)'", f"weight and {condition}", by="accesses")
    return [name, expected, f"{mean_ns(path, condition):.1f}", f"{median_ns(path, condition):.1f}",
            f"{in_ram:.1%}", f"{weighted_share(path, condition.partition(' and ')[0]):.1%}"]


def hard_cases(bench: Bench, patterns: Path) -> Rows:
    execute(*recorder(bench), patterns, 1500, "gather:262144")
    yield describe(bench, "Gather over 256 MiB", "memory", "sym = 'gather'")
    program = bench.workload("known_latencies.c")
    small, step_ns = output_of(*recorder(bench), program, 1500, "mixed").split()
    hit_ns = ask(recording(bench), """select value / scale from meta, raw_event
                                      where key = 'l1_latency_cycles' and source = 'timer'""")[0][0]
    yield describe(bench, "Mixed loop: the cached load", f"{hit_ns:.1f}",
                   f"sym = 'mixed' and addr = {small}")
    yield describe(bench, "Mixed loop: the missing load", f"{float(step_ns) - 8 * hit_ns:.1f}",
                   f"sym = 'mixed' and addr != {small}")
    step_ns = output_of(*recorder(bench), program, 3000, "rare").split()[-1]
    yield describe(bench, "One load that misses 5% of the time", step_ns, "sym = 'rare'")


def coverage(bench: Bench, among: str = "1") -> str:
    path = recording(bench)
    loads = ask(path, f"select count(*) from samples where op = 'load' and {among}")[0][0]
    return f"{weighted_share(path, among):.1%}" if loads > 100 else "few loads"


def slowdowns(bench: Bench, alone: Callable[[], float],
              recorded: Callable[[], float]) -> list[float]:
    """Each long, recorded run lies between two short ones alone, so that drift cancels."""
    baselines, times = [alone()], []
    for _ in range(min(bench.runs, LONG_RUNS)):
        times.append(recorded())
        baselines.append(alone())
    return [each / statistics.median(baselines) - 1 for each in times]


def costs(bench: Bench, slower: list[float]) -> list[str]:
    in_probe = ask(recording(bench), """
        select value / ((select total(cost) from samples) + (select total(cost) from skipped))
        from meta where key = 'probe_ns'""")[0][0]
    return [f"{in_probe:.1%}", f"{statistics.median(slower):.1%}",
            ", ".join(f"{each:.1%}" for each in slower)]


def workload_costs(bench: Bench, program: Path) -> Rows:
    medians = []
    for pattern in PATTERNS:
        slower = slowdowns(bench, lambda: nanoseconds_a_step(program, 1000, pattern),
                           lambda: nanoseconds_a_step(*recorder(bench), program,
                                                      LONG_RUN_SECONDS * 1000, pattern))
        medians.append(statistics.median(slower))
        yield [pattern, coverage(bench, f"sym = '{pattern.partition(':')[0]}'"),
               *costs(bench, slower)]
    yield ["Mean of the workloads", "", "", f"{statistics.mean(medians):.1%}", ""]


def cpu_seconds(bench: Bench, launcher: list[Word], command: list[Word], times: int) -> float:
    """For one of so many runs. The kernel charges a tick, and the probe with it, to the thread
    that it interrupts. bash's `times` counts milliseconds, where GNU time counts tens of them."""
    report = bench.folder / "times"
    once = shlex.join(map(str, command))
    execute(*launcher, "bash", "-ec", f"{once};" * times + 'LC_ALL=C; times > "$0"', report)
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds
               in re.findall(r"(\d+)m([\d.]+)s", report.read_text())) / times


def program_costs(bench: Bench) -> Rows:
    for command in real_programs(bench):
        execute(*recorder(bench, "-t", "load"), *command)
        single = coverage(bench)
        seconds = cpu_seconds(bench, [], command, 1)
        slower = slowdowns(bench, lambda: cpu_seconds(bench, [], command, math.ceil(1 / seconds)),
                           lambda: cpu_seconds(bench, recorder(bench), command,
                                               math.ceil(LONG_RUN_SECONDS / seconds)))
        yield [command[0], single, coverage(bench), *costs(bench, slower)]


def start_up_ms(bench: Bench, *options: Word) -> tuple[float, float]:
    """The best times from starting memrec until its command runs, and until memrec has ended."""
    def once() -> tuple[float, float]:
        begin = time.time_ns()
        started = int(output_of(*recorder(bench, "-U", *options), "date", "+%s%N"))
        return (started - begin) / 1e6, (time.time_ns() - begin) / 1e6
    starts, ends = zip(*(once() for _ in range(10)))
    return min(starts), min(ends)


def run(bench: Bench) -> None:
    trial = [str(word) for word in (bench.memrec, "--source=timer", "-o", recording(bench), "true")]
    refusal = subprocess.run(trial, capture_output=True, text=True).stderr.partition("weights: ")[2]
    if refusal:
        print(f"\nSkipped: {refusal.splitlines()[0]}.")
        return
    patterns = bench.workload("access_patterns.c")
    print_table(["Pointer chase over", "Its own ns, alone", "Recorded", "The probe's mean", "Error",
                 "Commonest level"], chases(bench, patterns))
    print_table(["Load", "Expected mean, ns", "Mean", "p50", "Accesses in RAM",
                 "Samples with a weight"], hard_cases(bench, patterns))
    columns = ["Time in the probe", "Slowdown, by CPU time", "In each run"]
    print_table([f"Workload, {LONG_RUN_SECONDS} s", "Load samples with a weight", *columns],
                workload_costs(bench, patterns))
    print_table(["Program", "Load samples with a weight, one run",
                 f"Started again and again for {LONG_RUN_SECONDS} s", *columns],
                program_costs(bench))
    times = zip(("Until the command starts", "Until memrec ends"), start_up_ms(bench),
                start_up_ms(bench, "--no-probe"))
    print_table(["Milliseconds", "With the probe", "Without", "Added"],
                ([name, f"{on:.0f}", f"{off:.0f}", f"{on - off:.0f}"] for name, on, off in times))
