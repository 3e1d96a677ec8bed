import shlex

import pytest

from tests.doubles.messages_api import error, in_turn, quota, stall, text, tool

FIFTY = "return await parallel([...Array(50).keys()].map((n) => () => agent(`item ${n}`)))"


def a_dollar(request):
    return text(request.prompt, input_tokens=500_000, output_tokens=0)


def follow_the_advice(flow, out):
    command = flow.show()["resume"]
    assert command in out.stderr
    return flow.cli(*shlex.split(command)[1:])


def answered(flow):
    return sorted(request.prompt for request in flow.api.requests if request.finished)


ALL_ONCE = sorted(f"item {n}" for n in range(50))


@pytest.mark.parametrize("stop", [quota(), error(401), error(400, "Your credit balance is too low")])
def test_a_quota_gone_at_call_6_of_50_suspends_and_resume_does_the_rest(flow, stop):
    flow.api.reply = lambda request: stop if len(flow.api.requests) >= 6 else text("ok")
    out = flow.run(FIFTY, "--concurrency", "4")
    assert (out.code, out.stdout, flow.show()["status"]) == (4, "", "suspended")
    assert len(flow.api.requests) <= 5 + 4
    flow.api.reply = lambda request: text("ok")
    assert follow_the_advice(flow, out).result == ["ok"] * 50
    assert answered(flow) == ALL_ONCE


def test_max_agents_suspends_and_counts_earlier_attempts(flow):
    out = flow.run(FIFTY, "--max-agents", "5")
    assert (out.code, len(flow.api.requests)) == (4, 5)
    assert (flow.cli("resume", "last").code, len(flow.api.requests)) == (4, 5)
    out = flow.cli("resume", "last", "--max-agents", "8")
    assert (out.code, len(flow.api.requests)) == (4, 8)
    assert follow_the_advice(flow, out).result == ["ok"] * 50
    assert answered(flow) == ALL_ONCE


def test_a_run_that_needs_exactly_its_caps_completes(flow):
    flow.api.reply = a_dollar
    assert flow.run("await agent('a'); await agent('b')", "--max-agents", "2", "--max-cost", "2").code == 0


def test_agents_that_are_running_finish_when_max_agents_is_reached(flow):
    flow.api.reply = lambda request: text("ok") if request.turn == 2 else tool("Glob", pattern="*")
    flow.run(FIFTY, "--max-agents", "2")
    assert [call["status"] for call in flow.show()["calls"]][:3] == ["completed", "completed", "interrupted"]


def test_max_cost_overshoots_by_at_most_the_requests_in_flight(flow):
    flow.api.reply = a_dollar
    out = flow.run(FIFTY, "--max-cost", "5", "--concurrency", "3")
    spent = len(flow.api.requests)
    assert out.code == 4
    assert 5 <= spent <= 4 + 3
    assert flow.show()["cost"] == pytest.approx(spent)
    assert (flow.cli("resume", "last").code, len(flow.api.requests)) == (4, spent)
    assert flow.cli("resume", "last", "--max-cost", "60").code == 0
    assert answered(flow) == ALL_ONCE


def test_max_cost_stops_one_agent_between_its_turns(flow):
    def reply(request):
        answer = tool("Glob", pattern="*")
        answer.input_tokens = 10_000_000
        return answer

    flow.api.reply = reply
    out = flow.run("try { return await agent('dig') } catch { return 'the script saw it' }")
    assert (out.code, len(flow.api.requests)) == (4, 3)
    assert "$50" in out.stderr


@pytest.mark.parametrize("cap", [("--max-agents", "3"), ("--max-cost", "3")])
def test_caps_hold_inside_child_workflows(flow, cap):
    flow.api.reply = a_dollar
    flow.write(".claude/workflows/many.js", FIFTY)
    out = flow.run("return await parallel([() => workflow('many')])", "--concurrency", "1", *cap)
    assert (out.code, len(flow.api.requests)) == (4, 3)


def test_a_model_with_no_price_costs_unknown_and_suspends_under_max_cost(flow):
    flow.api.models.add("claude-future-9")
    flow.api.reply = a_dollar
    script = "return await agent('x', { model: 'claude-future-9' })"
    warned = flow.run(script)
    assert (warned.code, flow.show()["cost"], flow.show()["calls"][0]["cost"]) == (0, None, None)
    assert "no known price" in warned.stderr

    assert (flow.run(script, "--max-cost", "5").code, len(flow.api.requests)) == (4, 1)
    flow.config('[prices."claude-future-9"]\ninput = 4\noutput = 8')
    assert (flow.cli("resume", "last").code, flow.show()["cost"]) == (0, 2)


def test_a_request_that_timed_out_counts_against_max_cost(flow):
    flow.api.reply = in_turn(text("warm"), stall(text("x" * 200, input_tokens=500_000)))
    out = flow.run(
        "await agent('warm'); for (const n of [1, 2]) await agent(`a${n}`, { timeoutMs: 1000 })",
        "--max-cost",
        "1",
    )
    assert (out.code, len(flow.api.requests)) == (4, 2)


def test_time_that_runs_out_during_an_outage_suspends(flow):
    flow.api.reply = in_turn(text("warm"), error(529))
    assert flow.run("await agent('warm'); await agent('x', { timeoutMs: 1000 })").code == 4


def test_the_token_budget_is_checked_when_an_agent_gets_its_slot(flow):
    flow.api.reply = lambda request: text("ok", output_tokens=100)
    out = flow.run(
        "const all = await parallel([1, 2, 3, 4].map((n) => () => agent(`a${n}`)))\n"
        "return [all, budget.total, budget.spent(), budget.remaining()]",
        *("--token-budget", "200", "--concurrency", "1"),
    )
    assert (out.code, out.result) == (3, [["ok", "ok", None, None], 200, 200, 0])


@pytest.mark.slow
def test_concurrency_is_16_by_default_and_first_in_first_out(flow):
    flow.api.reply = lambda request: text("ok", delay=0.4)
    flow.run(FIFTY)
    assert flow.api.peak == 16
    flow.api.reply, flow.api.requests = lambda request: text("ok"), []
    flow.run(FIFTY, "--concurrency", "1")
    assert [request.prompt for request in flow.api.requests] == [f"item {n}" for n in range(50)]


def test_50_siblings_write_their_long_head_to_the_cache_once(flow):
    flow.api.reply = lambda request: text("ok", delay=0.05)
    out = flow.run("""
        const CONTEXT = 'Shared background, line after line.\\n'.repeat(1560)
        return await parallel([...Array(50).keys()].map((n) => () => agent(`${CONTEXT}Now item ${n}.`)))""")
    usages = [request.usage for request in flow.api.requests]
    assert len(usages) == 50
    assert sum(usage["cache_creation_input_tokens"] > 10_000 for usage in usages) == 1
    assert sum(usage["cache_read_input_tokens"] > 14_000 for usage in usages) == 49
    assert len({str((request.body["system"], request.body["tools"])) for request in flow.api.requests}) == 1
    assert "98%" in out.stderr or "97%" in out.stderr


def test_siblings_go_on_when_the_one_that_went_first_fails(flow):
    flow.api.reply = lambda request: error(400) if request.prompt.endswith(" 0") else text("ok")
    out = flow.run("return await parallel([0, 1, 2].map((n) => () => agent('head '.repeat(2000) + n)))")
    assert out.result == [None, "ok", "ok"]


def test_a_conversation_is_cached_turn_by_turn(flow):
    flow.write("a.txt", "a line of text\n" * 1000)
    flow.use_tools([("Read", {"file_path": "a.txt"})] * 3)
    last = flow.api.requests[-1].usage
    assert last["cache_read_input_tokens"] > 1.5 * (
        last["cache_creation_input_tokens"] + last["input_tokens"]
    )
