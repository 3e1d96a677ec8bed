"""The list of runs."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

from flowrun.core.errors import RecordError
from flowrun.record import events as e
from flowrun.record.runs import RunFiles, last_active
from flowrun.record.store import Record
from flowrun.views import figures, tally
from flowrun.views.document import run_facts
from flowrun.views.history.choice import RunFilter
from flowrun.views.history.table import Column, table
from flowrun.views.terminal import Line, Span, line, mark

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


def chosen_runs(
    runs: list[RunFiles], wanted: RunFilter, *, statuses: Sequence[str], before: float | None
) -> list[RunFiles]:
    def is_chosen(files: RunFiles) -> bool:
        if wanted.since is not None and last_active(files) < wanted.since and not files.is_live():
            return False
        if before is not None and last_active(files) >= before:
            return False
        if wanted.workflow is not None or wanted.project is not None:
            try:
                with Record(files.record) as record:
                    created = record.get(e.RunCreated, 1, full=False)
            except RecordError:
                return False
            if not wanted.takes(created.name, created.workspace):
                return False
        return not statuses or run_entry(files)["status"] in statuses

    return list(filter(is_chosen, runs))


def table_lines(entries: list[dict[str, Any]], width: int) -> Iterator[Line]:
    starred = any(map(_at_list_prices, entries))
    columns = [
        *map(Column, ("RUN", "STARTED", "STATUS")),
        *(Column(title, gives_way="end") for title in ("WORKFLOW", "PROJECT")),
        Column("AGENTS", right=True, gives_way="whole"),
        *(Column(title, right=True) for title in ("COST" + " " * starred, "TIME", "SIZE")),
    ]
    titles, *rows = table(columns, [_row(entry, starred=starred) for entry in entries], width)
    yield titles
    for entry, row in zip(entries, rows, strict=True):
        yield row
        if "error" in entry:
            yield line(" " * 10, (entry["error"], "dim"), wrap=True)
        for question in entry.get("questions", ()):
            yield line(" " * 10, ("waits for an answer: ", "yellow"), question["text"], wrap=True)
        for quota in entry.get("quotas", ()):
            yield line(" " * 10, ("waits for quota: ", "yellow"), quota["reason"], wrap=True)
    if starred:
        yield line((f"* {figures.LIST_PRICES}", "dim"))


def _at_list_prices(entry: dict[str, Any]) -> bool:
    return bool(entry.get("list_prices")) and not entry["simulated"]


def _row(entry: dict[str, Any], *, starred: bool) -> list[str | Span]:
    status, size = (entry["status"], mark(entry["status"])[1]), figures.size(entry["size"])
    if entry["status"] == "unreadable":
        return [entry["id"], "", status, *[""] * 5, size]
    cost = "simulated" if entry["simulated"] else figures.money(entry["cost"])
    return [
        entry["id"],
        _when(datetime.fromisoformat(entry["started_at"]).astimezone()),
        status,
        entry["name"],
        Path(entry["workspace"]).name or "/",
        f"{entry['agents']:,}",
        cost + ("*" if _at_list_prices(entry) else " " * starred),
        figures.duration(entry["total_seconds"]),
        size,
    ]


def _when(moment: datetime) -> str:
    days = (date.today() - moment.date()).days
    return moment.strftime("%H:%M" if days == 0 else "%b %d" if days < 330 else "%Y-%m")
