"""memrep --sql answers from the engine. Stock SQLite, on the file's own views, is the truth."""
import json
import random
import shutil

import pytest

from harness import memrep, query
from report_inputs import edit
from sql_inputs import hardware_recording, timer_recording

pytestmark = pytest.mark.usefixtures("in_folder")
QUERIES_A_SEED = 60


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    edited = timer_recording(folder / "edited.db")
    # As the recorder would have left it.
    unmarked = shutil.copy(edited, folder / "timer.db")
    edit(unmarked, "delete from meta where key = 'samples_edited'")
    edit(edited, "delete from raw_sample where id % 7 = 0 or id between 300 and 900;"
                 "update raw_sample set context_id = null where id % 11 = 0;"
                 "update raw_sample set site_id = 9999, period = null where id % 13 = 0")
    return {"timer": unmarked, "edited": edited,
            "hardware": hardware_recording(folder / "hardware.db")}


def answer(path, sql):
    rows = json.loads(memrep("-i", path, "--format=json", "--sql", sql).stdout)
    return [tuple(row.values()) for row in rows]


def columns_of(path):
    return [name for name, in query(path, "select name from pragma_table_info('samples')")]


def quoted(expressions):
    """As text that shows the type and every digit."""
    return ", ".join(f"quote({expression})" for expression in expressions)


class Generator:
    """Each method returns a query, and whether SQL defines the order of its rows."""

    def __init__(self, path, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.columns = columns_of(path)
        self.rows = query(path, f"select {quoted(self.columns)} from samples where id % 9 = 0")

    def some_columns(self, most=3):
        return self.chance.sample(self.columns, self.chance.randint(1, most))

    def value(self, column):
        value = self.pick(self.rows)[self.columns.index(column)]
        return self.pick([value, value, value, f"cast({value} as text)", f"'' || {value}",
                          f"{value} + 0", f"{value} + 0.5", f"cast({value} as real)",
                          f"upper({value})", f"cast({value} as blob)", "null", "'none'"])

    def test(self, table=""):
        column = self.pick([*self.columns, *["id", "sym", "tid", "weight"] * 6])
        left = table + column + self.pick(["", "", "", " collate nocase"])
        one, other = self.value(column), self.value(column)
        return self.pick([
            f"{left} = {one}", f"{left} is {one}", f"{left} in ({one}, {other})",
            f"{left} {self.pick(['<', '<=', '>', '>=', '!=', 'like'])} {one}",
            f"{left} between {one} and {other}", f"{left} is not null", f"{left} is null"])

    def condition(self):
        return self.pick(["1", self.test(), self.test(), f"{self.test()} and {self.test()}",
                          f"{self.test()} or {self.test()}"])

    def order(self, columns):
        ways = ["", "", "", " desc", " desc", " nulls last"]
        return ", ".join(column + self.pick(ways) for column in columns)

    def aggregates(self):
        column = self.pick(self.columns)
        return quoted(["count(*)", "sum(cost)", f"count(distinct {column})", f"min({column})",
                       f"max({column})", "sum(cast(est_cost as integer))"])

    def listing(self):
        keys = self.order([*self.some_columns()[self.pick([0, 0, 1]):], "id"])
        collation = self.pick(["", "", "", "sym collate nocase, "])
        return (f"select id, {quoted(self.some_columns(5))} from samples where {self.condition()} "
                f"order by {collation}{keys} limit {self.pick([5, 300])}"), True

    def grouping(self):
        keys = self.some_columns()
        order = self.pick(["", f"order by {self.order(keys)}"])
        return (f"select {quoted(keys)}, {self.aggregates()} from samples "
                f"where {self.condition()} group by {', '.join(keys)} {order}"), bool(order)

    def distinct(self):
        keys = self.some_columns()
        return (f"select {quoted(keys)} from (select distinct {', '.join(keys)} from samples "
                f"where {self.condition()})"), False

    def join(self):
        column = self.pick(self.columns)
        other = self.pick([column, column, column, self.pick(self.columns)])
        key = "b." + self.pick(self.columns)
        return (f"select quote({key}), count(*), sum(b.cost), sum(a.id * b.id) from samples a "
                f"{self.pick(['', 'left', 'cross'])} join samples b "
                f"on b.{column} {self.pick(['=', '=', 'is'])} a.{other} "
                f"where a.id % 400 = 1 and a.id < 2000 group by {key}"), False

    def subquery(self):
        column, key = self.pick(self.columns), self.pick(self.columns)
        return (f"select id, (select quote({key}) from samples b where b.{column} = a.{column} "
                f"order by {self.order([key])} limit 1), (select sym from samples b "
                f"where b.id = a.id + 1) from samples a where id between 95 and 103"), False

    def with_other_views(self):
        return self.pick([
            f"select quote(node), {self.aggregates()} from cpus left join samples using (cpu) "
            f"where {self.condition()} group by node",
            f"select id, quote(sym) from registers join samples on id = sample_id "
            f"where {self.condition()}",
            f"select l.offset, count(*) from layouts l join samples s using (data_type_id) "
            f"where {self.test('s.')} group by 1",
            "select samples, cost, data_field from by_field"]), False

    def query(self):
        return self.pick([self.listing, self.listing, self.grouping, self.grouping, self.grouping,
                          self.distinct, self.join, self.subquery, self.with_other_views])()


@pytest.mark.parametrize("name, seed", [("timer", 1), ("edited", 2), ("hardware", 3)])
def test_random_queries(recordings, name, seed):
    path = recordings[name]
    generator, answered = Generator(path, seed), 0
    for _ in range(QUERIES_A_SEED):
        sql, is_ordered = generator.query()
        ours, stock = answer(path, sql), query(path, sql)
        if not is_ordered:
            ours, stock = sorted(ours, key=repr), sorted(stock, key=repr)
        assert ours == stock, sql
        answered += bool(stock)
    assert answered > QUERIES_A_SEED / 3


@pytest.mark.parametrize("name", ["timer", "edited", "hardware"])
def test_the_engine_gives_every_column(recordings, name):
    path = recordings[name]
    sql = f"select {quoted(columns_of(path))} from samples"
    assert answer(path, sql) == query(path, sql)
    assert "VIRTUAL TABLE" in str(answer(path, f"explain query plan {sql}"))


def test_samples_have_no_rowid(recordings):
    """SQLite gives NULL for a view's, or an error if it is built so."""
    result = memrep("-i", recordings["timer"], "--format=csv", "--sql",
                    "select count(sym) > 0, count(ROWID) from samples", status=None)
    assert result.stdout.endswith("\n1,0\n") or "no such column" in result.stderr


def test_grouping_needs_no_sorter(recordings):
    plan = str(answer(recordings["timer"], "explain query plan select data_type, data_field, "
                                           "count(*), sum(cost) from samples group by 1, 2"))
    assert "VIRTUAL TABLE" in plan and "B-TREE" not in plan


@pytest.mark.parametrize("change", [
    "update raw_sample set period = period + 0.5 where id % 2",
    "update raw_sample set addr = 'unknown' where id = 9",
    "update raw_sample set id = -id where id < 9",
    "update raw_memory set node = 'far'"])
def test_values_that_the_engine_cannot_hold(recordings, change):
    edit(shutil.copy(recordings["timer"], "a.db"), change)
    sql = f"select id, {quoted(['sym', 'period', 'cost', 'addr', 'data_node'])} from samples"
    assert answer("a.db", sql) == query("a.db", sql)


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_long_result_is_printed_whole(recordings, form):
    """Beyond the rows that give the widths, and with cells that repeat in runs."""
    sql = ("select id, -1 - id / 50, 'x' || (id / 70), iif(id / 30 % 2, 5000, '5000x'), id % 3, "
           "id / 40 + 0.5, nullif(cpu, 1), substr(hex(zeroblob(150)), 1, 298 + id / 60 % 2) "
           "from samples, (values (1), (2), (3), (4)) order by id")
    lines = memrep("-i", recordings["hardware"], f"--format={form}", "--sql", sql).stdout
    assert [line.replace(",", " ").split() for line in lines.splitlines()[1:]] == [
        ["N/A" if value is None else str(value) for value in row]
        for row in query(recordings["hardware"], sql)]


@pytest.mark.parametrize("sql", ["pragma query_only = 1", "pragma table_info(samples)",
                                 "select sym from main.samples", "select count(*) from samples"])
def test_statements_that_the_engine_leaves_alone(recordings, sql):
    assert len(answer(recordings["timer"], sql)) == len(query(recordings["timer"], sql))
