"""Keeps a frame drawn at the foot of the terminal, with the log scrolling above it."""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from flowrun.record.state import RunState
from flowrun.views.frame import frame_lines
from flowrun.views.terminal import Line, stderr

_SECONDS_PER_FRAME = 0.2


class LiveView:
    """Draws on a thread of its own, so that a slow terminal never holds up an agent."""

    def __init__(self) -> None:
        self._out = stderr()
        self._console = Console(
            file=sys.stderr, force_terminal=True, color_system="standard" if self._out.has_colour else None
        )
        self.state: RunState | None = None
        self._live: Live | None = None
        self._said: deque[Line] = deque()
        self._pauses = 0
        self._drawing = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, name="flowrun-live", daemon=True)
        self._thread.start()

    def say(self, lines: Iterable[Line]) -> None:
        self._said.extend(lines)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._drawing:
            self._pauses += 1
            self._clear()
        try:
            yield
        finally:
            with self._drawing:
                self._pauses -= 1

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        with self._drawing:
            self._clear()

    def _keep_drawing(self) -> None:
        while not self._closing.wait(_SECONDS_PER_FRAME):
            # A terminal that has hung up must not end the run.
            with self._drawing, suppress(OSError):
                if self.state and not self._pauses:
                    self._draw(self.state)

    def _draw(self, state: RunState) -> None:
        self._console.size = self._out.size
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            # Nobody would show it again after a kill or Ctrl-Z.
            self._console.show_cursor(True)
        self._live.update(self._text(frame_lines(state, self._out.width, self._out.size[1])))
        if said := self._take_said():
            self._console.print(self._text(said), soft_wrap=True)
        self._live.refresh()

    def _clear(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
            self._live = None
        self._out.lines(self._take_said())

    def _take_said(self) -> list[Line]:
        return [self._said.popleft() for _ in range(len(self._said))]

    def _text(self, lines: Iterable[Line]) -> Text:
        # The only escape codes left after `render` are its own colours.
        return Text.from_ansi(self._out.render(lines).removesuffix("\n"), no_wrap=True, overflow="ellipsis")
