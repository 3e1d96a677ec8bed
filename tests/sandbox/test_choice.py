import os
import shutil
import sys

import pytest

from tests.doubles.messages_api import text, tool
from tests.sandbox.probes import bash, execute, tool_results

REFUSE = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
PASS_ON = f'exec {shutil.which("bwrap")} "$@"'


def put_bwrap(flow, monkeypatch, body):
    program = flow.home / "bin/bwrap"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{body}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program


@pytest.fixture
def broken_bubblewrap(flow, monkeypatch):
    put_bwrap(flow, monkeypatch, REFUSE)


@pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True)
def test_sandlock_takes_over_where_bubblewrap_does_not_work(flow, broken_bubblewrap, working_back_end):
    assert execute(flow, "echo x > a; cat a")["stdout"] == "x\n"
    assert [one.sandbox for one in tool_results(flow)] == ["sandlock"]
    assert not (flow.workspace / "a").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True)
def test_a_command_can_write_in_a_workspace_that_another_user_owns(flow, working_back_end):
    for path in (flow.write("sub/a", "old\n"), flow.workspace / "sub", flow.workspace):
        os.chown(path, 65534, 65534)

    assert execute(flow, "echo new > sub/a; echo b > sub/b; cat sub/*")["stdout"] == "new\nb\n"


def test_with_no_working_back_end_there_is_no_shell(flow, broken_bubblewrap, monkeypatch):
    monkeypatch.setenv("FLOWRUN_SANDBOX", "bubblewrap")
    flow.api.reply = lambda request: text("done") if request.turn else tool("Bash", command="touch made")

    out = flow.run("await agent('try'); await flow.exec('touch made')", "--allow", "write")

    assert out.code == 1 and not (flow.workspace / "made").exists() and flow.api.requests == []
    assert "No permissions" in out.stderr and "install the bubblewrap package" in " ".join(out.stderr.split())


@pytest.mark.parametrize("working_back_end", ["bubblewrap"], indirect=True)
def test_a_trial_that_passed_holds_for_later_runs_until_the_program_changes(flow, back_end, monkeypatch):
    starts = flow.home / "starts"
    program = put_bwrap(flow, monkeypatch, f"echo >> {starts}; {PASS_ON}")
    assert [execute(flow, "echo x")["stdout"] for _ in range(2)] == ["x\n"] * 2
    assert len(starts.read_text()) == 3

    program.write_text('#!/bin/sh\nshift 4\nexec "$@"')
    out = flow.run("await flow.exec('touch made')")
    assert out.code == 1 and "there is no shell" in out.stderr
    assert not (flow.workspace / "made").exists()


@pytest.mark.parametrize("working_back_end", ["bubblewrap"], indirect=True)
def test_a_program_that_was_replaced_during_its_trial_is_tried_again(flow, back_end, monkeypatch):
    second = flow.home / "second"
    second.write_text(f"#!/bin/sh\necho >> {flow.home}/starts; {PASS_ON}")
    second.chmod(0o755)
    put_bwrap(flow, monkeypatch, f'/bin/mv {second} "$0"; {PASS_ON}')
    assert [execute(flow, "echo x")["stdout"] for _ in range(2)] == ["x\n"] * 2
    assert len((flow.home / "starts").read_text()) == 3


@pytest.mark.parametrize("working_back_end", ["bubblewrap"], indirect=True)
def test_a_back_end_that_stops_working_is_tried_again(flow, back_end, monkeypatch):
    put_bwrap(flow, monkeypatch, f"if [ -e {flow.home}/off ]; then {REFUSE}; fi; {PASS_ON}")
    assert execute(flow, "echo x")["stdout"] == "x\n"
    (flow.home / "off").touch()
    first, second = (flow.run("await flow.exec('true')") for _ in range(2))
    assert (first.code, second.code) == (1, 1)
    assert "there is no shell" in second.stderr


def test_only_no_sandbox_runs_a_command_unconfined(flow, monkeypatch):
    monkeypatch.setenv("FLOWRUN_SANDBOX", "none")
    assert "names no sandbox" in flow.run("await flow.exec('touch made')").stderr
    assert not (flow.workspace / "made").exists()

    (told,) = bash(flow, ["touch made; env"], "--no-sandbox")

    assert (flow.workspace / "made").exists() and "dummy-key" not in told.text
    assert [one.sandbox for one in tool_results(flow)] == ["none"]


def test_doctor_tries_the_sandbox_and_prints_no_key(flow, back_end):
    out = flow.cli("doctor")

    assert out.code == 0 and f"{back_end} confined a trial command" in out.stdout
    assert "git version" in out.stdout and "ANTHROPIC_API_KEY is set" in out.stdout
    assert "dummy-key" not in out.stdout and flow.api.requests == [] and list(flow.state.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt works here")
@pytest.mark.parametrize(("forced", "said"), [("bubblewrap", "No permissions"), ("seatbelt", "use macOS")])
def test_doctor_fails_when_there_can_be_no_shell(flow, broken_bubblewrap, monkeypatch, forced, said):
    monkeypatch.setenv("FLOWRUN_SANDBOX", forced)
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    out = flow.cli("doctor")

    assert out.code == 1 and said in out.stdout and "ANTHROPIC_API_KEY is not set" in out.stdout
