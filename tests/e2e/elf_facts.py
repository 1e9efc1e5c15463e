"""What binutils says of a binary, and perf.data files that sample it."""
import collections
import re

from harness import memrec, need_program, query, run
from perfdata_writer import PerfData

PAGE = 4096
BASE = 0x7F0000000000
Segment = collections.namedtuple("Segment", "offset address file_size size flags")


def segments(path):
    listing = run("readelf", "-lW", path).stdout
    rows = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) (\S+) (...)", listing)
    return [Segment(*(int(number, 16) for number in row[:4]), row[4]) for row in rows]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def symbols(path, kinds, *options):
    """(address, size, name) of each symbol that has a size and one of these nm letters."""
    rows = (line.split(None, 3) for line in run("nm", "-S", *options, path).stdout.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows
            if len(row) == 4 and row[2] in kinds]


def address_of(path, name):
    return next(row[0] for row in symbols(path, "TtDdBbRr") if row[2] == name)


def instructions(path, section=".text"):
    listing = run(need_program("objdump"), "-d", "-j", section, path).stdout
    found = re.findall(r"^ *([0-9a-f]+):\t.*\t(?!nop|data16|cs nop)", listing, re.MULTILINE)
    return [int(address, 16) for address in found]


def round_up(number):
    return -(-number // PAGE) * PAGE


def load(data, path, recorded_path=None, base=BASE, **identity):
    """Adds the map records that loading the binary would cause. Returns the load bias."""
    loads = segments(path)
    bias = 0 if loads[0].address else base
    for segment in loads:
        start = segment.address // PAGE * PAGE
        end = round_up(segment.address + segment.file_size)
        protection = "r" + "-w"["W" in segment.flags] + "-x"["E" in segment.flags]
        data.mmap(bias + start, end - start, recorded_path or path, segment.offset // PAGE * PAGE,
                  protection, **identity)
        if segment.address + segment.size > end:
            data.mmap(bias + end, round_up(segment.address + segment.size) - end, "//anon",
                      protection="rw-")
    return bias


def sampling(path, code=(), variables=(), recorded_path=None, machine=None, **identity):
    """A perf.data with a sample at each link-time address of `code`, then of `variables`."""
    data = PerfData(**(machine or {}))
    event = data.add_event()
    bias = load(data, path, recorded_path, **identity)
    for address in code:
        data.sample(event, ip=bias + address, weight=10)
    for address in variables:
        data.sample(event, ip=1, addr=bias + address, weight=10)
    return data


def imported(data, columns, *options, **run_options):
    """Imports into memrec.db in the current folder, and gives these columns of each sample."""
    memrec("--import", data.write("perf.data"), *options, **run_options)
    return stored(columns)


def stored(columns):
    rows = query("memrec.db", f"select {columns} from samples order by id")
    return [row if len(row) > 1 else row[0] for row in rows]
