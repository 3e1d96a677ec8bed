"""flowrun test"""

import asyncio
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import click

from flowrun.authoring.cases.file import Case, find_case_files, load_cases
from flowrun.authoring.cases.runner import CaseResult, run_case, unused
from flowrun.core.errors import UsageError
from flowrun.core.text import printable
from flowrun.definitions.settings import Settings
from flowrun.definitions.workflows.syntax import shown_path
from flowrun.policy.grants import Grant
from flowrun.script.loader import Workflow, load


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("-k", "only", metavar="TEXT", help="Run only the cases whose name has this text.")
@click.option(
    "--from", "source", metavar="RUN", help="Write a case from this run; PATH may name the new file."
)
@click.option(
    "--allow", metavar="GRANT", multiple=True, help="Give every case a grant that it cannot give itself."
)
@click.option(
    "--no-sandbox", is_flag=True, help="Run shell commands unconfined. For throwaway containers only."
)
def command(
    *, paths: Sequence[str], only: str | None, source: str | None, allow: Sequence[str], no_sandbox: bool
) -> None:
    """Run workflows' case files, with no model and no key.

    PATH is a case file (NAME.test.yaml), a workflow or a folder; default: the current folder.
    """
    grants = [Grant.parse(text).located(Path.cwd()) for given in allow for text in given.split(",")]
    # A case costs nothing, so it needs a sandbox only once it runs a command.
    settings = Settings(allow=list(map(str, grants)), no_sandbox=no_sandbox, require_shell=False)
    if source is not None:
        from flowrun.authoring.cases.capture import capture
        from flowrun.cli.last import named_run

        if len(paths) > 1 or only is not None:
            raise UsageError("--from takes no -k, and at most one PATH: the case file to write")
        path, remarks = asyncio.run(
            capture(named_run(source).id, Path(paths[0]) if paths else None, settings)
        )
        click.echo(printable("\n".join([f"Wrote {shown_path(path)}", *remarks, ""])))
        paths = [str(path)]
    files = {path: load_cases(path) for path in find_case_files(paths)}
    workflows = {path: load(cases[0].workflow) for path, cases in files.items()}
    if only is not None and not any(_chosen(cases, only) for cases in files.values()):
        raise UsageError(f'no case has "{only}" in its name')

    passes: list[bool] = []
    for path, cases in files.items():
        passes += _run_file(path, workflows[path], cases, only=only or "", settings=settings)
    failed = passes.count(False)
    click.echo(f"\n{passes.count(True):,} passed" + (f", {failed:,} failed" if failed else ""))
    if failed:
        sys.exit(1)


def _chosen(cases: Sequence[Case], only: str) -> list[Case]:
    return [case for case in cases if only.casefold() in case.name.casefold()]


def _run_file(
    path: Path, workflow: Workflow, cases: Sequence[Case], *, only: str, settings: Settings
) -> list[bool]:
    """Whether each case passed."""
    passes = []
    used = set()
    if chosen := _chosen(cases, only):
        click.secho(printable(shown_path(path)), bold=True)
    for case in chosen:
        result = asyncio.run(run_case(case, workflow, settings))
        used |= result.used
        passes.append(_report(case.name, case.where, result))
    if passes.count(True) == len(cases) and (idle := unused(cases[0].default_replies, used)):
        passes.append(_report("the default replies", shown_path(path), CaseResult(idle)))
    return passes


def _report(name: str, where: str, result: CaseResult) -> bool:
    problems, notes = result.problems, result.notes
    mark, colour = ("FAIL", "red") if problems else ("ok", "green")
    click.echo(f"  {click.style(mark.ljust(4), fg=colour)}  {printable(name)}")
    if problems:
        details = "\n".join([f"at {where}", *problems, *(f"note: {note}" for note in notes[:10]), ""])
        click.echo(textwrap.indent(printable(details), " " * 8))
    return not problems
