"""`memrep --waiting` on synthetic loops, against 1 - small / large of their own times, and their
patterns, strides, footprints and bandwidths against their source. The rules were fitted to the set
`first`; the set `second` was written without sight of them. Cases are named like first-gcc-O2.
A sparse walk's footprint may be either its lines or the range that they are spread over.
"""
import dataclasses
import platform
from pathlib import Path
from typing import Iterator, Optional, Sequence

from benchlib import ROOT, Bench, execute, number_in, output_of, print_table, share_row, verdict

from benchmarks._estimates import Estimate, estimate, true_waiting
from benchmarks._loop_facts import LOOPS, MORE_LOOPS, SEQUENTIAL, Facts, stride_of

SETS = {"first": ("waiting_loops.c", LOOPS), "second": ("waiting_more_loops.c", MORE_LOOPS)}
FLAGS = [["-O1"], ["-O2"], ["-O3"], ["-O2", "-funroll-loops"]]
FLAGS += [["-O3", "-mavx2"]] * (platform.machine() == "x86_64")
BUILDS = [[compiler, *flags] for compiler in ("gcc", "clang") for flags in FLAGS]
SMALL, MOST_BYTES = 16 << 10, 512 << 20
SECONDS, FREQUENCY = "0.25", 4000
# Strides, footprints and bandwidths are scored where this percentage of the time truly waits.
LEAST_WAITING = 20
Row = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Case:
    """One loop of one build, at one size."""
    build: str
    loop: str
    level: str
    size: int
    facts: Facts
    ns_each: float
    estimate: Estimate
    rows: list[Row]  # By pattern and stride.
    widths: set[int]  # Of its sampled accesses.

    def __str__(self) -> str:
        return f"{self.build} {self.loop} in {self.level}"

    def main_figure(self, column: str) -> Optional[float]:
        """A figure of the row that waits most, among those with the loop's main pattern."""
        rows = [row for row in self.rows if row["pattern"] == self.facts.pattern] or self.rows
        return number_in(max(rows, key=waiting_of)[column]) if rows else None


def waiting_of(row: Row) -> float:
    return number_in(row["wait"]) or 0


def data_sizes() -> dict[str, int]:
    """Powers of two that lie well inside each level."""
    caches = {int((index / "level").read_text()): int((index / "size").read_text()[:-2]) << 10
              for index in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")}
    sizes = {"L1": SMALL, "L2": max(caches[2] // 4, 256 << 10)}
    if 3 in caches:
        sizes["L3"] = min(4 * caches[2], caches[3] // 2)
    sizes["RAM"] = min(max(8 * max(caches.values()), 128 << 20), MOST_BYTES)
    return {level: 1 << size.bit_length() - 1 for level, size in sizes.items()}


def record(bench: Bench, set_name: str, build: list[str],
           size: int) -> tuple[Path, dict[str, float]]:
    """The recording of every loop at one size, and each loop's time for an operation."""
    source, loops = SETS[set_name]
    program = bench.kept("waiting", f"{set_name}-{''.join(build)}")
    path, timings = Path(f"{program}-{size}.db"), Path(f"{program}-{size}.txt")
    if not timings.exists():
        execute(*build, "-g", "-D_GNU_SOURCE", "-pthread", ROOT / "tests" / "workloads" / source,
                "-o", program)
        timings.write_text(output_of(bench.memrec, "-q", "--no-probe", "--all-user", "-F",
                                     FREQUENCY, "-o", path, "--", program, SECONDS,
                                     *(f"{loop}:{size}" for loop in loops)))
    lines = (line.split() for line in timings.read_text().splitlines())
    return path, {loop: float(ns) for loop, _, ns in lines}


def cases_of(bench: Bench, set_name: str, build: list[str]) -> Iterator[Case]:
    small_ns = record(bench, set_name, build, SMALL)[1]
    for level, size in data_sizes().items():
        path, ns = record(bench, set_name, build, size)
        rows = bench.report(path, "--sort=sym,pattern,stride", "-F", "+wait,footprint,bandwidth")
        widths = bench.report(path, "--sql", """select distinct sym, access_size from samples
                                                where access_size""")
        for loop, facts in SETS[set_name][1].items():
            truth = true_waiting(small_ns[loop], ns[loop])
            yield Case("".join(build), loop, level, size, facts, ns[loop],
                       estimate(bench, path, truth, "-S", loop),
                       [row for row in rows if row["sym"] == loop],
                       {int(row["access_size"]) for row in widths if row["sym"] == loop})


def worst_row(what: str, values: list[tuple[float, Case]], most: int) -> Sequence[str]:
    value, case = max(values, key=lambda pair: pair[0])
    return [what, f"{value:.0f} ({case})", verdict(str(most), value <= most)]


def waiting_rows(cases: list[Case]) -> Iterator[Sequence[str]]:
    large = [case for case in cases if case.size > SMALL]
    yield share_row("Within 10 points", [case.estimate.error <= 10 for case in large], 85)
    yield worst_row("Worst error", [(case.estimate.error, case) for case in large], 30)
    yield worst_row("Most waiting on small data",
                    [(case.estimate.waiting, case) for case in cases if case.size == SMALL], 10)
    yield worst_row("Most waiting where arithmetic, branches or forwarding are the limit",
                    [(case.estimate.waiting, case) for case in large
                     if case.facts.is_core_bound], 10)
    held = sum(case.estimate.holds_truth for case in large)
    yield ["The truth is inside the range", f"{held} of {len(large)} ({held / len(large):.0%})", ""]


def pattern_rows(cases: list[Case], faults: list[Sequence[object]]) -> Iterator[Sequence[str]]:
    shares = {"right": 0.0, "wrong": 0.0, "none": 0.0}
    for case in cases:
        total = sum(waiting_of(row) for row in case.rows)
        for row in filter(waiting_of, case.rows):
            is_right = row["pattern"] in (case.facts.pattern, *case.facts.others)
            kind = "right" if is_right else "none" if row["pattern"] == "N/A" else "wrong"
            points = case.estimate.waiting * waiting_of(row) / total
            shares[kind] += points
            if not is_right and points > 10:
                faults.append([case, "pattern", row["pattern"], case.facts.pattern])
    right, wrong = (100 * shares[kind] / (sum(shares.values()) or 1) for kind in ("right", "wrong"))
    yield ["Pattern right, by share of waiting", f"{right:.1f}%", verdict("90%", right >= 90)]
    yield ["Pattern wrong", f"{wrong:.1f}%", verdict("2%", wrong < 2)]


def figures_of(case: Case) -> Iterator[tuple[str, Optional[float], float, bool]]:
    """Each figure that the source decides: its name, memrep's value, the truth, and their match."""
    facts = case.facts
    if stride := stride_of(case.loop, facts, case.size):
        vectors = {width for width in case.widths if width > stride and facts.pattern == SEQUENTIAL}
        said = case.main_figure("stride")
        truths = vectors or {stride}
        yield "stride", said, max(truths), abs(said or 0) in truths
    if facts.touched:
        said, truth = case.main_figure("footprint"), facts.touched * case.size
        yield "footprint", said, truth, any(1 / 2 <= (said or 0) / (share * case.size) <= 2
                                            for share in (facts.touched, facts.span) if share)
    if facts.bytes_each:
        said, truth = case.main_figure("bandwidth"), facts.bytes_each * 1e9 / case.ns_each
        yield "bandwidth", said, truth, abs((said or 0) - truth) <= truth / 5


def figure_rows(cases: list[Case], faults: list[Sequence[object]]) -> Iterator[Sequence[str]]:
    titles = {"stride": "Stride exact", "footprint": "Footprint within a factor of 2",
              "bandwidth": "Bandwidth within 20%"}
    passes: dict[str, list[bool]] = {name: [] for name in titles}
    for case in cases:
        if case.estimate.truth >= LEAST_WAITING:
            for name, said, truth, is_right in figures_of(case):
                passes[name].append(is_right)
                if not is_right:
                    faults.append([case, name, "N/A" if said is None else f"{said:,.0f}",
                                   f"{truth:,.0f}"])
    return (share_row(title, passes[name], 100) for name, title in titles.items())


def run(bench: Bench) -> None:
    for set_name in SETS:
        cases = [case for build in BUILDS if bench.wants(f"{set_name}-{''.join(build)}")
                 for case in cases_of(bench, set_name, build)]
        if not cases:
            continue
        faults: list[Sequence[object]] = [
            [case, "waiting", f"{case.estimate.waiting:.0f}%, {case.estimate.unknown:.0f}% unknown",
             f"{case.estimate.truth:.0f}%"] for case in cases if case.estimate.error > 10]
        scores = [*waiting_rows(cases), *pattern_rows(cases, faults), *figure_rows(cases, faults)]
        print(f"\n### The {set_name} set")
        print_table(["Missed", "Figure", "memrep", "Truth"], faults)
        print_table(["What", "Result", "Target"], scores)
