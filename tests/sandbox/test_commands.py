import json
import re
import secrets

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import wait_for
from tests.sandbox.probes import bash, execute, is_running

pytestmark = pytest.mark.usefixtures("any_back_end")


def long_sleep():
    """A number of seconds by which to know the process."""
    return f"600.{secrets.randbelow(10**9)}"


def test_arguments_and_standard_input_arrive_byte_for_byte(flow):
    words = ["a b", "", "$HOME `id` \\n", "'\"\n\r\n", "-n", "é😀\t*"]
    stdin = "\ufeffline\r\n\0é😀" * 30_000
    flow.write("sub/here", "")
    script = f"""return await Promise.all([
        flow.exec({json.dumps(["printf", "[%s]", *words])}),
        flow.exec(['cat'], {{stdin: {json.dumps(stdin)}}}),
        flow.exec('pwd; ls; kill -TERM $$', {{cwd: 'sub', stdin: 'x'.repeat(1e6)}}),
        flow.exec(['no-such-program']),
        flow.exec(`: ${{'x'.repeat(2e5)}}; echo long`),
        flow.exec('true', {{cwd: 'missing'}}).catch((error) => error.message),
        flow.exec('echo \\0').catch((error) => error.message),
    ])"""

    printed, copied, killed, missing, long, no_folder, nul = flow.run(script).result

    assert printed["stdout"] == "".join(f"[{word}]" for word in words)
    assert copied["stdout"] == stdin and not copied["truncated"]
    assert (killed["stdout"], killed["code"]) == (f"{flow.workspace}/sub\nhere\n", 143)
    assert missing["code"] == 127 and "no-such-program" in missing["stderr"]
    assert long["stdout"] == "long\n" and "no such folder" in no_folder and "NUL" in nul


def test_long_output_keeps_head_and_tail_and_the_rest_can_be_read(flow):
    def reply(request):
        if request.turn == 0:
            return tool("Bash", command="seq 100000")
        told.append(request.tool_results[0].text)
        if request.turn == 1:
            return tool("Read", file_path=re.search(r"is in (\S+)\]", told[0])[1], offset=50000, limit=1)
        return text("done")

    told, flow.api.reply = [], reply
    flow.run("await agent('count')", "--read-only")

    assert told[0].startswith("1\n2\n") and "\n100000\n" in told[0] and len(told[0]) < 21_000
    assert re.search(r"50000\s+50000", told[1])


def test_a_timeout_ends_the_command_with_its_children_and_the_shell_goes_on(flow, back_end):
    seconds = long_sleep()

    _, endless, after = bash(
        flow,
        [
            "echo kept > ~/note",
            ("Bash", {"command": f"sleep {seconds} & yes", "timeout": 1000}),
            f"cat ~/note; grep -las '{seconds[:-1]}[{seconds[-1]}]' /proc/[0-9]*/cmdline; du -sm ~/../output",
        ],
        "--read-only",
    )

    assert endless.is_error and "timed out after 1 seconds" in endless.text and len(endless.text) < 21_000
    assert after.text.split()[0] == "kept" and int(after.text.split()[1]) <= 33


def test_background_processes_outlive_a_command_but_not_the_agent(flow, back_end):
    seconds, seen = long_sleep(), []

    def reply(request):
        if request.prompt == "start" and request.turn == 0:
            return tool("Bash", command=f"(setsid sleep {seconds} &); sleep 0.5")
        seen.append(is_running(seconds))
        return text("done")

    flow.api.reply = reply
    assert flow.run("await agent('start'); await agent('later')").code == 0
    assert seen == [True, False]


def test_processes_end_when_flowrun_is_killed(flow, back_end):
    detached, waited = long_sleep(), long_sleep()
    script = flow.script(f"await flow.exec('(setsid sleep {detached} &); sleep {waited}')")

    with flow.fork("run", script):
        wait_for(lambda: is_running(detached) and is_running(waited))

    wait_for(lambda: not is_running(detached) and not is_running(waited))


def test_a_command_sees_what_others_changed_since_the_last(flow, back_end):
    flow.repo({"a.txt": "old\n", "gone.txt": ""})

    def reply(request):
        if request.turn == 1:
            flow.write("draft", "new\n").replace(flow.workspace / "a.txt")
            flow.write("b.txt", "made\n")
            (flow.workspace / "gone.txt").unlink()
        if request.turn < 2:
            return tool("Bash", command="cat a.txt b.txt; ls gone.txt; touch a.txt")
        return text(request.tool_results[0].text)

    flow.api.reply = reply
    told = flow.run("return await agent('look twice')").result

    assert told.startswith("new\nmade\n") and "No such file" in told


def test_a_script_gets_a_timeout_as_a_result(flow):
    result = execute(flow, "echo begun; sleep 600", timeoutMs=1500)

    assert result["timedOut"] and result["code"] != 0
