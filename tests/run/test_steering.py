"""Runs in the background, and the commands that stop them or their calls."""

import asyncio
import json
import os
import random
import signal
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

import flowrun
from flowrun.core.errors import UsageError
from flowrun.record.runs import all_runs
from flowrun.run.steering.client import answer_question, stop_call
from flowrun.run.steering.wire import address_of
from tests.doubles.messages_api import error, text, tool
from tests.harness import wait_for

ASKS = "return await flow.ask('Ship?', { choices: ['go', 'stop'] })"
TWO = "return await parallel(['slow', 'quick'].map((one) => () => agent(one, { label: one, tools: [] })))"
SLOW_TO_BEGIN = "for (let i = 0; i < 1e7; i++);" + TWO


@pytest.fixture
def slow(flow):
    """The agent "slow" gets no reply until the list that this gives is filled."""
    released = []

    async def reply(request):
        while request.prompt == "slow" and not released:
            await asyncio.sleep(0.01)
        return text(request.prompt)

    flow.api.reply = reply
    yield released
    released.append(True)


def only_slow_is_left(state):
    return [call.status for call in state.current] == ["running", "completed"]


def connect(live):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    with address_of(live.files.socket) as address:
        client.connect(address)
    return client


def test_a_detached_run_waits_for_its_answer(flow, live):
    live.start(ASKS)
    question = live.answer("STOP")
    out = live.wait()
    assert (question["text"], question["choices"]) == ("Ship?", ["go", "stop"])
    assert (out.code, out.result, out.stderr) == (0, "stop", "")


def test_detach_reports_a_bad_grant_at_once(flow):
    out = flow.run(ASKS, "--detach", "--allow", f"read={flow.state}")
    assert (out.code, out.stdout) == (2, "") and "can never hold" in out.stderr
    assert flow.cli("runs", "--json").result == []


@pytest.mark.slow
def test_a_detached_resume_reports_a_script_that_does_not_load(flow):
    flow.run(ASKS)
    flow.script("return (")
    out = flow.cli("resume", "last", "--detach")
    assert (out.code, out.stdout) == (2, "") and "flow.js:1" in out.stderr


@pytest.mark.slow
def test_a_detached_resume_asks_about_changed_files_at_once(flow):
    flow.repo({"a.txt": "a"})
    flow.run("await flow.read('a.txt');" + ASKS)
    flow.write("a.txt", "changed")
    out = flow.cli("resume", "last", "--detach")
    assert (out.code, out.stdout) == (4, "") and "--stale keep" in out.stderr


@pytest.mark.slow
def test_a_run_does_not_go_on_if_its_starter_is_interrupted(flow, live):
    with flow.fork("run", flow.script(SLOW_TO_BEGIN), "--detach") as starter:
        wait_for(lambda: all_runs(flow.state))
        [files] = all_runs(flow.state)
        live.id = files.id
        live.signal(signal.SIGSTOP)
        os.kill(starter.pid, signal.SIGINT)
        ended = starter.finish()
        live.signal(signal.SIGCONT)
    assert (ended[:2], live.wait().code, flow.api.requests) == ((130, ""), 130, [])


def test_a_killed_run_is_no_success_for_wait(flow, live):
    live.start(ASKS)
    live.question()
    live.kill()
    out = live.wait()
    assert (out.code, out.stdout) == (1, "") and f"flowrun resume {live.id}" in out.stderr
    assert flow.show()["questions"] == [] and not live.files.socket.exists()
    assert "is interrupted" in flow.cli("answer", live.id, "go").stderr
    assert "is not running" in flow.cli("stop", live.id).stderr


@pytest.mark.slow
def test_a_detached_run_records_the_signal_that_stops_it(live):
    live.start(ASKS)
    live.kill(signal.SIGTERM)
    assert live.wait().code == 143


@pytest.mark.parametrize(
    ("source", "code", "stdout"),
    [("flow.verdict('rejected', 'no'); return 1", 5, "1\n"), ("throw new Error('x')", 1, ""), (ASKS, 4, "")],
)
def test_wait_gives_what_the_run_gave(flow, source, code, stdout):
    flow.run(source)
    out = flow.cli("wait")
    assert (out.code, out.stdout) == (code, stdout)


def test_a_stopped_run_can_be_resumed_at_once(flow, live, slow):
    live.in_thread(TWO)
    live.until(only_slow_is_left)
    assert flow.cli("stop", live.id).code == 0
    assert (live.state.status, flow.cli("wait").code) == ("interrupted", 130)
    slow.append(True)
    out, asked = flow.resume()
    assert (out.result, asked) == (["slow", "quick"], ["slow"])


def test_stopping_a_run_from_python_gives_its_caller_an_outcome(flow, live, slow):
    with ThreadPoolExecutor() as thread:
        running = thread.submit(flowrun.run_workflow, flow.script(TWO))
        wait_for(lambda: flow.api.requests)
        assert flow.cli("stop", "last").code == 0
    assert (running.result().status, running.result().exit_code) == ("interrupted", 130)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["slow", "1"])
def test_a_stopped_agent_stays_stopped_until_redo(flow, live, slow, name):
    live.in_thread(TWO)
    live.until(only_slow_is_left)
    assert flow.cli("stop", live.id, name).code == 0
    out = live.wait()
    assert (out.code, out.result) == (3, [None, "quick"])
    slow.append(True)
    out, asked = flow.resume()
    assert (out.result, asked) == ([None, "quick"], []) and "--redo '#1'" in out.stderr
    out, asked = flow.resume("--redo", "slow")
    assert (out.result, asked) == (["slow", "quick"], ["slow"])


@pytest.mark.parametrize(
    ("name", "said"), [("quick", "it is completed"), ("slwo", '"slow"'), ("9", "no call")]
)
def test_stop_refuses_a_call_that_is_not_going_on(flow, live, slow, name, said):
    live.in_thread(TWO)
    live.until(only_slow_is_left)
    out = flow.cli("stop", live.id, name)
    assert out.code == 2 and said in out.stderr and only_slow_is_left(live.state)


def test_a_shared_label_means_the_call_that_is_going_on(flow, live, slow):
    live.in_thread(TWO.replace("label: one", "label: 'same'"))
    live.until(only_slow_is_left)
    assert flow.cli("stop", live.id, "same").code == 0
    assert live.wait().result == [None, "quick"]


def test_a_stopped_step_rejects(flow, live):
    live.in_thread("try { await flow.ask('Ship?') } catch (error) { return error.message }")
    assert flow.cli("stop", live.id, live.question()["call"]).code == 0
    assert live.wait().result == "stopped by the user"


@pytest.mark.slow
def test_a_call_can_be_stopped_as_soon_as_a_detached_resume_returns(flow, live, slow):
    live.in_thread(SLOW_TO_BEGIN)
    live.until(only_slow_is_left)
    flow.cli("stop", live.id)
    live.resume()
    assert flow.cli("stop", live.id, "slow").code == 0
    assert live.wait().result == [None, "quick"]


@pytest.mark.slow
def test_a_call_that_is_held_back_can_be_stopped(flow, live, slow):
    """With another model it would repeat a writer, so it waits outside the queue."""
    held = flow.api.reply

    async def reply(request):
        writes = request.prompt == "quick" and not request.turn
        return tool("Write", file_path="a", content="x") if writes else await held(request)

    flow.api.reply = reply
    flow.config('allow = ["write"]')
    live.in_thread(
        "return Promise.all([agent('slow', { tools: [] }),\nagent('quick', { tools: ['Write'] })])"
    )
    live.until(only_slow_is_left)
    flow.cli("stop", live.id)
    live.resume("--model", "haiku")
    live.until(lambda state: [call.status for call in state.current] == ["running", "queued"])
    assert flow.cli("stop", live.id, live.state.current[1].id).code == 0
    slow.append(True)
    assert live.wait().result == ["slow", None]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_commands_at_any_moment_replay_exactly(flow, live, seed):
    chance = random.Random(seed)

    async def reply(request):
        await asyncio.sleep(chance.random() / 20)
        writes = request.prompt.endswith("3") and not request.turn
        return tool("Write", file_path=request.prompt, content="x") if writes else text("ok")

    flow.api.reply = reply
    flow.config("concurrency = 4")
    live.in_thread("""
        const order = []
        await parallel([...Array(14).keys()].map((n) => async () => {
            order.push([n, await agent(`first${n}`, { tools: ['Write'] })])
            order.push([n, n % 4 || (await flow.ask(`${n}?`).catch((error) => error.message))])
            order.push([n, await agent(`${n} after ${order.length}.`, { tools: [] })])
        }))
        return order
    """)
    while live.files.is_live():
        state = live.state
        going = [call.id for call in state.current if call.status in ("queued", "running")]
        with suppress(UsageError):
            if state.questions and chance.random() < 0.7:
                asked = chance.choice(state.questions)
                answer_question(live.files, asked.id, chance.choice(asked.choices or "ab"))
            elif going and chance.random() < 0.3:
                stop_call(live.files, chance.choice(going))
        time.sleep(0.02)
    result = live.wait().result
    assert len(result) == 42 and all(call.stopped == (call.status == "failed") for call in live.state.current)
    out, asked = flow.resume()
    assert (out.result, asked) == (result, [])


def test_skip_overrules_an_earlier_redo_that_never_got_so_far(flow):
    flow.api.reply = lambda request: error(400) if request.prompt == "b" else text("ok")
    flow.run("for (const name of 'ab') await agent(name, { label: name, tools: [] })")
    assert flow.resume("--redo", "*", "--max-cost", "0")[0].code == 4
    assert flow.resume("--skip", "b", "--max-cost", "5")[1] == ["a"]
    assert flow.resume()[1] == []


def test_skip_gives_up_an_unfinished_call_for_good(flow, live, slow):
    live.in_thread(TWO)
    live.until(only_slow_is_left)
    flow.cli("stop", live.id)
    slow.append(True)
    for flags in (["--skip", "*"], []):
        out, asked = flow.resume(*flags)
        assert (out.code, out.result, asked) == (3, [None, "quick"], [])


def test_skip_keeps_a_failed_call_from_running_again(flow):
    flow.api.reply = lambda request: error(400) if request.prompt == "slow" else text("quick")
    flow.run(TWO)
    out, asked = flow.resume("--skip", "slow")
    assert (out.result, asked) == ([None, "quick"], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--skip", "quick"], "already have a result"),
        (["--skip", "other"], '--skip "other" matches no call'),
        (["--skip", "slow", "--redo", "s*"], "both name"),
    ],
)
def test_skip_refuses_what_it_cannot_give_up(flow, flags, said):
    flow.api.reply = lambda request: error(400) if request.prompt == "slow" else text("quick")
    flow.run(TWO)
    out, _ = flow.resume(*flags)
    assert out.code == 2 and said in out.stderr


def test_a_run_in_a_long_home_can_be_steered(flow, live, monkeypatch):
    flow.state = flow.state / ("é" * 100) / ("x" * 200)
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.state))
    live.in_thread(ASKS)
    live.answer("go")
    assert live.wait().result == "go" and not live.files.socket.exists()


def test_only_the_user_can_open_the_socket_or_read_its_token(live):
    live.in_thread(ASKS)
    live.question()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (live.files.socket, live.files.lock)]
    assert modes == [0o600, 0o600]


def test_a_command_without_the_token_is_refused(live):
    live.in_thread(ASKS)
    live.question()
    with connect(live) as client:
        client.sendall(b'{"token": "", "verb": "stop"}\n')
        assert "only from its own user" in json.loads(client.recv(1000))["error"]
    live.answer("go")
    assert live.wait().code == 0


def test_junk_and_silent_clients_do_not_keep_others_out(live, caplog):
    live.in_thread(ASKS)
    live.question()
    with ExitStack() as silent:
        for _ in range(60):
            silent.enter_context(connect(live)).sendall(b'{"tok')
        for junk in (b"", b"\xff\0\n", b"[]\n", b'{"verb": 1}\n', b"[" * 100_000 + b"\n"):
            with connect(live) as client:
                client.sendall(junk)
        with connect(live) as client, pytest.raises(ConnectionError):
            client.sendall(b"x" * (8 << 20))
        live.answer("go")
        assert live.wait().result == "go"
    assert not caplog.records
