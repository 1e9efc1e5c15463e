"""Under a shell on a terminal, a recorded command stops and continues as it does alone."""
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import MEMREC, meta, need_timer, start_memrec, wait_until

pytestmark = pytest.mark.usefixtures("in_folder")
RECORD = f"{MEMREC} -q --source=timer --no-probe "


def setup_module():
    need_timer()


class Shell:
    def __init__(self):
        self.terminal, theirs = pty.openpty()
        self.unread = b""
        self.process = subprocess.Popen(
            ["setsid", "-cw", "bash", "--norc", "--noediting", "+o", "history", "-i"],
            stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "PS1": "outer> "})
        os.close(theirs)

    def answer(self, keys, pattern):
        """Types the keys, and returns what is printed up to the pattern's end."""
        os.write(self.terminal, keys.encode())
        while not (found := re.search(pattern.encode(), self.unread)):
            assert select.select([self.terminal], [], [], 30)[0], self.unread
            self.unread += os.read(self.terminal, 4096)
        text, self.unread = self.unread[:found.end()], self.unread[found.end():]
        return text.decode()


@pytest.fixture
def shell():
    shell = Shell()
    shell.answer("", "outer> ")
    yield shell
    os.close(shell.terminal)
    shell.process.wait(timeout=60)


def python(code):
    Path("job.py").write_text("import os, signal\n" + code)
    return f"{shlex.quote(sys.executable)} job.py\n"


@pytest.mark.parametrize("prefix", ["", RECORD, RECORD.replace("timer", "ptrace")],
                         ids=["alone", "recorded", "traced"])
class TestStops:
    @pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
    def test_a_command_that_stops_itself(self, shell, prefix, number):
        job = python(f"os.kill(os.getpid(), {number.value}); print(input('line? ').upper())")
        assert "Stopped" in shell.answer(prefix + job, "outer> ")
        shell.answer("echo status $?\n", f"status {128 + number}")
        shell.answer("fg\n", r"line\? ")
        shell.answer("abc\n", r"ABC\s+outer> ")

    def test_suspend_in_a_shell(self, shell, prefix):
        shell.answer(f"PS1=inner'> ' {prefix}bash --norc --noediting +o history\n", "inner> ")
        assert "Stopped" in shell.answer("suspend\n", "outer> ")
        shell.answer("fg\n", "inner> ")
        shell.answer("exit 7\n", "outer> ")
        shell.answer("echo status $?\n", "status 7")

    @pytest.mark.parametrize("setup", ["", "os.setpgid(0, 0)"])
    def test_ctrl_z(self, shell, prefix, setup):
        job = python(f"{setup}\nprint('ready')\nwhile True: signal.pause()")
        shell.answer(prefix + job, "ready")
        assert "Stopped" in shell.answer("\x1a", "outer> ")
        shell.answer("kill %1; while kill -0 %1; do sleep 0.05; done; echo over $?\n", "over 0")

    def test_ctrl_z_that_the_command_handles(self, shell, prefix):
        job = python("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])\n"
                     "print('ready'); signal.sigwait([signal.SIGTSTP])\n"
                     "print(input('line? ').upper())")
        shell.answer(prefix + job, "ready")
        shell.answer("\x1a", r"line\? ")
        assert "Stopped" not in shell.answer("abc\n", r"ABC\s+outer> ")


@pytest.mark.parametrize("number, status", [(signal.SIGCONT, 3), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_to_the_stopped_command_alone_wakes_memrec(number, status):
    recorder = start_memrec("--no-probe", "sh", "-c", "echo $$; kill -STOP $$; exit 3")
    command = int(recorder.stdout.readline())
    wait_until(lambda: ") T" in Path(f"/proc/{recorder.pid}/stat").read_text())
    os.kill(command, number)
    recorder.communicate(timeout=60)
    assert recorder.returncode == status and meta("memrec.db")["complete"] == 1
