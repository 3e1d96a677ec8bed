"""`flowrun mcp`, as a client of the protocol meets it."""

import json
import os
import re
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from flowrun.core.folders import config_home
from flowrun.definitions.settings import load_settings
from flowrun.serve.mcp.runs import ServedRuns
from flowrun.serve.mcp.server import build_server
from tests.background import live as live
from tests.doubles.messages_api import error, text
from tests.harness import ROOT, wait_for

pytestmark = pytest.mark.slow(but=["finds_starts_and_reads", "only_the_person_answers", "wrong_args"])

ASKS = "return await agent('x')"


@dataclass
class Told:
    text: str
    failed: bool


class Caller:
    def __init__(self, flow, portal, client):
        self.flow, self.portal, self.client = flow, portal, client

    def call(self, name, **arguments):
        given = self.portal.call(partial(self.client.call_tool, name, arguments))
        return Told(given.content[0].text, given.is_error)

    def start(self, source, **arguments):
        self.flow.write("w.js", source)
        return self.start_named("w.js", **arguments)

    def start_named(self, name, **arguments):
        told = self.call("start_workflow", workflow=name, **arguments)
        assert not told.failed, told.text
        self.id = re.search(r"Run (\w+)", told.text)[1]
        return self

    def wait(self, **arguments):
        return self.call("wait_for_run", run=self.id, **arguments)


@pytest.fixture
def serve(flow, live):
    """Words start the real command. Settings alone start its server in this process, which is quicker."""
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connect(*words, **settings):
            if words:
                command = ["-m", "flowrun", *map(str, words)]
                server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
            else:
                server = build_server(ServedRuns(flow.workspace, load_settings(flow.workspace, settings)))
            return Caller(
                flow, portal, stack.enter_context(portal.wrap_async_context_manager(Client(server)))
            )

        connect.close = stack.close
        yield connect


@pytest.fixture
def release(flow):
    event = threading.Event()
    flow.api.reply = lambda request: event.wait(60) and text("late")
    yield event
    event.set()


def test_an_agent_finds_starts_and_reads_a_workflow_under_the_commands_ceiling(flow, serve):
    meta = {"name": "greet", "description": "Says hello", "args": {"properties": {"who": {"type": "string"}}}}
    body = "return [await agent(args.who), await flow.need('write')]"
    flow.write(".claude/workflows/greet.js", f"export const meta = {json.dumps(meta)}\n{body}")
    flow.api.reply = lambda request: text(f"Hello, {request.prompt}")
    caller = serve("mcp", "--read-only")

    assert re.search("greet: Says hello.*flowrun:verify: ", caller.call("list_workflows").text, re.DOTALL)
    assert '"who"' in caller.call("list_workflows", workflow="greet").text
    told = caller.start_named("greet", args={"who": "Ada"}).wait()
    assert (told.failed, '"Hello, Ada",\n  false' in told.text) == (False, True)


def test_the_calling_model_is_told_the_runs_warnings(serve):
    told = serve().start("log('a note'); return await agent('x', { colour: 'red' })").wait()

    assert 'Warning: agent() has no option "colour"' in told.text
    assert "a note" not in told.text


def test_a_run_outlives_its_server(flow, serve, release):
    run = serve("mcp").start(ASKS).id
    serve.close()
    release.set()

    assert flow.cli("wait", run).result == "late"


def test_a_wait_is_bounded_and_a_run_can_be_stopped(flow, serve, release):
    caller = serve().start(ASKS)

    assert "still running" in caller.wait(seconds=0.1).text
    assert "still going" in caller.call("start_workflow", workflow="w.js").text
    assert not caller.call("stop_run", run=caller.id).failed
    assert (caller.wait().failed, flow.show()["status"]) == (True, "interrupted")


@pytest.mark.parametrize(
    ("source", "settings", "said"),
    [
        ("flow.verdict('rejected', 'No.')\nreturn 'All is well'", {}, "FAILED"),
        ("flow.verdict('unverified', 'Unsure.')\nreturn 'All is well'", {}, "UNVERIFIED"),
        ("throw new Error('Out of order')", {}, "FAILED"),
        (ASKS, {}, "PARTIAL"),
        (ASKS, {"max_cost": 0}, "SUSPENDED"),
        (ASKS, {"dry_run": True}, "SIMULATED"),
    ],
)
def test_a_run_that_did_not_succeed_never_reads_as_success(flow, serve, source, settings, said):
    flow.api.reply = lambda request: error(400)
    caller = serve(**settings).start(source)

    for told in (caller.wait(), *(caller.call(name, run=caller.id) for name in ("read_result", "stop_run"))):
        assert (told.failed, said in told.text.splitlines()[0]) == (True, True)


def test_a_killed_run_is_an_error(serve, live, release):
    caller = serve().start(ASKS)
    live.id = caller.id
    live.kill()

    assert (caller.wait().failed, "INTERRUPTED" in caller.wait().text) == (True, True)


def test_a_long_result_comes_short_and_then_in_pages(serve):
    caller = serve().start("return 'a'.repeat(20000) + 'MIDDLE' + 'z'.repeat(20000)")

    assert len(caller.wait().text) < 8000
    assert "offset 16000" in caller.call("read_result", run=caller.id).text
    assert "MIDDLE" in caller.call("read_result", run=caller.id, offset=16000).text


def test_only_the_person_answers_a_request_for_a_grant(flow, serve):
    caller = serve().start("return await flow.need('write')", allow=["write"])
    tools = caller.portal.call(caller.client.list_tools).tools

    assert {name for tool in tools for name in tool.input_schema["properties"]} == {
        *("workflow", "args", "run", "seconds", "offset")
    }
    assert "You cannot answer this" in caller.wait().text
    assert flow.cli("answer", caller.id, "yes").code == 0
    assert caller.wait().text.endswith("true")


@pytest.mark.parametrize("cap", [{"max_cost": 1e-9}, {"max_agents": 1}, {"token_budget": 1}])
def test_a_cap_holds_for_all_runs_together_though_records_are_removed(flow, serve, cap):
    flow.api.reply = lambda request: text("ok")
    caller = serve(**cap)
    assert not caller.start(ASKS).wait().failed
    assert flow.cli("rm", caller.id).code == 0

    assert (caller.start(ASKS).wait().failed, len(flow.api.requests)) == (True, 1)


def test_a_run_whose_spending_is_unknown_is_the_last(flow, serve):
    caller = serve().start("return 1")
    flow.cli("wait", caller.id)
    assert flow.cli("rm", caller.id).code == 0

    assert "what it spent is unknown" in caller.call("start_workflow", workflow="w.js").text


def test_a_model_with_no_price_does_not_escape_the_default_cap(flow, serve):
    told = serve().start("return await agent('x', { model: 'claude-unheard-of' })").wait()

    assert ("no known price" in told.text, flow.api.requests) == (True, [])


def test_the_ceiling_is_that_of_the_servers_start(flow, serve):
    caller = serve(max_agents=0)
    flow.config('allow = ["write"]')
    flow.write("flowrun.toml", 'max_agents = 9\nallow = ["write"]')

    assert "waits for the user" in caller.start("return await flow.need('write')").wait().text
    caller.call("stop_run", run=caller.id)
    assert "cap of 0 agents" in caller.start(ASKS).wait().text


@pytest.mark.parametrize("grant", ["mcp", "mcp=notes"])
def test_a_projects_server_starts_only_on_the_persons_word(flow, serve, grant):
    caller = serve(allow=[grant])
    notes = {"command": sys.executable, "args": [str(ROOT / "tests/tools/mcp_server.py"), str(flow.home)]}
    flow.write(".mcp.json", json.dumps({"mcpServers": {"notes": notes}}))

    assert "waits for the user" in caller.start(ASKS).wait().text
    assert not (flow.home / "starts.txt").exists()


def test_the_grant_for_the_users_own_server_holds(flow, serve):
    flow.config("")
    (config_home() / "mcp.json").write_text('{"mcpServers": {"notes": {"command": "true"}}}')

    assert serve(allow=["mcp"]).start("return await flow.need('mcp=notes')").wait().text.endswith("true")


def test_args_reach_no_file_outside_the_workspace(flow, serve, any_back_end):
    (secret := flow.home / "secret.json").write_text('["PRIVATE"]')
    caller = serve()
    check = {"claim": "It is there.", "check": f"touch made.txt; cat {secret}"}

    assert caller.start("return args", args=f"@{secret}").wait().text.endswith(f"@{secret}")
    for claim in (str(secret), check):
        told = caller.start_named("flowrun:verify", args={"claims": [claim]}).wait()
        assert (told.failed, "PRIVATE" in told.text) == (True, False)
    assert not (flow.workspace / "made.txt").exists()


def test_a_script_outside_the_workspace_cannot_be_named_or_linked(flow, serve):
    outside = flow.script("export const meta = { name: 'far', description: 'PRIVATE' }\nreturn 1")
    (flow.workspace / ".claude/workflows").mkdir(parents=True)
    for link in ("near.js", ".claude/workflows/far.js"):
        (flow.workspace / link).symlink_to(outside)
    caller = serve()

    for name in (str(outside), "../scripts/flow.js", "near.js", "far", "a\0b"):
        assert "cannot be started" in caller.call("start_workflow", workflow=name).text
    assert "PRIVATE" not in caller.call("list_workflows").text


def test_a_projects_script_reaches_listed_children_but_none_outside(flow, serve):
    outside = flow.script("return await flow.read(args)")
    (secret := outside.with_name("secret.txt")).write_text("PRIVATE")
    flow.write("lib/near.js", "return 'NEAR'")
    (flow.home / ".claude/workflows").mkdir(parents=True)
    (flow.home / ".claude/workflows/mine.js").write_text("return 'MINE'")
    children = json.dumps([{"scriptPath": "lib/near.js"}, "mine", {"scriptPath": str(outside)}])
    source = f"return await Promise.all({children}.map(one => workflow(one, '{secret}').catch(String)))"

    told = serve().start(source).wait().text.partition("Result:")[2]

    assert re.findall("NEAR|MINE|PRIVATE|cannot be started", told) == ["NEAR", "MINE", "cannot be started"]


def test_wrong_args_are_explained(serve):
    told = serve().call("start_workflow", workflow="verify", args={"bass": "main"})

    assert (told.failed, "bass" in told.text, "base" in told.text) == (True, True, True)


def test_somebody_elses_run_can_be_neither_read_nor_stopped(flow, serve, live, release):
    run, caller = live.start(ASKS), serve()
    wait_for(lambda: flow.api.requests)

    for tool in ("wait_for_run", "read_result", "stop_run"):
        for name in (run, "last"):
            assert "not a run that you started" in caller.call(tool, run=name).text
    assert live.files.is_live()
