"""Ticks that page faults took, and the sampled faults themselves."""
import platform
import statistics

import pytest

from harness import (MEMREC, memrec, meta, need_root, need_timer, ordinary_user, query, run,
                     scalar, workload)

pytestmark = pytest.mark.usefixtures("in_folder")
KERNEL_TICKS = """
    select faulted, count(*) from (
        select site_id, time_ns from raw_sample union all select site_id, time_ns from raw_tick)
    join raw_site x on x.id = site_id join raw_instruction i on i.id = instruction_id
    where i.mode = 1 and time_ns between ? and ? group by 1"""


def test_kernel_ticks_are_faulted_in_faults_and_not_in_system_calls():
    need_root("to sample the kernel")
    memrec("--source=timer", "-F", "10000", workload("first_touch.c"), "30")
    (first, last), = query("memrec.db",
                           "select min(time_ns), max(time_ns) from faults where sym = 'touch'")
    faults = dict(query("memrec.db", KERNEL_TICKS, first, last))
    calls = dict(query("memrec.db", KERNEL_TICKS, last + 10**6, 2**62))
    assert faults[1] > faults.get(0, 0)
    assert calls[0] > 10 * calls.get(1, 0)
    assert scalar("memrec.db", "select count(duration_ns) from faults") == 0


def test_only_restarted_instructions_are_faulted():
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64's resume flag")
    need_timer()
    memrec("--source=timer", "-U", "-F", "10000", workload("first_touch.c"), "30")
    assert scalar("memrec.db", "select avg(faulted) from samples where sym = 'touch'") > 0.5
    assert scalar("memrec.db", "select avg(faulted) from samples where sym is not 'touch'") < 0.2


def test_an_ordinary_user_gets_the_count_place_and_duration_of_faults():
    with ordinary_user(MEMREC, workload("first_touch.c")) as (folder, options):
        printed = run("./memrec", "--source=timer", "./first_touch", "10", **options).stdout
        path = folder / "memrec.db"
        rows = query(path,
                     "select period, duration_ns, data_region from faults where sym = 'touch'")
        assert sum(row[0] for row in rows) == pytest.approx(int(printed.split()[0]), rel=0.02)
        assert {row[2] for row in rows} == {"anon"}
        typical_ns = statistics.median(row[1] for row in rows if row[1])
        assert 0.02 < typical_ns * sum(row[0] for row in rows) / meta(path)["cpu_ns"] < 1
        assert query(path, "select event from events") == [("cpu-clock",)]
        assert scalar(path, "select count(*) from skipped where event is null") == 0


def test_some_faults_are_still_timed_after_a_major_fault():
    need_timer()
    printed = memrec("--source=timer", "-U", workload("first_touch.c"), "100", "file").stdout
    if printed.split()[2] == "0":
        pytest.skip("needs a file system that can drop a page")
    assert scalar("memrec.db", "select count(duration_ns) from faults where sym = 'touch'") >= 3


def test_a_fault_names_its_allocation():
    need_timer()
    memrec("--source=timer", "--heap", workload("first_touch.c"), "2")
    (site,), = query("memrec.db", "select distinct alloc_site from faults where sym = 'touch'")
    assert site.startswith("main first_touch.c:")
