"""What `cmake --install` gives, used from outside the checkout."""
import os
import re
import shutil

import pytest

from harness import (BUILD, FIXTURES, MEMREC, MEMREP, ROOT, need_program, need_root, need_timer,
                     run, scalar, workload)

STRANGER = 65534


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def options_of(command):
    return re.findall(r"^  (?:-., |    )(--[a-z-]+)", run(command, "--help").stdout, re.M)


def test_installed_commands_find_their_library(prefix, in_folder):
    need_timer()
    run(prefix / "bin/memrec", "--source=timer", "--heap", "sh", "-c",
        f"grep -q {prefix}/.*memrec-heap /proc/self/maps && {workload('family.c')} spin 100")
    assert scalar("memrec.db", "select count(*) from samples where sym = 'in_spin'") > 0
    assert "in_spin" in run(prefix / "bin/memrep", "--sort=sym").stdout
    assert (prefix / "include/memrec.h").exists()


def test_memrep_imports_with_no_file_beside_it(in_folder):
    arguments = "-i", next((FIXTURES / "power10-guest").glob("*.data")), "-s", "dso"
    assert run(shutil.copy(MEMREP, in_folder), *arguments).stdout == run(MEMREP, *arguments).stdout


@pytest.mark.parametrize("planted", ["beside", "library", "folder", "link"])
def test_another_users_library_is_not_loaded(prefix, in_folder, planted):
    """As when a command was copied to /tmp or /tmp/bin, where anyone can add the rest."""
    need_root("giving a file to another user")
    need_timer()
    name, arguments = "libmemrec-heap.so", ["--source=timer", "--heap", "true"]
    top = shutil.copytree(prefix, in_folder / "top")
    library = next(top.rglob(name))
    theirs = library if planted == "library" else library.parent
    if planted == "beside":
        theirs = library.rename(top / "bin" / name)
    elif planted == "link":
        theirs.symlink_to(theirs.rename(top / "moved"))
    os.lchown(theirs, STRANGER, STRANGER)
    program = top / "bin/memrec"
    assert f"{theirs} belongs to another user" in run(program, *arguments, status=1).stderr

    os.chown(program, STRANGER, STRANGER)  # To run it is to trust its owner.
    run(program, *arguments)


@pytest.mark.parametrize("command", [MEMREC, MEMREP], ids=["memrec", "memrep"])
def test_reference_has_every_option(command):
    page = (ROOT / "docs" / "reference" / f"{command.name}.md").read_text()
    assert [name for name in options_of(command) if not re.search(rf"{name}\b", page)] == []


@pytest.mark.parametrize("command", ["memrec", "memrep"])
def test_man_page(prefix, command):
    need_program("lowdown")
    page = (prefix / "share/man/man1" / f"{command}.1").read_text()
    assert re.search(rf'^\.SH\s"?NAME"?\n(\..*\n)*{command} \\?- ', page, re.M)


@pytest.mark.parametrize("words, expected", [
    (["memrep", "--sort", "=", "sym,local_w"], ["sym,local_weight"]),
    (["memrep", "-s", "+dcache"], ["+dcacheline"]),
    (["memrep", "--order-"], ["--order-by"]),
    (["memrec", "--source", "="], ["auto", "hardware", "timer", "ptrace"]),
    (["memrec", "-t", "load,s"], ["load,store"])])
def test_bash_completion(prefix, words, expected):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_memrec_complete "$1" "${!#}"; echo "${COMPREPLY[@]}"')
    completions = prefix / "share/bash-completion/completions" / words[0]
    offered = run("bash", "-c", script, "bash", completions, prefix / "bin" / words[0], *words[1:])
    assert offered.stdout.split() == expected


@pytest.mark.parametrize("typed, completed", [
    ("memrep --sort=sym,local_w", "--sort=sym,local_weight"), ("memrec --source h", "hardware")])
def test_zsh_completion(prefix, typed, completed, in_folder):
    script = f"""zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'path=({prefix}/bin $path); fpath=({prefix}/share/zsh/site-functions $fpath)'
        zpty -w shell 'bindkey -e; autoload compinit; compinit -uD; echo REA""DY'
        zpty -r shell seen '*READY*'
        zpty -w shell $'{typed}\\t\\C-aecho >line \\C-e; echo DO""NE'
        zpty -r shell seen '*DONE*'"""
    run(need_program("zsh"), "-fc", script, timeout=60)
    assert completed in (in_folder / "line").read_text()
