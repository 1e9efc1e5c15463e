"""The timer source without the latency probe: its accuracy on loops with known answers
(tests/workloads/access_patterns.c), what becomes of ticks in real programs, and its cost.
"""
import os
import random
import shutil
import statistics
from pathlib import Path
from typing import Any, Iterator, Sequence

import latencies
from benchlib import ROOT, Bench, Word, execute, output_of, print_table
from known_answers import MISSING, Pattern, score, worst_share_error

BUILDS = ["-O0", "-O0 -mno-red-zone", "-O1", "-O2", "-O3"]
SQL = """create table t(a, b);
    with recursive c(x) as (select 1 union all select x + 1 from c where x < 400000)
    insert into t select random(), x from c;
    create index i on t(a); select count(*) from t x join t y on x.a = y.a"""
PERL = "my (%h, $s); $h{$_ * 7919} = $_ for 1..600000; $s += $h{$_} for keys %h"


def recorder(bench: Bench, *options: Word) -> list[Word]:
    return [bench.memrec, "--source=timer", "--no-probe", "-o", bench.folder / "timer.db", *options,
            "--"]


def ask(bench: Bench, sql: str) -> list[Any]:
    return latencies.ask(bench.folder / "timer.db", sql)


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "N/A"


def accuracy(bench: Bench) -> Iterator[Sequence[object]]:
    program, stripped = bench.folder / "patterns", bench.folder / "stripped"
    for compiler in filter(shutil.which, ("gcc", "clang")):
        for flags in BUILDS:
            execute(compiler, *flags.split(), ROOT / "tests/workloads/access_patterns.c", "-o",
                    program)
            execute("strip", "-o", stripped, program)
            runs = [score(bench.folder / "timer.db",
                          output_of(*recorder(bench, "-U", "-F", 4000), copy, 1500), program)
                    for copy in (program, stripped)]
            every: list[Pattern] = [pattern for run in runs for pattern in run.values()]
            addresses = sum(p.with_address for p in every)
            fewest = min((p for p in every if p.name in MISSING),
                         key=lambda p: p.with_address / p.samples)
            yield [f"{compiler} {flags}", f"{max(map(worst_share_error, runs)):.1f}",
                   percent(sum(run["compute"].cost for run in runs), sum(p.cost for p in every)),
                   percent(addresses, sum(p.samples for p in every)),
                   f"{percent(fewest.with_address, fewest.samples)} ({fewest.name})",
                   f"{sum(p.wrong for p in every)} of {addresses}"]


def real_programs(bench: Bench) -> list[list[Word]]:
    generator, lines = random.Random(bench.seed), bench.folder / "lines"
    lines.write_text("".join(f"{generator.getrandbits(40)}\n" for _ in range(600000)))
    commands: list[list[Word]] = [
        ["dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=1M"], ["sqlite3", ":memory:", SQL],
        ["xz", "-3", "-c", lines], ["sort", "--parallel=1", lines], ["perl", "-e", PERL]]
    return [command for command in commands if shutil.which(str(command[0]))]


def tick_fates(bench: Bench) -> Iterator[Sequence[object]]:
    for command in real_programs(bench):
        execute(*recorder(bench, "-U", "-F", 4000), *command)
        samples, addresses = ask(bench, "select count(*), count(addr) from samples")[0]
        skipped = dict(ask(bench, "select reason, samples from skipped"))
        ticks, idle = samples + sum(skipped.values()), skipped.get("no access", 0)
        yield [command[0], percent(samples, ticks), percent(idle, ticks),
               percent(ticks - samples - idle, ticks), percent(addresses, samples)]


def nanoseconds_a_step(*command: Word) -> float:
    cpu_ns, steps = output_of(*command).split("\n")[0].split()[-2:]
    return int(cpu_ns) / int(steps)


def slowdowns(bench: Bench, program: Path) -> Iterator[Sequence[object]]:
    for pattern in ("compute", "cached", "chase:256", "chase", "stream"):
        row = [pattern]
        for rate in (1000, 4000):
            ratios = [nanoseconds_a_step(*recorder(bench, "-F", rate), program, 400, pattern)
                      / nanoseconds_a_step(program, 400, pattern) for _ in range(bench.runs)]
            row.append(f"{100 * (statistics.median(ratios) - 1):.1f}%")
        yield row


def recorder_cost(bench: Bench, rate: int) -> tuple[float, int]:
    """The CPU seconds that memrec itself takes to record sqlite3, and the ticks."""
    report, before = bench.folder / "times", os.times()
    execute(*recorder(bench, "-U", "-F", rate), "time", "--format=%U %S", f"--output={report}",
            "sqlite3", ":memory:", SQL)
    seconds = sum(os.times()[2:4]) - sum(before[2:4]) - sum(map(float, report.read_text().split()))
    ticks = "select (select count(*) from samples) + total(samples) from skipped"
    return seconds, int(ask(bench, ticks)[0][0])


def run(bench: Bench) -> None:
    print_table(["Build", "Worst share error, points", "Load-free loop's share", "With an address",
                 "Lowest of one loop", "Wrong addresses"], accuracy(bench))
    print_table(["User-mode ticks of", "At an access", "At none", "Unknown",
                 "Samples with an address"], tick_fates(bench))
    print_table(["Slowdown of", "At 1 kHz", "At 4 kHz"],
                slowdowns(bench, bench.workload("access_patterns.c")))
    if shutil.which("sqlite3"):
        (few_seconds, few), (seconds, many) = (recorder_cost(bench, rate) for rate in (2000, 40000))
        print(f"\nEach further tick of sqlite3 costs memrec "
              f"{1e6 * (seconds - few_seconds) / (many - few):.1f} µs of CPU time.")
