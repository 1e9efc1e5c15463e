"""memrec --top, in tmux."""
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import MEMREC, meta, need_timer, query, report, run, scalar, wait_until, workload
from screens import counted, go, rows, start, status

TOP = "TMPDIR=$PWD/tmp memrec --top --source=timer -U"


@pytest.fixture
def program(tmp_path):
    need_timer()
    (tmp_path / "tmp").mkdir()
    return workload("explored.c", "-O2", "-g")


def oldest_sample(folder):
    try:
        return scalar(next(folder.glob("tmp/*/live.db")), "select min(id) from raw_sample") or 0
    except sqlite3.Error:
        return 0


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_old_samples_go_and_a_key_keeps_the_rest(terminal, program, tmp_path):
    start(terminal, f"{TOP} -I -o kept.db {program} 600", r"Code of.*\[live\]")
    terminal.press("1")
    terminal.wait("^Advice of.*\n.*memory")
    recorder, = children(terminal.ask("pane_pid"))
    others = children(recorder)
    wait_until(lambda: oldest_sample(tmp_path) > 1)
    before = counted(go(terminal, "6", "Threads of"))
    terminal.wait(lambda screen: counted(screen) != before)
    go(terminal, "f", r"Threads of.*\[frozen\]")
    go(terminal, "K", "Kept these seconds as kept.db")
    code = rows(go(terminal, "2", "Code of"))
    assert "node->next" in go(terminal, "/ chase Enter a", "Source of chase")
    terminal.press("q")
    assert status(terminal) == 0
    assert not os.listdir(tmp_path / "tmp") and not any(Path(f"/proc/{pid}").exists()
                                                        for pid in others)

    kept = tmp_path / "kept.db"
    truth = query(kept, "select sym, count(*) from samples group by 1 order by sum(cost) desc")
    assert (code[0][2], int(code[0][1])) == truth[0]
    assert int(report(kept, "--sort=sym")[0]["samples"]) == truth[0][1]
    assert meta(kept)["complete"] == 1 and "cpu_ns" not in meta(kept)
    assert query(kept, "select min(id), max(id) - count(*) from raw_sample") == [(1, 0)]
    assert scalar(kept, "select max(sample_id) from raw_registers") == scalar(
        kept, "select max(id) from raw_sample")


def test_the_view_outlasts_a_command_and_passes_on_its_status(terminal, program, tmp_path):
    start(terminal, f"{TOP} sh -c '{program} 0.2; echo $((111 * 111)); exit 7'", "Code of")
    assert "12321" not in terminal.wait(lambda screen: "[live]" not in screen)
    terminal.wait("chase")
    terminal.press("q")
    assert status(terminal) == 7
    assert os.listdir(tmp_path) == ["tmp"] and not os.listdir(tmp_path / "tmp")


@pytest.mark.parametrize("ending", ["q", "C-c", "SIGTERM"])
def test_a_process_that_was_attached_to_runs_on(terminal, program, tmp_path, ending):
    with subprocess.Popen([program, "600"]) as target:
        try:
            start(terminal, f"{TOP} --pid {target.pid}", "Code of")
            terminal.wait("chase")
            if ending == "SIGTERM":
                os.kill(children(terminal.ask("pane_pid"))[0], signal.SIGTERM)
            else:
                terminal.press(ending)
            assert status(terminal) == 0 and target.poll() is None
            assert terminal.ask("alternate_on") == "0" and not os.listdir(tmp_path / "tmp")
        finally:
            target.kill()


def test_a_file_that_has_grown_large_is_replaced(terminal, program, tmp_path):
    with subprocess.Popen([program, "600"]) as target:
        try:
            start(terminal, f"{TOP} --pid {target.pid}", "Code of")
            live = next(tmp_path.glob("tmp/*/live.db"))
            first = live.stat().st_ino
            run("sqlite3", "-cmd", ".timeout 60000", live,
                "create table filler as select zeroblob(70000000)")
            wait_until(lambda: Path(f"{live}.old").exists() and oldest_sample(tmp_path))
            assert live.stat().st_ino != first and live.stat().st_size < 70000000
            before = counted(terminal.wait(r"\[live\]"))
            assert "[live]" in terminal.wait(lambda screen: counted(screen) != before)
            terminal.press("q")
            assert status(terminal) == 0 and not os.listdir(tmp_path / "tmp")
        finally:
            target.kill()


def test_a_failure_is_said_on_the_ordinary_screen(terminal, program, tmp_path):
    terminal.enter(f"{TOP} no-such-program")
    terminal.wait("cannot run no-such-program")
    assert status(terminal) == 127 and not os.listdir(tmp_path / "tmp")


def test_it_needs_a_terminal():
    result = run(MEMREC, "--top", "true", status=1, start_new_session=True)
    assert "--top needs a terminal" in result.stderr
