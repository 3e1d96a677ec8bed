"""A citation as the views show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flowrun.core.text import shorten
from flowrun.views.backing import UNDER_CONTROL, Backing, as_text, shown_fields

_BRIEF_ROWS = 6
_BRIEF_WIDTH = 200


@dataclass(frozen=True, kw_only=True)
class Citation:
    source: str = ""
    quote: str
    checked: bool = False
    output: str = ""
    """What the tool call gave."""
    quotes_file: bool = False
    caveat: str = ""
    """Says that it does not come from the project's files as they are."""
    changed: str = ""
    """How they differed."""
    scratch: str = ""
    """A diff of the agent's own new files."""

    def briefly(self) -> Iterator[tuple[str, str]]:
        """What is attached to it, as titles and a few lines each."""
        if self.changed:
            yield "change", _few(_changed_rows(self.changed))
        # The lines around a quote from a file add little.
        if self.output and not self.quotes_file:
            yield "output", _few(self.output.split("\n"))
        if self.scratch:
            yield "own files", _few(_changed_rows(self.scratch))


def read_citation(given: Any, backing: Backing) -> Citation:
    if not isinstance(given, dict):
        return Citation(quote=as_text(given))
    fields = shown_fields(given)
    on_record = backing.find(fields) if given.get("checked") is True else None
    # A script may drop any other field, but without this one the citation would claim more than was seen.
    changed = (on_record or fields).get("changed", "")
    if UNDER_CONTROL in (on_record or {}):
        caveat = "under an experiment's control"
    else:
        caveat = "on files that the agent had changed" if changed else ""
    quote, output = fields.get("quote", ""), fields.get("output", "").rstrip()
    return Citation(
        source=_source(fields),
        quote=quote,
        checked=on_record is not None,
        output="" if output.strip() == quote.strip() else output,
        quotes_file=bool(quote) and "path" in fields,
        caveat=caveat,
        changed=changed,
        scratch=fields.get("scratch", ""),
    )


def _source(fields: dict[str, str]) -> str:
    parts = [
        ":".join(fields[key] for key in ("path", "line") if key in fields),
        f"$ {fields['command']}" if "command" in fields else "",
        f"(exit {fields['code']})" if "code" in fields else "",
        fields.get("url", ""),
        f"nothing found for {fields['absent']}" if "absent" in fields else "",
        f"screenshot of {fields['screenshot']}" if "screenshot" in fields else "",
    ]
    place, tool = " ".join(filter(None, parts)), fields.get("tool", "")
    return f"{place} ({tool})" if place and tool else place or tool


def _changed_rows(diff: str) -> list[str]:
    """Without the context. The engine gives a sentence where it has no diff."""
    rows = diff.rstrip().split("\n")
    return [row for row in rows if row.startswith(("+", "-")) and not row.startswith("--- ")] or rows


def _few(rows: list[str]) -> str:
    if len(rows) > _BRIEF_ROWS + 1:
        half = _BRIEF_ROWS // 2
        rows = [*rows[:half], f"[{len(rows) - 2 * half:,} more lines]", *rows[-half:]]
    return "\n".join(row if len(row) <= _BRIEF_WIDTH else shorten(row, _BRIEF_WIDTH) for row in rows)
