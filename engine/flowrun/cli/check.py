"""`flowrun check`: a script's faults, found without running it."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowrun.cli.options import workspace_option
from flowrun.core.text import count, printable, well_formed

if TYPE_CHECKING:
    from flowrun.authoring.check.findings import Report


@click.command("check")
@click.argument("names", metavar="WORKFLOW...", nargs=-1, required=True)
@click.option("--portable", is_flag=True, help="Also list what Claude Code would refuse or ignore.")
@workspace_option
@click.option(
    "--no-project", is_flag=True, help="Ignore the workspace's settings, agent files and workflows."
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(names: tuple[str, ...], portable: bool, workspace: Path, no_project: bool, as_json: bool) -> None:
    """Find a script's faults without running it, and the grants that it seems to need.

    Exits with 0 if there are at most warnings, 1 if there is an error, and 2 if a script does not load.
    """
    from flowrun.authoring.check.checker import check
    from flowrun.authoring.check.rehearsal import Rehearsal
    from flowrun.definitions.settings import load_settings
    from flowrun.definitions.workflows.catalog import find_workflow

    settings = load_settings(workspace, {"no_project": True} if no_project else {})
    paths = [find_workflow(name, workspace, no_project=settings.no_project) for name in names]
    machine = Rehearsal(workspace, settings)
    reports = [check(path, machine, portable=portable) for path in dict.fromkeys(paths)]
    if as_json:
        click.echo(well_formed(json.dumps([*map(_as_data, reports)], indent=2, ensure_ascii=False)))
    else:
        click.echo(printable("\n".join(line for report in reports for line in _as_lines(report))))
    if not all(report.loaded for report in reports):
        raise click.exceptions.Exit(2)
    if any(report.count("error") for report in reports):
        raise click.exceptions.Exit(1)


def _as_data(report: "Report") -> dict[str, Any]:
    findings = [
        {
            "path": str(finding.place.source.path),
            "line": finding.place.line,
            "column": finding.place.column,
            "severity": finding.severity,
            "message": finding.message,
        }
        for finding in report.findings
    ]
    return {"path": str(report.path), "findings": findings, "allow": [*map(str, report.grants)]}


def _as_lines(report: "Report") -> Iterator[str]:
    from flowrun.definitions.workflows.syntax import shown_path

    for finding in report.findings:
        yield f"{finding.place}  {finding.severity}: {finding.message}"
        if finding.severity == "error" and finding.place.source.data:
            yield finding.place.excerpt()
    counts = [count(report.count(kind), kind) for kind in ("error", "warning") if report.count(kind)]
    yield f"{shown_path(report.path)}: {', '.join(counts) or 'ok'}"
    if report.grants:
        yield f"  seems to need: --allow {shlex.quote(','.join(map(str, report.grants)))}"
        yield from (f"    {grant}: {place}" for grant, place in report.grants.items())
    elif report.loaded:
        yield "  seems to need no grants"
