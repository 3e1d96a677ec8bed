"""`flowrun hook`, given the events that coding agents send."""

import json
import threading

import pytest
from click.testing import CliRunner

from flowrun.cli.main import cli
from flowrun.record.runs import all_runs
from tests.background import live as live
from tests.doubles.messages_api import error, result, text
from tests.harness import wait_for
from tests.workflows.test_verdicts import CLAIM, ODD, cast, examines, plays

pytestmark = pytest.mark.slow(but=["a_failing_check_holds", "changed_nothing", "is_refused"])

RIGHT, WRONG = "def half(n):\n    return n / 2\n", "def half(n):\n    return n // 2\n"
CLAIMS = "- Half of 3 is 1.5.\n  check: `python3 -c \"import calc; assert calc.half(3) == 1.5, 'rounded'\"`\n"
CHECKS = ("flowrun:verify", "claims.md")
PASSES, FAILS = "flow.verdict('confirmed', 'Fine.')", "flow.verdict('rejected', 'Broken.')"
# Passes, and gives the base that it was handed.
SEES_BASE = (
    "export const meta = { name: 'b', args: { type: 'object', properties: { base: { type: 'string' } } } }\n"
    f"{PASSES}\nreturn args.base"
)


class Agent:
    def __init__(self, flow):
        self.flow = flow
        self.fields = {"session_id": "one", "cwd": str(flow.workspace)}

    def send(self, data, *args):
        return CliRunner().invoke(cli, ["hook", *map(str, args)], input=data, catch_exceptions=False)

    def event(self, name, *args, **fields):
        done = self.send(json.dumps({"hook_event_name": name, **self.fields, **fields}), *args)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    def begin(self):
        assert self.event("SessionStart") == {}

    def stop(self, *args, **fields):
        return self.event("Stop", *args, **fields)

    @property
    def runs(self):
        return len(all_runs(self.flow.state))


@pytest.fixture
def agent(flow, live):
    """It has begun a session, and broken the code."""
    flow.repo({"calc.py": RIGHT, "claims.md": CLAIMS})
    agent = Agent(flow)
    agent.begin()
    flow.write("calc.py", WRONG)
    return agent


def test_a_failing_check_holds_the_agent_back_until_it_is_mended(flow, agent, any_back_end):
    held = agent.stop(*CHECKS)
    assert held["decision"] == "block"
    assert all(part in held["reason"] for part in ("Half of 3", "calc.half(3)", "AssertionError: rounded"))

    flow.write("calc.py", "# Mended.\n" + RIGHT)
    let_go = agent.stop(*CHECKS)
    assert (list(let_go), "PASSED" in let_go["systemMessage"]) == (["systemMessage"], True)


def test_the_failing_experiment_is_handed_back(flow, agent, any_back_end):
    cast(flow, skeptic=plays([], "rejected", experiment=ODD), examiner=examines("rejected"))

    reason = agent.stop("flowrun:verify", CLAIM)["reason"]

    assert f"Experiment: $ {ODD['command']}" in reason
    assert ODD["files"]["test_odd.py"].strip() in reason
    assert "As it is: exit code 1" in reason
    assert "AssertionError" in reason


def test_a_session_that_changed_nothing_starts_no_run(flow):
    flow.repo({"calc.py": RIGHT})
    flow.write("calc.py", WRONG)
    agent = Agent(flow)
    agent.begin()

    assert (agent.stop(), agent.runs) == ({}, 0)


def test_files_that_passed_are_not_verified_again_once_committed(flow, agent):
    script = flow.script(PASSES)
    agent.stop(script)
    flow.git("commit", "-qam", "Done")

    assert (agent.stop(script), agent.runs) == ({}, 1)


def test_after_its_rounds_the_hook_gives_up_aloud_having_paid_once(flow, agent):
    replies = [agent.stop(flow.script(FAILS), "--rounds", 2) for _ in range(5)]

    assert [one.get("decision") for one in replies] == ["block"] * 3 + [None] * 2
    assert "round 2 of 2" in replies[1]["reason"]
    assert "Tell the user" in replies[2]["reason"]
    assert all("NOT verified" in one["systemMessage"] for one in replies[3:])
    assert agent.runs == 1


def test_rounds_are_bounded_while_the_agent_keeps_editing(flow, agent):
    held = []
    for number in range(4):
        flow.write("notes.txt", str(number))
        held.append("decision" in agent.stop(flow.script(FAILS), "--rounds", 1))

    # The fourth stop is that of a new change, which gets new rounds.
    assert held == [True, True, False, True]


def test_every_commit_of_the_session_is_seen_after_a_compaction_too(flow, agent, any_back_end):
    flow.git("commit", "-qam", "First")
    agent.begin()
    flow.write("later.txt", "later\n")
    flow.git("add", "-A")
    flow.git("commit", "-qm", "Second")
    flow.api.reply = lambda request: result({"claims": []})

    assert agent.stop()["decision"] == "block"
    assert all(part in flow.api.requests[0].prompt for part in ("n // 2", "later.txt"))


def test_a_session_that_began_before_the_first_commit_is_seen_whole(flow, live, any_back_end):
    flow.git("init", "-q", "-b", "main")
    agent = Agent(flow)
    agent.begin()
    flow.repo({"first.py": "pass\n"})
    flow.repo({"second.py": "pass\n"})
    flow.api.reply = lambda request: result({"claims": []})

    agent.stop()

    assert "first.py\nsecond.py" in flow.api.requests[0].prompt


def test_with_no_start_the_last_commit_is_seen_and_the_person_is_told(flow, agent):
    start = flow.git("rev-parse", "HEAD").strip()
    flow.git("commit", "-qam", "Done")
    flow.write("notes.txt", "left over")

    reply = agent.stop(flow.script(SEES_BASE), session_id="another")

    assert (flow.show()["result"], "SessionStart" in reply["systemMessage"]) == (start, True)


def test_going_back_to_an_older_commit_is_no_change_to_hold_the_agent_for(flow, agent, any_back_end):
    flow.git("commit", "-qam", "Newer")
    agent.fields["session_id"] = "another"
    agent.begin()
    flow.git("checkout", "-q", "HEAD^")

    assert ("decision" in agent.stop(), flow.api.requests) == (False, [])


def test_an_empty_untracked_file_is_no_change_to_hold_the_agent_for(flow, agent, any_back_end):
    flow.write("calc.py", RIGHT)
    flow.write("logs/out.txt", "")

    assert ("decision" in agent.stop(), flow.api.requests) == (False, [])


def test_the_workspace_follows_a_worktree_but_not_a_cd(flow, agent):
    script, tree = flow.script(PASSES), flow.workspace.parent / "tree"
    agent.stop(script, cwd=str(flow.write("sub/a.txt", "a").parent))
    assert flow.show()["workspace"] == str(flow.workspace)

    flow.git("worktree", "add", "-q", str(tree))
    agent.stop(script, cwd=str(tree))
    assert flow.show(all_runs(flow.state)[0].id)["workspace"] == str(tree)


def test_a_change_outside_git_is_seen(flow, live):
    agent = Agent(flow)
    agent.begin()
    flow.write("calc.py", WRONG)

    assert agent.stop(flow.script(FAILS))["decision"] == "block"


@pytest.mark.parametrize(
    ("source", "flags", "said"),
    [
        ("flow.verdict('unverified', 'Unsure.')", (), "UNVERIFIED"),
        ("throw new Error('Out of order')", (), "Out of order"),
        ("return await agent('x')", (), "PARTIAL"),
        ("return await agent('x')", ("--max-cost", 0), "SUSPENDED"),
        ("return await flow.ask('Well?')", (), "SUSPENDED"),
        (PASSES, ("--dry-run",), "SIMULATED"),
        ("return (", (), "could not start"),
        (PASSES, ("--allow", "everything"), "unknown grant"),
    ],
)
def test_what_is_no_pass_holds_the_agent_and_reaches_the_person(flow, agent, source, flags, said):
    flow.api.reply = lambda request: error(400)
    args = (flow.script(source), "--rounds", 1, *flags)

    replies = [agent.stop(*args) for _ in range(3)]

    assert said in replies[0]["reason"]
    assert ("decision" in replies[2], "NOT verified" in replies[2]["systemMessage"]) == (False, True)


@pytest.mark.parametrize(("outcome", "mends"), [("unverified", False), ("rejected", True)])
def test_the_agent_is_not_told_to_mend_what_only_dead_agents_left_open(flow, agent, outcome, mends):
    flow.api.reply = lambda request: error(400)
    said = agent.stop(flow.script(f"await agent('x'); flow.verdict('{outcome}', 'So.')"))["reason"]
    assert ("Mend the cause" in said, "Tell the user plainly" in said) == (mends, not mends)


def test_a_grant_that_was_not_allowed_is_denied(flow, agent):
    agent.stop(flow.script("return [await flow.need('write'), await flow.need('web')]"), "--allow", "web")

    assert flow.show()["result"] == [False, True]


@pytest.mark.parametrize("fault", ["option", "state"])
def test_a_hook_that_cannot_work_says_so_once(flow, agent, monkeypatch, fault):
    args = ["--max-cots"] if fault == "option" else [flow.script(PASSES)]
    if fault == "state":
        monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "calc.py" / "state"))

    first, second = agent.stop(*args), agent.stop(*args, stop_hook_active=True)

    assert (first["decision"], "could not work" in first["reason"]) == ("block", True)
    assert ("decision" in second, "NOT verified" in second["systemMessage"]) == (False, True)


@pytest.fixture
def slow(flow):
    """The hook's arguments for a run that passes once `release` is set."""
    flow.release = threading.Event()
    flow.api.reply = lambda request: flow.release.wait(60) and text("ok")
    yield flow.script(f"await agent('x')\n{PASSES}"), "--timeout"
    flow.release.set()


def test_a_run_that_outlasts_the_timeout_is_waited_for_in_the_next_round(flow, agent, slow):
    assert "still running" in agent.stop(*slow, 0)["reason"]
    flow.release.set()

    assert ("PASSED" in agent.stop(*slow, 60)["systemMessage"], agent.runs) == (True, 1)


def test_a_run_about_older_files_is_stopped(flow, agent, slow):
    agent.stop(*slow, 0)
    [first] = all_runs(flow.state)
    flow.write("calc.py", "pass\n")

    agent.stop(*slow, 0)

    assert flow.show(first.id)["status"] == "interrupted"


def test_a_hook_that_is_killed_loses_no_run(flow, agent, slow, tmp_path):
    (event := tmp_path / "event.json").write_text(json.dumps(agent.fields))
    with event.open() as stdin, flow.spawn("hook", *slow, 60, stdin=stdin) as hook:
        wait_for(lambda: flow.api.requests)
        hook.kill()
    flow.release.set()

    assert ("PASSED" in agent.stop(*slow, 60)["systemMessage"], agent.runs) == (True, 1)


def test_cursor_is_answered_in_its_own_form(flow, live, monkeypatch):
    flow.repo({"calc.py": RIGHT})
    agent, script = Agent(flow), flow.script(FAILS)
    agent.fields = {"conversation_id": "c", "session_id": "c", "workspace_roots": [str(flow.workspace)]}
    monkeypatch.chdir(flow.home)
    assert agent.event("sessionStart") == {}
    flow.write("calc.py", WRONG)

    assert (agent.event("stop", script, status="aborted"), agent.runs) == ({}, 0)
    event = {"hook_event_name": "stop", "status": "completed", "loop_count": 0, **agent.fields}
    reply = json.loads(agent.send(json.dumps(event).encode("utf-8-sig"), script).stdout)
    assert (list(reply), "Broken." in reply["followup_message"]) == (["followup_message"], True)


def test_a_long_report_keeps_its_advice_within_what_claude_code_shows(flow, agent):
    finding = "{ title: 'T'.repeat(9000), outcome: 'rejected', reason: 'r'.repeat(9000) }"
    source = f"flow.verdict('rejected', 'v'.repeat(50000))\nreturn {{ findings: Array(99).fill({finding}) }}"

    reason = agent.stop(flow.script(source))["reason"]

    assert (len(reason) < 10_000, "more: flowrun show" in reason, "round 1" in reason) == (True, True, True)


@pytest.mark.parametrize(
    ("data", "code", "said"),
    [("", 2, "JSON"), ("[]", 2, "JSON"), ('{"session_id": "1", "hook_event_name": "PreToolUse"}', 1, "Stop")],
)
def test_input_that_is_no_stop_event_is_refused(flow, data, code, said):
    done = Agent(flow).send(data)

    assert (done.exit_code, done.stdout, said in done.stderr) == (code, "", True)
