"""Sets `checked` on every citation in a result."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from flowrun.agent.citations import NotFound, Sightings, without_line
from flowrun.tools.result import Sighting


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
    value: Any, seen: Sequence[Sighting], root: str, read: Callable[[str], Awaitable[str | None]]
) -> tuple[Any, list[str]]:
    """A copy of the result with each citation marked, and what is wrong with those that were not found."""
    value = copy.deepcopy(value)
    sightings = Sightings(seen, root)
    used_shell = any(sighting.kind == "command" for sighting in seen)
    problems = []
    for where, citation in list(citations(value)):
        if not isinstance(citation, dict):
            problems.append(f"{where}: a citation must be an object")
            continue
        path = citation.get("path")
        file_text = await read(without_line(path)) if used_shell and path and isinstance(path, str) else None
        try:
            # An agent may have read megabytes.
            line = await asyncio.to_thread(sightings.check, citation, file_text)
        except NotFound as cause:
            citation["checked"] = False
            problems.append(f"{where}: {cause}")
        else:
            citation["checked"] = True
            if line is not None and isinstance(citation.get("line"), int):
                citation["line"] = line
    return value, problems
