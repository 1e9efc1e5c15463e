"""Synthetic inputs for the tests of memrep, and a reader of its text tables."""
import contextlib
import functools
import random
import re
import sqlite3
import tempfile

from harness import FIXTURES, ROOT, memrec, query

KERNEL_BASE = 0xFFFF_FFFF_8100_0000
SYMBOLS = ["main", "walk", "Walk", "std::map<int, long>::at", "copy", "copy", "zero"]
LEVELS = [(0x142, "L1 hit"), (0x442, "L2 hit"), (0x1042, "RAM hit"), (None, "RAM (inferred)"),
          (0x21, None)]


def signed(number):
    return number - (1 << 64) if number is not None and number >> 63 else number


def edit(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@functools.cache
def definitions(kind):
    """The statements that make a new recording's views, or its triggers."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/memrec.db"
        memrec("--import", next((FIXTURES / "power10-guest").glob("*.data")), "-o", path)
        return "".join(f"{sql};" for sql, in query(
            path, "select sql from sqlite_master where type = ? and name != 'power_samples'", kind))


def write_recording(path, seed, samples, timer=False):
    """Fills the tables directly: two events, NULLs wherever they can be, equal rows under several
    ids, and addresses on both sides of 2^63."""
    chance = random.Random(seed)
    pick = chance.choice
    db = sqlite3.connect(path)
    db.executescript("pragma application_id = 0x6d656d72; pragma user_version = 2; begin;"
                     + (ROOT / "schema/tables.sql").read_text()
                     + definitions("view")
                     + "alter table raw_registers add ax; commit;")

    def insert(table, columns, rows):
        marks = ", ".join("?" * len(columns.split(",")))
        db.executemany(f"insert into {table} ({columns}) values ({marks})", rows)

    insert("meta", "key, value", [("arch", "x86_64"), ("complete", 1), ("lost_samples", 0)])
    insert("raw_event", "name, source, scale",
           [("loads", "timer" if timer else "pebs", 2.5), ("stores", "pebs", 1)])
    insert("raw_cpu", "cpu, core, socket, node", [(n, n // 2, n // 4, n // 4) for n in range(6)])
    insert("raw_thread", "address_space, pid, tid, comm",
           [(1, 10, 10, "app"), (1, 10, 11, "worker"), (2, 20, 20, "app"), (3, 30, 30, None)])
    insert("raw_binary", "name, path", [("app", "/bin/app"), ("libc.so.6", "/lib/libc.so.6")])
    insert("raw_symbol", "binary_id, name, offset, size",
           [(1 + n % 2, name, 0x100 * n, 0x100) for n, name in enumerate(SYMBOLS)])
    insert("raw_instruction", "binary_id, offset, mode, symbol_id, srcline",
           [(1 + n % 2, 0x100 * n + 4 * at, 2, n + 1, pick([None, "a.c:1", "a.c:22", "b.c:3"]))
            for n in range(len(SYMBOLS)) for at in range(4)]
           + [(2, 0x9000, 2, None, None), (None, signed(KERNEL_BASE), 1, None, None)])
    mappings = [("app", "file", 0x60_0000, 1, 0x40_0000),
                ("[heap]", "heap", 0x7000_0000, None, None),
                ("[kernel]", "kernel", signed(KERNEL_BASE), None, None)]
    insert("raw_mapping", "name, region, start, binary_id, bias, path, size, offset, shared",
           [(*mapping, "", 0x10_0000, 0x2000, 0) for mapping in mappings])
    insert("raw_variable", "binary_id, address, size, name",
           [(1, 0x20_0000, 24, "table"), (1, 0x20_0040, 200, "counters")])
    insert("raw_range", "start, last, name", [(0x7000_0010, 0x7000_00FF, "pool")])
    insert("raw_data_source", "data_src, mem, snoop",
           [(*level, pick([None, "Hit", "HitM"])) for level in LEVELS for _ in range(2)])
    contexts = [(thread, 0x1000 * thread, mapping)
                for thread in range(1, 5) for mapping in (1, 2, 3, None)]
    insert("raw_context", "thread_id, code_bias, mapping_id", contexts)
    insert("raw_site", "event_id, instruction_id, data_source_id, op, samples, cost, period_cost",
           [(1 + n % 2, chance.randint(1, 30), pick([None, *range(1, 11)]), pick([1 + n % 2, None]),
             0, 0, 0) for n in range(120)])
    insert("raw_latency", "event_id, weight, ins_lat, issue_lat, samples, period",
           [(1 + n % 2, pick([None, 4, 4, 9, 40, chance.randint(1, 900)]), pick([None, 0, 7, 12]),
             pick([None, 3]), 0, 0) for n in range(60)])

    rows = []
    for number in range(samples):
        event, context = chance.randrange(2), chance.randrange(len(contexts))
        mapping = contexts[context][2]
        addr = (mappings[mapping - 1][2] + 8 * int(chance.random() ** 4 * 0x2_0000) if mapping
                else pick([None, 0, 0x1234, -(1 << 63)]))
        rows.append((1 + event + 2 * chance.randrange(60), 1 + event + 2 * chance.randrange(30),
                     context + 1, addr, pick([1, 100, 250000]), pick([None, *range(8)]),
                     5_000_000_000 + 100_000 * number))
    insert("raw_sample", "site_id, latency_id, context_id, addr, period, cpu, time_ns", rows)
    insert("raw_registers", "sample_id, ax",
           [(number, pick([0, 7, -1, None])) for number in range(1, samples, 3)])
    db.executescript("""
        update raw_site set (samples, cost, period_cost) = (t.samples, t.cost, t.period_cost)
        from (select site_id, count(*) as samples, sum(cost) as cost,
                     total(cost * iif(source = 'timer', 1, s.period)) as period_cost
              from samples s join raw_sample using (id) join raw_event e on e.name = event
              group by 1) t where site_id = id;
        update raw_latency set (samples, period) = (t.samples, t.period)
        from (select latency_id, count(*) as samples, sum(period) as period
              from raw_sample group by 1) t where latency_id = id;""" + definitions("trigger"))
    db.close()
    return path


def text_tables(text):
    """Each table of perf's or memrep's text, as its headers and then its rows of cells."""
    tables, previous = [], ""
    for line in text.splitlines():
        if line.startswith("# ..."):
            tables.append([[previous[slice(*dots.span())].strip()
                            for dots in re.finditer(r"\.+", line)]])
        elif line.strip() and not line.startswith("#"):
            tables[-1].append(re.split(r"\s{2,}", line.strip()))
        previous = line
    return tables
