"""The terminal view at 80x24 in tmux, on synthetic samples of eight threads (scripts/synthetic.py).
Each time runs from the key to the finished screen as tmux shows it.
"""
import shlex
import time
from pathlib import Path
from typing import Iterator, Sequence

from benchlib import Bench, execute, print_table, verdict
from tmux import PROMPT, Terminal

FIRST_SCREEN, NARROWING, LEAST_LARGE = 0.5, 0.2, 1_000_000

# What is measured, its keys, the title that it leads to, and the target.
STEPS = [
    ("The first screen", "Enter", "Advice of", FIRST_SCREEN),
    ("The table of threads", "6", "Threads of", None),
    ("Narrowing to a thread", "Enter", "Code of", NARROWING),
    ("Narrowing to a function there", "Enter", "Data of", NARROWING),
    ("Its table by time", "9", "Time of", None),
    ("Narrowing to a time", "Enter", "Data of", NARROWING),
    ("Its source", "a", "Source of", None),
]


def walk(bench: Bench, recording: Path) -> Iterator[float]:
    terminal = Terminal(bench.folder, bench.build)
    try:
        terminal.tmux("send-keys", "-l", f"memrep -i {shlex.quote(str(recording))}")
        terminal.wait(f"{PROMPT} memrep")
        for _, key, title, _ in STEPS:
            start = time.perf_counter()
            terminal.press(key)
            terminal.wait(f"^{title}")
            yield time.perf_counter() - start
    finally:
        terminal.close()


def rows(bench: Bench, samples: int) -> Iterator[Sequence[str]]:
    recording = bench.folder / "threads.db"
    execute(bench.memrec, "--import", bench.perf_data(samples, threaded=True), "-o", recording)
    runs = [list(walk(bench, recording)) for _ in range(bench.runs)]
    for (name, _, _, target), times in zip(STEPS, zip(*runs)):
        judged = verdict(f"{target} s", min(times) < target) if target else ""
        yield [name, f"{min(times):.3f}", judged if samples >= LEAST_LARGE else ""]


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        print(f"\n### {samples:,} samples")
        print_table(["Step", "Seconds", "Target"], rows(bench, samples))
