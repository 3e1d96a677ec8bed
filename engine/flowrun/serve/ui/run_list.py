"""The list of all runs. Only a run that has changed is read again."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowrun.core.errors import RecordError
from flowrun.core.text import shorten
from flowrun.record.runs import stored_runs
from flowrun.serve.ui.following import FollowedRun
from flowrun.views import figures
from flowrun.views.history.runs import run_entry


@dataclass
class _Listed:
    run: FollowedRun
    version: str
    row: dict[str, Any]


class RunList:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._listed: dict[str, _Listed] = {}

    def news(self, seen: str | None) -> dict[str, Any] | None:
        """None if the list is still that of the version `seen`."""
        with self._lock:
            self._listed = {files.id: self._look(files.id) for files in stored_runs(self._home)}
            version = str(hash(frozenset((id, one.version) for id, one in self._listed.items())))
            rows = [one.row for one in self._listed.values()]
        return (
            None if version == seen else {"version": version, "runs": sorted(rows, key=_rank, reverse=True)}
        )

    def _look(self, id: str) -> _Listed:
        known = self._listed.get(id)
        run = known.run if known else FollowedRun(self._home, id)
        version = run.version()
        if known and known.version == version:
            return known
        row = _row(run)
        # Of a run that has ended, the row is all that needs to stay in memory.
        return _Listed(run if row["status"] == "running" else FollowedRun(self._home, id), version, row)


def _row(run: FollowedRun) -> dict[str, Any]:
    try:
        with run.damage_named():
            entry = run_entry(run)
    except RecordError as error:
        entry = {"status": "unreadable", "error": str(error)}
    if entry["status"] == "unreadable":
        return {"id": run.id, "status": "unreadable", "error": entry["error"], "started_at": "", "asks": []}
    cost = figures.labelled(entry["cost"], list_prices=entry["list_prices"])
    return {
        **{key: entry[key] for key in ("name", "workspace", "started_at", "agents")},
        # As in the run's own headline.
        "status": figures.verdict_word(entry["status"]),
        "id": run.id,
        "cost": "simulated" if entry["simulated"] else cost,
        "time": figures.duration(entry["total_seconds"]),
        "sleeps": bool(entry["quotas"]),
        "asks": [shorten(question["text"], 300) for question in entry["questions"]],
    }


def _rank(row: dict[str, Any]) -> tuple[bool, bool, str]:
    return bool(row["asks"]), row["status"] == "running", row["started_at"]
