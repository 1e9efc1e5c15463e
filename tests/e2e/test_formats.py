"""A recording of every released format opens. The files are never made again."""
import shutil

import pytest

from harness import FIXTURES, memrec, memrep, query, report, scalar

FORMATS = FIXTURES / "formats"
TABLES = "select name, sql from sqlite_master where type = 'table'"

each_format = pytest.mark.parametrize("path", sorted(FORMATS.glob("*.db")), ids=lambda p: p.name)


def test_the_current_format_has_a_recording(in_folder):
    memrec("--import", FIXTURES / "power10-guest" / "injected-mem-loads-allregs.data")
    kept = FORMATS / f"{scalar('memrec.db', 'pragma user_version')}.db"
    for table, _ in query(kept, TABLES):
        columns = f"select name, type from pragma_table_info('{table}')"
        # A recording adds a column for each register that it samples.
        assert table == "raw_registers" or query("memrec.db", columns) == query(kept, columns), \
            f"{table} has changed, which takes a new format version"
    assert dict(query("memrec.db", TABLES)).keys() == dict(query(kept, TABLES)).keys()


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
