"""Waiting and patterns in tables, the overview, --annotate, --sql and --diff."""
import contextlib
import platform
import re
import shutil
import sqlite3

import elf_facts
import machines as m
import pytest
from harness import FIXTURES, MEMREP, memrec, memrep, need_timer, query, report, run, scalar
from harness import workload
from machines import line, run_on, sample
from perfdata_writer import L1_LOAD, RAM_LOAD

LARGE, SMALL = 256 << 20, 16 << 10
FORMAT_1 = FIXTURES / "formats" / "1.db"
CPU_CLOCK, LOADS = 0, 0x1cd


def record(folder, *loops, options=()):
    need_timer()
    path = folder.mktemp("waiting") / "loops.db"
    memrec("-o", path, *options, workload("waiting_loops.c"), "0.4", *loops)
    return path


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return record(tmp_path_factory, f"two_fields:{LARGE}", f"chase:{LARGE // 4}")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return record(tmp_path_factory, f"chase:{SMALL}")


@pytest.fixture(scope="module")
def only_stores(tmp_path_factory):
    return record(tmp_path_factory, f"chase:{LARGE // 4}", options=("-t", "store"))


def record_hardware(folder, hardware_samples):
    """Of 200 ticks, 150 are at a load that never meets a line again, and 50 at no access."""
    if platform.machine() != "x86_64":
        pytest.skip("the fake machine runs this one's x86 code")
    source, binary = folder / "load.c", folder / "load"
    source.write_text("long get(long *p) { return *p; } long twice(long x) { return 2 * x; }"
                      "int main(void) { return 0; }")
    run("gcc", "-O1", "-no-pie", "-fcf-protection=none", "-o", binary, source)
    get, twice = (elf_facts.address_of(binary, name) for name in ("get", "twice"))
    addresses = [0x10000000 + 4160 * (at * 7919 % 100003) for at in range(150)]
    return run_on(m.SKYLAKE, folder, script=[
        f"{line('map', elf_facts.segments(binary)[0].address, 0x2000, 5)} {binary}",
        *[sample(CPU_CLOCK, ip=get + 3, addr=address) for address in addresses],
        *[sample(CPU_CLOCK, ip=twice + 4)] * 50,
        *[sample(LOADS, ip=get, addr=address, weights=(300,), data_src=RAM_LOAD)
          for address in addresses[:hardware_samples]],
        sample(LOADS, ip=get, weights=(5,), data_src=L1_LOAD)]).db


@pytest.fixture(scope="module")
def hardware(tmp_path_factory):
    return record_hardware(tmp_path_factory.mktemp("hardware"), 40)


def number(text):
    return float(text.rstrip("%"))


def total(rows, column="wait"):
    return sum(number(row[column]) for row in rows)


def verdict_wait(path, *options):
    kinds = {row["kind"]: int(row["ns"]) for row in report(path, "--waiting", *options)}
    return 100 * (kinds["memory"] + kinds["contention"]) / sum(kinds.values())


def by_symbol(path, *options):
    return {row["sym"]: row for row in report(path, "--sort=sym", *options)}


def overview(path, *options):
    return memrep("-i", path, "--overview", *options).stdout


@pytest.mark.parametrize("keys", ["sym", "comm", "pattern,stride", "data_region,mem", "cpu,time"])
@pytest.mark.parametrize("source", ["large", "only_stores", "hardware", "format 1"])
def test_rows_add_up_to_the_verdict(source, keys, request):
    path = FORMAT_1 if source == "format 1" else request.getfixturevalue(source)
    rows = report(path, f"--sort={keys}", "-F", "+wait")
    assert total(rows) == pytest.approx(verdict_wait(path), abs=0.005 * len(rows) + 0.001)


def test_call_trees_share_out_the_waiting(tmp_path_factory):
    path = record(tmp_path_factory, f"chase:{LARGE // 4}", f"arithmetic:{SMALL}", options=["-g"])
    rows = report(path, "--children", "-F", "+wait")
    assert total(rows, "self") == pytest.approx(verdict_wait(path), abs=0.005 * len(rows) + 0.01)
    calls = {row["sym"]: row for row in rows}
    assert number(calls["chase"]["self"]) == pytest.approx(
        number(by_symbol(path, "-F", "+wait")["chase"]["wait"]), abs=0.02)
    assert number(calls["main"]["children"]) >= number(calls["chase"]["self"]) > 10
    assert "-F +wait" in run(MEMREP, "-i", path, "-g", "-F", "+footprint", status=None).stderr


def test_the_fields_change_no_other_column(large):
    plain = by_symbol(large, "-F", "+cost,mean,p90,op")
    timed = by_symbol(large, "-F", "+cost,mean,p90,op,wait,cpu_time,footprint")
    for name, row in plain.items():
        assert row.items() <= timed[name].items()
    assert all(timed[name]["samples"] == "0" for name in timed.keys() - plain.keys())


def test_a_functions_time_counts_its_ticks_at_no_access(large):
    whole = sum(int(row["ns"]) for row in report(large, "--waiting"))
    rows = by_symbol(large, "-F", "+cpu_time")
    for name in ("chase", "two_fields"):
        ns = scalar(large, "select total(period) from (select site_id, period from raw_tick"
                           " union all select site_id, period from raw_sample)"
                           " join raw_site x on x.id = site_id"
                           " join raw_instruction i on i.id = x.instruction_id"
                           " join raw_symbol y on y.id = i.symbol_id where y.name = ?", name)
        assert number(rows[name]["cpu_time"]) == pytest.approx(100 * ns / whole, abs=0.006)


def test_waiting_at_filtered_ticks_is_in_the_code_rankings(only_stores):
    top = report(only_stores, "--sort=sym", "-F", "+cpu_time", "--order-by=wait")[0]
    assert top["sym"] == "chase" and number(top["wait"]) > 0.7 * number(top["cpu_time"])
    assert re.search(r"Code, by waiting.*\n.* chase ", overview(only_stores))


def test_patterns_and_their_figures(large):
    rows = {(row["sym"], row["pattern"]): row for row in reversed(report(
        large, "--sort=sym,pattern,stride", "-F", "+wait,footprint,line_use,bandwidth"))}
    chase, fields = rows["chase", "pointer chase"], rows["two_fields", "strided"]
    assert chase["stride"] == chase["bandwidth"] == "N/A"
    assert int(fields["stride"]) >= 64 and 0 < float(fields["line_use"]) <= 0.25
    assert LARGE / 2 <= int(fields["footprint"]) <= LARGE * 2
    text = memrep("-i", large, "-S", "two_fields", "-F", "sym,footprint,line_use").stdout
    assert re.search(r"two_fields +[\d.]+ MiB +\d+%", text)


def test_filters_by_pattern_and_stride(large):
    assert "two_fields" not in by_symbol(large, "--filter=pattern=Pointer*")
    assert "chase" in by_symbol(large, "--filter=pattern=pointer chase")
    strided = by_symbol(large, "--filter=stride>=64")
    assert "two_fields" in strided and "chase" not in strided
    assert "pointer chase" in memrep("-i", large, "--sort=sym", "--filter=pattern=chase").stdout
    assert {"pattern", "stride", "wait", "cpu_time", "footprint", "line_use", "bandwidth"} <= set(
        memrep("--list-keys").stdout.split())


def test_only_narrowing_filters_change_the_whole(large):
    assert by_symbol(large, "-F", "+wait", "-S", "chase")["chase"]["wait"] == by_symbol(
        large, "-F", "+wait")["chase"]["wait"]
    for narrowing in (["--time=+0.3,"], ["-S", "chase", "--percentage=relative"]):
        rows = report(large, "--sort=comm", "-F", "+wait", *narrowing)
        assert total(rows) == pytest.approx(verdict_wait(large, *narrowing), abs=0.02)


def test_hierarchy_ordered_by_waiting(large):
    rows = report(large, "-H", "--sort=comm,sym", "--order-by=wait")
    waits = [number(row["wait"]) for row in rows if row["level"] == "2"]
    assert waits == sorted(waits, reverse=True)
    assert sum(waits) == pytest.approx(number(rows[0]["wait"]), abs=0.005 * len(rows))


def test_hardware_misses_carry_the_waiting_of_the_ticks(hardware):
    rows = by_symbol(hardware, "-F", "+wait,cpu_time")
    assert number(rows["get"]["cpu_time"]) == pytest.approx(3 * number(rows["twice"]["cpu_time"]),
                                                            abs=0.03)
    assert (rows["twice"]["samples"], number(rows["twice"]["wait"])) == ("0", 0)
    levels = {row["mem"]: number(row["wait"])
              for row in report(hardware, "--sort=mem", "-F", "+wait")}
    assert [level for level, wait in levels.items() if wait] == ["RAM hit"]


def test_format_1_does_not_know_whose_the_ticks_at_no_access_were(tmp_path):
    path = shutil.copy(FORMAT_1, tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("insert into raw_skipped select id, 'no access', 50, 12500000 from raw_event")
    rows = by_symbol(path, "-F", "+cpu_time,wait").values()
    assert {row["cpu_time"] for row in rows} == {"N/A"}
    assert total(rows) == pytest.approx(verdict_wait(path), abs=0.02)
    assert not re.search(r"^Code.*CPU time", overview(path), re.M)


def test_without_ticks_shares_of_time_are_unknown(tmp_path):
    path = run_on(m.SKYLAKE, tmp_path, script=[sample(LOADS, weights=(300,), data_src=RAM_LOAD)]).db
    assert [row["wait"] for row in report(path, "--sort=sym", "-F", "+wait")] == ["N/A"]
    text = overview(path)
    assert "unknown" in text.splitlines()[0] and "Code, by share of latency" in text
    assert "waiting is" not in text
    assert "no clock ticks" in memrep("-i", path, "--diff", path, "-F", "+wait", status=1).stderr


@pytest.mark.parametrize("source", ["large", "small", "hardware", "format 1"])
def test_the_overview_begins_with_the_verdict_and_has_no_empty_row(source, request):
    path = FORMAT_1 if source == "format 1" else request.getfixturevalue(source)
    text = overview(path, "--limit=100")
    verdict = memrep("-i", path, "--waiting").stdout.splitlines()[0]
    assert " ".join(text.split()).startswith(verdict.removeprefix("# "))
    assert not re.search(r"^ +0\.0%", text.split("Latency, by")[0], re.M)


def test_the_overview_ranks_by_waiting_and_says_why(large):
    text, rows = overview(large, "--limit=5"), by_symbol(large, "-F", "+wait,cpu_time")
    wait, time = re.search(r"^ +([\d.]+)% #* +([\d.]+)% .* chase ", text, re.M).groups()
    assert float(wait) == pytest.approx(number(rows["chase"]["wait"]), abs=0.06)
    assert float(time) == pytest.approx(number(rows["chase"]["cpu_time"]), abs=0.06)
    assert re.search(r"pointer chase over|strided by", " ".join(text.split()))


def test_hits_are_not_called_waiting(small):
    text = overview(small)
    assert text.startswith("Not bound by memory")
    assert re.search(r"Code, by CPU time.*\n.* chase ", text)
    assert not re.search(r"waiting is|waits in|by waiting", text)


def test_annotate_gives_time_waiting_and_description(large):
    rows, function = report(large, "--annotate=chase"), by_symbol(large, "-F", "+wait,cpu_time")
    for column in ("wait", "cpu_time"):
        assert total(rows, column) == pytest.approx(number(function["chase"][column]), abs=0.1)
    assert max(rows, key=lambda row: number(row["wait"]))["description"].startswith("pointer chase")
    assert "^ pointer chase" in memrep("-i", large, "--annotate=chase").stdout


def test_annotate_shows_a_function_that_has_ticks_but_no_samples(only_stores):
    assert not scalar(only_stores, "select count(*) from samples where sym = 'chase'")
    rows = report(only_stores, "--annotate=CHASE")
    assert {row["sym"] for row in rows} == {"chase"} and total(rows, "samples") == 0
    assert total(rows, "cpu_time") == pytest.approx(
        number(by_symbol(only_stores, "-F", "+cpu_time")["chase"]["cpu_time"]), abs=0.1)
    assert "chase (" in memrep("-i", only_stores, "--annotate=chase").stdout


def test_annotate_folds_exactly_what_unfold_shows(large):
    def instructions(text):
        return len(re.findall(r"^[ \d.%N/A]+  [0-9a-f]{4,}  [a-z]", text, re.M))
    folded, unfolded = (memrep("-i", large, "--annotate=two_fields", *options).stdout
                        for options in ([], ["--unfold"]))
    hidden = sum(map(int, re.findall(r"(\d+) cold instructions", folded)))
    assert hidden and "cold instructions" not in unfolded
    assert instructions(folded) + hidden == instructions(unfolded) == len(
        report(large, "--annotate=two_fields"))


@pytest.mark.parametrize("source", ["large", "hardware", "format 1"])
def test_sql_tables(source, request):
    path = FORMAT_1 if source == "format 1" else request.getfixturevalue(source)
    assert report(path, "--sql", "select kind, ns from Waiting") == [
        {"kind": row["kind"], "ns": row["ns"]} for row in report(path, "--waiting")]
    [row] = report(path, "--sql", "select total(wait) as wait from patterns")
    assert float(row["wait"]) == pytest.approx(verdict_wait(path), abs=0.001)
    assert query(path, "select 1 from sqlite_master where name in ('waiting', 'patterns')") == []


def test_sql_tables_are_made_only_when_named(large):
    assert report(large, "--sql", "select name from temp.sqlite_master where type = 'table'") == []
    assert report(large, "--sql", "select pattern from patterns where sym = 'chase' limit 1") == [
        {"pattern": "pointer chase"}]


def test_diff_compares_waiting(large, small):
    rows = {row["sym"]: row for row in report(small, "--diff", large, "-F", "+wait")}
    old = by_symbol(large, "-F", "+wait")["chase"]
    assert rows["chase"]["verdict"] == "better" and rows["chase"]["unit"] == "ns"
    assert number(rows["chase"]["old_wait"]) == pytest.approx(number(old["wait"]), abs=0.011)
    assert number(rows["chase"]["new_wait"]) < 10
    text = memrep("-i", small, "--diff", large, "-F", "+wait").stdout
    assert re.search(r"Old: .*\n.*% .* waits for memory.*\n.*New: .*\n.*Not bound by memory", text)
    memrep("-i", large, "--diff", small, "-F", "+wait", "--fail-above=10", status=3)


def test_the_range_counts_unequal_ticks_for_less(small, tmp_path):
    """If one tick stands for nearly all the time, the recording tells as much as one tick."""
    def highest_contention(path):
        return next(float(row["high"]) for row in report(path, "--waiting")
                    if row["kind"] == "contention")

    edited = shutil.copy(small, tmp_path)
    with contextlib.closing(sqlite3.connect(edited)) as db, db:
        db.execute("update raw_sample set period = 1000000000000 where id = 1")
    assert highest_contention(small) < 5
    assert highest_contention(edited) == pytest.approx(200 * (0.4 * 0.6 / 5) ** 0.5, abs=3)
