"""Agent after agent failing in one way suspends the run."""

import pytest

from tests.doubles.messages_api import result, text

SCHEMA = "{ type: 'object', required: ['summary'], properties: { summary: { maxLength: 3 } } }"
GOOD = {"summary": "ok"}
FAN_OUT = (
    f"return parallel(Array.from({{ length: 24 }}, (_, i) => () => agent(`${{i}}`, {{ schema: {SCHEMA} }})))"
)


def asked(flow):
    return {request.prompt for request in flow.api.requests}


@pytest.mark.parametrize(
    "reply",
    [
        lambda request: result({}),
        lambda request: result({"summary": "x" * (100 + int(request.prompt))}),
        lambda request: text(f"I cannot do {'very ' * int(request.prompt)}much."),
    ],
)
def test_a_streak_suspends_the_run_early(flow, reply):
    flow.api.reply = reply
    out = flow.run(FAN_OUT, "--concurrency", "4", "-q")
    assert (out.code, out.stdout) == (4, "")
    assert "in a row failed in the same way" in out.stderr
    assert 8 <= len(asked(flow)) <= 11


def test_a_resume_after_the_cause_is_mended_gives_every_result(flow):
    flow.api.reply = lambda request: result({})
    flow.run(FAN_OUT, "--concurrency", "4")
    flow.api.reply = lambda request: result(GOOD)
    out, _ = flow.resume()
    assert (out.code, out.result) == (0, [GOOD] * 24)


def test_a_resume_does_not_stop_for_the_same_failure_again(flow):
    flow.api.reply = lambda request: text(" ")
    loop = "for (let i = 0; i < 20; i++) await agent(`${i}`); return 'end'"
    assert (flow.run(loop).code, len(flow.api.requests)) == (4, 2 * 8)
    out, _ = flow.resume()
    assert (out.code, out.result) == (3, "end")


def test_quick_failures_beside_a_slow_success_are_no_streak(flow):
    def reply(request):
        return result(GOOD, delay=0.5) if request.prompt in ("0", "9", "18") else text("No.")

    flow.api.reply = reply
    assert flow.run(FAN_OUT.replace("24", "14"), "--concurrency", "2").code == 3


def test_a_fallback_is_not_held_back(flow):
    flow.api.reply = lambda request: text("ok" if "again" in request.prompt else " ")
    out = flow.run(
        """const ask = async (i) => (await agent(`${i}`)) ?? agent(`again ${i}`)
        flow.verdict('confirmed')
        return Promise.all(Array.from({ length: 10 }, (_, i) => ask(i)))""",
        *("--concurrency", "10"),
    )
    assert (out.code, out.result) == (0, ["ok"] * 10)


def test_failures_that_cost_nothing_are_no_streak(flow):
    assert flow.run("for (let i = 0; i < 10; i++) await agent(`REFUSE-ME ${i}`)").code == 3


def test_agents_that_a_spent_budget_turns_away_are_no_streak(flow):
    flow.api.reply = lambda request: result(GOOD, output_tokens=10)
    assert flow.run(FAN_OUT, "--concurrency", "1", "--token-budget", "10").code == 3
