"""The verdict, on loops whose answer holds on any machine. `scripts/bench waiting` times them."""
import contextlib
import os
import random
import shutil
import sqlite3

import pytest
from harness import MEMREC, MEMREP, memrec, memrep, meta, need_timer, ordinary_user, report, run
from harness import workload

SMALL, LARGE = 16 << 10, 256 << 20
MISSING = ["chase", "hash_dependent", "random_update", "gather", "two_fields", "columns"]
COMPUTING = ["arithmetic", "branches", "forwarding"]


def record(folder, loops, size, *options):
    need_timer()
    path = folder.mktemp("waiting") / "loops.db"
    memrec("--source=timer", "--no-probe", "-F", "4000", "-o", path, *options,
           workload("waiting_loops.c"), "0.15", *(f"{loop}:{size}" for loop in loops))
    return path


def split(path, *filters):
    return {row["kind"]: float(row["percent"]) for row in report(path, "--waiting", *filters)}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return record(tmp_path_factory, [*MISSING, *COMPUTING, "triad"], SMALL)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return record(tmp_path_factory, MISSING + COMPUTING, LARGE)


@pytest.mark.parametrize("loop", [*MISSING, *COMPUTING, "triad"])
def test_nothing_waits_on_small_data(small, loop):
    assert split(small, "-S", loop)["memory"] <= 10


@pytest.mark.parametrize("loop", MISSING)
def test_misses_to_ram_are_waiting(large, loop):
    assert split(large, "-S", loop)["memory"] >= 70


@pytest.mark.parametrize("loop", COMPUTING)
def test_computing_on_large_data_is_not_waiting(large, loop):
    assert split(large, "-S", loop)["memory"] <= 15


@pytest.mark.parametrize("loop, pattern, stride, line_use", [
    ("chase", "pointer chase", "N/A", 1 / 8), ("random_update", "computed", "N/A", 1 / 8),
    ("gather", "indirect", "N/A", 1 / 8), ("two_fields", "strided", "256", 12 / 64),
    ("columns", "strided", "32768", 4 / 64), ("arithmetic", "sequential", "8", 1)])
def test_patterns(large, loop, pattern, stride, line_use):
    row = report(large, "-S", loop, "--sort=pattern,stride", "-F", "+line_use")[0]
    assert (row["pattern"], row["stride"]) == (pattern, stride)
    assert float(row["line_use"]) == pytest.approx(line_use, abs=0.01)


def test_the_kinds_add_up_to_the_cpu_time(large):
    rows = report(large, "--waiting")
    assert [row["kind"] for row in rows] == ["memory", "contention", "page faults", "other",
                                             "unknown"]
    assert sum(int(row["ns"]) for row in rows) == pytest.approx(meta(large)["cpu_ns"], rel=0.03)
    assert all(float(row["low"]) <= float(row["percent"]) <= float(row["high"]) for row in rows)


def test_lines_in_one_cache_set_wait_though_they_are_few(tmp_path_factory):
    assert split(record(tmp_path_factory, ["one_set"], 1 << 20), "-S", "one_set")["memory"] >= 40


@pytest.mark.alone
def test_false_sharing_is_contention(tmp_path_factory):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    found = split(record(tmp_path_factory, ["false_sharing"], 1 << 20), "-S", "false_sharing")
    assert found["contention"] >= 20 and found["memory"] <= 5


def test_an_ordinary_user_gets_the_verdict_and_the_page_faults():
    with ordinary_user(MEMREC, MEMREP, workload("waiting_loops.c")) as (folder, user):
        run(folder / "memrec", "./waiting_loops", "0.5", f"two_fields:{LARGE}", **user)
        first = run(folder / "memrep", "--overview", **user).stdout.splitlines()[0]
        found = split(folder / "memrec.db")
    assert "ound by" in first and not first.startswith("Not")
    assert found["page faults"] > 1 and found["memory"] > 3 * found["other"] / 2


def test_a_few_ticks_give_no_verdict(tmp_path):
    need_timer()
    memrec("--source=timer", "-F", "100", "-o", tmp_path / "r.db", workload("waiting_loops.c"),
           "0.05", f"chase:{SMALL}")
    assert "Cannot tell" in memrep("-i", tmp_path / "r.db", "--waiting").stdout


def test_waiting_and_footprint_follow_any_range_of_random_addresses(small, tmp_path):
    chance, shares = random.Random(1414), []
    for size in (8 << 10, 256 << 10, 8 << 20, 1 << 30):
        path = shutil.copy(small, tmp_path / f"{size}.db")
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            ids = db.execute("select id from samples where sym = 'chase'").fetchall()
            db.executemany("update raw_sample set addr = ? where id = ?",
                           [((1 << 40) + chance.randrange(size // 64) * 64, id) for id, in ids])
            db.execute("delete from raw_loop_tick")
        row = report(path, "-S", "chase", "--sort=sym", "-F", "+footprint")[0]
        assert size / 2 <= float(row["footprint"]) <= size * 2
        shares.append(split(path, "-S", "chase")["memory"])
    assert shares == sorted(shares) and shares[0] <= 5 and shares[1] >= 25 and shares[-1] >= 90


def test_data_in_a_moving_window_waits_less_than_the_same_data_at_random(small, tmp_path):
    chance, shares = random.Random(1415), []
    for shuffles in (False, True):
        path = shutil.copy(small, tmp_path / f"{shuffles}.db")
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            ids = db.execute("select id from samples where sym = 'chase' order by id").fetchall()
            addresses = [(1 << 40) + (at // 16 << 24) + chance.randrange(8192) * 64
                         for at in range(len(ids))]
            if shuffles:
                addresses = [(1 << 40) + chance.randrange(len(ids) << 14) * 64 for _ in ids]
            db.executemany("update raw_sample set addr = ? where id = ?",
                           [(address, id) for address, (id,) in zip(addresses, ids)])
            db.execute("delete from raw_loop_tick")
        shares.append(split(path, "-S", "chase")["memory"])
    assert shares[0] <= shares[1] - 15


def test_accesses_without_addresses_are_unknown(large, tmp_path):
    path = shutil.copy(large, tmp_path / "blind.db")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update raw_sample set addr = null")
    found = split(path, "-S", "chase")
    assert found["memory"] == 0 and found["unknown"] >= 90
    assert "Cannot tell" in memrep("-i", path, "--waiting", "-S", "chase").stdout
