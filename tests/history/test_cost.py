"""`flowrun cost`, and the ledger that lets it outlast removed runs."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from flowrun.core.errors import RecordError
from flowrun.record.store import Record
from tests.doubles.replies import error, text
from tests.forked import Forked
from tests.history.records import DAY, age, cost, edit, listed, made, record_of
from tests.released.frozen import HERE, load
from tests.released.records import snapshot

# 10,000 tokens in and 1,000 out, at the prices of docs/reference/running/cost.md.
SONNET, OPUS = 0.03, 0.06
TWO_AGENTS = "await agent('a'); await agent('b', { model: 'opus' })"


@pytest.fixture(autouse=True)
def fixed_usage(flow):
    cache = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    flow.api.reply = lambda _: text("ok", input_tokens=10_000, output_tokens=1000, usage=cache)


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        patch.setenv("TZ", name)
        time.tzset()

    with monkeypatch.context() as patch:
        yield move_to
    time.tzset()


def by(flow, group, *flags):
    return [(row[group], row["cost"]) for row in cost(flow, "--by", group, *flags)[f"by_{group}"]]


def test_cost_is_added_up_by_workflow_model_and_project(flow):
    made(flow, name="one")
    made(flow, TWO_AGENTS, "-C", other := flow.write("other/a", "").parent, name="two")

    assert by(flow, "workflow") == [("two", 0.09), ("one", SONNET)]
    assert dict(by(flow, "model")) == {"claude-sonnet-5-6": 2 * SONNET, "claude-opus-5-6": OPUS}
    assert by(flow, "project") == [(str(other), 0.09), (str(flow.workspace), SONNET)]
    assert by(flow, "workflow", "--project", "other") == [("two", 0.09)]
    assert by(flow, "workflow", "--workflow", "ONE") == [("one", SONNET)]
    total = cost(flow, "--project", ".")["total"]
    assert [total[key] for key in ("runs", "requests", "tokens_in", "tokens_out")] == [2, 3, 30_000, 3000]
    shown = flow.cli("cost").stdout.splitlines()
    assert shown[-1] == "Total: $0.12 for 3 requests in 2 runs"
    assert max(map(len, shown)) <= 80
    assert [row.split()[0] for row in shown if "COST" in row] == ["DAY", "WORKFLOW", "MODEL", "PROJECT"]


def test_a_resumed_run_pays_on_each_day_for_that_days_requests(flow):
    age(flow, made(flow, TWO_AGENTS, "--max-agents", 1), 3 * DAY)
    flow.resume("--max-agents", 2)

    assert [paid for _, paid in by(flow, "day")] == [SONNET, OPUS]
    assert by(flow, "model", "--since", "2d") == [("claude-opus-5-6", OPUS)]


def test_days_are_those_of_the_readers_zone_even_after_removal(flow, zone):
    run = made(flow)
    edit(flow, run, "UPDATE events SET data = json_set(data, '$.at', 1767205500)")  # 2025-12-31 18:25 UTC
    flow.cli("rm", run)

    for name, day in (("IST-5:30", "2025-12-31"), ("NPT-5:45", "2026-01-01")):
        zone(name)
        assert by(flow, "day") == [(day, SONNET)]
        assert len(by(flow, "day", "--since", "2026-01-01")) == (day == "2026-01-01")


def test_a_dry_run_is_never_counted(flow):
    run = made(flow, TWO_AGENTS, "--dry-run")
    assert cost(flow)["total"]["requests"] == 0
    flow.cli("rm", run)
    assert flow.cli("cost").stdout == "Total: $0.00 for 0 requests in 0 runs\n"


def test_a_reused_answer_is_paid_for_once(flow):
    first = made(flow, "await agent('a')")
    made(flow, TWO_AGENTS, "--reuse", first)
    flow.cli("rm", first)

    total = cost(flow)["total"]
    assert (len(flow.api.requests), total["requests"], total["cost"]) == (2, 2, 0.09)


def test_a_request_that_was_refused_outright_is_not_counted(flow):
    replies = iter([error(529, retry_after=0), flow.api.reply(None)])
    flow.api.reply = lambda _: next(replies)
    made(flow)
    assert (len(flow.api.requests), cost(flow)["total"]["requests"]) == (2, 1)


@pytest.mark.slow
def test_a_run_counts_while_it_is_live_once_it_is_killed_and_after_removal(flow, live):
    run = live.start("await agent('a'); await flow.ask('Go on?')")
    live.until(lambda state: state.questions)
    assert cost(flow)["total"]["cost"] == SONNET
    live.kill()
    assert flow.cli("rm", run).code == 0
    assert cost(flow)["total"]["cost"] == SONNET


def test_an_unknown_price_is_never_zero(flow):
    flow.api.models.add("claude-unheard-of-1")
    made(flow, "await agent('a'); await agent('b', { model: 'claude-unheard-of-1' })")

    assert by(flow, "model") == [("claude-sonnet-5-6", SONNET), ("claude-unheard-of-1", None)]
    assert [cost(flow)["total"][key] for key in ("cost", "known_cost")] == [None, SONNET]
    shown = flow.cli("cost", "--by", "model").stdout.splitlines()
    assert shown[2].endswith(" unknown")
    assert shown[-2:] == [
        "Total: at least $0.0300 for 2 requests in 1 run",
        "No price was known for claude-unheard-of-1.",
    ]


def test_the_part_at_list_prices_is_told_apart(flow):
    run = made(flow, TWO_AGENTS)
    via = "UPDATE events SET data = json_set(data, '$.via', 'codex') WHERE type = 'call_started' AND call = 2"
    edit(flow, run, via)

    assert [row["list_prices"] for row in cost(flow)["by_model"]] == [True, False]
    assert "Of the total, $0.0600 is at list prices" in flow.cli("cost").stdout


def test_removal_changes_no_figure_and_keeps_no_prompt(flow):
    runs = [made(flow, "return agent('a private prompt')"), age(flow, made(flow, TWO_AGENTS), 9 * DAY)]
    before = cost(flow)

    assert flow.cli("rm", *runs).code == 0

    assert (cost(flow), listed(flow)) == (before, [])
    assert not [path for path in flow.state.rglob("*") if path.is_file() and b"private" in path.read_bytes()]


@pytest.mark.parametrize("name", sorted(path.name for path in (HERE / "0.1.0/records").iterdir()))
def test_a_record_of_the_first_release_costs_what_that_release_said(flow, name):
    snapshot.restore(flow, "0.1.0", name)
    then = pytest.approx(load("0.1.0", f"records/{name}/json-views")["show"]["cost"])
    assert cost(flow)["total"]["cost"] == then
    flow.cli("rm", "last", "--force")
    assert (listed(flow), cost(flow)["total"]["cost"]) == ([], then)


def test_a_damaged_record_counts_as_far_as_it_reads_and_leaves_the_total_open(flow):
    torn, wrecked = made(flow, TWO_AGENTS), made(flow)
    edit(flow, torn, "UPDATE events SET data = '{' WHERE type = 'replied' AND call = 2")
    record_of(flow, wrecked).write_bytes(b"not a database" * 100)

    for _ in ("before removal", "after it"):
        facts = cost(flow)
        assert (facts["total"]["cost"], facts["total"]["known_cost"]) == (None, SONNET)
        assert {one["id"] for one in facts["unreadable"]} == {torn, wrecked}
        assert f"Run {wrecked} may have cost more" in flow.cli("cost").stdout
        flow.cli("rm", torn, wrecked)
    assert listed(flow) == []


def test_a_damaged_ledger_file_is_named(flow):
    flow.cli("rm", run := made(flow))
    (path := flow.state / "ledger" / f"{run}.json").write_text("{")
    assert cost(flow)["unreadable"] == [{"id": run, "error": f"cannot read {path}"}]
    os.utime(path, (0, 0))
    assert cost(flow, "--since", "30d")["total"]["cost"] == 0


def test_a_run_whose_cost_cannot_be_kept_goes_only_by_force(flow):
    run = age(flow, made(flow), DAY)
    (flow.state / "ledger").write_text("in the way")

    for how in ([run], ["--older-than", "1h"]):
        assert (flow.cli("rm", *how).code, listed(flow)) == (1, [run])
    forced = flow.cli("rm", run, "--force")
    assert (forced.code, "cannot keep the cost" in forced.stderr, listed(flow)) == (0, True, [])


def die_at(step, steps, event, args):
    """An audit hook, which kills the process just before its nth change to a file."""
    if event in ("os.rename", "os.remove", "os.rmdir"):
        steps.append(event)
        if len(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_kill_at_any_step_of_rm_neither_loses_nor_doubles_a_cost(flow):
    run = made(flow, TWO_AGENTS, "--max-agents", 1)
    saved = shutil.copytree(flow.state, flow.home / "saved")
    outcomes = set()
    for step in range(1, 30):
        shutil.rmtree(flow.state)
        shutil.copytree(saved, flow.state)
        with Forked(["rm", run], flow.workspace, {}, partial(die_at, step, [])) as rm:
            if rm.finish()[0] == 0:
                break
        assert cost(flow)["total"]["cost"] == SONNET
        outcomes.add((survives := bool(listed(flow)), (flow.state / "ledger" / f"{run}.json").exists()))
        if survives:
            flow.resume("--max-agents", 2)
            assert cost(flow)["total"]["cost"] == 0.09
            assert (flow.cli("rm", run).code, cost(flow)["total"]["cost"]) == (0, 0.09)
    assert outcomes == {(True, False), (True, True), (False, True)}


def test_the_total_holds_while_two_rms_race(flow):
    run = age(flow, made(flow), DAY)
    for number in range(39):
        shutil.copy(record_of(flow, run), record_of(flow, f"{number:08}"))
    whole = cost(flow)

    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        starting = [threads.submit(flow.fork, "rm", "--older-than", "1h") for _ in range(2)]
        racers = [stack.enter_context(one.result()) for one in starting]
        while any(one.code is None for one in racers):
            assert cost(flow) == whole
        ends = [one.finish() for one in racers]

    assert [code for code, _, _ in ends] == [0, 0]
    assert sum(said.count("removed run") for _, _, said in ends) == 40
    assert (cost(flow), whole["total"]["cost"], listed(flow)) == (whole, 1.2, [])


def test_reading_a_record_that_has_just_gone_does_not_bring_it_back(tmp_path):
    with pytest.raises(RecordError):
        Record(path := tmp_path / "gone.sqlite")
    assert not path.exists()
