"""--wait-for-quota."""

import json
import time

import pytest

from flowrun.core.errors import UsageError
from flowrun.run.steering.client import answer_question
from tests.doubles.messages_api import error, quota, text

THREE = "return await parallel(['a', 'b', 'c'].map((one) => () => agent(one, { tools: [] })))"


def refuse_first(flow, refusal):
    flow.api.reply = lambda request: refusal if len(flow.api.requests) == 1 else text(request.prompt)


def test_a_run_goes_on_when_its_quota_returns(flow):
    refuse_first(flow, quota())
    out = flow.run(THREE, "--wait-for-quota", "--events", "jsonl")
    assert (out.code, out.result) == (0, ["a", "b", "c"])
    said = [event["text"] for event in map(json.loads, out.stderr.splitlines()) if event["type"] == "log"]
    assert len(said) == 1 and "is spent" in said[0] and "next try" in said[0]
    assert flow.resume()[1] == []


def test_a_resume_can_wait_for_quota(flow):
    flow.api.reply = lambda request: quota() if len(flow.api.requests) < 3 else text("ok")
    assert flow.run("return await agent('a', { tools: [] })").code == 4
    assert flow.resume("--wait-for-quota")[0].result == "ok"


def test_refused_credentials_are_not_waited_for(flow):
    refuse_first(flow, error(401))
    assert flow.run(THREE, "--wait-for-quota").code == 4


def test_the_wait_for_quota_does_not_count_toward_a_time_limit(flow, live):
    flow.config("wait_for_quota = true")
    refuse_first(flow, error(402, retry_after=3600))
    sibling = "agent('shared '.repeat(300) + one, { tools: [], timeoutMs: 100_000 })"
    live.in_thread(f"await parallel(['a', 'b'].map((one) => () => {sibling}))")
    live.until(lambda state: state.quotas and all(call.started_seq for call in state.current))
    # The run has had a turn since then, in which the second agent has begun to wait too.
    with pytest.raises(UsageError, match="is not open"):
        answer_question(live.files, 0, "")
    live.pass_time(3600)
    assert live.wait().code == 0


@pytest.mark.parametrize("status", [402, 429])
def test_a_wait_lasts_until_the_time_that_the_server_gives(flow, live, status):
    flow.config("wait_for_quota = true\nconcurrency = 1")
    refuse_first(flow, error(status, retry_after=7200))
    live.in_thread(THREE)
    live.until(lambda state: state.quotas)
    [awaited] = live.state.quotas.values()
    assert awaited.until - time.time() == pytest.approx(7200, abs=120)
    assert [len(one["quotas"]) for one in (flow.show(), *flow.cli("runs", "--json").result)] == [1, 1]
    assert all("waits for quota" in flow.cli(command).stdout for command in ("runs", "show"))
    assert flow.cli("stop", live.id).code == 0
    assert (len(flow.api.requests), flow.show()["quotas"]) == (1, [])


def test_a_wait_ends_with_the_last_agent_that_needs_it(flow, live):
    flow.config("wait_for_quota = true\nconcurrency = 1")
    refuse_first(flow, error(402, retry_after=7200))
    live.in_thread(THREE)
    live.until(lambda state: state.quotas)
    flow.cli("stop", live.id, "1")
    assert live.wait().result == [None, "b", "c"]
