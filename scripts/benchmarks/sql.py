"""SQL through `memrep --sql` and the stock `sqlite3` shell, as multiples of perf's time.
A query is held against `perf mem report --sort=sym`, and `select *` against `perf script`. The real
recording is the timer's, with --heap and -g, of a workload whose data has types. perf cannot record
that, so its times there are for synthetic samples of the same number. The cases of --only are
headline, documented, view and column.
"""
import re
from pathlib import Path
from typing import Iterator, Optional, Sequence

from benchlib import ROOT, Bench, Measurement, Word, execute, print_table, verdict
from benchmarks.recording import first_row, highest_rate
from latencies import ask

HEADERS = ["Query", "`memrep --sql`, seconds", "Of perf's", "`sqlite3`, seconds", "Of perf's"]
MOST_SMALL, LEAST_LARGE = 10_000, 1_000_000
EVERYTHING = "select * from samples"
DOCUMENTED = re.findall(r"([^\n]*):\n\n```sql\n(.*?)```",
                        (ROOT / "docs/reference/sql.md").read_text(), re.S)

# The most that memrep and the shell may take of perf's time, on a large recording.
HEADLINES = {
    "select sym, count(*), sum(cost) from samples group by 1 order by 3 desc": (0.5, 3),
    "select data_type, data_field, count(*), sum(cost) from samples group by 1, 2": (0.5, 3),
    EVERYTHING: (2, 4),
}
Targets = Sequence[Optional[float]]


def cells(ours: Measurement, perf: Optional[Measurement], most: Optional[float]) -> list[str]:
    if not perf:
        return [f"{ours.seconds:.3f}", "N/A"]
    ratio = ours.seconds / perf.seconds
    judged = f" ({verdict(f'at most {most}', ratio <= most)})" if most else ""
    return [f"{ours.seconds:.3f}", f"{ratio:.2f}{judged}"]


def queries(db: Path, samples: int) -> Iterator[tuple[str, str, str, Targets]]:
    """Each query's case, title, SQL and targets."""
    small: Targets = (1 if samples <= MOST_SMALL else None, None)
    for sql, targets in HEADLINES.items():
        yield "headline", f"`{sql}`", sql, targets if samples >= LEAST_LARGE else small
    for title, sql in DOCUMENTED:
        yield "documented", title, sql, small
    for view, in ask(db, "select name from sqlite_master where name glob 'by_*'"):
        yield "view", f"`{view}`", f"select * from {view}", small
    for column, in ask(db, "select name from pragma_table_info('samples')"):
        yield "column", f"`max({column})`", f"select count(*), max({column}) from samples", small


def time_all(bench: Bench, db: Path, samples: int) -> None:
    data = bench.perf_data(samples)
    report = bench.measure_perf("mem", "report", "-i", data, "--sort=sym", "--stdio")
    script = bench.measure_perf("script", "-i", data)
    if report and script:
        print(f"\n`perf mem report` takes {report.seconds:.3f} s, and `perf script` "
              f"{script.seconds:.3f} s.")
    commands: list[list[Word]] = [[bench.memrep, "-i", db, "--sql"], ["sqlite3", "-readonly", db]]
    print_table(HEADERS, (
        [title, *(cell for command, most in zip(commands, targets)
                  for cell in cells(bench.measure(*command, sql),
                                    script if sql == EVERYTHING else report, most))]
        for kind, title, sql, targets in queries(db, samples) if bench.wants(kind)))


def record_types(bench: Bench, samples: int) -> Path:
    """The workload's time is for each of its loops, so a short trial tells how long to run it."""
    db = bench.kept("sql", f"typed-{samples}.db")
    if db.exists():
        return db
    program, trial, seconds = bench.workload("typed_data.c"), bench.folder / "trial.db", 0.1
    record: list[Word] = [bench.memrec, "--source=timer", "--heap", "-g", "-F",
                          min(highest_rate() // 2, samples)]
    execute(*record, "-o", trial, program, str(seconds))
    seconds *= samples / first_row(trial, "select count(*) from samples")[0]
    execute(*record, "-o", db, program, str(seconds))
    return db


def run(bench: Bench) -> None:
    for samples in bench.sizes:
        share = bench.recording(samples).stat().st_size / bench.perf_data(samples).stat().st_size
        print(f"\n### {samples:,} synthetic samples\n\nThe recording has {share:.1%} of the "
              "perf.data file's size"
              + f" ({verdict('at most 60%', share <= 0.6)})" * (samples >= LEAST_LARGE) + ".")
        time_all(bench, bench.recording(samples), samples)
        db = record_types(bench, samples)
        count, typed, named = first_row(
            db, "select count(*), count(data_type), count(data_sym) from samples")
        print(f"\n### {count:,} real samples: {typed:,} with a type, {named:,} in variables")
        time_all(bench, db, count)
