"""memrep --advise, on programs with a known fix. `scripts/bench advice` times the fixes."""
import contextlib
import ctypes.util
import itertools
import os
import random
import re
import sqlite3

import perfdata_writer as writer
import pytest
from harness import memrec, memrep, need_program, need_timer, query, report, run, workload


def record(folder, source, *flags, command=()):
    need_timer()
    program = workload(f"advice/{source}", "-O2", *flags, "-lm",
                       compiler="g++" if source.endswith(".cpp") else "gcc")
    path = folder / f"{len(list(folder.iterdir()))}.db"
    memrec("--source=timer", "--no-probe", "--all-user", "--heap", "-o", path, *command, program)
    return path


def finding(path, fix):
    found = [row for row in report(path, "--advise")[:2] if row["fix"] == fix]
    assert found, memrep("-i", path, "--advise").stdout
    assert 0 < float(found[0]["gain_high"]) <= float(found[0]["gain_low"]) + 30
    return found[0]


def fixes(path):
    return {row["fix"] for row in report(path, "--advise")}


@pytest.mark.parametrize("source, fix, words", [
    ("split_particles.c", "split", r"Move history .* struct particle \{ float x;.* 24 bytes"),
    ("interchange_means.c", "interchange", r"Swap the inner loop \(interchange_means.c:\d+\)"),
    ("interchange_rotate.c", "interchange", r"in tiles of \d+ by \d+"),
    ("pad_slabs.c", "pad", r"Add 64 bytes to each"),
    ("prefetch_rows.c", "prefetch", r"\d+ rounds later"),
    ("compact_tasks.c", "compact", r"allocated at \S+:\d+"),
    ("reuse_frames.c", "reuse", r"GLIBC_TUNABLES=\S+ /"),
    pytest.param("pad_statistics.c", "pad", r"alignas\(64\)", marks=pytest.mark.alone),
    pytest.param("shard_counter.c", "shard", r"its own copy", marks=pytest.mark.alone),
])
def test_the_known_fix_is_advised_until_it_is_made(tmp_path, source, fix, words):
    if source.startswith(("pad_st", "shard")) and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    row = finding(record(tmp_path, source, "-g"), fix)
    assert re.search(words, row["advice"]) and row["srcline"].startswith(source)
    assert fix not in fixes(record(tmp_path, source, "-g", "-DFIXED"))


@pytest.mark.parametrize("source", ["healthy_small_list.c", "healthy_small_product.c",
                                    "healthy_bodies.c"])
def test_a_healthy_program_has_nothing_worth_changing(tmp_path, source):
    path = record(tmp_path, source, "-g")
    assert not fixes(path)
    assert "nothing worth changing" in memrep("-i", path, "--advise").stdout


def record_case(folder, case):
    need_timer()
    memrec("--source=timer", "--no-probe", "--all-user", "-o", folder / "case.db",
           workload("advice_cases.c", "-O2", "-g"), case)
    return folder / "case.db"


def test_a_tiled_product_is_neither_swapped_nor_split(tmp_path):
    assert not fixes(record_case(tmp_path, "tiles")) & {"interchange", "split"}


def test_a_look_up_in_a_called_function_is_prefetched_by_its_caller(tmp_path):
    row = finding(record_case(tmp_path, "calls"), "prefetch")
    assert row["sym"] == "weigh" and "the loop that calls this function" in row["advice"]


def test_a_transpose_whose_column_fits_in_l2_is_not_tiled(tmp_path):
    assert "interchange" not in fixes(record_case(tmp_path, "transpose"))


def test_the_command_that_only_times_a_recording_is_not_advised(tmp_path):
    path = record(tmp_path, "reuse_frames.c", "-g")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("insert or replace into meta values ('target', 'pid 12')")
    assert finding(path, "reuse")["advice"].endswith(" COMMAND")


def test_the_chains_of_a_hash_table_are_a_search(tmp_path):
    assert "open-addressing" in finding(record_case(tmp_path, "chains"), "compact")["advice"]


def test_unknown_time_is_not_called_healthy(tmp_path):
    path = record(tmp_path, "healthy_small_list.c", "-g")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update meta set value = value * 3 / 2 where key = 'cpu_ns'")
        db.execute("insert or replace into meta values ('kernel_sampled', 1)")
    assert "nothing worth changing" not in memrep("-i", path, "--advise").stdout


def test_the_advised_command_for_reuse_ends_the_faults(tmp_path):
    advice = finding(record(tmp_path, "reuse_frames.c", "-g"), "reuse")["advice"]
    setting = re.search(r"GLIBC_TUNABLES=\S+", advice)[0]
    assert "reuse" not in fixes(record(tmp_path, "reuse_frames.c", "-g", command=["env", setting]))


def test_jemalloc_gets_its_own_setting_which_ends_the_faults(tmp_path):
    library = ctypes.util.find_library("jemalloc") or pytest.skip("needs libjemalloc")
    flags = ("-g", "-Wl,--no-as-needed", f"-l:{library}")
    advice = finding(record(tmp_path, "reuse_frames.c", *flags), "reuse")["advice"]
    command = ["env", re.search(r"MALLOC_CONF=\S+", advice)[0]]
    assert "GLIBC_TUNABLES" not in advice
    assert "reuse" not in fixes(record(tmp_path, "reuse_frames.c", *flags, command=command))


def test_advice_on_a_standard_container_is_placed_in_the_program(tmp_path):
    path = record(tmp_path, "compact_map.cpp", "-g", "-fno-inline")
    places = [row["srcline"] for row in report(path, "--advise")]
    assert places and places[0].startswith("compact_map.cpp:")


def test_a_system_library_is_not_told_to_prefetch_in_its_loop(tmp_path):
    path = record(tmp_path, "prefetch_rows.c", "-g")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update raw_binary set path = '/usr/lib/librows.so' where name glob '*rows*'")
    assert "prefetch" not in fixes(path)


def test_java_is_advised_in_its_own_terms(tmp_path):
    path = record(tmp_path, "reuse_frames.c")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update raw_binary set name = 'libjvm.so' where name glob '*frames*'")
        db.execute("update raw_symbol set name = 'os::commit_memory' where name = 'main'")
    printed = memrep("-i", path, "--advise").stdout
    assert "reuse the JVM's memory" in printed and "JAVA_TOOL_OPTIONS" in printed


def test_a_list_in_walk_order_is_not_compacted_at_any_speed(tmp_path):
    path = record(tmp_path, "compact_tasks.c", "-g")

    def fixes_for(addresses):
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.executemany("update raw_sample set addr = ?, time_ns = 250000 * id where id = ?",
                           zip(addresses, ids))
        return fixes(path)

    ids = [row[0] for row in query(path, "select id from samples where sym = 'total_cost' "
                                         "order by id")]
    chance = random.Random(19)
    # Steps that leave any L2, at three speeds too far apart for most to be near the median.
    steps = (128 * chance.choice([200_001, 600_001, 1_800_001]) for _ in ids)
    walk = list(itertools.accumulate(steps, initial=1 << 40))
    assert "compact" not in fixes_for(walk)
    assert "compact" not in fixes_for(reversed(walk))
    assert "compact" in fixes_for(chance.sample(walk, len(walk)))
    for walks_a_tick in 0.35, 0.5, 0.7, 1.4:
        steps = (walks_a_tick * chance.uniform(0.92, 1.08) for _ in ids)
        walk = [(1 << 40) + 128 * int(done % 1 * 2**22) for done in itertools.accumulate(steps)]
        assert "compact" not in fixes_for(walk), walks_a_tick
    assert "compact" in fixes_for(chance.sample(walk, len(walk)))


@pytest.mark.parametrize("change, said, unsaid", [
    ("raw_instruction set user_srcline = 'a.f90:1'", "If it is allocatable", "malloc,"),
    ("raw_instruction set user_srcline = 'a.rs:1'", "With the default allocator", "malloc,"),
    ("raw_symbol set name = '_rjem_malloc' where name = 'main'", "Allocate it once", "GLIBC")])
def test_the_allocator_is_that_of_the_program(tmp_path, change, said, unsaid):
    path = record(tmp_path, "reuse_frames.c", "-g")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update " + change)
    printed = " ".join(memrep("-i", path, "--advise").stdout.split())
    assert said in printed and unsaid not in printed


def changed(path, change):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update " + change)
    return path


@pytest.mark.parametrize("change", [
    "raw_binary set name = 'libpython3.12.so.1.0' where name glob '*particles*'",
    "raw_type set name = 'struct runtime.mspan' where name = 'struct particle'",
    "raw_field set size = 0 where name = 'history.trail'"])
def test_structs_of_runtimes_and_open_ones_are_not_rewritten(tmp_path, change):
    path = changed(record(tmp_path, "split_particles.c", "-g"), change)
    assert "float vx" not in memrep("-i", path, "--advise").stdout


def test_a_program_called_node_is_not_javascript(tmp_path):
    path = changed(record(tmp_path, "compact_tasks.c"),
                   "raw_binary set name = 'node' where name glob '*tasks*'")
    assert "typed arrays" not in finding(path, "compact")["advice"]
    changed(path, "raw_symbol set name = 'v8::internal::Walk' where name = 'total_cost'")
    assert "typed arrays" in finding(path, "compact")["advice"]


def test_a_search_is_worded_for_a_b_tree_and_for_code_with_guards(tmp_path):
    path = changed(record_case(tmp_path, "chains"), "raw_type set name = 'struct btree::Node'")
    assert "Use a hash table" in finding(path, "compact")["advice"]
    changed(path, "raw_instruction set user_srcline = 'a.js:1'")
    assert "or, for a search" in finding(path, "compact")["advice"]


def test_a_long_stride_is_no_element_to_split(tmp_path):
    assert "split" not in fixes(record_case(tmp_path, "leaps"))


def test_huge_pages_are_advised_until_the_advised_command_is_used(tmp_path):
    with open("/sys/kernel/mm/transparent_hugepage/enabled") as mode:
        if "[madvise]" not in mode.read() or os.confstr("CS_GNU_LIBC_VERSION") < "glibc 2.35":
            pytest.skip("needs transparent huge pages on request, and glibc 2.35")
    advice = finding(record(tmp_path, "huge_pages_automaton.c", "-g"), "huge-pages")["advice"]
    setting = re.search(r"GLIBC_TUNABLES=\S+", advice)[0]
    assert "huge-pages" not in fixes(record(tmp_path, "huge_pages_automaton.c", "-g",
                                            command=["env", setting]))


def test_a_split_is_in_every_output_and_its_declaration_compiles(tmp_path):
    path = record(tmp_path, "split_particles.c", "-g")
    rows = report(path, "--advise")
    assert list(rows[0]) == ["rank", "cause", "fix", "sym", "srcline", "data", "wait_percent",
                             "gain_low", "gain_high", "evidence", "advice"]
    assert [row["fix"] for row in report(path, "--sql", "select fix from findings")] == [
        row["fix"] for row in rows]
    assert "split struct particle" in memrep("-i", path, "--overview").stdout
    declaration = re.search(r"struct particle \{.*", finding(path, "split")["advice"])[0]
    run(need_program("gcc"), "-fsyntax-only", "-xc", "-",
        input=f'{declaration}\n_Static_assert(sizeof(struct particle) == 24, "");')


def test_without_dwarf_a_split_has_its_sizes(tmp_path):
    row = finding(record(tmp_path, "split_particles.c"), "split")
    assert "24 of each element's 192 bytes" in row["evidence"] and row["srcline"] == "N/A"


def test_an_import_gets_its_remote_memory_placed_and_no_gain(tmp_path):
    remote_ram = 0x02 | (0x02 | 0x100) << 5  # A load that hit RAM one hop away.
    file, chance = writer.PerfData(), random.Random(15)
    event = file.add_event()
    file.comm("solver")
    file.mmap(0x400000, 0x1000, "/opt/solver")
    for at in range(400):
        file.sample(event, 0x400100, (1 << 40) + chance.randrange(1 << 24) * 64, weight=600,
                    data_src=remote_ram, time=1000 * (at + 1))
    file.write(tmp_path / "perf.data")
    row, = report(tmp_path / "perf.data", "--advise")
    assert (row["fix"], row["gain_low"], row["gain_high"]) == ("place", "N/A", "N/A")
    assert "numactl" in row["advice"]
