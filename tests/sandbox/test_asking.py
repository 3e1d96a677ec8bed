import os
import pty

import pytest

from tests.doubles.messages_api import text, tool
from tests.sandbox.probes import bash

pytestmark = pytest.mark.usefixtures("any_back_end")

FIX = "sed -i 's/$/ fixed/' a.txt"


def agent_runs(flow, command):
    flow.repo({"a.txt": "a\n"})
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Bash", command=command)
    )
    return "return await agent('fix it')"


def test_a_fix_suspends_and_lands_once_after_resume_with_write(flow, back_end):
    out = flow.run(agent_runs(flow, FIX))

    assert out.code == 4 and "--allow write" in out.stderr and "a.txt" in out.stderr
    assert (flow.workspace / "a.txt").read_text() == "a\n"

    assert flow.cli("resume", "last", "--allow", "write").code == 0
    assert flow.cli("resume", "last").code == 0
    assert (flow.workspace / "a.txt").read_text() == "a fixed\n"
    assert [request.turn for request in flow.api.requests] == [0, 1]


def test_with_read_only_a_fix_never_suspends(flow):
    out = flow.run(agent_runs(flow, FIX), "--read-only")

    assert out.code == 0 and "discarded" in out.result
    assert (flow.workspace / "a.txt").read_text() == "a\n"


def test_a_call_that_was_denied_runs_again_once_the_grant_is_given(flow):
    assert (
        flow.run(
            agent_runs(flow, "git commit --allow-empty -m Made"), "--allow", "write", "--deny", "commit"
        ).code
        == 0
    )

    assert flow.cli("resume", "last", "--allow", "commit").code == 0
    assert flow.git("log", "--format=%s") == "Made\nStart\n"


def test_a_commit_asks_for_commit_and_lands_nothing_before(flow):
    out = flow.run(agent_runs(flow, f"{FIX} && git commit -qam Fix"), "--allow", "write")

    assert out.code == 4 and "--allow commit" in out.stderr and flow.git("status", "--short") == ""


@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "outside git"])
def test_looking_around_and_building_ask_for_nothing(flow, in_git):
    flow.write(".gitignore", "build/\n*.log\n")
    if in_git:
        flow.repo({"a.txt": "a\n"})
    os.utime(flow.write("a.txt", "a\n"), (1, 1))

    told = bash(
        flow,
        [
            "GIT_OPTIONAL_LOCKS=1 git status; git diff; git log; git write-tree",
            "mkdir -p build __pycache__ .pytest_cache/v; touch build/x run.log __pycache__/a.pyc",
            "touch .pytest_cache/v/c",
            "touch a.txt; echo x > scratch; rm scratch; echo x > ~/x; mktemp",
            "echo 'Could not resolve host: example.invalid'; exit 1",
            "ls build",
        ],
    )

    assert told[-1].text == "x" and not (flow.workspace / "build").exists()


def test_a_failure_for_want_of_the_network_suspends_and_then_connects_once(flow, listen):
    server = listen()
    out = flow.run(agent_runs(flow, f"{FIX}; curl -sS -d x {server.url}"), "--allow", "write")

    assert out.code == 4 and "--allow network" in out.stderr and server.received == []

    assert flow.cli("resume", "last", "--allow", "network").result == "served"
    assert len(server.received) == 1 and (flow.workspace / "a.txt").read_text() == "a fixed\n"


def test_a_request_is_not_sent_again_because_its_answer_needed_write(flow, listen):
    server = listen()
    assert (
        flow.run(agent_runs(flow, f"curl -s -d x -o answer.txt {server.url}"), "--allow", "network").code == 4
    )

    assert flow.cli("resume", "last", "--allow", "write").code == 0
    assert len(server.received) == 1


def test_on_a_terminal_each_grant_is_asked_once_and_the_command_takes_effect_once(flow, listen):
    server = listen()
    flow.repo({"a.txt": "a\n"})
    script = flow.script(
        f"""return flow.exec(`{FIX}; curl -sS {server.url}`, {{grants: ['write', 'network']}})"""
    )
    ours, theirs = pty.openpty()
    with flow.fork("run", script, "--quiet", terminal=theirs) as process:
        os.close(theirs)
        for grant in ("network", "write"):
            shown = b""
            while f"Allow {grant}".encode() not in b" ".join(shown.split()):
                shown += os.read(ours, 4096)
            os.write(ours, b"yes\n")
        code, result, _ = process.finish()
        assert code == 0 and "taken back, and it ran again" in result
    os.close(ours)

    assert len(server.received) == 1 and (flow.workspace / "a.txt").read_text() == "a fixed\n"
