"""Recordings that someone else made, through every view of memrep and through memrec --resolve."""
import contextlib
import json
import os
import random
import re
import shutil
import socket
import sqlite3
import struct
from pathlib import Path

import pytest

from harness import (MEMREC, MEMREP, memrec, memrep, meta, need_program, need_root, need_timer,
                     query, run, scalar, workload)
from report_inputs import edit

ENDLESS = "with recursive n(id) as (select 1 union all select id + 1 from n)"
SLOW = "instr(printf('%.*c', 9000000, 'a'), printf('%.*c', 4000000, 'a') || {} || 'b')"
HOSTILE = "=\"'</script><b>,;\n\x1b[2J\u202e"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Has types, code, allocations, call chains and a line that two threads write."""
    need_timer()
    path = tmp_path_factory.mktemp("original") / "memrec.db"
    memrec("--source=timer", "--heap", "-g", "-o", path, workload("counters.c"),
           "packed", "atomic", "threads", 150)
    return path


@pytest.fixture
def db(original, in_folder):
    return Path(shutil.copy(original, in_folder))


def every_view(original, name=None):
    def commonest(column):
        return name or scalar(original, f"select {column} from samples where {column} not null "
                                        "group by 1 order by count(*) desc")

    return [["--overview"], ["--stdio"], ["-D"], ["-s", "type,srcline,alloc_site,comm", "-H"],
            ["--sharing"], ["--layout", commonest("data_type")], ["--annotate", commonest("sym")],
            ["--children"], ["-g"], ["--format=folded"], ["--html", "-"], ["--diff", original],
            ["-i", "memrec.db", "-i", original], ["--tracepoints"], ["--regions"]]


def rewrite_schema(path, table, assignments):
    edit(path, f"pragma writable_schema = on; update sqlite_master set {assignments} "
               f"where name = '{table}'")


def resolve(status):
    return memrec("--resolve", "memrec.db", status=status, timeout=60).stderr


@pytest.mark.parametrize("seed", range(int(os.environ.get("MEMREC_WILD_FILES", "4"))))
def test_wild_values_crash_nothing(original, db, seed):
    chance = random.Random(seed)
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        for table, column, is_key in connection.execute(
                "select t.name, c.name, c.pk from sqlite_master t, pragma_table_info(t.name) c"
                " where t.type = 'table' order by 1, 2").fetchall():
            value = chance.choice([None, 0, 1, -1, 999, (1 << 31) - 1, 1 << 32, (1 << 63) - 1,
                                   -1 << 63, 1e308, "", "x", b"\xff"])
            if chance.random() < (0.02 if is_key else 0.15):
                with contextlib.suppress(sqlite3.IntegrityError):
                    connection.execute(f"update or ignore {table} set {column} = ?", [value])
    for view in every_view(original):
        assert memrep(*view, status=None, timeout=60).returncode in (0, 1), view
    assert memrec("--resolve", db, status=None, timeout=60).returncode in (0, 1)


def test_hostile_names_stay_text_in_every_view(original, db):
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        for table, column in connection.execute(
                "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where"
                " t.type = 'table' and c.type = 'TEXT' and not c.pk"
                " and c.name != 'source'").fetchall():
            connection.execute(f"update {table} set {column} = cast(? as text)",
                               [HOSTILE.encode() + b"\xff"])
        connection.execute("update meta set value = ? where key in ('command', 'hostname')",
                           [HOSTILE])
    shown = 0
    for view in every_view(original, "*[[]2J*"):
        for form in [[]] if view[0] in ("--html", "--format=folded") else [[], ["--format=json"]]:
            result = memrep(*view, *form, status=None)
            text = result.stdout + result.stderr
            assert result.returncode in (0, 1, 2) and not {"\x1b", "\u202e"} & set(text), view
            assert not re.search(r",;\n", text), view
            if form and result.returncode == 0:
                json.loads(result.stdout)
            shown += "[2J" in text
    assert shown >= 15 and "</script><b>" not in memrep("--html", "-").stdout
    assert "\x1b" not in resolve(0)


@pytest.mark.parametrize("view", ["samples", "raw_typed", "raw_call", "raw_sample_rows"])
def test_a_condition_runs_no_view_of_the_file(original, db, view):
    edit(db, f"drop view if exists {view}; create view {view} as {ENDLESS} select * from n")
    where = "--where=data_type not null or alloc_site not null"
    result = memrep("-q", "-s", "sym", where, status=int(view == "raw_sample_rows"), timeout=60)
    if not result.returncode:
        assert result.stdout == memrep("-i", original, "-q", "-s", "sym", where).stdout


def test_a_view_cannot_hide_behind_a_zero_byte(db):
    edit(db, f"drop table meta; create view meta as {ENDLESS} select id as key, id as value from n")
    rewrite_schema(db, "meta", "name = 'meta' || char(0) || 'x'")
    assert "not a plain table" in memrep(status=1).stderr and "not a plain table" in resolve(1)


def test_resolving_runs_no_trigger_or_view_of_the_file(db):
    edit(db, f"""drop view binaries; create table evidence (x);
        create view binaries as {ENDLESS} select max(id) as unnamed_percent, 'a' as path,
                                                 'b' as problem, null as build_id from n;
        create trigger t after update on raw_binary begin insert into evidence values (1); end;
        create index users_own on raw_instruction (srcline)""")
    resolve(0)
    assert query(db, "select * from evidence") == []


@pytest.mark.parametrize("old, new", [
    ("srcline TEXT,", f"srcline TEXT CHECK ({SLOW.format('srcline')}),"),
    ("id INTEGER PRIMARY KEY", "id INTEGER")])
def test_resolving_refuses_a_changed_table(db, old, new):
    old, new = (text.replace("'", "''") for text in (old, new))
    rewrite_schema(db, "raw_instruction", f"sql = replace(sql, '{old}', '{new}')")
    assert "raw_instruction is not defined as" in resolve(1)


@pytest.mark.parametrize("addition", [
    "index own on raw_instruction (length(srcline))",
    "index own on raw_instruction (id) where length(srcline)",
    "virtual table own using fts5(name); insert into own select name from raw_symbol",
    "table own (a, b as (a + 1))"])
def test_resolving_keeps_what_the_user_added(db, addition):
    edit(db, f"update raw_instruction set srcline = null; create {addition}")
    resolve(0)
    assert query(db, "select count(srcline) > 0 from samples") == [(1,)]
    assert query(db, "select count(*) from sqlite_master where name = 'own'") == [(1,)]
    assert query(db, "pragma integrity_check") == [("ok",)]


def test_a_table_whose_pages_are_shared_is_not_endless(original, db):
    """Twelve levels, each page naming the next a hundred times, make 10^24 leaves."""
    size, count = scalar(db, "pragma page_size"), scalar(db, "pragma page_count")
    root = scalar(db, "select rootpage from sqlite_master where name = 'raw_sample'")
    edit(db, "delete from raw_sample where id > 20")
    content = bytearray(db.read_bytes())
    leaf = content[(root - 1) * size:root * size]
    assert leaf[0] == 13

    def interior(child):
        cells = struct.pack(">IB", child, 20) * 100
        start = size - len(cells)
        header = struct.pack(">BHHHBI100H", 5, 0, 100, start, 0, child, *range(start, size, 5))
        return header.ljust(start, b"\0") + cells

    content[(root - 1) * size:root * size] = interior(count + 1)
    content += b"".join(interior(count + level) for level in range(2, 13)) + leaf
    content[28:32] = struct.pack(">I", count + 12)
    db.write_bytes(content)
    assert "more work than its size explains" in memrep("-s", "dcacheline", status=1).stderr
    assert "damaged" in resolve(1)


def test_paths_in_a_recording_open_no_pipe_or_device(db):
    os.mkfifo("pipe")
    for path in (os.path.abspath("pipe"), "/dev/zero"):
        edit(db, f"update raw_binary set path = '{path}', build_id = null;"
                 "update raw_instruction set symbol_id = null")
        assert "not a regular file" in resolve(0)


@pytest.mark.parametrize("suffix", ["-wal", "-shm", "-journal"])
def test_a_pipe_beside_the_recording(db, suffix):
    os.mkfifo(f"{db}{suffix}")
    assert "not a regular file" in resolve(1)


def test_a_planted_journal_deletes_nothing(db):
    """SQLite deletes the super-journal that a journal names, once it has rolled that back."""
    victim = Path("precious").resolve()
    victim.write_text("keep")
    name, magic = bytes(victim), bytes.fromhex("d9d505f920a163d7")
    header = magic + struct.pack(">5I", 0, 0, scalar(db, "pragma page_count"), 512, 8192)
    Path(f"{db}-journal").write_bytes(header.ljust(512, b"\0") + bytes(4) + name
                                      + struct.pack(">II", len(name), sum(name)) + magic)
    assert "not a recording's journal" in resolve(1) and victim.exists()


def test_planted_links_are_not_followed(db):
    need_root("giving a link to another user")
    os.mkdir("system")
    Path("system/precious").write_text("keep")
    for link, target in dict(file="system/precious", folder="system", recording=db).items():
        os.symlink(target, link)
        os.lchown(link, 65534, 65534)
    os.symlink("file", "own")
    commands = [[MEMREC, "--resolve", "recording"]]
    for path in ("file", "own", "folder/precious"):
        commands += [[MEMREP, "--html", path], [MEMREC, "-o", path, "true"]]
    for command in commands:
        assert "another user's symbolic link" in run(*command, status=1).stderr
    assert os.listdir("system") == ["precious"] and Path("system/precious").read_text() == "keep"
    memrep("--html", "folder/page", env={**os.environ, "SUDO_UID": "65534"})


def test_resolve_gives_another_user_nothing_of_roots(db):
    need_root("giving a recording to another user")
    os.chown(db, 65534, 65534)
    without_sudo = {name: value for name, value in os.environ.items() if name != "SUDO_UID"}
    assert "belongs to another user" in memrec("--resolve", db, status=1, env=without_sudo).stderr
    memrec("--resolve", db, env={**os.environ, "SUDO_UID": "65534"})


def test_no_network_whatever_debuginfod_is_told(in_folder):
    need_timer()
    run("strip", "-o", "bare", workload("family.c"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = {**os.environ, "HOME": str(in_folder), "ASAN_OPTIONS": "detect_leaks=0",
                       "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"}
        for command in ([MEMREC, "--source=timer", "-g", "--heap", "./bare", "spin", 50],
                        [MEMREC, "--resolve", "memrec.db"], [MEMREP, "--html", "page"]):
            run(need_program("strace"), "-f", "-e", "trace=socket,connect", "-o", "calls", *command,
                env=environment)
            assert "AF_INET" not in Path("calls").read_text()
        server.setblocking(False)
        pytest.raises(BlockingIOError, server.accept)
    assert meta("memrec.db")["complete"] == 1


def test_a_closed_pipe_is_quiet_in_every_view(original, db):
    reading, writing = os.pipe()
    os.close(reading)
    for view in every_view(original)[:-2]:
        result = run("bash", "-c", f'exec "$@" >&{writing}', "bash", MEMREP, *view,
                     pass_fds=[writing])
        assert "pipe" not in result.stderr
    os.close(writing)


def test_a_locale_with_a_decimal_comma_changes_nothing(original, db):
    if run(need_program("localedef"), "-i", "de_DE", "-f", "ISO-8859-1", "./de",
           status=None).returncode:
        pytest.skip("needs the locale sources")
    german = {**os.environ, "LOCPATH": os.getcwd(), "LC_ALL": "de"}
    assert run("locale", "decimal_point", env=german).stdout == ",\n"
    for view in every_view(original)[:-2] + [["--percent-limit=0.5", "-s", "sym", "--format=csv"]]:
        assert memrep(*view, env=german).stdout == memrep(*view).stdout
    memrec("--source=timer", "--duration=0.2", workload("family.c"), "spin", 400, env=german)
    assert meta(db)["sampled_ns"] > 1e8
