"""flowrun stop"""

import click

from flowrun.cli.last import steered_run
from flowrun.cli.options import complete_run
from flowrun.run.steering.client import stop_call, stop_run
from flowrun.views.document import find_call, open_run
from flowrun.views.summary import resume_lines, status_line
from flowrun.views.terminal import line, stderr


@click.command()
@click.argument("run", shell_complete=complete_run)
@click.argument("call", required=False)
def command(run: str, call: str | None) -> None:
    """Stop a run, which can be resumed, or one of its agents.

    CALL is a call's number or label. That agent gives the script null, and stays stopped until a resume
    names it with --redo.
    """
    files = steered_run(run)
    if call is None:
        stop_run(files)
        with open_run(files) as document:
            stderr().lines([status_line(document.state), *resume_lines(document.state)])
        return
    with open_run(files) as document:
        found = find_call(document.state, call, to_stop=True)
    stop_call(files, found.id)
    stderr().lines([line(f'Stopped call {found.id}, "{found.label}", of run {files.id}', wrap=True)])
