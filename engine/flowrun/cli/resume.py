"""flowrun resume"""

import sys
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from flowrun.cli.options import as_typed, carry_out, complete_run, given, reuse_option, shared_options


@click.command()
@click.argument("run", shell_complete=complete_run)
@click.option(
    "--redo",
    multiple=True,
    metavar="LABEL",
    help="Repeat the calls with this label (* is any text), or call #N.",
)
@click.option(
    "--skip", multiple=True, metavar="LABEL", help="Give up the calls so named that have no result yet."
)
@click.option(
    "--stale",
    type=click.Choice(["keep", "rerun"]),
    help="If the workspace changed: keep the recorded results, or repeat the calls that only read.",
)
@click.option("--answer", multiple=True, metavar="TEXT", help="Answer the question that the run waits on.")
@click.option("-C", "workspace", hidden=True, type=click.Path(resolve_path=True, path_type=Path))
@reuse_option
@shared_options
def command(
    *,
    run: str,
    redo: tuple[str, ...],
    skip: tuple[str, ...],
    stale: Literal["keep", "rerun"] | None,
    answer: tuple[str, ...],
    workspace: Path | None,
    reuse: str | None,
    detach: bool,
    as_json: bool,
    quiet: bool,
    events: str | None,
    **flags: Any,
) -> None:
    """Go on with a run, paying only for what is not done.

    RUN is an id, a unique prefix of one, or `last`. The run keeps its args, workspace and settings; the
    options change the settings.
    """
    from flowrun.cli.last import named_evaluation, named_run
    from flowrun.run.launch import resume

    if workspace is None and (evaluation := named_evaluation(run)):
        from flowrun.cli.writing.evaluations import resume_evaluation

        others = {"redo": redo, "skip": skip, "stale": stale, "answer": answer, "reuse": reuse}
        options = {**flags, **others, "detach": detach, "events": events}
        sys.exit(resume_evaluation(evaluation, options, as_json=as_json, quiet=quiet))
    reuse = reuse and named_run(reuse, here=workspace, as_event=bool(events)).id
    typed = as_typed({**flags, "redo": redo, "skip": skip, "answer": answer, "reuse": reuse})
    reopen = partial(
        resume,
        named_run(run, here=workspace, as_event=bool(events)).id,
        given(flags),
        redo=redo,
        skip=skip,
        stale=stale,
        answers=answer,
        reuse=reuse,
        typed=typed,
        expected_workspace=workspace,
    )
    sys.exit(carry_out(reopen, detach=detach, as_json=as_json, quiet=quiet, events=events))
