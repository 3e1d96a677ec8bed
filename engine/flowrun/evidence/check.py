"""Sets `checked` on every citation in a result."""

import asyncio
import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any

from flowrun.core.tool_results import Sighting
from flowrun.environment.base import Environment
from flowrun.evidence.citations import NotFound, Sightings, without_line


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
    value: Any, seen: Sequence[Sighting], files: Environment, root: str
) -> tuple[Any, list[str]]:
    """A copy of the result with each citation marked, and what is wrong with those that were not found."""
    value = copy.deepcopy(value)
    sightings = Sightings(seen, root)
    problems = []
    for where, citation in list(citations(value)):
        if not isinstance(citation, dict):
            problems.append(f"{where}: a citation must be an object")
            continue
        try:
            citation.update(await _mended(citation, sightings, files), checked=True)
        except NotFound as cause:
            citation["checked"] = False
            problems.append(f"{where}: {cause}")
    return value, problems


async def _mended(citation: dict[str, Any], sightings: Sightings, files: Environment) -> dict[str, Any]:
    """The citation with its true path and line. Raises NotFound."""
    path = without_line(citation["path"]) if isinstance(citation.get("path"), str) else ""
    quotes_file = bool(path and citation.get("quote"))
    if quotes_file and (longer := sightings.longer_paths(path)) and await files.really_lacks(path):
        for one in longer:
            with contextlib.suppress(NotFound):
                return await _mended({**citation, "path": one}, sightings, files)
    file_text = await files.real_text(path) if quotes_file and sightings.commands else None
    # An agent may have read megabytes.
    line = await asyncio.to_thread(sightings.check, citation, file_text)
    if citation.get("absent"):
        await _confirm_absence(citation["absent"], path, sightings, files)
    if line is not None and isinstance(citation.get("line"), int):
        return {**citation, "line": line}
    return citation


async def _confirm_absence(what: str, path: str, sightings: Sightings, files: Environment) -> None:
    causes = []
    for search in sightings.searches(what):
        repeats_name = search.of != "text" and path == what.strip()
        if (cause := await files.why_not_absent(search, None if repeats_name else path or None)) is None:
            return
        causes.append(cause)
    raise NotFound(f"that absence does not count: {causes[0]}")
