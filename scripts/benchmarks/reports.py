"""Reports, imports and SQL beside `perf mem report`, on synthetic samples (scripts/synthetic.py).
Where perf has no such option, it prints the nearest report that it has.
"""
import functools
import shlex
from typing import Iterator, Optional, Sequence

from benchlib import COMPARISON, Bench, Measurement, Target, compare, print_table, verdict

BY_CODE, BY_WEIGHT, DEFAULT = "--sort=sym,dso", "--sort=local_weight,ins_lat", ""
TOTALS, SCAN, LONG, IMPORT, SMALL = Target(20), Target(10), Target(10, 4), Target(4), Target(1)
MOST_SMALL, LEAST_LARGE = 10_000, 1_000_000

# memrep's options, perf's where they differ, and the target on a large recording.
REPORTS = [
    (BY_WEIGHT, None, TOTALS),
    (BY_CODE, None, TOTALS),
    ("--sort=mem", None, TOTALS),
    ("--sort=sym,mem,snoop", None, TOTALS),
    (f"{BY_CODE} --format=csv", BY_CODE, TOTALS),
    (f"{BY_CODE} --format=json", BY_CODE, TOTALS),
    ("--sort=mem,local_weight", None, SCAN),
    ("--sort=sym,local_weight", None, SCAN),
    (f"{BY_CODE} --dsos=libc.so.6", None, SCAN),
    (f"{BY_CODE} --cpu=1", None, SCAN),
    (f"{BY_CODE} --min-weight=100", BY_CODE, SCAN),
    (f"{BY_CODE} --where='weight >= 100'", BY_CODE, SCAN),
    (f"{BY_CODE} --where='addr % 64 = 0'", BY_CODE, SCAN),
    (f"{BY_CODE} -F +mean,p99", BY_CODE, SCAN),
    ("--sort=dcacheline", None, LONG),
    ("--sort=symbol_daddr", None, LONG),
    ("--stdio", DEFAULT, LONG),
    ("--format=csv", DEFAULT, LONG),
    ("--format=json", DEFAULT, LONG),
    ("--overview", BY_CODE, None),
    ("--html page.html", DEFAULT, None),
    ("-D", DEFAULT, None),
]

QUERIES = [
    ("select * from by_symbol order by cost desc", BY_CODE, SCAN),
    ("select * from by_level order by cost desc", "--sort=mem", SCAN),
    ("select * from by_weight order by cost desc", BY_WEIGHT, SCAN),
]


def target_at(samples: int, when_large: Optional[Target]) -> Optional[Target]:
    if when_large and samples <= MOST_SMALL:
        return SMALL
    return when_large if samples >= LEAST_LARGE else None


def comparisons(bench: Bench, samples: int) -> Iterator[Sequence[str]]:
    data, recording = bench.perf_data(samples), bench.recording(samples)
    page = bench.folder / "page.html"

    @functools.cache
    def perf(options: str) -> Optional[Measurement]:
        return bench.measure_perf("mem", "report", "-i", data, *options.split(), "--stdio")

    for options, perf_options, target in REPORTS:
        words = [str(page) if word == page.name else word for word in shlex.split(options)]
        yield compare(f"memrep {options}", bench.measure(bench.memrep, "-i", recording, *words),
                      perf(options if perf_options is None else perf_options),
                      target_at(samples, target))
    for options in (BY_WEIGHT, BY_CODE, "--sort=mem,local_weight", DEFAULT):
        ours = bench.measure(bench.memrep, "-i", data, *options.split())
        yield compare(f"memrep -i perf.data {options}".strip(), ours, perf(options),
                      IMPORT if samples >= LEAST_LARGE else None)
    ours = bench.measure(bench.memrec, "--import", data, "-o", bench.folder / "import.db")
    yield compare("memrec --import perf.data", ours, perf(BY_CODE))
    for query, perf_options, target in QUERIES:
        ours = bench.measure("sqlite3", "-readonly", recording, query)
        yield compare(f"sqlite3 '{query}'", ours, perf(perf_options), target_at(samples, target))


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        ours, perfs = (path.stat().st_size
                       for path in (bench.recording(samples), bench.perf_data(samples)))
        target = f" Target: {verdict('60%', ours <= 0.6 * perfs)}." * (samples >= LEAST_LARGE)
        print(f"\n### {samples:,} samples\n\nThe recording has {ours / 1e6:.2f} MB, "
              f"{100 * ours / perfs:.1f}% of the perf.data file's {perfs / 1e6:.2f} MB.{target}")
        print_table(COMPARISON, comparisons(bench, samples))
