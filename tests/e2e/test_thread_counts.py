"""memrep gives the same report on one CPU, where it does each step in turn, as on several."""
import gzip
import os
import subprocess

import pytest
from harness import FIXTURES, MEMREP
from report_inputs import write_recording

VIEWS = ["--overview", "--advise", "--waiting", "--sharing", "--html -", "--pprof -",
         "--overview --cpu 0", "--overview --where weight>20"]


@pytest.fixture(scope="module", params=["hardware", "timer", "1.db", "2.db"])
def recording(request, tmp_path_factory):
    if request.param.endswith(".db"):
        return FIXTURES / "formats" / request.param
    return write_recording(tmp_path_factory.mktemp("threads") / "test.db", 7, 3000,
                           timer=request.param == "timer")


@pytest.mark.parametrize("view", VIEWS)
def test_one_cpu_gives_the_same_report(recording, view):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("this machine has one CPU")

    def output(allowed):
        written = subprocess.run(
            ["taskset", "-c", ",".join(map(str, allowed)), MEMREP, "-i", recording, *view.split()],
            check=True, capture_output=True).stdout
        return gzip.decompress(written) if "--pprof" in view else written

    assert output(cpus) == output([min(cpus)]) != b""
