"""What the page of one run asks for: its data, one call's details, and a search."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowrun.core.errors import UsageError
from flowrun.serve.ui.following import FollowedRun
from flowrun.views.document import RunDocument, find_call, open_run, waiting_facts
from flowrun.views.page.calls import call_details, searched_text
from flowrun.views.page.data import page_data


class RunPage:
    def __init__(self, home: Path, id: str) -> None:
        self._run = FollowedRun(home, id)
        self._lock = threading.Lock()
        self._terms: Sequence[str] = ()
        self._hits: dict[int, tuple[int, list[bool]]] = {}
        """For each call: its last event when it was searched, and which of the terms it held."""

    def news(self, seen: str | None) -> dict[str, Any] | None:
        """None if the run is still that of the version `seen`."""
        if (version := self._run.version()) == seen:
            return None
        with self._opened() as document:
            run = {**page_data(document), **waiting_facts(document.state), "made_at": None}
            return {"version": version, "run": run}

    def details(self, call: str) -> dict[str, Any]:
        with self._opened() as document:
            return call_details(document, find_call(document.state, call))

    def search(self, terms: Sequence[str]) -> list[list[int]]:
        """For each term, the calls that hold it. A live page asks again and again, so few are read anew."""
        with self._opened() as document:
            if terms != self._terms:
                self._terms, self._hits = terms, {}
            for call in document.state.calls.values():
                heard = self._run.heard.get(call.id, 0)
                if call.id not in self._hits or self._hits[call.id][0] != heard:
                    text = searched_text(document, call)
                    self._hits[call.id] = heard, [term.lower() in text for term in terms]
            return [[id for id, (_, hits) in self._hits.items() if hits[at]] for at in range(len(terms))]

    def choice(self, question: int, position: str) -> str:
        """The page cannot send a choice's own text, since it has control characters spelled out."""
        with self._opened() as document:
            offered = next((one.choices for one in document.state.questions if one.id == question), [])
        if (text := {str(at): one for at, one in enumerate(offered)}.get(position)) is None:
            raise UsageError("the question is not open any more")
        return text

    @contextmanager
    def _opened(self) -> Iterator[RunDocument]:
        with self._lock, self._run.damage_named(), open_run(self._run) as document:
            yield document
