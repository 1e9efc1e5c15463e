"""memrep with wrong options, damaged and crafted files, odd names, pipes and terminals."""
import contextlib
import csv
import fcntl
import io
import json
import os
import pty
import random
import resource
import shutil
import sqlite3
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

import perfdata_writer as w
from harness import MEMREP, memrec, memrep, need_root, need_timer, report, run, workload
from report_inputs import edit, write_recording

ROOM = 300 << 10  # For a recording's empty tables, but not for its samples.

VIEWS = [["--stdio"], ["--overview"], ["-D"], ["-s", "sym,mem"], ["-s", "dcacheline,pid,node,time"],
         ["-s", "symoff,data_range", "-F+p50,mean", "--format=json"]]
ENDLESS = "with recursive n(id) as (select 1 union all select id + 1 from n)"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("original") / "memrec.db", 3, 500)


@pytest.fixture
def db(original, in_folder):
    return Path(shutil.copy(original, in_folder))


def refusal(*arguments, status=1):
    result = memrep(*arguments, status=status, timeout=60)
    assert not result.stdout and result.stderr.count("\n") == 1, result
    return result.stderr


@pytest.mark.parametrize("options, words", [
    ("--sort=symbl", "did you mean sym"), ("--sort=qqqqqq", "--list-keys"), ("--sort=,", "empty"),
    ("--srot=sym", "unknown option"), ("nothing", "neither a file"), ("--format=xml", "table, csv"),
    ("--limit=0", "above 0"), ("--time=9,1", "START,STOP"), ("--op=lod", "load, store"),
    ("--filter=sym", "KEY=VALUE"), ("--filter=samples>3", "row"), ("--min-weight=x", "number"),
    ("-D --sort=sym", "does not go with"), ("--sql=select --cpu=1", "does not go with"),
    ("-x, --format=csv", "-x"), ("--sort=reg:", "unknown key"), ("--order-by=:asc", "unknown key")])
def test_wrong_options(db, options, words):
    assert words in refusal(*options.split(), status=2)


@pytest.mark.parametrize("option, words", [
    ("--cpu=one", "numbers"), ("--filter=sym>3", "names"), ("--where=wieght > 1", "no such column"),
    ("--where=raw_id = 1", "no such column"), ("--where=pid = $pid", "$pid has no value"),
    ("--where=1) order by (cpu", "parenthesis"),
    ("--sort=reg:bx", "it has reg:ax"), ("--sort=sier_type", "POWER"), ("--symfs=/", "--resolve"),
    ("--sql=select 1; select 2", "one statement"), ("--sql=delete from meta", "only reads"),
    ("--sql=vacuum into 'copy'", "only reads"), ("--sql=attach 'copy' as copy", "attached"),
    ("--sql=select load_extension('x')", "not authorized")])
def test_what_a_recording_cannot_answer(db, option, words):
    assert words in refusal(option)
    assert os.listdir() == ["memrec.db"]


def test_every_listed_key_works(db):
    names = [name for name in memrep("--list-keys").stdout.split()
             if not name.startswith(("sier", "mmcra"))]
    assert set(report(db, f"--sort={','.join(names)}")[0]) == set(names)


def test_files_that_are_no_recording(db):
    Path("empty").touch()
    Path("text").write_text("hello\n" * 100)
    Path("cut").write_bytes(db.read_bytes()[:20000])
    edit("other.db", "create table t (x)")
    edit(shutil.copy(db, "newer.db"), "pragma user_version = 99")
    for name, words in dict(missing="No such file", empty="empty", text="neither", cut="damaged",
                            **{"other.db": "neither", "newer.db": "version 99"}).items():
        assert words in refusal("-i", name)
    os.mkfifo("memrec.db-journal")
    assert "not a regular file" in refusal()
    db.unlink()
    assert "memrec COMMAND" in refusal()


@pytest.mark.parametrize("script", [
    f"drop table raw_sample; create view raw_sample as {ENDLESS} select * from n",
    f"drop table meta; create view META as {ENDLESS} select id as key, id as value from n",
    "drop table meta; create virtual table meta using fts5(key, value)",
    "alter table raw_site add x as (zeroblob(1e9))",
    "update raw_site set id = 1 << 62 where id = 1",
    "drop table raw_instruction"])
def test_crafted_tables_are_refused(db, script):
    edit(db, script)
    assert "damaged" in refusal("--sort=sym")


def test_the_files_views_are_not_run(db):
    edit(db, f"drop view samples; create view samples as {ENDLESS} select max(id) as id from n;"
             f"create view power_samples (sample_id, sier_type) as {ENDLESS} select id, 1 from n")
    assert report(db, "--sql=select count(*) as n from samples") == [{"n": "500"}]
    assert "damaged" in refusal("--sort=sier_type")


@pytest.mark.parametrize("seed", range(6))
def test_wild_values_never_crash(db, seed):
    chance = random.Random(seed)
    with contextlib.closing(sqlite3.connect(db)) as connection:
        for table, column in connection.execute(
                "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c"
                " where t.type = 'table' and not c.pk").fetchall():
            value = chance.choice([None, 0, -1, 999, 1 << 32, (1 << 63) - 1, 1e308, "x", b"\xff"])
            if chance.random() < 0.4:
                connection.execute(f"update or ignore {table} set {column} = ?"
                                   f" where unicode(quote({column})) % 3 = {seed % 3}", [value])
        connection.commit()
    for view in VIEWS:
        assert memrep(*view, status=None).returncode in (0, 1)


def test_names_stay_text(db):
    name = '=1+"a",\n\x1b[2J\u202e漢'
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        for table in ("raw_symbol", "raw_event", "raw_mapping"):
            connection.execute(f"update {table} set name = cast(? as text)",
                               [name.encode() + b"\xff"])
    for view in VIEWS + [["--sql=select sym from samples"]]:
        result = memrep(*view)
        assert not {"\x1b", "\u202e"} & set(result.stdout + result.stderr)
    assert report(db, "-U", "-s", "sym")[0]["sym"] == "'=1+\"a\",\\x0a\\x1b[2J\\xe2\\x80\\xae漢\\xff"
    rows = json.loads(memrep("-U", "-s", "sym", "--format=json").stdout)
    assert rows[0]["sym"] == name + "\ufffd"


def test_csv_is_one_table_with_notes_elsewhere(db):
    result = memrep("--sort=op,tlb", "--format=CSV")
    rows = list(csv.reader(io.StringIO(result.stdout)))
    assert rows[0] == ["event", "overhead", "samples", "op", "tlb"]
    assert {row[0] for row in rows[1:]} == {"loads", "stores"}
    assert "loads: N/A in tlb: " in result.stderr


def test_a_filter_that_matches_nothing_says_what_there_is(db):
    result = memrep("--sort=sym", "--dsos=libc", "--format=json")
    assert json.loads(result.stdout) == [] and "the recording has app, libc.so.6" in result.stderr


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(db):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([MEMREP, "-D"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")
    assert "No space left" in run("sh", "-c", f"{MEMREP} > /dev/full", status=1).stderr


def test_a_recording_in_progress_shows_what_is_committed(db):
    with contextlib.closing(sqlite3.connect(db, isolation_level=None)) as writer:
        writer.executescript("pragma journal_mode = wal; update meta set value = 0 where"
                             " key = 'complete'; delete from raw_sample where id > 400;"
                             "begin; delete from raw_sample")
        result = memrep("-D", "-q")
    assert result.stdout.count("\n") == 400 and "incomplete" in result.stderr


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_read_only_folder(original, journal):
    with tempfile.TemporaryDirectory() as folder:
        path, program = shutil.copy(original, f"{folder}/a?b%20#.db"), shutil.copy(MEMREP, folder)
        edit(path, f"pragma journal_mode = {journal}")
        os.chmod(path, 0o444)
        os.chmod(folder, 0o555)
        user = {} if os.geteuid() else dict(user=65534)
        assert run(program, "-i", path, "-D", "-q", **user).stdout.count("\n") == 500


def test_a_killed_import_leaves_no_file(tmp_path):
    data = w.PerfData()
    event = data.add_event()
    for _ in range(5000):
        data.sample(event, ip=1, weight=1)
    with subprocess.Popen([MEMREP, "-i", "-"], stdin=subprocess.PIPE,
                          env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        process.stdin.write(data.to_bytes(pipe=True) + b"".join(data.records) * 10)
        process.stdin.flush()
        opened = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        process.kill()
    assert any(str(tmp_path) in path for path in opened) and not os.listdir(tmp_path)


@pytest.fixture(params=["import", "merge"])
def needing_a_temporary_file(request, tmp_path):
    if request.param == "merge":
        return [f"--input={write_recording(tmp_path / f'{seed}.db', seed, 10000)}"
                for seed in (1, 2)]
    data = w.PerfData()
    event = data.add_event()
    for _ in range(30000):
        data.sample(event, ip=1, weight=1)
    data.write(tmp_path / "perf.data")
    return ["-i", tmp_path / "perf.data"]


def test_a_file_size_limit_on_the_temporary_file(needing_a_temporary_file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, ROOM))

    result = memrep(*needing_a_temporary_file, "-s", "cpu", status=1, preexec_fn=limit)
    assert "ulimit -f" in result.stderr and not result.stdout


def test_a_full_disk_under_the_temporary_file(needing_a_temporary_file, tmp_path):
    need_root("mounting a small file system")
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    small = tmp_path / "small"
    small.mkdir()
    result = run("unshare", "-m", "sh", "-c",
                 f'mount -t tmpfs -o size={ROOM} none "$0" && TMPDIR="$0" "$@"', small,
                 MEMREP, *needing_a_temporary_file, "-s", "cpu", status=1)
    assert f"temporary file in {small}" in result.stderr and "set TMPDIR" in result.stderr
    assert not result.stdout


def on_terminal(*arguments, lines=50, **environment):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", lines, 80, 0, 0))
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen([MEMREP, *arguments], stdout=terminal,
                          env={**inherited, "TERM": "xterm", **environment}) as process:
        os.close(terminal)
        text = b""
        with contextlib.suppress(OSError):
            while part := os.read(screen, 65536):
                text += part
    os.close(screen)
    assert process.returncode == 0
    return text.decode()


def test_one_long_name_does_not_push_other_rows_off_a_terminal(db):
    edit(db, "UPDATE raw_symbol SET name = printf('%.200c', 'x') "
             "WHERE id = (SELECT min(id) FROM raw_symbol)")
    text = on_terminal("--sort=sym,op", MEMREP_PAGER="", NO_COLOR="1")
    rows = [line for line in text.splitlines() if "%" in line and not line.startswith("#")]
    assert any("x" * 200 in row for row in rows)
    assert max(len(row) for row in rows if "x" * 200 not in row) <= 80


@pytest.mark.parametrize("lines", [24, 30, 40, 60])
def test_a_terminal_gets_an_overview_that_fits(db, lines):
    overview = on_terminal(lines=lines, MEMREP_PAGER="", NO_COLOR="1")
    assert all(title in overview for title in ("Code", "Data", "Memory level", "Latency"))
    assert overview.count("\n") < lines - 1 and max(map(len, overview.splitlines())) <= 80


@pytest.mark.parametrize("lines", [24, 40])
def test_an_overview_with_warnings_fills_the_screen_and_keeps_their_remedies(tmp_path, lines):
    need_timer()
    program = workload("access_patterns.c", "-O0", "-Wl,--build-id=none")
    run("strip", "-o", tmp_path / "bare", program)
    memrec("--source=timer", "-U", "-o", tmp_path / "db", tmp_path / "bare", 100, "cached",
           "compute")
    overview = on_terminal("-i", tmp_path / "db", lines=lines, MEMREP_PAGER="", NO_COLOR="1")
    assert lines - 10 < overview.count("\n") < lines - 1
    assert "memrec --resolve" in " ".join(overview.split())


def test_a_terminal_gets_colour_and_a_pager(db):
    assert "\x1b[31m" in on_terminal("--sort=op", "--no-pager")
    assert "\x1b" not in on_terminal("--stdio", MEMREP_PAGER="", NO_COLOR="1")
    paged = on_terminal("--stdio", MEMREP_PAGER="sh -c 'ls -l /proc/$$/fd /proc/$PPID/fd; tac'")
    assert "memrec.db" not in paged and paged.rstrip().endswith("Total Lost Samples: 0")
