"""Reads the latency probe's results from a recording, for the tests and for scripts/bench."""
import bisect
import contextlib
import itertools
import sqlite3
from pathlib import Path
from typing import Any


def ask(path: Path, sql: str) -> list[Any]:
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def latencies(path: Path, condition: str) -> list[tuple[float, float]]:
    """The (nanoseconds, accesses) of the samples with a weight that meet an SQL condition."""
    return ask(path, f"""
        select weight / (select scale from raw_event where source = 'timer'), sum(accesses)
        from samples where weight is not null and ({condition}) group by weight order by weight""")


def mean_ns(path: Path, condition: str) -> float:
    rows = latencies(path, condition)
    return sum(ns * accesses for ns, accesses in rows) / sum(accesses for _, accesses in rows)


def median_ns(path: Path, condition: str) -> float:
    rows = latencies(path, condition)
    so_far = list(itertools.accumulate(accesses for _, accesses in rows))
    return rows[bisect.bisect_left(so_far, so_far[-1] / 2)][0]


def share(path: Path, which: str, among: str = "1", by: str = "1") -> float:
    """Of the load samples that meet `among`, counted by a column, the part that meets `which`."""
    return ask(path, f"""select total({by} * coalesce({which}, 0)) / total({by}) from samples
                         where op = 'load' and ({among})""")[0][0]


def weighted_share(path: Path, among: str = "1") -> float:
    return share(path, "weight is not null", among)
