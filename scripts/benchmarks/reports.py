"""Reports, imports and SQL beside `perf mem report`, on synthetic samples (scripts/synthetic.py).
Times are the best of several runs, with the output discarded; perf is the fastest one at hand.
Where perf has no such option, it prints the nearest report that it has.
"""
import functools
from typing import Iterator, Optional, Sequence

from benchlib import Bench, Measurement, print_table

BY_CODE = "--sort=sym,dso"

# memrep's options, and perf's where they differ.
REPORTS = [
    ("--sort=local_weight,ins_lat", None),
    (BY_CODE, None),
    ("--sort=mem", None),
    ("--sort=sym,mem,snoop", None),
    ("--sort=mem,local_weight", None),
    ("--sort=sym,local_weight", None),
    ("--sort=sym --dsos=libc.so.6*", "--sort=sym"),
    ("--sort=sym,dso --cpu=1", None),
    ("--sort=sym,dso --min-weight=100", BY_CODE),
    ("--sort=sym,dso --where=weight>=100", BY_CODE),
    ("--sort=sym,dso -F +mean,p99", BY_CODE),
    ("--sort=dcacheline", None),
    ("--sort=symbol_daddr", None),
    ("--stdio", None),
    ("--format=csv", "--stdio"),
    ("--format=json", "--stdio"),
    ("--overview", BY_CODE),
    ("-D", None),
]

QUERIES = [
    ("select * from by_symbol order by cost desc", BY_CODE),
    ("select * from by_level order by cost desc", "--sort=mem"),
    ("select * from by_weight order by cost desc", "--sort=local_weight,ins_lat"),
    ("select sym, count(*), sum(cost) from samples group by 1 order by 3 desc", BY_CODE),
]


def compare(work: str, ours: Measurement, perf: Optional[Measurement]) -> Sequence[str]:
    if not perf:
        return [f"`{work}`", f"{ours.seconds:.3f}", "N/A", "N/A", f"{ours.peak_mb:.0f}", "N/A"]
    return [f"`{work}`", f"{ours.seconds:.3f}", f"{perf.seconds:.3f}",
            f"{perf.seconds / ours.seconds:.1f}x", f"{ours.peak_mb:.0f}", f"{perf.peak_mb:.0f}"]


def comparisons(bench: Bench, samples: int) -> Iterator[Sequence[str]]:
    data, recording = bench.perf_data(samples), bench.recording(samples)

    @functools.cache
    def perf(options: str) -> Optional[Measurement]:
        return bench.measure_perf("mem", "report", "-i", data, *options.split(), "--stdio")

    for options, perf_options in REPORTS:
        ours = bench.measure(bench.memrep, "-i", recording, *options.split())
        yield compare(f"memrep {options}", ours, perf(perf_options or options))
    for options in ("--sort=local_weight,ins_lat", BY_CODE, "--sort=mem,local_weight", "--stdio"):
        ours = bench.measure(bench.memrep, "-i", data, *options.split())
        yield compare(f"memrep -i perf.data {options}", ours, perf(options))
    ours = bench.measure(bench.memrec, "--import", data, "-o", bench.folder / "import.db")
    yield compare("memrec --import perf.data", ours, perf(BY_CODE))
    for query, perf_options in QUERIES:
        ours = bench.measure("sqlite3", "-readonly", recording, query)
        yield compare(f"sqlite3 '{query}'", ours, perf(perf_options))


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        ours, perfs = (path.stat().st_size
                       for path in (bench.recording(samples), bench.perf_data(samples)))
        print(f"\n### {samples:,} samples\n\nThe recording has {ours / 1e6:.2f} MB, "
              f"{100 * ours / perfs:.0f}% of the perf.data file's {perfs / 1e6:.2f} MB.")
        print_table(["Command", "Seconds", "perf's", "Speed-up", "Peak MB", "perf's"],
                    comparisons(bench, samples))
