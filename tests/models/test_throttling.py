import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.doubles.messages_api import (
    cut_short,
    drip,
    drop,
    error,
    error_event,
    flaky,
    hang_up,
    in_turn,
    pings,
    quota,
    result,
    stall,
    text,
    tool,
)

ONE = "return await agent('one')"


def fan_out(agents, options="{}"):
    return f"return await parallel([...Array({agents}).keys()].map(n => () => agent(`${{n}}`, {options})))"


def echo(request):
    return text(request.prompt, delay=0.02)


def numbers(agents):
    return [str(n) for n in range(agents)]


def test_no_agent_is_lost_to_a_server_that_allows_three_at_once_and_fails_a_fifth(flow):
    flow.config("stall_seconds = 1")
    flow.api.at_once, flow.api.reply = 3, flaky(echo, rate=0.2)

    out = flow.run(fan_out(60))

    assert (out.code, out.result) == (0, numbers(60))
    assert sorted(request.prompt for request in flow.api.requests if request.finished) == sorted(numbers(60))
    assert {408, 429, 500, 503, 529} <= {request.status for request in flow.api.requests}


@pytest.mark.slow
def test_concurrency_falls_to_what_the_server_allows_and_rises_when_it_allows_more(flow):
    def reply(request):
        if request.prompt == "50":
            flow.api.at_once = None
        return echo(request)

    flow.api.at_once, flow.api.reply = 2, reply

    out = flow.run(fan_out(200))

    assert out.result == numbers(200)
    assert sum(request.status == 429 for request in flow.api.requests) < 45
    assert flow.api.peak >= 5


def test_retry_after_holds_back_every_agent_on_that_model_and_no_other(flow):
    unspent = {"first": error(429, retry_after=1.5)}
    flow.api.reply = lambda request: unspent.pop(request.prompt, text("ok", delay=0.1))

    out = flow.run("""
        const first = agent('first')
        await agent('other', { model: 'haiku' })
        await agent('other again', { model: 'haiku' })
        return [await agent('second'), await first]
    """)

    assert out.result == ["ok", "ok"]
    refused, *later = (request for request in flow.api.requests if "other" not in request.prompt)
    assert flow.api.requests[-2:] == later
    assert [request.time - refused.time >= 1.5 for request in later] == [True, True]


@pytest.mark.parametrize("limit", ["requests", "input-tokens"])
def test_nothing_is_sent_while_the_headers_say_that_a_limit_is_used_up(flow, limit):
    def reply(request):
        reset = (datetime.now(UTC) + timedelta(seconds=0.6)).isoformat()
        prefix = f"anthropic-ratelimit-{limit}"
        return text("ok", headers={f"{prefix}-remaining": "0", f"{prefix}-reset": reset})

    flow.api.reply = reply

    assert flow.run("await agent('a'); return await agent('b')").result == "ok"
    first, second = flow.api.requests
    assert second.time - first.time >= 0.55


def test_a_failed_request_is_sent_again_and_the_agent_keeps_its_earlier_turns(flow):
    flow.config("stall_seconds = 1\noutage_seconds = 60")
    flow.write("a.txt", "alpha\n")
    flow.api.reply = in_turn(tool("Read", file_path="a.txt"), error(500), hang_up(), stall(), text("done"))

    assert flow.run(ONE).result == "done"
    assert [request.turn for request in flow.api.requests] == [0, 1, 1, 1, 1]
    assert len({json.dumps(request.body) for request in flow.api.requests[1:]}) == 1


@pytest.mark.parametrize("fault", [drop, cut_short, error_event])
def test_half_a_reply_is_never_used_and_is_paid_for(flow, fault):
    flow.api.reply = in_turn(
        fault(result({"items": ["half"] * 20}, input_tokens=1000)),
        result({"items": ["whole"]}, input_tokens=1000),
    )

    out = flow.run("return await agent('list', { schema: { type: 'object' } })")

    assert out.result == {"items": ["whole"]}
    assert flow.show()["calls"][0]["cost"] > 2 * 1000 * 2 / 1e6


@pytest.mark.slow
def test_a_slow_but_live_stream_is_left_alone(flow):
    slow = {"0": drip(text("x" * 500), gap=0.1), "1": pings(text("thought"), seconds=2.5)}
    flow.api.reply = lambda request: slow[request.prompt]

    assert flow.run(fan_out(2, "{ stallMs: 1500 }")).result == ["x" * 500, "thought"]
    assert len(flow.api.requests) == 2


def test_pings_alone_do_not_hold_a_request_for_ever(flow):
    flow.api.reply = in_turn(pings(text("never"), seconds=600), text("ok"))

    assert flow.run("return await agent('one', { stallMs: 200 })").result == "ok"


def test_an_outage_suspends_the_run_and_resume_finishes_it(flow):
    flow.config("outage_seconds = 0.6")
    flow.api.reply = lambda request: error(529)

    out = flow.run(fan_out(4))

    assert (out.code, out.stdout) == (4, "")
    assert "claude-sonnet-5-6 has been failing" in out.stderr
    assert "HTTP 529" in out.stderr
    flow.api.reply = echo
    assert flow.cli("resume", "last").result == numbers(4)


@pytest.mark.slow
def test_a_request_that_keeps_failing_while_others_succeed_suspends_the_run(flow):
    flow.config("outage_seconds = 1.5")
    flow.api.reply = lambda request: error(500) if request.prompt == "cursed" else text("ok", delay=0.05)

    out = flow.run("agent('cursed'); for (let n = 0; n < 900; n++) await agent(`${n}`)")

    assert out.code == 4
    assert "while serving others" in out.stderr


def test_a_wait_of_hours_suspends_instead_of_sleeping(flow):
    flow.api.reply = lambda request: error(429, retry_after=5 * 3600)

    out = flow.run(ONE)

    assert (out.code, len(flow.api.requests)) == (4, 1)
    assert "a wait of 5 h" in out.stderr


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        (quota(), "quota"),
        (error(429, code="contract_spend_limit_reached"), "quota"),
        (error(400, "Your credit balance is too low to access the API"), "quota"),
        (error(400, "You have reached your specified API usage limits"), "quota"),
        (error(402), "quota"),
        (error(401), "ANTHROPIC_API_KEY"),
        (error(403), "credentials"),
        (error_event(status=402), "quota"),
        (error(500, headers={"x-should-retry": "false"}), "not to be tried again"),
    ],
)
def test_a_spent_quota_or_bad_credentials_suspend_at_once(flow, refusal, said):
    flow.api.reply = lambda request: refusal

    out = flow.run(fan_out(5), "--concurrency", "1")

    assert (out.code, out.stdout, len(flow.api.requests)) == (4, "", 1)
    assert said in out.stderr


def test_a_quota_gone_at_call_6_of_50_leaves_only_the_rest_for_resume(flow):
    flow.api.reply = lambda request: quota() if int(request.prompt) >= 5 else text(request.prompt)
    assert flow.run(fan_out(50), "--concurrency", "1").code == 4

    flow.api.requests.clear()
    flow.api.reply = lambda request: text(request.prompt)

    assert flow.cli("resume", "last").result == numbers(50)
    assert [request.prompt for request in flow.api.requests] == numbers(50)[5:]


def test_a_suspension_does_not_wait_for_another_agents_back_off(flow):
    replies = {"claude-sonnet-5-6": error(429, retry_after=120), "claude-opus-5-6": error(402, delay=0.3)}
    flow.api.reply = lambda request: replies[request.model]
    start = time.monotonic()

    out = flow.run("await Promise.all([agent('waits'), agent('stops', { model: 'opus' })])")

    assert (out.code, len(flow.api.requests)) == (4, 2)
    assert time.monotonic() - start < 100


def test_a_refused_request_is_not_retried_and_loses_only_its_call(flow):
    out = flow.run("return [await agent('REFUSE-ME'), await agent('fine')]")

    assert (out.code, out.result, len(flow.api.requests)) == (3, [None, "ok"], 2)
