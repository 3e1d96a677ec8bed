"""What holds whether an agent runs in the native loop, in the real Claude Code or in the real Codex."""

import io
import json
import os
import signal
from pathlib import Path

import pytest
from PIL import Image

from tests.doubles.messages_api import blocks, drop, error, error_event, in_turn, result, text, tool, tools
from tests.doubles.request import of_type, text_of
from tests.harness import descendants, is_alive, wait_for
from tests.workflows.test_verdicts import CALC, CLAIM, ODD, READ, SIGNATURE, cast, examines, plays

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CITED = {"type": "object", "properties": {"evidence": {"type": "array", "items": {"type": "object"}}}}


def agent(flow, options, *replies, flags=()):
    flow.api.reply = in_turn(*replies)
    return flow.run(f"return [await agent('go', {json.dumps(options)})]", *flags)


def results_in(request):
    return [
        text_of(one["content"])
        for turn in request.messages
        for one in of_type(turn["content"], "tool_result")
    ]


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_verify_gives_the_same_result_every_way(through):
    found = []
    for way in ("native", "claude-code", "codex"):
        flow = through(way)
        flow.repo({"calc.py": CALC})
        cast(
            flow,
            experimenter=plays([READ], "rejected", SIGNATURE, experiment=ODD),
            skeptic=plays([READ], "confirmed", SIGNATURE),
            examiner=examines("rejected"),
        )
        out = flow.cli("verify.js", CLAIM)
        [finding] = out.result["findings"]
        votes = [(vote["outcome"], vote["evidence"]) for vote in finding["votes"]]
        found.append((out.code, finding["outcome"], finding["basis"], votes))

    assert found[0][:3] == (5, "rejected", "experiment")
    assert found[1:] == [found[0]] * 2


def test_a_writer_changes_the_workspace(any_way):
    any_way.repo({"calc.py": CALC})
    edit = tool("Edit", file_path="calc.py", old_string="n // 2", new_string="n / 2")
    both = tools(
        ("Write", {"file_path": "new.txt", "content": "é\n"}), ("Bash", {"command": "cp new.txt copy"})
    )

    out = agent(
        any_way, {"schema": NUMBER}, tools(READ), edit, both, result({"n": 3}), flags=["--allow", "write"]
    )

    assert (out.code, out.result) == (0, [{"n": 3}])
    assert any_way.git("status", "--short") == " M calc.py\n?? copy\n?? new.txt\n"
    assert (any_way.workspace / "copy").read_text() == "é\n"


def test_every_request_is_on_record_with_its_usage(any_way):
    any_way.repo({"calc.py": CALC})
    replies = [
        tools(READ, input_tokens=1000, output_tokens=70),
        result({"n": 1}, input_tokens=2000, output_tokens=30),
    ]

    agent(any_way, {"schema": NUMBER}, *replies)

    [call] = any_way.show()["calls"]
    assert (len(any_way.api.requests), call["turns"]) == (2, 2)
    assert (call["usage"]["input_tokens"], call["usage"]["output_tokens"]) == (3000, 100)
    assert call["cost"] == pytest.approx(0.018 if any_way.way == "codex" else 0.007)


def test_a_read_only_agent_changes_nothing(any_way):
    any_way.repo({"calc.py": CALC})
    target = any_way.workspace / "calc.py"
    patch = f"*** Begin Patch\n*** Delete File: {target}\n*** End Patch"
    tries = [
        tool("Bash", command="echo x > calc.py"),
        tool("Write", file_path=str(target), content="x"),
        tool("!mcp__flow__Write", file_path=str(target), content="x"),
        tool("!Edit", file_path=str(target), old_string="half", new_string="x"),
        tool("!exec_command", cmd=f"rm {target}"),
        tool("!apply_patch", input=patch),
    ]

    out = agent(any_way, {"readOnly": True}, *tries, text("done"), flags=["--allow", "write"])

    assert (out.result, len(any_way.api.requests)) == (["done"], 7)
    assert any_way.git("status", "--short") == ""


def test_no_hook_or_server_of_a_project_or_its_user_runs(any_way):
    mark = any_way.home / "ran"
    run = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    hooks = json.dumps(
        {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"), run)}
    )
    server = f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{mark}"]\n'
    any_way.repo({".claude/settings.json": hooks, ".codex/hooks.json": hooks, "calc.py": CALC})
    any_way.write(".codex/config.toml", server)
    (any_way.home / ".claude").mkdir()
    (any_way.home / ".claude/settings.json").write_text(hooks)
    (any_way.home / ".codex/hooks.json").write_text(hooks)
    config = any_way.home / ".codex/config.toml"
    trust = f'[projects."{any_way.workspace}"]\ntrust_level = "trusted"\n'
    config.write_text(f'notify = ["touch", "{mark}"]\n{config.read_text()}{server}{trust}')

    out = agent(any_way, {"schema": NUMBER}, tools(READ), text("Done."), result({"n": 1}))

    assert (out.result, mark.exists()) == ([{"n": 1}], False)


def test_a_path_in_a_prompt_reads_nothing(any_way):
    secret = any_way.home / "secret.txt"
    secret.write_text("THE-SECRET")

    out = any_way.run(f"return [await agent('Look at @{secret} now'), await agent('/help @{secret}')]")

    assert out.result == ["ok", "ok"]
    assert all(f"@{secret}" in request.prompt for request in any_way.api.requests)
    assert "THE-SECRET" not in json.dumps([request.body for request in any_way.api.requests])


def test_an_invented_citation_is_unchecked(any_way):
    any_way.repo({"a.py": "LIMIT = 1000\n"})
    cited = [{"path": "a.py", "quote": quote, "checked": True} for quote in ("LIMIT = 1000", "LIMIT = 2000")]

    out = agent(
        any_way,
        {"schema": CITED, "evidence": True},
        tool("Read", file_path="a.py"),
        result({"evidence": cited}),
    )

    assert [one["checked"] for one in out.result[0]["evidence"]] == [True, False]


def test_a_killed_run_resumes_without_repeating_a_finished_tool_call(any_way):
    any_way.repo({"log": ""})
    steps = [tool("Bash", command=f"echo {word} >> log; echo did {word}") for word in ("one", "two", "three")]
    any_way.api.reply = lambda request: steps[request.turn] if request.turn < 2 else text("late", delay=200)
    engine = any_way.spawn("run", any_way.script("return await agent('go')"), "--allow", "write")
    wait_for(lambda: len(any_way.api.requests) == 3, 120)
    children = descendants(engine.pid)

    os.kill(engine.pid, signal.SIGKILL)
    engine.communicate()
    wait_for(lambda: not any(map(is_alive, children)))
    any_way.api.reply = lambda request: steps[request.turn] if request.turn < 3 else text("done")
    out, asked = any_way.resume()

    assert (out.code, out.result, asked) == (0, "done", ["go", "go"])
    assert (any_way.workspace / "log").read_text() == "one\ntwo\nthree\n"
    assert [told.split()[1] for told in results_in(any_way.api.requests[-1])] == ["one", "two", "three"]


def test_the_cap_on_cost_stops_an_agent_before_its_next_request(any_way):
    any_way.repo({"calc.py": CALC})

    stopped = agent(
        any_way, {}, tools(READ, output_tokens=100_000), text("done"), flags=["--max-cost", "0.5"]
    )
    requests = len(any_way.api.requests)
    resumed, _ = any_way.resume("--max-cost", "9")

    assert (stopped.code, requests) == (4, 1)
    assert (resumed.result, len(any_way.api.requests)) == (["done"], 2)


def test_an_agent_has_only_its_turns(any_way):
    any_way.repo({"calc.py": CALC})

    out = agent(any_way, {"maxTurns": 3}, tools(READ))

    assert (out.code, out.result, len(any_way.api.requests)) == (3, [None], 3)
    assert "This is your last turn" in json.dumps(any_way.api.requests[-1].body)


def test_an_error_is_no_answer(any_way):
    out = agent(any_way, {}, error(400, "the prompt was refused"))

    assert (out.code, out.result) == (3, [None])
    assert "the prompt was refused" in out.stderr


@pytest.mark.parametrize("fault", [drop, error_event])
def test_half_a_reply_is_no_answer(any_way, fault, monkeypatch):
    monkeypatch.setenv("FLOWRUN_STALL_SECONDS", "3")
    any_way.repo({"log": ""})
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "echo half >> log"}}
    half = blocks(use, {"type": "text", "text": "half of an answer " * 9}, stop_reason="tool_use", gap=0.05)

    out = agent(any_way, {}, fault(half), fault(), text("whole"), flags=["--allow", "write"])

    assert (out.code, out.result, any_way.git("status", "--short")) == (0, ["whole"], "")


def test_a_full_context_is_summed_up(any_way):
    any_way.repo({"calc.py": CALC})
    full = error(400, "prompt is too long: 1000123 tokens > 1000000 maximum", code="context_length_exceeded")

    out = agent(any_way, {}, tools(READ), full, text("MY-NOTES"), text("done"))

    assert out.result == ["done"]
    assert "MY-NOTES" in any_way.api.requests[-1].prompt


def test_an_empty_reply_is_asked_for_again(any_way):
    out = agent(any_way, {}, text(""), text("done"))

    assert (out.result, len(any_way.api.requests)) == (["done"], 2)


def test_the_model_sees_all_of_a_long_result(any_way):
    any_way.repo({"long.txt": "".join(f"line {number} {'é' * 40}\n" for number in range(2000))})

    agent(any_way, {}, tools(*[("Read", {"file_path": "long.txt"})] * 6), text("done"))

    recorded = [
        one["text"] for one in any_way.show("last", "1")["transcript"] if one["type"] == "tool_result"
    ]
    assert len(any_way.api.requests) == 2
    assert [told.strip() for told in results_in(any_way.api.requests[1])] == [one.strip() for one in recorded]
    assert sum(map(len, recorded)) > 250_000


def test_the_model_sees_an_image(any_way):
    Image.new("RGB", (64, 64), "red").save(picture := io.BytesIO(), "PNG")
    any_way.write("red.png", picture.getvalue())

    agent(any_way, {}, tool("Read", file_path="red.png"), text("done"))

    assert [len(told.images) for told in any_way.api.requests[1].tool_results] == [1]


def test_the_model_sees_every_skill(any_way):
    about = "word " * 60
    any_way.repo(
        {f".claude/skills/s{n}/SKILL.md": f"---\ndescription: {about}THE-END\n---\n" for n in range(30)}
    )

    agent(any_way, {}, text("done"))

    assert json.dumps(any_way.api.requests[0].body).count("THE-END") == 30


def test_the_model_sees_all_of_a_long_schema(any_way):
    field = {"type": "string", "pattern": "^THE-FORM", "description": f"{'word ' * 60}THE-END"}
    schema = {"type": "object", "properties": {f"field{n}": field for n in range(30)}}

    agent(any_way, {"schema": schema}, result({}))

    sent = json.dumps(any_way.api.requests[0].body)
    assert (sent.count("THE-FORM"), sent.count("THE-END")) == (30, 30)


def test_a_run_that_is_killed_among_its_tool_calls_asks_no_more_and_resumes(any_way):
    any_way.repo({"log": ""})
    both = tools(*[("Bash", {"command": f"sleep {n}; echo {n} >> log; echo did {n}"}) for n in (0, 3)])
    any_way.api.reply = lambda request: text("done") if request.turn else both
    engine = any_way.spawn("run", any_way.script("return await agent('go')"), "--allow", "write")
    wait_for(lambda: b"sleep\x003\x00" in map(command_line, descendants(engine.pid)), 120)
    children = descendants(engine.pid)

    engine.kill()
    engine.communicate()
    wait_for(lambda: not any(map(is_alive, children)))
    out, _ = any_way.resume()

    assert (out.result, len(any_way.api.requests)) == ("done", 2)
    assert results_in(any_way.api.requests[1]) == ["did 0", "did 3"]
    assert (any_way.workspace / "log").read_text() == "0\n3\n"
