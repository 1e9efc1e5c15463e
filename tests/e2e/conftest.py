import pytest


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    """Runs the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
