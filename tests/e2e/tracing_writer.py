"""Builds the tracepoint formats of a synthetic perf.data file, and their hits."""
import struct

import perfdata_writer as w

COMMON = [("unsigned short common_type", 0, 2, 0), ("int common_pid", 4, 4, 1)]


def trace_format(name, number, fields, printed='""'):
    """A field is (declaration, offset, size, signed)."""
    common, own = ("".join("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % field
                           for field in group) for group in (COMMON, fields))
    return f"name: {name}\nID: {number}\nformat:\n{common}\n{own}\nprint fmt: {printed}\n"


def tracing_data(systems, order="<"):
    def sized(text):
        return struct.pack(order + "Q", len(text.encode())) + text.encode()

    def count(items):
        return struct.pack(order + "I", len(items))

    return (b"\x17\x08\x44tracing0.6\0" + struct.pack(order + "BBI", order == ">", 8, 4096)
            + b"header_page\0" + sized("") + b"header_event\0" + sized("") + count([])
            + count(systems) + b"".join(name.encode() + b"\0" + count(formats)
                                        + b"".join(map(sized, formats))
                                        for name, formats in systems.items()))


def add_tracepoint(data, name, number):
    fields = w.IDENTIFIER | w.IP | w.TID | w.TIME | w.CPU | w.PERIOD | w.RAW
    return data.add_event(name, type=2, config=number, precise=0, sample_type=fields)


def hit(data, event, payload, **where):
    """`payload` starts at offset 8."""
    raw = bytes(8) + payload
    data.sample(event, raw=raw + bytes(-(len(raw) + 4) % 8), **where)


EVERY_KIND = trace_format("kinds", 7, [
    ("int small", 8, 4, 1), ("u16 port", 12, 2, 0), ("s8 tiny", 14, 1, 1), ("bool flag", 15, 1, 0),
    ("const void * * pointer", 16, 8, 0),
    ("char comm[NAME_LENGTH + 1]", 24, 8, 0),
    ("__data_loc char[] path", 32, 4, 0), ("__rel_loc char[] near", 36, 4, 0),
    ("__u8 saddr[4]", 40, 4, 0), ("u32 order[2]", 44, 8, 0), ("unsigned int time_ns", 52, 4, 0)])

CPU_FREQUENCY = trace_format("cpu_frequency", 9, [("u32 state", 8, 4, 0), ("u32 cpu_id", 12, 4, 0)])
