"""A run as one HTML file. The page builds itself from JSON, and never parses a run's text as markup."""

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template
from typing import Any

from flowrun.core.text import printable
from flowrun.views.document import RunDocument
from flowrun.views.page.data import page_data

_PAGE = Path(__file__).parent
_STYLES = ("base.css", "verdicts.css", "charts.css", "calls.css")
_SCRIPTS = (
    "dom.js",
    "overview.js",
    "verdicts.js",
    "graph.js",
    "timeline.js",
    "cost.js",
    "call.js",
    "calls.js",
    "main.js",
)


def html_report(document: RunDocument) -> str:
    created = document.state.created
    style, script = _joined(_STYLES), _joined(_SCRIPTS)
    data = json.dumps(_printable(page_data(document)), ensure_ascii=False, separators=(",", ":"))
    label = " (simulated)" if created.simulated else ""
    return Template(_joined(("report.html",))).substitute(
        title=html.escape(printable(f"{created.name}: {document.state.status}{label}")),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        data=data.replace("<", "\\u003c"),
    )


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _printable(value: Any) -> Any:
    """A direction mark would make quoted code read as something that it is not."""
    if isinstance(value, dict):
        return {printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
