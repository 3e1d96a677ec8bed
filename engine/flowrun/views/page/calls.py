"""The calls of the page: a short row for each, and the details that are read when one is opened."""

import bisect
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from flowrun.core.text import count
from flowrun.record.state import CallState
from flowrun.views import figures, tally
from flowrun.views.document import RunDocument
from flowrun.views.experiments import recorded_experiment
from flowrun.views.result import readable
from flowrun.views.reuse import origin, reuse_fact

_ROOM_ALONE = 5_000_000
_LEAST_OF_A_TEXT = 300
_AS_IN_RECORD = ("id", "kind", "label", "status", "error", "activity", "cost")
_SPEAKERS = {"text": "Agent", "thinking": "Thinking", "engine": "Engine", "retry": "Retry"}


def call_rows(document: RunDocument) -> Iterator[dict[str, Any]]:
    for call in document.state.current:
        yield _row(document, call)
    for call in document.earlier_calls:
        yield {**_row(document, call), "earlier": True}


def _row(document: RunDocument, call: CallState) -> dict[str, Any]:
    return {
        **{key: getattr(call, key) for key in _AS_IN_RECORD},
        "seconds": call.ended_at and round(figures.busy_seconds([call]), 3),
        "origin": origin(call),
        "phase": tally.phase_of(call),
        "model": tally.model_of(call),
        "time": figures.call_time(call),
        "price": figures.call_cost(call) if _is_paid(document, call) else "",
    }


def call_details(document: RunDocument, call: CallState, *, room: int = _ROOM_ALONE) -> dict[str, Any]:
    """Its texts are cut to about `room` characters in all."""
    full = document.call_in_full(call)
    transcript = [_entry(entry) for entry in full["transcript"]]
    rejected = [
        {"who": "; ".join(one["problems"]), "text": readable(one["value"]), "kind": "error"}
        for one in full["rejected_attempts"]
    ]
    prompt = {"text": full["prompt"]}
    result = {"text": readable(full["result"]) if call.status == "completed" else ""}
    # The page then has it twice: laid out, and as the text that the search looks through.
    experiment = recorded_experiment(document, call) if 2 * len(result["text"]) <= room else None
    command = f"flowrun show {document.state.created.id} {call.id}"
    _cut([prompt, result, *transcript, *rejected], room, command)
    used = f"{figures.tokens(call.usage)}, {count(call.turns, 'turn')}"
    facts = {
        "Via": call.via,
        "Ran on": ", then ".join(call.workers),
        "Where": call.where,
        "Used": used if _is_paid(document, call) else "",
        "Resume": "replayed" if call.replayed else call.why_live and f"live, because {call.why_live}",
        "Reuse": reuse_fact(call),
        "Repairs": "; ".join(full["repairs"]),
    }
    policy = {
        "Grants": figures.held_grants(call),
        "Can ask": figures.askable_grants(call),
        "Tools": ", ".join(tool["name"] for tool in full["tools"]),
        "Sandbox": call.sandbox,
        "Discarded": f"writes to {count(call.discarded, 'file')}" if call.discarded else "",
        "Refused": "\n".join(refusal.cause for refusal in call.refusals),
    }
    folded = {
        "rules": full["policy"],
        "options": {key: value for key, value in full["options"].items() if key != "label"},
        "system": full["system"],
    }
    return {
        "facts": [pair for pair in facts.items() if pair[1]],
        "policy": [pair for pair in policy.items() if pair[1]],
        "folded": {name: readable(value) for name, value in folded.items() if value},
        "prompt": prompt["text"],
        "result": result["text"],
        "experiment": experiment and asdict(experiment),
        "transcript": transcript,
        "rejected": rejected,
    }


def searched_text(document: RunDocument, call: CallState) -> str:
    """In lower case. For a page that holds no details."""
    details = call_details(document, call)
    said = [f"{one['who']}\n{one['text']}" for one in details["transcript"] + details["rejected"]]
    return "\n".join([details["prompt"], details["result"], *said]).lower()


def _is_paid(document: RunDocument, call: CallState) -> bool:
    return call.kind == "agent" and not document.state.created.simulated


def _cut(entries: list[dict[str, Any]], room: int, command: str) -> None:
    """Takes the middle out of the longest texts until they fit. `command` prints them whole."""
    sizes = [len(entry["text"]) for entry in entries]
    if sum(sizes) <= room:
        return
    fitting = bisect.bisect_right(range(room), room, key=lambda most: sum(min(size, most) for size in sizes))
    half = max(fitting, _LEAST_OF_A_TEXT) // 2
    for entry, size in zip(entries, sizes, strict=True):
        gap = f"[{size - 2 * half:,} characters left out. See: {command}]"
        if size > 2 * half + len(gap):
            entry["text"] = f"{entry['text'][:half]}\n\n{gap}\n\n{entry['text'][-half:]}"


def _entry(entry: dict[str, Any]) -> dict[str, Any]:
    if entry["type"] == "tool_use":
        return {"kind": "tool", "who": f"Calls {entry['name']}", "text": readable(entry["input"])}
    if entry["type"] == "tool_result":
        kind, verb = ("error", "failed") if entry["is_error"] else ("output", "gave")
        images = f" {count(entry['images'], 'image')} (not shown) and" if entry["images"] else ""
        return {"kind": kind, "who": f"{entry['name']} {verb}{images}", "text": entry["text"]}
    return {"kind": entry["type"], "who": _SPEAKERS[entry["type"]], "text": entry["text"]}
