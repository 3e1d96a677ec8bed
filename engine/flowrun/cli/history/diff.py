"""`flowrun diff`: how two runs differ."""

import click

from flowrun.cli.last import named_run
from flowrun.cli.options import complete_run
from flowrun.views.document import open_run
from flowrun.views.history.comparison import compare
from flowrun.views.history.comparison_text import comparison_lines
from flowrun.views.history.table import table_width
from flowrun.views.terminal import json_text, stdout


@click.command()
@click.argument("before", shell_complete=complete_run)
@click.argument("after", shell_complete=complete_run)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every difference in full.")
def command(*, before: str, after: str, as_json: bool) -> None:
    """Compare two runs: their endings, costs, args, scripts, calls, findings and results.

    Each is an id, a unique prefix of one, or last. The exit code is 0 whether or not they differ.
    """
    out = stdout()
    with open_run(named_run(before)) as old, open_run(named_run(after)) as new:
        facts = compare(old, new)
    if as_json:
        out.json([json_text(facts, indent=2)])
    else:
        out.lines(comparison_lines(facts, table_width(out)))
