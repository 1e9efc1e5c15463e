"""Importing files that perf itself wrote: on other machines, and here if it is installed."""
import collections
import os
import re
import signal
import subprocess
import sys
import time

import pytest

import perfdata_writer as w
from harness import FIXTURES, PUBLIC_CORPUS, memrec, meta, need_timer, query, run
from installed_perf import need_perf

# Samples, sum of periods and sum of weights, as `perf script` 6.12 gives them. It cannot read
# zstd2-6.16, whose figures come from unpacking its records with the zstd command.
PUBLIC_FILES = {
    "arm64-branch-hw-index": (5, 2063, None),
    "group-desc-4.14": (13, 189722, None),
    "i686-3.4": (703, 363653481, None),
    "intel-cfl-mem-loads-stores": (698, 154227634, 9922),
    "intel-pt-auxtrace-4.14": (15, 2213124, None),
    "intel-rpl-hybrid": (7, 7048948, None),
    "intel-skx-weight-struct": (14, 140126, 1725),
    "lost-samples-4.4": (191, 3820573, None),
    "pipe-aligned-6.12": (9, 780008, None),
    "pipe-group-6.8": (21, 1129205, None),
    "pipe-no-attr-ids-4.14": (7, 3051275, None),
    "pipe-throttled-3.4": (228, 374982093, None),
    "plain-6.16": (7, 668601, None),
    "raw-callchain-branch-3.4": (513, 433366341, None),
    "zstd2-6.16": (7, 692634, None),
}
PUBLIC_FACTS = {
    "i686-3.4": dict(arch="i686"),
    "intel-cfl-mem-loads-stores": dict(source="pebs", cache_line_size=64, types="load,store"),
    "lost-samples-4.4": dict(lost_samples=2),
    "pipe-throttled-3.4": dict(throttled=1),
}
WORK = ["sh", "-c",
        "ls -R /usr/include >/dev/null & dd if=/dev/zero of=/dev/null bs=8M count=2; wait"]


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_public_file(tmp_path, name):
    if not PUBLIC_CORPUS.is_dir():
        pytest.skip("needs the public perf.data files, which are not part of the project")
    db = tmp_path / "out.db"
    memrec("--import", PUBLIC_CORPUS / f"{name}.data", "-o", db)
    assert query(db, "select count(*), sum(period), sum(weight) from samples") == [
        PUBLIC_FILES[name]]
    assert meta(db).items() >= dict(PUBLIC_FACTS.get(name, {}), complete=1).items()


def test_power10_file_matches_the_text_of_its_own_perf(tmp_path):
    folder, db = FIXTURES / "power10-guest", tmp_path / "out.db"
    memrec("--import", folder / "injected-mem-loads-allregs.data", "-o", db)
    text = (folder / "injected-mem-loads-allregs.script.txt").read_text()
    for register in ("r3", "sier", "mmcra", "sier2", "siar"):
        theirs = [int(value, 16) for value in re.findall(rf"\b{register}:(0x\w+)", text)]
        ours = query(db, f"select {register} from registers order by sample_id")
        assert len(theirs) == 212 and [value % (1 << 64) for value, in ours] == theirs
    assert meta(db).items() >= dict(arch="ppc64le", source="power", complete=1).items()


def perf_record(path, *options):
    need_timer()
    return [need_perf()[0], "record", "-q", "-N", "--no-bpf-event", "-d", "-o", path, *options]


def assert_same_as_perf(path, db):
    text = run(need_perf()[0], "script", "-f", "-i", path, "-G", "--ns", "-F",
               "comm,tid,time,period,event,addr,ip").stdout
    theirs = collections.Counter(
        (comm, int(tid), int(when.strip(":").replace(".", "")), int(period), event[:-1],
         int(addr, 16), int(ip, 16))
        for comm, tid, when, period, event, addr, ip in map(str.split, text.splitlines()))
    ours = query(db, "select comm, tid, time_ns, period, event, ifnull(addr, 0), ip from samples "
                     "order by id")
    assert len(ours) > 100
    assert collections.Counter(
        (*row[:5], row[5] % (1 << 64), row[6] % (1 << 64)) for row in ours) == theirs
    assert meta(db)["complete"] == 1


@pytest.mark.parametrize("options", [
    "-e page-faults -c 1", "-e page-faults -c 1 -z", "-e page-faults -c 1 --threads",
    "-e page-faults -c 1 --threads -z", "-e page-faults,minor-faults -c 3 --call-graph dwarf,512",
    "-e page-faults -c 1 --buildid-mmap --sample-cpu --data-page-size -W --switch-events"])
def test_recording_of_the_installed_perf(tmp_path, options):
    result = run(*perf_record(tmp_path / "perf.data", *options.split()), *WORK, status=None)
    if result.returncode:
        pytest.skip(f"needs a perf that records with {options}: {result.stderr[:80]!r}")
    memrec("--import", tmp_path / "perf.data", "-o", tmp_path / "out.db")
    assert_same_as_perf(tmp_path / "perf.data", tmp_path / "out.db")


def test_group_read_by_its_leader(tmp_path):
    group = "{page-faults,minor-faults,major-faults}:S"
    run(*perf_record(tmp_path / "perf.data", "-e", group, "-c", "2"), sys.executable, "-c", "pass")
    memrec("--import", tmp_path / "perf.data", "-o", tmp_path / "out.db")
    assert_same_as_perf(tmp_path / "perf.data", tmp_path / "out.db")


def test_perf_reads_a_big_endian_file_as_we_do(tmp_path):
    """No real big-endian file is at hand, so perf vouches for the synthetic one."""
    data = w.PerfData("ppc64", big_endian=True, hostname="box")
    events = [data.add_event(name) for name in ("first", "second")]
    data.comm("app", tid=77)
    for number in range(1, 200):
        data.sample(events[number % 2], ip=number << 40, addr=number << 56, period=number, tid=77)
    memrec("--import", data.write(tmp_path / "perf.data"), "-o", tmp_path / "out.db")
    assert_same_as_perf(tmp_path / "perf.data", tmp_path / "out.db")


def test_pipe_of_the_installed_perf(tmp_path):
    with open(tmp_path / "perf.data", "wb") as copy:
        copy.write(subprocess.check_output(perf_record("-", "-e", "page-faults", "-c", "1") + WORK))
    memrec("--import", tmp_path / "perf.data", "-o", tmp_path / "out.db")
    assert_same_as_perf(tmp_path / "perf.data", tmp_path / "out.db")


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_perf_killed(tmp_path, options):
    path = tmp_path / "perf.data"
    command = perf_record(path, "-e", "page-faults", "-c", "1", "-m", "16", *options)
    with subprocess.Popen(command + ["sh", "-c", "while :; do /bin/true; done"],
                          start_new_session=True) as perf:
        while perf.poll() is None and not (path.exists() and path.stat().st_size > 100000):
            time.sleep(0.02)
        if perf.poll() is not None:
            pytest.skip(f"needs a perf that records with {options}")
        os.killpg(perf.pid, signal.SIGKILL)
    assert "did not finish" in memrec("--import", path, "-o", tmp_path / "out.db").stderr
    assert meta(tmp_path / "out.db")["complete"] == 0
    [(count, event)] = query(tmp_path / "out.db", "select count(*), event from samples "
                                                  "where comm = 'true' and addr")
    assert count > 100 and event.startswith("page-faults")
