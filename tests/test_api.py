import asyncio
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field, WithJsonSchema

import flowrun
from tests.doubles.messages_api import in_turn, text, tool
from tests.harness import ROOT


class Parrot:
    def __init__(self, name="parrot"):
        self.name = name

    async def complete(self, request, progress):
        words = f"{self.name}: {request.messages[0].text}"
        return flowrun.Reply(content=[{"type": "text", "text": words}], usage=flowrun.Usage(output_tokens=3))


def test_a_run_gives_a_typed_outcome_and_events(flow):
    events = []
    script = flow.script(
        "phase('One'); log('hi'); return [args.n, await agent('a'), await agent('REFUSE-ME')]"
    )
    outcome = flowrun.run_workflow(script, {"n": 1}, on_event=events.append)
    assert (outcome.status, outcome.exit_code, outcome.result) == ("partial", 3, [1, "ok", None])
    assert [failure.label for failure in outcome.failures] == ["REFUSE-ME"]
    assert outcome.cost == flow.show(outcome.id)["cost"] > 0
    assert [event["type"] for event in events] == [
        *("run_started", "phase", "log"),
        *("call_started", "call_finished") * 2,
        "run_finished",
    ]


def test_a_suspended_run_resumes_with_answers_and_options(flow):
    script = flow.script("return [await flow.ask('Name?'), await agent('a')]")
    first = flowrun.run_workflow(script, max_agents=0)
    assert (first.status, first.error) == ("suspended", "the workflow asks: Name?")
    assert flowrun.resume_workflow(first.id, answers=["Ada"], max_agents=1).result == ["Ada", "ok"]
    flow.write("new.txt", "")
    assert flowrun.resume_workflow(first.id).status == "suspended"
    assert flowrun.resume_workflow(first.id, stale="keep").status == "completed"


def test_a_callers_own_model_serves_its_name(flow):
    script = flow.script("return [await agent('a', { model: 'bird' }), await agent('b')]")
    outcome = flowrun.run_workflow(script, models={"bird": Parrot()})
    assert (outcome.result, outcome.cost) == (["parrot: a", "ok"], None)


def test_a_run_on_a_callers_own_model_never_resumes_on_another_unasked(flow):
    script = flow.script("return await agent('private')")
    first = flowrun.run_workflow(script, models={"all": Parrot()}, max_agents=0)
    out, sent = flow.resume("--max-agents", "1")
    assert (out.code, sent, "own models" in out.stderr) == (2, [], True)
    assert flowrun.resume_workflow(first.id, model="haiku", max_agents=1).result == "ok"


@pytest.mark.parametrize("way", ["cancel", "exit"])
def test_a_callers_code_that_is_cancelled_or_exits_fails_only_its_own_step(flow, way):
    async def misbehave():
        raise asyncio.CancelledError if way == "cancel" else SystemExit(2)

    class Broken:
        async def complete(self, request, progress):
            await misbehave()

    flow.api.reply = in_turn(tool("misbehave"), text("done"))
    script = flow.script("return [await agent('a'), await agent('b', { model: 'broken' })]")
    outcome = flowrun.run_workflow(script, tools=[misbehave], models={"broken": Broken()})
    assert (outcome.status, outcome.result) == ("partial", ["done", None])
    assert flow.api.requests[-1].tool_results[0].is_error


def test_python_functions_are_tools(flow):
    def price(item: str, count: int = 1) -> dict:
        """Looks up a price."""
        return {"total": {"tea": 3}[item] * count}

    async def reset() -> str:
        return "wiped"

    calls = [tool("price", item="tea", count=2), tool("price", item="gin"), tool("price"), tool("reset")]
    flow.api.reply = in_turn(*calls, text("done"), tool("reset"), text("done"))
    script = flow.script("await agent('shop'); await agent('look', { readOnly: true })")
    flowrun.run_workflow(script, tools=[flowrun.tool(price, read_only=True), reset])
    good, raised, wrong, wiped, withheld = (
        told for request in flow.api.requests for told in request.tool_results
    )
    assert (good.text, wiped.text) == ('{"total":6}', "wiped")
    assert (raised.is_error, "KeyError" in raised.text, wrong.is_error, withheld.is_error) == (True,) * 4
    assert "price" in flow.api.requests[-1].tools
    assert "reset" not in flow.api.requests[-1].tools


def test_a_tools_annotations_may_hold_values_that_are_not_json(flow):
    def pay(
        amount: Annotated[float, Field(ge=Decimal("0.5"))],
        day: Annotated[date, WithJsonSchema({"type": "string", "examples": [date(2030, 1, 2)]})],
    ):
        return f"paid {amount} in {day.year}"

    flow.api.reply = in_turn(*(tool("pay", amount=one, day="2031-01-01") for one in (1, 0.4)), text("done"))
    flowrun.run_workflow(flow.script("await agent('pay')"), tools=[pay])
    paid, refused = (told for request in flow.api.requests for told in request.tool_results)
    assert paid.text == "paid 1.0 in 2031"
    assert refused.is_error and "0.5" in refused.text


def test_an_agent_that_used_a_tool_with_effects_is_not_repeated_for_a_stale_workspace(flow):
    sent = []

    def mail() -> None:
        sent.append("one")

    flow.api.reply = lambda request: text("sent") if request.turn else tool("mail")
    first = flowrun.run_workflow(flow.script("await agent('write to them')"), tools=[mail])
    flow.write("new.txt", "")
    assert (flowrun.resume_workflow(first.id, stale="rerun", tools=[mail]).status, sent) == (
        "completed",
        ["one"],
    )


def test_it_works_from_threads_and_from_a_running_loop_and_runs_do_not_meet(flow):
    script = flow.script("globalThis.n = (globalThis.n ?? 0) + 1; return [n, await agent('x')]")

    def run(name):
        return flowrun.run_workflow(script, models={"all": Parrot(name)}).result

    async def notebook():
        both = (flowrun.run_workflow_async(script, models={"all": Parrot(name)}) for name in "de")
        return [run("c"), *(outcome.result for outcome in await asyncio.gather(*both))]

    with ThreadPoolExecutor() as threads:
        results = [*threads.map(run, "ab"), *asyncio.run(notebook())]
    assert results == [[1, f"{name}: x"] for name in "abcde"]


def test_cancelling_records_an_interruption(flow):
    flow.api.reply = lambda request: text("late", delay=60)

    async def impatient():
        task = asyncio.create_task(flowrun.run_workflow_async(flow.script("await agent('x')")))
        while not flow.api.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(impatient())
    assert (flow.show()["status"], flow.show()["exit_code"]) == ("interrupted", 130)


def test_a_callback_that_raises_does_not_cost_the_run(flow):
    assert (
        flowrun.run_workflow(flow.script("return await agent('x')"), on_event=lambda event: 1 / 0).result
        == "ok"
    )


@pytest.mark.parametrize(
    "wrong",
    [
        {"args": {1, 2}},
        {"max_cots": 1},
        {"on_event": asyncio.sleep},
        {"workspace": "nowhere"},
        {"tools": [flowrun.tool(lambda: 1, name="Read")]},
    ],
)
def test_wrong_usage_raises(flow, wrong):
    with pytest.raises(flowrun.UsageError):
        flowrun.run_workflow(flow.script("return 1"), **wrong)


def test_the_docs_list_exactly_what_is_exported():
    page = (ROOT / "docs/reference/running/python.md").read_text()
    table = page.partition("## Names")[2]
    listed = {
        name
        for row in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", row)
    }
    assert listed == set(flowrun.__all__)
    assert all(getattr(flowrun, name) for name in flowrun.__all__)


def test_the_sdk_is_not_imported_for_a_dry_run(flow):
    code = "import sys, flowrun; flowrun.run_workflow(sys.argv[1], dry_run=True)\n"
    code += "print('anthropic' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, flow.script("await agent('x')")], capture_output=True, text=True
    )
    assert done.stdout == "False\n", done.stderr
