"""Which files may give names to someone else's recording, and where they are found."""
import os
import platform
import shutil
from pathlib import Path

import pytest

from elf_facts import BASE, address_of, build_id, imported, sampling, stored
from harness import memrec, need_root, query, run, scalar, workload
from perfdata_writer import KERNEL, PerfData

HERE = dict(arch=platform.machine())
NAMED = [("main", "named_data.c", None), (None, None, "large_zeros")]
UNNAMED = [(None, None, None)] * 2
COLUMNS = "sym, substr(outer_srcline, 1, 12), data_sym"
TEXT = 0xFFFFFFFF81000000
SHIFT = 0x1C00000


@pytest.fixture(autouse=True)
def home(in_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(in_folder / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)


@pytest.fixture
def program():
    return workload("named_data.c")


def recording(program, path, **facts):
    facts.setdefault("machine", HERE)
    return sampling(program, [address_of(program, "main")],
                    [address_of(program, "large_zeros") + 500000], path, **facts)


def place(source, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path)).resolve()


def by_id(directory, hex_id, suffix):
    return f"{directory}/.build-id/{hex_id[:2]}/{hex_id[2:]}{suffix}"


def problem():
    return scalar("memrec.db", "select problem from binaries")


@pytest.mark.parametrize("in_header", [False, True])
def test_another_build_id_gives_no_names(program, in_header):
    for hex_id, expected in ((build_id(program), NAMED), ("ab" * 20, UNNAMED)):
        data = recording(program, program, build_id=None if in_header else hex_id)
        if in_header:
            data.build_id(program, hex_id)
        assert imported(data, COLUMNS) == expected
    assert "another build id" in problem()
    memrec("--resolve", "memrec.db", "--symfs", "/")
    assert stored(COLUMNS) == UNNAMED


@pytest.mark.parametrize("facts, cause", [
    (dict(machine=dict(arch="s390x")), "another architecture"),
    (dict(machine=dict(HERE, hostname="elsewhere")), "other machine"),
    (dict(inode=1), "replaced")])
def test_doubtful_files_without_a_build_id(program, facts, cause):
    assert imported(recording(program, program, **facts), COLUMNS) == UNNAMED
    assert cause in problem()
    memrec("--resolve", "memrec.db", "--symfs", "/")
    assert stored(COLUMNS) == (UNNAMED if "architecture" in cause else NAMED)


def test_a_file_without_a_build_id_that_is_newer_than_the_recording(program):
    recording(program, program).write("perf.data")
    os.utime("perf.data", (1, 1))
    for command in (["--import", "perf.data"], ["--resolve", "memrec.db"]):
        memrec(*command)
        assert stored(COLUMNS) == UNNAMED


@pytest.mark.parametrize("late", [False, True], ids=["import", "resolve"])
@pytest.mark.parametrize("where", ["home", "buildid-dir", "symfs", "flat symfs"])
def test_binaries_are_found_elsewhere(program, where, late):
    hex_id = build_id(program)
    data = recording(program, "/opt/gone/app", build_id=hex_id)
    if late:
        said = memrec("--import", data.write("perf.data")).stderr
        assert f"50.0% of the cost, in /opt/gone/app: not found (build id {hex_id})" in said
        assert stored(COLUMNS) == UNNAMED
    path, options = {"home": (by_id("home/.debug", hex_id, "/elf"), []),
                     "buildid-dir": (by_id("cache", hex_id, "/elf"), ["--buildid-dir", "cache"]),
                     "symfs": ("root/opt/gone/app", ["--symfs", "root"]),
                     "flat symfs": ("root/app", ["--symfs", "root/"])}[where]
    place(program, path)
    said = memrec(*(["--resolve", "memrec.db"] if late else ["--import", data.write("perf.data")]),
                  *options).stderr
    assert stored(COLUMNS) == NAMED and problem() is None and "no names" not in said


def test_resolving_again_loses_and_repeats_nothing(program):
    copy = place(program, "app")
    imported(recording(program, copy, build_id=build_id(program)), COLUMNS)
    for change in (lambda: None, lambda: run("strip", copy), copy.unlink):
        change()
        memrec("--resolve", "memrec.db")
        assert stored(COLUMNS) == NAMED and problem() is None
        assert scalar("memrec.db", "select count(*) from raw_symbol") == 1


@pytest.mark.parametrize("how", ["build id", "link", "link in .debug", "link and checksum"])
def test_separate_debug_files(how):
    flags = ["-Wl,--build-id=none"] if "checksum" in how else []
    program = workload("named_data.c", "-O2", "-g", *flags)
    run("objcopy", "--only-keep-debug", program, "app.dbg")
    run("objcopy", "-S", *([] if how == "build id" else ["--add-gnu-debuglink=app.dbg"]), program,
        "app")
    os.rename("app.dbg", "kept")
    run("objcopy", "--only-keep-debug", workload("named_data.c", "-O1", "-g", *flags), "app.dbg")
    assert imported(recording(program, Path("app").resolve()), COLUMNS) == UNNAMED
    assert "stripped" in problem()

    place("kept", by_id("root/usr/lib/debug", build_id(program), ".debug") if how == "build id" else
          ".debug/app.dbg" if how == "link in .debug" else "app.dbg")
    memrec("--resolve", "memrec.db", *(["--symfs", "root"] if how == "build id" else []))
    assert stored(COLUMNS) == NAMED


@pytest.mark.parametrize("path", ["fifo", "/dev/null", "/proc/self/status", "/"])
def test_only_regular_files_are_opened(program, path):
    os.mkfifo("fifo")
    assert imported(recording(program, os.path.abspath(path)), COLUMNS, timeout=60) == UNNAMED
    assert "not a regular file" in problem()


@pytest.mark.parametrize("option", ["--symfs", "--buildid-dir", "--kallsyms", "--vmlinux"])
def test_a_mistyped_path_is_refused(program, option):
    result = memrec("--import", recording(program, program).write("perf.data"), option, "nowhere",
                    status=2)
    assert "nowhere" in result.stderr and not Path("memrec.db").exists()


def kernel_recording(text, code, variables=(), hex_id="cd" * 20, **machine):
    data = PerfData(**HERE, **machine)
    event = data.add_event()
    data.kernel_mmap(text, 1 << 24)
    data.kernel_mmap(0xFFFFFFFFC0000000, 1 << 16, "/lib/modules/6.1/snd-pcm.ko.xz", 0)
    if hex_id:
        data.build_id("[kernel.kallsyms]", hex_id, KERNEL)
    for address in code:
        data.sample(event, ip=address, mode=KERNEL)
    for address in variables:
        data.sample(event, ip=text, addr=address, mode=KERNEL)
    return data


KALLSYMS = f"""0000000000000000 A fixed_percpu_data
{TEXT:x} T _text
{TEXT + 0x100:x} T copy_page
{TEXT + 0x100:x} t __pi_copy_page
{TEXT + 0x200:x} t local_helper
{TEXT + 0x300:x} T _etext
{TEXT + 0x1000:x} D jiffies
{TEXT + 0x1008:x} b hidden_counter
{TEXT + 0x1010:x} B _end
ffffffffc0000010 t snd_write\t[snd_pcm]
"""


@pytest.mark.parametrize("shift", [0, SHIFT])
@pytest.mark.parametrize("how", ["option", "cache", "resolve"])
def test_kallsyms(how, shift):
    text = TEXT + shift
    data = kernel_recording(text, [text + 0x1FF, text + 0x200, text + 0x300, 0xFFFFFFFFC0000020],
                            [text + 0x1007, text + 0x1008, text + 0x1010])
    Path("kallsyms").write_text(KALLSYMS, newline="\r\n" if shift else "\n")
    if how == "cache":
        place("kallsyms", by_id("home/.debug", "cd" * 20, "/kallsyms"))
    names = imported(data, "sym", *(["--kallsyms", "kallsyms"] if how == "option" else []))
    if how == "resolve":
        assert not any(names)
        memrec("--resolve", "memrec.db", "--kallsyms", "kallsyms")
    kernel = "[kernel.kallsyms]"
    assert stored("sym, dso")[:4] == [("copy_page", kernel), ("local_helper", kernel),
                                      (None, kernel), (None if shift else "snd_write", "[snd_pcm]")]
    assert stored("data_sym, data_region")[4:] == [
        ("jiffies", "kernel"), ("hidden_counter", "kernel"), (None, "kernel")]


def test_vmlinux():
    Path("kernel.c").write_text("long jiffies = 1;\nvoid _text(void) {}\n"
                                "long tick(void)\n{ return jiffies; }\n")
    run("clang", "--target=x86_64-linux-gnu", "-g", "-fuse-ld=lld", "-nostdlib", "-static",
        "-fno-pie", "-mcmodel=kernel", f"-Wl,--image-base={TEXT:#x},--build-id=sha1,-e,_text",
        "kernel.c", "-o", "vmlinux")
    text, tick, jiffies = (address_of("vmlinux", name) + SHIFT
                           for name in ("_text", "tick", "jiffies"))
    for hex_id, expected in ((build_id("vmlinux"), [("tick", "kernel.c:4", None),
                                                    ("_text", "kernel.c:2", "jiffies")]),
                             ("cd" * 20, UNNAMED)):
        data = kernel_recording(text, [tick], [jiffies], hex_id)
        assert imported(data, "sym, srcline, data_sym", "--vmlinux", "vmlinux") == expected
        imported(data, "sym")
        memrec("--resolve", "memrec.db", "--vmlinux", "vmlinux")
        assert stored("sym, srcline, data_sym") == expected


def test_the_running_kernel_names_only_its_own_recordings():
    listed = {row[2]: int(row[0], 16) for row in
              map(str.split, Path("/proc/kallsyms").read_text().splitlines())}
    if not listed.get("_text"):
        pytest.skip("/proc/kallsyms hides its addresses from this user")
    this = dict(hostname=platform.node(), kernel=platform.release())
    for hex_id, machine, expected in ((None, this, "schedule"), ("cd" * 20, this, None),
                                      (None, dict(this, kernel="2.6.32"), None), (None, {}, None)):
        data = kernel_recording(listed["_text"], [listed["schedule"] + 4], (), hex_id, **machine)
        assert imported(data, "sym") == [expected]


def test_our_vdso_names_only_this_kernels_recordings():
    for kernel, is_named in ((platform.release(), True), ("2.6.32", False)):
        data = PerfData(**HERE, hostname=platform.node(), kernel=kernel)
        event = data.add_event()
        data.mmap(BASE, 8192, "[vdso]")
        for offset in range(0, 8192, 4):
            data.sample(event, ip=BASE + offset)
        assert any("clock_gettime" in name for name in imported(data, "sym") if name) == is_named


@pytest.fixture
def jit():
    """A recording of compiled code, and where its list of functions belongs."""
    data, pid = PerfData(), 1 << 22 | os.getpid()  # No process has such a pid.
    event = data.add_event()
    data.mmap(BASE, 4096, "//anon", pid=pid)
    for offset in (0, 0x20, 0x40):
        data.sample(event, ip=BASE + offset, pid=pid)
    Path("list").write_text(f"{BASE:x} 30 old\nnonsense\n"
                            f"{BASE + 0x20:#x} 0x10 LazyCompile:*f a.js:1\n"
                            f"{BASE + 0x40:x} 10 new:*g a.js:2\n")
    path = Path(f"/tmp/perf-{pid}.map")
    yield data, path
    path.unlink(missing_ok=True)


def test_jit_map(jit):
    """The list has no times, so a place that two functions held gets neither name."""
    data, path = jit
    assert imported(data, "sym") == [None] * 3
    place("list", path)
    memrec("--resolve", "memrec.db")
    assert stored("sym") == imported(data, "sym") == [None, None, "new:*g a.js:2"]
    assert query("memrec.db", "select dso from binaries") == [(f"[JIT] tid {path.stem[5:]}",)]


def test_a_jit_map_that_is_a_link_is_not_followed(jit):
    data, path = jit
    path.symlink_to(Path("list").resolve())
    assert imported(data, "sym") == [None] * 3


def test_another_users_jit_map_is_not_read(jit):
    need_root("to give a file away")
    data, path = jit
    os.chown(place("list", path), 65534, 65534)
    assert imported(data, "sym") == [None] * 3
    assert "another user" in problem()
