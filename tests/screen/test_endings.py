"""A foreground run on a terminal is two processes. They must end as one did."""

import json
import os
import signal

import pytest

from tests.harness import descendants, is_alive, wait_for
from tests.views.samples import hold_replies

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("ending", "code"),
    [("C-c", 130), ("X y", 130), (signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)],
)
def test_a_stopped_run_leaves_its_log_and_how_to_resume(flow, tmux, ending, code):
    release = hold_replies(flow.api)
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script("log('begun'); return agent('HOLD')")) as process:
        pane.shows("1 running")
        pane.press(*ending.split()) if isinstance(ending, str) else os.kill(process.pid, ending)
        assert process.finish()[0] == code
    pane.shows(r"│ begun\n\n. Run \w+ interrupted\n(.*\n)+.*flowrun resume \w+\Z")
    assert pane.is_ordinary
    release.set()
    assert flow.resume()[0].result == "ok"


@pytest.mark.parametrize("victim", ["command", "engine", "suspended command"])
def test_a_kill_leaves_nothing_running_and_the_terminal_usable(flow, tmux, any_back_end, victim):
    hold_replies(flow.api)
    pane = tmux.pane()
    source = "await parallel([() => agent('HOLD'), () => flow.exec('sleep 600')])"
    with pane.fork(flow, "run", flow.script(source)) as process:
        pane.shows("2 running")
        wait_for(lambda: flow.api.requests)
        below = descendants(process.pid)
        if victim == "suspended command":
            pane.press("C-z")
            wait_for(lambda: pane.is_ordinary)
        os.kill(below[0] if victim == "engine" else process.pid, signal.SIGKILL)
        assert process.finish()[0] == (137 if victim == "engine" else -9)
    wait_for(lambda: not any(map(is_alive, below)))
    wait_for(lambda: pane.is_ordinary)
    assert flow.show()["status"] == "interrupted"


def test_a_terminal_that_hangs_up_does_not_change_the_exit_code(flow, tmux):
    hold_replies(flow.api)
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script("return agent('HOLD')")) as process:
        pane.shows("1 running")
        pane.close()
        os.kill(process.pid, signal.SIGHUP)
        assert process.finish()[0] == 129


def test_leaving_an_attached_view_leaves_the_run_alone(flow, tmux, live):
    hold_replies(flow.api)
    live.start("return agent('HOLD')")
    for key, code in (("d", 4), ("C-c", 130)):
        pane = tmux.pane()
        with pane.fork(flow, "attach") as process:
            pane.shows("1 running")
            pane.press(key)
            assert process.finish()[0] == code
        pane.shows(f"Run {live.id} goes on")
        assert pane.is_ordinary and live.files.is_live()


def test_a_fault_before_the_run_begins_is_told_as_in_a_pipe(flow, tmux):
    flow.run("return 1")
    pane = tmux.pane()
    with pane.fork(flow, "resume", flow.show()["id"], "--redo", "nobody") as process:
        assert process.finish()[0] == 2
    pane.shows("^flowrun: .*nobody")


def test_ctrl_z_pauses_the_run_and_only_fg_brings_the_view_back(flow, tmux):
    release = hold_replies(flow.api)
    terminal = tmux.terminal()
    source = "await agent('HOLD'); return flow.ask('Go on?')"
    terminal.enter(f"flowrun {flow.script(source)} > ../result.json")
    terminal.shows("1 running")
    wait_for(lambda: flow.api.requests)
    terminal.press("C-z")
    terminal.shows("Stopped")
    assert terminal.is_ordinary
    release.set()
    terminal.enter("sleep 0.5; echo slept")
    terminal.shows("^slept")
    assert flow.show()["calls"][0]["status"] == "running"
    terminal.enter("bg")
    terminal.shows("flowrun answer")
    terminal.enter('fg; echo "exit $?"')
    terminal.shows(r"^Go on\?\n>")
    terminal.enter("yes")
    terminal.shows("^exit 0")
    assert json.loads((flow.workspace.parent / "result.json").read_text()) == "yes"


def test_a_run_in_a_pipeline_can_be_detached_and_then_waits_for_answers(flow, tmux, live):
    release = hold_replies(flow.api)
    terminal = tmux.terminal()
    script = flow.script("await agent('HOLD'); return [args.trim(), await flow.ask('Well?')]")
    terminal.enter(f'echo piped | flowrun {script} - | cat; echo "exit ${{PIPESTATUS[1]}}"')
    terminal.shows("1 running")
    terminal.press("d")
    terminal.shows("^exit 4")
    release.set()
    live.id = flow.show()["id"]
    live.question()
    flow.cli("answer", live.id, "fine")
    assert flow.cli("wait").result == ["piped", "fine"]


def test_closing_the_terminal_stops_a_run_that_was_not_detached(flow, tmux):
    hold_replies(flow.api)
    terminal = tmux.terminal()
    terminal.flowrun(flow.script("return agent('HOLD')"))
    terminal.shows("1 running")
    terminal.close()
    assert flow.cli("wait").code == 129


def test_two_runs_on_one_terminal_take_turns_at_it(flow, tmux):
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script("return flow.ask('First?')", "first.js")) as first:
        pane.shows(r"^First\?\n>")
        with pane.fork(flow, "run", flow.script("return flow.ask('Second?')", "second.js")) as second:
            pane.shows("flowrun answer")
            pane.enter("one")
            assert first.finish()[0] == 0
            pane.shows(r"^Second\?\n>")
            pane.enter("two")
            assert second.finish()[0] == 0
    assert pane.is_ordinary


def test_the_view_leaves_the_keys_to_a_pager_that_has_them(flow, tmux):
    pane = tmux.pane("stty -icanon; echo paging; exec sleep 600")
    pane.shows("paging")
    with pane.fork(flow, "run", flow.script("return flow.ask('Well?')")):
        pane.shows("flowrun answer")
        assert pane.is_ordinary
