"""The live view, on a real pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import termios
import threading
from contextlib import contextmanager, suppress
from unittest.mock import patch

from tests.harness import wait_for
from tests.views.samples import HOSTILE, REVIEW, hold_replies, returning, reviewing

ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Terminal:
    def __init__(self, keyboard):
        self.keyboard = keyboard
        self.data = b""

    @property
    def raw(self):
        return self.data.decode(errors="replace")

    @property
    def rows(self):
        """What is left on the screen and above it, once cursor moves and erasures have been obeyed."""
        rows, at = [""], 0
        for token in re.findall(rf"{ESCAPE.pattern}|\n|[^\x1b\n\r]+", self.raw):
            if token == "\n":
                at += 1
                rows += [""] * (at == len(rows))
            elif token == "\x1b[1A":
                at -= 1
            elif token == "\x1b[2K":
                rows[at] = ""
            elif not token.startswith("\x1b"):
                rows[at] += token
        return rows

    @property
    def screen(self):
        return "\n".join(self.rows).rstrip()

    def wait_until_shown(self, pattern):
        seen = []
        wait_for(lambda: seen.append(self.screen) or re.search(pattern, seen[-1]))
        return seen[-1]

    def listen(self):
        with suppress(OSError):
            while chunk := os.read(self.keyboard, 1 << 16):
                self.data += chunk


@contextmanager
def on_terminal(flow, source, *flags, **variables):
    keyboard, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with patch.dict(os.environ, {"TERM": "xterm-256color", **variables}):
        process = flow.fork("run", flow.script(source), *flags, terminal=device, streams=(0, 1, 2))
    os.close(device)
    terminal = Terminal(keyboard)
    listener = threading.Thread(target=terminal.listen)
    listener.start()
    try:
        with process:
            yield terminal, process
            assert process.finish()[0] is not None
    finally:
        listener.join()
        os.close(keyboard)


def test_a_thousand_agents_fit_the_screen_and_leave_only_the_summary(flow):
    release = hold_replies(flow.api)
    source = f"""
        export const meta = {{ name: 'wide', phases: [{{ title: 'First' }}, {{ title: 'Second' }}] }}
        phase('First')
        log({json.dumps(HOSTILE)})
        await agent('REFUSE-ME', {{ label: '宽宽 '.repeat(20) }})
        phase('Second')
        await parallel([...Array(999).keys()].map(n => () =>
            agent(`HOLD ${{n}}`, {{ label: `${{n}} \\x1b[2J[red]${{'宽'.repeat(60)}}` }})))
    """
    with on_terminal(flow, source) as (terminal, process):
        screen = terminal.wait_until_shown(
            r"16 running  983 queued  0 throttled  1 failed  0 replayed\s+\$.* out"
        )
        os.kill(process.pid, signal.SIGTERM)
        release.set()
    frame = screen[screen.index("\nwide  ") :].split("\n")
    assert len(frame) <= 22
    assert max(map(len, frame)) <= 80
    assert max(len(row) + row.count("宽") for row in screen.split("\n") if "宽" in row) <= 80
    assert re.search(r"First +━+ 1/1  1 failed\n. Second +─+ 0/999", screen)
    assert "  0 \\x1b[2J[red]宽" in screen
    assert "red]markup[/]" in screen
    assert COLOUR.search(terminal.raw)
    assert "\x1b[2J" not in terminal.raw
    assert "\x1b]" not in terminal.raw
    assert "queued" not in terminal.screen
    assert re.search(r"flowrun resume \w+$", terminal.screen)
    assert terminal.raw.rindex("\x1b[?25h") > terminal.raw.rindex("\x1b[?25l")


def test_a_question_clears_the_view_and_verdicts_are_readable_without_colour(flow):
    source = reviewing(
        flow,
        """
        await new Promise(resolve => setTimeout(resolve, 1000))
        log(await flow.ask('Which way?', { choices: ['left', 'right'] }))
        """,
    )
    with on_terminal(flow, source, NO_COLOR="1") as (terminal, _):
        asking = terminal.wait_until_shown(r"Which way\?\n\[left/right\] >")
        os.write(terminal.keyboard, b"right\n")
    assert "queued" in terminal.raw
    assert "queued" not in asking
    assert not COLOUR.search(terminal.raw)
    expected = ["│ right", "Confirmed (1)", "[P1] Real fault", "src/a b.py:3", "first: confirmed"]
    expected += [
        "  checked src/a.py:3  a seen quote",
        "not checked $ make test",
        "Rejected (1)",
        "Unverified (1)",
    ]
    expected += ['funnel: {"raised": 3}', "A short summary of snake_case", "completed"]
    assert re.search(".*".join(map(re.escape, expected)), terminal.screen, re.DOTALL), terminal.screen


def test_a_dumb_terminal_gets_plain_lines_and_json_is_still_json(flow):
    source = returning(REVIEW, "await agent('one')")
    with on_terminal(flow, source, "--json", "--dry-run", TERM="dumb") as (terminal, _):
        pass
    assert "\x1b" not in terminal.raw
    assert json.dumps(REVIEW, indent=2) in terminal.screen
