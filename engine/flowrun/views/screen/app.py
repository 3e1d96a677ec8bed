"""The screen and its keys. Only this file knows prompt_toolkit."""

import asyncio
import re
import sys
import termios
import threading
from collections.abc import Callable
from typing import Literal, Protocol, TextIO

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output.vt100 import Vt100_Output

from flowrun.core.errors import FlowrunError
from flowrun.core.text import printable, shorten
from flowrun.record.events import QuestionAsked
from flowrun.views.screen.feed import Feed
from flowrun.views.screen.viewer import Pager, Row, Viewer, single_rows
from flowrun.views.terminal import Line, cells, line, stderr

Leaving = Literal["asked", "detach", "interrupt", "suspend", "gone"]
Mode = Literal["browse", "answer", "search", "confirm"]

_SECONDS_PER_FRAME = 0.2
# Terminals differ on the width of emoji that are made with these, and one wrong guess garbles later frames.
_JOINERS = re.compile("[\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_MOST_TYPED_ROWS = 4
_COLOURS = {"bold": "bold", "dim": "ansibrightblack"} | {
    name: f"ansi{name}" for name in ("red", "green", "yellow", "cyan")
}


class Steering(Protocol):
    """Each blocks until it is done, or raises FlowrunError."""

    def stop_run(self) -> None: ...
    def stop_call(self, call: int) -> None: ...
    def answer(self, question: QuestionAsked, typed: str) -> None: ...
    def shown(self, question: QuestionAsked) -> None: ...


class Screen:
    def __init__(self, feed: Feed, steering: Steering, keyboard: TextIO) -> None:
        self._feed = feed
        self._steering = steering
        self._keyboard = keyboard
        self._viewer = Viewer(feed)
        self._colours = _COLOURS if stderr().has_colour else {}
        self._mode: Mode = "browse"
        self._notice = ""
        self._to_confirm: tuple[str, Callable[[], None]] = ("", lambda: None)
        self._question: QuestionAsked | None = None
        self._question_pager = Pager()
        self._typed_for_another = False
        self._typed = Buffer(multiline=False, on_text_changed=lambda _: self._on_typing())
        self._body = Window(FormattedTextControl(self._body_text, focusable=True, show_cursor=False))
        self._input = Window(
            BufferControl(self._typed, input_processors=[BeforeInput(self._prompt)]),
            height=lambda: Dimension(max=self._typed_rows()),
        )
        parts = [
            self._body,
            ConditionalContainer(self._input, self._in("answer", "search")),
            Window(FormattedTextControl(self._foot_text), height=Dimension(max=1)),
        ]
        self._app: Application[Leaving] = Application(
            Layout(HSplit(parts)),
            key_bindings=self._keys(),
            full_screen=True,
            input=Vt100Input(keyboard),
            output=Vt100_Output.from_pty(sys.stderr, enable_bell=False),
        )
        # How long Esc waits to see whether it begins another key.
        self._app.ttimeoutlen = 0.05

    def show(self, until: Callable[[], bool]) -> Leaving:
        """Gives the terminal back as it was, however it ends."""
        try:
            return asyncio.run(self._show(until))
        except (EOFError, OSError, termios.error):
            # It drops what could not be written, over which Python would change the exit code.
            stderr().write("")
            return "gone"

    async def _show(self, until: Callable[[], bool]) -> Leaving:
        # What was typed ahead was meant for the shell.
        termios.tcflush(self._keyboard, termios.TCIFLUSH)
        self._meet_question()
        # A terminal that hangs up in the middle of a frame must not bring a traceback.
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: self._leave(context.get("exception") or "gone")
        )
        return await self._app.run_async(
            pre_run=lambda: self._follow(until), handle_sigint=False, set_exception_handler=False
        )

    def _follow(self, until: Callable[[], bool]) -> None:
        asyncio.get_running_loop().call_later(_SECONDS_PER_FRAME, self._follow, until)
        self._feed.catch_up()
        self._meet_question()
        self._app.invalidate()
        if until():
            self._leave("asked")

    def _leave(self, why: Leaving | BaseException) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit(exception=why) if isinstance(why, BaseException) else self._app.exit(result=why)

    def _meet_question(self) -> None:
        question = next(iter(self._feed.state.questions), None)
        if question == self._question or self._mode in ("search", "confirm"):
            return
        # Keys pressed before the question appeared are no answer to it, and nor is the rest of their line.
        termios.tcflush(self._keyboard, termios.TCIFLUSH)
        unfinished = self._mode == "answer" and bool(self._typed.text)
        self._question, self._question_pager = question, Pager()
        self._enter("answer" if question or unfinished else "browse")
        self._typed_for_another = unfinished
        if question:
            self._steering.shown(question)
        if unfinished:
            self._notice = "That question no longer waits. Press Enter to go on."

    def _enter(self, mode: Mode) -> None:
        self._mode, self._notice, self._typed_for_another = mode, "", False
        self._typed.reset()
        self._app.layout.focus(self._input if mode in ("answer", "search") else self._body)

    def _in(self, *modes: Mode) -> Condition:
        return Condition(lambda: self._mode in modes)

    def _keys(self) -> KeyBindings:
        keys, viewer, far = KeyBindings(), self._viewer, 10**9

        def on(names: str, act: Callable[[], object], *modes: Mode) -> None:
            def handle(_: object) -> None:
                self._notice = ""
                act()

            for name in names.split():
                keys.add(name, filter=self._in(*modes) if modes else True, eager=name != "<any>")(handle)

        on("<any>", lambda: self._enter("browse"), "confirm")
        on("y Y", self._confirmed, "confirm")
        on("c-c", lambda: self._leave("interrupt"))
        on("c-z", lambda: self._leave("suspend"))
        on("up", lambda: viewer.move(-1), "browse", "answer", "search")
        on("down", lambda: viewer.move(1), "browse", "answer", "search")
        on("pageup", lambda: self._turn_page(-1), "browse", "answer")
        on("pagedown", lambda: self._turn_page(1), "browse", "answer")
        on("k", lambda: viewer.move(-1), "browse")
        on("j", lambda: viewer.move(1), "browse")
        on("home g", lambda: viewer.move(-far), "browse")
        on("end G", lambda: viewer.move(far), "browse")
        on("enter c-j right", viewer.open_call, "browse")
        on("escape left", viewer.back, "browse")
        on("l", viewer.open_log, "browse")
        on("/", lambda: self._clear_search("search"), "browse")
        on("x", self._stop_call, "browse")
        on("X", lambda: self._confirm("Stop the run? It can be resumed.", self._steering.stop_run), "browse")
        on("d q", lambda: self._leave("detach"), "browse")
        on("tab", lambda: self._enter("answer" if self._question else "browse"), "browse")
        on("tab escape", lambda: self._enter("browse"), "answer")
        on("enter c-j", self._answer, "answer")
        on("enter c-j", lambda: self._enter("browse"), "search")
        on("escape", lambda: self._clear_search("browse"), "search")
        return keys

    def _turn_page(self, way: int) -> None:
        if self._mode == "answer" and self._question_pager.is_cut:
            self._question_pager.scroll(way * self._question_pager.height)
        else:
            self._viewer.move(way * self._viewer.page)

    def _clear_search(self, then: Mode) -> None:
        self._viewer.pager, self._viewer.search = None, ""
        self._enter(then)

    def _on_typing(self) -> None:
        if self._mode == "search":
            self._viewer.search = self._typed.text

    def _stop_call(self) -> None:
        if (call := self._viewer.chosen) and call.status in ("queued", "running"):
            wish = f"Stop #{call.id} {shorten(call.label, 40)}?"
            self._confirm(wish, lambda: self._steering.stop_call(call.id))
        else:
            self._notice = "Choose a call that is running or queued."

    def _confirm(self, wish: str, command: Callable[[], None]) -> None:
        self._enter("confirm")
        self._to_confirm = wish, command

    def _confirmed(self) -> None:
        self._enter("browse")
        self._send(self._to_confirm[1])

    def _answer(self) -> None:
        question, typed, stale = self._question, self._typed.text.strip(), self._typed_for_another
        self._enter("answer" if question else "browse")
        if question and typed and not stale:
            self._send(lambda: self._steering.answer(question, typed))

    def _send(self, command: Callable[[], None]) -> None:
        def send() -> None:
            try:
                command()
            except FlowrunError as error:
                self._notice = str(error)

        # A run that is slow to reply must not freeze the screen.
        threading.Thread(target=send).start()

    def _body_text(self) -> StyleAndTextTuples:
        height, width = self._app.output.get_size()
        height -= 1 + (self._typed_rows() if self._mode in ("answer", "search") else 0)
        asked = self._question_rows(width, max(1, height // 2))
        rows = self._viewer.rows(width, max(0, height - len(asked)))
        return self._painted([*rows, *[[]] * (height - len(asked) - len(rows)), *asked])

    def _typed_rows(self) -> int:
        """Pasted text can have several lines."""
        return min(self._typed.document.line_count, _MOST_TYPED_ROWS)

    def _question_rows(self, width: int, most: int) -> list[Row]:
        if not self._question:
            return []
        pager = self._question_pager
        lines = [line((self._question.prompt, "yellow"))]
        if self._prompt() == "> ":
            lines += [line("- ", choice) for choice in self._question.choices]
        rows = pager.show(lines, width, max(1, most - 1))
        others = len(self._feed.state.questions) - 1
        title = f"── Question from #{self._question.call} " + f"(and {others:,} more) " * (others > 0)
        if pager.is_cut:
            # An agent's own words must not push what it asks for out of sight.
            title += f"about {self._question.grant} " * bool(self._question.grant) + "── PgDn shows the rest "
        return [*single_rows([line((title.ljust(width, "─"), "yellow"))] * (most > 1), width), *rows]

    def _prompt(self) -> str:
        if self._mode == "search":
            return "/"
        choices = _JOINERS.sub("", printable("/".join(self._question.choices if self._question else [])))
        fits = "\n" not in choices and 0 < cells(choices) < self._app.output.get_size().columns // 2
        return f"[{choices}] > " if fits else "> "

    def _foot_text(self) -> StyleAndTextTuples:
        return self._painted(single_rows([self._foot()], self._app.output.get_size().columns))

    def _foot(self) -> Line:
        if self._mode == "confirm":
            return line((f"{self._to_confirm[0]} [y/n]", "yellow"))
        if self._notice:
            return line((shorten(self._notice, 500), "red"))
        if self._mode == "answer":
            keys = ["Enter answer", "Tab other keys", "↑↓ move"]
        elif self._mode == "search":
            keys = ["Enter keep", "Esc clear"]
        else:
            moves = ["Esc back", "↑↓ scroll"] if self._viewer.pager else ["↑↓ choose", "Enter follow"]
            keys = [*["Tab answer"] * bool(self._question), "d detach", *moves, "x stop", "X stop run"]
            keys += ["/ find", "l log"]
        pairs = (key.split(" ", 1) for key in keys)
        return line(*(span for key, does in pairs for span in ((key, "bold"), (f" {does}  ", "dim"))))

    def _painted(self, rows: list[Row]) -> StyleAndTextTuples:
        spans = [span for row in rows for span in (*row, ("\n", ""))][:-1]
        return [(self._colours.get(style, ""), _JOINERS.sub("", text)) for text, style in spans]
