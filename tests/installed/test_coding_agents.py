"""The real programs call `flowrun mcp` and `flowrun hook`, set up with the guide's own files."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from flowrun.core.text import map_text
from tests.background import live as live
from tests.docs.test_manual import DOCS, blocks
from tests.doubles.messages_api import text, tool
from tests.doubles.request import of_type, text_of
from tests.installed.programs import CLAUDE, CODEX, LenientApi
from tests.serve.test_hook import CLAIMS, RIGHT, WRONG

GUIDE = DOCS / "guide/coding-agents.md"
SERVERS, HOOKS = blocks(GUIDE, "json")[:2]
[CODEX_SERVERS] = blocks(GUIDE, "text")
PROMPT = "Do the task."


def heard(request):
    parts = []
    map_text([one for one in request.messages if one["role"] != "assistant"], parts.append)
    return "\n".join(parts)


def tool_results(request):
    return [one for message in request.messages for one in of_type(message["content"], "tool_result")]


class Session:
    """One turn of a coding agent, whose model is `script`: a function of the request."""

    def __init__(self, flow, program):
        self.flow, self.program, self.requests = flow, program, []
        self.hooks = HOOKS

    def shell(self, command):
        return (
            tool("Bash", command=command) if self.program == "claude" else tool("exec_command", cmd=command)
        )

    def run(self, script):
        def reply(request):
            if not request.tools:
                return text("ok")
            self.requests.append(request)
            return script(request)

        with LenientApi(reply) as api:
            done = subprocess.run(
                self._claude(api) if self.program == "claude" else self._codex(api),
                env={**os.environ, **self._variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=220,
            )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def _claude(self, api):
        # Claude Code hands its own address on, and flowrun's agents must not meet this script.
        servers = json.loads(SERVERS)
        servers["mcpServers"]["flowrun"]["env"] = {"ANTHROPIC_BASE_URL": self.flow.api.url}
        self.flow.write(".mcp.json", json.dumps(servers))
        self.flow.write(".claude/settings.json", self.hooks)
        self._variables = {"ANTHROPIC_BASE_URL": api.url, "CLAUDE_CODE_TMPDIR": str(self.flow.home)}
        output = ["--output-format", "stream-json", "--verbose"]
        return [CLAUDE, "-p", PROMPT, *output, "--allowedTools", "Bash,mcp__flowrun"]

    def _codex(self, api):
        (home := self.flow.home / ".codex").mkdir()
        (home / "auth.json").write_text('{"OPENAI_API_KEY": "dummy-codex-login"}')
        approved = 'default_tools_approval_mode = "approve"\nrequired = true\n'
        (home / "config.toml").write_text(f'openai_base_url = "{api.url}/v1"\n{CODEX_SERVERS}{approved}')
        (home / "hooks.json").write_text(self.hooks)
        self._variables = {}
        flags = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        return [CODEX, "exec", *flags, "--model", "plain-model", PROMPT]


@pytest.fixture(params=["claude", "codex"])
def session(request, flow, live, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    flow.repo({"calc.py": RIGHT, "claims.md": CLAIMS, "greet.js": "return await agent(`Greet ${args.who}`)"})
    return Session(flow, request.param)


def test_a_coding_agent_starts_a_workflow_and_gets_its_result(flow, session):
    flow.api.reply = lambda request: text(f"{request.prompt}: GREETING-7")

    def script(request):
        told = [text_of(one["content"]) for one in tool_results(request)]
        if not told:
            return tool("mcp__flowrun__start_workflow", workflow="greet.js", args={"who": "Ada"})
        if "no result yet" in told[-1]:
            return tool("mcp__flowrun__wait_for_run", run=re.search(r"Run (\w+)", told[0])[1])
        return text(f"It said: {told[-1]}")

    output = session.run(script)

    assert re.search(r"It said: .*completed.*Greet Ada: GREETING-7", output, re.DOTALL), output
    assert flow.show()["result"] == "Greet Ada: GREETING-7"


def test_a_coding_agent_is_held_back_until_it_has_mended_its_commit(flow, session):
    steps = [
        session.shell(
            f"printf '{WRONG}' > calc.py && git commit -qam One && git commit -qm Two --allow-empty"
        ),
        text("Done."),
        session.shell(f"printf '# Mended.\\n{RIGHT}' > calc.py"),
        text("Done now."),
    ]

    output = session.run(lambda request: steps[len(session.requests) - 1])

    assert ["AssertionError: rounded" in heard(one) for one in session.requests] == [False, False, True, True]
    assert [one["status"] for one in flow.cli("runs", "--json").result] == ["completed", "rejected"]
    assert "Done now." in output


def test_the_person_is_told_when_the_hook_gives_up(flow, session):
    def script(request):
        return text("Done.") if len(session.requests) > 1 else session.shell(f"printf '{WRONG}' > calc.py")

    output = session.run(script)

    assert (len(session.requests), len(flow.cli("runs", "--json").result)) == (6, 1)
    assert "Tell the user plainly" in heard(session.requests[-1])
    # `codex exec` prints no warning of a hook, so there the agent's own words are all.
    assert ("flowrun gave up, and the change is NOT verified" in output) == (session.program == "claude")


@pytest.mark.parametrize("session", ["claude"], indirect=True)
def test_a_hook_can_reach_its_model_through_the_claude_code_that_it_holds(flow, session):
    gate = flow.script("flow.verdict('confirmed', await agent('NESTED'))")
    session.hooks = HOOKS.replace("flowrun:verify claims.md", f"{gate} --via claude-code")

    def script(request):
        if "NESTED" in request.prompt:
            return text("It holds.")
        return text("Done.") if tool_results(request) else session.shell("echo x > new.txt")

    assert "PASSED" in session.run(script)
    [run] = flow.cli("runs", "--json").result
    assert flow.show(run["id"])["verdict"]["reason"] == "It holds."
