"""The views that judge a recording, and the recordings that they are timed on."""
import shlex
from pathlib import Path
from typing import Iterator

from benchlib import Bench, Measurement

from benchmarks import tui
from benchmarks.recording import first_row, record_a_build


def recordings(bench: Bench, samples: int) -> Iterator[tuple[str, Path]]:
    yield "synthetic samples of one thread", bench.recording(samples)
    yield "synthetic samples of eight threads", bench.recording(samples, threaded=True)
    path = bench.kept("views", f"build-{samples}.db")
    if not path.exists():
        record_a_build(bench, path.with_suffix(".draft"), samples)
        path.with_suffix(".draft").rename(path)
    yield "real timer samples of compilers and Python", path


def count_samples(path: Path) -> int:
    return first_row(path, "select sum(samples) from raw_site")[0]


def measure_view(bench: Bench, path: Path, view: str) -> Measurement:
    """FILE stands for a scratch file. The terminal view runs, by the wall clock, until it shows the
    verdict; `--tui STEPS` goes on through the steps of the section `tui`."""
    if view == "--tui":
        return min(list(tui.walk(bench, path, 0))[-1] for _ in range(bench.runs))
    if view == "--tui STEPS":
        steps = list(tui.walk(bench, path))[1:]
        return Measurement(sum(step.seconds for step in steps), steps[-1].peak_mb)
    output = str(bench.folder / view.split()[0].strip("-"))
    return bench.measure(bench.memrep, "-i", path,
                         *(output if word == "FILE" else word for word in shlex.split(view)))
