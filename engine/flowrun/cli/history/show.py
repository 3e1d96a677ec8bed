"""`flowrun show`: one run, or one of its calls."""

import click

from flowrun.cli.last import named_evaluation, named_run
from flowrun.cli.options import complete_run
from flowrun.record.shown import note_shown
from flowrun.views.document import find_call, open_run
from flowrun.views.listing import call_lines, run_lines
from flowrun.views.terminal import json_text, stdout


@click.command()
@click.argument("run", default="last", shell_complete=complete_run)
@click.argument("call", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every prompt and result in full.")
def command(run: str, call: str | None, as_json: bool) -> None:
    """Show a run, or one of its calls.

    RUN is an id, a unique prefix of one, or last (the default). CALL is a call's number or label; it is
    shown with its prompt, transcript and result.
    """
    if evaluation := named_evaluation(run):
        from flowrun.cli.writing.evaluations import show_evaluation

        show_evaluation(evaluation, call, as_json=as_json)
        return
    out, files = stdout(), named_run(run)
    with open_run(files) as document:
        found = None if call is None else find_call(document.state, call)
        if as_json:
            out.json([json_text(document.call_in_full(found), indent=2)] if found else document.pieces())
        else:
            out.lines(call_lines(document, found) if found else run_lines(document, out.width))
        if call is None and document.state.questions:
            note_shown(files, document.state.questions[0].id)
