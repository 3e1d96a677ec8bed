"""Random workflows, finishing orders and crash points give the undisturbed result."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

import flowrun


def random_workflow(chance):
    names = iter(range(1000))

    def expression(depth, given):
        kinds = ["agent", "same"] + (["chain", "parallel", "pipeline", "sleep", "retry"] * 2 if depth else [])
        match chance.choice(kinds):
            case "agent":
                return f"agent(`{chance.choice(['ok'] * 5 + ['fail'])} {next(names)} ${{{given}}}`)"
            case "same":
                return "agent('ok twin')"
            case "chain":
                return f"{expression(depth - 1, given)}.then((got) => {expression(depth - 1, 'got')})"
            case "parallel":
                return f"parallel([{', '.join(f'() => {expression(depth - 1, given)}' for _ in range(3))}])"
            case "pipeline":
                stages = ", ".join(
                    f"(last, item) => {expression(depth - 1, '[last, item]')}" for _ in range(2)
                )
                return f"pipeline([1, 2], {stages})"
            case "sleep":
                return f"new Promise((go) => setTimeout(go, 3)).then(() => {expression(depth - 1, given)})"
            case "retry":
                return f"agent('fail {next(names)}').then((got) => got ?? {expression(depth - 1, given)})"

    return f"return await parallel([() => {expression(3, '0')}, () => {expression(2, '1')}])"


class Shuffler:
    """Answers by the prompt alone, after two turns, in an order of its own."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.answered = 0

    async def complete(self, request, progress):
        await asyncio.sleep(self.chance.random() * 0.005)
        self.answered += 1
        prompt = request.messages[0].text
        if len(request.messages) == 1:
            use = {"type": "tool_use", "id": "use", "name": "Read", "input": {"file_path": "missing"}}
            return flowrun.Reply(content=[use], stop_reason="tool_use")
        stop = "refusal" if prompt.startswith("fail") else "end_turn"
        return flowrun.Reply(content=[{"type": "text", "text": f"<{prompt}>"}], stop_reason=stop)


def crash(flow, run, chance):
    """A record only grows, so any crash leaves it cut off after some event. Gives the turns that remain."""
    with closing(sqlite3.connect(flow.state / "runs" / f"{run}.sqlite")) as db, db:
        [(last,)] = db.execute("SELECT max(seq) FROM events")
        db.execute("DELETE FROM events WHERE seq > ?", (chance.randint(3, last - 1),))
        return db.execute("SELECT count(*) FROM events WHERE type = 'replied'").fetchone()[0]


@pytest.mark.slow(but=["[0]", "[1]"])
@pytest.mark.parametrize("seed", range(12))
def test_a_crash_after_any_event_changes_nothing_and_repeats_no_turn(flow, seed):
    chance = random.Random(seed)
    model = Shuffler(seed)
    whole = flowrun.run_workflow(flow.script(random_workflow(chance)), models={"all": model}, concurrency=4)
    assert whole.status in ("completed", "partial"), whole.error
    for attempt in range(3):
        kept = crash(flow, whole.id, chance)
        other = Shuffler(seed * 10 + attempt + 100)
        again = flowrun.resume_workflow(whole.id, models={"all": other})
        assert (again.status, again.result) == (whole.status, whole.result)
        assert kept + other.answered == model.answered
