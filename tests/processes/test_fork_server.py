"""The process that interpreters and file helpers are forked from."""

import contextlib
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flowrun
from tests.harness import descendants, is_alive, wait_for
from tests.views.samples import hold_replies

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads /proc")


def server_and_children(engine):
    found = []
    for pid in descendants(engine):
        with contextlib.suppress(OSError):
            found += [pid] * (b"flowrun.processes.server" in Path(f"/proc/{pid}/cmdline").read_bytes())
    return found


def test_runs_in_one_program_share_no_process_and_no_descriptor(flow):
    release = hold_replies(flow.api)
    script = flow.script(
        "globalThis.n = (globalThis.n ?? 0) + 1; await flow.glob('*'); await agent('HOLD'); return n"
    )
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(flowrun.run_workflow, script) for _ in range(2)]
        try:
            wait_for(lambda: len(flow.api.requests) == 2)
            server, *children = server_and_children(os.getpid())
            held = [sorted(os.listdir(f"/proc/{pid}/fd")) for pid in children]
        finally:
            release.set()
    assert [run.result().result for run in runs] == [1, 1]
    assert held == [["0", "1", "2"]] * 4
    assert server_and_children(os.getpid()) == [server]


def test_a_server_that_has_died_is_replaced(flow):
    assert flow.run("return 1").result == 1
    [server] = server_and_children(os.getpid())
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not is_alive(server))
    assert flow.run("return await flow.glob('*')").result == []


@pytest.mark.parametrize(("victim", "said"), [(0, "was lost"), (1, "was killed by signal 9")])
def test_a_killed_server_or_interpreter_fails_the_run_and_loses_nothing(flow, victim, said):
    start = (
        "const first = await agent('first'); agent('second'); await new Promise(go => setTimeout(go, 100))"
    )
    with flow.fork(flow.script(f"{start}; for (;;) {{}}")) as process:
        wait_for(lambda: len(flow.api.requests) == 2)
        processes = server_and_children(process.pid)
        os.kill(processes[victim], signal.SIGKILL)
        code, stdout, stderr = process.finish()
    assert (code, stdout) == (1, "")
    assert f"the script's interpreter {said}" in stderr
    wait_for(lambda: not any(map(is_alive, processes)))

    flow.script(f"{start}; return first")
    out, prompts = flow.resume()
    assert (out.result, "first" in prompts) == ("ok", False)


def test_a_program_with_a_default_socket_timeout_can_run_scripts_searches_and_commands(flow):
    flow.write("a.txt", "text")
    script = flow.script("return [await flow.glob('*'), (await flow.exec('cat a.txt')).stdout]")
    socket.setdefaulttimeout(30)
    try:
        outcome = flowrun.run_workflow(script, no_sandbox=True)
    finally:
        socket.setdefaulttimeout(None)
    assert outcome.result == [["a.txt"], "text"]
