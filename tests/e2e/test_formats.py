"""A recording of every released format opens. The files are never made again."""
import csv
import json
import shutil

import pytest

from harness import FIXTURES, MEMREC, memrec, memrep, need_program, query, report, run, scalar

FORMATS = FIXTURES / "formats"

each_format = pytest.mark.parametrize("path", sorted(FORMATS.glob("*.db")), ids=lambda p: p.name)


@each_format
def test_resolving_gives_the_tables_and_views_of_a_new_recording(path, in_folder):
    memrec("--import", FIXTURES / "power10-guest" / "injected-mem-loads-allregs.data")
    shutil.copy(path, "old.db")
    memrec("--resolve", "old.db")
    memrec("--resolve", "old.db")
    assert scalar("old.db", "pragma user_version") == scalar("memrec.db", "pragma user_version")
    for name, in query("memrec.db", "select name from sqlite_master where type != 'index'"):
        columns = f"select * from pragma_table_info('{name}')"
        # These have a column for each sampled register.
        if name not in ("raw_registers", "registers", "power_samples"):
            assert query("old.db", columns) == query("memrec.db", columns), name


@each_format
@pytest.mark.parametrize("key", ["sym", "srcline", "data_field", "data_sym", "alloc_site", "region",
                                 "mem"])
def test_reports_agree_with_the_files_own_views(path, key):
    expected = query(path, f"select coalesce({key}, 'N/A'), count(*) from samples group by 1")
    assert {row[key]: int(row["samples"]) for row in report(path, "-s", key)} == dict(expected)


@each_format
@pytest.mark.parametrize("options, words", [
    ("--overview", "struct order"), ("--layout=order", "char[48]"), ("--regions", "walk"),
    ("--annotate=walk", "__atomic_add_fetch"), ("--format=folded", "main;walk"), ("-D", "walk"),
    ("--units=ns --sort=local_weight", "(ns)"), ("--diff={} --sort=sym", "walk")])
def test_views(path, options, words):
    assert words in memrep("-i", path, *[word.format(path) for word in options.split()]).stdout


@each_format
def test_resolving_keeps_the_names(path, in_folder):
    shutil.copy(path, "memrec.db")
    memrec("--resolve", "memrec.db")
    keys = "--sort=srcline,data_type,data_field"
    assert report("memrec.db", keys) == report(path, keys)


@pytest.mark.parametrize("view", [
    "samples", "registers", "stacks", "regions", "tracepoints", "trace_page_fault_user", "ticks",
    "faults", "layouts", "events", "skipped", "binaries", "cpus", "cpu_frequency", "by_symbol",
    "by_line", "by_field", "by_data", "by_level", "by_weight", "by_tracepoint", "meta"])
def test_format_2_opens_whole(view):
    """memrep, with this release's views, gives all that the file's own views hold."""
    path = FORMATS / "2.db"
    columns = query(path, f"select name from pragma_table_info('{view}')")
    sql = "select " + ", ".join(f"quote([{name}])" for name, in columns) + f" from {view}"
    ours = json.loads(memrep("-i", path, "--format=json", "--sql", sql).stdout)
    assert ours and sorted(tuple(row.values()) for row in ours) == sorted(query(path, sql))


def test_format_2_has_each_kind_of_data():
    assert all(query(FORMATS / "2.db", """
        select count(ax), count(alloc_stack), count(caller), count(region), count(data_field),
            count(data_sym), count(weight), (select count(*) from raw_flat_valid)
        from samples join registers on sample_id = id""")[0])


PRINTED = json.loads((FORMATS / "printed-by-0.1.0.json").read_text())


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("name", PRINTED)
def test_reports_keep_what_the_release_printed(name, upgraded, in_folder):
    shutil.copy(FORMATS / name, name)
    if upgraded:
        memrec("--resolve", name)
    for options, lines in PRINTED[name]:
        expected = list(csv.DictReader(lines))
        rows = [{column: row[column] for column in expected[0]} for row in report(name, *options)]
        assert rows == expected, options
    assert upgraded or (in_folder / name).read_bytes() == (FORMATS / name).read_bytes()


@each_format
def test_old_and_new_merge_and_compare(path, in_folder):
    memrec("--resolve", shutil.copy(path, "new.db"))
    alone, both = (report(path, *more, "-s", "sym,caller,region")
                   for more in ([], ["-i", "new.db"]))
    assert [2 * int(row["samples"]) for row in alone] == [int(row["samples"]) for row in both]
    assert "walk" in memrep("--diff", path, "-i", "new.db", "-s", "sym").stdout


@pytest.mark.parametrize("write", [1, 4, 20, 45, 90])
def test_a_kill_during_the_upgrade_loses_nothing(write, in_folder):
    path = FORMATS / "1-traced.db"
    shutil.copy(path, "old.db")
    assert run(need_program("strace"), "-e", f"inject=pwrite64:signal=KILL:when={write}", MEMREC,
               "--resolve", "old.db", status=None).returncode
    assert report("old.db", "-s", "sym,caller") == report(path, "-s", "sym,caller")
    memrec("--resolve", "old.db")
    assert query("old.db", "pragma integrity_check") == [("ok",)]
    assert scalar("old.db", "pragma user_version") > 1
