"""flowrun wait"""

import sys

import click

from flowrun.cli.last import steered_run
from flowrun.cli.options import complete_run, json_option
from flowrun.record.runs import RunFiles
from flowrun.run.steering.client import wait_for_end
from flowrun.views.document import open_run
from flowrun.views.progress import log_line
from flowrun.views.result import print_result
from flowrun.views.summary import summary_lines, trouble_lines
from flowrun.views.terminal import line, stderr


@click.command()
@click.argument("run", default="last", shell_complete=complete_run)
@json_option
def command(run: str, as_json: bool) -> None:
    """Wait for a run to end, then give its result and exit code.

    RUN is an id, a unique prefix of one, or last (the default). Ctrl-C ends the wait, and not the run.
    """
    files = steered_run(run)
    while (code := report_end(files, as_json=as_json, quiet=True)) is None:
        wait_for_end(files)
    sys.exit(code)


def report_end(files: RunFiles, *, as_json: bool, quiet: bool) -> int | None:
    """Prints what the run would have in the foreground, and gives its exit code. None while it goes on."""
    with open_run(files) as document:
        state, ended = document.state, document.state.ended
        if state.status == "running" or files.is_live():
            return None
        result = document.result
        if ended and ended.error is None:
            print_result(result, files, state, as_json=as_json)
    if quiet:
        # Nobody watched this attempt, so its warnings have yet to be seen.
        stderr().lines(log_line(one) for one in state.log if one.by_engine)
    stderr().lines(trouble_lines(state) if quiet else [line(), *summary_lines(state, result)])
    # A run that was killed had no time to record a code.
    return ended.exit_code if ended else 1
