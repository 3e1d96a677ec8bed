"""Whose change is it? A resume asks unless it is known to be flowrun's own."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

import flowrun
from tests.doubles.messages_api import in_turn, text, tool
from tests.harness import wait_for
from tests.run.agents import shell_by_prompt
from tests.sandbox.conftest import listen  # noqa: F401
from tests.sandbox.probes import PYTHON

CHECK = "const check = (await flow.exec('cat state')).stdout"
LATIN = os.fsdecode(b"caf\xe9")


@pytest.fixture
def edited_meanwhile(flow, listen):  # noqa: F811
    """A command during which the user saves a file."""
    flow.repo({"state": "green"})
    server = listen()
    server.on_request = lambda: flow.write("state", "red")
    call = f"s = socket.create_connection(('127.0.0.1', {server.port})); s.send(b'go'); s.recv(99)"
    return f'{PYTHON} -c "import socket; {call}"'


def test_an_edit_during_an_unconfined_check_makes_it_stale(flow, edited_meanwhile):
    command = json.dumps(f"cat state; {edited_meanwhile}")
    assert flow.run(f"return (await flow.exec({command})).stdout", "--no-sandbox").result == "green"
    out, _ = flow.resume("--no-sandbox")
    assert (out.code, "state (by" in out.stderr) == (4, True)
    assert flow.resume("--no-sandbox", "--stale", "rerun")[0].result == "red"


def test_an_edit_during_an_unconfined_writer_makes_an_older_check_stale(flow, edited_meanwhile):
    flow.api.reply = shell_by_prompt({"build": edited_meanwhile})
    flow.run(f"{CHECK}; await agent('build'); return check", "--no-sandbox", "--allow", "write")
    assert flow.resume("--no-sandbox")[0].code == 4
    out, sent = flow.resume("--no-sandbox", "--stale", "rerun")
    assert (out.result, sent) == ("red", [])
    assert flow.resume("--no-sandbox")[0].code == 0


def test_an_edit_during_a_python_tool_makes_an_older_check_stale(flow):
    flow.repo({"state": "green"})

    def notify() -> str:
        flow.write("state", "red")
        return "sent"

    flow.api.reply = in_turn(tool("notify"), text("done"))
    tools = [flowrun.tool(notify)]
    run = flowrun.run_workflow(flow.script(f"{CHECK}; await agent('tell'); return check"), tools=tools)
    assert flowrun.resume_workflow(run.id, tools=tools).status == "suspended"
    assert flowrun.resume_workflow(run.id, tools=tools, stale="rerun").result == "red"


def test_an_unconfined_change_that_every_check_has_seen_draws_only_a_warning(flow):
    flow.repo({"state": "red"})
    flow.api.reply = shell_by_prompt({"fix": "printf green > state"})
    flow.run(f"await agent('fix'); {CHECK}; return check", "--no-sandbox", "--allow", "write")
    out, sent = flow.resume("--no-sandbox")
    assert (out.result, sent, '"fix" ran outside the sandbox' in out.stderr) == ("green", [], True)


def test_another_calls_edit_during_a_python_tool_is_the_runs_own(flow):
    flow.repo({"state": "green"})
    waiting = []

    def wait() -> None:
        waiting.append(True)
        wait_for((flow.workspace / "new.txt").exists)

    def reply(request):
        if request.turn:
            return text("done")
        if request.prompt == "wait":
            return tool("wait")
        wait_for(lambda: waiting)
        return tool("Write", file_path="new.txt", content="x")

    flow.api.reply = reply
    script = flow.script(f"{CHECK}; await Promise.all([agent('wait'), agent('write')])")
    run = flowrun.run_workflow(script, tools=[flowrun.tool(wait)], allow=["write"])
    assert flowrun.resume_workflow(run.id, tools=[flowrun.tool(wait)]).status == "completed"


def test_a_killed_unconfined_command_is_credited_with_nothing(flow):
    flow.repo({"state": "green"})
    flow.api.reply = shell_by_prompt({"build": "touch /$HOME/begun; sleep 30"})
    with flow.fork(flow.script(f"{CHECK}; await agent('build')"), "--no-sandbox", "--allow", "write"):
        wait_for(lambda: list(flow.state.glob("work/*/calls/*/home/begun")))
        flow.write("state", "red")
    out, _ = flow.resume("--no-sandbox")
    assert (out.code, "state" in out.stderr) == (4, True)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_name_that_is_not_utf8_is_stale_only_when_its_file_changes(flow, in_git):
    files = {LATIN: "one", os.fsdecode(b"caf\xe8"): "two"}
    flow.repo(files) if in_git else [flow.write(*file) for file in files.items()]
    flow.run("await agent('read')")
    assert flow.resume()[0].code == 0
    flow.write(LATIN, "two")
    out, _ = flow.resume()
    assert (out.code, "1 file changed" in out.stderr, r"caf\xe9" in out.stderr) == (4, True, True)


def test_the_runs_own_file_with_such_a_name_is_not_stale(flow):
    flow.repo({})
    flow.use_tools([("Bash", {"command": r"echo x > $'caf\xe9'"})], "--allow", "write")
    assert ((flow.workspace / LATIN).exists(), flow.resume()[0].code) == (True, 0)


def test_such_a_name_as_the_first_release_recorded_it_is_not_stale(flow):
    flow.repo({LATIN: "one"})
    flow.run("await agent('read')")
    [record] = flow.state.glob("runs/*.sqlite")
    with closing(sqlite3.connect(record)) as db, db:
        assert db.execute(
            r"UPDATE events SET bulk = replace(bulk, '\udce9', char(65533)) WHERE instr(bulk, '\udce9')"
        ).rowcount
    assert flow.resume()[0].code == 0


@pytest.mark.slow
def test_a_workspace_with_such_a_name_resumes(flow, monkeypatch):
    flow.workspace = flow.workspace / LATIN
    flow.workspace.mkdir()
    monkeypatch.chdir(flow.workspace)
    flow.repo({"state": "green"})
    script = flow.write("main.js", f"{CHECK}; return [check, await agent('read')]")
    assert flow.cli("run", script).result == ["green", "ok"]
    out, sent = flow.resume()
    assert (out.result, sent) == (["green", "ok"], [])
    reports = [("report", "--format", form) for form in ("html", "md", "sarif")]
    assert flow.show()["workspace"].endswith("caf\ufffd")
    for command in [("show", "last"), ("runs",), *reports, ("test", "--from", "last"), ("rm", "last")]:
        assert flow.cli(*command).code == 0, command


@pytest.mark.parametrize(
    "command",
    [("test", "--from", "last"), ("report", "-o", "out/report.html"), ("new", "mine", "--from", "verify")],
    ids=lambda command: command[0],
)
def test_a_file_that_a_command_of_flowrun_wrote_is_not_stale(flow, command):
    flow.repo({"main.js": "return await agent('read')"})
    flow.cli("run", "main.js")
    assert (flow.cli(*command).code, bool(flow.git("status", "--short"))) == (0, True)
    assert flow.resume()[0].code == 0


def test_a_report_that_is_written_again_is_not_stale(flow):
    flow.run("await agent('read')")
    for _ in range(2):
        flow.cli("report", "-o", "report.html")
        assert flow.resume()[0].code == 0


def test_a_commands_redirected_output_is_not_stale(flow):
    flow.run("await agent('read')")
    with (flow.workspace / "run.json").open("w") as out:
        flow.spawn("show", "last", "--json", stdout=out).communicate()
    assert flow.resume()[0].code == 0


def test_a_report_that_the_user_edited_is_stale(flow):
    flow.run("await agent('read')")
    flow.cli("report", "-o", "report.md")
    flow.write("report.md", "mine now")
    assert flow.resume()[0].code == 4


def test_a_report_that_replaced_a_file_of_the_users_is_stale(flow):
    flow.write("README.md", "what the agent read")
    flow.run("await agent('read')")
    flow.cli("report", "-o", "README.md")
    assert flow.resume()[0].code == 4


@pytest.mark.slow
def test_a_case_can_be_written_beside_such_a_name(flow):
    flow.repo({LATIN: "one", "main.js": "return (await flow.exec('cat caf*')).stdout"})
    flow.cli("run", "main.js")
    out = flow.cli("test", "--from", "last")
    assert (out.code, flow.resume()[0].code) == (0, 0), out.stdout + out.stderr


@pytest.mark.slow
def test_such_a_name_comes_back_from_a_worktree(flow):
    flow.repo({LATIN: "one"})
    out = flow.run(
        """
        const worktree = await flow.worktree({ key: 'edit' })
        await flow.exec('echo two | tee caf*', { worktree, grants: ['write'] })
        return [await worktree.diff(), await worktree.apply()]""",
        *("--allow", "write"),
    )
    assert ((flow.workspace / LATIN).read_text(), flow.resume()[0].result) == ("two\n", out.result)
