"""Citations of a tool call by its id. The engine attaches what the call was, and what it gave."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from flowrun.core.text import clip
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.evidence.citations import DIFF_MARK, NotFound, Sightings
from flowrun.evidence.quotes import find, find_in_file, unnumbered, without_numbers
from flowrun.policy.shell import outline

REF = re.compile(r"t\d+")
ATTACHED = ("output", "tool", "changed", "scratch")
"""Keys that only the engine sets."""

_SHOWN = 4000
_AROUND = 20
_OWN_FILE = "This comes from a file that the agent's own shell wrote."


class ToolCalls:
    def __init__(self, results: Sequence[ToolResult], root: str) -> None:
        self._results = results
        self._root = root

    def named(self, ref: str) -> ToolResult | None:
        return next((result for result in self._results if result.ref == ref), None)

    def that_gave(self, sighting: Sighting) -> ToolResult:
        return next(result for result in self._results if any(one is sighting for one in result.seen))

    def that_found_nothing(self, what: str) -> ToolResult | None:
        for result in reversed(self._results):
            with contextlib.suppress(NotFound):
                Sightings(result.seen, self._root).searches(what)
                return result
        return None

    def that_tried(self, command: str, quote: str, code: Any) -> ToolResult | None:
        """An experiment with this command, of which a run gave the quote and the code."""
        for result in reversed(self._results):
            tried = [one for one in result.seen if one.kind == "experiment"]
            tried = [one for one in tried if one.source.split() == command.split()]
            ended = code is None or any(one.code == code for one in tried)
            if tried and ended and (_places(quote, result.text) if quote else code is not None):
                return result
        return None

    def that_ended_in_vain(self, pattern: str) -> ToolResult | None:
        """A command that ends in a grep for the pattern, whose exit code says that nothing matched."""
        for result in reversed(self._results):
            for run in (one for one in result.seen if one.kind == "command" and one.code == 1):
                last = outline(run.source).parts[-2:]
                is_fed = len(last) == 2 and last[0].then == "|" and last[1].program in ("grep", "rg")
                if is_fed and pattern in (word.text for word in last[1].words[1:]):
                    return result
        return None

    def attach(self, call: ToolResult, quote: str) -> dict[str, Any]:
        """A citation's fields. Raises NotFound if the call did not give the quote."""
        for seen in call.seen if quote else ():
            if seen.kind == "file" and (line := _line_of(quote, seen)):
                path = seen.source.removeprefix(f"{self._root}/")
                shown = {"path": path, "line": line, "output": around(seen.text, line, seen.line)}
                return shown | self._label(call, own=seen.tainted)
        places = _places(quote, call.text) if quote else [0]
        if not places and (call.text.strip() or quote.strip() != "(no output)"):
            others = [one.ref for one in self._results if one.ref and _places(quote, one.text)]
            raise NotFound(
                f"the quote is not in what {call.ref} gave" + f", but in {', '.join(others)}" * bool(others)
            )
        own = any(one.tainted for one in call.seen if one.kind == "file")
        output = _excerpt(call.text, next(iter(places), 0) if quote else None)
        return self._source(call) | {"output": output} | self._label(call, own=own)

    def _source(self, call: ToolResult) -> dict[str, Any]:
        match call.seen:
            case [Sighting(kind="command") as run]:
                return {"command": run.source} | ({} if run.code is None else {"code": run.code})
            case [Sighting(kind="url" | "screenshot") as page, *_]:
                return {page.kind: page.source}
            case [Sighting(kind="file") as first, *others] if all(
                one.source == first.source for one in others
            ):
                return {
                    "path": first.source.removeprefix(f"{self._root}/"),
                    "line": first.line,
                    "tool": call.asked,
                }
        return {"tool": call.asked}

    def _label(self, call: ToolResult, *, own: bool) -> dict[str, str]:
        """What the agent had done to the files that the call looked at."""
        if tried := next((one for one in call.seen if one.kind == "experiment"), None):
            return {"changed" if tried.tainted else "scratch": tried.changed} if tried.changed else {}
        index = next(at for at, one in enumerate(self._results) if one is call)
        runs = [one for result in self._results[: index + 1] for one in result.seen if one.kind == "command"]
        last = runs[-1] if runs else Sighting(kind="command", source="")
        kinds = {one.kind for one in call.seen}
        if own:
            return {"changed": last.changed or _OWN_FILE}
        # A search goes through the layer, and so may miss what the agent removed there.
        if "command" not in kinds and not call.asked.startswith(("Grep ", "Glob ")):
            return {}
        if last.tainted and "file" not in kinds:
            return {"changed": last.changed or "The agent had changed the project's files."}
        return {"scratch": last.changed} if last.changed and "file" not in kinds else {}


def around(text: str, line: int, first: int = 1) -> str:
    """The numbered lines near one. `text` begins at line `first`."""
    numbered = list(enumerate(text.split("\n"), first))
    near = numbered[max(0, line - first - _AROUND) : line - first + _AROUND + 1]
    return "\n".join(f"{number:>6}\t{clip(one, 400)}" for number, one in near)


def _line_of(quote: str, seen: Sighting) -> int | None:
    exact = find_in_file(quote, seen.text, seen.line)
    loose = (seen.line + offset for offset in find(quote, seen.text, any_length=True))
    return next(iter(exact), None) or next(loose, None)


def _places(quote: str, text: str) -> list[int]:
    return (
        find(quote, text, any_length=True)
        or find(quote, without_numbers(text), any_length=True)
        or find(unnumbered(quote), without_numbers(text), from_line_start=True)
        or find(quote, DIFF_MARK.sub("", text))
    )


def _excerpt(text: str, line: int | None) -> str:
    """A long text keeps its start, its end, and the part that was quoted."""
    if len(text) <= _SHOWN or line is None:
        return clip(text, _SHOWN)
    lines = text.split("\n")
    start, end = max(0, line - _AROUND // 2), line + _AROUND // 2
    parts = ("\n".join(lines[:start]), "\n".join(lines[start:end]), "\n".join(lines[end:]))
    return "\n".join(
        clip(part, _SHOWN // share) for part, share in zip(parts, (4, 2, 4), strict=True) if part
    )
