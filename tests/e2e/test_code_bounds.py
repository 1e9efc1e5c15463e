"""Code that no symbol names, against the same code with its symbols."""
import os
import platform
import re
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import (memrec, memrep, need_program, need_timer, query, report, run, scalar,
                     start_memrec, wait_until, workload)

pytestmark = pytest.mark.usefixtures("in_folder")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")

HOTTEST_PATTERN = "select sym, pattern from patterns order by cpu_time desc limit 1"


def test_a_stripped_program_is_ranked_by_whole_functions():
    need_timer()
    program = workload("unnamed_code.c", "-O2", "-g")
    run("strip", "-o", "app", program)
    memrec("--source=timer", "--no-probe", "-g", "./app")
    sizes = "select count(*) from samples where dso = 'app' group by {} order by min(id)"
    by_bounds = query("memrec.db", sizes.format("function"))
    hot = scalar("memrec.db", "select function from samples where dso = 'app' and sym is null "
                              "group by 1 order by count(*) desc")
    assert re.fullmatch(r"app\+0x[0-9a-f]+", hot)
    for view in (["--overview"], ["--children"], ["--annotate", hot]):
        assert hot in memrep(*view).stdout
    assert f"{hot},pointer chase" in memrep("--format=csv", "--sql", HOTTEST_PATTERN).stdout

    shutil.copy(program, "app.debug")
    memrec("--resolve", "memrec.db")
    assert query("memrec.db", sizes.format("sym")) == by_bounds
    assert "follow,pointer chase" in memrep("--format=csv", "--sql", HOTTEST_PATTERN).stdout


def test_shared_anonymous_memory_is_called_that():
    need_timer()
    memrec("--source=timer", "--no-probe", workload("unnamed_code.c", "-O2", "-g"))
    assert scalar("memrec.db", "select data_map from samples where sym = 'follow' "
                               "group by 1 order by count(*) desc") == "shared anon"


def test_text_that_was_copied_to_anonymous_memory_keeps_its_names():
    need_timer()
    memrec("--source=timer", "--no-probe", workload("unnamed_code.c", "-O2", "-g"), "remapped")
    assert query("memrec.db", "select sym, srcline like 'unnamed_code.c:%' from samples where "
                              "data_map = 'shared anon' group by 1, 2 order by count(*) desc "
                              "limit 1") == [("follow", 1)]


def test_a_program_without_symbols_or_unwind_tables():
    need_timer()
    program = workload("unnamed_code.c", "-O2", "-g")
    run("strip", "-R", ".eh_frame", "-R", ".eh_frame_hdr", "-o", "app", program)
    nodes = int(memrec("--source=timer", "--no-probe", "./app").stdout.split()[0], 16)
    hot = scalar("memrec.db", "select function from samples group by 1 order by count(*) desc")
    addresses = query("memrec.db", "select addr - ? from samples where function = ?", nodes, hot)
    assert len(addresses) > 100
    assert all(0 <= offset < 32 << 20 and offset % 64 == 0 for offset, in addresses)
    assert f"{hot},pointer chase" in memrep("--format=csv", "--sql", HOTTEST_PATTERN).stdout


def samples_of(variable):
    try:
        return scalar("memrec.db", "select count(*) from samples where data_sym = ?", variable)
    except sqlite3.Error:
        return 0


@on_x86
@pytest.mark.parametrize("listing", ["map", "dump"])
def test_code_that_was_replaced_or_moved_gets_no_wrong_name(listing):
    need_timer()
    with start_memrec("--source=timer", "--no-probe", workload("replaced_code.c"), listing,
                      stdin=subprocess.PIPE) as process:
        try:
            for variable in ("first_count", "second_count", "moved_count"):
                wait_until(lambda: Path("memrec.db").exists() and samples_of(variable) > 20)
                print(file=process.stdin, flush=True)
        finally:
            pid = process.communicate(timeout=120)[0]
    Path(f"/tmp/perf-{int(pid)}.map").unlink(missing_ok=True)
    found = set(query("memrec.db", "select distinct data_sym, sym, srcline from samples "
                                   "where dso like '[JIT]%' and data_sym not null"))
    line = "script.x:20" if listing == "dump" else None
    named = {("second_count", "second", line), ("moved_count", "second", line)}
    assert named <= found
    first = {("first_count", "first", "script.x:10")} if listing == "dump" else set()
    assert {row for row in found - named if row[1]} == first


def test_node_with_a_jitdump_file():
    need_timer()
    Path("sum.js").write_text("""function total(values) {
        let sum = 0;
        for (let at = 0; at < values.length; at += 8) sum += values[at];
        return sum;
        }
        const values = new Float64Array(1 << 22).fill(1);
        while (process.cpuUsage().user < 400000) total(values);""")
    memrec("--source=timer", "--no-probe", need_program("node"), "--perf-prof", "sum.js")
    (name, line), = query("memrec.db", "select sym, srcline from samples where dso like '[JIT]%' "
                                       "group by 1, 2 order by count(addr) desc limit 1")
    assert "total" in name and line == "sum.js:3"


@on_x86
def test_an_import_has_the_lines_of_a_jitdump_file_and_of_perf_inject():
    need_timer()
    run(need_program("perf"), "record", "-N", "-k", "mono", "-e", "cpu-clock:u", "-d",
        "-o", "perf.data", workload("replaced_code.c"), "dump")
    injected = run("perf", "inject", "--jit", "-i", "perf.data", "-o", "injected.data",
                   env=dict(os.environ, HOME=os.getcwd()), status=None)
    if injected.returncode == -signal.SIGSEGV:
        pytest.skip("this version of perf crashes in perf inject --jit")
    assert injected.returncode == 0, injected.stderr
    rows = [sorted((row["sym"], row["srcline"]) for row in
                   report(path, "--sort=sym,srcline", "--sym=first,second"))
            for path in ("perf.data", "injected.data")]
    assert set(rows[0]) == set(rows[1]) == {("first", "script.x:10"), ("second", "script.x:20")}


@on_x86
def test_a_fence_on_the_stack_is_charged_to_its_store():
    """Java writes a volatile field so."""
    need_timer()
    Path("app.c").write_text("""long field;
        int main(void) {
            for (long at = 0; at < 100000000; at++)
                asm volatile("mov %1, %0; lock addl $0, -64(%%rsp)" : "=m"(field) : "r"(at));
        }""")
    run("gcc", "-O2", "app.c", "-o", "app")
    memrec("--source=timer", "--no-probe", "./app")
    assert query("memrec.db", "select distinct data_sym, op from samples where sym = 'main'") == [
        ("field", "store")]
