"""A file for each rank of a parallel job, and reports on many files."""
import os
import resource
import shutil
import socket
import sqlite3
from pathlib import Path

import pytest

from harness import MEMREC, memrec, memrep, meta, need_program, need_timer, report, run, scalar

BUSY = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"]


@pytest.fixture(autouse=True)
def live(in_folder):
    need_timer()


def samples_by(keys, *files):
    return {tuple(row[key] for key in keys.split(",")): int(row["samples"])
            for row in report(*files, "--sort", keys)}


def count(path):
    return scalar(path, "select count(*) from samples")


def test_mpirun_gives_each_rank_a_file():
    mpirun = need_program("mpirun.openmpi")
    # Version 5 refuses this option.
    loopback = ["--mca", "oob_tcp_if_include", "lo"] * (") 4." in run(mpirun, "--version").stdout)
    run(mpirun, "--allow-run-as-root", "--oversubscribe", "--host", "localhost:2", *loopback,
        "-n", "2", MEMREC, *BUSY)
    files = ["memrec.rank0.db", "memrec.rank1.db"]
    assert sorted(os.listdir()) == files
    assert samples_by("host,rank", *files) == {
        (socket.gethostname(), str(rank)): count(path) for rank, path in enumerate(files)}
    assert samples_by("rank", *files, "--filter", "rank=1") == {("1",): count(files[1])}
    assert samples_by("rank", files[1]) == {("1",): count(files[1])}
    assert "memrep memrec.rank*.db" in memrep(status=1).stderr


@pytest.mark.parametrize("variables",
                         [{"SLURM_PROCID": "7"}, {"PMI_RANK": "7", "SLURM_PROCID": "1"}])
def test_other_launchers_name_the_rank(variables):
    memrec("true", env={**os.environ, **variables})
    assert meta("memrec.rank7.db")["rank"] == 7


def test_patterns_in_the_name():
    result = memrec("-o", "%h-%q{JOB}-%p-%%p-5%.db", "sh", "-c", "echo $PPID",
                    env={**os.environ, "JOB": "a%h"})
    assert os.listdir() == [f"{socket.gethostname()}-a%h-{result.stdout.strip()}-%p-5%.db"]


@pytest.mark.parametrize("name, message", [("%q{NOT_SET}", "NOT_SET is not set"), ("%q", "braces"),
                                           ("%q{A", "braces"), ("%r.db", "%r means nothing")])
def test_a_bad_pattern_runs_nothing(name, message):
    assert message in memrec("-o", name, "touch", "ran", status=2).stderr and not os.listdir()


def test_more_files_than_descriptors():
    memrec(*BUSY)
    each = count("memrec.db")
    files = [shutil.copy("memrec.db", f"{rank}.db") for rank in range(60)]
    for rank, path in enumerate(files):
        db = sqlite3.connect(path)
        db.executescript(f"pragma synchronous = off; replace into meta values ('rank', {rank}),"
                         f" ('hostname', nullif('node{rank % 3}', 'node0'))")
        db.close()
    result = memrep(*files[:30], "--format=csv", *files[30:], "--sql",
                    "select host, count(distinct rank), count(*) from samples group by 1",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    assert result.stdout.splitlines()[1:] == [f"{host},20,{20 * each}"
                                              for host in ("N/A", "node1", "node2")]


def test_words_that_are_files_and_words_that_are_not():
    memrec("-g", "-o", "./-a.db", *BUSY)
    Path("-a.db").rename("a.db")
    expected = memrep("-i", "a.db", "-g").stdout
    assert memrep("-g", "a.db").stdout == memrep("a.db", "-g", "caller").stdout == expected
    assert memrep("-g", "--", "a.db").stdout == expected
    assert "neither a file" in memrep("a.db", "--sort=sym", "dso", status=2).stderr
