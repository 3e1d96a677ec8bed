"""A run's time and its headline, as each view gives them."""

import os
import re
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.harness import wait_for
from tests.views.samples import hold_replies, markdown, page_data

HOUR, DAY = 3600, 86400


def delay(flow, seconds, *, after):
    """Moves what happened after the first event of that type into the future."""
    [path] = flow.state.rglob("*.sqlite")
    later = "UPDATE events SET data = json_set(data, '$.at', json_extract(data, '$.at') + ?) WHERE seq > "
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(later + after, (seconds,))


def first(kind):
    return f"(SELECT min(seq) FROM events WHERE type = '{kind}')"


@pytest.fixture
def resumed_a_day_later(flow):
    """Its first attempt took an hour, all of it in one agent."""
    source = "phase('One'); await agent('one'); phase('Two'); await flow.glob('*'); await agent('two')"
    flow.run(source, "--max-agents", "1")
    flow.resume("--max-agents", "2")
    delay(flow, HOUR, after=first("call_started"))
    delay(flow, DAY, after=first("attempt_ended"))


def test_every_view_gives_the_time_of_all_attempts(flow, resumed_a_day_later):
    stats = {name: value for name, value, _ in page_data(flow)["stats"]}

    for shown in (flow.cli("show").stdout, flow.cli("runs").stdout, markdown(flow), stats["Time"]):
        assert re.search(r"\b1h0\dm", shown), shown
    for run in (flow.show(), *flow.cli("runs", "--json").result):
        assert run["seconds"] < HOUR < run["total_seconds"] < 2 * HOUR


def test_the_timeline_leaves_out_the_pause(flow, resumed_a_day_later):
    timeline = page_data(flow)["timeline"]

    resumed, end = timeline["ends"]
    assert HOUR < resumed <= timeline["bars"][-1]["start"] <= end < 2 * HOUR


def test_time_shows_by_phase_and_by_model_with_the_steps(flow, resumed_a_day_later):
    tables = page_data(flow)["cost"]["tables"]

    in_hours = {row["name"]: "h" in row["time"]["text"] for rows in tables.values() for row in rows}
    assert in_hours == {"One": True, "Two": False, flow.show()["calls"][0]["model"]: True, "(glob)": False}
    assert re.search(r"\| Two \| 1 agent, 1 step \| [\d.]+s \|", markdown(flow))


def test_a_call_that_a_kill_cut_off_does_not_count_the_pause(flow):
    release = hold_replies(flow.api)
    with flow.fork("run", flow.script("await agent('HOLD on')")) as process:
        wait_for(lambda: flow.api.requests)
        os.kill(process.pid, signal.SIGKILL)
        process.finish()
    release.set()
    [path] = flow.state.rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as db:
        [[killed]] = db.execute("SELECT max(seq) FROM events")
    flow.resume()
    delay(flow, DAY, after=str(killed))

    data = page_data(flow)

    assert [bar["call"] for bar in data["timeline"]["bars"]] == [1, 1]
    assert max(data["timeline"]["ends"][-1], data["calls"][0]["seconds"], flow.show()["total_seconds"]) < HOUR


@pytest.mark.parametrize(
    ("outcome", "word", "status", "code"),
    [
        ("confirmed", "passed", "completed", 0),
        ("rejected", "failed", "rejected", 5),
        ("unverified", "unverified", "unverified", 6),
    ],
)
def test_the_headline_says_passed_failed_or_unverified(flow, outcome, word, status, code):
    out = flow.run(f"flow.verdict('{outcome}', '4 findings')")

    run = flow.show()
    assert (out.code, run["status"], run["verdict"]["outcome"]) == (code, status, outcome)
    for shown in (out.stderr, flow.cli("show").stdout):
        assert f"Run {run['id']} {word}\n  Verdict  {word}. 4 findings" in shown
    assert markdown(flow).startswith(f"## flow: {word}\n\n**Verdict: {word}.** 4 findings")
    assert page_data(flow)["headline"] == word


@pytest.mark.parametrize(
    ("after", "flags", "word"),
    [("await parallel([() => null.field])", [], "partial"), ("", ["--dry-run"], "completed")],
)
def test_a_verdict_that_does_not_stand_is_no_pass(flow, after, flags, word):
    flow.run(f"flow.verdict('confirmed'); {after}", *flags)

    assert page_data(flow)["headline"] == word
