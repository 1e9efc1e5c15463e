"""The clock ticks that a hardware recording takes beside its samples, on the fake kernel."""
import json
import platform

import elf_facts
import machines as m
import pytest
from harness import memrep, meta, query, run
from machines import line, run_on, sample
from perfdata_writer import L1_LOAD
from spe_writer import operation

CPU_CLOCK, LOADS, PERIOD = 0, 0x1cd, 10**9 // 499
TICKS = ("select x.skipped, t.addr, t.period, t.cpu from raw_tick t"
         " join raw_site x on x.id = t.site_id order by t.id")


def load(config):
    return sample(config, weights=(40,), data_src=L1_LOAD)


def clocks(outcome):
    opened = map(json.loads, (outcome.root / "fake/opened").read_text().splitlines())
    return [e for e in opened if (e["type"], e["config"]) == (1, CPU_CLOCK) and e["read_format"]]


def what_users_see(outcome):
    tables = [query(outcome.db, f"select {columns} from {view}") for columns, view in [
        ("*", "events"), ("*", "skipped"), ("event, ip, addr, cost", "samples")]]
    facts = [meta(outcome.db)[key] for key in ("source", "lost_samples", "duration_ns")]
    return tables, facts, memrep("-i", outcome.db, "--format=csv").stdout


@pytest.mark.parametrize("machine, access", [
    (m.SAPPHIRE_RAPIDS, load(LOADS)), (m.SKYLAKE.but(lockdown=1), load(LOADS)),
    (m.ZEN3, load(1 << 19)), (m.ZEN3.but(release="6.1.0"), load(1 << 19)),
    (m.POWER10, load(0x340401e0)), (m.NEOVERSE_N1, f"aux 0 0 {operation(ticks=100).hex()}")],
    ids=["pebs", "lockdown", "ibs", "ibs-on-cpus", "power", "spe"])
def test_ticks_are_kept_apart_from_the_samples(machine, access, tmp_path):
    tick = sample(CPU_CLOCK, cpu=1)
    script = [line("switch", 0), access]
    plain = run_on(machine, tmp_path, script=script)
    ticked = run_on(machine, tmp_path, script=[*script, tick, tick])
    assert query(ticked.db, TICKS) == [("unreadable code", None, PERIOD, 1)] * 2
    assert what_users_see(ticked) == what_users_see(plain)
    assert query(ticked.db, "select count(*) from samples") == [(1,)]


def test_a_tick_after_a_load_is_placed_at_it_with_its_address(tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("the fake machine runs this one's x86 code")
    source = tmp_path / "load.c"
    source.write_text("long get(long *p) { return *p; } int main(void) { return 0; }")
    binary = tmp_path / "load"
    run("gcc", "-O1", "-no-pie", "-fcf-protection=none", "-o", binary, source)
    start, rdi, load_bytes = elf_facts.address_of(binary, "get"), 5, 3
    base = elf_facts.segments(binary)[0].address
    outcome = run_on(m.SKYLAKE, tmp_path, "-t", "store", "-g", script=[
        f"{line('map', base, 0x2000, 5)} {binary}",
        sample(CPU_CLOCK, ip=start + load_bytes, addr=0x7000 - rdi)])
    assert query(outcome.db, TICKS) == [("filtered", 0x7000, PERIOD, 0)]
    assert query(outcome.db, "select offset, access_size from raw_instruction") == [
        (start - base, 8)]
    assert query(outcome.db, "select count(*) from samples") == [(0,)]


@pytest.mark.parametrize("options, ticks", [
    ("", 2), ("-a", 2), ("-U", 1), ("-C 1", 0), ("--delay 600000", 0), ("-e cpu/mem-loads/P", 2),
    ("-e page-faults", 0)])
def test_ticks_are_taken_where_and_when_samples_are(options, ticks, tmp_path):
    outcome = run_on(m.SKYLAKE, tmp_path, *options.split(), script=[
        sample(CPU_CLOCK), sample(CPU_CLOCK, mode=m.KERNEL, ip=2**64 - 4096)])
    assert len(query(outcome.db, TICKS)) == ticks


def test_recordings_with_ticks_can_be_merged(tmp_path):
    runs = [run_on(m.SKYLAKE, tmp_path, script=[load(LOADS), sample(CPU_CLOCK)]) for _ in range(2)]
    counts = memrep("-i", runs[0].db, "-i", runs[1].db, "--format=csv", "--sql",
                    "select count(*), (select count(*) from samples) from raw_tick t"
                    " join raw_site x on x.id = t.site_id")
    assert counts.stdout.split()[-1] == "2,2"


def test_many_cpus_tick_more_slowly(tmp_path):
    outcome = run_on(m.SKYLAKE.but(cpus=100), tmp_path, "-a")
    assert [event["sample_period"] for event in clocks(outcome)] == [10**9 // 250] * 100


def test_lost_ticks_are_not_lost_samples(tmp_path):
    outcome = run_on(m.SKYLAKE, tmp_path, script=[load(LOADS), line("discard", 0, CPU_CLOCK, 7)])
    assert meta(outcome.db)["lost_samples"] == 0
    assert query(outcome.db, "select * from skipped") == []


@pytest.mark.parametrize("cpus_with_clock", [0, 2])
def test_a_clock_that_is_refused_costs_no_sample(cpus_with_clock, tmp_path):
    outcome = run_on(m.SKYLAKE.but(cpus_with_clock=cpus_with_clock), tmp_path, script=[load(LOADS)])
    assert "taking no clock ticks" in outcome.stderr
    assert query(outcome.db, "select count(*) from samples") == [(1,)]
