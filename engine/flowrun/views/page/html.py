"""A run as one HTML file. The page builds itself from JSON, and never parses a run's text as markup."""

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template
from typing import Any

from flowrun.core.text import map_text, printable
from flowrun.views.document import RunDocument
from flowrun.views.figures import headline
from flowrun.views.page.calls import call_details
from flowrun.views.page.data import page_data

_PAGE = Path(__file__).parent
_CHARACTERS_IN_ALL = 30_000_000
_STYLES = ("base", "verdicts", "experiment", "charts", "calls")
_SCRIPTS = (
    *("dom", "patch", "address", "page"),
    *("overview", "experiment", "verdicts", "layout", "graph", "timeline", "cost", "call", "calls"),
)


def html_report(document: RunDocument) -> str:
    state = document.state
    room = _CHARACTERS_IN_ALL // max(1, len(state.calls))
    details = {str(call.id): call_details(document, call, room=room) for call in state.calls.values()}
    # Many calls have the same system prompt and policy, so each such text is kept once.
    shared: dict[str, int] = {}
    for one in details.values():
        one["folded"] = {name: shared.setdefault(text, len(shared)) for name, text in one["folded"].items()}
    return page_html(
        f"{state.created.name}: {headline(state)}{' (simulated)' * state.created.simulated}",
        script=_joined(("report",), "scripts/{}.js"),
        data={**page_data(document), "details": details, "shared": list(shared)},
    )


def page_html(title: str, *, script: str, style: str = "", data: Any = None, connect: str = "'none'") -> str:
    """The page's parts, then a host's own script and style. `connect` is where that script may fetch from."""
    style, script = _joined(_STYLES, "styles/{}.css") + style, _joined(_SCRIPTS, "scripts/{}.js") + script
    return Template(_joined(("page",), "{}.html")).substitute(
        title=html.escape(printable(title)),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        connect=connect,
        data=page_json(data),
    )


def page_json(data: Any) -> str:
    # A direction mark would make quoted code read as something that it is not.
    shown = map_text(data, printable, keys=printable)
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _joined(names: tuple[str, ...], place: str) -> str:
    return "\n".join((_PAGE / place.format(name)).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
