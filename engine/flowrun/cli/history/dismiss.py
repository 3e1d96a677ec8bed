"""flowrun dismiss"""

import json
from pathlib import Path
from typing import Any

import click

from flowrun.cli.last import named_run
from flowrun.cli.options import complete_run
from flowrun.core.errors import UsageError
from flowrun.core.text import encoding_of, parse_json, printable, read_text, shorten, well_formed
from flowrun.views.document import open_run

_FILE = ".flowrun/dismissed.jsonl"


@click.command()
@click.argument("run", shell_complete=complete_run)
@click.argument("name", metavar="ID")
@click.option("--why", required=True, metavar="TEXT", help="Why the finding should not fail a review.")
def command(run: str, name: str, why: str) -> None:
    """Dismiss a finding of a review, until its code changes.

    RUN is a run, or a .json file with a review's result, such as one from CI. ID is the finding's id, or the
    start of it. This adds a line to .flowrun/dismissed.jsonl, which counts once it is in the base.
    """
    if not why.strip():
        raise UsageError("--why is empty. Say why the finding should not fail a review")
    result, workspace = _result_of(run)
    finding, place = _find(result, name)
    about = {key: finding.get(key) for key in ("id", "path", "title", "severity")}
    path = workspace / _FILE
    added = _append(path, json.dumps(about | {"why": well_formed(why.strip())} | place, ensure_ascii=False))
    said = "Dismissed" if added else "Already dismissed"
    click.echo(printable(f"{said} {about['id']} in {path}: {shorten(str(about['title']), 100)}"), err=True)
    click.echo("Reviews read that file from their base, so commit it and merge it there.", err=True)


def _result_of(run: str) -> tuple[Any, Path]:
    if run.lower().endswith(".json"):
        try:
            return parse_json(read_text(Path(run), limit=64 << 20)), Path.cwd()
        except ValueError as error:
            raise UsageError(f"{run} is not valid JSON: {error}") from None
    with open_run(named_run(run)) as document:
        return document.result, Path(document.state.created.workspace)


def _find(result: Any, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    match result:
        case {"findings": list(items), "subject": {"tree": tree}, "covered": {"places": dict(places)}}:
            findings = [one for one in items if isinstance(one, dict) and isinstance(one.get("id"), str)]
        case {"findings": [{"severity": _} as first, *_]} if "id" not in first:
            raise UsageError(
                "its findings have no ids, so it is a review by an earlier flowrun, or another workflow. "
                "Run flowrun review.js, and dismiss one of its findings"
            )
        case _:
            raise UsageError("that is not the result of a finished review, so it has no finding to dismiss")
    if tree is None:
        raise UsageError("that review was a dry run, or could not tell which files it covered")
    found = [one for one in findings if name and one["id"].startswith(name.lower())]
    if len(found) != 1:
        listed = "".join(
            f"\n  {one['id']}  {shorten(str(one.get('title')), 80)}" for one in found or findings
        )
        problem = f'{len(found)} ids start with "{name}"' if found else f'no finding has the id "{name}"'
        raise UsageError(problem + (f". Choose from:{listed}" if listed else ". The review has none"))
    if not isinstance(place := places.get(found[0]["id"]), dict):
        raise UsageError(f"finding {found[0]['id']} is rejected or fixed, so there is nothing to dismiss")
    return found[0], place


def _append(path: Path, line: str) -> bool:
    """Keeps to the file's line ends. False if it already has the line."""
    if path.is_symlink() or path.parent.is_symlink():
        raise UsageError(f"{path} is reached through a symlink, which a change could point anywhere")
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            data = file.read()
            if encoding_of(data) not in ("utf-8", "utf-8-sig"):
                raise UsageError(f"{path} is not UTF-8. Save it as that, and try again")
            if line.encode() in data:
                return False
            end = b"\r\n" if b"\r\n" in data else b"\n"
            file.write((end if data and not data.endswith(b"\n") else b"") + line.encode() + end)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return True
