"""The largest size of --samples against more. --only chooses among three parts: `tables`, and the
`recorder`, at ten times as many; and the `views` that print a bounded number of rows, on the same
recording repeated 50 times with new processes. perf's own row has no target.
"""
import shlex
from typing import Iterator, Optional, Sequence

from benchlib import Bench, Measurement, Word, print_table, verdict

from benchmarks._replicas import replicate
from benchmarks._views import count_samples, measure_view, recordings
from benchmarks.recording import first_row, record_a_build

FACTOR, MOST_GROWTH = 10, 12
COPIES, MOST_MB = 50, 1000
VIEWS = ["--overview", "--waiting", "--advise", "--sharing", "--html FILE", "--tui STEPS"]

# DATA stands for the perf.data file, and DB for the recording that the first command makes of it.
COMMANDS = [
    "memrec --import DATA -o DB",
    "memrep -i DATA --sort=sym,dso",
    "memrep -i DB --sort=sym,dso",
    "memrep -i DB --sort=sym,local_weight",
    "memrep -i DB --sort=sym,dso --where='weight >= 100'",
    "memrep -i DB --sort=dcacheline",
    "sqlite3 DB 'select * from by_symbol'",
]


def growth(work: str, small: Measurement, large: Measurement,
           most: Optional[int]) -> Sequence[str]:
    ratio = large.seconds / small.seconds
    return [f"`{work}`", f"{small.seconds:.3f}", f"{large.seconds:.3f}", f"{ratio:.1f}x",
            verdict(f"{most}x", ratio <= most) if most else "", f"{small.peak_mb:.0f}",
            f"{large.peak_mb:.0f}"]


def rows(bench: Bench, sizes: Sequence[int]) -> Iterator[Sequence[str]]:
    def measure(command: str, samples: int) -> Measurement:
        meanings: dict[str, Word] = {
            "memrec": bench.memrec, "memrep": bench.memrep, "DATA": bench.perf_data(samples),
            "DB": bench.folder / f"scale{samples}.db"}
        return bench.measure(*(meanings.get(word, word) for word in shlex.split(command)))

    for command in COMMANDS:
        yield growth(command, measure(command, sizes[0]), measure(command, sizes[1]), MOST_GROWTH)
    small, large = (bench.measure_perf("mem", "report", "-i", bench.perf_data(samples),
                                       "--sort=sym,dso", "--stdio") for samples in sizes)
    if small and large:
        yield growth("perf mem report -i DATA --sort=sym,dso", small, large, None)


def live_row(bench: Bench, samples: int) -> Sequence[str]:
    db = bench.folder / "live.db"
    recorded = record_a_build(bench, db, samples)
    counts = first_row(db, """select (select count(*) from raw_sample), value from meta
                              where key = 'lost_samples'""")
    return [f"{recorded.seconds:.0f}", *(f"{count:,}" for count in counts),
            f"{recorded.peak_mb:.0f}"]


def compare_views(bench: Bench, samples: int) -> None:
    long = bench.folder / "long.db"
    for kind, short in recordings(bench, samples):
        replicate(short, long, COPIES)

        def row(view: str) -> Sequence[str]:
            small, large = (measure_view(bench, path, view) for path in (short, long))
            return [*growth(f"memrep {view}", small, large, COPIES * MOST_GROWTH // FACTOR),
                    verdict(f"{MOST_MB} MB", large.peak_mb < MOST_MB)]

        print(f"\n### Views of {kind}")
        print_table([*headers([count_samples(short), count_samples(long)]), "Target"],
                    map(row, VIEWS))
        long.unlink()


def headers(sizes: Sequence[int]) -> Sequence[str]:
    return ["Command", f"Seconds for {sizes[0]:,}", f"for {sizes[1]:,}", "Growth", "Target",
            f"Peak MB for {sizes[0]:,}", f"for {sizes[1]:,}"]


def run(bench: Bench) -> None:
    sizes = [max(bench.sizes), FACTOR * max(bench.sizes)]
    if bench.wants("tables"):
        print_table(headers(sizes), rows(bench, sizes))
    if bench.wants("recorder"):
        print_table(["Seconds of recording compilers at the highest rate", "Samples", "Lost",
                     "Peak MB"], (live_row(bench, samples) for samples in sizes))
    if bench.wants("views"):
        compare_views(bench, sizes[0])
