"""CPUs that come online during a recording, on the fake kernel."""
import machines as m
import pytest
from harness import query
from machines import line, run_on, sample
from perfdata_writer import L1_LOAD
from spe_writer import operation

LOADS, E_CORE_LOADS, IBS, CPU_CLOCK = 0x1cd, 0x5d0, 1 << 19, 0


def load(config, cpu, addr):
    return sample(config, cpu=cpu, addr=addr, weights=(40,), data_src=L1_LOAD)


def stored(outcome):
    return query(outcome.db, "select cpu, addr from samples order by time_ns")


@pytest.mark.parametrize("options", ["", "-a"])
@pytest.mark.parametrize("machine, config", [
    (m.SAPPHIRE_RAPIDS, LOADS), (m.ZEN3, IBS), (m.ZEN3.but(release="6.1.0"), IBS),
    (m.POWER10, 0x340401e0)])
def test_a_new_cpu_and_one_that_returns_are_sampled_once(machine, config, options, tmp_path):
    outcome = run_on(machine.but(cpus=2), tmp_path, *options.split(), script=[
        load(config, 1, 8), "online 0-2,5", load(config, 2, 16), load(config, 5, 24),
        "online 0,2", "online 0-2,5", load(config, 1, 32), load(config, 5, 40)])
    assert stored(outcome) == [(1, 8), (2, 16), (5, 24), (1, 32), (5, 40)]
    assert query(outcome.db, "select * from raw_cpu where cpu > 1") == [
        (cpu, None, None, None) for cpu in (2, 5)]
    sampling = [e["cpu"] for e in outcome.opened() if e["config"] & 0xffffffff == config]
    assert sampling in ([], [0, 1, 2, 5])


def test_a_new_core_gets_the_events_of_its_kind(tmp_path):
    outcome = run_on(m.ALDER_LAKE.but(cpus=3), tmp_path,
                     script=["online 0-3", load(E_CORE_LOADS, 3, 8)])
    assert stored(outcome) == [(3, 8)]
    assert outcome.on_cpu(3, "type", "config") == [(10, 0x5d0), (10, 0x6d0)]


def test_a_new_cpu_gets_an_aux_area(tmp_path):
    outcome = run_on(m.NEOVERSE_N1.but(cpus=3), tmp_path, script=[
        "online 0-3", line("switch", 3),
        f"{line('aux', 3, 0)} {operation(addr=8, ticks=100).hex()}"])
    assert stored(outcome) == [(3, 8)]


@pytest.mark.parametrize("options", ["-F 1000", "-a -F 1000"])
def test_the_timer_ticks_on_a_new_cpu(options, tmp_path):
    outcome = run_on(m.NO_PMU.but(cpus=1), tmp_path, "--no-probe", *options.split(),
                     script=["online 0-1", *[sample(CPU_CLOCK, cpu=1)] * 3])
    assert query(outcome.db, "select sum(samples) from skipped") == [(3,)]


@pytest.mark.parametrize("options", ["-C 0", "--delay 600000"])
def test_a_new_cpu_is_not_sampled_if_it_is_not_wanted(options, tmp_path):
    outcome = run_on(m.SKYLAKE.but(cpus=1), tmp_path, *options.split(),
                     script=["online 0-1", load(LOADS, 1, 8)])
    assert stored(outcome) == []


def test_a_cpu_that_cannot_be_sampled_costs_only_its_own_samples(tmp_path):
    outcome = run_on(m.SKYLAKE.but(cpus=1, lockable_bytes=65536), tmp_path,
                     script=["online 0,9", load(LOADS, 0, 8)])
    assert stored(outcome) == [(0, 8)]
    assert "CPU 9 came online, and is not sampled: not enough lockable memory" in outcome.stderr
