"""Recording under strain."""
import os
import shutil

import pytest

from harness import (MEMREC, committed_samples, memrec, memrep, meta, need_root, need_timer,
                     ordinary_user, query, run, scalar, workload)

pytestmark = pytest.mark.usefixtures("in_folder")


def setup_module():
    need_timer()


def test_two_thousand_short_processes():
    memrec("--source=timer", "-F8000", workload("family.c"), "processes", 2000, 1)
    assert meta("memrec.db")["lost_samples"] == 0
    seen = scalar("memrec.db", "select count(distinct pid) from samples where sym = 'in_spin'")
    assert seen > 1800
    assert scalar("memrec.db", "select count(*) from samples where dso is null and ip > 0") == 0


def test_a_thousand_threads():
    need_root("the recorder needs priority over so many busy threads")
    memrec("--source=timer", "-F8000", workload("family.c"), "threads", 1000, 2)
    (threads, processes), = query("memrec.db", "select count(distinct tid), count(distinct pid) "
                                               "from samples where sym = 'in_thread'")
    assert threads > 950 and processes == 1


def test_exec_from_a_thread():
    memrec("--source=timer", workload("family.c"), "thread-exec")
    assert query("memrec.db", "select distinct sym, comm, pid = tid from samples "
                              "where sym glob 'in_*' and dso = 'family' order by 1") \
        == [("in_main", "family", 1), ("in_spin", "after-exec", 1)]


@pytest.mark.parametrize("inside", [True, False], ids=["memrec inside", "memrec outside"])
def test_pid_namespace(inside):
    need_root("making a PID namespace")
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("needs a PID namespace")
    recorder = [MEMREC, "--source=timer"]
    run(*(unshare + recorder if inside else recorder + unshare), workload("family.c"), "tree")
    assert scalar("memrec.db", "select count(distinct sym) from samples "
                               "where sym glob 'in_*' and dso = 'family'") == 4


def test_low_descriptor_limits_record_or_explain():
    recorded = []
    for limit in [*range(6, 40, 3), 64 + 8 * os.cpu_count()]:
        result = run("prlimit", f"--nofile={limit}", MEMREC, "--source=timer", "-o", f"{limit}.db",
                     workload("family.c"), "spin", 20, status=None)
        if result.returncode == 0:
            recorded.append(limit)
            assert meta(f"{limit}.db")["complete"] == 1
        else:
            assert "ulimit -n" in result.stderr, result.stderr
    assert limit in recorded


@pytest.mark.alone
def test_no_lockable_memory_of_our_own():
    """The kernel's allowance for each user is then all there is, and two recorders share it."""
    with ordinary_user(MEMREC, workload("family.c")) as (folder, user):
        limited = ["prlimit", "--memlock=0", "./memrec", "--source=timer"]
        run(*limited, "./family", "spin", 50, **user)
        assert committed_samples(folder / "memrec.db") > 0
        nested = run(*limited, *limited, "-o", "inner.db", "./family", "spin", 50, status=None,
                     **user)
        assert nested.returncode == 0 or "ulimit -l" in nested.stderr


def test_ring_overflow_is_counted():
    """The job stops the recorder for two seconds of its own CPU time, however busy the machine."""
    spin = f"{workload('family.c')} spin"
    job = f"{spin} 50; kill -STOP $PPID; {spin} 2000; kill -CONT $PPID; {spin} 450"
    messages = memrec("--source=timer", "-U", "-F15000", "sh", "-c", job).stderr
    lost = meta("memrec.db")["lost_samples"]
    assert lost > 0 and f" {lost:,} lost" in messages
    assert scalar("memrec.db", "select sum(samples) from skipped where reason = 'lost'") == lost
    ticks = committed_samples("memrec.db") + scalar("memrec.db", "select sum(samples) from skipped")
    assert ticks == pytest.approx(37500, rel=0.1)
    assert str(lost) in memrep("--sort=sym").stdout.replace(",", "")


def test_names_return_after_lost_map_records():
    """The exec happens while the ring is full, so its maps are known only from /proc."""
    shutil.copy(workload("family.c"), "second")
    family = workload("family.c")
    job = (f"{family} spin 50; kill -STOP $PPID; {family} churn 500; "
           "(sleep 0.3; kill -CONT $PPID) & exec ./second spin 1200")
    memrec("--source=timer", "-U", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", job)
    assert meta("memrec.db")["lost_samples"] > 0
    assert query("memrec.db", "select dso, comm from samples where sym = 'in_spin' "
                              "order by time_ns desc limit 1") == [("second", "second")]


def test_hostile_thread_name_stays_text():
    memrec("--source=timer", workload("family.c"), "spin", 50, os.fsdecode(b"a'\"\n\x1b[2J\xff;"))
    assert query("memrec.db", "select distinct comm from samples where sym = 'in_spin'") \
        == [("a'\"\n\x1b[2J\ufffd;",)]
    assert "\x1b" not in memrep("--sort=comm").stdout
