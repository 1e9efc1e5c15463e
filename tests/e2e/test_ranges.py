"""--ranges, with files as people and programs write them."""
import random
from pathlib import Path

import pytest

from elf_facts import imported, stored
from harness import memrec, need_timer, query, scalar, workload
from perfdata_writer import PerfData

pytestmark = pytest.mark.usefixtures("in_folder")
RANGES = [(0x7F0000001000, 0x7F0000001FFF, "pool", "struct page"),
          (0x7F00000A0000, 0x7F00001A0000 - 1, "arena", None)]


def samples_at(*addresses):
    data = PerfData()
    event = data.add_event()
    for address in addresses:
        data.sample(event, ip=1, addr=address)
    return data


def with_ranges(content, **options):
    Path("ranges").write_bytes(content if isinstance(content, bytes) else content.encode())
    return memrec("--import", samples_at(1).write("perf.data"), "--ranges", "ranges", **options)


@pytest.mark.parametrize("content", [
    "0x7f0000001000 0x7f0000002000 pool struct page\n0x7f00000a0000 0x7f00001a0000 arena\n",
    "# mine\n\n  0X7F00000A0000   +1M\tarena \n0x7f0000001000\t+4096\t\tpool\tstruct page",
    "7f0000001000-7f0000002000 pool 'struct page'\r7f00000a0000-7f00001a0000\xa0arena\r",
    "\ufeff0x7f0000001000,+0x1000,pool,struct page\r\n0x7f00000a0000, +1 MiB, arena,\r\n,,,\r\n",
    'sep=;\nMy ranges;;;\nName;Size (bytes);Start address;Element type\n'
    '"pool";"4096";"0x7f0000001000";"struct page"\narena;1048576;0x7f00000a0000;\n',
    "start end name type\n0x7f0000001000 0x7f0000002000 pool struct page\n"
    "0x7f00000a0000 0x7f00001a0000 arena\n0x7f00000a0000 0x7f00001a0000 arena\n",
])
def test_spellings(content):
    with_ranges(content)
    assert query("memrec.db", "select start, last, name, type from raw_range") == RANGES


def test_names_and_types_may_hold_separators():
    with_ranges('0x1000 0x2000 "page ""cache""" \n0x2000 +1k é std::pair<int, long>\n')
    assert query("memrec.db", "select name, type from raw_range") == [
        ('page "cache"', None), ("é", "std::pair<int, long>")]


@pytest.mark.parametrize("content, message", [
    ("0x1000 0x2000 a\n\n0x1fff 0x3000 b\n", "line 3: b overlaps a of line 1"),
    ("0x10000 4096 a\n", "not an address above the start; for a size, write +4096"),
    ("140000000000 +16 a\n", "decimal or hexadecimal"),
    ("4096 8192 a\n0x3000 0x4000 b\n", "line 1: 4096 could be decimal"),
    ("0x1000 0x2000 a\n0x30g0 0x4000 b\n", "line 2: '0x30g0' is not an address"),
    ("0x1000 +0 a\n", "not a size"), ("0x1000 +4x a\n", "not a size"),
    ("0x1000 0x2000\n", "expected START END NAME"), ("hello\n", "no range"),
    ("0xffffffffffffff00 +1k a\n", "past the end"),
    ("0x1000 0x2000 a\n".encode("utf-16"), "not UTF-8"),
])
def test_mistakes_are_named(content, message):
    assert message in with_ranges(content, status=1).stderr


def test_each_address_gets_the_range_that_holds_it():
    rng = random.Random(3)
    edges = sorted(base + offset for base in (0x1000, 0xFFFF888000000000)
                   for offset in rng.sample(range(1000), 40))
    ranges = list(zip(edges[::2], edges[1::2]))
    Path("ranges").write_text("".join(f"{start:#x} {end:#x} r{start}\n" for start, end in ranges))
    addresses = [edge + step for edge in edges for step in (-1, 0)]
    assert imported(samples_at(*addresses), "data_range", "--ranges", "ranges") == [
        next((f"r{start}" for start, end in ranges if start <= address < end), None)
        for address in addresses]


def test_resolve_keeps_ranges_until_it_is_given_good_ones():
    Path("old").write_text("0x1000 +16 old")
    Path("bad").write_text("0x1000 +16 a\n0x1000 +16 b")
    Path("new").write_text("0x1000 +8 new")
    imported(samples_at(0x1000, 0x1008), "data_range", "--ranges", "old")
    memrec("--resolve", "memrec.db")
    memrec("--resolve", "memrec.db", "--ranges", "bad", status=1)
    assert stored("data_range") == ["old", "old"]
    memrec("--resolve", "memrec.db", "--ranges", "new")
    assert stored("data_range") == ["new", None]


def test_the_program_may_write_the_file_and_a_missing_one_loses_nothing():
    need_timer()
    script = '"$@" | awk \'$2 == "shared" { print $3, "+" $4, "ring" }\' > ranges'
    command = ["sh", "-c", script, "sh", workload("named_data.c"),
               workload("named_library.c", "-O2", "-g", "-shared", "-fPIC")]
    memrec("--source", "timer", "--ranges", "ranges", *command)
    assert query("memrec.db", "select distinct data_range, data_region from samples "
                 "where data_range not null") == [("ring", "shared")]

    assert "absent" in memrec("--source", "timer", "--ranges", "absent", *command, status=1).stderr
    assert scalar("memrec.db", "select count(srcline) from samples") > 100
    assert scalar("memrec.db", "pragma journal_mode") == "delete"
