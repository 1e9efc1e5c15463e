"""A report on a perf.data file imports only what it needs, and says what a whole import does."""
import os
import random
from pathlib import Path

import pytest

import perfdata_writer as w
from elf_facts import BASE, instructions, load
from harness import memrec, memrep, report, workload

HEAP = 0x7E00_0000_0000


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Synthetic samples all over a small program, of threads in two processes."""
    folder, chance = tmp_path_factory.mktemp("detail"), random.Random(1)
    program, data, biases = workload("named_data.c"), w.PerfData(os.uname().machine), {}
    event = data.add_event(sample_type=w.MEMORY_FIELDS | w.PHYS_ADDR)
    data.topology([(cpu, cpu % 2, cpu % 2) for cpu in range(4)])
    for pid in (100, 200):
        data.comm(f"app{pid}", pid=pid)
        biases[pid] = load(data, program, base=BASE + (pid << 24), pid=pid)
        data.mmap(HEAP, 1 << 20, "//anon", protection="rw-", pid=pid)
    code = instructions(program)
    for _ in range(500):
        pid = chance.choice([100, 200])
        data.sample(event, pid=pid, tid=pid + chance.randrange(3), cpu=chance.randrange(4),
                    ip=biases[pid] + chance.choice(code),
                    addr=HEAP + 64 * chance.randrange(20), phys_addr=64 * chance.randrange(20),
                    weight=chance.randrange(9), ins_lat=chance.randrange(3),
                    period=chance.randrange(1, 4),
                    data_src=chance.choice([w.L1_LOAD, w.RAM_LOAD, w.L1_STORE]))
    path = data.write(folder / "perf.data")
    memrec("--import", path, "-o", folder / "whole.db")
    return path, folder / "whole.db"


def test_every_key_and_field_gives_the_same_table(files):
    compared = 0
    for name in memrep("--list-keys").stdout.split():
        for options in (["-s", name], ["-s", "local_weight", "-F", f"+{name}"]):
            whole = memrep("-i", files[1], "--format=csv", *options, status=None)
            if whole.returncode == 0:
                direct = memrep("-i", files[0], "--format=csv", *options)
                assert direct.stdout == whole.stdout, name
                compared += 1
                break
    assert compared > 100


@pytest.mark.parametrize("options", [
    "-s pid,sym", "-s mem,local_weight", "-s sym,mem -F +p90", "-s mem --cpu=1", "-s op --tid=101",
    "-s snoop --symbols=main", "-s comm,socket,dso --hierarchy", "-s cpu --min-weight=4"])
def test_keys_and_filters_together(files, options):
    direct, whole = (memrep("-i", path, "-q", *options.split()).stdout for path in files)
    assert direct == whole and "%" in direct


def test_other_views_have_the_machine_code(files):
    direct, whole = (memrep("-i", path, "--format=csv", "--sql", "select count(*) from raw_code")
                     .stdout.split()[-1] for path in files)
    assert direct == whole != "0"


def test_the_running_kernel_s_names_come_in_time(tmp_path):
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    addresses = {words[2]: int(words[0], 16) for words in lines if len(words) == 3}
    if not addresses.get("_text"):
        pytest.skip("/proc/kallsyms hides its addresses from this user")
    data = w.PerfData(os.uname().machine, hostname=os.uname().nodename, kernel=os.uname().release)
    event = data.add_event()
    data.kernel_mmap(addresses["_text"], addresses["_etext"] - addresses["_text"])
    for name in ("schedule", "vfs_read", "schedule"):
        data.sample(event, ip=addresses[name] + 4, mode=w.KERNEL)
    rows = report(data.write(tmp_path / "perf.data"), "-s", "sym")
    assert [(row["sym"], row["samples"]) for row in rows] == [("schedule", "2"), ("vfs_read", "1")]
