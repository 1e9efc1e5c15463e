"""Whom memrec samples, and at what rate."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (MEMREC, MEMREP, committed_samples, memrec, meta, need_root, need_timer,
                     ordinary_user, query, run, scalar, start_memrec, wait_until, workload)

pytestmark = pytest.mark.usefixtures("in_folder")
DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=200k"]


def setup_module():
    need_timer()


def workers(path="memrec.db"):
    """For each of the family's functions: its pid, tid, comm and milliseconds at accesses."""
    rows = query(path, "select sym, pid, tid, comm, sum(cost) / 1e6 from samples "
                       "where sym glob 'in_*' and dso = 'family' group by 1, 2, 3, 4")
    assert len({row[0] for row in rows}) == len(rows), rows
    return {row[0]: row[1:] for row in rows}


def check_family(found):
    assert set(found) == {"in_main", "in_thread", "in_child", "in_spin"}
    main, thread, child, spin = (found[f"in_{at}"] for at in ("main", "thread", "child", "spin"))
    assert main[0] == main[1] == thread[0] != thread[1]
    assert child[:2] == spin[:2] and child[0] != main[0]
    assert (main[2], child[2], spin[2]) == ("family", "family", "after-exec")


def ticked_ms(path="memrec.db"):
    return scalar(path, "select ((select total(cost) from samples) + "
                        "(select total(cost) from skipped)) / 1e6")


def waiting_family():
    family = subprocess.Popen([workload("family.c"), "wait"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    assert family.stdout.readline() == b"ready\n"
    return family


def record_while_working(families, *arguments):
    recorder = start_memrec(*arguments)
    wait_until(lambda: committed_samples("memrec.db") >= 0 or recorder.poll() is not None)
    for family in families:
        family.stdin.close()
    for family in families:
        family.wait()
    if "--pid" not in arguments:
        recorder.send_signal(signal.SIGINT)
    _, messages = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, messages
    assert meta("memrec.db")["complete"] == 1


def test_follows_threads_forks_and_execs():
    memrec("--source=timer", workload("family.c"), "tree")
    check_family(workers())


def test_attaches_to_existing_threads_and_descendants():
    family = waiting_family()
    record_while_working([family], "--pid", family.pid)
    check_family(workers())
    assert 500 < ticked_ms() < 900  # Four times 150 ms, none of it counted twice.


def test_pid_list_as_pidof_prints_it():
    families = [waiting_family(), waiting_family()]
    record_while_working(families, "--pid", " ".join(str(family.pid) for family in families))
    assert query("memrec.db", "select distinct pid from samples where sym = 'in_main' order by 1") \
        == sorted((family.pid,) for family in families)


@pytest.mark.alone
def test_all_cpus_names_processes_that_were_running():
    need_root("CPU-wide events")
    family = waiting_family()
    record_while_working([family], "-a")
    assert query("memrec.db", "select distinct sym from samples where pid = ? and sym glob 'in_*' "
                              "order by 1", family.pid) == [("in_main",), ("in_thread",)]


def test_cgroup_leaves_out_other_processes():
    need_root("making a cgroup")
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]] + \
            [m[1] for m in mounts if m[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable cgroup hierarchy")
    group = Path(roots[0]) / f"memrec-test-{os.getpid()}"
    inside, outside = waiting_family(), waiting_family()
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(inside.pid))
        record_while_working([inside, outside], "-G", group.name)
    finally:
        inside.kill()
        inside.wait()
        group.rmdir()
    assert query("memrec.db", "select distinct pid from samples") == [(inside.pid,)]
    assert set(workers()) == {"in_main", "in_thread"}


def test_cpu_list_samples_only_there_and_names_maps_made_elsewhere():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    moves = f"{workload('family.c')} spin 400 & sleep 0.05; taskset -cp {cpus[1]} $!; echo $!; wait"
    result = memrec("--source=timer", "-C", cpus[1], "taskset", "-c", cpus[0], "sh", "-c", moves)
    assert query("memrec.db", "select distinct cpu from samples") == [(cpus[1],)]
    assert scalar("memrec.db", "select avg(sym is 'in_spin') from samples where pid = ?",
                  int(result.stdout.split()[-1])) > 0.8


def test_default_rate_drops_after_a_second_and_cost_stays_time():
    memrec("--source=timer", "--ticks-per=thread", workload("family.c"), "spin", 1600)
    early, late = query("memrec.db", "select cost, min(time_ns), max(time_ns) from samples "
                                     "group by 1 order by 1")
    assert (early[0], late[0]) == (250_000, 1_000_000) and early[2] < late[1]
    assert ticked_ms() == pytest.approx(1600, rel=0.15)


@pytest.mark.parametrize("option, cost", [("-F2000", 500_000), ("--freq=2k", 500_000),
                                          ("-c400000", 400_000)])
def test_chosen_rate(option, cost):
    memrec("--source=timer", "--ticks-per=thread", option, workload("family.c"), "spin", 200)
    assert query("memrec.db", "select distinct cost from samples") == [(cost,)]
    assert ticked_ms() == pytest.approx(200, rel=0.25)


@pytest.mark.parametrize("option, in_kernel", [("-U", 0), ("-K", 1)])
def test_user_or_kernel_alone(option, in_kernel):
    need_root("sampling the kernel")
    memrec("--source=timer", option, *DD)
    assert scalar("memrec.db", "select count(*) from samples where (ip < 0) != ?", in_kernel) == 0
    assert ticked_ms() > 0
    if not in_kernel:
        assert query("memrec.db", "select * from skipped where reason like '%kernel%'") == []


def test_main_job_as_an_ordinary_user():
    with ordinary_user(MEMREC, MEMREP) as (folder, user):
        run("./memrec", "--source=timer", "-t", "load", *DD, **user)
        # Some tens of ticks fall at loads in user code, and not always one in the C library.
        shown = run("./memrep", "--sort=sym,dso", **user).stdout
        assert re.search(r"% .*\[\.\] \S+ +dd$", shown, re.M)
        assert scalar(folder / "memrec.db", "select count(*) - count(dso) from samples") == 0
        kinds = query(folder / "memrec.db", "select distinct op, ip > 0 from samples")
        assert kinds == [("load", 1)]


@pytest.mark.parametrize("arguments", [["-a", "true"], ["-K", "true"], ["--pid", "1"]])
def test_refused_permission_names_the_remedy(arguments):
    with ordinary_user(MEMREC) as (folder, user):
        (folder / "memrec.db").write_text("earlier")
        message = run("./memrec", "--source=timer", *arguments, status=1, **user).stderr
        assert len(message.splitlines()) == 1 and ("root" in message or "sudo" in message)
        assert sorted(os.listdir(folder)) == ["memrec", "memrec.db"]
        assert (folder / "memrec.db").read_text() == "earlier"


def test_ordinary_user_with_cpu_list_gets_the_command():
    cpu = min(os.sched_getaffinity(0))
    with ordinary_user(MEMREC, workload("family.c")) as (folder, user):
        result = run("./memrec", "--source=timer", "-C", cpu, "taskset", "-c", cpu, "./family",
                     "spin", 100, **user)
        assert "only the command" in result.stderr
        assert set(workers(folder / "memrec.db")) == {"in_spin"}


def test_ticks_per_cpu_keep_only_the_commands_family():
    need_root("ticks for whole CPUs")
    with subprocess.Popen([workload("fixed_work.c"), "serve"]) as other:
        try:
            memrec("--source=timer", "--ticks-per=cpu", workload("family.c"), "tree")
        finally:
            other.kill()
    check_family(workers())
    assert set(query("memrec.db", "select comm from raw_thread")) <= {
        ("family",), ("exe",), ("after-exec",)}
    assert query("memrec.db", "select * from skipped where reason = 'filtered'") == []
    assert meta("memrec.db")["ticks_per_cpu"] == 1


@pytest.mark.parametrize("option", ["--ticks-per=cpu", "-a"])
def test_a_cpus_clock_is_in_step_with_no_other_and_with_no_round_time(option):
    need_root("ticks for whole CPUs")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    memrec("--source=timer", "--no-probe", "-c", 10**6, option, "sh", "-c",
           'for cpu; do taskset -c $cpu "$0" spin 50; done', workload("family.c"), *cpus)
    periods = [ns for _, ns in query("memrec.db", "select distinct cpu, ns from ticks")]
    assert len(cpus) <= len(periods) == len(set(periods))
    assert all(1_003_000 <= ns < 1_013_000 for ns in periods)


def test_ticks_per_cpu_leave_no_trace_of_other_processes():
    need_root("ticks for whole CPUs")
    family, other = waiting_family(), waiting_family()
    record_while_working([family, other], "--source=timer", "--ticks-per=cpu", "--pid", family.pid)
    found = workers()
    check_family(found)
    assert set(query("memrec.db", "select pid from raw_thread")) == {
        (family.pid,), (found["in_child"][0],)}
    assert 400 < meta("memrec.db")["cpu_ns"] / 1e6 < 900  # Four times 150 ms.


@pytest.mark.parametrize("clock", ["thread", "cpu"])
def test_recording_ends_with_the_last_descendant(clock):
    """The shell is a zombie by the time that its child works."""
    need_root("ticks for whole CPUs")
    with subprocess.Popen(["sh", "-c", 'read _; "$0" processes 2 150 &', workload("family.c")],
                          stdin=subprocess.PIPE) as shell:
        recorder = start_memrec("--source=timer", f"--ticks-per={clock}", "--pid", shell.pid)
        wait_until(lambda: committed_samples("memrec.db") >= 0 or recorder.poll() is not None)
        shell.stdin.close()
        _, messages = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, messages
    assert scalar("memrec.db", "select count(distinct pid) from samples where sym = 'in_spin'") == 2


def test_the_cpus_clocks_take_over_from_a_command_that_switches_often():
    need_root("ticks for whole CPUs")
    if os.cpu_count() > 8:
        pytest.skip("two threads do not switch often enough for so many CPUs")
    with subprocess.Popen([workload("family.c"), "spin", "60000", "stranger"]) as other:
        try:
            memrec("--source=timer", "timeout", "--preserve-status", "--signal=INT", 7,
                   workload("fixed_work.c"), "serve", status=128 + signal.SIGINT)
        finally:
            other.kill()
    facts = meta("memrec.db")
    assert facts["ticks_per_cpu"] == 1
    assert query("memrec.db", "select distinct period / 50000 * 50 from samples order by 1") == [
        (250,), (1000,), (3000,)]
    assert query("memrec.db", "select * from raw_thread where pid = ?", other.pid) == []
    # No time is counted by both clocks, or by neither.
    assert 0.7 < ticked_ms() * 1e6 / facts["cpu_ns"] < 1.15


def test_after_a_handover_the_family_is_still_followed_to_its_end():
    need_root("ticks for whole CPUs")
    if os.cpu_count() > 8:
        pytest.skip("two threads do not switch often enough for so many CPUs")

    def has_handed_over():
        return committed_samples("memrec.db") > 0 and "ticks_per_cpu" in meta("memrec.db")

    script = 'read _; "$0" serve & read _; kill $!; exec "$1" tree'
    other = waiting_family()
    with subprocess.Popen(["sh", "-c", script, workload("fixed_work.c"), workload("family.c")],
                          stdin=subprocess.PIPE, bufsize=0) as shell:
        recorder = start_memrec("--source=timer", "--pid", shell.pid)
        wait_until(lambda: committed_samples("memrec.db") >= 0)
        shell.stdin.write(b"go\n")
        try:
            wait_until(has_handed_over)
        finally:
            other.stdin.close()
            shell.stdin.close()
        _, messages = recorder.communicate(timeout=60)
    other.wait()
    assert recorder.returncode == 0, messages
    check_family(workers())
    assert query("memrec.db", "select * from raw_thread where pid = ?", other.pid) == []


@pytest.mark.parametrize("option, is_per_cpu", [("auto", True), ("thread", False)])
def test_a_process_that_switches_often_gets_ticks_per_cpu(option, is_per_cpu):
    need_root("ticks for whole CPUs")
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("the kernel does not count switches in /proc")
    with subprocess.Popen([workload("fixed_work.c"), "serve"], start_new_session=True) as server:
        try:
            wait_until(lambda: int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[2])
                       > 10000)
            # At so long a period one switch decides, however busy the machine is.
            memrec("--source=timer", f"--ticks-per={option}", "--pid", server.pid,
                   "-c", os.cpu_count() * 10**9, "true")
        finally:
            server.kill()
    assert ("ticks_per_cpu" in meta("memrec.db")) == is_per_cpu


@pytest.mark.alone
def test_thread_switches_widen_the_overhead():
    memrec("--source=timer", "--ticks-per=thread", workload("fixed_work.c"), "switch")
    facts = meta("memrec.db")
    assert 6000 < facts["overhead_switches"] < 600000  # It makes 60,000.
    assert facts["overhead_percent"] is not None  # A busy machine can leave it unmeasured.
    most, = re.findall(r"overhead: \d+ to (\d+)%", run(MEMREP, "--stdio").stdout)
    assert int(most) >= 2.5 * facts["overhead_percent"] + (
        99 * facts["overhead_switches"] * facts["overhead_switch_ns"] / facts["cpu_ns"])
