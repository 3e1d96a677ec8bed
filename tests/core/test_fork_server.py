"""The process that interpreters and file helpers are forked from."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flowrun
from tests.harness import cpu_ticks, is_alive, server_and_children, wait_for
from tests.views.samples import hold_replies

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads /proc")


def descriptors_of(pid):
    """But for the one by which a listing hears of changes, which its process makes itself."""
    folder = f"/proc/{pid}/fd"
    return sorted(one for one in os.listdir(folder) if os.readlink(f"{folder}/{one}") != "anon_inode:inotify")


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
            held = [descriptors_of(pid) for pid in children]
        finally:
            release.set()
    assert [run.result().result for run in runs] == [1, 1]
    assert held == [["0", "1", "2"]] * 6
    assert server_and_children(os.getpid()) == [server]


def test_a_server_that_has_died_is_replaced(flow):
    assert flow.run("return 1").result == 1
    [server] = server_and_children(os.getpid())
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not is_alive(server))
    assert flow.run("return await flow.glob('*')").result == []


@pytest.mark.slow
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


def with_python(python, program, *args):
    setup = f"import sys, flowrun; sys.executable = {str(python)!r}\n"
    return subprocess.run([sys.executable, "-c", setup + program, *args], capture_output=True, text=True)


def test_a_server_that_cannot_start_gives_its_cause(flow):
    broken = flow.write("python", "#!/bin/sh\necho 'libpython is missing' >&2; exit 127")
    broken.chmod(0o755)
    done = with_python(broken, "print(flowrun.run_workflow(sys.argv[1]).error)", flow.script("return 1"))
    assert "libpython is missing" in done.stdout


def test_with_no_interpreter_a_run_and_a_resume_fail_and_say_why(flow):
    script, missing = flow.script("return 1"), flow.home / "no-python"
    assert flow.cli("run", script).result == 1
    program = """
for outcome in (flowrun.run_workflow(sys.argv[1]), flowrun.resume_workflow("last")):
    print(outcome.status, outcome.exit_code, outcome.error.partition(":")[0])
from flowrun.cli.main import main
main()"""
    done = with_python(missing, program, script)
    assert done.stdout == "failed 1 cannot start the script's interpreter\n" * 2
    assert done.returncode == 1 and "cannot start the script's interpreter" in done.stderr
    assert flow.show()["status"] == "completed"


FORKS_AND_WAITS = """
import os, sys, threading, flowrun
threading.Thread(target=flowrun.run_workflow, args=sys.argv[1:]).start()
input()
if not os.fork():
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_a_script_ends_with_a_killed_program_whose_fork_lives_on(flow):
    command = [sys.executable, "-c", FORKS_AND_WAITS, flow.script("for (;;) {}")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as program:
        try:
            wait_for(lambda: any(cpu_ticks(pid) > 20 for pid in server_and_children(program.pid)[1:]))
            processes = server_and_children(program.pid)
            program.stdin.write(b"\n")
            assert program.stdout.readline() == b"forked\n"
        finally:
            program.kill()
        wait_for(lambda: not any(map(is_alive, processes)), 15)


BECOMES_A_DAEMON = """
import os, sys, flowrun
flowrun.run_workflow(sys.argv[1])
if not os.fork():
    os.closerange(3, 256)
    own = [os.open(os.devnull, os.O_RDONLY) for _ in range(30)]
    result = flowrun.run_workflow(sys.argv[1]).result
    print(result, *{os.readlink(f"/proc/self/fd/{one}") for one in own}, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_fork_of_a_program_can_run_scripts_and_keeps_its_own_files(flow):
    command = [sys.executable, "-c", BECOMES_A_DAEMON, flow.script("return 1")]
    assert subprocess.check_output(command, text=True) == "1 /dev/null\n"


def test_a_program_with_a_default_socket_timeout_can_run_scripts_searches_and_commands(flow):
    flow.write("a.txt", "text")
    script = flow.script("return [await flow.glob('*'), (await flow.exec('cat a.txt')).stdout]")
    socket.setdefaulttimeout(30)
    try:
        outcome = flowrun.run_workflow(script, no_sandbox=True)
    finally:
        socket.setdefaulttimeout(None)
    assert outcome.result == [["a.txt"], "text"]
