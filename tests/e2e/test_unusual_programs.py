"""Markers and --heap do no harm to sandboxed programs, plug-ins, sanitizers or musl programs."""
import platform
import re
import subprocess

import pytest

from harness import (MEMREC, committed_samples, memrec, memrep, meta, need_program, need_root,
                     need_timer, query, run, scalar, wait_until, workload)
from stretches import TIMER, marked_lines, sampled, stretches

pytestmark = pytest.mark.usefixtures("in_folder")


def setup_module():
    need_timer()


def restricted(*flags):
    return workload("restricted.c", "-O2", "-g", *flags)


def counts():
    return dict(query("memrec.db", "select region_path, count from regions"))


def seen(output):
    """The region and the allocating line of each stretch's samples."""
    rows = [sampled("memrec.db", stretch, "region, alloc_site") for stretch in stretches(output)]
    return [(region, site and site.split()[-1]) for (region, site), in rows]


SITE = marked_lines("restricted.c")["work"]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("steps", ["allow-little work thread fork work thread",
                                   "fork allow-little work thread work fork thread"])
def test_markers_work_under_a_filter(steps, flags):
    result = memrec(*TIMER, restricted(*flags), *steps.split())
    assert seen(result.stdout) == [("work", None), ("thread", None)] * 2
    assert counts() == {"work": 2, "thread": 2} and "no regions" not in result.stderr


def test_a_child_keeps_its_markers_after_its_parent_ends():
    result = memrec(*TIMER, "sh", "-c", f"{restricted()} daemon work | cat")
    assert seen(result.stdout) == [("work", None)]


def test_heap_under_a_filter_gives_up_only_the_forked_child():
    result = memrec(*TIMER, "--heap", restricted(), *"allow-little work thread fork work".split())
    assert seen(result.stdout) == [("work", SITE), ("thread", SITE), ("work", None)]
    assert re.search("no allocation sites for restricted.*seccomp", result.stderr)


def test_exec_under_a_filter_is_given_up():
    result = memrec(*TIMER, "--heap", restricted(), "deny-socket", "exec", restricted(), "work")
    assert seen(result.stdout) == [(None, None)]
    assert re.search("no allocation sites for restricted.*seccomp", result.stderr)
    assert re.search("no regions for restricted.*seccomp", result.stderr)


def test_all_works_under_a_filter_that_memrec_has_too():
    container = restricted("-DMEMREC_DISABLE"), "deny-reboot", "exec"
    result = run(*container, MEMREC, *TIMER, "--heap", restricted(), "work", "fork", "work")
    assert seen(result.stdout) == [("work", SITE)] * 2 and "warning" not in result.stderr
    result = run(*container, MEMREC, *TIMER, "--heap", restricted(), "deny-socket", "exec",
                 restricted(), "work")
    assert seen(result.stdout) == [(None, None)]


@pytest.mark.parametrize("before, after, memrecs, is_recorded", [
    ("deny-socket", "brief", "brief", False), ("brief", "deny-socket", "brief", False),
    ("deny-reboot", "brief", "deny-reboot", True)])
@pytest.mark.alone
def test_a_running_process_with_a_filter(before, after, memrecs, is_recorded):
    need_root("to write to a process that is not memrec's child, whatever Yama says")
    with subprocess.Popen([restricted(), before, "wait", *[after] * (after != "brief"), "work"],
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        recorder = subprocess.Popen(
            [restricted(), memrecs, "exec", MEMREC, *TIMER, "--pid", str(process.pid)],
            stderr=subprocess.PIPE, text=True)
        wait_until(lambda: committed_samples("memrec.db") >= 0)
        process.communicate("\n", timeout=60)
        messages = recorder.communicate(timeout=60)[1]
    assert process.returncode == 0 and counts() == ({"work": 1} if is_recorded else {})
    assert ("seccomp filter" in messages) == (before == "deny-socket")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 can deny its clock")
@pytest.mark.parametrize("steps", ["no-counter brief fork brief", "strict brief"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_program_that_gives_up_the_clock(steps, compiler):
    program = workload("restricted.c", "-O2", "-g", compiler=compiler)
    result = memrec(*TIMER, "--heap", program, "work", *steps.split())
    assert seen(result.stdout) == [("work", SITE)] and counts() == {"work": 1}
    assert "no regions for" in result.stderr and "no allocation sites for" in result.stderr


@pytest.mark.parametrize("offset", [5000, -1])
@pytest.mark.parametrize("clock", ["", "MEMREC_HEAP=${MEMREC_HEAP%,tsc}"], ids=["tsc", "monotonic"])
@pytest.mark.parametrize("inside", ["command", "memrec"])
def test_time_namespace(inside, clock, offset):
    unshare = [need_program("unshare"), "--time", "--fork", f"--monotonic={offset}"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("needs the right to make a time namespace")
    command = ["sh", "-c", f"{clock} exec {restricted()} work fork work"]
    recorder = [MEMREC, *TIMER, "--heap"]
    launcher = unshare + recorder if inside == "memrec" else recorder + unshare
    output, shift = run(*launcher, *command).stdout, offset * 10**9
    for stretch in stretches(output):
        shifted = stretch._replace(begin=stretch.begin - shift, end=stretch.end - shift)
        assert sampled("memrec.db", shifted, "region, alloc_site") == [("work", f"work {SITE}")]
    assert counts() == {"work": 2}


@pytest.mark.parametrize("compiler, flags", [
    ("clang++", ""), ("g++", "-Wl,-Bsymbolic -fno-inline")])
def test_plug_in_that_replaces_new_and_delete(compiler, flags):
    plugin = workload("own_operators.cpp", "-O2", "-g", "-shared", "-fPIC", *flags.split(),
                      compiler=compiler)
    script = f"import ctypes; ctypes.CDLL('{plugin}').run()"
    output = memrec(*TIMER, "--heap", "python3", "-c", script).stdout
    assert seen(output) == [(None, marked_lines("own_operators.cpp")["vector"])]


@pytest.mark.parametrize("launcher", [(), ("sh", "-c", '"$@"; exit $?', "sh")],
                         ids=["itself", "child"])
def test_musl(launcher):
    program = workload("allocations.c", "-O2", "-g", compiler="musl-gcc")
    lines = marked_lines("allocations.c")
    for case in ("reuse", "forks", "threads"):
        output = memrec(*TIMER, "--heap", *launcher, program, case).stdout
        assert seen(output) == [(None, lines.get(stretch.mark)) for stretch in stretches(output)]


@pytest.mark.parametrize("sanitizer", ["leak", "address", "thread", "undefined"])
@pytest.mark.parametrize("arguments", [(), ("leak",)], ids=["clean", "leaking"])
def test_a_sanitizers_verdict_stays_the_same(sanitizer, arguments):
    def verdict(*prefix):
        result = subprocess.run([*prefix, program, *arguments], capture_output=True, text=True,
                                timeout=60)
        return result.returncode, re.findall("SUMMARY: .*", result.stderr)
    program = workload("leaks.c", "-g", f"-fsanitize={sanitizer}")
    # ThreadSanitizer cannot start at every random address.
    fixed = need_program("setarch"), "-R"
    assert verdict(MEMREC, *TIMER, "--heap", *fixed) == verdict(*fixed)


@pytest.mark.parametrize("source, flags, arguments", [
    ("busy_heap.cpp", ["-lstdc++"], ["containers"]), ("regions.c", [], ["pairs", 1000000])])
def test_memrecs_own_code_and_channel_count_as_overhead(source, flags, arguments):
    memrec(*TIMER, "--heap", workload(source, "-O2", "-g", *flags), *arguments)
    assert query("memrec.db", "select distinct dso, sym, data_map from samples where dso glob "
                 "'*libmemrec*' or sym glob 'memrec_*_' or data_map glob '*memfd:memrec*'") == []
    assert query("memrec.db", "select distinct skipped from ticks where dso glob '*libmemrec*' or "
                 "sym glob 'memrec_*_'") == [("memrec",)]
    own = scalar("memrec.db", "select sum(cost) from raw_skipped where reason = 'memrec'")
    rest = scalar("memrec.db", "select (select total(cost) from samples) + total(cost) "
                               "from raw_skipped where reason != 'memrec'")
    assert meta("memrec.db")["overhead_percent"] >= 80 * own / rest > 0
    assert "in memrec's own code" in memrep("--sort=sym").stdout
