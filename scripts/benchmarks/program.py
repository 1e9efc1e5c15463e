"""What --heap, region markers and call chains cost the program, and how true regions' times are."""
import shutil
import subprocess
from typing import Iterator, Sequence

import latencies
from benchlib import Bench, Word, execute, print_table

ALLOCATIONS = 10_000_000
PERL = "for (1..4) { my %h; $h{$_} = [$_, 'x' x ($_ % 40)] for 1..150000 }"


def recorder(bench: Bench, *options: Word) -> list[Word]:
    return [bench.memrec, "--source=timer", "-o", bench.folder / "program.db", *options, "--"]


def ask(bench: Bench, sql: str) -> list[tuple]:
    return latencies.ask(bench.folder / "program.db", sql)


def heap_costs(bench: Bench) -> Iterator[Sequence[object]]:
    commands: dict[str, list[Word]] = {
        f"{ALLOCATIONS:,} mallocs": [bench.workload("allocations.c"), "churn", ALLOCATIONS]}
    busy = bench.workload("busy_heap.cpp", "-O2", "-g", "-lstdc++")
    commands["four threads"] = [busy, "threads"]
    commands["2,000,000 live objects"] = [busy, "live"]
    commands["C++ containers"] = [busy, "containers"]
    if shutil.which("perl"):
        commands["perl, filling hashes"] = ["perl", "-e", PERL]
    for name, command in commands.items():
        alone = bench.measure(*command).seconds
        sampled = bench.measure(*recorder(bench), *command).seconds
        ours = bench.measure(*recorder(bench, "--heap"), *command).seconds
        lost = ask(bench, "select value from meta where key = 'heap_lost_events'")[0][0]
        row = [name, f"{alone:.2f}", f"{sampled:.2f}", f"{ours:.2f}", lost]
        if not shutil.which("heaptrack"):
            yield [*row, "not installed", "N/A", "N/A"]
            continue
        theirs = bench.measure("heaptrack", "-o", bench.folder / "heaptrack", *command).seconds
        yield [*row, f"{theirs:.2f}", f"{(ours - sampled) / (theirs - alone):.0%}",
               f"{(ours - alone) / (theirs - alone):.0%}"]


def marker_costs(bench: Bench) -> Iterator[Sequence[object]]:
    program = bench.workload("regions.c")
    for name, count in [("nothing records", 200_000_000), ("memrec records", 1_000_000)]:
        prefix = recorder(bench) if name == "memrec records" else []
        command = [str(word) for word in (*prefix, program, "pairs", count)]
        best = min(float(subprocess.run(command, stdin=subprocess.DEVNULL, check=True,
                                        capture_output=True).stdout) for _ in range(bench.runs))
        left = "N/A"
        if prefix:
            mean = ask(bench, "select mean_ns from regions where region = 'empty'")[0][0]
            left = f"{mean:.1f}"
        yield [name, f"{best:.1f}", left]


def linearity(bench: Bench) -> Iterator[Sequence[object]]:
    """The shortest of each region's runs, since a longer one was interrupted."""
    program = bench.workload("regions.c")

    def shortest(steps: int) -> list[tuple]:
        execute(*recorder(bench, "-F", 100), program, "loops", steps)
        return ask(bench, "select cast(region as integer), min_ns from regions order by 1")
    steps, nanoseconds = shortest(1000)[-1]
    rows = shortest(round(10_000 * steps / nanoseconds))
    usual = rows[2][1] / rows[2][0]
    for steps, nanoseconds in rows:
        yield [f"{steps:,}", f"{nanoseconds / 1000:,.2f}", f"{nanoseconds / steps / usual:.3f}"]


def chain_costs(bench: Bench) -> Iterator[Sequence[object]]:
    if not shutil.which("perl"):
        return
    options: list[list[str]] = [[], ["-g"], ["--call-graph=dwarf"]]
    for option in options:
        seconds = bench.measure(*recorder(bench, *option), "perl", "-e", PERL).seconds
        samples, whole = ask(bench, "select count(*), total(stack_id in (select stack_id from "
                                    "stacks where sym = 'main')) from samples")[0]
        yield [" ".join(option) or "none", f"{seconds:.2f}", f"{whole / samples:.0%}"]


def run(bench: Bench) -> None:
    print_table(["Program", "Alone, s", "memrec, s", "With --heap, s", "Events lost",
                 "heaptrack, s", "--heap adds, of heaptrack's", "memrec --heap adds in all"],
                heap_costs(bench))
    print_table(["Markers", "A begin and an end, ns", "An empty region's mean_ns"],
                marker_costs(bench))
    print_table(["Steps in the region", "min_ns, in µs", "Time a step, against the middle row's"],
                linearity(bench))
    print_table(["Call chains of perl", "Seconds", "Samples whose chain reaches main"],
                chain_costs(bench))
