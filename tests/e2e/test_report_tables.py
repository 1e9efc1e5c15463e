"""--hierarchy, the breakdown fields and NUMA nodes."""
import collections

import pytest

import machines
import perfdata_writer as writer
from harness import memrec, memrep, query, report
from report_inputs import write_recording


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("tables") / "r.db", 5, 2000)


@pytest.mark.parametrize("options", [[], ["--op=load", "--cpu=0-3"], ["--order-by=samples"]])
@pytest.mark.parametrize("keys", ["dso,sym,mem", "comm,local_weight", "data_sym,cpu,dso"])
def test_each_level_is_the_flat_report_of_its_keys_under_its_parent(recording, keys, options):
    names, options = keys.split(","), [*options, "-F", "+mean,p90"]
    rows = report(recording, "--hierarchy", "-s", keys, *options)
    for depth in range(1, len(names) + 1):
        flat = report(recording, "-s", ",".join(names[:depth]), *options)
        level = [{name: row[name] for name in flat[0]}
                 for row in rows if row["level"] == str(depth)]

        def parent(row):
            return [row[name] for name in ["event", *names[:depth - 1]]]

        assert sorted(map(str, level)) == sorted(map(str, flat))
        if names[:depth - 1] in ([], ["dso"], ["comm"]):
            assert sorted(level, key=parent) == sorted(flat, key=parent)
    path = []
    for row in rows:
        depth = int(row["level"])
        assert [row[name] for name in names[:depth - 1]] == path[:depth - 1]
        path = [row[name] for name in names[:depth]]


def test_text_indents_and_limits_apply_under_each_parent(recording):
    text = memrep("-i", recording, "-H", "-s", "dso,sym", "--limit=2", "-e", "loads").stdout
    rows = [line for line in text.splitlines() if line and not line.startswith("#")]
    start = next(line for line in text.splitlines() if "Shared Object / Symbol" in line).index("Sh")
    assert [row[start] == " " for row in rows] == [False, True, True] * 2
    memrep("-H", "--sharing", status=2)
    memrep("-H", "-F", "samples", status=2)


LOAD, STORE, HIT, MISS = 2, 4, 2 << 5, 4 << 5
PARTS = [  # A data source, and the part that it counts in.
    (LOAD | HIT | 1 << 33, "cache_l1"), (LOAD | HIT | 0x20 << 5, "cache_l2"),
    (LOAD | HIT | 3 << 33 | 1 << 37, "cache_l3"), (LOAD | HIT | 4 << 33, "cache_l4"),
    (LOAD | HIT | 12 << 33, "cache_l1_buffer"), (LOAD | HIT | 5 << 33, "cache_l2_buffer"),
    (LOAD | HIT | 11 << 33, "cache_any"), (STORE | MISS | 8 << 5, "cache_other"),
    (LOAD | HIT | 8 << 33, "cache_other"),
    (LOAD | HIT | 0x100 << 5, "memory_ram"), (LOAD | HIT | 6 << 33, "memory_msc"),
    (LOAD | HIT | 8 << 33, "memory_uncached"), (LOAD | 9 << 33, "memory_cxl"),
    (LOAD | HIT | 10 << 33, "memory_io"), (LOAD | 14 << 33, "memory_pmem"),
    (LOAD | 4 << 19, "snoop_hit"), (LOAD | 0x10 << 19, "snoop_hitm"),
    (LOAD | 8 << 19, "snoop_miss"), (LOAD | 2 << 38, "snoop_peer"), (LOAD | 2 << 19, "snoop_other"),
    (LOAD | 0xA << 26, "dtlb_l1_hit"), (LOAD | 0x12 << 26, "dtlb_l2_hit"),
    (LOAD | 0x1A << 26, "dtlb_any_hit"), (LOAD | 0x14 << 26, "dtlb_miss"),
    (LOAD, "op_load"), (STORE, "op_store"), (LOAD | STORE, "op_load_store")]


def test_breakdowns_split_each_row_s_cost(tmp_path):
    data = writer.PerfData(cpuid="AuthenticAMD,25,17,1")
    event = data.add_event("ibs_op//", "ibs_op", type=11, config=0, sample_type=(
        writer.MEMORY_FIELDS))
    for number, (source, _) in enumerate(PARTS):
        data.sample(event, ip=0x1000 + number, addr=8, weight=30, data_src=source)
        data.sample(event, ip=0x1000 + number, addr=8, weight=10, data_src=0x1E05080021)
    path = data.write(tmp_path / "perf.data")
    rows = report(path, "-s", "addr", "-F", "cost,op,CACHE,memory,snoop,dtlb", "--order-by=addr")
    for row, (_, part) in zip(rows, PARTS, strict=True):
        share = 100 if part.endswith("other") else 100 * 30 / int(row["cost"])
        assert float(row[part]) == pytest.approx(share, abs=0.05), part
        sums = collections.Counter()
        for name, value in row.items():
            sums[name.split("_")[0]] += float(value) if "_" in name and value != "N/A" else 0
        assert {round(total) for total in sums.values()} == {0, 100}
    assert rows[0]["snoop_hitm"] == "N/A"
    text = memrep("-i", path, "-s", "dso", "-F", "+cache", "--filter=addr=0x1000").stdout
    assert " L1 " in text and " L2 " not in text


@pytest.mark.parametrize("timer", [False, True])
def test_a_breakdown_of_inferred_levels_says_so(tmp_path, timer):
    path = write_recording(tmp_path / "r.db", 1, 300, timer)
    for field in ("cache", "memory", "op"):
        text = memrep("-i", path, "-s", "dso", "-F", "+" + field).stdout
        assert ("Levels are inferred" in text) == (timer and field != "op")


def test_the_data_s_node_comes_from_a_file_s_memory_topology(tmp_path):
    data, block = writer.PerfData(), 1 << 27
    event = data.add_event(sample_type=writer.MEMORY_FIELDS | writer.PHYS_ADDR)
    data.topology([(0, 0, 0), (0, 1, 2)])
    data.memory(block, {0: [0, 1, 70, 100], 2: [2, 3, 69, 100]})
    nodes = {8: 0, 2 * block - 1: 0, 2 * block: 2, 4 * block: None, 69 * block: 2, 70 * block: 0,
             100 * block: None, 0: None}
    for address in nodes:
        data.sample(event, addr=8, phys_addr=address, weight=1, data_src=writer.RAM_LOAD, cpu=1)
    path = data.write(tmp_path / "perf.data")
    assert {(row["node"], row["data_node"], row["samples"])
            for row in report(path, "-s", "node,data_node")} == {
        ("2", "0", "3"), ("2", "2", "2"), ("2", "N/A", "3")}
    memrec("--import", path, "-o", tmp_path / "r.db")
    assert [node for node, in query(tmp_path / "r.db", "select data_node from samples")] == list(
        nodes.values())


def test_the_data_s_node_comes_from_sysfs_when_live(tmp_path):
    system = "sys/devices/system"
    machine = machines.ICE_LAKE.but(files={
        **machines.ICE_LAKE.files, f"{system}/memory/block_size_bytes": "10",
        f"{system}/node/node0/memory0/state": "online",
        f"{system}/node/node3/memory1/state": "online",
        f"{system}/node/node3/memory_side_cache/x": ""})
    outcome = machines.run_on(machine, tmp_path, "-p", script=[
        machines.sample(0x1CD, addr=addr, weights=(40,), data_src=writer.RAM_LOAD)
        for addr in (0x7000008, 0x7000018, 0x7000028)])
    assert query(outcome.db, "select data_node from samples") == [(0,), (3,), (None,)]
