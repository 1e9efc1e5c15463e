"""What is written under sudo belongs to the user who ran it. sudo's variables stand in for it."""
import os
import sqlite3
from pathlib import Path

import pytest

from harness import (MEMREP, committed_samples, memrec, memrep, need_root, ordinary_user, run,
                     start_memrec, wait_until)

USER = (65534, 65533)
SUDO = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65533"}
BUSY = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"]


@pytest.fixture(autouse=True)
def as_root(in_folder):
    need_root("giving files to another user")


def owner(path):
    return os.lstat(path).st_uid, os.lstat(path).st_gid


def test_the_user_can_read_the_recording_the_page_and_the_profile():
    with ordinary_user(MEMREP) as (folder, as_user):
        memrec(*BUSY, env=SUDO, cwd=folder)
        run(folder / "memrep", "--overview", **as_user)
        memrep("--html", "page", env=SUDO, cwd=folder)
        memrep("--pprof", "profile", env=SUDO, cwd=folder)
        for name in ("memrec.db", "page", "profile"):
            assert owner(folder / name) == USER and (folder / name).stat().st_mode & 0o777 == 0o600


def test_a_killed_recording_and_its_log_are_the_users():
    recorder = start_memrec("--pid", os.getpid(), env=SUDO)
    wait_until(lambda: committed_samples("memrec.db") >= 0)
    recorder.kill()
    recorder.communicate()
    assert {owner(name) for name in Path().glob("memrec.db*")} == {USER}


def test_a_copy_that_replaces_a_file_in_use_is_the_users():
    recorder = start_memrec("--pid", os.getpid(), env=SUDO)
    wait_until(lambda: committed_samples("memrec.db") >= 0)
    reader = sqlite3.connect("memrec.db")
    reader.execute("select * from meta").fetchall()
    recorder.terminate()
    recorder.communicate()
    reader.close()
    assert recorder.returncode == 0 and owner("memrec.db") == USER


def test_no_file_that_was_there_changes_hands():
    Path("precious").touch()
    os.link("precious", "memrec.db")
    os.link("precious", "page")
    os.symlink("precious", ".memrec.db.draft")
    memrec(*BUSY, env=SUDO)
    memrep("--html", "page", env=SUDO)
    assert owner("precious") == owner("memrec.db.old") == (0, 0)
    assert not Path("precious").read_text()
    assert owner("memrec.db") == owner("page") == USER


@pytest.mark.parametrize("uid", ["", "nobody", "-2", "99999999999"])
def test_a_malformed_id_gives_nothing_away(uid):
    memrec("true", env={**SUDO, "SUDO_UID": uid})
    assert owner("memrec.db") == (0, 0)
