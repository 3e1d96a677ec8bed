"""The list of runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from flowrun.core.errors import RecordError
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record
from flowrun.views import figures, tally
from flowrun.views.document import run_facts
from flowrun.views.terminal import Line, cells, fit, line, mark

_AS_IN_SHOW = ("status", "cost", "list_prices", "seconds", "total_seconds", "questions", "quotas")


def run_entry(files: RunFiles) -> dict[str, Any]:
    try:
        with Record(files.record) as record:
            created = record.get(e.RunCreated, 1, full=False)
            totals = _totals(files, record)
    except RecordError as error:
        return {"id": files.id, "status": "unreadable", "error": str(error)}
    return {
        **created.model_dump(include={"id", "name", "workflow", "workspace", "simulated"}),
        "started_at": figures.timestamp(created.at),
        **totals,
    }


def _totals(files: RunFiles, record: Record) -> dict[str, Any]:
    """Only a run that is going on, was killed or was resumed has to be read through."""
    starts, ended = list(record.all(e.AttemptStarted, full=False)), record.last(e.AttemptEnded, full=False)
    if ended and len(starts) == 1:
        return {
            **ended.model_dump(include={"status", "agents", "cost", "list_prices"}),
            **dict.fromkeys(("seconds", "total_seconds"), round(ended.at - starts[0].at, 3)),
            "questions": [],
            "quotas": [],
        }
    state = files.read(record)
    facts = run_facts(state)
    return {
        **{key: facts[key] for key in _AS_IN_SHOW},
        "agents": len(tally.agents(state.current)),
    }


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
        note = f"  (cost {figures.LIST_PRICES})" * entry["list_prices"]
        facts = f" {entry['agents']:>6,} {cost:>9} {figures.duration(entry['total_seconds']):>6}  "
        yield line(f"{run}  {started:%b %d %H:%M}  ", status, facts, fit(entry["name"], 40), (note, "dim"))
        for question in entry["questions"]:
            yield line(" " * 10, ("waits for an answer: ", "yellow"), question["text"], wrap=True)
        for quota in entry["quotas"]:
            yield line(" " * 10, ("waits for quota: ", "yellow"), quota["reason"], wrap=True)
