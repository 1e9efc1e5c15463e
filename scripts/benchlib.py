"""What the sections of scripts/bench share: timing, peak memory, perf, inputs and tables."""
import csv
import dataclasses
import fnmatch
import io
import re
import resource
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterable, Optional, Sequence, Union

import synthetic

ROOT = Path(__file__).resolve().parents[1]
Word = Union[str, Path, int]

# A command is not repeated once its runs have taken this long.
ENOUGH_SECONDS = 2.0

COMPARISON = ["Command", "Seconds", "perf's", "Speed-up", "Target", "Peak MB", "perf's"]


@dataclasses.dataclass(frozen=True, order=True)
class Measurement:
    seconds: float  # By the wall clock, unless Bench.by_cpu.
    peak_mb: float


@dataclasses.dataclass(frozen=True)
class Target:
    speed_up: int
    memory_divisor: Optional[int] = None


def verdict(target: str, is_met: bool) -> str:
    return f"{target}, {'met' if is_met else '**missed**'}"


def share_row(what: str, passes: Sequence[bool], least_percent: int) -> Sequence[str]:
    """A row that says how many cases passed, and whether that is enough."""
    if not passes:
        return [what, "N/A", ""]
    percent = 100 * sum(passes) / len(passes)
    return [what, f"{sum(passes)} of {len(passes)} ({percent:.0f}%)",
            verdict(f"{least_percent}%", percent >= least_percent)]


def compare(work: str, ours: Measurement, perf: Optional[Measurement],
            target: Optional[Target] = None) -> Sequence[str]:
    """A row under the headers COMPARISON."""
    if not perf:
        return [f"`{work}`", f"{ours.seconds:.3f}", "N/A", "N/A", "", f"{ours.peak_mb:.0f}", "N/A"]
    speed_up, judged = perf.seconds / ours.seconds, ""
    if target:
        divisor = target.memory_divisor
        judged = verdict(f"{target.speed_up}x" + (f" in 1/{divisor} the memory" if divisor else ""),
                         speed_up >= target.speed_up
                         and (divisor or 0) * ours.peak_mb <= perf.peak_mb)
    return [f"`{work}`", f"{ours.seconds:.3f}", f"{perf.seconds:.3f}", f"{speed_up:.1f}x", judged,
            f"{ours.peak_mb:.0f}", f"{perf.peak_mb:.0f}"]


def number_in(cell: str) -> Optional[float]:
    return None if cell == "N/A" else float(cell)


def cpu_model() -> str:
    found = re.search(r"^(?:model name|cpu)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return found.group(1) if found else "unknown processor"


def execute(*command: Word) -> float:
    """Runs a command without its output, and returns its seconds. A failure ends the benchmark."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    result = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, errors="replace")
    seconds = time.perf_counter() - start
    if result.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{result.stderr}")
    return seconds


def output_of(*command: Word) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True,
                          text=True).stdout


def cpu_seconds(*command: Word) -> float:
    """As `execute`, but the seconds are the CPU time of all its threads and children."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    execute(*command)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as `rows` yields it."""
    print(f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(str(cell) for cell in row)} |", flush=True)


class Bench:
    def __init__(self, build: Path, folder: Path, inputs: Path, perfs: list[str], sizes: list[int],
                 seed: int, runs: int, by_cpu: bool, only: list[str]) -> None:
        self.build = build
        self.memrec = build / "memrec"
        self.memrep = build / "memrep"
        self.folder = folder  # For scratch files; removed at the end.
        self.inputs = inputs  # For synthetic files, which a later run may find there.
        self.sizes = sizes
        self.seed = seed
        self.runs = runs
        self.by_cpu = by_cpu
        self.only = only
        for perf in perfs:
            if not shutil.which(perf):
                sys.exit(f"cannot run {perf}; name a perf program")
        self.perfs = perfs + ["perf"] * bool(shutil.which("perf"))

    def describe_perfs(self) -> str:
        versions = [subprocess.run([perf, "--version"], capture_output=True, text=True).stdout
                    for perf in self.perfs]
        return " and ".join(version.strip() for version in versions) or "perf is not installed"

    def wants(self, case: str) -> bool:
        return any(fnmatch.fnmatchcase(case, pattern) for pattern in self.only)

    def kept(self, section: str, name: str) -> Path:
        """The place for a file that a later run may use again."""
        (self.inputs / section).mkdir(exist_ok=True)
        return (self.inputs / section / name).resolve()

    def report(self, recording: Path, *options: Word) -> list[dict[str, str]]:
        """The rows that memrep prints."""
        text = output_of(self.memrep, "-i", recording, "--format=csv", *options)
        return list(csv.DictReader(io.StringIO(text)))

    def time(self, *command: Word) -> float:
        return cpu_seconds(*command) if self.by_cpu else execute(*command)

    def measure_once(self, *command: Word) -> Measurement:
        """Under GNU time, for the peak memory, which a child of this large process would not show.
        """
        report = self.folder / "peak"
        seconds = self.time("time", "--format=%M", f"--output={report}", *command)
        return Measurement(seconds, int(report.read_text()) / 1024)

    def measure(self, *command: Word) -> Measurement:
        """The best time of several runs."""
        first = self.measure_once(*command)
        times = [first.seconds]
        while len(times) < self.runs and sum(times) < ENOUGH_SECONDS:
            times.append(self.time(*command))
        return Measurement(min(times), first.peak_mb)

    def measure_perf(self, *arguments: Word) -> Optional[Measurement]:
        """The fastest perf's measurement; None if there is no perf."""
        return min((self.measure(perf, *arguments) for perf in self.perfs), default=None)

    def perf_data(self, samples: int, threaded: bool = False) -> Path:
        """A synthetic perf.data file, made once."""
        path = self.inputs / f"{'threads' if threaded else 'bulk'}-{samples}-{self.seed}.data"
        if not path.exists():
            draft = path.with_suffix(".draft")
            synthetic.write_bulk(draft, samples, self.seed, threaded)
            draft.rename(path)
        return path

    def recording(self, samples: int, threaded: bool = False) -> Path:
        """That file, imported once."""
        path = self.folder / f"{'threads' if threaded else 'bulk'}-{samples}.db"
        if not path.exists():
            execute(self.memrec, "--import", self.perf_data(samples, threaded), "-o", path)
        return path

    def workload(self, source: str, *flags: str) -> Path:
        """Compiles a file of tests/workloads, with -O2 -g unless flags are given."""
        program = self.folder / (Path(source).stem + "".join(flags).replace("/", "_"))
        execute("cc", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests" / "workloads" / source, "-o",
                program, "-pthread", *(flags or ("-O2", "-g")))
        return program
