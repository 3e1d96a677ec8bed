"""What other programs rely on when they start and steer runs."""

import asyncio
import json

from click.testing import CliRunner
from mcp import Client

from flowrun.cli.main import cli
from flowrun.definitions.settings import load_settings
from flowrun.serve.mcp.runs import ServedRuns
from flowrun.serve.mcp.server import build_server
from tests.harness import wait_for
from tests.released.frozen import shape
from tests.released.observers.schemas import contract

_NOTIFIED = (
    "$FLOWRUN_EVENT $FLOWRUN_STATUS ${FLOWRUN_RUN:+run} ${FLOWRUN_QUESTION:+question} ${FLOWRUN_TEXT:+text}"
)


def steering(flow):
    flow.config(f"notify = 'echo {_NOTIFIED} >> notified'")
    notified = flow.home / "notified"
    started = flow.run("await flow.ask('Go on?', { choices: ['yes'] }); await flow.need('write')", "--detach")
    run, shown, listed = started.stdout.strip(), [], []

    def look():
        wait_for(lambda: flow.show(run)["questions"])
        shown.append(flow.show(run))
        listed.append(flow.cli("runs", "--json").result)

    def code(command, *args):
        return flow.cli(command, run, *args).code

    exits = {"run --detach": started.code}
    try:
        look()
        exits["answer, not a choice"] = code("answer", "nonsense")
        exits["answer"] = code("answer", "yes", "--question", shown[0]["questions"][0]["id"])
        look()
        exits["stop, an unknown call"] = code("stop", "nonsense")
    finally:
        exits["stop"] = code("stop")
    exits |= {f"{command}, a stopped run": code(command) for command in ("wait", "attach", "stop")}
    wait_for(lambda: notified.exists() and notified.read_text().count("\n") >= 3)
    return {
        "exits": exits,
        "statuses": [one["status"] for one in (*shown, flow.show(run))],
        "questions of show --json": shape(*(one["questions"] for one in shown)),
        "runs --json": shape(*listed),
        "notify": sorted(notified.read_text().splitlines()),
    }


def hook(flow):
    def send(event, verdict):
        said = json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(flow.workspace)})
        script = flow.script(f"flow.verdict('{verdict}')")
        done = CliRunner().invoke(cli, ["hook", str(script)], input=said, catch_exceptions=False)
        told = json.loads(done.stdout)
        flow.write("notes.txt", event + verdict)
        return {"exit": done.exit_code, "decision": told.get("decision"), "keys": shape(told)}

    flow.repo({"notes.txt": ""})
    return {
        "a session starts": send("SessionStart", "confirmed"),
        "the change fails": send("Stop", "rejected"),
        "the change passes": send("Stop", "confirmed"),
    }


def mcp_tools(flow):
    async def listed():
        server = build_server(ServedRuns(flow.workspace, load_settings(flow.workspace, {})))
        async with Client(server) as client:
            return (await client.list_tools()).tools

    return {tool.name: contract(tool.input_schema) for tool in asyncio.run(listed())}
