"""The cost of an agent that an installed program ran is not passed off as a bill."""

import sqlite3
from contextlib import closing

from flowrun.record.runs import find_run

VIEWS = [("show",), ("show", "last", "1"), ("runs",), ("report", "--format", "md"), ("report", "-o", "-")]
VIEWS += [("cost",), ("diff", "last", "last")]


def labelled(flow):
    return ["at list prices" in " ".join(flow.cli(*view).stdout.split()) for view in VIEWS]


def test_every_view_labels_the_cost_only_if_a_program_made_requests(flow):
    flow.run("return agent('x')")
    assert not any(labelled(flow))
    assert (flow.show()["list_prices"], flow.show()["calls"][0]["via"]) == (False, None)

    # The views read only the record, so they need no program to have run.
    with closing(sqlite3.connect(find_run(flow.state, "last").record)) as db, db:
        db.execute("UPDATE events SET data = json_set(data, '$.via', 'codex') WHERE type = 'call_started'")

    assert "at list prices" in flow.resume()[0].stderr
    assert all(labelled(flow))
    assert (flow.show()["list_prices"], flow.show()["calls"][0]["via"]) == (True, "codex")
