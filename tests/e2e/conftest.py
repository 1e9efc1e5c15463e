import sys
from pathlib import Path

import pytest

# Tests share modules with the benchmarks.
sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    """Runs the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
