"""What a finished recording stores for `samples` equals what the view derives without it."""
import contextlib
import shutil
import sqlite3

import pytest

from harness import memrec, query, scalar
from report_inputs import edit
from sql_inputs import hardware_recording, timer_recording

pytestmark = pytest.mark.usefixtures("in_folder")
ALL = "select * from samples"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    return [timer_recording(folder / "timer.db"), hardware_recording(folder / "hardware.db")]


def is_flat(path):
    return scalar(path, "select count(*) from raw_flat_valid") > 0


def derived(path):
    edit(shutil.copy(path, "derived.db"), "delete from raw_flat_valid")
    return query("derived.db", ALL)


def test_every_column_is_stored_as_it_is_derived(recordings):
    rows = []
    for path in recordings:
        assert is_flat(path)
        rows += query(path, ALL)
        assert repr(query(path, ALL)) == repr(derived(path))
    assert all(query(recordings[0], "select count(range_start), count(variable), sum(type_id and "
                                    "coalesce(range_start, variable) is null) from raw_placed")[0])
    names = [name for name, in query(path, "select name from pragma_table_info('samples')")]
    assert [name for name, values in zip(names, zip(*rows)) if set(values) == {None}] == []


@pytest.mark.parametrize("change, stays_flat", [
    ("delete from raw_sample where id % 3", True),
    ("update raw_sample set period = 3, latency_id = 1 where id % 2", True),
    ("update raw_sample set object_id = null where id % 2", False),
    ("update raw_sample set frame_id = 1 + id % 9", False),
    ("update raw_frame set instruction_id = 1", False),
    ("update raw_object set size = size + 1", False),
    ("update raw_latency set weight = 5", False),
    ("update raw_thread set comm = 'other'", False),
    ("update raw_sample set addr = addr + 8", False),
    ("update raw_sample set id = id + 100000 where id % 2", False),
    ("replace into raw_sample (id, site_id) select id, 1 from raw_flat_sample", False),
    ("update raw_symbol set name = upper(name)", False),
    ("update raw_event set scale = 7", False),
    ("delete from raw_field", False),
    ("replace into meta values ('hostname', 'other')", False),
    ("replace into meta values ('mine', 1)", True)])
def test_edits_show(recordings, change, stays_flat):
    edit(shutil.copy(recordings[0], "a.db"), change)
    assert is_flat("a.db") == stays_flat and query("a.db", ALL) == derived("a.db")
    memrec("--resolve", "a.db")
    assert is_flat("a.db") and query("a.db", ALL) == derived("a.db")


def test_each_table_behind_the_view_is_watched(recordings):
    read = set()

    def note(action, table, *_):
        if action == sqlite3.SQLITE_READ:
            read.add(table)
        return sqlite3.SQLITE_OK

    with contextlib.closing(sqlite3.connect(recordings[0])) as db:
        db.set_authorizer(note)
        db.execute(ALL)
    unwatched = {name for name, in query(recordings[0], """
        select name from sqlite_master where type = 'table' and name not glob 'raw_flat_*'
        except select tbl_name from sqlite_master where name glob '*_unflattens'""")}
    assert read & unwatched == {"raw_memory"}  # Nothing of it is stored again.


def test_a_joined_table_keeps_its_descending_order(recordings):
    for path in recordings:
        assert query(path, "select a.id, b.id from samples a cross join samples b "
                           "where a.id < 3 and b.id < 3 order by a.id, b.id desc") == [
            (1, 2), (1, 1), (2, 2), (2, 1)]


def test_a_narrow_listing_leaves_out_joins(recordings):
    plan = str(query(recordings[0], "explain query plan select id, addr from samples"))
    assert "SCAN" in plan and "code" not in plan and "latency" not in plan


def test_stale_tables_are_empty(recordings):
    """The view prefers any value that they have."""
    edit(shutil.copy(recordings[0], "a.db"), "update raw_symbol set name = 'x'")
    tables = query("a.db", "select name from sqlite_master where type = 'table' "
                           "and name glob 'raw_flat_*'")
    assert {scalar("a.db", f"select count(*) from {name}") for name, in tables} == {0}


def test_resolving_stores_the_new_names(recordings, in_folder):
    shutil.copy(recordings[1], "a.db")
    (in_folder / "ranges").write_text("0x70001000 0x70002000 later\n")
    memrec("--resolve", "a.db", "--ranges", "ranges")
    assert is_flat("a.db") and query("a.db", ALL) == derived("a.db")
    assert scalar("a.db", "select count(*) from samples where data_range = 'later'")


def test_the_users_own_view_stays(recordings):
    edit(shutil.copy(recordings[1], "a.db"), "drop view samples; create view samples as select 7")
    memrec("--resolve", "a.db")
    assert query("a.db", ALL) == [(7,)]


@pytest.mark.parametrize("view, keys", [
    ("by_line", "event, srcline, srcfile, sym, dso"), ("by_field", "event, data_type, data_field"),
    ("by_data", "event, data_region, data_map, data_sym, data_range, alloc_site")])
def test_summaries_equal_the_samples(recordings, view, keys):
    for path in recordings:
        assert query(path, f"select {keys}, samples, cost, round(est_cost) from {view} "
                           f"order by {keys}") == query(
            path, f"select {keys}, count(*), sum(cost), round(sum(est_cost)) from samples "
                  f"group by {keys} order by {keys}")
