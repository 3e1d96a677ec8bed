import json

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import wait_for
from tests.sandbox.probes import PYTHON, bash, execute, is_running

pytestmark = pytest.mark.usefixtures("back_end")


def python(code):
    return f'{PYTHON} -c "import mmap, os, threading, time\n{code}"'


HOG = python("held = b'x' * (150 << 20); time.sleep(600)")


@pytest.fixture(autouse=True)
def low_limits(flow):
    flow.config("command_memory_mb = 100\ncommand_processes = 12")


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]], ids=["confined", "unconfined"])
def test_a_command_that_takes_too_much_memory_is_killed_and_the_shell_goes_on(flow, flags):
    _, killed, after = bash(flow, ["echo kept > ~/note", HOG, "cat ~/note"], *flags)

    assert (
        killed.is_error and "100 MB of memory" in killed.text and "FLOWRUN_COMMAND_MEMORY_MB" in killed.text
    )
    assert after.text == "kept"


def test_the_memory_of_a_command_s_processes_adds_up(flow):
    ran = execute(flow, python("os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(600)"))

    assert ran["code"] == 137 and "command_memory_mb" in ran["stderr"] and not ran["timedOut"]


def test_memory_that_is_shared_or_only_reserved_counts_for_what_it_is(flow):
    code = "held = b'x' * (40 << 20); spare = mmap.mmap(-1, 4 << 30); os.fork(); os.fork(); time.sleep(1)"

    assert execute(flow, python(code))["code"] == 0


def test_too_many_processes_are_all_killed_even_those_that_left_the_command(flow):
    killed, after = bash(
        flow, ["for n in $(seq 20); do (setsid sleep 600.151 &); done; sleep 600", "echo on"]
    )

    assert killed.is_error and "12 processes" in killed.text and "command_processes" in killed.text
    assert after.text == "on" and not is_running("600.151")


def test_a_background_process_is_held_to_the_limits_between_commands(flow):
    slow_hog = HOG.replace("held", "time.sleep(2); held")

    def reply(request):
        if request.turn == 0:
            return tool("Bash", command=f"{slow_hog} 600.152 &")
        if request.turn == 1:
            wait_for(lambda: is_running("600.152"))
            wait_for(lambda: not is_running("600.152"))
            return tool("Bash", command="echo on")
        return text(request.tool_results[0].text)

    flow.api.reply = reply

    assert "background processes were killed for going over" in flow.run("return agent('serve')").result


def test_too_many_threads_count_as_processes(flow):
    code = "for _ in range(150): threading.Thread(target=time.sleep, args=[600]).start()"

    assert "12 processes" in execute(flow, python(code))["stderr"]


def test_an_experiment_that_a_limit_cuts_is_inconclusive(flow):
    flow.repo({"run.sh": HOG})
    experiment = {
        "command": "sh run.sh",
        "control": {"edits": [{"path": "run.sh", "old": HOG, "new": "true"}]},
    }

    result = flow.run(f"return flow.experiment({json.dumps(experiment)})").result

    assert result["outcome"] == "inconclusive" and "command_memory_mb" in result["reason"]


def test_a_variable_raises_a_limit_and_a_project_cannot(flow, monkeypatch):
    flow.write("flowrun.toml", "command_memory_mb = 1000")
    assert execute(flow, HOG)["code"] == 137

    monkeypatch.setenv("FLOWRUN_COMMAND_MEMORY_MB", "1000")
    assert execute(flow, HOG.replace("600", "0.5"))["code"] == 0
