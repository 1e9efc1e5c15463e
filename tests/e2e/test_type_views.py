"""--layout, --annotate, perf's type keys and the headline, from samples with chosen weights."""
import hashlib
import json
import os
import platform
import re
from pathlib import Path

import pytest

from elf_facts import address_of, instructions, load, sampling, symbols
from harness import FIXTURES, memrec, memrep, need_program, query, report, run, scalar, workload
from perfdata_writer import L1_STORE, PerfData

SOURCE = """\
struct order { long id; char note[90]; int price; unsigned paid : 1, sent : 2; long stamp[12];
               struct order *next; } orders[4];
long total(struct order *order)
{
    long sum = 0;
    for (; order; order = order->next)
        sum += order->price; /* <b> \x1b[31m */
    return sum;
}
"""


def record(folder, source=SOURCE, options=("--keep-source",)):
    """Weights: 60 on next and 30 on price, in `total`; 10 on id, by address alone."""
    (folder / "shop.c").write_text(source)
    program = folder / "shop"
    run("gcc", "-O2", "-g", "-nostartfiles", "-Wl,-e,0", "shop.c", "-o", program, cwd=folder)
    listing = run(need_program("objdump"), "-d", program).stdout
    data = PerfData()
    event, bias = data.add_event(), load(data, program)
    first = bias + address_of(program, "orders")
    for offset, weights in ((0xd0, [20, 40]), (0x64, [30])):
        found = re.search(rf"^ *(\w+):.*{offset:#x}\(", listing, re.M)
        if not found:
            pytest.skip("needs a compiler for x86-64")
        for weight in weights:
            data.sample(event, ip=bias + int(found[1], 16), addr=first + 216 + offset,
                        weight=weight)
    data.sample(event, ip=1, addr=first, weight=10)
    memrec("--import", data.write(folder / "perf.data"), "-o", folder / "shop.db", *options)
    return folder / "shop.db"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The recording alone: its binary and source are gone."""
    path = record(tmp_path_factory.mktemp("shop"))
    for name in ("shop", "shop.c"):
        (path.parent / name).unlink()
    return path


def test_perfs_keys(shop):
    assert [(row["typeoff"], row["overhead"]) for row in report(shop, "--sort=typeoff")] == [
        ("struct order +0xd0 (next)", "60.00"), ("struct order +0x64 (price)", "30.00"),
        ("struct order +0 (id)", "10.00")]
    assert [row["typecln"] for row in report(shop, "--sort=typecln")] == [
        f"struct order: cache-line {line}" for line in (3, 1, 0)]
    assert list(report(shop, "-T")[0])[2:] == ["mem", "snoop", "tlb", "type"]
    assert report(shop, "-T", "--sort=sym")[0]["type"] == "struct order"


def test_a_filter_on_part_of_a_name_is_told_the_whole(shop):
    assert "the recording has struct order" in memrep(
        "-i", shop, "--sort=sym", "--filter=data_type=order").stdout


def test_headline(shop):
    assert "60% of the latency is on struct order.next, in orders\n" in memrep(
        "-i", shop, "--overview").stdout


def test_layout_rows(shop):
    columns = ("kind", "data_field", "offset", "size", "cache_line", "overhead", "weight_mean")
    assert [" ".join(row[name] for name in columns) for row in report(shop, "--layout=order")] == [
        "field id 0 8 0 10.00 10.0", "field note 8 90 0 0.00 N/A", "hole N/A 98 2 1 0.00 N/A",
        "field price 100 4 1 30.00 30.0", "field paid|sent 104 1 1 0.00 N/A",
        "member paid 104 1 1 0.00 N/A", "member sent 104 1 1 0.00 N/A",
        "hole N/A 105 7 1 0.00 N/A", "field stamp 112 96 1 0.00 N/A",
        "field next 208 8 3 60.00 30.0"]
    rows = json.loads(memrep("-i", shop, "--layout=order", "--format=json").stdout)
    assert [(row["bit_offset"], row["bits"]) for row in rows if row["bits"]] == [(832, 1), (833, 2)]


def test_layout_text(shop):
    text = memrep("-i", shop, "--layout", "struct order").stdout
    assert "216 bytes, 9 of them unused, in 4 cache lines of 64" in text
    assert "cache line 3 starts at 192" in text and "sent:2" in text
    assert ("(price, next) have 90% of its cost and lie in 2 cache lines; together their 12 bytes "
            "would fit in 1") in text
    assert "would fit" not in memrep("-i", shop, "--layout=order", "--min-weight=40").stdout


def filled_and_scanned(pages):
    """`id` is written once in each of so many pages, at 64 times the cost of reading `price`."""
    Path("a.c").write_text("struct order { long id; char note[240]; long price; }"
                           " orders[1024] __attribute__((aligned(4096))); void f() {}")
    run("gcc", "-g", "-nostartfiles", "-Wl,-e,0", "a.c", "-o", "a")
    data = PerfData()
    event = data.add_event()
    first = load(data, Path("a").resolve()) + address_of("a", "orders")
    for page in range(64):
        data.sample(event, ip=1, addr=first + page % pages * 4096, weight=640, data_src=L1_STORE)
        data.sample(event, ip=1, addr=first + page * 256 + 248, weight=10, data_src=L1_STORE)
    memrec("--import", data.write("perf.data"))


def hot_fields():
    return [row["data_field"] for row in report("memrec.db", "--layout=order") if row["hot"] == "1"]


def test_first_writes_to_new_pages_make_no_field_hot(in_folder):
    filled_and_scanned(pages=64)
    assert hot_fields() == ["price"]
    assert "98% of its cost is page faults (inferred) at id" in memrep("--layout=order").stdout


def test_repeated_writes_to_a_page_are_no_faults(in_folder):
    filled_and_scanned(pages=8)
    assert hot_fields() == ["id"]


def test_ticks_that_are_marked_as_faulted_make_no_field_hot(in_folder):
    """The faults are in each page's middle, where nothing could be inferred from addresses."""
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 marks faulted ticks in user code")
    Path("a.c").write_text("""#include <sys/mman.h>
        #include <time.h>
        struct order { long id; char note[240]; long price; }
            orders[16384] __attribute__((aligned(4096)));
        volatile long sum;
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 4) {
                madvise(orders, sizeof orders, MADV_NOHUGEPAGE);
                madvise(orders, sizeof orders, MADV_DONTNEED);
                for (int i = 8; i < 16384; i += 16) ((volatile struct order *)orders)[i].id = i;
            }
        }""")
    run("gcc", "-O2", "-g", "a.c", "-o", "a")
    memrec("--source=timer", "--no-probe", "-U", "./a")
    share = scalar("memrec.db", "select 100.0 * total(cost * faulted) / total(cost) from samples"
                                " where data_type = 'struct order'")
    said = re.search(r"(\d+)% of its cost is page faults at id", memrep("--layout=order").stdout)
    # How many ticks land on the restart, and how many after it, depends on the processor.
    assert share > 10 and int(said[1]) == pytest.approx(share, abs=1)


def test_one_line_of_a_large_array_is_not_worth_advice(tmp_path):
    (tmp_path / "a.c").write_text("struct table { long count, cells[4096]; } table; void f() {}")
    program = tmp_path / "a"
    run("gcc", "-g", "-nostartfiles", "-Wl,-e,0", tmp_path / "a.c", "-o", program)
    data = sampling(program, variables=[address_of(program, "table") + 80])
    text = memrep("-i", data.write(tmp_path / "perf.data"), "--layout=table").stdout
    assert re.search(r"100\.0%.*cells", text) and "would fit" not in text


@pytest.mark.parametrize("typed", ["order", " STRUCT  Order ", "class order"])
def test_spellings_of_a_type(shop, typed):
    assert report(shop, "--layout", typed) == report(shop, "--layout=struct order")


@pytest.mark.parametrize("options, message", [
    ("--layout=ordr", "did you mean order?"), ("--layout=x", "the costliest are struct order"),
    ("--annotate=totl", "did you mean total?"), ("--annotate=total -C 9", "no sample"),
    ("--layout=order --sort=sym", "--sort does not go with --layout"),
    ("--layout=order --annotate=total", "--annotate does not go with --layout")])
def test_mistakes(shop, options, message):
    result = memrep("-i", shop, *options.split(), status=None)
    assert result.returncode and message in result.stderr and not result.stdout


def test_annotate(shop):
    rows = [row for row in report(shop, "--annotate=total") if row["samples"] != "0"]
    assert sorted((row["srcline"], row["overhead"], row["weight_mean"], row["data_field"],
                   row["data_sym"]) for row in rows) == [
        ("shop.c:6", "60.00", "30.0", "next", "orders"),
        ("shop.c:7", "30.00", "30.0", "price", "orders")]
    text = memrep("-i", shop, "--annotate=total").stdout
    assert "shop.c:6  for (; order; order = order->next)\n" in text and "\x1b" not in text
    assert re.search(r"60.00% .*mov 0xd0\(%rdi\), %rdi +struct order.next in orders", text)


def test_perf_data_gives_the_same(tmp_path):
    recording = record(tmp_path)
    for option in ("--annotate=total", "--layout=order", "--sort=typeoff"):
        assert report(tmp_path / "perf.data", option) == report(recording, option)
    start, size, _ = symbols(tmp_path / "shop", "T")[0]
    listed = {int(row["address"], 16) for row in report(recording, "--annotate=total")
              if "nop" not in row["instruction"]}
    assert listed == {at for at in instructions(tmp_path / "shop") if start <= at < start + size}


@pytest.mark.parametrize("how", ["edited", "not source"])
def test_text_is_kept_only_from_the_source_that_was_built(tmp_path, how):
    (tmp_path / "secret").write_text("password\n" * 20)
    record(tmp_path, SOURCE if how == "edited" else '#line 1 "secret"\n' + SOURCE)
    os.utime(tmp_path / "shop.c", (2 ** 32, 2 ** 32))
    memrec("--import", "perf.data", "--keep-source", cwd=tmp_path)
    assert scalar(tmp_path / "memrec.db", "select count(*) > 0 and count(text) = 0 "
                                          "from raw_code_line")
    assert not scalar(tmp_path / "memrec.db", "select count(*) from raw_source")


HOT_LINE = "sum += order->price;"


def annotated(path, *options):
    result = memrep("-i", path, "--annotate=total", *options, timeout=60)
    return result.stdout + result.stderr


def test_a_recording_holds_no_source_text_unless_asked(tmp_path):
    path = record(tmp_path, options=())
    assert HOT_LINE.encode() not in path.read_bytes()
    assert query(path, "select path, checksum from raw_source") == [
        (str(tmp_path / "shop.c"), hashlib.sha256(SOURCE.encode()).hexdigest())]
    assert HOT_LINE in annotated(path)
    os.utime(tmp_path / "shop.c", (2 ** 32, 2 ** 32))
    memrec("--resolve", path)
    assert HOT_LINE.encode() not in path.read_bytes()
    memrec("--resolve", path, "--keep-source")
    (tmp_path / "shop.c").unlink()
    memrec("--resolve", path)
    assert HOT_LINE in annotated(path)


@pytest.mark.parametrize("fate", ["deleted", "edited", "fifo", "device", "huge"])
def test_text_is_shown_only_from_a_file_with_the_recorded_checksum(tmp_path, fate):
    path, source = record(tmp_path, options=()), tmp_path / "shop.c"
    moved = tmp_path / "elsewhere" / tmp_path.name / "shop.c"
    moved.parent.mkdir(parents=True)
    source.rename(moved)
    if fate == "edited":
        source.write_text(SOURCE + "\n")
    elif fate == "fifo":
        os.mkfifo(source)
    elif fate == "device":
        source.symlink_to("/dev/zero")
    elif fate == "huge":
        source.write_text(SOURCE)
        os.truncate(source, 1 << 36)
    memrec("--resolve", path)
    assert HOT_LINE not in annotated(path) and "--source-dir" in annotated(path)
    for folder in (tmp_path / "elsewhere", moved.parent):
        assert HOT_LINE in annotated(path, "--source-dir", folder)


def test_merged_recordings_keep_their_source_files(tmp_path):
    paths = []
    for name, source in (("a", SOURCE), ("b", SOURCE.replace("sum", "other"))):
        (tmp_path / name).mkdir()
        paths.append(record(tmp_path / name, source, options=()))
    text = annotated(paths[0], "-i", paths[1])
    assert HOT_LINE in text and "other += order->price;" in text


def test_the_text_in_a_format_1_file_is_shown():
    path = FIXTURES / "formats" / "1.db"
    function, text = query(path, "select name, max(text) from raw_code_line "
                                 "join raw_symbol on id = symbol_id")[0]
    assert text in [row["source"] for row in report(path, f"--annotate={function}")]


@pytest.mark.usefixtures("in_folder")
@pytest.mark.parametrize("arch, compiler, instruction", [
    ("aarch64", "aarch64-linux-gnu-gcc-12", r"ldr x\d+, \[x\d+, #0x60\]"),
    ("ppc64le", "powerpc64le-linux-gnu-gcc-12", r"ld r\d+, 0x60\(r\d+\)")])
def test_other_architectures(arch, compiler, instruction):
    program = workload("typed_data.c", compiler=compiler)
    start, size, _ = next(row for row in symbols(program, "T") if row[2] == "chase")
    sampling(program, range(start, start + size, 4), machine={"arch": arch}).write("perf.data")
    assert re.search(instruction + " +struct account.next",
                     memrep("-i", Path("perf.data"), "--annotate=chase").stdout)


@pytest.mark.usefixtures("in_folder")
@pytest.mark.parametrize("option, column, names", [
    ("--layout=Book", "data_type", {"class shop::Book"}),
    ("--layout=slot", "data_type", {"struct shop::Slot<int>", "struct shop::Slot<double>"}),
    ("--layout=Slot<double>", "data_type", {"struct shop::Slot<double>"}),
    ("--annotate=Book::follow(long)", "sym", {"shop::Book::follow"})])
def test_cpp_names_may_be_shortened(option, column, names):
    program = workload("typed_classes.cpp", compiler="g++")
    sampling(program, [start + at for start, size, name in symbols(program, "TW", "-C")
                       if re.search("follow|templated|owned", name)
                       for at in range(size)]).write("perf.data")
    assert {row[column] for row in report("perf.data", option)} == names
