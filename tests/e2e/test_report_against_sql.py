"""Random reports must equal what plain SQL on `samples` gives, from totals and from scans alike."""
import collections
import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess

import pytest

from harness import (MEMREP, committed_samples, memrec, memrep, need_timer, query, start_memrec,
                     wait_until)
from report_inputs import edit, write_recording

HEX = "iif({0} is null, null, printf('0x%x', {0}))".format

# Each key, and the SQL for its cell.
KEYS = {name: name for name in ("comm", "dso", "mem", "snoop", "op", "cpu", "tid", "srcline",
                                "data_sym", "data_map", "data_region", "data_range", "addr_origin")}
KEYS |= {"local_weight": "weight", "local_ins_lat": "ins_lat", "local_issue_lat": "issue_lat",
         "tgid": "pid", "addr": HEX("ip"), "data_offset": HEX("data_offset"),
         "data_src": HEX("data_src"), "time": "time_ns / 100000000 / 10.0",
         "node": "(select node from cpus where cpu = s.cpu)",
         "reg:ax": f"(select {HEX('ax')} from registers where sample_id = id)"}
TOTALS_KEYS = [["dso", "mem", "snoop", "op", "srcline"], ["local_weight", "local_ins_lat"]]

FILTERS = {
    "--op=LOAD": "op = 'load'",
    "--event=stores": "event = 'stores'",
    "--comms=app, worker": "comm in ('app', 'worker')",
    "--pid=10,30": "pid in (10, 30)",
    "--tid=11-20": "tid between 11 and 20",
    "--cpu=0,2-5": "cpu in (0, 2, 3, 4, 5)",
    "--dsos=libc*": "dso glob 'libc*'",
    "--symbols=walk,std::map<int, long>::at": "sym in ('walk', 'std::map<int, long>::at')",
    "--hide-unresolved": "sym not null",
    "--time=5.05,5.21": "time_ns between 5050000000 and 5210000000",
    "--time=,+0.01 +0.1,": "time_ns - (select min(time_ns) from samples) not between 10000001"
                           " and 99999999",
    "--weight=4,30-": "weight = 4 or weight >= 30",
    "--max-weight=9": "weight <= 9",
    "--filter=mem!=*ram*": "mem is null or mem not like '%ram%'",
    "--filter=data_sym=table,N/A": "data_sym is null or data_sym = 'table'",
    "--filter=daddr>0x7000ffff": "addr > 0x7000ffff or addr < 0",
    "--filter=ins_lat<7": "ins_lat < 7",
    "--where=period > 1 -- comment": "period > 1",
    "--where=weight >= 9 or cpu is null": "weight >= 9 or cpu is null",
    "--where=sym like 'w%' and tid != 11": "sym like 'w%' and tid != 11",
    "--where=weight > (select avg(weight) from samples)":
        "weight > (select avg(weight) from samples)",
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    paths = [write_recording(folder / f"{seed}.db", seed, 3000, timer=seed == 1) for seed in (0, 1)]
    edit(paths[1], "create table notes (text); create view raw_mine as select 1;"
                   "create index mine on raw_sample (cpu); update meta set value = 0"
                   " where key = 'complete'")
    return paths


def rows_of(path, *options):
    return json.loads(memrep("-i", path, "--format=json", *options).stdout)


def check_report(path, keys, filters):
    condition = " and ".join(f"({FILTERS[option]})" for option in filters) or "1"
    cells = ", ".join(["event"] + [KEYS[key] for key in keys])
    expected = {row[3:]: row[:3] for row in query(
        path, f"select count(*), sum(cost), total(est_cost), {cells} from samples s"
              f" where {condition} group by {cells}")}
    totals = collections.Counter()
    for group, sums in expected.items():
        totals[group[0]] += sums[1]

    rows = rows_of(path, f"--sort=event,{','.join(keys)}", "-F+cost,est_cost",
                   "--percentage=relative", *filters)
    found = {tuple(row[key] for key in ["event", *keys]): row for row in rows}
    assert len(found) == len(rows) and found.keys() == expected.keys()
    for group, (samples, cost, est_cost) in expected.items():
        row = found[group]
        assert (row["samples"], row["cost"]) == (samples, cost)
        assert abs(row["est_cost"] - est_cost) <= 0.501
        assert abs(row["overhead"] - 100 * cost / totals[group[0]]) <= 0.00501
    for row, after in zip(rows, rows[1:]):
        assert row["event"] != after["event"] or row["cost"] >= after["cost"]


@pytest.mark.parametrize("seed", range(80))
def test_random_keys_and_filters(recordings, seed):
    chance = random.Random(seed)
    pool = chance.choice([list(KEYS), list(KEYS), *TOTALS_KEYS])
    check_report(recordings[seed % 2], chance.sample(pool, chance.randint(1, min(len(pool), 6))),
                 chance.sample([option for option in FILTERS if "+0.01" not in option],
                               chance.randrange(3)))


def check_totals(path):
    for view, keys in (("by_symbol", "sym, dso"), ("by_level", "mem"), ("by_weight", "weight")):
        order = f"order by event, {keys}"
        assert (query(path, f"select event, {keys}, samples, cost from {view} {order}")
                == query(path, f"select event, {keys}, count(*), sum(cost) from samples"
                               f" group by event, {keys} {order}"))


def test_a_killed_recording_to_which_its_user_adds_tables(tmp_path):
    need_timer()
    path = tmp_path / "killed.db"
    recorder = start_memrec("-o", path, "dd", "if=/dev/zero", "of=/dev/null", "bs=4k")
    try:
        wait_until(lambda: committed_samples(path) > 300)
    finally:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()
    for seed, change in enumerate([
            "", "create table mine as select id, sym from samples; create index own on mine (sym)",
            "pragma journal_mode = delete; drop table mine; create table notes (text); vacuum"]):
        if change:
            edit(path, change)
        check_totals(path)
        chance = random.Random(seed)
        for pool in [*TOTALS_KEYS, ["dso", "addr", "cpu", "data_region", "local_weight"]] * 2:
            check_report(path, chance.sample(pool, 2), chance.sample(
                ["--op=LOAD", "--hide-unresolved", "--cpu=0,2-5", "--dsos=libc*"],
                chance.randrange(2)))


@pytest.mark.parametrize("change", [
    "pragma page_size = 512; vacuum",
    "pragma page_size = 65536; vacuum",
    "pragma auto_vacuum = full; vacuum",
    "pragma journal_mode = wal",
    "delete from raw_sample where id % 7 = 0 or id between 1000 and 2000",
    "alter table raw_sample add note; update raw_sample set note = 'mine' where id % 2",
    "update raw_sample set phys_addr = zeroblob(9000) where id % 500 = 0",
    "update raw_sample set addr = (1 - id % 2 * 2) * (1 << id % 63)",
    "update raw_site set period_cost = period_cost + 1e-6 where id % 9 = 8",
    "update raw_instruction set srcfile = printf('%.9000c', 'x') where id % 9 = 8",
    "alter table raw_latency add note; alter table raw_site add note",
])
def test_scans_do_not_depend_on_how_sqlite_stores_the_rows(tmp_path, change):
    path = write_recording(tmp_path / "changed.db", 3, 6000)
    edit(path, change)
    check_report(path, ["dso", "cpu", "local_weight", "time"], [])
    check_report(path, ["dso"], ["--where=period > 1 -- comment"])
    if "delete" not in change:  # Which would leave the totals behind.
        check_report(path, ["dso", "mem"], [])
    assert ([row["addr"] for row in rows_of(path, "-D")]
            == [row[0] for row in query(path, f"select {HEX('addr')} from samples")])


def test_a_condition_on_each_column(recordings):
    with contextlib.closing(sqlite3.connect(recordings[0])) as db:
        columns = [column[0] for column in db.execute("select * from samples").description]
    for column in columns:
        value = query(recordings[0], f"select quote({column}) from samples where id = 7")[0][0]
        rows = rows_of(recordings[0], "--sort=event", f"--where={column} is {value}")
        assert ([(sum(row["samples"] for row in rows),)] == query(
            recordings[0], f"select count(*) from samples where {column} is {value}")), column


@pytest.mark.parametrize("condition", [
    "1", "null", "ADDR%64=0", '"Cpu" = \'1\' or [weight] > 9', "samples.cpu = 1", "id % 3 = 0",
    "sym != 'addr'", "exists (select 1 from cpus c where c.cpu = samples.cpu and node = 0)",
    "weight = (select max(weight) from samples s where s.cpu = samples.cpu)"])
def test_a_condition_however_it_is_spelled(recordings, condition):
    rows = rows_of(recordings[0], "--sort=event", f"--where={condition}")
    assert [(sum(row["samples"] for row in rows),)] == query(
        recordings[0], f"select count(*) from samples where {condition}")


@pytest.mark.parametrize("option", FILTERS)
def test_each_filter(recordings, option):
    assert query(recordings[0], f"select 1 from samples where {FILTERS[option]} limit 1")
    check_report(recordings[0], ["mem"], [option])


def test_weight_keys_from_the_totals_of_each_event(recordings):
    for path in recordings:
        assert ({(row["event"], row["local_weight"]): (row["samples"], row["cost"])
                 for row in rows_of(path, "--sort=local_weight", "-F+cost")}
                == {row[:2]: row[2:] for row in query(
                    path, "select event, weight, count(*), sum(cost) from samples group by 1, 2")})


def test_many_groups_on_several_threads(tmp_path):
    check_report(write_recording(tmp_path / "large.db", 2, 150_000), ["data_offset", "tid"], [])


def test_a_live_recording(tmp_path):
    need_timer()
    memrec("--source=timer", "-o", tmp_path / "live.db", "dd", "if=/dev/zero", "of=/dev/null",
           "bs=4k", "count=300k")
    check_report(tmp_path / "live.db", ["dso", "op", "addr", "data_region", "local_weight"], [])
    check_report(tmp_path / "live.db", ["dso", "mem"], [])


@pytest.mark.parametrize("latency", ["weight", "ins_lat"])
@pytest.mark.parametrize("index", range(2))
def test_statistics_are_per_access(recordings, index, latency):
    spread = collections.defaultdict(list)
    for event, dso, value, accesses in query(
            recordings[index], f"select event, dso, {latency}, accesses from samples"
                               f" where {latency} not null order by {latency}"):
        spread[event, dso].append((value, accesses or 0))
    fields = ",".join(f"{latency}_{name}" for name in ("mean", "p50", "p90", "p99", "max"))
    rows = rows_of(recordings[index], "--sort=dso", f"-F+{fields},overhead_sys")
    assert len(rows) == len(spread)
    for row in rows:
        values = spread[row["event"], row["dso"]]
        total = sum(accesses for _, accesses in values)
        mean = sum(value * accesses for value, accesses in values) / total
        assert abs(row[f"{latency}_mean"] - mean) <= 0.0501
        assert row[f"{latency}_max"] == values[-1][0]
        assert row["overhead_sys"] == (0 if row["dso"] else row["overhead"])
        for percent in (50, 90, 99):
            answer = row[f"{latency}_p{percent}"]
            assert (sum(accesses for value, accesses in values if value < answer)
                    < total * percent / 100
                    <= sum(accesses for value, accesses in values if value <= answer) * (1 + 1e-9))


@pytest.mark.parametrize("column, ascending", [
    ("samples", False), ("samples:asc", True), ("srcline", True), ("srcline:DESC", False),
    ("weight", False), ("local_weight:asc", True), ("ins_lat_max", False), ("est_cost:asc", True)])
def test_order_by_puts_missing_values_last(recordings, column, ascending):
    values = [row[column.split(":")[0]] for row in rows_of(
        recordings[0], "--sort=srcline,local_weight", "--event=loads", f"--order-by={column}")]
    known = sorted((value for value in values if value is not None), reverse=not ascending)
    assert values == known + [None] * (len(values) - len(known))


def test_addresses_sort_as_unsigned(recordings):
    addresses = [int(row["addr"], 16) for row in rows_of(
        recordings[0], "--sort=addr", "--event=loads", "--order-by=addr")]
    assert addresses == sorted(addresses) and addresses[0] < 1 << 63 < addresses[-1]


def test_name_filters_hide_rows_and_cpu_filters_narrow_the_total(recordings):
    def total(*options):
        rows = rows_of(recordings[0], "--sort=op", "--event=loads", *options)
        return sum(row["overhead"] for row in rows)

    def share(condition):
        return query(recordings[0], f"select 100.0 * total(cost * ({condition})) / sum(cost)"
                                    " from samples where event = 'loads'")[0][0]

    assert total("--dsos=app") == pytest.approx(share("dso = 'app'"), abs=0.02)
    assert total("--cpu=1") == pytest.approx(100, abs=0.02)
    assert total("--cpu=1", "--percentage=absolute") == pytest.approx(share("cpu = 1"), abs=0.02)


def test_the_dump_has_every_sample(recordings):
    columns = ["time_ns", "cpu", "pid", "tid", "comm", "event", "op", "weight", "mem", "dso", "sym"]
    assert ([tuple(row[name] for name in [*columns, "ip", "addr", "reg:ax"])
             for row in rows_of(recordings[0], "-D")]
            == query(recordings[0], f"select {', '.join(columns)}, {HEX('ip')}, {HEX('addr')},"
                                    f" {KEYS['reg:ax']} from samples"))
    assert ([row["data_sym"] for row in rows_of(recordings[0], "-D", "-F", "data_sym", "--limit=9",
                                                "--cpu=1")]
            == [row[0] for row in query(recordings[0],
                                        "select data_sym from samples where cpu = 1 limit 9")])


def test_damaged_pages_of_samples_give_a_report_or_a_message(tmp_path):
    path = write_recording(tmp_path / "damaged.db", 4, 3000)
    whole, chance = path.read_bytes(), random.Random(4)
    [(size,)] = query(path, "pragma page_size")
    [(root,)] = query(path, "select rootpage from sqlite_master where name = 'raw_sample'")
    leaf = int.from_bytes(whole[(root - 1) * size + 8:][:4], "big")
    for _ in range(30):
        damaged, start = bytearray(whole), (chance.choice([root, leaf]) - 1) * size
        for _ in range(3):
            near = chance.randrange(24)
            damaged[start + chance.choice([near, size - 1 - 4 * near])] = chance.randrange(256)
        path.write_bytes(damaged)
        result = subprocess.run([MEMREP, "-i", path, "--sort=cpu,time,daddr"], text=True,
                                capture_output=True, timeout=60)
        assert result.returncode == 0 or "is damaged" in result.stderr, result.stderr
