"""Merging many small files under ulimit -n 1024, and the export for databases. Both use the
synthetic samples of scripts/synthetic.py."""
import resource
import shutil
from typing import Iterator, Sequence

from benchlib import Bench, print_table, verdict

FILE_COUNTS, SAMPLES_A_FILE, DESCRIPTORS = (400, 4000), 1000, 1024
EXPORT = ["-D", "--format=json", "-F", "+host,rank,cost,period,srcline,data_type,data_field"]
LEAST_RATE = 500_000


def merges(bench: Bench) -> Iterator[Sequence[str]]:
    files = [bench.folder / f"rank{rank}.db" for rank in range(max(FILE_COUNTS))]
    for path in files:
        shutil.copy(bench.recording(SAMPLES_A_FILE), path)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, limits[1]))
    for count in FILE_COUNTS:
        merged = bench.measure(bench.memrep, *files[:count], "--sort=host,sym")
        yield [f"{count:,}", f"{merged.seconds:.1f}", f"{1000 * merged.seconds / count:.1f}",
               f"{merged.peak_mb:.0f}"]
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for path in files:
        path.unlink()


def exports(bench: Bench) -> Iterator[Sequence[str]]:
    for samples in bench.sizes:
        export = bench.measure(bench.memrep, bench.recording(samples), *EXPORT)
        rate = samples / export.seconds
        yield [f"{samples:,}", f"{rate:,.0f}", verdict(f"{LEAST_RATE:,}", rate >= LEAST_RATE),
               f"{export.peak_mb:.0f}"]


def run(bench: Bench) -> None:
    print_table(["Files", "Seconds to merge", "Milliseconds a file", "Peak MB"], merges(bench))
    print_table(["Samples", "Exported a second", "Target", "Peak MB"], exports(bench))
