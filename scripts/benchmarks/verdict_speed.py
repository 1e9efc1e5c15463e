"""The reports that judge a recording, through each interface, beside `perf mem report`. Imported
samples hold no code or ticks, so a timer recording of about as many samples is timed as well.
"""
from benchlib import COMPARISON, Bench, Target, compare, print_table

from benchmarks._views import count_samples, measure_view, recordings
from benchmarks.reports import target_at

GOAL = Target(10, 4)
VIEWS = [("--overview", Target(4)), ("--waiting", GOAL), ("--advise", GOAL), ("--tui", GOAL),
         ("--sql 'select * from waiting'", GOAL), ("--sql 'select * from patterns'", GOAL),
         ("--sql 'select * from findings'", GOAL), ("--pprof FILE", GOAL), ("--html FILE", None)]


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        perf = bench.measure_perf("mem", "report", "-i", bench.perf_data(samples),
                                  "--sort=sym,dso", "--stdio")
        print(f"\nperf sorts {samples:,} synthetic samples by function, its quickest report.")
        for kind, path in recordings(bench, samples):
            print(f"\n### {count_samples(path):,} {kind}")
            print_table(COMPARISON, (
                compare(f"memrep {view}", measure_view(bench, path, view), perf,
                        target and target_at(samples, target)) for view, target in VIEWS))
