"""memrep --html on synthetic samples: those of scripts/synthetic.py, and a crowded recording
(tests/e2e/crowded.py) with 400 processes, 20,000 functions and 30,000 fields, mixed at random.
A page is ready when headless Chromium has drawn it; that is N/A without chromium, chromedriver and
Python's selenium. Times are the best of several runs.
"""
import contextlib
import sys
from pathlib import Path
from typing import Any, Iterator, Sequence

from benchlib import ROOT, Bench, print_table

sys.path.append(str(ROOT / "tests" / "e2e"))
import browser  # noqa: E402
import crowded  # noqa: E402


def seconds_until_ready(driver: Any, page: Path) -> float:
    browser.open_page(driver, page)
    return float(browser.seconds_until_drawn(driver))


def measurements(bench: Bench, driver: Any) -> Iterator[Sequence[str]]:
    page = bench.folder / "page.html"
    for samples in bench.sizes:
        inputs = {"recording": bench.recording(samples), "perf.data": bench.perf_data(samples),
                  "crowded": crowded.write_crowded(bench.folder / f"crowded{samples}.db", samples)}
        for name, path in inputs.items():
            writing = bench.measure(bench.memrep, "-i", path, "--html", page)
            ready = driver and min(seconds_until_ready(driver, page) for _ in range(bench.runs))
            yield [name, f"{samples:,}", f"{writing.seconds:.2f}", f"{writing.peak_mb:.0f}",
                   f"{page.stat().st_size / 1e6:.2f}", f"{ready:.2f}" if driver else "N/A"]


def run(bench: Bench) -> None:
    with contextlib.ExitStack() as stack:
        driver = None
        with contextlib.suppress(browser.NoBrowser):
            driver = stack.enter_context(browser.chromium())
        print_table(["Input", "Samples", "Seconds to write", "Peak MB", "Page MB",
                     "Seconds until ready"], measurements(bench, driver))
