"""The recording as a file: its mode, its predecessor, other writers and readers, and failures."""
import contextlib
import os
import random
import re
import shutil
import signal
import sqlite3
import stat
import time
from pathlib import Path

import pytest

from harness import (MEMREC, MEMREP, committed_samples, memrec, memrep, meta, need_program,
                     need_root, need_timer, ordinary_user, query, report, run, scalar,
                     start_memrec, wait_until, workload)
from perfdata_writer import PerfData
from report_inputs import edit

pytestmark = pytest.mark.usefixtures("in_folder")
KILL_POINTS = int(os.environ.get("MEMREC_KILL_POINTS", "6"))


def setup_module():
    need_timer()


def record(*options, milliseconds=50, **more):
    return memrec("--source=timer", *options, workload("family.c"), "spin", milliseconds, **more)


@contextlib.contextmanager
def recording_in_progress(*options):
    recorder = start_memrec(*options, workload("family.c"), "spin", 60000)
    try:
        wait_until(lambda: committed_samples(options[-1] if options else "memrec.db") > 0)
        yield recorder
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()


def is_one_plain_file(path):
    with open(path, "rb") as file:
        return file.read(20)[18:] == b"\1\1" and not os.path.exists(f"{path}-wal")


def test_private_plain_and_marked():
    record(umask=0)
    assert os.listdir() == ["memrec.db"] and is_one_plain_file("memrec.db")
    assert stat.S_IMODE(os.stat("memrec.db").st_mode) == 0o600
    assert scalar("memrec.db", "pragma application_id") == int.from_bytes(b"memr", "big")
    assert scalar("memrec.db", "pragma user_version") == 2


def test_predecessor_is_kept(in_folder):
    record()
    first = (in_folder / "memrec.db").read_bytes()
    record()
    assert (in_folder / "memrec.db.old").read_bytes() == first
    assert sorted(os.listdir()) == ["memrec.db", "memrec.db.old"]


def test_killed_predecessor_keeps_its_last_commits():
    with recording_in_progress():
        pass
    committed = committed_samples("memrec.db")
    record()
    assert sorted(os.listdir()) == ["memrec.db", "memrec.db.old"]
    assert committed_samples("memrec.db.old") == committed > 0


def test_a_copy_whose_samples_a_reader_held_back_is_refused():
    recorder = start_memrec("--control=fifo:ctl", "-D", "-1", workload("family.c"), "spin", 60000,
                            preexec_fn=lambda: os.mkfifo("ctl"))
    try:
        wait_until(lambda: committed_samples("memrec.db") == 0)
        # That polling can itself keep the first commit in the log until the second.
        wait_until(lambda: b"spin 60000" in Path("memrec.db").read_bytes())
        with contextlib.closing(sqlite3.connect("memrec.db", isolation_level=None)) as reader:
            reader.executescript("begin; select * from meta")
            Path("ctl").write_text("enable\n")
            wait_until(lambda: committed_samples("memrec.db") > 0)
            run("cp", "memrec.db", "copy.db")
    finally:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()
    for command in [MEMREP, "-i"], [MEMREP, "-i"], [MEMREC, "--resolve"]:
        assert "-wal file, so copy both" in run(*command, "copy.db", status=1).stderr


def test_a_copy_that_a_kill_tore_is_refused_or_adds_up(in_folder):
    """A checkpoint writes pages in order, so a kill leaves new ones followed by old ones."""
    with recording_in_progress("-o", "memrec.db"):
        count, old = committed_samples("memrec.db"), Path("memrec.db").read_bytes()
        wait_until(lambda: committed_samples("memrec.db") > count + 100)
    with contextlib.closing(sqlite3.connect("memrec.db")) as db:
        db.execute("pragma wal_checkpoint")
    new, refused = Path("memrec.db").read_bytes(), 0
    for cut in random.Random(1).sample(range(8192, len(new), 8192), 12):
        (in_folder / f"{cut}.db").write_bytes(new[:cut] + old[cut:])
        result = memrep("-i", f"{cut}.db", "--format=csv", "--sql", "select count(*) = "
                        "(select total(samples) from by_symbol) from samples", status=None)
        refused += result.returncode
        assert "-wal" in result.stderr if result.returncode else (
            "incomplete" in result.stderr and result.stdout.split()[-1] == "1")
    assert refused or len(new) == len(old)


@pytest.mark.parametrize("path, cause", [("no/folder/x.db", "No such file"), (".", "not a regular"),
                                         ("/dev/null", "not a regular")])
def test_unwritable_output_stops_before_the_command(path, cause):
    message = memrec("--source=timer", "-o", path, "touch", "ran", status=1).stderr
    assert cause in message and len(message.splitlines()) == 1 and os.listdir() == []


def test_folder_without_permission():
    with ordinary_user(MEMREC) as (_, user):
        message = run("./memrec", "-o", "/usr/x.db", "true", status=1, **user).stderr
        assert "cannot write /usr/x.db" in message and "-o" in message


@pytest.mark.parametrize("name", ["file:x?mode=memory", ":memory:", "it's \"here\".db"])
def test_names_that_sqlite_might_interpret(name):
    record("-o", name)
    assert os.listdir() == [name] and committed_samples(name) > 0


def test_own_link_is_followed_and_another_users_is_not(in_folder):
    need_root("giving a link to another user")
    (in_folder / "precious").write_text("keep")
    for name in ("planted.db", "memrec.db.old", "memrec.db-wal", ".memrec.db.draft"):
        os.symlink("precious", name)
        os.lchown(name, 65534, 65534)
    assert "another user's symbolic link" in record("-o", "planted.db", status=1).stderr
    record()
    record()
    assert (in_folder / "precious").read_text() == "keep"
    os.symlink("real.db", "own.db")
    record("-o", "own.db")
    assert os.path.islink("own.db") and committed_samples("real.db") > 0


def test_second_recorder_is_refused():
    with recording_in_progress() as first:
        assert "another memrec" in record(status=1).stderr
        assert "another memrec" in memrec("--resolve", "memrec.db", status=1).stderr
        first.terminate()
        first.communicate()
    assert os.listdir() == ["memrec.db"] and meta("memrec.db")["complete"] == 1


def test_recorders_that_start_together_leave_whole_files():
    recorders = [start_memrec(workload("family.c"), "spin", 300) for _ in range(6)]
    for recorder in recorders:
        _, messages = recorder.communicate()
        assert recorder.returncode == 0 or "another memrec" in messages, messages
    assert "memrec.db" in os.listdir()
    for name in os.listdir():
        assert meta(name)["complete"] == 1 and scalar(name, "pragma integrity_check") == "ok"


def test_report_of_a_recording_in_progress():
    with recording_in_progress():
        wait_until(lambda: "in_spin" in [row["sym"] for row in report("memrec.db", "--sort=sym")])
        assert meta("memrec.db")["complete"] == 0


def test_the_main_file_alone_keeps_up():
    with recording_in_progress() as recorder:
        wait_until(lambda: committed_samples("memrec.db") > 100)
        earlier = committed_samples("memrec.db")
        for _ in range(3):
            count = committed_samples("memrec.db")
            wait_until(lambda: committed_samples("memrec.db") > count)
        time.sleep(0.1)  # Between two commits.
        os.killpg(recorder.pid, signal.SIGKILL)
    assert scalar(shutil.copy("memrec.db", "copy.db"), "select count(*) from samples") >= earlier


def test_a_finished_recording_is_synced():
    calls = run(need_program("strace"), "-y", "-e", "trace=fsync", MEMREC, "--source=timer", "true",
                env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}).stderr
    assert re.findall(r"fsync\(\d+<(.*?)>", calls)[-2:] == [os.path.abspath("memrec.db"),
                                                            os.getcwd()]


def test_another_clients_write_transaction_loses_nothing():
    with recording_in_progress() as recorder:
        with contextlib.closing(sqlite3.connect("memrec.db", timeout=60)) as other:
            other.executescript("begin immediate; create table own (a)")
            began = time.monotonic_ns()
            time.sleep(3)
            ended = time.monotonic_ns()
            other.commit()
        wait_until(lambda: scalar("memrec.db", "select max(time_ns) from samples") > ended)
        assert recorder.poll() is None and meta("memrec.db")["lost_samples"] == 0
        assert scalar("memrec.db", "select count(*) from samples where time_ns between ? and ?",
                      began + 2e9, ended) > 0


def test_reader_that_never_leaves():
    with recording_in_progress() as recorder, \
            contextlib.closing(sqlite3.connect("memrec.db")) as db:
        db.execute("begin")
        seen, = db.execute("select count(*) from samples").fetchone()
        time.sleep(0.6)
        recorder.terminate()
        recorder.communicate(timeout=60)
        assert db.execute("select count(*) from samples").fetchone() == (seen,)
    assert os.listdir() == ["memrec.db"] and is_one_plain_file("memrec.db")
    assert meta("memrec.db")["complete"] == 1 and committed_samples("memrec.db") > seen
    assert stat.S_IMODE(os.stat("memrec.db").st_mode) == 0o600


def seconds_waiting_for_a_cpu(pid):
    waited = 0
    for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            waited += int(path.read_text().split()[1])
    return waited / 1e9


@pytest.mark.parametrize("seed", range(KILL_POINTS))
def test_kill_at_any_moment(seed):
    """Half the kills fall in the first 50 ms, when the file is being set up."""
    chance = random.Random(seed)
    options = {3: ["--heap"], 4: ["-g"], 5: ["--context"] * (os.geteuid() == 0)}.get(seed % 7, [])
    recorder = start_memrec(*options, workload("family.c"), "spin", 60000)
    wait_until(lambda: os.path.exists("memrec.db"))
    began = time.monotonic_ns()
    time.sleep(chance.uniform(0, 0.05 if seed % 2 else 2.5))
    starved = seconds_waiting_for_a_cpu(recorder.pid)
    killed = time.monotonic_ns()
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.communicate()

    assert scalar("memrec.db", "pragma integrity_check") == "ok"
    assert meta("memrec.db")["complete"] == 0
    (count, last, named), = query("memrec.db", "select count(*), max(time_ns), "
                                               "avg(sym is 'in_spin') from samples")
    assert killed - (last or began) < 1e9 * (1 + starved)
    assert count < 200 or named > 0.8
    assert scalar("memrec.db", "select total(samples) from by_symbol") == count
    memrep("--sort=sym")
    check_resolves_to_one_file(complete=0)


def check_resolves_to_one_file(complete):
    count = committed_samples("memrec.db")
    memrec("--resolve", "memrec.db")
    assert os.listdir() == ["memrec.db"] and is_one_plain_file("memrec.db")
    assert meta("memrec.db")["complete"] == complete and committed_samples("memrec.db") == count
    assert scalar("memrec.db", "select count(*) from samples "
                               "where sym = 'in_spin' and srcline is null") == 0


def trace_writes(*arguments):
    return run(need_program("strace"), "-y", "-e", "trace=pwrite64", *arguments, status=None,
               env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})


def kill_at_write(number, *arguments):
    """Kills memrec at this write of its main thread. Returns whether it got that far."""
    return trace_writes("-e", f"inject=pwrite64:signal=KILL:when={number}", MEMREC,
                        *arguments).returncode != 0


def list_writes(*arguments):
    """The file of each write that memrec's main thread makes."""
    return re.findall(r"pwrite64\(\d+<(.*?)>", trace_writes(MEMREC, *arguments).stderr)


@pytest.mark.parametrize("seed", range(KILL_POINTS // 2))
def test_kill_while_finishing(seed):
    """Once sampling is over, the main thread writes the lines and then folds the log in."""
    job = ["--source=timer", "--no-probe", "-U", workload("family.c"), "spin", 100]
    files = list_writes(*job)
    os.remove("memrec.db")
    first = next(at for at, file in enumerate(files) if file.endswith("memrec.db-wal"))
    kill_at_write(random.Random(seed).randint(first + 1, len(files)), *job)
    assert scalar("memrec.db", "pragma integrity_check") == "ok"
    memrep("--sort=sym")
    complete = meta("memrec.db")["complete"]
    assert not complete or scalar("memrec.db", "select count(srcline) from samples") > 0
    check_resolves_to_one_file(complete)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_kill_while_resolving_again(share):
    record()
    forget_lines = "update raw_instruction set srcline = null; delete from raw_code_line"
    edit("memrec.db", forget_lines)
    writes = len(list_writes("--resolve", "memrec.db"))
    edit("memrec.db", forget_lines)
    assert kill_at_write(int(writes * share) + 1, "--resolve", "memrec.db")
    assert "in_spin" in memrep("--sort=sym").stdout
    check_resolves_to_one_file(complete=1)


def test_resolving_a_killed_recording_says_that_its_program_is_gone():
    recorder = start_memrec(shutil.copy(workload("family.c"), "./gone"), "spin", 60000)
    wait_until(lambda: committed_samples("memrec.db") > 100)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.communicate()
    os.rename("gone", "away")
    assert re.search("no source lines.*/gone: not found", memrec("--resolve", "memrec.db").stderr)
    os.rename("away", "gone")
    assert "/gone" not in memrec("--resolve", "memrec.db").stderr
    os.remove("gone")
    assert "/gone" not in memrec("--resolve", "memrec.db").stderr


def check_stopped_and_kept(result, cause, path):
    assert cause in result.stderr and result.stdout == "finished\n"
    assert scalar(path, "pragma integrity_check") == "ok"
    assert meta(path)["complete"] == 0 and committed_samples(path) > 0
    memrec("--resolve", path)
    assert is_one_plain_file(path) and "in_spin" in memrep("-i", path, "--sort=sym").stdout


def long_job():
    return ["--source=timer", "-F20000", "sh", "-c",
            f"{workload('family.c')} spin 2500; echo finished"]


def test_file_size_limit():
    result = run("prlimit", "--fsize=600000", MEMREC, *long_job(), status=1)
    check_stopped_and_kept(result, "ulimit -f", "memrec.db")


def test_file_size_limit_when_importing_or_resolving(in_folder):
    record()
    edit("memrec.db", "update raw_instruction set srcline = null; delete from raw_code_line")
    count, data = committed_samples("memrec.db"), PerfData()
    event = data.add_event()
    for number in range(20000):
        data.sample(event, ip=number, addr=number, weight=number)
    for limit, *job in ((600000, "--import", data.write("perf.data")),
                        (9000, "--resolve", "memrec.db")):
        message = run("prlimit", f"--fsize={limit}", MEMREC, *job, status=1).stderr
        assert "ulimit -f" in message and len(message.splitlines()) == 1
        assert committed_samples("memrec.db") == count and "in_spin" in memrep("-s", "sym").stdout
    os.remove("perf.data")
    check_resolves_to_one_file(complete=1)


def test_full_disk():
    need_root("mounting a small file system")
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    script = ('mkdir small; mount -t tmpfs -o size=800k none small; "$@"; status=$?; '
              'cp small/* .; exit $status')
    result = run("unshare", "-m", "sh", "-c", script, "sh", MEMREC, "-o", "small/x.db", *long_job(),
                 status=1)
    check_stopped_and_kept(result, "free some disk space", "x.db")


def test_full_disk_when_resolving():
    need_root("mounting a small file system")
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    record()
    script = ("mkdir small; mount -t tmpfs -o size=2m none small; cp memrec.db small; cd small; "
              'cat /dev/zero > filler; "$1" --resolve memrec.db; ls; "$2" --sort=sym')
    result = run("unshare", "-m", "sh", "-c", script, "sh", MEMREC, MEMREP)
    assert "free some disk space" in result.stderr
    assert "in_spin" in result.stdout and "memrec.db-" not in result.stdout


def test_vanished_folder():
    os.mkdir("out")
    result = memrec("--source=timer", "-o", "out/x.db", "sh", "-c",
                    "sleep 0.4; rm -r out; sleep 0.6; echo finished", status=1)
    assert "deleted" in result.stderr and result.stdout == "finished\n"
