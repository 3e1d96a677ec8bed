"""A long run, steered from three terminals."""

import asyncio
import json
import re
from collections import Counter

import pytest

from tests.doubles.messages_api import quota, text, tool
from tests.harness import wait_for

pytestmark = pytest.mark.slow

SOURCE = """
    return parallel([...Array(120).keys()].map(n => () =>
        agent(`job ${n}`, { label: `job ${n}`, readOnly: n !== WRITER, maxTurns: 10000 })))
"""
LOOPER, WRITER = 7, 50


class SlowModel:
    def __init__(self):
        self.answers_below = 20
        """Agents with a higher number wait."""
        self.spent = False

    async def __call__(self, request):
        number = int(re.search(r"job (\d+)", request.prompt)[1])
        while number >= self.answers_below and not self.spent:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.2 if number == LOOPER else 0.05)
        if self.spent:
            return quota()
        if number == LOOPER:
            return tool("Glob", pattern=f"loop{request.turn}*")
        if number == WRITER and request.turn == 0:
            return tool("Write", file_path="notes.txt", content="granted\n")
        return text(f"answer {number}")


@pytest.mark.parametrize("kills", [False, True], ids=["undisturbed", "killed at each point"])
def test_a_run_of_120_agents_is_steered_to_the_right_result(flow, tmux, live, kills):
    flow.api.reply = model = SlowModel()
    requests_when_done = {}

    def requests():
        return Counter(re.search(r"job \d+", request.prompt)[0] for request in list(flow.api.requests))

    def kill_and_resume():
        if kills:
            live.kill()
            for call in flow.show()["calls"]:
                if call["status"] == "completed":
                    requests_when_done.setdefault(call["label"], requests()[call["label"]])
            live.resume()

    def attach(terminal):
        terminal.flowrun("attach", live.id, "--json")
        return terminal

    def kill_and_attach(terminal):
        if not kills:
            return terminal
        kill_and_resume()
        terminal.close()
        return attach(tmux.terminal())

    first = tmux.terminal()
    first.flowrun(flow.script(SOURCE.replace("WRITER", str(WRITER))), "--wait-for-quota")
    first.shows("19 done  16 running  85 queued")
    first.press("d")
    live.id = re.search(r"Run (\w+) goes on", first.shows("^exit 4"))[1]
    first.close()

    model.answers_below = 40
    wait_for(lambda: requests()["job 54"])
    kill_and_resume()
    second = attach(tmux.terminal())
    second.shows("39 done")

    model.answers_below = 60
    second.shows("Allow write")
    second = kill_and_attach(second)
    second.shows(r"58 done(.*\n)+.*Allow write")
    third = tmux.terminal()
    third.flowrun("answer", live.id, "yes")
    third.shows("^exit 0")
    second = kill_and_attach(second)

    assert "Question" not in second.shows("59 done")
    second.type(f"/#{LOOPER + 1} \r\r")
    second.shows(r"Glob .*loop\d")
    second.press("x", "y")
    second.shows("stopped by the user")
    second = kill_and_attach(second)
    looped = requests()[f"job {LOOPER}"]

    model.spent = True
    second.shows("Waits for quota")
    second = kill_and_attach(second)
    second.shows("Waits for quota")
    model.answers_below, model.spent = 120, False

    second.shows("^exit 3")
    expected = [None if number == LOOPER else f"answer {number}" for number in range(120)]
    assert json.dumps(expected, indent=2) in second.scrollback
    assert (flow.workspace / "notes.txt").read_text() == "granted\n"
    assert len(requests_when_done) == (59 if kills else 0)
    assert {label: requests()[label] for label in requests_when_done} == requests_when_done
    assert requests()[f"job {LOOPER}"] == looped
    out, asked = flow.resume()
    assert (out.result, asked) == (expected, [])
