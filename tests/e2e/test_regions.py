"""memrec.h marks regions; samples get their names, and regions their counts and times."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (MEMREC, ROOT, committed_samples, memrec, memrep, meta, need_program,
                     need_root, need_timer, query, report, run, scalar, start_memrec, wait_until,
                     workload)
from stretches import TIMER, sampled, stretches

pytestmark = pytest.mark.usefixtures("in_folder")

USE = """#include "memrec.h"
int main(void)
{ MEMREC_REGION("a"); MEMREC_REGION("b"); memrec_begin("c"); memrec_end(); return 0; }
"""
OWN_PRCTL = """#include "memrec.h"
#include <sys/prctl.h>
int prctl(int option, ...) { return option; }
int main(void) { MEMREC_REGION("a"); return prctl(PR_GET_DUMPABLE); }
"""
CALLS_PRCTL = """#include %s
#include %s
int main(void)
{ MEMREC_REGION("a"); prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
  memrec_begin("b"); return prctl(PR_GET_DUMPABLE); }
"""
PEAK_KIB = ("import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
            "print(os.wait4(pid, 0)[2].ru_maxrss)")


def setup_module():
    need_timer()


def counts():
    return dict(query("memrec.db", "select region_path, count from regions"))


def check(output):
    for stretch in stretches(output):
        path = None if stretch.mark == "none" else stretch.mark
        # Threads read the same memory at the same time, so the thread tells them apart.
        thread = "tid != pid" if path in ("one", "two") else "tid = pid"
        found = {(name, whole) for name, whole, is_its in
                 sampled("memrec.db", stretch, f"region, region_path, {thread}") if is_its}
        others = {("one", "one"), ("two", "two")} if path in ("one", "two") else set()
        expected = (path and path.split("/")[-1], path)
        assert expected in found and found <= others | {expected}, stretch


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2"),
                                             ("g++", "-O2"), ("gcc", "-O2 -flto")])
def test_nested_threads_libraries_and_forks(compiler, flags):
    library = workload("regions.c", "-O2", "-g", "-shared", "-fPIC")
    program = workload("regions.c", *flags.split(), compiler=compiler)
    output = memrec(*TIMER, program, "nested", library).stdout
    check(output)
    assert counts() == {"outer": 1, "outer/inner": 3, "outer/library": 1, "outer/child": 1,
                        "one": 1, "two": 1}
    inner = [s for s in stretches(output) if s.mark == "outer/inner"]
    around = [s for s in stretches(output) if s.mark == "outer"]
    elapsed, markers = query("memrec.db", "select elapsed_ns, marker_ns from regions "
                                          "where region = 'inner'")[0]
    assert sum(s.end - s.begin for s in inner) <= elapsed + markers
    assert elapsed + markers <= around[1].begin - around[0].end


def test_static_program_and_a_shell_between():
    program = workload("regions.c", "-O2", "-static")
    check(memrec(*TIMER, "sh", "-c", f"env -i {program} nested; :").stdout)


def test_together_with_heap():
    check(memrec(*TIMER, "--heap", workload("regions.c"), "nested").stdout)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-std=c89"), ("gcc", "-std=c11"), ("clang", "-std=c99 -Weverything"),
    ("g++", "-xc++ -std=c++98 -Wold-style-cast"), ("clang++", "-xc++ -std=c++20"),
    ("gcc", "-DMEMREC_DISABLE")])
def test_header_stands_alone_under_strict_options(in_folder, compiler, flags):
    (in_folder / "use.c").write_text(USE)
    (in_folder / "other.c").write_text('#include "memrec.h"\nextern int other;\n')
    run(need_program(compiler), *flags.split(), "-Wall", "-Wextra", "-pedantic", "-Werror",
        f"-I{ROOT}/include", "use.c", "other.c", "-o", "use")
    run("./use")
    memrec(*TIMER, "./use")
    assert counts() == ({} if "DISABLE" in flags else {"a": 1, "a/b": 1, "a/b/c": 1})


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_program_may_define_prctl(in_folder, compiler):
    (in_folder / "own.c").write_text(OWN_PRCTL)
    run(need_program(compiler), "-O2", f"-I{ROOT}/include", "own.c", "-o", "own")
    memrec(*TIMER, "./own", status=3)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2 -flto -static", "clang", "g++ -xc++",
                                      "clang++ -xc++", "musl-gcc"])
def test_calls_of_prctl_go_where_they_would_without_the_header(in_folder, compiler, order):
    (in_folder / "calls.c").write_text(CALLS_PRCTL % ("<memrec.h>", "<sys/prctl.h>")[::order])
    (in_folder / "mock.c").write_text('#ifdef __cplusplus\nextern "C"\n#endif\n'
                                      "int __wrap_prctl(int option, ...) { return option; }\n")
    name, *flags = compiler.split()
    build = [need_program(name), *flags, "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include",
             "calls.c", "-o", "calls"]
    run(*build)
    memrec(*TIMER, "./calls", status=1)
    run(*build, "mock.c", "-fno-lto", "-Wl,--wrap=prctl")
    run("./calls", status=3)


def test_the_markers_cost_is_taken_out():
    memrec(*TIMER, workload("regions.c"), "pairs", 200000)
    assert counts() == {"all": 1, "all/empty": 200000}
    (_, outer_markers), (least, markers) = query(
        "memrec.db", "select min_ns, marker_ns from regions order by region_path")
    assert 0 < markers < outer_markers and least < markers / 200000


def test_deep_recursion_keeps_its_balance():
    check(memrec(*TIMER, workload("regions.c"), "deep").stdout)
    assert counts() == {"after": 1, **{"/".join("r" * depth): 1 for depth in range(1, 65)}}


def test_names_stay_text():
    names = ["\x1b[31mred", "it's", "x" * 100, "é"]
    memrec(*TIMER, workload("regions.c"), "named", *names)
    assert counts() == {name[:63]: 1 for name in names}
    assert "\x1b" not in memrep("--regions").stdout + memrep("--sort=region").stdout


def test_reports():
    memrec(*TIMER, workload("regions.c"), "nested")
    expected = {path or "N/A": str(count) for path, count in
                query("memrec.db", "select region_path, count(*) from samples group by 1")}
    rows = report("memrec.db", "-s", "region_path")
    assert {row["region_path"]: row["samples"] for row in rows} == expected
    inner, = report("memrec.db", "-s", "region", "--region=inner")
    assert (inner["region"], inner["samples"]) == ("inner", expected["outer/inner"])
    rows = report("memrec.db", "--regions")
    assert [r["region_path"] for r in rows] == ["one", "outer", "outer/child", "outer/inner", "two"]
    assert all(row["samples"] == expected[row["region_path"]] for row in rows)
    assert "outer/inner" in memrep("--overview").stdout
    memrec(*TIMER, "true")
    assert "memrec.h" in memrep("--regions", status=1).stderr


@pytest.mark.alone
def test_a_running_process_can_be_recorded_twice():
    need_root("to write to a process that is not memrec's child, whatever Yama says")
    program = workload("regions.c", "-O2", "-s")
    with subprocess.Popen([program, "serve"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            for _ in range(2):
                recorder = start_memrec("--pid", process.pid, "-o", "memrec.db")
                wait_until(lambda: committed_samples("memrec.db") > 0 and
                           not meta("memrec.db")["complete"] and counts().get("request", 0) > 2)
                recorder.send_signal(signal.SIGINT)
                recorder.communicate(timeout=60)
                assert list(counts()) == ["request"]
                assert scalar("memrec.db", "select count(*) from samples where region = 'request'")
        finally:
            process.kill()


@pytest.mark.parametrize("is_launched", [True, False])
@pytest.mark.alone
def test_a_process_that_is_met_before_main_reports_to_the_memrec_that_started_it(is_launched):
    need_root("to write to a process that is not memrec's child, whatever Yama says")
    launcher = [MEMREC, *TIMER, "-o", "first.db"] if is_launched else []
    with subprocess.Popen([*launcher, workload("regions.c"), "named", "early"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "REGIONS_HESITATE": "1"}) as process:
        guest = start_memrec("--pid", stretches(process.stdout.readline())[0].pid,
                             "-o", "memrec.db")
        wait_until(lambda: committed_samples("memrec.db") >= 0)
        process.communicate("\n", timeout=60)
        guest.communicate(timeout=60)
    assert counts() == ({} if is_launched else {"early": 1})
    assert not is_launched or query("first.db", "select count from regions") == [(1,)]


@pytest.mark.alone
@pytest.mark.parametrize("is_launched", [True, False])
def test_a_second_recorder_says_why_it_has_no_regions(is_launched):
    need_root("to write to a process that is not memrec's child, whatever Yama says")
    launcher = [MEMREC, *TIMER, "-o", "first.db"] if is_launched else []
    with subprocess.Popen([*launcher, workload("regions.c"), "serve"], text=True,
                          stdout=subprocess.PIPE) as process:
        pid = stretches(process.stdout.readline())[0].pid
        first = process if is_launched else start_memrec("--pid", pid, "-o", "first.db")
        try:
            wait_until(lambda: committed_samples("first.db") >= 0)
            messages = memrec(*TIMER, "--pid", pid, "true").stderr
        finally:
            os.kill(pid, signal.SIGKILL)
            first.communicate(timeout=60)
    assert f"the memrec with pid {first.pid} has them" in messages and counts() == {}


def test_lost_markers_are_reported_and_give_no_wrong_times():
    recorder = start_memrec(workload("regions.c"), "pairs", 4000000, stdin=subprocess.PIPE)
    wait_until(lambda: committed_samples("memrec.db") >= 0)
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    assert "region markers came too fast" in recorder.communicate(timeout=60)[1]
    lost = meta("memrec.db")["region_lost_markers"]
    assert counts()["all"] == 0 and abs(counts()["all/empty"] + lost / 2 - 4000001) <= 1


def test_the_channel_does_not_fill_once_memrec_is_killed():
    """The most memory that the program ever had shows in its parent's wait."""
    recorder = start_memrec("python3", "-c", PEAK_KIB, workload("regions.c"), "pairs", 4000000,
                            stdin=subprocess.PIPE)
    maps = Path(f"/proc/{recorder.pid}/maps")
    wait_until(lambda: "memfd:memrec" in maps.read_text() and committed_samples("memrec.db") > 0)
    recorder.kill()
    recorder.wait()
    assert int(recorder.communicate("\n", timeout=60)[0].split()[-1]) < 32 << 10


@pytest.mark.alone
def test_regions_after_the_duration_are_not_counted():
    need_root("to write to a process that is not memrec's child, whatever Yama says")
    with subprocess.Popen([workload("regions.c"), "serve"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            memrec(*TIMER, "--pid", process.pid, "--duration=510ms")
        finally:
            process.kill()
    elapsed = scalar("memrec.db", "select elapsed_ns from regions where region = 'request'")
    assert 0 < elapsed <= meta("memrec.db")["sampled_ns"]
