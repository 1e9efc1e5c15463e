"""Tracepoints, live and imported, and how memrep shows them."""
import collections
import mmap
import os
import re
import struct
from pathlib import Path

import perfdata_writer as w
import pytest
from harness import (MEMREC, ROOT, memrec, memrep, need_program, need_root, ordinary_user, query,
                     report, run, scalar, workload)
from installed_perf import need_perf
from tracing_writer import EVERY_KIND, add_tracepoint, hit, trace_format, tracing_data

OWN_MOUNTS = ["unshare", "--mount"]


def need_tracepoints():
    need_root("tracepoints")
    if memrec("--list", "sched:sched_switch", status=None).returncode:
        pytest.skip("needs tracefs, or the right to mount it")


@pytest.fixture(scope="module")
def sleeper(tmp_path_factory):
    need_tracepoints()
    db = tmp_path_factory.mktemp("sleeper") / "memrec.db"
    mounts = Path("/proc/self/mounts").read_text().count("tracefs")
    begin, end = map(int, memrec("--source=timer", "-U", "-o", db, "-e", "SCHED:sched_swit?h",
                                 "--context", workload("known_events.c"), "sleep", 40)
                     .stdout.split())
    assert Path("/proc/self/mounts").read_text().count("tracefs") == mounts
    return db, begin, end


def test_hits_are_on_the_programs_clock_and_are_no_samples(sleeper):
    db, begin, end = sleeper
    assert query(db, "select prev_comm, prev_pid = tid, comm, count(*) from trace_sched_switch s"
                     " join tracepoints t on t.id = tracepoint_id"
                     " where prev_state = 1 and s.time_ns between ? and ? group by 1, 2, 3",
                 begin, end) == [("known_events", 1, "known_events", 40)]
    assert query(db, "select distinct event from samples") in ([], [("cpu-clock",)])
    assert dict(query(db, "select event, hits from by_tracepoint where hits")) == dict(
        query(db, "select event, count(*) from tracepoints group by 1"))
    assert scalar(db, "select count(*) from by_tracepoint where event = 'sched:sched_switch'") == 1


def test_what_a_full_ring_loses_is_counted_exactly(in_folder):
    need_tracepoints()
    event, writes = "syscalls:sys_enter_write", 300000
    if memrec("--list", event, status=None).returncode:
        pytest.skip("needs a kernel that traces system calls")
    memrec("--source=timer", "-e", event, "sh", "-c", "kill -STOP $PPID; "
           f"dd if=/dev/zero of=/dev/null bs=1 count={writes} status=none; kill -CONT $PPID")
    lost = scalar("memrec.db", "select samples from skipped where event = ?", event)
    assert lost > 0 and lost + scalar("memrec.db", "select count(*) from tracepoints") == writes


def test_the_documented_queries_run_in_the_shell(sleeper):
    for page in ("reference/events.md", "internals/meters.md"):
        for sql in re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
            assert run(need_program("sqlite3"), sleeper[0], sql).stdout or "weight" in sql


def test_reports_show_them(sleeper):
    db, begin, end = sleeper
    switches = scalar(db, "select count(*) from trace_sched_switch")
    for view in ("--overview", "--stdio", "--tracepoints"):
        shown = memrep("-i", db, view, env={**os.environ, "LINES": "60"}).stdout
        assert f"{switches} sched:sched_switch" in shown
    rows = report(db, "--tracepoints", "-e", "*switch", "--time", f"{begin / 1e9},{end / 1e9}")
    assert sum("prev_state=1 " in row["fields"] for row in rows) == 40
    assert {row["event"] for row in rows} == {"sched:sched_switch"}
    assert "is about samples" in memrep("-i", db, "--tracepoints", "-S", "main", status=1).stderr


def test_context_sees_the_targets_migrations(in_folder):
    need_tracepoints()
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    memrec("--source=timer", "--context", workload("known_events.c"), "migrate", 20)
    assert 20 <= scalar("memrec.db", "select count(*) from trace_cpu_migrations") <= 40


def test_context_for_an_ordinary_user():
    with ordinary_user(MEMREC, workload("known_events.c")) as (folder, options):
        result = run("./memrec", "--source=timer", "--context", "./known_events", "touch", 30,
                     **options)
        assert "--context leaves out context switches, migrations, NUMA" in result.stderr
        assert scalar(folder / "memrec.db", "select count(*) from trace_page_faults where address"
                      " - ? between 0 and 30 * ? - 1", int(result.stdout.split()[1]),
                      mmap.PAGESIZE) == 30
        assert "run as root" in run("./memrec", "-e", "sched:sched_switch", "true", status=1,
                                    **options).stderr


def test_unknown_tracepoint(in_folder):
    need_tracepoints()
    assert "did you mean sched:sched_switch?" in memrec("-e", "sched:sched_swich", "true",
                                                        status=1).stderr


@pytest.mark.parametrize("form", ["perf.data", "- >perf.data"])
def test_an_import_agrees_with_perf(form, in_folder):
    need_tracepoints()
    perf, _ = need_perf()
    if run(*OWN_MOUNTS, "true", status=None).returncode:
        pytest.skip("needs a mount namespace, since perf mounts tracefs")
    run(*OWN_MOUNTS, "sh", "-c", f"{perf} record -N --no-bpf-event -e sched:sched_switch,"
        f"sched:sched_process_exec,page-faults -c 1 -o {form} sh -c 'sleep 0.01; sleep 0.01'")
    memrec("--import", "perf.data")
    theirs = run(*OWN_MOUNTS, perf, "script", "-i", "perf.data", "-F", "event").stdout
    assert dict(query("memrec.db", "select event, count(*) from samples group by 1")) == (
        collections.Counter(re.findall(r"(\S+): *$", theirs, re.M)))
    theirs = run(*OWN_MOUNTS, perf, "script", "-i", "perf.data").stdout
    execs = re.findall(r"filename=\S+ pid=\d+ old_pid=\d+", theirs)
    assert len(execs) == 3 and execs == [fields for fields, in query(
        "memrec.db", "select fields from tracepoints where event = 'sched:sched_process_exec'")]


def imported(formats, hits, big_endian=False):
    data = w.PerfData(big_endian=big_endian)
    data.add_event()
    event = add_tracepoint(data, "demo:kinds", 7)
    data.features[1] = formats
    for payload in hits:
        hit(data, event, payload)
    memrec("--import", data.write("perf.data"))
    assert scalar("memrec.db", "select count(*) from samples") == len(hits)
    assert scalar("memrec.db", "select count(*) from tracepoints") == len(hits)


@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_field(order, in_folder):
    payload = struct.pack(order + "iHb?Q8sII4sIII", -5, 443, -2, True, 0xffff888000000010,
                          b"12345678", 5 << 16 | 56, 3 << 16 | 21,
                          bytes([10, 0, 0, 1]), 3, 4, 9) + b"/bin\0ab\0"
    imported(tracing_data({"demo": [EVERY_KIND]}, order), [payload], order == ">")
    assert query("memrec.db", "select * from trace_kinds") == [
        (1, 1000, -5, 443, -2, 1, 0xffff888000000010 - 2 ** 64, "12345678", "/bin", "ab",
         bytes([10, 0, 0, 1]), "3,4", 9)]
    assert report("perf.data", "--tracepoints")[0]["fields"] == (
        "small=-5 port=443 tiny=-2 flag=1 pointer=0xffff888000000010 comm=12345678 path=/bin "
        "near=ab saddr=0a000001 order=3,4 time_ns=9")


def test_a_hostile_format_stays_data(in_folder):
    fields = [("int far", 60000, 4, 1), ("__data_loc char[] path", 8, 4, 0),
              ("int select", 12, 4, 1), ("int SELECT", 12, 4, 1),
              ('int x"); DROP TABLE meta; --', 12, 4, 1), ("char text[4]", 16, 4, 0)]
    hostile = trace_format("x(a); DROP TABLE meta; --", 7, fields, '"%d", 1 / 0' + "(" * 9999)
    imported(tracing_data({"demo": [hostile]}), [struct.pack("<II4s", 0xffffffff, 6, b"\x1b[2J")])
    table = scalar("memrec.db", "select field_table from by_tracepoint")
    assert query("memrec.db", f"select * from {table}") == [(1, 1000, None, None, 6, 6, "\x1b[2J")]
    assert "\x1b" not in memrep("--tracepoints").stdout


@pytest.mark.parametrize("length", [1, 12, 40, 70, 300])
def test_damaged_formats_cost_only_the_fields(length, in_folder):
    imported(tracing_data({"demo": [EVERY_KIND]})[:length], [bytes(60)] * 2)
    assert query("memrec.db", "select * from by_tracepoint") == [("demo:kinds", 2, None)]


def test_a_cpufreq_driver_is_traced_and_read(in_folder):
    """The CPUs' folder is replaced, in a namespace of the test's own, by one with a driver."""
    need_tracepoints()
    if run(*OWN_MOUNTS, "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    cpus, cpu = Path("/sys/devices/system/cpu"), min(os.sched_getaffinity(0))
    khz = Path(f"cpus/cpu{cpu}/cpufreq/scaling_cur_freq")
    khz.parent.mkdir(parents=True)
    khz.write_text("1200000\n")
    Path("cpus/cpufreq/policy0").mkdir(parents=True)
    Path("cpus/online").write_text((cpus / "online").read_text())
    work = f"taskset -c {cpu} {workload('access_patterns.c')} 600 cached"
    run(*OWN_MOUNTS, "sh", "-c", f"mount --bind cpus {cpus} && exec {MEMREC} --source=timer sh -c"
        f" '{work}; echo 3400000 >new; mv new {khz}; {work}'")
    assert query("memrec.db", "select event from by_tracepoint") == [("power:cpu_frequency",)]
    if not scalar("memrec.db", "select hits from by_tracepoint"):
        assert query("memrec.db", "select mhz from cpu_frequency where cpu = ? order by time_ns",
                     cpu) == [(1200,), (3400,)]
