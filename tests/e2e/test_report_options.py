"""No option is dropped or misread in silence, and no file of the user's is overwritten."""
import pytest

from harness import memrec, memrep
from report_inputs import edit, write_recording


@pytest.fixture
def recording(in_folder):
    write_recording(in_folder / "memrec.db", 1, 400, timer=True)
    return in_folder / "memrec.db"


def rows(*options):
    return memrep("--sort=sym", "--format=csv", *options).stdout


@pytest.mark.parametrize("repeated, joined", [
    (["-S", "main", "-S", "walk"], ["-S", "main,walk"]),
    (["--cpu=0", "--cpu=1"], ["--cpu=0,1"]),
    (["--time=+0,+0.01", "--time=+0.02,+0.03"], ["--time=+0,+0.01 +0.02,+0.03"])])
def test_repeated_lists_add_up(recording, repeated, joined):
    assert rows(*repeated) == rows(*joined) != rows(*repeated[len(repeated) // 2:])


@pytest.mark.parametrize("options, words", [
    ("--limit=1 --limit=2", "given twice"), ("--layout=a --layout=b", "given twice"),
    ("-T --children", "does not go with"), ("-t load --sharing", "does not go with"),
    ("--children --no-children", "does not go with"), ("--time-quantum=1ms", "--sort=time"),
    ("--weight=1,000-", "thousands"), ("--weight=1,500-", "ambiguous"),
    ("--time=+1,+2 --time=5,6", "in the same way")])
def test_what_would_be_dropped_is_refused(recording, options, words):
    assert words in memrep(*options.split(), status=2).stderr


def test_memrec_refuses_two_outputs(in_folder):
    assert "given twice" in memrec("-o", "a.db", "-o", "b.db", "true", status=2).stderr


@pytest.mark.parametrize("view", ["--sort=sym", "--overview", "-D", "--sharing"])
def test_a_misspelt_name_in_a_list_is_named(recording, view):
    assert "'wlak' in sym=main,wlak matches no name" in memrep(view, "-S", "main,wlak").stdout


def test_html_replaces_only_its_own_page(recording, in_folder):
    (in_folder / "x.c").write_text("int main;\n")
    assert "no page from memrep" in memrep("--html=x.c", status=1).stderr
    assert (in_folder / "x.c").read_text() == "int main;\n"
    memrep("--html=page.html")
    memrep("--html=page.html")


def test_unreadable_code_is_said_first(recording):
    edit(recording, "delete from raw_skipped; insert into raw_skipped (event_id, reason, samples,"
                    " cost) select min(event_id), 'unreadable code',"
                    " 1, 3 * sum(period) from raw_latency where event_id = 1")
    assert memrep().stderr.startswith("memrep: warning: 75% of the program's ticks are missing")
