import contextlib
import sys
from pathlib import Path

import pytest
from harness import BUILD, need_program
from tmux import Terminal

# Tests share modules with the benchmarks.
sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    """Runs the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def terminal(tmp_path):
    """A shell in tmux, in the test's folder."""
    need_program("tmux")
    with contextlib.closing(Terminal(tmp_path, BUILD)) as terminal:
        yield terminal
