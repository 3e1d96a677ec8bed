"""`flowrun report`: a run as HTML, Markdown, SARIF or a review for GitHub."""

import os
from pathlib import Path
from typing import Literal

import click

from flowrun.cli.last import named_evaluation, named_run
from flowrun.cli.options import complete_run
from flowrun.core.errors import UsageError
from flowrun.views.document import RunDocument, open_run
from flowrun.views.exports import github, markdown, sarif
from flowrun.views.page import html
from flowrun.views.terminal import json_text, line, stderr, stdout
from flowrun.views.verdicts import Verdicts, read_verdicts
from flowrun.workspace.own_files import remember

_Format = Literal["html", "md", "sarif", "github"]
_FORMATS: dict[str, _Format] = {".md": "md", ".markdown": "md", ".sarif": "sarif"}


@click.command()
@click.argument("run", default="last", shell_complete=complete_run)
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "md", "sarif", "github"], case_sensitive=False),
    help="Default: by the ending of --output, else html.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write; - for standard output.",
)
@click.option("--open", "opens", is_flag=True, help="Open the report in the browser.")
def command(*, run: str, form: _Format | None, output: Path | None, opens: bool) -> None:
    """Write a report of a run, finished or not.

    RUN is an id, a unique prefix of one, or last (the default). The HTML report is one file that works
    offline; it is kept with the run, and its path is printed. The others go to standard output.
    """
    form = form or _FORMATS.get(output.suffix.lower() if output else "", "html")
    if opens and output == Path("-"):
        raise UsageError("--open needs a file. Leave out `-o -`, or name one")
    if evaluation := named_evaluation(run):
        from flowrun.cli.writing.evaluations import evaluation_report

        text, folder = evaluation_report(evaluation, form), evaluation.private
    else:
        files = named_run(run)
        with open_run(files) as document:
            text, folder = _render(document, form), files.work
    if output == Path("-") or not (output or opens or form == "html"):
        stdout().write(text)
        return
    path = Path(os.path.abspath(output.expanduser())) if output else folder / f"report.{form}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Name another file with --output") from None
    remember([path])
    stdout().lines([line(str(path))])
    if opens:
        import webbrowser

        if not webbrowser.open(path.as_uri()):
            stderr().lines([line("No browser could be started. Open the file yourself, or set BROWSER.")])


def _render(document: RunDocument, form: _Format) -> str:
    if form == "sarif":
        return json_text(sarif.sarif_report(document), indent=2) + "\n"
    if form == "github":
        verdicts = read_verdicts(document)
        in_diff = _in_diff(document, verdicts) if verdicts else {}
        return json_text(github.github_review(document, verdicts, in_diff), indent=2) + "\n"
    return html.html_report(document) if form == "html" else markdown.markdown_report(document)


def _in_diff(document: RunDocument, verdicts: Verdicts) -> dict[tuple[str, int], str]:
    """GitHub refuses a whole review for one comment outside the diff, and the record does not hold that."""
    import asyncio

    from flowrun.workspace.git import GitError
    from flowrun.workspace.hunks import lines_in_diff

    state, subject = document.state, verdicts.subject
    places = {(one.path, one.line) for one in github.bad_news(verdicts, state) if one.path and one.line}
    if not places:
        return {}
    if not (subject and subject.commit and subject.base):
        cause = "the result names no change from a base to a commit"
    elif subject.dirty:
        cause = "the run looked at uncommitted work, whose lines GitHub does not have"
    else:
        try:
            workspace = Path(state.created.workspace)
            return asyncio.run(lines_in_diff(workspace, subject.base, subject.commit, places))
        except GitError as error:
            cause = str(error)
    stderr().lines([line(("note: ", "yellow"), f"No finding is shown inline, since {cause}")])
    return {}
