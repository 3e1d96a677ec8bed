"""`flowrun list`: the workflows, or the agent types, that can be named from here."""

import json
import shutil
from pathlib import Path
from typing import Any

import click

from flowrun.cli.options import workspace_option
from flowrun.core.text import printable, shorten, well_formed
from flowrun.definitions.workflows.callers import Callers
from flowrun.definitions.workflows.catalog import Catalog, CatalogEntry

_MAX_NAME_WIDTH = 36


@click.command()
@click.option("--agents", is_flag=True, help="List the agent types instead.")
@workspace_option
@click.option("--no-project", is_flag=True, help="Leave out the workspace's own.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(*, agents: bool, workspace: Path, no_project: bool, as_json: bool) -> None:
    """List the workflows that can be run by name."""
    if agents:
        rows = _agent_rows(workspace, no_project)
    else:
        callers = Callers()
        rows = [_workflow_row(entry, callers) for entry in Catalog(workspace, no_project).entries()]
    if as_json:
        click.echo(well_formed(json.dumps(rows, indent=2, ensure_ascii=False)))
    else:
        _print(rows)


def _workflow_row(entry: CatalogEntry, callers: Callers) -> dict[str, Any]:
    return {
        "name": entry.name,
        "description": entry.meta.description,
        "origin": entry.origin,
        "path": str(entry.path),
        "shadowed": entry.shadowed,
        "error": entry.problem,
        "hint": callers.hint(entry.path, entry.meta.name, run_as=entry.name),
    }


def _agent_rows(workspace: Path, no_project: bool) -> list[dict[str, Any]]:
    from flowrun.definitions.agent_types import AgentTypes

    return [
        {
            "name": name,
            "description": one.description,
            "path": one.path,
            "model": one.model,
            "tools": one.tools,
            "readOnly": one.only_reads,
        }
        for name, one in AgentTypes(workspace, no_project=no_project).all(None).items()
    ]


def _print(rows: list[dict[str, Any]]) -> None:
    folders: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        folder = str(Path(row["path"]).parent) if row["path"] else "built in"
        folders.setdefault(f"{row['origin']}: {folder}" if "origin" in row else folder, []).append(row)
    width = min(max((len(row["name"]) for row in rows), default=0), _MAX_NAME_WIDTH)
    room = max(shutil.get_terminal_size((120, 24)).columns - width - 5, 30)
    blocks = [
        "\n".join([heading, *(line for row in listed for line in _lines(row, width, room))])
        for heading, listed in folders.items()
    ]
    click.echo(printable("\n\n".join(blocks)))


def _lines(row: dict[str, Any], width: int, room: int) -> list[str]:
    line = f"  {row['name']:<{width}}  {shorten(_about(row), room)}".rstrip()
    return [line, *(f"      {one}" for one in row.get("hint", ()))]


def _about(row: dict[str, Any]) -> str:
    if row.get("error"):
        return f"does not load: {row['error']}"
    return f"{'(shadowed) ' if row.get('shadowed') else ''}{row['description']}"
