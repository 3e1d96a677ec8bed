"""`flowrun cost`: what all runs have cost."""

from typing import Any

import click

from flowrun.cli.history.filters import filter_options
from flowrun.core.folders import state_home
from flowrun.record.ledger import accounts
from flowrun.views.history.choice import RunFilter
from flowrun.views.history.costs import GROUPS, cost_facts, cost_lines
from flowrun.views.history.table import table_width
from flowrun.views.terminal import json_text, stdout


@click.command()
@click.option(
    "--by",
    type=click.Choice(list(GROUPS), case_sensitive=False),
    multiple=True,
    help="Only this table. Default: all four.",
)
@filter_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(*, by: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Add up what runs have cost, by day, workflow, model and project.

    Live runs and removed runs count. Dry runs do not.
    """
    out, facts = stdout(), cost_facts(accounts(state_home()), RunFilter(**filters), by or list(GROUPS))
    if as_json:
        out.json([json_text(facts, indent=2)])
    else:
        out.lines(cost_lines(facts, table_width(out)))
