"""Makes a long recording of a short one, far faster than recording or importing it."""
import contextlib
import shutil
import sqlite3
from pathlib import Path

# The columns that move on with each copy, and the table by whose largest id they do.
MOVED_IDS = {
    "raw_thread": {"id": "raw_thread", "address_space": "raw_thread"},
    "raw_context": {"id": "raw_context", "thread_id": "raw_thread"},
    "raw_sample": {"id": "raw_sample", "context_id": "raw_context"},
    "raw_tick": {"id": "raw_tick", "context_id": "raw_context"},
    "raw_loop_tick": {"id": "raw_loop_tick"},
    "raw_fault": {"id": "raw_fault", "thread_id": "raw_thread"},
    "raw_address_age": {"sample_id": "raw_sample"},
}
TOTALS = """
    update raw_site set samples = samples * {0}, cost = cost * {0}, period_cost = period_cost * {0};
    update raw_latency set samples = samples * {0}, period = period * {0};
    update raw_skipped set samples = samples * {0}, cost = cost * {0};
    update meta set value = value * {0} where key = 'cpu_ns'"""
PID_LIMIT = 1 << 22


def replicate(source: Path, path: Path, copies: int) -> None:
    """As if the program had run again and again. Each run has its own processes and threads, and so
    its own cache lines."""
    draft = shutil.copy(source, path.with_suffix(".draft"))
    with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db:
        def number(sql: str) -> int:
            return int(db.execute(sql).fetchone()[0] or 0)

        db.execute("pragma journal_mode = off")
        db.execute("attach ? as source", [str(source)])
        triggers = db.execute("select name, sql from main.sqlite_schema "
                              "where type = 'trigger'").fetchall()
        for name, _ in triggers:
            db.execute(f"drop trigger main.{name}")
        span = number("select max(time_ns) - min(time_ns) + 1 from raw_sample")
        for table, ids in MOVED_IDS.items():
            steps = {"time_ns": span, "pid": PID_LIMIT, "tid": PID_LIMIT} | {
                column: number(f"select max(id) from source.{owner}")
                for column, owner in ids.items()}
            values = ", ".join(f"{name} + :copy * {steps[name]}" if name in steps else name
                               for _, name, *_ in db.execute(f"pragma table_info({table})"))
            for copy in range(1, copies):
                db.execute(f"insert into main.{table} select {values} from source.{table}",
                           {"copy": copy})
        db.executescript(";".join([TOTALS.format(copies), *(sql for _, sql in triggers)]))
        # Any edit that the triggers see makes the views stop using their cache, which is now stale.
        db.execute("update raw_event set scale = scale")
    Path(draft).rename(path)
