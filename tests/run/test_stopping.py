import collections
import contextlib
import os
import random
import resource
import signal
from pathlib import Path

import pytest

from tests.doubles.messages_api import in_turn, text, tool
from tests.harness import descendants, is_alive, wait_for

linux_only = pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="reads /proc")


def sleeping(process):
    with contextlib.suppress(OSError):
        return any(Path(f"/proc/{pid}/comm").read_text() == "sleep\n" for pid in descendants(process.pid))
    return False


@pytest.mark.slow(but=["[2-130]"])
@linux_only
@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_ends_the_run_and_its_children_and_it_can_be_resumed(flow, number, code):
    flow.write("seconds", "300")
    flow.api.reply = in_turn(text("first"), tool("Bash", command="sleep $(cat seconds)"))
    script = flow.script("return [await agent('a'), await agent('b', { readOnly: true })]")

    with flow.fork(script) as process:
        wait_for(lambda: sleeping(process))
        children = descendants(process.pid)
        assert (flow.show()["status"], flow.show()["calls"][0]["result"]) == ("running", "first")
        for command in ("resume", "rm"):
            refused = flow.cli(command, "last")
            assert (refused.code, "in use" in refused.stderr) == (2, True)
        os.kill(process.pid, number)
        ended, stdout, stderr = process.finish()

    assert (ended, stdout) == (code, "")
    assert "Traceback" not in stderr
    wait_for(lambda: not any(map(is_alive, children)))
    assert flow.show()["status"] == "interrupted"

    flow.write("seconds", "0")
    flow.api.reply = in_turn(text("second"))
    assert flow.cli("resume", "last", "--stale", "keep").result == ["first", "second"]


WORK = """
const found = await pipeline([...Array(8).keys()],
  (n) => agent(`find ${n}`),
  (first, n) => parallel([0, 1].map((k) => () => agent(`judge ${k} ${first}`))))
return [found, await agent(`sum up ${found.flat().length}`)]
"""


@pytest.mark.slow
def test_runs_killed_at_random_moments_give_the_undisturbed_result_and_repeat_no_recorded_turn(flow):
    flow.write("a.txt", "alpha\n")
    chance = random.Random(7)

    def reply(request):
        answer = tool("Read", file_path="a.txt") if request.turn < 2 else text(f"<{request.prompt}>")
        answer.delay = chance.random() * 0.05
        return answer

    flow.api.reply = reply
    expected = flow.run(WORK, "--concurrency", "4").result
    flow.api.requests.clear()

    moments = random.Random(11)
    command, recorded = (flow.script(WORK), "--concurrency", "4"), {}
    for _ in range(5):
        before = len(flow.api.requests)
        goal = before + moments.randint(3, 14)
        with flow.fork(*command):
            wait_for(lambda goal=goal: len(flow.api.requests) >= goal)
        assert all(request.turn >= recorded.get(request.prompt, 0) for request in flow.api.requests[before:])
        run = flow.show()
        assert run["status"] == "interrupted"
        recorded |= {call["prompt"]: call["turns"] for call in run["calls"]}
        command = ("resume", "last")

    before = len(flow.api.requests)
    assert flow.cli("resume", "last").result == expected
    assert all(request.turn >= recorded.get(request.prompt, 0) for request in flow.api.requests[before:])
    repeats = collections.Counter((request.prompt, request.turn) for request in flow.api.requests)
    assert repeats.total() - len(repeats) <= 5 * 4


def kill_during_a_command(flow, site, script):
    """The command can reach a server, so nobody can know what it had done when the run died."""
    address = site({}).removeprefix("http://")
    with flow.fork(flow.script(script), "--allow", f"write,service={address}") as process:
        wait_for(lambda: sleeping(process))


@linux_only
def test_a_tool_call_with_effects_that_was_cut_off_is_not_repeated_blindly(flow, site):
    flow.api.reply = in_turn(tool("Bash", command="sleep 300"), text("checked"))
    kill_during_a_command(flow, site, "return await agent('deploy')")
    assert flow.cli("resume", "last").result == "checked"
    assert "may have taken effect" in flow.api.requests[-1].tool_results[0].text


@linux_only
def test_a_step_with_effects_that_was_cut_off_waits_for_redo(flow, site):
    flow.write("seconds", "300")
    kill_during_a_command(
        flow, site, "return (await flow.exec('sleep $(cat seconds)', { label: 'deploy' })).code"
    )
    out = flow.cli("resume", "last")
    assert (out.code, "--redo '#1'" in out.stderr) == (4, True)
    flow.write("seconds", "0")
    assert flow.cli("resume", "last", "--stale", "rerun").code == 4
    assert flow.cli("resume", "last", "--redo", "#1", "--stale", "keep").result == 0


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_leaves_the_record_whole(flow):
    flow.api.reply = lambda request: text(request.prompt + "x" * 50_000)
    script = flow.script("let n = 0; while (n < 60) await agent(`call ${n++}`); return n")

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    process = flow.spawn(script, preexec_fn=limit_files, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"})
    stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stdout) == (4, "")
    assert "cannot write the record" in stderr
    assert "Traceback" not in stderr
    done = sum(call["status"] == "completed" for call in flow.show()["calls"])
    assert 0 < done <= len(flow.api.requests) <= done + 1
    assert flow.cli("resume", "last").result == 60
    assert len(flow.api.requests) <= 61


def test_unawaited_agents_are_abandoned_when_the_script_returns(flow):
    flow.api.reply = lambda request: text("ok", delay=60 if request.prompt == "slow" else 0)
    out = flow.run("agent('slow'); setTimeout(() => log('never'), 50_000); return await agent('quick')")
    assert (out.code, out.result) == (0, "ok")
    assert [call["status"] for call in flow.show()["calls"]] == ["abandoned", "completed"]
