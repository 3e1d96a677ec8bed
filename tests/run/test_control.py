"""Steering a live run through its Control."""

import asyncio
import signal

import pytest

from flowrun.core.errors import UsageError
from tests.doubles.messages_api import text

TWO = "return await parallel(['first', 'second'].map((prompt) => () => agent(prompt)))"


class Away:
    """A person who never answers."""

    async def ask(self, question, choices):
        await asyncio.Event().wait()


def steer(attempt, when, command):
    """Gives what the command gave."""

    async def run():
        task = asyncio.create_task(attempt.execute())
        async with asyncio.timeout(60):
            while not when():
                await asyncio.sleep(0.01)
            given = command(attempt.control)
            await asyncio.wait([task])
        assert task.cancelled() or task.exception() is None
        return given

    return asyncio.run(run())


def is_taken(command, *arguments):
    try:
        command(*arguments)
    except UsageError:
        return False
    return True


@pytest.fixture
def slow_first(flow):
    """The first agent waits until the list that this gives is filled."""
    released = []

    async def reply(request):
        while request.prompt == "first" and not released:
            await asyncio.sleep(0.01)
        return text(request.prompt)

    flow.config("concurrency = 1")
    flow.api.reply = reply
    yield released
    released.append(True)


def test_a_running_call_that_is_stopped_gives_null(flow, slow_first):
    attempt = flow.attempt(TWO)
    steer(attempt, lambda: flow.api.requests, lambda control: control.stop_call(1))
    assert (attempt.result, attempt.state.status) == ([None, "second"], "partial")
    assert [call["error"] for call in flow.show()["calls"]] == ["stopped by the user", None]


def test_a_queued_call_that_is_stopped_never_starts(flow, slow_first):
    def stop(control):
        slow_first.append(True)
        return [is_taken(control.stop_call, number) for number in (2, 2, 3)]

    attempt = flow.attempt(TWO)
    assert steer(attempt, lambda: flow.api.requests, stop) == [True, False, False]
    assert (attempt.result, len(flow.api.requests)) == (["first", None], 1)


def test_a_suspended_run_keeps_what_was_under_way(flow, slow_first):
    def suspend(control):
        control.suspend("lunch")
        slow_first.append(True)

    attempt = flow.attempt(TWO)
    steer(attempt, lambda: flow.api.requests, suspend)
    assert (attempt.state.status, attempt.state.ended.error) == ("suspended", "lunch")
    out, asked = flow.resume()
    assert (out.result, asked) == (["first", "second"], ["second"])


def test_a_run_that_only_waits_for_a_timer_can_be_suspended(flow):
    attempt = flow.attempt("log('waiting'); await new Promise((done) => setTimeout(done, 1e6))")
    steer(attempt, lambda: attempt.state.log, lambda control: control.suspend("lunch"))
    assert attempt.state.status == "suspended"


def test_an_interrupted_run_has_its_signals_exit_code(flow, slow_first):
    attempt = flow.attempt(TWO)
    steer(attempt, lambda: flow.api.requests, lambda control: control.interrupt(signal.SIGTERM))
    assert (attempt.state.status, attempt.state.ended.exit_code) == ("interrupted", 143)


@pytest.mark.parametrize(("number", "code"), [(None, 130), (signal.SIGTERM, 143)])
def test_a_stop_is_not_lost_when_a_timer_fires_at_the_same_moment(flow, number, code):
    async def run():
        task = asyncio.create_task(attempt.execute())
        # This is how a timeout wakes the run.
        while not (attempt.state.log and task.cancelling()):
            await asyncio.sleep(0)
        attempt.control.interrupt(number) if number else attempt.control.stop()
        await asyncio.wait([task], timeout=30)
        return attempt.state.ended

    attempt = flow.attempt("log('begun'); for (;;) await new Promise((done) => setTimeout(done, 20))")
    assert asyncio.run(run()).exit_code == code


def test_a_question_takes_the_first_answer_that_fits(flow):
    def answer(control):
        [question] = attempt.state.questions
        return question.text, [is_taken(control.answer, question.id, one) for one in ("maybe", "STOP", "go")]

    attempt = flow.attempt("return await flow.ask('Ship?', { choices: ['go', 'stop'] })", person=Away())
    assert steer(attempt, lambda: attempt.state.questions, answer) == ("Ship?", [False, True, False])
    assert attempt.result == "stop"
