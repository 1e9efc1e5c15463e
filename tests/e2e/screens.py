"""Drives the terminal view, and reads its screens."""
import re

from tmux import PROMPT

REVERSE = re.compile(r"\x1b\[([\d;]*;)?7m")


def start(terminal, command="memrep", title="Advice of"):
    terminal.enter(command)
    return terminal.wait(f"^{title}")


def go(terminal, key, title):
    terminal.press(*key.split())
    return terminal.wait(f"^{title}")


def answer(terminal, key, text, title):
    terminal.press(key)
    terminal.enter(text)
    return terminal.wait(f"^{title}")


def rows(screen):
    """Of each line that starts with a percentage, its words."""
    return [line.split() for line in screen.splitlines() if re.match(r" *\d+\.\d\d% ", line)]


def counted(screen):
    return sum(int(row[1]) for row in rows(screen))


def current(terminal):
    """The line of the cursor, which is in reverse video."""
    line = next(line for line in terminal.screen("-e").splitlines()[2:] if REVERSE.search(line))
    return re.sub(r"\x1b\[[\d;]*m", "", line)


def command_of(terminal):
    terminal.press(":")
    text = terminal.wait("Any key returns", "-J").split("(Any key")[0]
    terminal.press("Space")
    terminal.wait("^1 Advice")
    return text.splitlines()[-1]


def status(terminal):
    terminal.wait(lambda screen: screen.rstrip().endswith(PROMPT))
    terminal.enter("echo status=$?")
    return int(re.search(r"^status=(\d+)", terminal.wait(r"^status=\d"), re.M)[1])
