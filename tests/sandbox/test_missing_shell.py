"""A shell that the engine could not provide fails the run, whatever the script makes of it."""

import contextlib
import ctypes
import json
import os
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import descendants, require, wait_for
from tests.sandbox.probes import PYTHON, bash, is_running
from tests.sandbox.test_choice import PASS_ON, REFUSE, put_bwrap

CONFIRM = "flow.verdict('confirmed'); return got"
only_bubblewrap = pytest.mark.parametrize("working_back_end", ["bubblewrap"], indirect=True)


def like_docker():
    """Docker's default filter answers pidfd_getfd with EPERM."""
    load, jump_if_equal, give, pidfd_getfd = 0x20, 0x15, 0x06, 438
    steps = [
        (load, 0, 0, 0),
        (jump_if_equal, 0, 1, pidfd_getfd),
        (give, 0, 0, 0x50001),
        (give, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


def finish(process):
    out, errors = process.communicate(timeout=300)
    return process.returncode, out, " ".join(errors.split())


def runs_one_command(flow, command):
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Bash", command=command)
    )


@pytest.mark.slow(but=["[agent-"])
@only_bubblewrap
@pytest.mark.parametrize(
    "call",
    ["agent('look')", "flow.exec('echo alive')", "flow.experiment({command: 'echo alive'})"],
    ids=["agent", "exec", "experiment"],
)
def test_a_shell_that_does_not_start_fails_the_run_until_a_resume_mends_it(flow, back_end, monkeypatch, call):
    put_bwrap(flow, monkeypatch, f"if [ -e {flow.home}/off ]; then {REFUSE}; fi; {PASS_ON}")
    runs_one_command(flow, "echo alive")
    assert flow.run("await flow.exec('true')").code == 0
    (flow.home / "off").touch()

    out = flow.run(f"const got = await {call}.catch(() => 'caught'); {CONFIRM}")

    assert out.code == 1 and "No permissions" in out.stderr and flow.show()["status"] == "failed"
    (flow.home / "off").unlink()
    resumed, requests = flow.resume()
    assert resumed.code == 0 and "alive" in resumed.stdout and len(requests) <= 1


@only_bubblewrap
def test_a_sandbox_that_is_killed_from_outside_fails_the_run(flow, back_end):
    script = flow.script(f"const got = await flow.exec('sleep 600.150').catch(() => 'caught'); {CONFIRM}")
    with flow.fork("run", script) as process:
        wait_for(lambda: is_running("600.150"))
        for pid in descendants(process.pid):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "bwrap\n":
                    os.kill(pid, signal.SIGKILL)
        code, _, errors = process.finish()

    assert code == 1 and "the sandbox ended" in errors


@pytest.mark.slow
@pytest.mark.parametrize(
    "use", [tool("Read", file_path="a.txt"), tool("Bash", command="cat a.txt")], ids=["Read", "Bash"]
)
def test_running_out_of_descriptors_fails_the_run_until_a_resume_mends_it(flow, any_back_end, use):
    def reply(request):
        if request.turn:
            return text(request.tool_results[0].text)
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (8, 8))
        return use

    flow.write("a.txt", "alive")
    flow.api.reply = reply
    with flow.fork("run", flow.script(f"const got = await agent('look'); {CONFIRM}")) as process:
        code, _, errors = process.finish()

    assert code == 1 and "Too many open files" in errors and len(flow.api.requests) == 1
    assert "alive" in flow.cli("resume", "last").result


@only_bubblewrap
def test_a_back_end_in_which_git_does_not_run_fails_its_trial(flow, back_end, monkeypatch):
    git = shutil.which("git", path=os.defpath)
    require(git, "needs the system's git")
    broken = f'"$1" "$2" "$3" "$4" --ro-bind /bin/false {os.path.realpath(git)} "${{@:5}}"'
    put_bwrap(flow, monkeypatch, f"exec bash -c 'exec {shutil.which('bwrap')} {broken}' bash \"$@\"")

    out = flow.cli("doctor")

    assert out.code == 1 and "git runs outside the sandbox, but not in it" in out.stdout


def test_an_agent_that_ends_its_own_shell_gets_another(flow, back_end):
    *_, after = bash(flow, ["kill -9 $PPID; sleep 0.2", "echo alive"])

    assert after.text.startswith("alive")


def test_a_folder_whose_name_is_too_long_is_the_script_s_own_fault(flow, any_back_end):
    out = flow.run("return await flow.exec('true', {cwd: 'x'.repeat(300)}).catch((error) => error.message)")

    assert out.code == 3 and "no such folder" in out.result


@pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True)
def test_in_default_docker_nothing_is_paid_for_and_the_flag_is_named(flow, working_back_end, monkeypatch):
    put_bwrap(flow, monkeypatch, REFUSE)

    code, _, errors = finish(flow.spawn("run", flow.script("await agent('test')"), preexec_fn=like_docker))
    doctor_code, said, _ = finish(flow.spawn("doctor", preexec_fn=like_docker))

    assert code == 1 and "--cap-add SYS_PTRACE" in errors and "6.12" not in errors and not flow.api.requests
    assert doctor_code == 1 and "--cap-add SYS_PTRACE" in said


@pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True)
def test_doctor_says_how_to_get_the_faster_back_end(flow, working_back_end, monkeypatch):
    put_bwrap(flow, monkeypatch, REFUSE)

    out = flow.cli("doctor")

    assert out.code == 0 and "slower" in out.stdout and "install the bubblewrap package" in out.stdout


@pytest.mark.parametrize(("options", "required"), [({"tools": ["Read"]}, "true"), ({}, "false")])
def test_an_agent_that_needs_no_shell_works_with_no_sandbox(flow, monkeypatch, options, required):
    put_bwrap(flow, monkeypatch, REFUSE)
    monkeypatch.setenv("FLOWRUN_SANDBOX", "bubblewrap")
    flow.config(f"require_shell = {required}")

    assert flow.run(f"await agent('think', {json.dumps(options)})").code == 0
    assert "Bash" not in flow.api.requests[0].tools


@pytest.mark.slow
def test_a_command_gets_the_user_s_own_limit_on_descriptors(flow, back_end):
    script = flow.script("return (await flow.exec('ulimit -Sn; ulimit -Hn')).stdout")

    _, out, _ = finish(
        flow.spawn("run", script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 4096)))
    )

    assert json.loads(out) == "256\n4096\n"


@pytest.mark.slow
def test_many_commands_run_on_few_descriptors(flow, back_end):
    # A light command, so that all of them start at once.
    command = (
        f"{PYTHON.split()[0]} -c 'import resource; print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])'"
    )
    runs_one_command(flow, command)
    script = flow.script(
        """const many = (length, call) => Array.from({length}, (_, number) => call(number))
        return await Promise.all([
          ...many(40, () => flow.exec(`sleep 0.2; ${args}`).then((ran) => ran.stdout.trim())),
          ...many(16, (number) => agent(`agent ${number}`)),
        ])"""
    )

    code, out, errors = finish(
        flow.spawn(
            "run", script, command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        )
    )

    assert code == 0, errors
    assert json.loads(out) == ["256"] * 56
