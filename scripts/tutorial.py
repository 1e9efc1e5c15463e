#!/usr/bin/env python3
"""Runs the commands of docs/guide/tutorial.md, and writes their output into the page."""
import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "guide" / "tutorial.md"
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.S)


def commands(block: str) -> list[str]:
    return re.findall(r"^\$ (.*)", block, re.M)


def run_page(build: Path) -> list[tuple[str, str]]:
    """Each command with what it printed. They run in a folder that has the project's examples."""
    environment = {**os.environ, "PATH": f"{build}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(ROOT / "examples")
        return [(command, subprocess.run(command, shell=True, cwd=folder, env=environment,
                                         stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                         stderr=subprocess.STDOUT, text=True, check=True).stdout)
                for block in BLOCK.findall(PAGE.read_text()) for command in commands(block)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build",
                        help="the folder of memrec and memrep")
    results = iter(run_page(parser.parse_args().build.resolve()))
    PAGE.write_text(BLOCK.sub(
        lambda block: "".join("$ {}\n{}".format(*next(results)) for _ in commands(block[0])),
        PAGE.read_text()))


if __name__ == "__main__":
    main()
