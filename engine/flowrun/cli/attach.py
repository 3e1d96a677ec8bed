"""flowrun attach"""

import sys

import click

from flowrun.cli.last import steered_run
from flowrun.cli.live.watching import STOPPING, handling, say_detached, watch
from flowrun.cli.options import complete_run, json_option
from flowrun.cli.wait import report_end
from flowrun.record.events import AttemptStarted
from flowrun.record.store import Record
from flowrun.run.steering.client import wait_for_end


@click.command()
@click.argument("run", default="last", shell_complete=complete_run)
@json_option
def command(run: str, as_json: bool) -> None:
    """Watch and steer a live run, then give its result and exit code.

    RUN is an id, a unique prefix of one, or last (the default). Ctrl-C ends the view, and not the run.
    """
    files, signals = steered_run(run), list[int]()
    while (code := report_end(files, as_json=as_json, quiet=False)) is None:
        with Record(files.record) as record:
            attempt = record.last(AttemptStarted, full=False)
        with handling(signals.append, *STOPPING):
            ended = watch(
                files,
                first_event=attempt.seq if attempt else 1,
                is_over=lambda seconds: bool(signals) or wait_for_end(files, seconds),
            )
        if signals or not ended:
            code = say_detached(files)
            sys.exit(128 + signals[0] if signals else code)
    sys.exit(code)
