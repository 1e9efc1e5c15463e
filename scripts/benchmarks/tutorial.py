"""The gain of each fix of the tutorial: the seconds that examples/bank.c gives for its three
jobs, without memrec, as the median of several runs.
"""
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import ROOT, Bench, execute, print_table


def time_jobs(program: Path, runs: int) -> list[float]:
    outputs = [subprocess.run([program], capture_output=True, text=True, check=True).stdout
               for _ in range(runs)]
    return [statistics.median(float(line.split()[2]) for line in job)
            for job in zip(*(output.splitlines() for output in outputs))]


def versions(bench: Bench) -> Iterator[Sequence[str]]:
    source, program = shutil.copy(ROOT / "examples" / "bank.c", bench.folder), bench.folder / "bank"
    first = 0.0
    for patch in [None, *sorted((ROOT / "examples").glob("*.patch"))]:
        if patch:
            execute("patch", source, patch)
        execute("cc", "-O2", "-g", "-pthread", source, "-o", program)
        jobs = time_jobs(program, bench.runs)
        first = first or sum(jobs)
        yield [f"with `{patch.name}`" if patch else "`bank.c`",
               *(f"{seconds:.3f}" for seconds in (*jobs, sum(jobs))), f"{first / sum(jobs):.1f}x"]


def run(bench: Bench) -> None:
    print_table(["Version", "payments", "audits", "turnover", "All", "Speed-up"], versions(bench))
