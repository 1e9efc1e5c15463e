"""Builds synthetic perf.data files for tests. No processor produced their values.

    data = PerfData(arch="x86_64")
    loads = data.add_event("cpu/mem-loads,ldlat=30/P")
    data.comm("app")
    data.mmap(0x400000, 0x1000, "/bin/app")
    data.sample(loads, ip=0x400010, addr=0x5000, weight=30, ins_lat=34, data_src=L1_LOAD)
    data.write(tmp_path / "perf.data")              # or pipe=True, compress=81

Each record is 1000 ns after the last unless it is given a time. Records take pid, tid and cpu.
"""
import dataclasses
import struct
from pathlib import Path

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << bit for bit in range(25))
MEMORY_FIELDS = IDENTIFIER | IP | TID | TIME | ADDR | CPU | PERIOD | DATA_SRC | WEIGHT_STRUCT
READ_TIMES, READ_ID, READ_GROUP, READ_LOST = 3, 4, 8, 16
BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 17, 1 << 19
FLAG_BITS = dict(inherit=1, exclude_user=4, exclude_kernel=5, exclude_hv=6, mmap=8, comm=9, freq=10,
                 mmap_data=17, sample_id_all=18, exclude_guest=20, mmap2=23, context_switch=26)

KERNEL, USER = 1, 2
PID = 4242
NO_TASK = 0xFFFFFFFF
L1_LOAD, RAM_LOAD, L1_STORE = 0x10268100142, 0x11A68101042, 0x10268100144


@dataclasses.dataclass
class Event:
    """By default, Intel's load-latency event."""
    name: str
    id: int
    type: int = 4
    config: int = 0x1CD
    config1: int = 0
    config2: int = 0
    period: int = 1
    sample_type: int = MEMORY_FIELDS
    read_format: int = 0
    branch_type: int = 0
    intr_regs: int = 0
    user_regs: int = 0
    precise: int = 2
    flags: tuple = ("mmap", "comm", "mmap_data", "sample_id_all", "mmap2")


def padded(text, unit=8):
    raw = (text if isinstance(text, bytes) else text.encode()) + b"\0"
    return raw + bytes(-len(raw) % unit)


def zstd_stream(data, block=1000):
    """A zstd frame of stored blocks that, like perf's, never ends."""
    blocks = (data[at:at + block] for at in range(0, len(data), block))
    return b"\x28\xb5\x2f\xfd\x00\x50" + b"".join(
        (len(part) << 3).to_bytes(3, "little") + part for part in blocks)


class PerfData:
    def __init__(self, arch="x86_64", big_endian=False, attr_size=128, **texts):
        """`texts` may give hostname, kernel, cpu_model and cpuid."""
        self.order = ">" if big_endian else "<"
        self.attr_size = attr_size
        self.events = []
        self.records = []
        self.features = {}
        self.pmus = {4: "cpu", 1: "software"}
        self.build_ids = []
        self.time = 0
        numbers = dict(hostname=3, kernel=4, arch=6, cpu_model=8, cpuid=9)
        for key, text in dict(texts, arch=arch).items():
            if text is not None:
                self.features[numbers[key]] = self.string(text)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        raw = padded(text, 64)
        return self.pack("I", len(raw)) + raw

    # What the header says.

    def add_event(self, name="cpu/mem-loads/P", pmu=None, **attr):
        """`attr` sets fields of Event; `pmu` names its type. A file's events need IDENTIFIER."""
        event = Event(name, 100 + len(self.events), **attr)
        self.events.append(event)
        if pmu:
            self.pmus[event.type] = pmu
        return event

    def pmu_model(self, model):
        """The caps/pmu_name of the `cpu` PMU."""
        self.features[28] = self.pack("I", 1) + self.string("pmu_name") + self.string(model)

    def topology(self, cpus):
        """`cpus` has a (core, socket, node) for each CPU."""
        self.features[7] = self.pack("II", len(cpus), len(cpus))
        lists = self.pack("I", 1) + self.string(f"0-{len(cpus) - 1}")
        self.features[13] = 2 * lists + b"".join(self.pack("II", *cpu[:2]) for cpu in cpus)
        nodes = sorted({cpu[2] for cpu in cpus})
        self.features[14] = self.pack("I", len(nodes)) + b"".join(
            self.pack("IQQ", node, 0, 0)
            + self.string(",".join(str(n) for n, cpu in enumerate(cpus) if cpu[2] == node))
            for node in nodes)

    def memory(self, block_size, nodes):
        """`nodes` maps each node to the numbers of its blocks of physical memory."""
        self.features[22] = self.words(1, block_size, len(nodes))
        for node, blocks in nodes.items():
            bits, count = sum(1 << block for block in blocks), max(blocks) + 1
            self.features[22] += self.words(node, count, count, *(
                bits >> shift & (1 << 64) - 1 for shift in range(0, count, 64)))

    def build_id(self, path, hex_id, mode=USER):
        raw = bytes.fromhex(hex_id)
        body = self.pack("i", -1) + raw.ljust(20, b"\0") + bytes([len(raw), 0, 0, 0])
        self.build_ids.append(self.framed(67, body + padded(str(path), 64), mode | 1 << 15))

    # Records.

    def framed(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.framed(kind, body, misc))

    def fields(self, event, order, pid=PID, tid=None, time=None, cpu=0, more=None):
        """Of the fields in `order`, the event's. `more` has the bytes of those not made here."""
        self.time = self.time + 1000 if time is None else time or self.time
        known = {IDENTIFIER: self.words(event.id), ID: self.words(event.id),
                 STREAM_ID: self.words(event.id), CPU: self.pack("II", cpu, 0),
                 TID: self.pack("II", pid, pid if tid is None else tid),
                 TIME: self.words(self.time if time is None else time), **(more or {})}
        return b"".join(known[field] for field in order if event.sample_type & field)

    def kernel_record(self, kind, body, misc=0, event=None, **where):
        event = event or self.events[0]
        order = (TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER)
        trailer = self.fields(event, order, **where) if "sample_id_all" in event.flags else b""
        self.add(kind, body + trailer, misc)

    def comm(self, name, pid=PID, tid=None, is_exec=False, **where):
        body = self.pack("II", pid, tid or pid) + padded(name)
        self.kernel_record(3, body, is_exec << 13, pid=pid, tid=tid, **where)

    def fork(self, pid, tid=None, parent=PID, kind=7, **where):
        body = self.pack("IIIIQ", pid, parent, tid or pid, parent, self.time)
        self.kernel_record(kind, body, pid=parent, **where)

    def exit(self, pid=PID, tid=None, **where):
        self.fork(pid, tid, pid, kind=4, **where)

    def mmap(self, start, size, path, offset=0, protection="r-x", shared=False, inode=0,
             device=(0, 0), build_id=None, pid=PID, **where):
        identity = self.pack("IIQQ", *device, inode, 0)
        if build_id:
            identity = bytes([len(build_id) // 2, 0, 0, 0]) + bytes.fromhex(build_id.ljust(40, "0"))
        bits = sum(1 << "rwx".index(letter) for letter in protection.replace("-", ""))
        body = (self.pack("IIQQQ", pid, pid, start, size, offset) + identity
                + self.pack("II", bits, 1 if shared else 2) + padded(str(path)))
        misc = USER | ("x" not in protection) << 13 | bool(build_id) << 14
        self.kernel_record(10, body, misc, pid=pid, **where)

    def kernel_mmap(self, start, size, path="[kernel.kallsyms]_text", offset=None):
        body = self.pack("IIQQQ", NO_TASK, 0, start, size, start if offset is None else offset)
        self.kernel_record(1, body + padded(path), KERNEL, time=0)

    def cgroup(self, number, path):
        self.kernel_record(19, self.words(number) + padded(path))

    def switch(self, out=False, **where):
        self.kernel_record(14, b"", out << 13, **where)

    def lost(self, event, count, **where):
        self.kernel_record(2, self.words(event.id, count), event=event, **where)

    def lost_samples(self, event, count, **where):
        """With time=0, this is one of the totals that perf writes at the end."""
        self.kernel_record(13, self.words(count), event=event, **where)

    def throttle(self, event):
        self.kernel_record(5, self.words(self.time, event.id, event.id), event=event)

    def end_round(self):
        self.add(68)

    def counters(self, event, values):
        times = self.words(1, 1) if event.read_format & READ_TIMES else b""
        lost = self.words(0) if event.read_format & READ_LOST else b""
        if event.read_format & READ_GROUP:
            return self.words(len(values)) + times + b"".join(
                self.words(value, member.id) + lost for member, value in values)
        return self.words(values[0][1] if values else 0) + times + self.words(event.id) + lost

    def sample(self, event, ip=0, addr=0, period=1, weight=0, ins_lat=0, p_stage_cyc=0, data_src=0,
               phys_addr=0, cgroup=0, data_page_size=0, code_page_size=0, intr_regs=(),
               user_regs=(), callchain=(), raw=bytes(4), branches=0, stack=b"", aux=b"",
               counters=(), mode=USER, exact=True, **where):
        """Registers are lists in bit order; `counters` has an (event, value) for each member."""
        words = self.words
        branch_words = (branches * (4 if event.branch_type & BRANCH_COUNTERS else 3)
                        + bool(event.branch_type & BRANCH_HW_INDEX))
        more = {
            IP: words(ip), ADDR: words(addr), PERIOD: words(period),
            READ: self.counters(event, counters), CALLCHAIN: words(len(callchain), *callchain),
            RAW: self.pack("I", len(raw)) + raw, BRANCH_STACK: words(branches, *[7] * branch_words),
            REGS_USER: words(2 * bool(user_regs), *user_regs),
            STACK_USER: words(len(stack)) + (stack and stack + words(len(stack))),
            WEIGHT: words(weight), WEIGHT_STRUCT: words(weight | ins_lat << 32 | p_stage_cyc << 48),
            DATA_SRC: words(data_src), TRANSACTION: words(0),
            REGS_INTR: words(2 * bool(intr_regs), *intr_regs), PHYS_ADDR: words(phys_addr),
            CGROUP: words(cgroup), DATA_PAGE_SIZE: words(data_page_size),
            CODE_PAGE_SIZE: words(code_page_size), AUX: words(len(aux)) + aux}
        order = (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW,
                 BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, WEIGHT_STRUCT, DATA_SRC, TRANSACTION,
                 REGS_INTR, PHYS_ADDR, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, AUX)
        self.add(9, self.fields(event, order, more=more, **where), mode | exact << 14)

    def auxtrace(self, chunk, offset=0, cpu=0, tid=NO_TASK):
        chunk += bytes(-len(chunk) % 8)
        index = 0 if cpu == NO_TASK else cpu
        self.add(71, self.pack("QQQIIII", len(chunk), offset, 0, index, tid, cpu, 0))
        self.records[-1] += chunk

    # Output.

    def attr(self, event):
        bits = [FLAG_BITS[name] for name in event.flags]
        if self.order == "<":
            flags = sum(1 << bit for bit in bits) | event.precise << 15
        else:
            flags = sum(1 << 63 - bit for bit in bits) | event.precise << 47
        raw = self.pack("II5Q8x4Q8xQ", event.type, self.attr_size, event.config, event.period,
                        event.sample_type, event.read_format, flags, event.config1, event.config2,
                        event.branch_type, event.user_regs, event.intr_regs)
        return raw.ljust(self.attr_size, b"\0")[:self.attr_size]

    def all_features(self):
        features = {16: self.pack("I", len(self.pmus)) + b"".join(
            self.pack("I", number) + self.string(name) for number, name in self.pmus.items())}
        if all(event.name for event in self.events):
            features[12] = self.pack("II", len(self.events), self.attr_size) + b"".join(
                self.attr(event) + self.pack("I", 1) + self.string(event.name)
                + self.words(event.id) for event in self.events)
        if self.build_ids:
            features[2] = b"".join(self.build_ids)
        return dict(sorted({**features, **self.features}.items()))

    def body(self, compress=None):
        """The records. `compress` is 81 or 83, the type of the records that are to hold them."""
        plain = b"".join(self.records)
        if not compress:
            return plain
        stream = zstd_stream(plain)
        parts = [stream[at:at + 777] for at in range(0, len(stream), 777)]
        if compress == 83:
            parts = [self.words(len(part)) + part + bytes(-len(part) % 8) for part in parts]
        return b"".join(self.framed(compress, part) for part in parts)

    def to_bytes(self, pipe=False, compress=None, finished=True, word_bits=64):
        magic = self.words(int.from_bytes(b"PERFILE2", "little"))
        features, body = self.all_features(), self.body(compress)
        if pipe:
            start = [self.framed(64, self.attr(event) + self.words(event.id))
                     for event in self.events]
            start += [self.framed(80, self.words(number) + raw + bytes(-len(raw) % 8))
                      for number, raw in features.items() if number != 2]
            return magic + self.words(16) + b"".join(start + self.build_ids) + body

        ids = self.words(*(event.id for event in self.events))
        attrs = b"".join(self.attr(event) + self.words(104 + 8 * index, 8)
                         for index, event in enumerate(self.events))
        data_at = 104 + len(ids) + len(attrs)
        present = sum(1 << number for number in features)
        feature_map = b"".join(self.pack("Q" if word_bits == 64 else "I",
                                         present >> shift & (1 << word_bits) - 1)
                               for shift in range(0, 256, word_bits))
        header = magic + self.words(104, self.attr_size + 16, 104 + len(ids), len(attrs), data_at,
                                    len(body) * finished, 0, 0) + feature_map
        table, at = b"", data_at + len(body) + 16 * len(features)
        for raw in features.values():
            table += self.words(at, len(raw))
            at += len(raw)
        return header + ids + attrs + body + (table + b"".join(features.values())) * finished

    def write(self, path, **form):
        Path(path).write_bytes(self.to_bytes(**form))
        return Path(path)
