"""The list of runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from flowrun.errors import RecordError
from flowrun.record.runs import RunFiles
from flowrun.views import figures, tally
from flowrun.views.document import run_facts
from flowrun.views.reading import open_run
from flowrun.views.terminal import Line, cells, fit, line, mark


def run_entry(files: RunFiles) -> dict[str, Any]:
    try:
        with open_run(files) as document:
            return {**run_facts(document.state), "agents": len(tally.agents(document.state.current))}
    except RecordError as error:
        return {"id": files.id, "status": "unreadable", "error": str(error)}


def table_lines(entries: list[dict[str, Any]]) -> Iterator[Line]:
    yield line(
        (f"{'RUN':8}  {'STARTED':12}  {'STATUS':11} {'AGENTS':>6} {'COST':>9} {'TIME':>6}  WORKFLOW", "dim")
    )
    for entry in entries:
        status = (f"{entry['status']:11}", mark(entry["status"])[1])
        run = fit(entry["id"], max(8, cells(entry["id"])))
        if entry["status"] == "unreadable":
            yield line(f"{run}  {'':12}  ", status, " ", entry["error"], wrap=True)
            continue
        started = datetime.fromisoformat(entry["started_at"]).astimezone()
        cost = "simulated" if entry["simulated"] else figures.money(entry["cost"])
        facts = f" {entry['agents']:>6,} {cost:>9} {figures.duration(entry['seconds']):>6}  "
        yield line(f"{run}  {started:%b %d %H:%M}  ", status, facts, fit(entry["name"], 40))
