"""The guide's own commands load recordings into DuckDB and ClickHouse, with nothing changed."""
import contextlib
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess

import pytest

from harness import (BUILD, ROOT, committed_samples, memrep, need_program, need_timer, query, run,
                     start_memrec, wait_until, workload)

GUIDE = (ROOT / "docs" / "guide" / "many-hosts.md").read_text()
_, EXPORT, CLICKHOUSE_INSERT = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
DUCKDB_LOAD, CLICKHOUSE_TABLE, BY_FIELD = re.findall(r"```sql\n(.*?)```", GUIDE, re.S)
CLICKHOUSE_ADDRESS, = re.findall(r"`(reinterpret.*?)`", GUIDE)
COLUMNS = ("host, rank, time_ns, cpu, pid, tid, comm, event, op, weight, cost, period, mem, dso,"
           " sym, srcline, data_type, data_field")
AWKWARD_NAMES = ["N/A", "", "=a,\"b\"\t\\N\n'é"]


def shell(script, recording, *folders):
    path = os.pathsep.join(map(str, [*folders, BUILD, os.environ["PATH"]]))
    run("bash", "-eo", "pipefail", "-c", script,
        env={**os.environ, "PATH": path, "recording": str(recording)})


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """One run, as if from three hosts. Only the last has a rank."""
    need_timer()
    original = tmp_path_factory.mktemp("hosts") / "original"
    recorder = start_memrec("-o", original, workload("laps.c"))
    try:
        wait_until(lambda: committed_samples(original) > 500)
    finally:
        recorder.terminate()
        recorder.communicate()
    paths = [original.with_name(f"{number}.db") for number in range(3)]
    for number, (path, name) in enumerate(zip(paths, AWKWARD_NAMES)):
        with contextlib.closing(sqlite3.connect(shutil.copy(original, path))) as db, db:
            db.execute("replace into meta values ('hostname', ?), ('rank', ?)",
                       (f"node{number}", 0 if number == 2 else None))
            db.execute("update raw_thread set comm = ?", (name,))
            db.execute("update raw_sample set addr = iif(id = 1, NULL, -8) where id <= 2")
        shell(EXPORT, path)
    return paths


def check_loaded(ask, address, recordings):
    expected = [(*row[:-1], row[-1] and row[-1] % 2**64) for path in recordings
                for row in query(path, f"select {COLUMNS}, addr from samples")]
    loaded = ask(f"SELECT {COLUMNS}, {address} AS number FROM samples")
    assert sorted(loaded, key=repr) == sorted(expected, key=repr)

    merged = json.loads(memrep(*recordings, "--format=json", "--sort=data_type,data_field",
                               "-F", "+cost").stdout)
    by_field = {row[1:3]: row[3] for row in ask(BY_FIELD)}
    assert by_field == {(row["data_type"], row["data_field"]): row["cost"] for row in merged}
    assert by_field["struct node", "next"] > 0


def test_duckdb(recordings):
    duckdb = shutil.which("duckdb", path=f"{ROOT}/build/conda/bin:{os.environ['PATH']}")
    if not duckdb:
        pytest.skip("needs duckdb, which Debian lacks; scripts/test installs it with micromamba")
    folder = recordings[0].parent
    run(duckdb, "-bail", "fleet.duckdb", DUCKDB_LOAD, cwd=folder)

    def ask(sql):
        printed = run(duckdb, "-list", "-noheader", "fleet.duckdb",
                      f"SELECT to_json(r) FROM ({sql}) r", cwd=folder).stdout
        return [tuple(json.loads(line).values()) for line in printed.splitlines()]

    check_loaded(ask, "addr", recordings)


@pytest.fixture
def clickhouse(in_folder):
    """A server of our own on loopback. Gives a client that is bound to it."""
    program = (shutil.which("clickhouse-server", path="/usr/sbin")
               or need_program("clickhouse-server"))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (in_folder / "config.xml").write_text(f"""<yandex>
        <logger><log>{in_folder}/log</log></logger><path>{in_folder}/data/</path>
        <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
        <mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
        <profiles><default/></profiles><quotas><default/></quotas>
        <users><default><password/><networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile><quota>default</quota></default></users></yandex>""")
    client = in_folder / "clickhouse-client"
    client.write_text(f'#!/bin/sh\nexec {need_program("clickhouse-client")}'
                      f' --host 127.0.0.1 --port {port} "$@"\n')
    client.chmod(0o755)
    server = subprocess.Popen([program, f"--config-file={in_folder}/config.xml"])
    try:
        wait_until(lambda: server.poll() is not None
                   or run(client, "--query", "SELECT 1", status=None).returncode == 0)
        assert server.poll() is None, (in_folder / "log").read_text()
        yield client
    finally:
        server.kill()
        server.wait()


def test_clickhouse(recordings, clickhouse):
    run(clickhouse, "--query", CLICKHOUSE_TABLE)
    for path in recordings:
        shell(CLICKHOUSE_INSERT, path, clickhouse.parent)

    def ask(sql):
        printed = run(clickhouse, "--output_format_json_quote_64bit_integers=0", "--query",
                      f"{sql} FORMAT JSONCompact").stdout
        return [tuple(row) for row in json.loads(printed)["data"]]

    check_loaded(ask, CLICKHOUSE_ADDRESS, recordings)
