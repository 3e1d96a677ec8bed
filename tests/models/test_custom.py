import pytest

from flowrun import Reply, Suspend, run_workflow


class Scripted:
    def __init__(self, answer):
        self._answer = answer

    async def complete(self, request, progress):
        if isinstance(self._answer, Exception):
            raise self._answer
        return self._answer


def run(flow, answer):
    script = flow.script("return await agent('one', { model: 'mine' })")
    return run_workflow(script, models={"mine": Scripted(answer)})


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (KeyError("oops"), "KeyError: 'oops'"),
        (TimeoutError("late"), "TimeoutError: late"),
        ("just text", "not a Reply"),
        (Reply(content=[{"type": "text"}]), 'has no "text"'),
    ],
)
def test_a_callers_model_that_goes_wrong_loses_only_its_call(flow, answer, said):
    outcome = run(flow, answer)

    assert (outcome.status, outcome.result) == ("partial", None)
    assert said in outcome.failures[0].error


def test_a_callers_model_can_suspend_the_run(flow):
    outcome = run(flow, Suspend("out of credit"))

    assert (outcome.status, outcome.error) == ("suspended", "out of credit")


def test_a_callers_model_has_no_price_until_the_user_gives_one(flow):
    reply = Reply(content=[{"type": "text", "text": "hi"}], usage={"output_tokens": 1_000_000})

    assert run(flow, reply).cost is None
    flow.config("prices.mine = { input = 1, output = 3 }")
    assert run(flow, reply).cost == 3
