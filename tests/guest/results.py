"""What a guest's session left behind. guest.sh says where it is."""
import csv
import io
import os
from pathlib import Path

from harness import meta, query, scalar

RESULTS = Path(os.environ["GUEST_RESULTS"])


def output(name, stream="out"):
    """Of a command of the session, which must have succeeded."""
    status = (RESULTS / f"{name}.status").read_text().strip()
    assert status == "0", (RESULTS / f"{name}.err").read_text()
    return (RESULTS / f"{name}.{stream}").read_text()


def table(name):
    return list(csv.DictReader(io.StringIO(output(name))))


def recording(name):
    output(name)
    return RESULTS / f"{name}.db"


def check_timer_recording(arch, pc):
    """Of workloads/straight_loads.c, with every register."""
    db = recording("timer")
    assert [meta(db)[key] for key in ("source", "arch", "complete")] == ["timer", arch, 1]
    [(ticks, named_loads, addresses)] = query(
        db, "select count(*), sum(op = 'load' and data_sym = 'table'), count(distinct addr)"
            " from samples where sym = 'read_table'")
    assert ticks >= 200 and named_loads >= 0.95 * ticks and addresses <= 4
    assert scalar(db, f"select count({pc}) = (select count(*) from samples) from registers")


def check_ptrace_source():
    """Of workloads/straight_loads.c, where perf_event_open is refused."""
    assert "give --source ptrace" in output("unasked", "err")
    db = recording("ptrace")
    assert [meta(db)[key] for key in ("source", "complete")] == ["ptrace", 1]
    [(stops, named_loads)] = query(db, "select count(*), sum(op = 'load' and data_sym = 'table')"
                                       " from samples where sym = 'read_table'")
    assert stops >= 10 and named_loads >= 0.8 * stops
