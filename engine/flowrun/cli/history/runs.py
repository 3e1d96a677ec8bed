"""`flowrun runs`: the recorded runs."""

from typing import Any, get_args

import click

from flowrun.cli.history.filters import Age, filter_options
from flowrun.core.folders import state_home
from flowrun.record.events import Status
from flowrun.record.runs import all_runs
from flowrun.record.shown import note_shown
from flowrun.views.history.choice import RunFilter
from flowrun.views.history.runs import chosen_runs, run_entry, table_lines
from flowrun.views.history.table import table_width
from flowrun.views.terminal import json_text, line, stderr, stdout

_STATUSES = (*get_args(Status), "unreadable")


@click.command()
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    metavar="N",
    help="At most N runs; 0 for all. Default 20.",
)
@click.option(
    "--status",
    "statuses",
    type=click.Choice(_STATUSES, case_sensitive=False),
    multiple=True,
    metavar="STATUS",
    help="Only the runs with this status, such as running or failed. It may be repeated.",
)
@filter_options
@click.option(
    "--older-than", type=Age(), metavar="AGE", help="Only the runs that have been idle for so long."
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def command(
    *, limit: int, statuses: tuple[str, ...], older_than: float | None, as_json: bool, **filters: Any
) -> None:
    """List runs, the most recent first."""
    out, every = stdout(), all_runs(state_home())
    runs = chosen_runs(every, RunFilter(**filters), statuses=statuses, before=older_than)
    read = [(files, {**run_entry(files), "size": files.size()}) for files in runs[: limit or None]]
    # One that was removed meanwhile is not damaged.
    listed = [(files, entry) for files, entry in read if files.record.exists()]
    entries = [entry for _, entry in listed]
    if as_json:
        out.json([json_text(entries, indent=2)])
    elif entries:
        out.lines(table_lines(entries, table_width(out)))
    elif every:
        stderr().lines([line("No run fits these filters.")])
    else:
        stderr().lines([line("There are no runs yet. See what you can run: flowrun list")])
    for files, entry in listed:
        if entry.get("questions"):
            note_shown(files, entry["questions"][0]["id"])
    if len(runs) > len(read):
        stderr().lines([line(f"{len(runs) - len(read):,} more. To see all, add --limit 0")])
