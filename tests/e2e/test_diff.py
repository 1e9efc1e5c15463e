"""memrep --diff, --fail-above, and several -i files as one."""
import collections
import itertools
import json
import random
import re
import resource
import shutil
import sqlite3

import pytest

import perfdata_writer as writer
from elf_facts import address_of, sampling
from harness import FIXTURES, ROOT, memrec, memrep, need_timer, query, report, scalar, workload
from report_inputs import edit, write_recording

REGRESSION = 3


def record(path, *arguments, flags=(), options=()):
    need_timer()
    memrec("--source=timer", *options, "-o", path, workload("two_phases.c", *flags), *arguments)
    return path


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repeats")
    return [record(folder / f"{turn}.db", 100, 100) for turn in range(6)]


def each(option, paths):
    return [word for path in paths for word in (option, path)]


def test_two_runs_of_one_program_do_not_trip_it(repeats):
    for old, new in itertools.permutations(repeats, 2):
        memrep("-i", new, "--diff", old, "--fail-above=1")
    result = memrep(*each("-i", repeats[::2]), *each("--diff", repeats[1::2]), "--fail-above=1")
    assert "the spread of the runs" in result.stdout


def test_more_runs_than_descriptors(tmp_path):
    def limited(hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, hard))

    runs = [shutil.copy(FIXTURES / "formats/2.db", tmp_path / f"{turn}.db") for turn in range(24)]
    words = [*each("-i", runs[::2]), *each("--diff", runs[1::2])]
    assert memrep(*words, preexec_fn=limited(1000)).stdout == memrep(*words).stdout
    assert "ulimit -n" in memrep(*words, preexec_fn=limited(24), status=1).stderr


def test_a_regression_trips_it_across_a_rebuild(repeats, tmp_path):
    slow = record(tmp_path / "slow.db", 100, 500, flags=("-O1", "-no-pie"))
    result = memrep("-i", slow, "--diff", repeats[0], "--fail-above=50", status=REGRESSION)
    assert "regression in event 'cpu-clock': the total grew" in result.stderr
    worst = report(slow, "--diff", repeats[0])[0]
    assert (worst["sym"], worst["verdict"], worst["unit"]) == ("second", "worse", "ns")
    assert int(worst["new_cost"]) == scalar(
        slow, "select sum(cost) from samples where sym = 'second'")
    memrep("-i", slow, "--diff", repeats[0], "--fail-above=1000")
    memrep("-i", repeats[0], "--diff", slow, "--fail-above=0")


@pytest.mark.parametrize("suffix", [".isra.0", ".constprop.0.cold", " [clone .part.0]"])
def test_a_function_keeps_its_row_and_filter_under_a_compiler_s_suffix(repeats, tmp_path, suffix):
    copy = shutil.copy(repeats[0], tmp_path / "copy.db")
    edit(copy, f"update raw_symbol set name = name || '{suffix}' where name = 'second'")
    for name in ("second", "second" + suffix):
        for old, new in itertools.permutations([repeats[0], copy]):
            row, = report(new, "--diff", old, "-S", name, "--fail-above=1")
            assert (row["sym"], row["delta"]) == ("second", "0")


def test_a_gate_needs_samples_on_both_sides(repeats, tmp_path):
    copy = shutil.copy(repeats[0], tmp_path / "copy.db")
    edit(copy, "update raw_symbol set name = 'third' where name = 'second'")
    for name, side in (("second", "new"), ("third", "old")):
        assert f"no {side} samples" in memrep(
            "-i", copy, "--diff", repeats[0], "-S", name, "--fail-above=1", status=1).stderr


@pytest.mark.parametrize("keys", ["addr", "symbol_iaddr", "pid", "tid,tgid", "dcacheline", "daddr",
                                  "data_sym,srcline,dso", "data_offset", "time"])
def test_rows_match_wherever_the_program_was_loaded(repeats, keys):
    step = ["--time-quantum=1000s"] if "time" in keys.split(",") else []
    rows = report(repeats[0], "--diff", repeats[1], "--sort", keys, *step)
    # Each of the table's 2048 slots has too few samples to be in both runs.
    matched = sum(float(row["new_overhead"]) for row in rows if row["old_samples"] != "0")
    assert matched > (5 if keys in ("daddr", "data_offset") else 80)


def hardware(path, seed, weights=(100, 100), samples=2000, name="cpu/mem-loads,ldlat=30/P",
             pmu_model=None, texts=None, **event):
    """Two binaries' loads, with a heavy tail of weights and periods that vary."""
    chance, data = random.Random(seed), writer.PerfData(**texts or {})
    loads = data.add_event(name, **{"config1": 30, **event})
    if pmu_model:
        data.pmu_model(pmu_model)
    base = chance.randrange(1, 1000) << 20
    data.mmap(base, 0x1000, "/bin/one")
    data.mmap(base + 0x1000, 0x1000, "/bin/=two\x1b[2J")
    for _ in range(samples):
        which = chance.randrange(2)
        data.sample(loads, ip=base + 0x1000 * which + 8, addr=8, data_src=writer.RAM_LOAD,
                    weight=int(weights[which] * (20 if chance.random() < 0.01 else 1)),
                    period=chance.choice([100, 1000]))
    return data.write(path)


def test_sampling_noise_alone_seldom_counts_and_is_the_root_of_the_squared_costs(tmp_path):
    paths = [tmp_path / f"{seed}.db" for seed in range(8)]
    for seed, path in enumerate(paths):
        memrec("--import", hardware(tmp_path / "perf.data", seed), "-o", path)
    verdicts = collections.Counter(row["verdict"] for old, new in itertools.combinations(paths, 2)
                                   for row in report(new, "--diff", old, "--noise=0"))
    assert verdicts["noise"] >= 54 and sum(verdicts.values()) == 56
    squares = sum(scalar(path, "select sum(est_cost * est_cost) from samples where dso = 'one'")
                  for path in paths[:2])
    row, = report(paths[0], "--diff", paths[1], "--noise=0", "--dsos=one")
    assert float(row["noise"]) == pytest.approx(3 * squares ** 0.5, rel=0.01)
    assert float(row["old_cost"]) == scalar(
        paths[1], "select sum(est_cost) from samples where dso = 'one'")


@pytest.mark.parametrize("weights, status", [
    ((135, 135), REGRESSION), ((100, 170), REGRESSION), ((35, 165), REGRESSION), ((105, 105), 0),
    ((50, 50), 0)])
def test_what_counts_as_a_regression(tmp_path, weights, status):
    old = hardware(tmp_path / "old.data", 1, samples=20000)
    new = hardware(tmp_path / "new.data", 2, weights, 20000, name="cpu/mem-loads,ldlat=30/pp")
    result = memrep("-i", new, "--diff", old, "--fail-above=20%", status=status)
    assert "\x1b" not in result.stdout + result.stderr


def test_repeated_runs_replace_the_assumed_variation_with_their_own(tmp_path):
    def status(olds, news):
        paths = [hardware(tmp_path / f"{n}.data", 0, (weight, weight), 20000, period=1)
                 for n, weight in enumerate(olds + news)]
        return memrep(*each("--diff", paths[:3]), *each("-i", paths[3:]), "--fail-above=5",
                      status=None).returncode

    assert status([100, 100, 100], [110, 110, 110]) == REGRESSION
    assert status([60, 100, 140], [90, 130, 170]) == 0


def test_formats_and_limits(tmp_path):
    old, new = hardware(tmp_path / "old.data", 1), hardware(tmp_path / "new.data", 1, (100, 300))
    rows = json.loads(memrep("-i", new, "--diff", old, "-s", "dso", "--format=json").stdout)
    assert [(row["dso"], row["verdict"], row["change"]) for row in rows] == [
        ("=two\x1b[2J", "worse", 200), ("one", "noise", 0)]
    assert rows[1]["old_overhead"] > rows[1]["new_overhead"]
    assert [row["dso"] for row in report(new, "--diff", old, "-s", "dso", "--limit=1")] == [
        "'=two\\x1b[2J"]
    assert "no new samples" in memrep("-i", new, "--diff", old, "--fail-above=5", "-S", "renamed",
                                      status=1).stderr
    for options in (["--fail-above=5"], ["--diff", old, "--sharing"], ["--diff", old, "-s", "mean"],
                    ["--diff", old, "--fail-above=much"]):
        memrep("-i", new, *options, status=2)


@pytest.mark.parametrize("option, verb", [("--diff", "compare"), ("-i", "merge")])
@pytest.mark.parametrize("other, words", [
    (dict(name="cpu/mem-loads,ldlat=50/P", config1=50), "thresholds differ.*(30|50) cycles"),
    (dict(name="ibs_op//", pmu="ibs_op", type=11, config=0, config1=0), "sources differ.*ibs"),
    (dict(name="cpu_atom/mem-loads,ldlat=30/P", pmu="cpu_atom", type=10, config=0x5D0),
     "PMUs differ.*cpu_atom"),
    (dict(pmu_model="sapphire_rapids"), "PMUs differ.*sapphire_rapids"),
    (dict(texts={"cpu_model": "Other"}), "processors.*Other")])
def test_unlike_weights_are_refused(tmp_path, option, verb, other, words):
    one = hardware(tmp_path / "one.data", 1, samples=5, pmu_model="icelake",
                   texts={"cpu_model": "One"})
    result = memrep("-i", one, option, hardware(tmp_path / "other.data", 1, samples=5, **other),
                    status=1)
    assert f"cannot {verb}" in result.stderr and re.search(words, result.stderr)
    assert not result.stdout


def test_the_timer_and_hardware_are_refused(repeats, tmp_path):
    stderr = memrep("-i", repeats[0], "--diff", hardware(tmp_path / "p.data", 1), status=1).stderr
    assert "(pebs against timer)" in stderr


def merged_rows(paths, sql):
    text = memrep(*each("-i", paths), "--sql", sql, "--format=json").stdout
    return [tuple(row.values()) for row in json.loads(text)]


def assert_holds_all(paths, sql):
    assert collections.Counter(merged_rows(paths, sql)) == collections.Counter(
        row for path in paths for row in merged_rows([path], sql))


def sample_columns(path):
    """Not those that a merge renumbers, averages, or may learn from another file."""
    return ", ".join(name for _, name, *_ in query(path, "pragma table_info(samples)")
                     if name not in ("id", "stack_id", "data_type_id", "accesses", "access_size"))


@pytest.mark.parametrize("timer", [False, True])
def test_several_files_hold_the_samples_of_each(tmp_path, timer):
    paths = [write_recording(tmp_path / f"{seed}.db", seed, 300, timer) for seed in range(3)]
    edit(paths[1], "update raw_binary set build_id = 'ab'; alter table raw_registers add bx")
    for path in paths:
        edit(path, "update raw_instruction set srcline = 'a.c:' || offset")
    assert_holds_all(paths, f"select {sample_columns(paths[0])}, accesses, ax from samples "
                            "left join registers on sample_id = id")
    for keys in ("sym", "local_weight", "mem,cpu"):
        wanted = collections.Counter()
        for row in (row for path in paths for row in report(path, "-F", "cost", "-s", keys)):
            cost = int(row.pop("cost"))
            wanted[tuple(row.values())] += cost
        got = collections.Counter()
        for row in report(paths[0], *each("-i", paths[1:]), "-F", "cost", "-s", keys):
            cost = int(row.pop("cost"))
            got[tuple(row.values())] += cost
        assert got == wanted


def test_a_size_that_one_file_knows_serves_all(tmp_path):
    paths = [write_recording(tmp_path / f"{seed}.db", seed, 50) for seed in range(3)]
    edit(paths[1], "update raw_instruction set access_size = 4")
    assert merged_rows(paths, "select distinct access_size from samples") == [(4,)]


def test_code_is_kept_once_and_any_file_may_add_to_it(tmp_path):
    paths = [write_recording(tmp_path / f"{seed}.db", 1, 50) for seed in range(3)]
    for number, path in enumerate(paths):
        edit(path, f"""insert into raw_source values ({number + 1}, 'a.c', 'ab');
            insert into raw_code select id, 0, 0, x'0{number}' from raw_symbol where id > {number};
            insert into raw_code_line (symbol_id, offset, line, source_id)
                values (1, 0, {number}, {number + 1}), (1, {4 + number}, 9, {number + 1})""")
    assert merged_rows(paths, "select offset, line, path from raw_code_line "
                              "join raw_source on id = source_id order by 1") == [
        (0, 0, "a.c"), (4, 9, "a.c"), (5, 9, "a.c"), (6, 9, "a.c")]
    assert merged_rows(paths, "select count(*) from raw_source") == [(1,)]
    symbols = len(query(paths[0], "select * from raw_symbol"))
    assert merged_rows(paths[::-1], "select hex(bytes), count(*) from raw_code group by 1") == [
        ("00", 1), ("01", 1), ("02", symbols - 2)]


@pytest.mark.parametrize("place", range(3))
def test_a_bad_file_ends_a_merge_wherever_it_stands(tmp_path, place):
    paths = [write_recording(tmp_path / f"{seed}.db", seed, 5) for seed in range(3)]
    edit(paths[place], "drop table raw_code_line")
    assert f"{place}.db is damaged" in memrep(*paths, status=1).stderr
    paths[2].write_text("Text is no recording. " * 10)
    assert f"{place}.db is" in memrep(*paths, status=1).stderr


def test_a_file_that_a_kill_left_empty_does_not_end_a_merge(tmp_path):
    paths = [write_recording(tmp_path / f"{seed}.db", seed, 5) for seed in range(2)]
    db = sqlite3.connect(paths[1])
    db.executescript("delete from raw_sample; update meta set value = 0 where key = 'complete';"
                     "pragma journal_mode = wal")
    db.close()
    assert "holds no samples" in memrep(paths[1], status=1).stderr
    assert "1.db is incomplete" in memrep(*paths).stderr
    assert merged_rows(paths, "select count(*) from samples") == [(5,)]


def test_live_recordings_merge_with_their_names_stacks_and_tracepoints(tmp_path):
    options = ["-g", "--heap", "-I", "-e", "page-faults"]
    paths = [record(tmp_path / f"{turn}.db", 20, 20, options=options) for turn in range(2)]
    assert_holds_all(paths, f"select {sample_columns(paths[0])} from samples")
    assert_holds_all(paths, "select s.time_ns, depth, k.sym from samples s join stacks k "
                            "using (stack_id)")
    assert_holds_all(paths, "select time_ns, tid, event, fields from tracepoints")
    assert [row["sym"] for row in report(paths[0], "-i", paths[1], "-s", "sym", "-S", "first")] == [
        "first"]


def test_a_file_given_twice_counts_once(tmp_path):
    path = write_recording(tmp_path / "once.db", 1, 50)
    (tmp_path / "link.db").symlink_to(path)
    paths = [path, tmp_path / "link.db", path]
    assert merged_rows(paths, "select count(*) from samples") == [(50,)]
    assert "counts once" in memrep("-i", path, "--diff", path, "--diff", path).stderr


def test_power_registers_are_decoded_after_a_merge(tmp_path):
    path = next(path for path in sorted((FIXTURES / "power10-guest").glob("*.data"))
                if memrep("-i", path, "-s", "sier_type", status=None).returncode == 0)
    assert_holds_all([path, shutil.copy(path, tmp_path)],
                     "select sier_type, mmcra_mantissa from power_samples")


def test_every_id_column_names_its_table():
    """The merge renumbers ids by their columns' names, apart from those that it lists."""
    db = sqlite3.connect(":memory:")
    db.executescript((ROOT / "schema/tables.sql").read_text())
    tables = {name for name, in db.execute("select name from sqlite_master where type = 'table'")}
    listed = (ROOT / "analyze/store/copier.c").read_text()
    for table in tables:
        for _, column, *_ in db.execute(f"pragma table_info({table})"):
            assert (not column.endswith("_id") or f"raw_{column[:-3]}" in tables
                    or f'{{"{column}",' in listed), (table, column)


def test_a_merge_knows_a_type_whatever_else_each_run_met(in_folder):
    (in_folder / "shelf.c").write_text("""
        struct label { long text; } label = {1}; /* In .data, so before the shelf. */
        struct shelf { long count; struct book { long pages, year; } books[4]; } shelf;
        int main(void) { return 0; }""")
    program = workload(in_folder / "shelf.c")
    label, shelf = address_of(program, "label"), address_of(program, "shelf")
    for path, variables in (("label.db", [label]), ("both.db", [label, shelf]),
                            ("shelf.db", [shelf])):
        memrec("--import", sampling(program, variables=variables).write("perf.data"), "-o", path)
    edit(shutil.copy("shelf.db", "untyped.db"), "update raw_variable set type_id = NULL")
    paths = ["untyped.db", "label.db", "both.db", "shelf.db"]
    assert merged_rows(paths, "select name from raw_type where name glob 's*' order by 1") == [
        ("struct book",), ("struct label",), ("struct shelf",)]
    assert merged_rows(paths, "select data_type, count(*) from samples group by 1") == [
        ("struct label", 2), ("struct shelf", 3)]
