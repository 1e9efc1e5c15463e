"""memrep --html without a browser: how the file is written, its size, and the heat map's cells."""
import bisect
import collections
import re
import resource
import signal

import pytest

import perfdata_writer
from crowded import write_crowded
from harness import memrep, query
from html_page import COST, SAMPLES, add_up, data_of, write_page
from report_inputs import edit, write_recording


@pytest.fixture
def recording(in_folder):
    return write_recording(in_folder / "memrec.db", 1, 2000)


def test_the_file_is_private_and_alone(recording, in_folder):
    page = in_folder / "out.html"
    page.write_text("")
    result = memrep("--html", page)
    assert result.stdout == "" and "wrote" in result.stderr
    assert page.stat().st_mode & 0o777 == 0o600
    assert set(in_folder.iterdir()) == {recording, page}
    assert not re.search(r"https?:|\b(src|href)=|@import|url\(",
                         page.read_text().replace("http://www.w3.org/2000/svg", ""))
    assert memrep("--html", "-").stdout == page.read_text()
    assert memrep("--html", page, "-q").stderr == ""


def test_a_link_stays_a_link(recording, in_folder):
    (in_folder / "target.html").write_text("")
    (in_folder / "link.html").symlink_to("target.html")
    memrep("--html", "link.html")
    assert (in_folder / "link.html").is_symlink() and data_of(in_folder / "target.html")


def test_a_failure_leaves_the_old_page(recording, in_folder):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    page = write_page(recording)
    before = page.read_bytes()
    assert "left as it was" in memrep("--html", page, status=1, preexec_fn=fill_the_disk).stderr
    memrep("--html", page, "--where=nonsense", status=1)
    assert page.read_bytes() == before and set(in_folder.iterdir()) == {recording, page}


@pytest.mark.parametrize("target", ["memrec.db", "link.html", "other.db", "perf.data"])
def test_no_recording_is_replaced(recording, in_folder, target):
    (in_folder / "link.html").symlink_to(recording)
    write_recording(in_folder / "other.db", 2, 5)
    perfdata_writer.PerfData().write("perf.data")
    before = (in_folder / target).read_bytes()
    assert "is a recording" in memrep("--html", target, status=1).stderr
    assert (in_folder / target).read_bytes() == before


@pytest.mark.parametrize("target, words", [
    (".", "not a plain file"), ("absent/out.html", "a folder that exists")])
def test_paths_that_cannot_be_written(recording, target, words):
    assert words in memrep("--html", target, status=1).stderr


@pytest.mark.parametrize("option", ["--sort=sym", "--format=csv", "--sharing", "--overview", "-D",
                                    "--stdio", "--sql=select 1", "--regions", "--tracepoints",
                                    "--layout=x", "--annotate=x", "--diff=memrec.db",
                                    "--pprof=x"])
def test_options_that_it_would_ignore(recording, in_folder, option):
    assert "does not go with" in memrep("--html=out.html", option, status=2).stderr
    assert not (in_folder / "out.html").exists()


def test_bytes_that_are_not_text(recording):
    edit(recording, "update raw_symbol set name = cast(x'61ff1b0a' as text) where name = 'main';"
                    f"update raw_symbol set name = '{'é' * 5000}' where name = 'walk'")
    names = [row[0] for row in data_of(write_page(recording))["sections"][0]["facets"][0]["rows"]]
    assert r"a\xff\x1b\x0a" in names and "é" * 199 + "…" in names


@pytest.mark.parametrize("events, name_length", [(1, 60), (5, 2000)])
def test_a_crowded_recording_stays_small(tmp_path, events, name_length):
    page = write_page(write_crowded(tmp_path / "test.db", 100000, events, name_length))
    assert page.stat().st_size < 5_000_000
    data = data_of(page)
    assert len(data["sections"]) + data["foldedEvents"] == events
    for section in data["sections"]:
        for facet in section["facets"]:
            assert sum(add_up(section, SAMPLES, facet["id"]).values()) == 100000 // events


@pytest.mark.parametrize("seed, samples", [(1, 300), (2, 5000), (3, 70000)])
def test_heat_cells_equal_sql(tmp_path, seed, samples):
    """Processes use the same addresses, on both sides of 2^63, and must not be mixed up."""
    recording = write_recording(tmp_path / "test.db", seed, samples)
    data = data_of(write_page(recording))
    section, step = data["sections"][0], data["time"]["step"]
    lanes, first = {}, 0
    for lane in section["heat"]["lanes"]:
        pid = int(lane["process"].split()[-1]) if "process" in lane else None
        starts = [int(start, 16) for start in lane["starts"]]
        lanes[pid, lane["name"]] = first, starts, lane["shift"]
        first += len(starts)

    expected = collections.Counter()
    for pid, name, addr, time, cost in query(recording, """select pid, data_map, addr,
            time_ns - (select min(time_ns) from samples), est_cost from samples"""):
        row = section["heat"]["rows"] - 1
        if addr is not None:
            first, starts, shift = lanes[None if addr < 0 else pid, name]
            at = bisect.bisect_right(starts, addr % 2**64) - 1
            assert 0 <= addr % 2**64 - starts[at] < 1 << shift
            row = first + at
        expected[row, time // step] += cost
    assert add_up(section, COST, "address", "time") == pytest.approx(expected, rel=1e-6)
