"""What `memrep --waiting` says, and the truth that it is held against."""
import dataclasses
from pathlib import Path

from benchlib import Bench, Word, number_in


@dataclasses.dataclass(frozen=True)
class Estimate:
    """Percentages of CPU time. Waiting is memory and contention together."""
    waiting: float
    low: float
    high: float
    unknown: float
    truth: float

    @property
    def error(self) -> float:
        return abs(self.waiting - self.truth)

    @property
    def holds_truth(self) -> bool:
        return round(self.low) <= round(self.truth) <= round(self.high)


def true_waiting(small_ns: float, large_ns: float) -> float:
    return max(0, 100 * (1 - small_ns / large_ns))


def estimate(bench: Bench, recording: Path, truth: float, *filters: Word) -> Estimate:
    rows = {row["kind"]: row for row in bench.report(recording, "--waiting", *filters)}
    waiting, low, high = (sum(number_in(rows[kind][column]) or 0
                              for kind in ("memory", "contention"))
                          for column in ("percent", "low", "high"))
    return Estimate(waiting, low, high, float(rows["unknown"]["percent"]), truth)
