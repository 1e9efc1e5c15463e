"""The terminal view at 80x24, on synthetic samples of eight threads (scripts/synthetic.py).
Each time runs from the key, or from memrep's start, until the terminal has the finished screen.
"""
import os
import pty
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import Bench, Measurement, print_table, verdict

FIRST_SCREEN, NARROWING, LEAST_LARGE = 0.5, 0.2, 1_000_000
# The last line says "Working" until it has the hints again.
FINISHED = re.compile(rb"Working.*q quit", re.S)

# What is measured, its key, and the target.
STEPS = [
    ("The table of threads", b"6", None),
    ("Narrowing to a thread", b"\n", NARROWING),
    ("Narrowing to a function there", b"\n", NARROWING),
    ("Its table by time", b"9", None),
    ("Narrowing to a time", b"\n", NARROWING),
    ("Its source", b"a", None),
]
OPENING = [("The first screen", b"", FIRST_SCREEN),
           ("The verdict and the advice on it", b"", FIRST_SCREEN)]


def read_until(screen: int, wanted: re.Pattern[bytes], text: bytes = b"") -> bytes:
    while not wanted.search(text):
        text += os.read(screen, 1 << 16)
    return text


def walk(bench: Bench, recording: Path, steps: int = len(STEPS)) -> Iterator[Measurement]:
    """The two of OPENING, and then the first STEPS. Each has the peak memory so far."""
    screen, terminal = pty.openpty()
    start = time.perf_counter()
    with subprocess.Popen([bench.memrep, "--tui", "-i", recording], stdin=terminal, stdout=terminal,
                          env={**os.environ, "TERM": "xterm", "LINES": "24", "COLUMNS": "80"}
                          ) as memrep:
        def measurement() -> Measurement:
            seconds = time.perf_counter() - start
            peak, = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{memrep.pid}/status").read_text())
            return Measurement(seconds, int(peak) / 1024)

        os.close(terminal)
        text = read_until(screen, FINISHED)
        yield measurement()
        read_until(screen, re.compile(rb"memory"), text)
        yield measurement()
        for _, key, _ in STEPS[:steps]:
            start = time.perf_counter()
            os.write(screen, key)
            read_until(screen, FINISHED)
            yield measurement()
        os.write(screen, b"q")
    os.close(screen)


def rows(bench: Bench, samples: int) -> Iterator[Sequence[str]]:
    runs = [list(walk(bench, bench.recording(samples, threaded=True))) for _ in range(bench.runs)]
    for (name, _, target), times in zip(OPENING + STEPS, zip(*runs)):
        seconds = min(times).seconds
        judged = verdict(f"{target} s", seconds < target) if target else ""
        yield [name, f"{seconds:.3f}", judged if samples >= LEAST_LARGE else ""]


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        print(f"\n### {samples:,} samples")
        print_table(["Step", "Seconds", "Target"], rows(bench, samples))
