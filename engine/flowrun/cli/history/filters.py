"""The options that choose among runs."""

import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

from flowrun.cli.options import F
from flowrun.core.text import printable, shorten

# Not `m`: somebody who means months would remove all but the last minutes.
_UNITS = {"min|minutes?": 60, "h|hours?": 3600, "d|days?": 86400, "w|weeks?": 7 * 86400}


class Age(click.ParamType[float]):
    """Gives the moment that it names, in seconds since the epoch."""

    name = "age"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        for unit, seconds in _UNITS.items():
            if found := re.fullmatch(rf"([0-9]{{1,9}}(?:\.[0-9]+)?) ?(?:{unit})", text):
                return time.time() - float(found[1]) * seconds
        with suppress(ValueError, OverflowError):
            if (moment := datetime.strptime(text, "%Y-%m-%d").timestamp()) > time.time():
                raise click.BadParameter(f"{text} is in the future")
            return moment
        given = printable(shorten(str(value), 40))
        raise click.BadParameter(f'"{given}" is no age. Write 45min, 12h, 30d, 2w or a date like 2026-03-01')


_FILTERS = (
    click.option("--workflow", metavar="NAME", help="Only the runs of this workflow."),
    click.option("--project", metavar="DIR", help="Only the runs in or below this folder, such as `.`"),
    click.option(
        "--since", type=Age(), metavar="AGE", help="Only the last 12h, 30d or 2w, or from a date on."
    ),
)


def filter_options(function: F) -> F:
    for option in reversed(_FILTERS):
        function = option(function)
    return function
