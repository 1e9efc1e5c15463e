"""memrep --pprof, as the real pprof reads it."""
import gzip
import os
import re
import subprocess

import pytest

import perfdata_writer
from harness import (MEMREP, memrec, memrep, need_program, need_timer, query, report, run, scalar,
                     workload)
from report_inputs import edit, write_recording


def pprof(profile, *options):
    return run(need_program("go"), "tool", "pprof", "-symbolize=none", *options, profile,
               env=dict(os.environ, GOTOOLCHAIN="local")).stdout


def write_profile(recording, *options):
    path = recording.with_suffix(".pb.gz")
    memrep("-i", recording, "--pprof", path, *options)
    return path


def top(profile, value, *options):
    """{name: (flat, cumulative)}"""
    text = pprof(profile, "-top", "-nodefraction=0", f"-sample_index={value}", "-unit=ns", *options)
    return {name: (int(flat), int(whole)) for flat, whole, name in
            re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.M)}


def flat(profile, value, *options):
    return {name: own for name, (own, _) in top(profile, value, *options).items() if own}


@pytest.fixture
def recording(in_folder):
    return write_recording(in_folder / "memrec.db", 1, 2000)


@pytest.mark.parametrize("options, where", [((), "1"), (("--pid=10",), "pid = 10")])
def test_totals_equal_sql(recording, options, where):
    profile = write_profile(recording, *options)
    for value, total in [("samples", "count(*)"), ("cost", "sum(cost)")]:
        assert flat(profile, value, "-noinlines") == dict(query(recording, f"""
            select ifnull(sym, '[unknown in ' || ifnull(dso, 'no binary') || ']'), {total}
            from samples where {where} group by 1"""))


@pytest.mark.parametrize("label, column, value", [
    ("data_range", "data_range", "pool"), ("data_sym", "data_sym", "counters"),
    ("mem", "mem", "RAM hit"), ("tid", "tid", 11), ("event", "event", "loads")])
def test_labels_choose_samples(recording, label, column, value):
    chosen = flat(write_profile(recording), "cost", f"-tagfocus={label}=^{value}$")
    expected = scalar(recording, f"select sum(cost) from samples where {column} = ?", value)
    assert sum(chosen.values()) == expected > 0


def test_stacks_have_inlined_frames_and_lines(recording):
    edit(recording, """
        update raw_symbol set name = iif(id = 1, 'solve', 'main');
        update raw_instruction set symbol_id = 1, srcfile = '/usr/include/vector.h',
            srcline = 'vector.h:90', inlined = 'at', user_inlined = 'step',
            user_srcline = 'a.c:5', outer_srcline = 'a.c:12';
        insert into raw_instruction (id, binary_id, offset, mode, symbol_id, srcfile, srcline)
            values (900, 1, 7, 2, 2, '/src/a.c', 'a.c:30');
        insert into raw_frame values (1, null, 900);
        update raw_sample set frame_id = 1;""")
    assert top(write_profile(recording), "samples", "-lines") == {
        "at /usr/include/vector.h:90 (inline)": (2000, 2000), "step /src/a.c:5 (inline)": (0, 2000),
        "solve /src/a.c:12": (0, 2000), "main /src/a.c:30": (0, 2000)}


def test_waiting_is_memreps(tmp_path):
    need_timer()
    recording = tmp_path / "live.db"
    memrec("--source=timer", "-g", "-o", recording, workload("counters.c"), "packed", "atomic",
           "threads")
    profile = write_profile(recording)
    kinds = {row["kind"]: int(row["ns"]) for row in report(recording, "--waiting")}
    assert sum(flat(profile, "waiting").values()) == pytest.approx(
        kinds["memory"] + kinds["contention"], rel=1e-5, abs=2)
    assert sum(flat(profile, "cost").values()) == scalar(recording, "select sum(cost) from samples")


def test_an_import_without_ticks_has_no_waiting(tmp_path):
    data = perfdata_writer.PerfData()
    data.sample(data.add_event(), ip=0x10, weight=25, data_src=perfdata_writer.RAM_LOAD)
    raw = pprof(write_profile(data.write(tmp_path / "perf.data")), "-raw")
    assert "samples/count cost/cycles[dflt]\n" in raw and re.search(r"^ +1 +25: ", raw, re.M)


def test_a_damaged_recording_gives_a_readable_profile(recording):
    edit(recording, """update raw_symbol set name = cast(x'61ff1b0a' as text);
        delete from raw_instruction where id = 2; delete from raw_binary where id = 1""")
    assert r"a\xff\x1b\x0a" in top(write_profile(recording), "samples")


def test_it_replaces_only_an_older_profile(recording, in_folder):
    profile = write_profile(recording)
    before = profile.read_bytes()
    assert write_profile(recording).read_bytes() == before
    assert profile.stat().st_mode & 0o777 == 0o600
    assert subprocess.run([MEMREP, "--pprof", "-"], capture_output=True).stdout == before
    (in_folder / "other.gz").write_bytes(gzip.compress(b"mine"))
    memrep("--html", "page.html")
    for target, words in [("memrec.db", "is a recording"), ("other.gz", "no profile from memrep"),
                          ("page.html", "no profile from memrep"), (".", "not a plain file")]:
        assert words in memrep("--pprof", target, status=1).stderr
    assert "no page from memrep" in memrep("--html", profile, status=1).stderr
