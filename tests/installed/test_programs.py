"""What is particular to running an agent through the real Claude Code or Codex."""

import base64
import json
import os
import signal
import sys
import time

import pytest
from aiohttp import web

from tests.doubles.messages_api import blocks, error, error_event, in_turn, result, text, tool, tools
from tests.harness import descendants
from tests.installed.programs import CLAUDE, CODEX
from tests.installed.test_any_way import NUMBER, agent, command_line, results_in
from tests.tools.test_mcp import SERVER, for_user
from tests.tools.test_web_search import ASKING, DIGEST, FOUND
from tests.workflows.test_verdicts import CALC, READ

RESET = 1_900_000_000


def wrap(flow, monkeypatch, real, change):
    """Puts a program on PATH that starts the real one with other arguments, as a new version might behave."""
    path = flow.home / "bin" / real.name
    path.parent.mkdir()
    path.write_text(
        f"#!{sys.executable}\nimport os, sys\nargs = sys.argv\n{change}\nos.execv({str(real)!r}, args)\n"
    )
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")


def senders(flow):
    agents = (request.headers["user-agent"] for request in flow.api.requests)
    return [
        "claude-code" if "claude-cli" in one else "native" if "Python" in one else "codex" for one in agents
    ]


def test_a_program_is_used_only_when_asked_for(through):
    flow = through("native")

    flow.run("return await agent('go')")
    flow.run("return await agent('go')", "--via", "claude-code")
    flow.run("return await agent('go')", "--via", "claude-code", "--dry-run")

    assert senders(flow) == ["native", "claude-code"]


def test_via_gives_claude_code_each_name_and_effort_as_written(through, monkeypatch):
    flow = through("native")
    monkeypatch.delenv("FLOWRUN_MODEL")
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "max")
    wrap(flow, monkeypatch, CLAUDE, "print(*args, file=open(os.path.expanduser('~/args'), 'a'))")
    names = ["sonnet", "haiku", "claude-opus-5-6", "sonnet[1m]"]

    flow.run(
        f"for (const model of {names}) await agent('go', {{ model, effort: 'low' }})", "--via", "claude-code"
    )

    given = [word for word in (flow.home / "args").read_text().split() if word.startswith("--model=")]
    assert given == [f"--model={name}" for name in names]
    assert [request.body["output_config"]["effort"] for request in flow.api.requests] == ["low"] * 4


def test_a_run_that_had_no_key_goes_on_through_claude_code(through):
    flow = through("native")
    flow.repo({"calc.py": CALC})
    flow.api.reply = in_turn(text("first"), tools(READ), error(401), text("second"))

    stopped = flow.run("return [await agent('one'), await agent('two')]")
    resumed, asked = flow.resume("--via", "claude-code")

    assert (stopped.code, resumed.result, asked) == (4, ["first", "second"], ["two"])
    assert senders(flow)[-1] == "claude-code"
    assert "def half" in results_in(flow.api.requests[-1])[0]


def test_its_cost_is_labelled_as_at_list_prices(program):
    out = program.run("return await agent('go')")

    assert "at list prices" in out.stderr
    assert program.show()["calls"][0]["via"] == program.way


@pytest.fixture
def plan(program, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-plan-login")


def plan_limit(program, reset):
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": reset,
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": reset,
    }
    kind = "usage_limit_reached" if program.way == "codex" else None
    return error(429, type=kind, headers=headers)


def test_a_run_can_sleep_until_its_plan_resets(program, plan):
    program.repo({"calc.py": CALC})
    resets = []

    def reply(request):
        if not request.turn:
            return tools(READ)
        if not resets:
            resets.append(int(time.time()) + 5)
        return text("done") if time.time() >= resets[0] else plan_limit(program, resets[0])

    program.api.reply = reply
    out = program.run("return await agent('go')", "--wait-for-quota")

    assert (out.result, [request.turn for request in program.api.requests]) == ("done", [0, 1, 1])


def test_a_plans_limit_suspends_the_run_and_says_when_it_resets(program, plan):
    program.repo({"calc.py": CALC})
    spent = plan_limit(program, RESET)

    stopped = agent(program, {}, tools(READ), spent, text("done"))
    resumed, asked = program.resume()

    assert stopped.code == 4
    assert f"It resets at {time.strftime('%Y-%m-%d %H:%M', time.localtime(RESET))}" in stopped.stderr
    assert (resumed.result, asked) == (["done"], ["go"])


def test_with_no_login_the_run_suspends_and_says_how_to_sign_in(program, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (program.home / ".codex/auth.json").unlink()

    out = program.run("return await agent('go')")

    assert (out.code, program.api.requests) == (4, [])
    assert "is not signed in" in out.stderr


def test_a_refused_login_suspends_the_run(program):
    out = agent(program, {}, error(401))

    assert out.code == 4
    assert "its login was refused" in out.stderr


def test_an_unknown_model_rejects(program):
    out = agent(program, {}, error(404, "no such model", code="model_not_found"))

    assert out.code == 1
    assert "unknown model" in out.stderr


def test_throttling_is_waited_out(program):
    out = agent(program, {}, *[error(529), error(429), error(500), error(529)], text("done"))

    assert (out.code, out.result) == (0, ["done"])


@pytest.mark.parametrize(
    ("way", "change", "named"),
    [
        ("claude-code", "args[args.index('--tools') + 1] = 'Bash'", "not flowrun's: Bash"),
        ("claude-code", "args[args.index('--mcp-config') + 1] = '{\"mcpServers\": {}}'", "does not offer"),
        (
            "codex",
            "args += ['-c', 'web_search=\"live\"'] * ('app-server' in args)",
            "not flowrun's: web_search",
        ),
        (
            "codex",
            "args += ['-c', 'features.code_mode=true'] * ('app-server' in args)",
            "not flowrun's: exec",
        ),
    ],
)
def test_a_program_with_other_tools_fails_the_run_before_any_request(
    through, monkeypatch, way, change, named
):
    flow = through(way)
    wrap(flow, monkeypatch, CODEX if way == "codex" else CLAUDE, change)

    out = flow.run("return await agent('go')")

    assert (out.code, flow.api.requests) == (1, [])
    assert named in out.stderr


def test_a_program_that_cannot_start_suspends_the_run(program, monkeypatch):
    wrap(program, monkeypatch, CODEX if program.way == "codex" else CLAUDE, "args.append('--no-such-flag')")

    out = program.run("return await agent('go')")

    assert out.code == 4
    assert "--no-such-flag" in out.stderr


def test_an_agent_goes_on_when_its_program_is_killed(program):
    program.repo({"log": ""})

    def reply(request):
        if not request.turn:
            return tool("Bash", command="echo once >> log")
        if len(program.api.requests) == 2:
            for pid in descendants(os.getpid()):
                if b"/.cache/agents/" in command_line(pid):
                    os.kill(pid, signal.SIGKILL)
        return text("done")

    program.api.reply = reply
    out = program.run("return await agent('go')", "--allow", "write")

    assert (out.result, len(program.api.requests)) == ("done", 3)
    assert (program.workspace / "log").read_text() == "once\n"


def test_its_login_reaches_neither_the_record_nor_an_agent(program, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-plan-login")
    moved = (program.home / ".codex").rename(program.home / "moved")
    monkeypatch.setenv("CODEX_HOME", str(moved))
    looks = tools(
        ("Read", {"file_path": f"{moved}/auth.json"}), ("Bash", {"command": f"env; cat {moved}/auth.json"})
    )

    agent(program, {}, looks, text("done"), flags=["--allow", f"read={program.home}"])

    kept = b"".join(path.read_bytes() for path in program.state.rglob("*") if path.is_file())
    assert "PATH=" in results_in(program.api.requests[1])[1]
    assert [login for login in (b"dummy-plan-login", b"dummy-codex-login") if login in kept] == []


def test_the_users_mcp_tools_are_served_through_flowrun(program):
    for_user(notes={"command": SERVER[0], "args": [SERVER[1], "${HOME}"]})

    out = agent(program, {}, tool("mcp__notes__add_note", text="hi"), text("done"), flags=["--allow", "mcp"])

    assert (out.result, len(program.api.requests)) == (["done"], 2)
    assert "hi" in (program.home / "notes.txt").read_text()


def test_an_agent_with_no_tools_answers(program):
    out = agent(program, {"tools": []}, text("done"))

    assert (out.result, program.api.requests[0].tools) == (["done"], [])


def test_codexs_newest_models_call_tools_directly(through):
    flow = through("codex")
    flow.repo({"calc.py": CALC})

    out = agent(
        flow, {"schema": NUMBER}, tools(READ), result({"n": 1}), flags=["--model", "all=codex/gpt-6.2-sol"]
    )

    assert out.result == [{"n": 1}]
    assert "def half" in results_in(flow.api.requests[1])[0]


def test_a_reply_that_was_cut_off_is_continued(through):
    flow = through("claude-code")

    out = agent(flow, {}, text("half ", stop_reason="max_tokens"), text("and half"))

    assert (out.result, len(flow.api.requests)) == (["half and half"], 2)


def test_a_result_that_the_model_was_not_shown_is_given_again(through):
    flow = through("claude-code")
    flow.repo({"calc.py": CALC})
    flow.api.reply = lambda request: (
        text(results_in(request)[0]) if request.turn else tool("!Read", **READ[1])
    )

    assert "def half" in flow.run("return await agent('go')").result


def test_claude_code_searches_the_web_for_an_agent(through):
    flow = through("claude-code")

    def reply(request):
        if request.tools == ["web_search"]:
            return blocks(ASKING, FOUND, DIGEST, usage={"server_tool_use": {"web_search_requests": 1}})
        return text(results_in(request)[0]) if request.turn else tool("WebSearch", query="tax rate")

    flow.api.reply = reply
    out = flow.run("return await agent('go')", "--allow", "web")

    assert out.result == f"- https://one.test/ ONE.TEST\n- https://two.test/ TWO.TEST\n\n{DIGEST['text']}"
    usage = flow.show()["usage"]
    assert usage["output_tokens"] == sum(request.usage["output_tokens"] for request in flow.api.requests)
    assert usage["web_searches"] == 1


def test_claude_code_does_not_ask_again_after_a_refusal(through, monkeypatch):
    flow = through("claude-code")
    # It is slow to stop, as on a busy machine.
    monkeypatch.setattr("flowrun.models.installed.process.signal.SIGTERM", 0)

    out = agent(flow, {}, text("no", stop_reason="refusal"))

    assert (out.result, len(flow.api.requests)) == ([None], 1)


def test_claude_code_waits_for_a_slow_tool(through, monkeypatch):
    flow = through("claude-code")
    monkeypatch.setenv("CLAUDE_AUTO_BACKGROUND_TASKS", "1")
    monkeypatch.setenv("CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS", "100")

    out = agent(flow, {}, tool("Bash", command="sleep 2; echo slept"), text("done"))

    assert (out.result, len(flow.api.requests)) == (["done"], 2)
    assert results_in(flow.api.requests[1]) == ["slept"]


def test_an_outage_behind_codex_suspends_the_run(through, monkeypatch):
    flow = through("codex")
    monkeypatch.setenv("FLOWRUN_OUTAGE_SECONDS", "1")
    monkeypatch.setenv("OWN_KEY", "dummy")
    (flow.home / ".codex/config.toml").write_text(
        'model_provider = "own"\n[model_providers.own]\nname = "own"\nenv_key = "OWN_KEY"\n'
        f'base_url = "{flow.api.url}/v1"\nstream_max_retries = 1\n'
    )

    stopped = agent(flow, {}, error_event())
    flow.api.reply = in_turn(text("done"))

    assert (stopped.code, flow.resume()[0].result) == (4, ["done"])


def test_a_cut_reply_through_codex_is_not_free(through):
    flow = through("codex")

    out = agent(flow, {}, text("word " * 1000, stop_reason="max_tokens"))

    assert out.result == [None]
    assert flow.show()["usage"]["output_tokens"] > 1000


def test_codexs_commentary_is_no_part_of_the_answer(through):
    remark = {"type": "text", "text": "Let me think.", "phase": "commentary"}

    out = agent(through("codex"), {}, blocks(remark), blocks(remark, {"type": "text", "text": "42"}))

    assert out.result == ["42"]


def test_a_chatgpt_login_goes_to_the_provider_and_not_to_flowrun(through, monkeypatch):
    flow = through("codex")
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}}
    claims |= {"exp": 2**32, "email": "somebody@example.com"}
    token = f"x.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
    login = {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    (flow.home / ".codex/auth.json").write_text(json.dumps(login))
    with (flow.home / ".codex/config.toml").open("a") as config:
        config.write(f'chatgpt_base_url = "{flow.api.url}"\nfeatures.enable_request_compression = false\n')
    trials, read = [], web.Request.json
    monkeypatch.setattr(web.Request, "json", lambda trial: trials.append(trial.headers) or read(trial))

    out = flow.run("return await agent('go')")

    assert (out.result, [request.key for request in flow.api.requests]) == ("ok", [token])
    assert [token in str(headers) for headers in trials] == [False]
