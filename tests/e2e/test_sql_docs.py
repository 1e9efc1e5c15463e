"""The SQL page agrees with real recordings. MEMREC_SQLITE3 names another shell to try it in."""
import os
import re
import sys

import pytest

from harness import (FIXTURES, ROOT, memrec, meta, need_program, need_timer, query, run, scalar,
                     workload)

DOC = (ROOT / "docs" / "reference" / "sql.md").read_text()
QUERIES = re.findall(r"```sql\n(.*?)```", DOC, re.S)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    path = tmp_path_factory.mktemp("imported") / "memrec.db"
    memrec("--import", FIXTURES / "power10-guest" / "injected-mem-loads-allregs.data", "-o", path)
    return path


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    need_timer()
    path = tmp_path_factory.mktemp("recorded") / "memrec.db"
    memrec("--source=timer", "-o", path, workload("family.c"), "tree")
    return path


def shell(path, sql):
    program = os.environ.get("MEMREC_SQLITE3") or need_program("sqlite3")
    return [line.split("|") for line in run(program, "-readonly", path, sql).stdout.splitlines()]


def test_there_are_ten_queries():
    assert len(QUERIES) == 10


@pytest.mark.parametrize("sql", QUERIES)
def test_query_runs_in_the_stock_shell(sql, imported, recorded):
    assert len(shell(imported, sql)) == len(query(imported, sql)) > 0
    assert len(shell(recorded, sql)) == len(query(recorded, sql))


def test_mean_and_percentile_against_python(imported):
    rows = sorted(query(imported, "select weight, accesses, sym from samples"))
    total, reached = sum(accesses for _, accesses, _ in rows), 0
    for p99, accesses, _ in rows:
        reached += accesses
        if reached >= 0.99 * total:
            break
    assert int(shell(imported, QUERIES[3])[0][1]) == p99

    sym, mean, _ = query(imported, QUERIES[1])[0]
    own = [row for row in rows if row[2] == sym]
    assert mean == pytest.approx(sum(w * a for w, a, _ in own) / sum(a for _, a, _ in own))


@pytest.mark.parametrize("view, keys, last", [("by_symbol", "sym, dso", "est_cost"),
                                              ("by_level", "mem", "est_cost"),
                                              ("by_weight", "weight", "accesses")])
def test_summaries_equal_sums_over_samples(view, keys, last, imported, recorded):
    for path in (imported, recorded):
        summed = query(path, f"select event, {keys}, count(*), sum(cost), sum({last}) "
                             f"from samples group by event, {keys} order by event, {keys}")
        stored = query(path, f"select event, {keys}, samples, cost, {last} from {view} "
                             f"order by event, {keys}")
        assert stored == [pytest.approx(row) for row in summed] and stored


def test_every_view_column_and_meta_key_is_documented(imported, recorded):
    docs = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    for path in (imported, recorded):
        for view, in query(path, "select name from sqlite_master "
                                 "where type = 'view' and name not glob 'raw_*'"):
            assert f"`{view}`" in DOC
            columns = [row[1] for row in query(path, f"pragma table_info({view})")]
            where = DOC if view == "samples" else docs
            assert view == "registers" or [c for c in columns if f"`{c}`" not in where] == []
        assert [key for key in meta(path) if f"`{key}`" not in DOC] == []
    assert str(scalar(recorded, "pragma application_id")) in DOC


def test_python_and_pandas(recorded):
    pytest.importorskip("pandas", reason="needs pandas")
    script, = re.findall(r"```python\n(.*?)```", DOC, re.S)
    printed = run(sys.executable, "-c", script, cwd=recorded.parent).stdout
    (sym, cost), = query(recorded, "select sym, sum(cost) from samples where sym is not null "
                                   "group by 1 order by 2 desc limit 1")
    assert re.search(rf"^{sym} +{cost}$", printed, re.M)
