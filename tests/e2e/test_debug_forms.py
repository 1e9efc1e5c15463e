"""Each form of DWARF gives what the plain one gives, from disk or from a debuginfod server."""
import ctypes
import glob
import http.server
import os
import re
import shlex
import shutil
import threading
from pathlib import Path

import pytest

from harness import MEMREC, memrec, memrep, need_program, need_timer, query, run

pytestmark = pytest.mark.usefixtures("in_folder")

SOURCE = """#include <stdlib.h>
struct node { long key; struct node *next; long rest[6]; };
static inline struct node *step(struct node *node) { return node->next; }
__attribute__((noinline)) struct node *follow(struct node *node)
{ for (long round = 0; round < 30000000; round++) node = step(node); return node; }
extern long counts[64];
__asm__(".pushsection .bss; .globl counts; .balign 64; counts: .zero 512; .popsection");
int main(void)
{
    struct node *nodes = calloc(64, sizeof *nodes);
    for (int at = 0; at < 64; at++) nodes[at].next = &nodes[(at + 7) % 64];
    for (int at = 0; at < 5000000; at++) __atomic_fetch_add(&counts[1], 1, __ATOMIC_SEQ_CST);
    return !follow(nodes);
}"""
NAMED = [("app.c:3", "step", "struct node", "next")]
GCC, CLANG = "gcc -O2 -g -c app.c ", "clang -O2 -g -c app.c "
LINK = "; gcc app.o -o app"

# How to build it, and the first elfutils that reads it.
FORMS = {
    "zlib-gnu": (GCC + LINK + " -gz=zlib-gnu", 0),
    "zstd": (GCC + LINK + "; objcopy --compress-debug-sections=zstd app", 189),
    "dwo": (GCC + "-gsplit-dwarf" + LINK, 0),
    "single file": (CLANG + "-gsplit-dwarf=single" + LINK, 0),
    "split type units": (GCC + "-gsplit-dwarf -fdebug-types-section" + LINK, 0),
    "dwp": (CLANG + "-gsplit-dwarf" + LINK + "; llvm-dwp -e app -o app.dwp; rm app.dwo", 191),
}


def libdw_version():
    version = ctypes.CDLL("libdw.so.1").dwfl_version
    version.restype = ctypes.c_char_p
    return int(version(None).split(b".")[1])


def build(commands):
    need_timer()
    Path("app.c").write_text(SOURCE)
    for command in commands.split("; "):
        name, *arguments = shlex.split(command)
        run(need_program(name), *arguments)


def record(*options, **settings):
    return memrec("--source=timer", "--no-probe", "-U", *options, "./app", **settings).stderr


def hottest_names(function="follow"):
    return query("memrec.db", "select srcline, inlined, data_type, data_field from samples where "
                              "sym glob ? group by 1, 2, 3, 4 order by count(*) desc limit 1",
                 function)


def has_named_global():
    return bool(query("memrec.db", "select 1 from samples where data_sym = 'counts'"))


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    commands, needed = FORMS[form]
    build(commands)
    said = record()
    assert has_named_global()
    if libdw_version() >= needed:
        assert hottest_names() == NAMED and "debug information" not in said
    else:
        report = memrep("--sort=type", "--dsos=app")  # A sample in the loader may have a type.
        for text in (said, report.stdout + report.stderr, memrep("--layout=node", status=1).stderr):
            assert f"needs libdw 0.{needed}" in text and "-g" not in text.split()


def test_the_parts_that_bolt_splits_off():
    bolt = shutil.which("llvm-bolt") or next(iter(glob.glob("/usr/bin/llvm-bolt-*")), None)
    if not bolt:
        pytest.skip("needs llvm-bolt")
    Path("profile").write_text("no_lbr\n1 follow 0 1000\n")
    build(CLANG + "; gcc app.o -Wl,-q -o whole")
    run(bolt, "whole", "-o", "app", "--data=profile", "--split-functions", "--split-strategy=all",
        "--update-debug-sections", "--lite=0")
    record()
    assert hottest_names("follow.cold*") == NAMED and has_named_global()


def test_a_missing_dwo_file_is_named_as_the_cause():
    build(FORMS["dwo"][0] + "; rm app.dwo")
    assert ".dwo or .dwp files were not found" in record()


@pytest.fixture
def server(in_folder):
    """Serves app.whole as app's debug file. Yields an environment for it, and its requests."""
    build(GCC + LINK + " -Wl,--build-id=0x0123456789abcdef; cp app app.whole; strip app")
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path != "/buildid/0123456789abcdef/debuginfo":
                return self.send_error(404)
            body = Path("app.whole").read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items()
                       if not re.search("proxy|debuginfod", name, re.I)}
        yield dict(environment, DEBUGINFOD_URLS=f"http://127.0.0.1:{listener.server_port}",
                   DEBUGINFOD_CACHE_PATH=os.path.abspath("cache")), requests
        listener.shutdown()


def test_debuginfod_is_asked_only_on_request(server):
    environment, requests = server
    record(env=environment)
    memrec("--resolve", "memrec.db", env=environment)
    assert not requests and not hottest_names()
    memrec("--resolve", "memrec.db", "--debuginfod", env=environment)
    assert hottest_names() == NAMED and has_named_global()


def test_debuginfod_names_a_new_recording(server):
    environment, requests = server
    assert "stripped" not in record("--debuginfod", env=environment)
    assert hottest_names() == NAMED and has_named_global()
    assert requests.count("/buildid/0123456789abcdef/debuginfo") == 1
    environment["DEBUGINFOD_URLS"] = ""
    assert "DEBUGINFOD_URLS" in run(MEMREC, "--debuginfod", "true", env=environment,
                                    status=None).stderr
