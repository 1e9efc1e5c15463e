"""Writes large synthetic perf.data files. No processor produced their values.

The samples are Intel-style loads at instructions all over this machine's libc and libsqlite3. A few
instructions and addresses are hot and most are seen once or twice, so reports by address are long.
"""
import ctypes
import dataclasses
import itertools
import multiprocessing
import random
import struct
import subprocess
import sys
from pathlib import Path
from typing import Iterator

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
import perfdata_writer as writer  # noqa: E402

HEAP, HEAP_WORDS = 0x7E00_0000_0000, 1 << 27
CODE, CODE_SIZE = 0x7F00_0000_0000, 1 << 24
BYTES_BETWEEN_ACCESSES = 48
SAMPLES_A_ROUND = 10000
FIELDS = writer.MEMORY_FIELDS & ~writer.IDENTIFIER
SAMPLE = struct.Struct("<IHH QII QQ IIQ IHH Q")
SAMPLE_RECORD, ROUND_RECORD = 9, 68
THREADS, CONTENDED_LINES, HITM_LOAD = 8, 200, 0x106_6880_0842

# The percentage of loads, their data source, their least latency and its mean excess.
LEVELS = [(55, 0x102_6810_0142, 5, 3),      # L1
          (10, 0x118_6810_0242, 20, 60),    # Line fill buffer
          (14, 0x104_6810_0442, 14, 5),     # L2
          (12, 0x106_6810_0842, 50, 25),    # L3
          (9, 0x11A_6810_1042, 200, 120)]   # RAM


def find_library(name: str) -> str:
    ctypes.CDLL(name)
    stem = name.rsplit(".", 1)[0]  # The file's version need not be the soname's.
    return next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()
                if f"/{stem}." in line)


def code_offsets(library: str) -> Iterator[int]:
    symbols = subprocess.run(["nm", "--dynamic", "--defined-only", "--portability", library],
                             capture_output=True, text=True, check=True).stdout
    for words in map(str.split, symbols.splitlines()):
        if len(words) == 4 and words[1] == "T":
            start = int(words[2], 16)
            yield from range(start, start + int(words[3], 16), BYTES_BETWEEN_ACCESSES)


@dataclasses.dataclass
class Bulk:
    count: int
    seed: int
    threaded: bool
    ips: list[int]
    popularity: list[float]  # Cumulative.

    def round_at(self, first: int) -> bytes:
        """Each round has a generator of its own, so that several processes can make them."""
        chance = random.Random(f"{self.seed} {first}")
        size = min(SAMPLES_A_ROUND, self.count - first)
        records = []
        for number, ip, (_, source, least, excess) in zip(
                range(first, self.count),
                chance.choices(self.ips, cum_weights=self.popularity, k=size),
                chance.choices(LEVELS, [level[0] for level in LEVELS], k=size)):
            weight = least + int(excess * chance.expovariate(1))
            records.append(SAMPLE.pack(
                SAMPLE_RECORD, writer.USER, SAMPLE.size, ip, writer.PID, writer.PID,
                1_000_000 + 250 * number, HEAP + 8 * int(HEAP_WORDS * chance.random() ** 6),
                number % 4, 0, 1, weight, weight + int(6 * chance.random()), 0, source))
        part = b"".join(records) + struct.pack("<IHH", ROUND_RECORD, 0, 8)
        return with_threads(part, chance) if self.threaded else part


def rounds(count: int, seed: int, threaded: bool, ips: list[int]) -> Iterator[bytes]:
    random.Random(seed).shuffle(ips)
    popularity = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(ips))))
    with multiprocessing.Pool() as pool:
        yield from pool.imap(Bulk(count, seed, threaded, ips, popularity).round_at,
                             range(0, count, SAMPLES_A_ROUND), chunksize=10)


def with_threads(part: bytes, chance: random.Random) -> bytes:
    """Deals a round out to THREADS threads, makes a quarter of it stores, and moves a twentieth to
    contended lines: even ones are shared falsely, and odd ones truly."""
    records = []
    for *start, _, time, addr, _, _, period, weight, ins_lat, _, source in SAMPLE.iter_unpack(
            part[:-8]):
        thread = chance.randrange(THREADS)
        addr = HEAP + ((addr - HEAP) // THREADS & ~7) + 8 * HEAP_WORDS // THREADS * thread
        if chance.random() < 0.05:
            line = int(CONTENDED_LINES * chance.random() ** 3)
            start[3] = CODE + 0x30000 + 16 * line
            addr = HEAP + 8 * HEAP_WORDS - 64 * (line + 1) + 8 * thread * (line % 2 == 0)
            source, weight = HITM_LOAD, weight + 150
        if chance.random() < 0.25:
            source, weight, ins_lat = writer.L1_STORE, 0, 0
        records.append(SAMPLE.pack(*start, writer.PID + thread, time, addr, thread, 0, period,
                                   weight, ins_lat, 0, source))
    return b"".join(records) + part[-8:]


def write_bulk(path: Path, count: int, seed: int, threaded: bool = False) -> None:
    """A threaded file has AMD's event, which samples both loads and stores."""
    data = writer.PerfData()
    if threaded:
        data.add_event("ibs_op//", "ibs_op", type=11, config=0, sample_type=FIELDS)
        data.topology([(cpu, cpu % 2, cpu % 2) for cpu in range(THREADS)])
    else:
        data.add_event("cpu/mem-loads,ldlat=3/P", config1=3, sample_type=FIELDS)
    data.comm("bulk")
    data.mmap(HEAP, 8 * HEAP_WORDS, "//anon", protection="rw-")
    ips: list[int] = []
    for start, name in zip(itertools.count(CODE, CODE_SIZE), ["libc.so.6", "libsqlite3.so.0"]):
        library = find_library(name)
        data.mmap(start, CODE_SIZE, library)
        ips += (start + offset for offset in code_offsets(library))

    # The samples are streamed in between the other records and the features, which move up.
    frame = data.to_bytes()
    data_at, data_size = struct.unpack_from("<QQ", frame, 40)
    table_at = data_at + data_size
    table_end = table_at + 16 * len(data.all_features())
    with path.open("wb") as out:
        out.write(frame[:table_at])
        added = sum(out.write(part) for part in rounds(count, seed, threaded, ips))
        for offset, size in struct.iter_unpack("<QQ", frame[table_at:table_end]):
            out.write(struct.pack("<QQ", offset + added, size))
        out.write(frame[table_end:])
        out.seek(48)
        out.write(struct.pack("<Q", data_size + added))
