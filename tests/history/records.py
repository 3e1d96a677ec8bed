"""Makes runs, and ages or damages their records."""

import sqlite3
from contextlib import closing

from flowrun.record.runs import RunFiles

HOUR, DAY = 3600, 86400
ONE_AGENT = "return agent('a')"


def made(flow, source=ONE_AGENT, *flags, name="flow"):
    before = set(listed(flow))
    flow.cli("run", flow.script(source, f"{name}.js"), *flags)
    [run] = set(listed(flow)) - before
    return run


def listed(flow, *flags):
    return [run["id"] for run in flow.cli("runs", "--json", *flags).result]


def record_of(flow, run):
    return RunFiles(flow.state, run).record


def edit(flow, run, statement, *values):
    with closing(sqlite3.connect(record_of(flow, run))) as db, db:
        db.execute(statement, values)


def age(flow, run, seconds):
    """Moves all that it has recorded so far into the past."""
    edit(
        flow, run, "UPDATE events SET data = json_set(data, '$.at', json_extract(data, '$.at') - ?)", seconds
    )
    return run


def cost(flow, *flags):
    return flow.cli("cost", "--json", *flags).result
