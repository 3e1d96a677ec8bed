"""`flowrun check`: a script's faults, found without running it."""

import json
import sys
from pathlib import Path

import click

from flowrun.cli.options import workspace_option
from flowrun.core.text import printable, well_formed


@click.command()
@click.argument("names", metavar="WORKFLOW...", nargs=-1, required=True)
@click.option("--portable", is_flag=True, help="Also list what Claude Code would refuse or ignore.")
@workspace_option
@click.option(
    "--no-project", is_flag=True, help="Ignore the workspace's settings, agent files and workflows."
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(
    *, names: tuple[str, ...], portable: bool, workspace: Path, no_project: bool, as_json: bool
) -> None:
    """Find a script's faults without running it, and the grants that it seems to need.

    Exits with 0 if there are at most warnings, 1 if there is an error, and 2 if a script does not load.
    """
    from flowrun.authoring.check.checker import check
    from flowrun.authoring.check.rehearsal import Rehearsal
    from flowrun.definitions.settings import load_settings
    from flowrun.definitions.workflows.catalog import find_workflow

    settings = load_settings(workspace, {"no_project": True} if no_project else {})
    paths = [find_workflow(name, workspace, no_project=settings.no_project) for name in names]
    rehearsal = Rehearsal(workspace, settings)
    reports = [check(path, rehearsal, portable=portable) for path in dict.fromkeys(paths)]
    if as_json:
        data = [report.as_data() for report in reports]
        click.echo(well_formed(json.dumps(data, indent=2, ensure_ascii=False)))
    else:
        click.echo(printable("\n".join(line for report in reports for line in report.as_lines())))
    if not all(report.loaded for report in reports):
        sys.exit(2)
    if any(report.count("error") for report in reports):
        sys.exit(1)
