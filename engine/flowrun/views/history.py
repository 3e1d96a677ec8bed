"""The list of runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from flowrun.core.errors import RecordError
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record
from flowrun.views import figures, tally
from flowrun.views.document import waiting_facts
from flowrun.views.terminal import Line, cells, fit, line, mark


def run_entry(files: RunFiles) -> dict[str, Any]:
    try:
        with Record(files.record) as record:
            created = record.get(e.RunCreated, 1, full=False)
            status, agents, cost, list_prices, seconds, waiting = _totals(files, record)
    except RecordError as error:
        return {"id": files.id, "status": "unreadable", "error": str(error)}
    return {
        **created.model_dump(include={"id", "name", "workflow", "workspace", "simulated"}),
        "status": status,
        "started_at": figures.timestamp(created.at),
        "seconds": round(seconds, 3),
        "agents": agents,
        "cost": cost,
        "list_prices": list_prices,
        **waiting,
    }


def _totals(files: RunFiles, record: Record) -> tuple[str, int, float | None, bool, float, dict[str, Any]]:
    """Only a run that is going on, or was killed, has to be read through."""
    started, ended = record.last(e.AttemptStarted, full=False), record.last(e.AttemptEnded, full=False)
    if started and ended and ended.seq > started.seq:
        nothing: dict[str, Any] = {"questions": [], "quotas": []}
        return ended.status, ended.agents, ended.cost, ended.list_prices, ended.at - started.at, nothing
    state = files.read(record)
    agents = len(tally.agents(state.current))
    return (
        state.status,
        agents,
        state.cost,
        state.list_prices,
        figures.run_seconds(state),
        waiting_facts(state),
    )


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
        facts = f" {entry['agents']:>6,} {cost:>9} {figures.duration(entry['seconds']):>6}  "
        yield line(f"{run}  {started:%b %d %H:%M}  ", status, facts, fit(entry["name"], 40), (note, "dim"))
        for question in entry["questions"]:
            yield line(" " * 10, ("waits for an answer: ", "yellow"), question["text"], wrap=True)
        for quota in entry["quotas"]:
            yield line(" " * 10, ("waits for quota: ", "yellow"), quota["reason"], wrap=True)
