"""What a recording says of the machine's caches, and of the target's CPU time."""
import mmap
import os
import platform
import sqlite3

import pytest

from harness import (MEMREC, memrec, memrep, meta, need_program, need_root, need_timer,
                     ordinary_user, run, start_memrec, wait_until, workload)
from machines import power, run_on

pytestmark = pytest.mark.usefixtures("in_folder")
CPU = "sys/devices/system/cpu/cpu"
SIZES = ("l1_cache_bytes", "l2_cache_bytes", "l3_cache_bytes")


def caches(cpu, *sizes):
    kinds = ((1, "Data"), (1, "Instruction"), (2, "Unified"), (3, "Unified"))
    return {f"{CPU}{cpu}/cache/index{index}/{name}": value
            for index, (kind, size) in enumerate(zip(kinds, sizes))
            for name, value in zip(("level", "type", "size"), (*kind, size))}


def facts_of(files, folder):
    machine = power("POWER9", "0-49", 0).but(files=files)
    return meta(run_on(machine, folder, "--source=timer").db)


def test_sizes_are_those_of_the_largest_core(tmp_path):
    cpu = max(os.sched_getaffinity(0) & {0, 1, 2, 3}, default=0)
    files = {f"{CPU}{other}/cpu_capacity": 400 for other in range(4)}
    for other in range(4):
        files.update(caches(other, "32K", "32K", "2048K"))
    facts = facts_of({
        **files, **caches(cpu, "64K", "128K", "1280K"), f"{CPU}{cpu}/cpu_capacity": 1024,
        "sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
        "sys/kernel/mm/transparent_hugepage/hpage_pmd_size": 2 << 20}, tmp_path)
    assert [facts[key] for key in SIZES] == [64 << 10, 1280 << 10, None]
    assert (facts["huge_pages"], facts["huge_page_bytes"]) == ("madvise", 2 << 20)


def test_what_the_machine_does_not_say_is_null(tmp_path):
    facts = facts_of({}, tmp_path)
    assert {facts[key] for key in (*SIZES, "huge_pages", "huge_page_bytes", "l1_hit_cycles")} == {
        None}


def test_an_import_has_the_sizes_of_a_live_recording():
    need_timer()
    run(need_program("perf"), "record", "-o", "perf.data", "-e", "cpu-clock:u", "true")
    memrec("--import", "perf.data", "-o", "import.db")
    memrec("true")
    live, imported = meta("memrec.db"), meta("import.db")
    assert [imported.get(key) for key in SIZES] == [live[key] for key in SIZES]
    assert live["page_bytes"] == mmap.PAGESIZE
    assert live["libc_version"] == platform.libc_ver()[1]


def test_each_level_costs_more_than_the_one_before():
    need_timer()
    memrec("sleep", "0.5")
    facts = meta("memrec.db")
    if not facts["l2_hit_cycles"]:
        pytest.skip("needs the caches' sizes in sysfs")
    assert facts["l1_hit_cycles"] < facts["l2_hit_cycles"] < (facts["l3_hit_cycles"] or 1e9)
    assert max(facts["l2_random_cycles"], facts["l2_stream_cycles"]) < facts["l2_hit_cycles"]
    assert facts["atomic_cycles"] > 1 / facts["issue_width"]


def test_cpu_time_includes_the_kernel_for_an_ordinary_user_and_adds_up():
    with ordinary_user(MEMREC, workload("first_touch.c")) as (folder, options):
        printed = run("./memrec", "--source=timer", "./first_touch", "30", **options).stdout
        facts = meta(folder / "memrec.db")
        assert facts["kernel_sampled"] == 0
        # The events' clock also runs during interrupts, and while a host has the CPU.
        assert 0.9 < facts["cpu_ns"] / int(printed.split()[1]) < 2
        memrec("--source=timer", "-o", "other.db", "true")
        total = memrep("-i", folder / "memrec.db", "-i", "other.db", "--sql",
                       "select value from meta where key = 'cpu_ns'").stdout
        assert str(facts["cpu_ns"] + meta("other.db")["cpu_ns"]) in total.replace(",", "")


@pytest.mark.alone
def test_whole_cpus_have_no_cpu_time():
    need_root("to sample whole CPUs")
    memrec("--source=timer", "-a", "true")
    assert (meta("memrec.db")["cpu_ns"], meta("memrec.db")["kernel_sampled"]) == (None, 1)


def test_a_recording_in_progress_has_cpu_time():
    def has_time():
        try:
            return (meta("memrec.db").get("cpu_ns") or 0) > 1e8
        except sqlite3.Error:
            return False

    need_timer()
    with start_memrec("sh", "-c", "while :; do :; done") as recorder:
        try:
            wait_until(has_time)
            assert not meta("memrec.db")["complete"]
        finally:
            recorder.terminate()
