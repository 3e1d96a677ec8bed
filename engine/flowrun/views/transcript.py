"""What was said and done in one call, as a flat list that is the same for every provider."""

from collections.abc import Iterable, Iterator
from typing import Any

from flowrun.core.messages import Block
from flowrun.core.tool_results import sections
from flowrun.record import events as e
from flowrun.views.figures import timestamp


def transcript(events: Iterable[e.Event]) -> Iterator[dict[str, Any]]:
    for event in events:
        for entry in _entries(event):
            yield {**entry, "at": timestamp(event.at)}


def _entries(event: e.Event) -> Iterator[dict[str, Any]]:
    match event:
        case e.Replied():
            yield from filter(None, map(_said, event.content))
        case e.ToolFinished() if event.result:
            yield {
                "type": "tool_result",
                "id": event.use,
                "name": event.name,
                "text": event.result.text,
                "is_error": event.result.is_error,
                "images": len(event.result.images),
            }
            if event.result.instructions:
                yield {"type": "engine", "text": sections(event.result.instructions)}
        case e.Prompted():
            yield {"type": "engine", "text": event.text}
        case e.Retried():
            yield {"type": "retry", "text": event.reason}


def _said(block: Block) -> dict[str, Any] | None:
    kind = block.get("type")
    if kind == "tool_use":
        return {"type": kind, "id": block.get("id"), "name": block.get("name"), "input": block.get("input")}
    if kind in ("text", "thinking") and block.get(kind):
        return {"type": kind, "text": block[kind]}
    return None
