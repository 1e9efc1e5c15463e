"""The product on the kernel's POWER10 driver, against what module/mark_samples.c invented."""
import collections
import json
import re

import pytest
from harness import ROOT, meta, query, scalar
from results import check_ptrace_source, check_timer_recording, output, recording, table

LARX_STCX = 7


def invented(n, op):
    """The columns of the sample with serial number n."""
    mantissa = 0 if n % 17 == 0 else 1 + n * 37 % 255
    kind = LARX_STCX if n % 11 == 0 else 2 if op == "store" else 1
    finish, dispatch = 1 + n * 101 % 2047, n % 5 * 511
    return {
        "addr": None if n % 13 == 0 or n % 19 == 0 else 0x7000000000 + n * 24,
        "weight": mantissa * 4 ** (n % 3) or None,
        "ins_lat": finish,
        "p_stage_cyc": dispatch,
        "op": op,
        "locked": "Yes" if kind == LARX_STCX else "No",
        "comm": "dd",
        "sier": (1 << 25 | 1 << 22 | (n % 13 != 0) << 21 | kind << 15 | n % 8 << 1 |
                 n // 8 % 8 << 53),
        "sier2": finish << 26 | dispatch << 50,
        "sier_type": kind,
        "sier_source": n % 8,
        "sier_subsource": n // 8 % 8,
        "sier_sdar_valid": n % 13 != 0,
        "sier_siar_valid": 1,
        "mmcra_mantissa": mantissa,
        "mmcra_exponent": n % 3,
        "mmcra_eligibility": 7 if op == "store" else 5,
        "sier2_finish_cyc": finish,
        "sier2_dispatch_cyc": dispatch,
    }


def serials(db):
    return [n for n, in query(db, "select sier3 from registers")]


@pytest.mark.parametrize("name, events", [
    ("load", {"cpu/mem-loads/"}), ("store", {"cpu/mem-stores/"}),
    ("both", {"cpu/mem-loads/", "cpu/mem-stores/"})])
def test_every_value_is_the_injected_one(name, events):
    db = recording(name)
    rows = query(db, f"select sier3, event, {', '.join(invented(1, 'load'))} from samples"
                     " join registers on sample_id = id join power_samples using (sample_id)")
    assert len(rows) == scalar(db, "select count(*) from samples") >= 50
    assert {event for _, event, *_ in rows} == events
    for n, event, *values in rows:
        expected = invented(n, "store" if "stores" in event else "load")
        assert dict(zip(expected, values)) == expected, n
    assert len(set(serials(db))) == len(rows)
    assert (meta(db)["source"], meta(db)["lost_samples"]) == ("power", 0)


def test_levels_and_names():
    db = recording("load")
    assert query(db, "select distinct sier_source, mem from samples join power_samples"
                     " on sample_id = id where sier_source <= 3 order by 1") == [
        (0, None), (1, "L1 hit"), (2, "L2 hit"), (3, "L3 hit")]
    assert {dso for dso, in query(db, "select dso from samples")} <= {
        "dd", "libc.so.6", "ld64.so.2", "[vdso]"}


def test_all_59_registers():
    db = recording("both")
    listed = output("registers").split()[2:]
    assert len(listed) == 59
    assert [name for _, name, *_ in query(db, "pragma table_info(registers)")][1:] == listed
    assert scalar(db, "select avg(siar = ip and dar = sier and dsisr = mmcra and"
                      " sdar = coalesce(addr, sdar)) from samples"
                      " join registers on sample_id = id") == 1


def test_loads_and_stores_are_scaled_for_taking_turns():
    shares = query(recording("both"), "select avg(period / accesses) from samples group by event")
    assert sum(share for share, in shares) == pytest.approx(1, abs=0.2)


def test_the_latency_report():
    assert re.search(r"Local Weight +Finish Cyc +Dispatch Cyc", output("report"))
    columns = ("weight", "ins_lat", "p_stage_cyc")
    expected = collections.Counter(
        tuple(str(invented(n, "load")[column]).replace("None", "N/A") for column in columns)
        for n in serials(recording("load")))
    assert {tuple(row[f"local_{column}"] for column in columns): int(row["samples"])
            for row in table("csv")} == expected


def test_registers_and_their_fields_are_sort_keys():
    assert {(int(row["sier_type"], 0), int(row["reg:sier3"], 0)) for row in table("keys")} == {
        (invented(n, "load")["sier_type"], n) for n in serials(recording("load"))}


def test_check_and_dry_run():
    assert re.search(r"Source to be used +power", output("check"))
    assert re.findall(r"(?m)^(.+): .*\n +type .*\n +config +(\S+)", output("dry-run")) == [
        ("dummy", "0x9"), ("cpu/mem-loads/", "0x35340401e0"), ("cpu/mem-stores/", "0x353c0401e0"),
        ("clock ticks", "0x0"), ("fault starts", "0x2")]


def test_an_event_without_samples_is_reported():
    assert "cpu/mem-loads/ opened, but gave no samples" in output("silent", "err")


def test_timer():
    check_timer_recording("ppc64le", "nip")
    assert not query(recording("timer"), "select * from sqlite_master where name = 'power_samples'")


def test_every_built_in_name_opens():
    """--dry-run opens each event once."""
    events = json.loads((ROOT / "record/sources/events/power10.json").read_text())
    named = output("names").partition("clock ticks:")[0]
    assert re.findall(r"config +(\S+)", named)[1:] == [e["EventCode"] for e in events]


def test_unmarked_events_keep_their_samples():
    db = recording("unmarked")
    assert scalar(db, "select count(*) from samples where event = 'cycles'") > 20
    assert query(db, "select distinct addr, weight, data_src from samples") == [(None, None, None)]
    assert scalar(db, "select scale from events where event = 'PM_L2_LD_MISS'") >= 2
    assert meta(db)["cpu_mhz_method"] == "cycles over time"


def test_tarball_needs_nothing_else():
    assert "source power" in output("bare", "err")
    assert table("bare-report")[0]["dso"] == "busybox"


def test_heap_library_loads():
    assert "4000+0 records out" in output("heap", "err")
    assert "ERROR" not in output("heap", "err")


def test_ptrace():
    check_ptrace_source()
