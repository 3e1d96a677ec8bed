"""Whether a run's record bears a citation out. Any script or model can write `checked: true`."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from flowrun.record.state import CallState
from flowrun.views.document import RunDocument

Fields = dict[str, str]
"""All that the views display of a citation."""

UNDER_CONTROL = "under_control"
"""Marks the output of an experiment's control. No citation can bring this field itself."""

_ALWAYS = ("path", "line", "command", "code", "url", "absent", "screenshot", "quote")
# Without a ref, these may be a user's own keys.
_WITH_A_REF = ("ref", "tool", "output", "scratch")
_REF = re.compile(r"t\d+")
_SUBJECTS = {
    "exec": "command",
    "experiment": "command",
    "read": "path",
    "fetch": "url",
    "screenshot": "screenshot",
}
_SPACE = re.compile(r"[\s\ufeff]+")


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown_fields(citation: dict[str, Any]) -> Fields:
    names = (*_ALWAYS, *(_WITH_A_REF if _REF.fullmatch(as_text(citation.get("ref"))) else ()))
    fields = {name: text for name in names if (text := as_text(citation.get(name)))}
    if "path" not in fields:
        fields.pop("line", None)
    if not fields.keys() - {"ref"}:
        fields = {"quote": as_text(citation)}
    changed = citation.get("changed")
    return fields | ({"changed": changed} if changed and isinstance(changed, str) else {})


class _Index:
    """Finds the entries that have certain fields, without looking at the others."""

    def __init__(self, entries: Iterable[Fields]) -> None:
        self._by_field: dict[tuple[str, str], list[Fields]] = defaultdict(list)
        for entry in entries:
            for field in entry.items():
                self._by_field[field].append(entry)

    def having(self, fields: Fields) -> Iterator[Fields]:
        fewest = min((self._by_field.get(field, ()) for field in fields.items()), key=len)
        return (entry for entry in fewest if fields.items() <= entry.items())


class Backing:
    """Reads nothing until it is asked, and then only the results that could matter."""

    def __init__(self, document: RunDocument) -> None:
        self._document = document
        self._completed = [call for call in document.state.calls.values() if call.status == "completed"]
        self._outputs: dict[tuple[str, str], _Index] = {}

    def find(self, cited: Fields) -> Fields | None:
        """What on record has all of `cited`. If it can, one that comes from the files as they are."""
        fallback = None
        for entry in self._candidates(cited):
            if "changed" in cited or "changed" not in entry:
                return entry
            fallback = fallback or entry
        return fallback

    def _candidates(self, cited: Fields) -> Iterator[Fields]:
        yield from self._agents.having(cited)
        for name in cited.keys() & _SUBJECTS.values():
            yield from self._from_steps(cited, name)

    @cached_property
    def _agents(self) -> _Index:
        return _Index(
            entry for call in self._completed if call.kind == "agent" for entry in self._cited(call)
        )

    def _cited(self, call: CallState) -> list[Fields]:
        checked = [one for one in _citations(self._document.result_of(call)) if one.get("checked") is True]
        if checked and self._document.issued(call).options.get("evidence") is True:
            return [shown_fields(one) for one in checked]
        return []

    def _from_steps(self, cited: Fields, name: str) -> Iterator[Fields]:
        subject = (name, self._spelling(name, cited[name]))
        if subject not in self._outputs:
            calls = self._steps.get(subject, ())
            self._outputs[subject] = _Index(
                {name: subject[1], **output} for call in calls for output in self._gave(call)
            )
        outputs, quote = self._outputs[subject], cited.get("quote", "")
        exact = {key: text for key, text in cited.items() if key not in ("quote", "line")} | {
            name: subject[1]
        }
        if "line" in cited:
            yield from (one for one in outputs.having(exact) if _starts_on(cited["line"], quote, one))
            return
        # The tail of an output may begin with half an emoji.
        quote = _spaced(quote.removeprefix("\ufffd"))
        # Most quotes are a whole output, which is found at once even if one command ran thousands of times.
        yield from outputs.having(exact | {"quote": quote})
        yield from (one for one in outputs.having(exact) if quote in one["quote"])

    @cached_property
    def _steps(self) -> dict[tuple[str, str], list[CallState]]:
        """By each way in which a citation may name them."""
        found = defaultdict(list)
        for call in self._completed:
            if name := _SUBJECTS.get(call.kind):
                issued = self._document.issued(call)
                names = {issued.prompt}
                if name == "command" and isinstance(argv := issued.options.get("argv"), list):
                    names.add(" ".join(map(str, argv)))
                if call.kind in ("fetch", "screenshot"):
                    names.add(self._document.result_of(call)["url"])
                for one in names:
                    found[name, self._spelling(name, one)].append(call)
        return found

    def _spelling(self, name: str, subject: str) -> str:
        workspace = self._document.state.created.workspace
        return os.path.normpath(os.path.join(workspace, subject)) if name == "path" else subject

    def _gave(self, call: CallState) -> Iterator[Fields]:
        result = self._document.result_of(call)
        match call.kind:
            case "exec":
                yield _ran(result)
            case "experiment":
                if result["asIs"]:
                    yield _ran(result["asIs"])
                if result["control"]:
                    yield _ran(result["control"]) | {"changed": result.get("diff", ""), UNDER_CONTROL: "yes"}
            case "read" if isinstance(result, str):
                yield {"quote": _spaced(result), "text": result}
            case "fetch":
                yield {"quote": _spaced(result["text"])}
            case "screenshot":
                yield {"quote": ""}


def _citations(value: Any) -> Iterator[dict[str, Any]]:
    """The engine checks the items of every array named `evidence`, and nothing else."""
    if isinstance(value, dict) and isinstance(value.get("evidence"), list):
        yield from (one for one in value["evidence"] if isinstance(one, dict))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _citations(inner)


def _ran(run: dict[str, Any]) -> Fields:
    return {"code": str(run["code"]), "quote": _spaced(f"{run['stdout']}\n{run['stderr']}")}


def _spaced(text: str) -> str:
    return _SPACE.sub(" ", text).strip()


def _starts_on(line: str, quote: str, file: Fields) -> bool:
    rows = file["text"].removesuffix("\n").split("\n")
    if not re.fullmatch("[1-9][0-9]{0,8}", line) or int(line) > len(rows):
        return False
    first, *later = rows[int(line) - 1 :]
    start = _spaced("\n".join((first, *later))).find(_spaced(quote))
    return not quote or 0 <= start < len(_spaced(first))
