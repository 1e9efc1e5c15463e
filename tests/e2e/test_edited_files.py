"""Recordings that a user has changed with SQL, alone and merged."""
import collections
import csv
import shutil

import pytest

from harness import FIXTURES, memrec, memrep, query, report
from report_inputs import edit, write_recording

pytestmark = pytest.mark.usefixtures("in_folder")
TRUTH = "select coalesce({}, 'N/A'), count(*) from samples group by 1"
STORED = "select sum(samples), sum(cost), round(sum(est_cost)) from by_symbol"
SCANNED = "select count(*), sum(cost), round(sum(est_cost)) from samples"


def answer(sql, *paths):
    inputs = [word for path in paths for word in ("-i", path)]
    return memrep(*inputs, "--format=csv", "--sql", sql).stdout.splitlines()[1:]


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("change", [
    "delete from raw_sample where id % 3 = 0 or site_id = 1",
    "update raw_sample set period = 7 * period where id % 2",
    "update raw_sample set (site_id, latency_id) = "
    "(select site_id, latency_id from raw_sample where id = 1) where id < 99",
    "insert into raw_sample (site_id, latency_id, context_id, period) "
    "select site_id, latency_id, context_id, period from raw_sample limit 50"])
def test_totals_follow_the_samples(format_1, change):
    if format_1:
        shutil.copy(FIXTURES / "formats/1.db", "a.db")
    else:
        write_recording("a.db", 1, 500, timer=True)
    edit("a.db", change)
    for key in "event", "tid":
        counts = collections.Counter()
        for row in report("a.db", "-s", key):
            counts[row[key]] += int(row["samples"])
        assert counts == {str(value): count for value, count in query("a.db", TRUTH.format(key))}
    assert answer(STORED, "a.db") == answer(SCANNED, "a.db")
    shutil.copy("a.db", "b.db")
    assert answer(STORED, "a.db", "b.db") == answer(SCANNED, "a.db", "b.db")
    if format_1:
        memrec("--resolve", "a.db")
    assert query("a.db", STORED) == query("a.db", SCANNED)


def test_registers_stay_with_their_samples_in_a_merge():
    for seed, path in enumerate(["a.db", "b.db"]):
        edit(write_recording(path, seed, 200), "delete from raw_sample where id % 5 < 2")
    pairs = "select time_ns, addr, ax from samples join registers on sample_id = id order by id"
    assert answer(pairs, "a.db", "b.db") == answer(pairs, "a.db") + answer(pairs, "b.db")


def test_a_merge_adds_up_what_was_lost():
    counts = ["heap_lost_events", "heap_untracked_objects", "region_lost_markers", "region_unnamed"]
    for number, path in enumerate(["a.db", "b.db"]):
        edit(write_recording(path, number, 10),
             "".join(f"insert into meta values ('{key}', {5 * number});" for key in counts)
             + f"insert into meta values ('heap_unreported', '{path}'), ('only_mode', '{path}');"
             "insert into raw_region (name, path, marker_ns) values ('r', 'r', 4)")
    merged = dict(csv.reader(answer("select * from meta", "a.db", "b.db")))
    assert [merged[key] for key in counts] == ["5"] * 4
    assert merged["heap_unreported"] == "a.db; b.db" and "only_mode" not in merged
    assert answer("select marker_ns from regions", "a.db", "b.db") == ["8"]
