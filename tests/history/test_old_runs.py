"""`flowrun rm --older-than`."""

import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.history.records import DAY, HOUR, age, edit, listed, made, record_of


@pytest.mark.parametrize("limit", ["2d", "48H", "2 days", "0.3w", "2880min", "a date"])
def test_only_runs_older_than_the_age_go(flow, limit):
    limit = str(date.today() - timedelta(days=2)) if limit == "a date" else limit
    old, young = (age(flow, made(flow, "return 1"), seconds) for seconds in (4 * DAY, 23 * HOUR))
    assert listed(flow, "--older-than", limit) == [old]

    out = flow.cli("rm", "--older-than", limit)

    assert (out.code, listed(flow)) == (0, [young])
    assert out.stderr.startswith(f"removed run {old}\nRemoved 1 run (")
    assert flow.cli("rm", "--older-than", limit).stderr == "No run is that old.\n"


@pytest.mark.parametrize(
    "words",
    [
        *(
            ("--older-than", limit)
            for limit in ("6m", "30", "-1d", "", "2026-13-01", "2999-01-01", "9" * 400 + "d")
        ),
        ("--older-than", "1d", "last"),
        ("--older-than", "1d", "--force"),
        (),
    ],
)
def test_a_doubtful_request_removes_nothing(flow, words):
    run = age(flow, made(flow, "return 1"), 400 * DAY)
    assert (flow.cli("rm", *words).code, listed(flow)) == (2, [run])


def test_a_run_is_as_old_as_its_last_resume(flow):
    run = age(flow, made(flow, "return 1"), 9 * DAY)
    flow.resume()
    flow.cli("rm", "--older-than", "1d")
    assert listed(flow) == [run]


def test_a_live_run_is_kept_however_long_it_has_waited(flow, live):
    run = live.in_thread("return flow.ask('Go on?')")
    live.until(lambda state: state.questions)
    age(flow, run, 9 * DAY)

    out = flow.cli("rm", "--older-than", "1d")

    assert (out.code, f"kept run {run}: is in use" in out.stderr) == (0, True)
    assert listed(flow, "--since", "1h") == [run]
    live.answer("yes")
    assert live.wait().result == "yes"


@pytest.mark.parametrize("trouble", ["none", "the repository is gone", "its state is damaged", "no state"])
def test_a_worktree_with_work_is_kept_and_the_other_runs_go(flow, trouble):
    flow.repo({"a.txt": "a"})
    write = ("Write", {"file_path": "b.txt", "content": "work"})
    flow.use_tools([write], "--allow", "write", options={"isolation": "worktree"})
    run, work = age(flow, flow.show()["id"], 9 * DAY), Path(flow.show()["worktrees"][0]["path"], "b.txt")
    age(flow, made(flow, "return 1"), 9 * DAY)
    if trouble == "the repository is gone":
        shutil.rmtree(flow.workspace / ".git")
    if trouble == "its state is damaged":
        [state] = flow.state.glob("work/*/worktrees.state/*/*.json")
        state.write_text("{")
    if trouble == "no state":
        shutil.rmtree(*flow.state.glob("work/*/worktrees.state"))

    out = flow.cli("rm", "--older-than", "1d")

    assert (out.code, listed(flow), work.read_text()) == (0, [run], "work")
    assert f"kept run {run}: " in out.stderr and f"flowrun rm {run} --force" in out.stderr
    assert out.stderr.endswith(" and kept 1.\n")


def test_a_record_that_cannot_be_read_is_kept(flow):
    run = made(flow, "return 1")
    edit(flow, run, "PRAGMA user_version = 99")
    os.utime(record_of(flow, run), (0, 0))

    out = flow.cli("rm", "--older-than", "1d")

    assert ("Upgrade flowrun" in out.stderr, listed(flow)) == (True, [run])
