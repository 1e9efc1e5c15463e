"""The reports that judge a recording, beside `perf mem report`. The imported samples are synthetic
and hold no code, so a timer recording of as many samples, of synthetic loops, is timed as well.
"""
from pathlib import Path

from benchlib import COMPARISON, Bench, Target, compare, execute, print_table

LOOPS = ["chase", "hash_branch", "gather", "two_fields", "columns", "triad", "random_update"]
SAMPLES_A_SECOND = 50_000
DATA_BYTES = 256 << 20


def timer_recording(bench: Bench, samples: int) -> Path:
    path = bench.kept("verdict_speed", f"{samples}.db")
    if not path.exists():
        execute(bench.memrec, "-q", "--source=timer", "--no-probe", "-F", SAMPLES_A_SECOND, "-o",
                path, "--", bench.workload("waiting_loops.c"),
                str(samples / SAMPLES_A_SECOND / len(LOOPS)),
                *(f"{loop}:{DATA_BYTES}" for loop in LOOPS))
    return path


def run(bench: Bench) -> None:
    samples = max(bench.sizes)
    perf = bench.measure_perf("mem", "report", "-i", bench.perf_data(samples), "--sort=sym,dso",
                              "--stdio")
    print(f"\nperf sorts {samples:,} samples by function, its quickest report.")
    for kind, path in (("imported", bench.recording(samples)),
                       ("timer", timer_recording(bench, samples))):
        count = bench.report(path, "--sql", "select count(*) as count from samples")[0]["count"]
        print(f"\n### {int(count):,} {kind} samples")
        print_table(COMPARISON, (
            compare(f"memrep {view}", bench.measure(bench.memrep, "-i", path, view), perf,
                    Target(1)) for view in ("--waiting", "--overview", "--advise")))
