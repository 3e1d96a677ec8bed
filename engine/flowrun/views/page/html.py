"""A run as one HTML file. The page builds itself from JSON, and never parses a run's text as markup."""

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template

from flowrun.core.text import map_text, printable
from flowrun.views.document import RunDocument
from flowrun.views.page.data import page_data

_PAGE = Path(__file__).parent
_STYLES = ("base", "verdicts", "experiment", "charts", "calls")
_SCRIPTS = ("dom", "overview", "experiment", "verdicts", "graph", "timeline", "cost", "call", "calls", "main")


def html_report(document: RunDocument) -> str:
    created = document.state.created
    style, script = _joined(_STYLES, "css"), _joined(_SCRIPTS, "js")
    # A direction mark would make quoted code read as something that it is not.
    shown = map_text(page_data(document), printable, keys=printable)
    data = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    label = " (simulated)" if created.simulated else ""
    return Template(_joined(("report",), "html")).substitute(
        title=html.escape(printable(f"{created.name}: {document.state.status}{label}")),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        data=data.replace("<", "\\u003c"),
    )


def _joined(names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((_PAGE / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
