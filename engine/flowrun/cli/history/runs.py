"""`flowrun runs`: the recorded runs."""

import click

from flowrun.core.folders import state_home
from flowrun.record.runs import all_runs
from flowrun.record.shown import note_shown
from flowrun.views.history import run_entry, table_lines
from flowrun.views.terminal import json_text, line, stderr, stdout


@click.command()
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    metavar="N",
    help="At most N runs; 0 for all. Default 20.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def command(limit: int, as_json: bool) -> None:
    """List runs, the most recent first."""
    runs = all_runs(state_home())
    entries = [run_entry(files) for files in runs[: limit or None]]
    if as_json:
        stdout().json([json_text(entries, indent=2)])
    elif entries:
        stdout().lines(table_lines(entries))
    else:
        stderr().lines([line("There are no runs yet. See what you can run: flowrun list")])
    for files, entry in zip(runs, entries, strict=False):
        if entry.get("questions"):
            note_shown(files, entry["questions"][0]["id"])
    if len(runs) > len(entries):
        stderr().lines([line(f"{len(runs) - len(entries):,} more. See all: flowrun runs --limit 0")])
