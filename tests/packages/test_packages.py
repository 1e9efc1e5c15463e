"""The .deb and the tarball that scripts/package has built."""
import os
import re
import shutil

import pytest

from harness import FIXTURES, ROOT, need_root, need_timer, run, scalar, workload

PACKAGES = ROOT / "build-package"


@pytest.fixture
def unpacked(tmp_path):
    archive, = PACKAGES.glob("memrec-*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path, "--strip-components=1")
    return tmp_path


def check_main_job(folder, *prefix):
    need_timer()
    run(*prefix, "bin/memrec", "--source=timer", "-t", "load", "./family", "spin", 200, cwd=folder)
    assert "in_spin" in run(*prefix, "bin/memrep", "--sort=sym,dso", cwd=folder).stdout
    assert scalar(folder / "memrec.db", "select count(*) from samples where sym = 'in_spin'") > 100
    shutil.copy(next((FIXTURES / "power10-guest").glob("*.data")), folder / "perf.data")
    assert "Samples" in run(*prefix, "bin/memrep", "-i", "perf.data", "-sdso", cwd=folder).stdout


def test_deb(tmp_path):
    package, = PACKAGES.glob("memrec_*.deb")
    run("dpkg", "--extract", package, tmp_path)
    for path in ("lib/memrec/libmemrec-heap.so", "include/memrec.h", "share/man/man1/memrec.1",
                 "share/man/man1/memrep.1", "share/bash-completion/completions/memrep",
                 "share/zsh/vendor-completions/_memrec"):
        assert (tmp_path / "usr" / path).is_file()
    assert "libsqlite3-0" in run("dpkg", "--field", package, "Depends").stdout
    shutil.copy(workload("family.c"), tmp_path / "usr")
    check_main_job(tmp_path / "usr")


def test_tarball_in_an_empty_chroot(unpacked):
    need_root("chroot")
    shutil.copy(workload("family.c", "-O2", "-static"), unpacked)
    assert list(unpacked.glob("lib/libcapstone.so.?"))
    assert "memrep" in run("chroot", unpacked, "bin/memrep", "--version").stdout
    for folder in ("proc", "sys", "tmp"):
        (unpacked / folder).mkdir()
    mounts = 'mount --rbind /proc proc && mount --rbind /sys sys && exec chroot . "$@"'
    check_main_job(unpacked, "unshare", "--mount", "sh", "-c", mounts, "sh")


def test_tarball_leaves_the_command_its_own_libraries(unpacked):
    need_timer()
    os.symlink(unpacked / "bin/memrec", unpacked / "link")
    seen = run(unpacked / "link", "--source=timer", "--heap", "sh", "-c",
               "cat /proc/$PPID/comm /proc/self/maps", cwd=unpacked).stdout
    assert seen.startswith("memrec\n")
    assert set(re.findall(rf"{unpacked}/(.*)", seen)) == {"lib/memrec/libmemrec-heap.so"}


def test_preloaded_library_suits_rhel_9(unpacked):
    """It alone runs on the host's C library."""
    symbols = run("objdump", "-T", unpacked / "lib/memrec/libmemrec-heap.so").stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 34
