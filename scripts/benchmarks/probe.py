"""The latency probe at the default rate: its latencies against the workloads' own clocks, how many
load samples get a weight, and what it costs. Slowdowns are in wall-clock time, and include the
timer's own. Sampling is switched on and off in turns, so that a drift in the machine's speed
cancels. It takes about eight minutes.
"""
import bisect
import math
import socket
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import Bench, Word, execute, output_of, print_table
from latencies import ask, mean_ns, median_ns, share, weighted_share

from benchmarks.timer import nanoseconds_a_step, real_programs

Rows = Iterator[Sequence[object]]
Turns = list[tuple[float, float]]  # The time that some work took with sampling, and without.
CHASES_KIB = [16, 128, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20]
PATTERNS = ["cached", "chase:256", "chase", "gather", "stream", "update", "stores", "compute"]
LONG_RUN_SECONDS = 5
TURN_SECONDS = 0.25
PROGRAM_RECORDINGS = 5  # One run of a real program differs from the next by several percent.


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
    if loads <= 100:
        return "few loads"
    return f"{weighted_share(path, among):.1%} ({share(path, 'mem not null', among):.1%})"


class Switched:
    """A command under memrec, with sampling that is off until it is switched on."""

    def __init__(self, bench: Bench, *command: Word) -> None:
        self.channel, theirs = socket.socketpair()
        with theirs:
            fd = theirs.fileno()
            self.process = start(*recorder(bench, "--delay=-1", f"--control=fd:{fd},{fd}"),
                                 *command, pass_fds=[fd])
        self.switch("ping")

    def switch(self, verb: str) -> int:
        self.channel.sendall(f"{verb}\n".encode())
        self.channel.recv(16)
        return time.monotonic_ns()


def start(*command: Word, pass_fds: Sequence[int] = ()) -> "subprocess.Popen[str]":
    return subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, bufsize=1,
                            stdout=subprocess.PIPE, text=True, pass_fds=pass_fds)


def costs(bench: Bench, turns: Turns) -> list[str]:
    in_probe = ask(recording(bench), """
        select value / ((select total(cost) from samples) + (select total(cost) from skipped))
        from meta where key = 'probe_ns'""")[0][0]
    error = statistics.stdev(on / off for on, off in turns) / math.sqrt(len(turns))
    return [f"{in_probe:.1%}", f"{slowdown(turns):.1%}", f"{error:.1%}"]


def slowdown(turns: Turns) -> float:
    return statistics.mean(on for on, _ in turns) / statistics.mean(off for _, off in turns) - 1


def workload_turns(bench: Bench, program: Path, pattern: str) -> Turns:
    """In one process: another would get other pages, and differ by more than sampling costs."""
    recorded = Switched(bench, program, 1000 * (2 * LONG_RUN_SECONDS + 1) + 200, pattern)
    time.sleep(0.5)  # For the workload to fill its array.
    switches = []
    for verb in ["disable", "enable"] * round(LONG_RUN_SECONDS / TURN_SECONDS) + ["disable"] * 2:
        switches.append(recorded.switch(verb))
        time.sleep(TURN_SECONDS)
    ns, steps = Counter[int](), Counter[int]()
    for line in recorded.process.communicate()[0].splitlines():
        if line.startswith("slice "):
            begin, end, _, count = map(int, line.split()[2:])
            turn = bisect.bisect(switches, begin) - 1
            ns[turn] += end - begin
            steps[turn] += count
    pace = [ns[turn] / steps[turn] for turn in range(len(switches) - 1)]
    return [(pace[on], (pace[on - 1] + pace[on + 1]) / 2) for on in range(1, len(pace), 2)]


def workload_costs(bench: Bench, program: Path) -> Rows:
    slowdowns = []
    for pattern in PATTERNS:
        turns = workload_turns(bench, program, pattern)
        slowdowns.append(slowdown(turns))
        yield [pattern, coverage(bench, f"sym = '{pattern.partition(':')[0]}'"),
               *costs(bench, turns)]
    yield ["Mean of the workloads", "", "", f"{statistics.mean(slowdowns):.1%}", ""]


def seconds_of_a_run(shell: "subprocess.Popen[str]") -> float:
    assert shell.stdin and shell.stdout
    begin = time.monotonic()
    shell.stdin.write("\n")
    if not shell.stdout.readline():
        raise SystemExit(f"{shell.args!r} failed")
    return time.monotonic() - begin


def program_turns(bench: Bench, command: list[Word]) -> Turns:
    """Two shells take turns to run it, one of them under memrec."""
    script = 'while read go; do "$@" </dev/null >/dev/null 2>&1; echo; done'
    shell: list[Word] = ["sh", "-ec", script, "sh", *command]
    recorded, alone, turns = Switched(bench, *shell), start(*shell), Turns()
    while sum(on for on, _ in turns) < LONG_RUN_SECONDS:
        off = seconds_of_a_run(alone)
        recorded.switch("enable")
        turns.append((seconds_of_a_run(recorded.process), off))
        recorded.switch("disable")
    alone.communicate()
    recorded.process.communicate()
    return turns


def program_costs(bench: Bench) -> Rows:
    for command in real_programs(bench):
        execute(*recorder(bench, "-t", "load"), *command)
        single = coverage(bench)
        turns = [turn for _ in range(PROGRAM_RECORDINGS) for turn in program_turns(bench, command)]
        yield [command[0], single, coverage(bench), *costs(bench, turns)]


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
    columns = ["Time in the probe", "Slowdown", "Its standard error"]
    print_table([f"Workload, {LONG_RUN_SECONDS} s", "Loads with a weight (a level)", *columns],
                workload_costs(bench, patterns))
    print_table(["Program", "Loads with a weight (a level), one run",
                 f"Started again and again for {LONG_RUN_SECONDS} s", *columns],
                program_costs(bench))
    times = zip(("Until the command starts", "Until memrec ends"), start_up_ms(bench),
                start_up_ms(bench, "--no-probe"))
    print_table(["Milliseconds", "With the probe", "Without", "Added"],
                ([name, f"{on:.0f}", f"{off:.0f}", f"{on - off:.0f}"] for name, on, off in times))
