"""`memrep --waiting` on real programs, against 1 - small / large of their CPU time for each
operation. The data is synthetic. Run it as root, so that time in the kernel is seen. The truth is
rough: a program's own code and state overflow the first-level cache even on small data.
"""
import json
import time
from pathlib import Path
from typing import Any

from benchlib import Bench, print_table, share_row

from benchmarks._estimates import Estimate, estimate, true_waiting
from benchmarks._real_programs import PROGRAMS, Worker, ask, started

SIZES = {"small": False, "large": True}
MOST_ERROR = MOST_UNKNOWN = 15


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def record_phase(bench: Bench, worker: Worker, is_large: bool, path: Path) -> dict[str, Any]:
    worker.work(is_large)  # The first round takes the page faults.
    with started(bench.memrec, "-q", "--no-probe", "-o", path, "--pid", worker.pid, "--",
                 "cat") as recorder:
        ask(recorder, "0")  # The command runs once sampling has begun.
        start, before = time.monotonic(), cpu_ns(worker.pid)
        operations = worker.work(is_large)
        phase = {"ns_each": (cpu_ns(worker.pid) - before) / operations,
                 "time": f"{start:.6f},{time.monotonic():.6f}"}
        recorder.communicate()
    return phase


def score(bench: Bench, name: str) -> tuple[list[float], list[Estimate]]:
    """The time for each operation and the estimate, on small and on large data."""
    timings = bench.kept("waiting", f"{name}.json")
    paths = {size: bench.kept("waiting", f"{name}-{size}.db") for size in SIZES}
    if not timings.exists():
        with PROGRAMS[name](bench) as worker:
            timings.write_text(json.dumps({size: record_phase(bench, worker, is_large, paths[size])
                                           for size, is_large in SIZES.items()}))
    phases = json.loads(timings.read_text())
    times = [phases[size]["ns_each"] for size in SIZES]
    return times, [estimate(bench, paths[size], true_waiting(times[0], ns), "--time",
                            phases[size]["time"]) for size, ns in zip(SIZES, times)]


def run(bench: Bench) -> None:
    results = {name: score(bench, name) for name in PROGRAMS if bench.wants(name)}
    print_table(["Program", "Data", "ns each", "True waiting", "Estimate", "Range", "Unknown"],
                ([name, size, f"{ns:.1f}", f"{each.truth:.0f}%", f"{each.waiting:.0f}%",
                  f"{each.low:.0f}-{each.high:.0f}%", f"{each.unknown:.0f}%"]
                 for name, result in results.items() for size, ns, each in zip(SIZES, *result)))
    estimates = [each for _, both in results.values() for each in both]
    print_table(["What", "Result", "Target"], [
        share_row(f"Within {MOST_ERROR} points",
                  [each.error <= MOST_ERROR for each in estimates], 100),
        share_row(f"At most {MOST_UNKNOWN}% unknown",
                  [each.unknown <= MOST_UNKNOWN for each in estimates], 100),
    ])
