"""What holds whichever Executor runs an agent."""

import asyncio
import json

import pytest

from flowrun.core.messages import Message, Request
from flowrun.executors.native.loop import NativeExecutor
from tests.doubles.messages_api import in_turn, result, text, tool

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CITED = {"type": "object", "properties": {"evidence": {"type": "array", "items": {"type": "object"}}}}


class Bare:
    """The least that an executor can be. It knows nothing of schemas, evidence or the policy."""

    def __init__(self, turn):
        self._turn = turn

    async def run(self, task, toolbox, transcript):
        messages = [Message(role="user", content=[{"type": "text", "text": task.prompt}])]
        while toolbox.results.answer is None:
            request = Request(model=task.model, system=task.system, tools=task.tools, messages=messages)
            transcript.add(replied := await self._turn(request))
            messages.append(reply := Message(role="assistant", content=replied.content))
            if not reply.tool_uses:
                await toolbox.results.take_text(reply.text)
                break
            [use] = reply.tool_uses
            if told := await toolbox.use(use):
                block = {"type": "tool_result", "tool_use_id": use.id, "content": told.text}
                messages.append(Message(role="user", content=[block]))


@pytest.fixture(params=[NativeExecutor, Bare])
def agent(request, flow):
    """Runs one agent whose model gives these replies. Gives its result."""
    flow.repo({"a.py": "LIMIT = 1000\n"})

    def run(options, *replies):
        flow.api.reply = in_turn(*replies)
        attempt = flow.attempt(f"return await agent('go', {json.dumps(options)})", executor=request.param)
        asyncio.run(attempt.execute())
        return attempt.result

    return run


def test_plain_text_is_an_answer(agent):
    assert agent({}, text("done")) == "done"


def test_a_result_that_does_not_fit_goes_back(agent, flow):
    assert agent({"schema": NUMBER}, result({"n": "many"}), result({"n": 2})) == {"n": 2}
    assert "does not fit the schema" in flow.api.requests[1].tool_results[0].text


def test_an_invented_citation_is_unchecked(agent):
    cited = [{"path": "a.py", "quote": quote, "checked": True} for quote in ("LIMIT = 1000", "LIMIT = 2000")]
    replies = [tool("Read", file_path="a.py"), *[result({"evidence": cited})] * 3]
    answer = agent({"schema": CITED, "evidence": True}, *replies)
    assert [one["checked"] for one in answer["evidence"]] == [True, False]


def test_a_read_only_agent_cannot_write(agent, flow):
    agent({"readOnly": True}, tool("Write", file_path="a.py", content=""), text("done"))
    assert flow.api.requests[1].tool_results[0].text.startswith("Refused")
    assert flow.git("status", "--short") == ""


def test_a_tool_call_is_recorded(agent, flow):
    agent({}, tool("Read", file_path="a.py"), text("done"))
    assert "LIMIT = 1000" in flow.cli("show", "last", "1").stdout


def test_an_executor_that_ends_with_no_accepted_answer_gives_null(flow):
    flow.api.reply = in_turn(text('{"n": "many"}'))
    attempt = flow.attempt(f"return [await agent('go', {json.dumps({'schema': NUMBER})})]", executor=Bare)
    asyncio.run(attempt.execute())
    assert (attempt.result, attempt.state.status) == ([None], "partial")
