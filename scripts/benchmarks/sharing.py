"""`memrep --sharing` beside `perf c2c report`, on synthetic loads and stores of 8 threads, of which
a twentieth fall on 200 contended lines (scripts/synthetic.py); and `--diff` and a merge of that
file with its copy, beside `perf diff` and two perf reports. The output is discarded.
"""
import os
import shutil
from typing import Iterator, Sequence

from benchlib import COMPARISON, Bench, Measurement, Target, compare, execute, print_table
from benchmarks.reports import target_at

# perf c2c takes about 3 KB for each of these samples, and is left out where that might not fit.
C2C_BYTES_A_SAMPLE = 3500


def comparisons(bench: Bench, samples: int) -> Iterator[Sequence[str]]:
    data, recording = bench.perf_data(samples, threaded=True), bench.folder / "threads.db"
    execute(bench.memrec, "--import", data, "-o", recording)

    fits = samples * C2C_BYTES_A_SAMPLE < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    c2c = bench.measure_perf("c2c", "report", "-i", data, "--stdio") if fits else None
    for options in (["--sharing"], ["--sharing", "--format=csv"]):
        yield compare(f"memrep {' '.join(options)}",
                      bench.measure(bench.memrep, "-i", recording, *options), c2c,
                      target_at(samples, Target(10)))
    yield compare("memrep -i perf.data --sharing",
                  bench.measure(bench.memrep, "-i", data, "--sharing"), c2c)
    yield compare("memrep --diff OLD",
                  bench.measure(bench.memrep, "-i", recording, "--diff", recording),
                  bench.measure_perf("diff", data, data))
    one = bench.measure_perf("mem", "report", "-i", data, "--sort=sym,dso", "--stdio")
    copy = shutil.copy(recording, bench.folder / "copy.db")
    yield compare("memrep -i A -i B --sort=sym,dso",
                  bench.measure(bench.memrep, "-i", recording, "-i", copy, "--sort=sym,dso"),
                  one and Measurement(2 * one.seconds, one.peak_mb))


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        print(f"\n### {samples:,} samples")
        print_table(COMPARISON, comparisons(bench, samples))
