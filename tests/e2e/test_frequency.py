"""The CPUs' frequency, weights in nanoseconds, and the estimate of the recorder's overhead."""
import os
import random
import re
import signal
import struct

import machines as m
import perfdata_writer as w
import pytest
from harness import (committed_samples, memrec, memrep, meta, need_timer, query, report, scalar,
                     start_memrec, wait_until, workload)
from machines import run_on
from tracing_writer import CPU_FREQUENCY, add_tracepoint, hit, tracing_data

MSR = {"type": 12, "format/event": "config:0-63", "events/tsc": "event=0x00",
       "events/aperf": "event=0x01", "events/mperf": "event=0x02"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    need_timer()
    db = tmp_path_factory.mktemp("frequency") / "memrec.db"
    memrec("--source=timer", "-o", db, "-e", "faults", workload("access_patterns.c"), 200,
           "chase:8192")
    return db


def test_every_cpu_has_a_row_before_the_first_sample(recorded):
    assert query(recorded, "select cpu from cpus") == query(
        recorded, "select distinct cpu from cpu_frequency where mhz between 100 and 10000"
                  " and time_ns <= (select min(time_ns) from samples) order by 1")


def test_headers(recorded):
    facts = meta(recorded)
    assert 100 < facts["cpu_mhz"] < 10000
    for view in ("--stdio", "--overview"):
        shown = memrep("-i", recorded, view).stdout
        assert f"{facts['cpu_mhz']:.0f} MHz on average ({facts['cpu_mhz_method']})" in shown
        least, most = re.findall(r"Recorder overhead: (\d+) to (\d+)% \(estimated\)", shown)[0]
        assert int(least) <= facts["overhead_percent"] <= int(most)


def test_the_overhead_follows_from_its_parts(recorded):
    facts = meta(recorded)
    ticks, ns = query(recorded, "select sum(samples), sum(cost) from (select samples, cost from"
                      " skipped where reason not in ('throttled', 'late')"
                      " union all select 1, cost from samples where event = 'cpu-clock')")[0]
    faults = scalar(recorded, "select count(*) from samples where event = 'faults'")
    cost = (ticks * facts["overhead_interrupt_ns"] + faults * facts["overhead_record_ns"]
            + (facts.get("probe_ns") or 0))
    assert facts["overhead_interrupts"] == ticks and facts["overhead_interrupt_ns"] > 200
    assert facts["overhead_percent"] == pytest.approx(100 * cost / (ns - cost), abs=0.02)


def test_the_probes_weights_go_back_to_its_nanoseconds(recorded):
    mean = scalar(recorded, "select sum(accesses * weight) / sum(accesses) / (select scale from"
                            " events where source = 'timer') from samples where sym = 'chase'")
    if mean is None:
        pytest.skip("needs the latency probe")
    row, = report(recorded, "--units=ns", "-F", "mean", "-S", "chase", "-e", "cpu-clock")
    assert float(row["weight_mean"]) == pytest.approx(mean, abs=0.02)


@pytest.mark.parametrize("machine, mhz, method", [
    (m.SKYLAKE.but(generic_events=1, count_0_0=1_550_000), 3100, "cycles over time"),
    (m.SKYLAKE.but(pmus={**m.SKYLAKE.pmus, "msr": MSR}, count_12_0=1_000_000, count_12_1=600_000,
                   count_12_2=400_000), 3000, "APERF/MPERF"),
])
def test_counters(machine, mhz, method, tmp_path):
    facts = meta(run_on(machine, tmp_path).db)
    assert (facts["cpu_mhz"], facts["cpu_mhz_method"]) == (mhz, method)
    assert meta(run_on(machine.but(privileged=0), tmp_path).db)["cpu_mhz_method"] == (
        "calibrated loop")


def test_sysfs_gives_kilohertz(tmp_path):
    files = {f"sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_cur_freq": khz
             for cpu, khz in enumerate([2_000_000, 800_500, "<unknown>"])}
    db = run_on(m.SKYLAKE.but(cpus=3, files=files), tmp_path,
                script=[m.sample(0x1cd, cpu=0, weights=(100,), data_src=w.L1_LOAD)]).db
    assert query(db, "select cpu, mhz from cpu_frequency") == [
        (0, 2000), (1, 800.5), (2, meta(db)["cpu_mhz"])]
    assert report(db, "--units", "NS", "--sort=local_weight")[0]["local_weight"] == "50.00"


def test_multiplexing_is_measured_with_a_delay_too(tmp_path):
    db = run_on(m.SKYLAKE.but(running_percent=50), tmp_path, "-D", "0-100000").db
    assert query(db, "select distinct scale from events") == [(2,)]


def test_a_killed_recording_has_its_frequency_and_overhead(in_folder):
    need_timer()
    with start_memrec(workload("access_patterns.c"), 60000, "cached") as process:
        try:
            wait_until(lambda: committed_samples("memrec.db") > 0
                       and meta("memrec.db").get("overhead_percent"))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert re.search(r"MHz on average.*\n.*Recorder overhead: \d", memrep().stdout)


@pytest.fixture
def changing(in_folder):
    """A file whose CPUs change frequency. Gives each sample's nanoseconds, or None, and period."""
    generator, data = random.Random(7), w.PerfData()
    loads, changes = data.add_event(), add_tracepoint(data, "power:cpu_frequency", 9)
    data.features[1] = tracing_data({"power": [CPU_FREQUENCY]})
    mhz, expected = {}, []
    for _ in range(600):
        cpu = generator.randrange(4)
        if generator.random() < 0.1:
            mhz[cpu] = generator.choice([800, 2000, 2500, 4000])
            hit(data, changes, struct.pack("<II", mhz[cpu] * 1000, cpu), cpu=(cpu + 1) % 4)
        else:
            weight, period = generator.randrange(1, 900), generator.randrange(1, 50)
            data.sample(loads, cpu=cpu, weight=weight, period=period, data_src=w.L1_LOAD)
            expected.append((weight * 1000 / mhz[cpu] if cpu in mhz else None, period))
    memrec("--import", data.write("perf.data"))
    return expected


def test_each_weight_is_converted_at_its_cpus_frequency_then(changing):
    for path in ("memrec.db", "perf.data"):
        rows = report(path, "--units=ns", "-D", "-e", "cpu/*")
        assert [row["weight"] for row in rows] == [
            "N/A" if ns is None else f"{ns:.2f}" for ns, _ in changing]
    known = [(ns, period) for ns, period in changing if ns]
    row, = report("perf.data", "--units=ns", "-F", "mean,max", "-e", "cpu/*")
    assert float(row["weight_mean"]) == pytest.approx(
        sum(ns * period for ns, period in known) / sum(period for _, period in known), abs=0.01)
    assert float(row["weight_max"]) == max(known)[0]
    row, = report("memrec.db", "--units=ns", "-F", "samples", "--min-weight", 300)
    assert int(row["samples"]) == sum(ns >= 299.5 for ns, _ in known)
    assert "800 to 4000 MHz" in memrep().stdout
    assert re.search(r"Mean ns", memrep("--units=ns", "--overview").stdout)


def test_units_are_refused_without_a_frequency(in_folder):
    data = w.PerfData()
    data.sample(data.add_event(), weight=70, data_src=w.L1_LOAD)
    path = data.write("perf.data")
    refused = memrep("-i", path, "--units=ns", "--sort=sym", status=1)
    assert "--cpu-mhz" in refused.stderr and not refused.stdout
    assert report(path, "--units=ns", "--cpu-mhz=3500", "--sort=weight")[0]["weight"] == "20.00"
    assert "add --units ns" in memrep("-i", path, "--cpu-mhz=3500", status=2).stderr
    assert "megahertz" in memrep("-i", path, "--cpu-mhz=3.5", status=2).stderr
    assert "--sql" in memrep("-i", path, "--units=ns", "--sql=select 1", status=2).stderr


def test_a_count_of_samples_without_weights_is_not_called_cycles(in_folder):
    data = w.PerfData()
    data.sample(data.add_event(sample_type=w.IP | w.TID | w.TIME))
    text = memrep("-i", data.write("perf.data"), "--units=ns", "--cpu-mhz=3500", "-s", "sym").stdout
    assert "# Total weight : 1\n" in text
