"""Sets `checked` on every citation in a result."""

import asyncio
import contextlib
import copy
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowrun.core.tool_results import ToolResult
from flowrun.environment.base import Environment
from flowrun.evidence.attachments import ATTACHED, REF, ToolCalls, around
from flowrun.evidence.citations import SOURCES, NotFound, Sightings, without_line
from flowrun.evidence.diffs import quoted_lines
from flowrun.evidence.quotes import find

Citation = dict[str, Any]


def citations(value: Any, path: str = "$") -> Iterator[tuple[str, Any]]:
    """The items of every array named `evidence`, with their paths."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from citations(item, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "evidence" and isinstance(item, list):
                yield from ((f"{path}.evidence[{index}]", one) for index, one in enumerate(item))
            yield from citations(item, f"{path}.{key}")


async def check_evidence(
    value: Any, calls: Sequence[ToolResult], *, files: Environment, root: str, prompt: str, attaches: bool
) -> tuple[Any, list[str]]:
    """A copy of the result with each citation marked, and what is wrong with those that were not found.

    With `attaches`, a citation of any kind gets what one by `ref` gets.
    """
    value = copy.deepcopy(value)
    seen = Sightings([sighting for call in calls for sighting in call.seen], root)
    checker = _Checker(seen, ToolCalls(calls, root), files, root, prompt, attaches)
    problems = []
    for where, citation in list(citations(value)):
        if not isinstance(citation, dict):
            problems.append(f"{where}: a citation must be an object")
            continue
        try:
            mended = {**await checker.mended(citation), "checked": True}
        except NotFound as cause:
            mended = {**citation, "checked": False}
            advice = ". Its `ref` would do instead" * bool(
                citation.get("command") and not citation.get("ref")
            )
            problems.append(f"{where}: {cause}{advice}")
        citation.clear()
        citation.update(mended)
    return value, problems


@dataclass
class _Checker:
    seen: Sightings
    calls: ToolCalls
    files: Environment
    root: str
    prompt: str
    attaches: bool

    async def mended(self, citation: Citation) -> Citation:
        """The citation as it truly is. Raises NotFound."""
        ref = str(citation.get("ref") or "").strip("[] ").removeprefix("ref: ")
        if not REF.fullmatch(ref):
            return await self._retyped(_without(citation, ATTACHED) if self.attaches else citation)
        if call := self.calls.named(ref):
            return await self._by_ref(citation, call)
        if not any(map(citation.get, SOURCES)):
            raise NotFound(f"none of your tool calls has the id {ref}")
        return await self._retyped(_without(citation, ("ref", *ATTACHED)))

    async def _by_ref(self, citation: Citation, call: ToolResult) -> Citation:
        if not isinstance(quote := citation.get("quote") or "", str):
            raise NotFound("a quote must be text")
        # An agent may have read megabytes.
        attached = await asyncio.to_thread(self.calls.attach, call, quote)
        if "code" in attached and citation.get("code") not in (None, attached["code"]):
            raise NotFound(f"it did not exit with {citation['code']}")
        own = _without(citation, (*SOURCES, *ATTACHED, "ref", "line", "code"))
        return ({"ref": call.ref} if call.ref else {}) | attached | own

    async def _retyped(self, citation: Citation) -> Citation:
        """One that names its source itself."""
        path = without_line(citation["path"]) if isinstance(citation.get("path"), str) else ""
        quote = citation.get("quote") if isinstance(citation.get("quote"), str) else ""
        quotes_file = bool(path and quote)
        if quotes_file and (longer := self.seen.longer_paths(path)) and await self.files.really_lacks(path):
            for one in longer:
                with contextlib.suppress(NotFound):
                    return await self._retyped({**citation, "path": one})
        file_text = await self.files.real_text(path) if quotes_file else None
        try:
            line = await asyncio.to_thread(self.seen.check, citation, file_text)
        except NotFound:
            if found := await self._otherwise(citation, path, quote or "", file_text):
                return found
            raise
        if citation.get("command"):
            run, as_cited = self.seen.run_of(citation["command"], quote or "", citation.get("code"))
            if line is None and not any(map(citation.get, ("absent", "url", "screenshot"))):
                if self.attaches or not as_cited:
                    return await self._by_ref(_without(citation, ("code",)), self.calls.that_gave(run))
            elif not as_cited:
                # Nobody saw the exit code of a part of a command.
                ending = {} if run.code is None else {"code": run.code}
                citation = _without(citation, ("code",)) | {"command": run.source} | ending
        if citation.get("absent"):
            await _confirm_absence(citation["absent"], path, self.seen, self.files)
            # Where it looked decides what an absence is worth.
            if self.attaches and not quote and (call := self.calls.that_found_nothing(citation["absent"])):
                return await self._by_ref({}, call) | _without(citation, ("command", "code"))
        return citation if line is None else self._placed(citation, line, file_text)

    async def _otherwise(
        self, citation: Citation, path: str, quote: str, file_text: str | None
    ) -> Citation | None:
        """What an agent saw in a way that its kind of citation has no room for."""
        call = None
        match [key for key in SOURCES if citation.get(key)]:
            case ["path"] if path and quote:
                return await self._in_a_diff(citation, path, file_text)
            case ["command"]:
                call = self.calls.that_tried(str(citation["command"]), quote, citation.get("code"))
            case ["absent"] | ["path", "absent"] if not quote:
                # Only the command tells what was searched, so this cannot stay a citation of an absence.
                call = self.calls.that_ended_in_vain(str(citation["absent"]))
        return await self._by_ref(citation, call) if call else None

    def _placed(self, citation: Citation, line: int, file_text: str | None) -> Citation:
        if self.attaches and file_text:
            return {**citation, "line": line, "output": around(file_text, line)}
        return {**citation, "line": line} if isinstance(citation.get("line"), int) else citation

    async def _in_a_diff(self, citation: Citation, path: str, file_text: str | None) -> Citation | None:
        name, quote = os.path.relpath(os.path.join(self.root, path), self.root), citation["quote"]
        for run in self.seen.commands:
            if await asyncio.to_thread(quoted_lines, quote, run.text, name) and not self.seen.typed(
                quote, run
            ):
                # Any command can print a diff, so this is a citation of that command, and not of the file.
                return await self._by_ref(_without(citation, ("code",)), self.calls.that_gave(run))
        if not (lines := await asyncio.to_thread(quoted_lines, quote, self.prompt, name)):
            return None
        # A removed line keeps its mark, so that nobody takes it for a line of the file.
        if any(line.startswith("-") for line in lines):
            citation = {**citation, "quote": "\n".join(lines)}
        kept = "\n".join(line[1:] for line in lines if not line.startswith(("-", "@", "\\")))
        if not kept.strip():
            return _without(citation, ("line",))
        near = citation["line"] if isinstance(citation.get("line"), int) else 1
        places = [place + 1 for place in find(kept, file_text or "", any_length=True)]
        return (
            self._placed(citation, min(places, key=lambda one: abs(one - near)), file_text)
            if places
            else None
        )


def _without(citation: Citation, keys: Collection[str]) -> Citation:
    return {key: item for key, item in citation.items() if key not in keys}


async def _confirm_absence(what: str, path: str, sightings: Sightings, files: Environment) -> None:
    causes = []
    for search in sightings.searches(what):
        repeats_name = search.of != "text" and path == what.strip()
        if (cause := await files.why_not_absent(search, None if repeats_name else path or None)) is None:
            return
        causes.append(cause)
    raise NotFound(f"that absence does not count: {causes[0]}")
