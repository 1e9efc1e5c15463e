"""`memrep --advise` against making the change and timing it, on the synthetic programs of
tests/workloads/advice. A gain is the share of the whole process's CPU time that the fix saves.
The recordings hold what an ordinary user gets: user code alone, and no probe.
"""
import dataclasses
import functools
from pathlib import Path
from typing import Sequence

from benchlib import ROOT, Bench, Word, cpu_seconds, execute, print_table, share_row

SOURCES = ROOT / "tests" / "workloads" / "advice"
COMPILERS = {".c": "cc", ".cpp": "c++", ".F90": "gfortran"}
LEAST_GAIN, WIDEST_RANGE, MOST_PROMISED = 15, 30, 10

# A program's name begins with its fix, as `--advise` calls it.
FIXES = ["pad", "split", "interchange", "prefetch", "compact", "huge-pages", "shard", "reuse"]
# The programs whose fix is a setting of GLIBC_TUNABLES. The others' is -DFIXED.
TUNABLES = {
    "huge_pages_automaton": "glibc.malloc.hugetlb=1",
    "huge_pages_search": "glibc.malloc.hugetlb=1",
    "reuse_batches": "glibc.malloc.trim_threshold=1073741824",
}


@dataclasses.dataclass(frozen=True)
class Finding:
    fix: str
    low: float  # Both are NaN where no gain is given.
    high: float

    def __str__(self) -> str:
        return f"{self.fix} {self.low:.0f}-{self.high:.0f}%".replace(" nan-nan%", "")


@dataclasses.dataclass
class Version:
    """A program before its fix, or after."""
    bench: Bench
    source: Path
    is_fixed: bool = False

    def path(self, suffix: str) -> Path:
        return self.bench.kept("advice", self.source.stem + "-fixed" * self.is_fixed + suffix)

    @functools.cached_property
    def command(self) -> list[Word]:
        tunables = TUNABLES.get(self.source.stem) if self.is_fixed else None
        execute(COMPILERS[self.source.suffix], "-O2", "-g", "-D_GNU_SOURCE", "-pthread",
                *["-DFIXED"] * self.is_fixed, self.source, "-o", self.path(""), "-lm")
        return ["env", f"GLIBC_TUNABLES={tunables}", self.path("")] if tunables else [self.path("")]

    def seconds(self) -> float:
        path = self.path(".seconds")
        if not path.exists():
            # In a virtual machine the first runs may also pay for the host's page faults.
            path.write_text(str(min(cpu_seconds(*self.command) for _ in range(self.bench.runs))))
        return float(path.read_text())

    def findings(self) -> list[Finding]:
        path = self.path(".db")
        if not path.exists():
            execute(self.bench.memrec, "-q", "--no-probe", "--all-user", "--heap", "-o", path, "--",
                    *self.command)
        return [Finding(row["fix"], *(float(row[column].replace("N/A", "nan"))
                                      for column in ("gain_low", "gain_high")))
                for row in self.bench.report(path, "--advise")]


@dataclasses.dataclass(frozen=True)
class Pair:
    name: str
    fix: str
    gain: float
    before: list[Finding]
    after: list[Finding]

    @property
    def is_found(self) -> bool:
        return any(finding.fix == self.fix for finding in self.before[:2])

    @property
    def is_in_range(self) -> bool:
        return any(known.low <= round(self.gain) <= known.high <= known.low + WIDEST_RANGE
                   for known in [each for each in self.before if each.fix == self.fix][:1])

    @property
    def is_repeated(self) -> bool:
        return any(finding.fix == self.fix for finding in self.after)

    def row(self) -> Sequence[str]:
        faults = {"not found": not self.is_found, "out of range": not self.is_in_range,
                  "repeated": self.is_repeated}
        judged = ", ".join(fault for fault, applies in faults.items() if applies) or "right"
        return [self.name, f"{self.gain:.0f}%", listed(self.before), listed(self.after),
                judged if self.gain >= LEAST_GAIN else "not scored: the fix gains too little"]


def listed(findings: list[Finding]) -> str:
    return "; ".join(str(finding) for finding in findings[:3]) or "nothing"


def try_fix(bench: Bench, source: Path, fix: str) -> Pair:
    before, after = Version(bench, source), Version(bench, source, is_fixed=True)
    return Pair(source.stem, fix, 100 * (1 - after.seconds() / before.seconds()),
                before.findings(), after.findings())


def sources(bench: Bench, prefix: str) -> list[Path]:
    return [source for source in sorted(SOURCES.glob(f"{prefix.replace('-', '_')}_*"))
            if bench.wants(source.stem)]


def run(bench: Bench) -> None:
    pairs = [try_fix(bench, source, fix) for fix in FIXES for source in sources(bench, fix)]
    print_table(["Program", "Measured gain", "Advice", "Advice once fixed", "Verdict"],
                (pair.row() for pair in pairs))
    healthy = {source.stem: Version(bench, source).findings()
               for source in sources(bench, "healthy")}
    print_table(["Program with nothing to gain", "Advice"],
                ([name, listed(findings)] for name, findings in healthy.items()))
    scored = [pair for pair in pairs if pair.gain >= LEAST_GAIN]
    print_table(["What", "Result", "Target"], [
        share_row("The known fix is one of the first two findings",
                  [pair.is_found for pair in scored], 85),
        share_row(f"The gain is inside a range of at most {WIDEST_RANGE} points",
                  [pair.is_in_range for pair in scored], 75),
        share_row("The fixed program is not given the same advice",
                  [not pair.is_repeated for pair in scored], 100),
        share_row(f"A program with nothing to gain is promised at most {MOST_PROMISED}%",
                  [not any(finding.high > MOST_PROMISED for finding in findings)
                   for findings in healthy.values()], 100),
    ])
