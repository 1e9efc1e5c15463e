"""A real terminal: a tmux server of our own, with one window that runs a shell."""
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Union

PROMPT = "ready>"


class Terminal:
    def __init__(self, folder: Path, commands: Path) -> None:
        """The shell works in `folder`, and finds memrec and memrep in `commands`."""
        # A socket's path must be short.
        self.private = tempfile.mkdtemp()
        self.environment = {name: value for name, value in os.environ.items()
                            if name not in ("TMUX", "NO_COLOR", "LINES", "COLUMNS")}
        self.environment.update(LC_ALL="C.UTF-8", SHELL="/bin/sh", HISTFILE="")
        path = shlex.quote(f"{commands}:{os.environ['PATH']}")
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "-c", str(folder),
                  f"PATH={path} PS1='{PROMPT} ' exec bash --norc --noprofile")
        self.wait(PROMPT)

    def close(self) -> None:
        self.tmux("kill-server")
        shutil.rmtree(self.private)

    def tmux(self, *words: str) -> str:
        return subprocess.run(["tmux", "-S", f"{self.private}/socket", *words], check=True,
                              capture_output=True, encoding="utf-8", env=self.environment).stdout

    def ask(self, variable: str) -> str:
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def screen(self, *options: str) -> str:
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, text: str) -> None:
        self.tmux("send-keys", "-l", "--", text)
        self.press("Enter")

    def wait(self, wanted: Union[str, Callable[[str], object]], *options: str) -> str:
        """Returns the screen once it is at rest and matches a pattern, or passes a test."""
        test = wanted if callable(wanted) else re.compile(wanted, re.M).search
        deadline, last = time.monotonic() + 60, None
        while True:
            screen = self.screen(*options)
            # The same twice, since a capture may come in the middle of an update.
            if screen == last and test(screen) and "\nWorking" not in screen:
                return screen
            assert time.monotonic() < deadline, f"gave up waiting for {wanted}:\n{screen}"
            if screen == last:
                time.sleep(0.002)
            last = screen
