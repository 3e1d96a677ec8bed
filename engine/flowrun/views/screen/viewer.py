"""What one person is looking at, and the rows that show it on a screen of any size."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from flowrun.record.state import CallState
from flowrun.views.progress import quota_line
from flowrun.views.screen import frame
from flowrun.views.screen.feed import Feed
from flowrun.views.terminal import Line, Span, folded, line, rows_of

Row = list[Span]


@dataclass
class Pager:
    """Lines that may take more rows than there are."""

    top: int | None = 0
    """None keeps the end in sight as lines come."""
    height: int = 1
    _last_top: int = 0
    _rows: dict[tuple[Line, int], list[Row]] = field(default_factory=dict)

    def show(self, lines: Iterable[Line], width: int, height: int) -> list[Row]:
        keys = [(one, width) for one in lines]
        self._rows = {key: self._rows.get(key) or list(rows_of(*key, folded)) for key in keys}
        rows = [row for key in keys for row in self._rows[key]]
        self.height, self._last_top = height, max(0, len(rows) - height)
        return rows[self._first : self._first + height]

    def scroll(self, by: int) -> None:
        top = max(0, self._first + by)
        self.top = None if top >= self._last_top else top

    @property
    def is_cut(self) -> bool:
        return self._last_top > 0

    @property
    def _first(self) -> int:
        return self._last_top if self.top is None else min(self.top, self._last_top)


class Viewer:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.search = ""
        self.pager: Pager | None = None
        """Set while a transcript or the log is open in place of the list."""
        self.chosen: CallState | None = None
        """The call that was marked in the last frame, so that a key acts on what the person saw."""
        self._moved = False
        self._top = 0
        self._height = 1
        self._shows_log = False
        self._transcript: tuple[int, list[Line]] = (0, [])
        self._log_tail = Pager(top=None)

    @property
    def page(self) -> int:
        return max(1, (self.pager.height if self.pager else self._height) - 1)

    def move(self, by: int) -> None:
        if self.pager:
            self.pager.scroll(by)
        elif calls := frame.listed(self.feed.state, self.search):
            self.chosen, self._moved = calls[min(max(0, self._place(calls) + by), len(calls) - 1)], True

    def open_call(self) -> None:
        if self.chosen and not self.pager:
            self.pager, self._shows_log, self._moved = Pager(top=None), False, True

    def open_log(self) -> None:
        self.pager, self._shows_log = Pager(top=None), True

    def back(self) -> None:
        if self.pager:
            self.pager = None
        else:
            self.search, self._moved = "", False

    def rows(self, width: int, height: int) -> list[Row]:
        """At most `height`. The less room there is, the more of it goes to the calls."""
        state = self.feed.state
        head = single_rows([frame.heading(state, width), frame.counts(state.current)], width)
        head += [row for one in state.quotas.values() for row in rows_of(quota_line(one), width, folded)]
        del head[height // 2 :]
        if not self.pager:
            head += single_rows(frame.phase_lines(state, width, (height - len(head)) // 4), width)
        head += [[]] * (height > 10)
        room = height - len(head)
        body = self._paged(self.pager, width, room) if self.pager else self._list(width, room)
        return [*head, *body][:height]

    def _paged(self, pager: Pager, width: int, height: int) -> list[Row]:
        if self._shows_log or not (call := self.chosen):
            title, lines = [line(("Log", "bold"))], self.feed.log
        else:
            if self._transcript[0] != self.feed.changed[call.id]:
                self._transcript = self.feed.changed[call.id], self.feed.transcript(call)[1:]
            title, lines = list(frame.call_rows(self.feed.state, [call], call, width)), self._transcript[1]
        return [*single_rows(title, width), *pager.show(lines, width, max(1, height - 1))]

    def _list(self, width: int, height: int) -> list[Row]:
        tail = self._log_tail.show(self.feed.log[-height:], width, height // 4)
        calls = frame.listed(self.feed.state, self.search)
        self._height = room = max(1, height - len(tail) - (height > 2))
        place = self._place(calls) if self._moved else 0
        self.chosen = calls[place] if calls else None
        self._top = max(0, place - room + 1, min(self._top, place, len(calls) - room))
        shown = calls[self._top : self._top + room]
        lines = [
            *frame.call_rows(self.feed.state, shown, self.chosen, width),
            *[line()] * (room - len(shown)),
        ]
        where = f"{self._top + 1:,} to {self._top + len(shown):,} of {len(calls):,}" if calls else "no calls"
        if self.search:
            where += f' with "{self.search}"'
        lines.append(line((f"  {where}" if self.search or len(calls) > room else "", "dim")))
        return [*single_rows(lines, width), *tail]

    def _place(self, calls: list[CallState]) -> int:
        return next((index for index, call in enumerate(calls) if call is self.chosen), 0)


def single_rows(lines: Iterable[Line], width: int) -> list[Row]:
    """The screen cuts them at its edge."""
    return [next(rows_of(one, width, None)) for one in lines]
