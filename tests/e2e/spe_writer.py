"""Builds Arm SPE packets, and perf.data files that hold them. No processor produced the values."""
import struct

import perfdata_writer as w

NEOVERSE_N1, UNKNOWN_CORE = 0x413FD0C1, 0x460F0010
PMU_TYPE = 8
LOAD, STORE, BRANCH = b"\x49\x00", b"\x49\x01", b"\x4a\x00"


def operation(pc=0x400120, kind=LOAD, addr=0x5000, physical=None, total=30, issue=5, translation=1,
              events=0x16, source=0, tid=None, ticks=None, kernel=False):
    packets = struct.pack("<BQ", 0xB0, pc & (1 << 56) - 1 | 1 << 63 | kernel << 61)
    if tid is not None:
        packets += struct.pack("<BI", 0x64, tid)
    packets += kind + struct.pack("<BIBHBH", 0x62, events, 0x99, issue, 0x98, total)
    packets += struct.pack("<BQBH", 0xB2, addr, 0x9A, translation)
    if physical is not None:
        packets += struct.pack("<BQ", 0xB3, physical | 1 << 63)
    if source is not None:
        packets += struct.pack("<BH", 0x53, source)
    return packets + (b"\x01" if ticks is None else struct.pack("<BQ", 0x71, ticks))


def spe_file(midr=NEOVERSE_N1, cpu_midrs=None, clock=(0, 1, 0), **options):
    """`clock` is (shift, mult, zero). With `cpu_midrs`, the header is that of perf 6.13."""
    data = w.PerfData("aarch64", cpuid=f"0x{midr:016x}", **options)
    data.topology([(cpu, 0, 0) for cpu in range(4)])
    fields = w.IDENTIFIER | w.IP | w.TID | w.TIME | w.CPU | w.ADDR | w.PHYS_ADDR | w.DATA_SRC
    fields |= w.WEIGHT
    data.add_event("arm_spe_0/ts_enable=1/", pmu="arm_spe_0", type=PMU_TYPE, config=1, period=1024,
                   sample_type=fields, precise=0, flags=("sample_id_all",))
    data.add_event("dummy:u", type=1, config=9, sample_type=fields, precise=0,
                   flags=("sample_id_all", "mmap", "comm", "context_switch"))
    data.add(79, data.words(*clock, 0, 0) + bytes([1]) + bytes(7))
    info = data.words(PMU_TYPE, 1)
    if cpu_midrs:
        info = data.words(2, 4, PMU_TYPE, len(cpu_midrs)) + b"".join(
            data.words(0x1010101010101010, cpu, 3, core, PMU_TYPE, 1024)
            for cpu, core in enumerate(cpu_midrs))
    data.add(70, data.pack("II", 4, 0) + info)
    data.comm("app", time=0)
    return data
