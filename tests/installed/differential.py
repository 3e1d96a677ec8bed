"""Runs one workflow in one small project under both Claude Code and flowrun, and tells what the model got.

    claude, flowrun = compare(
        tmp_path,
        {"work/CLAUDE.md": "RULE-1", "work/a.txt": "alpha", "home/.claude/CLAUDE.md": "RULE-2"},
        "return await agent('[[reader]]')",
        steps={"reader": [tool("Read", file_path="$WORK/a.txt")]},
    )
    assert claude.agents["reader"].marks == flowrun.agents["reader"].marks == {"RULE-1", "RULE-2"}

Each program gets a copy of its own, for whose folders `$WORK` and `$HOME` stand in all that is given.
"""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from flowrun.core.text import map_text
from tests.doubles.messages_api import text, tool
from tests.doubles.request import ToolResult, of_type, text_of
from tests.installed.programs import CLAUDE, LenientApi

_META = "export const meta = { name: 'w', description: 'A small case' }\n"
_ALLOWED = "Workflow,Read,Glob,Grep,Bash,Write,Edit,Skill"
_SECONDS = 300


@dataclass
class Agent:
    """What the model got for the agent whose prompt holds `[[NAME]]`."""

    requests: list = field(default_factory=list)

    def text_at(self, turn):
        """All that one request held but the model's own words: system prompt, tools and messages."""
        sent = self.requests[turn].conversation
        told = [message for message in sent["messages"] if message["role"] != "assistant"]
        parts = []
        map_text([sent.get("system"), sent.get("tools"), told], parts.append)
        return "\n".join(parts)

    @property
    def text(self):
        return self.text_at(-1)

    def marks_at(self, turn):
        """The words like RULE-12 in one request."""
        return set(re.findall(r"\b[A-Z]{2,}(?:-[A-Z]+)*-\d+\b", self.text_at(turn))) - {"UTF-8"}

    @property
    def marks(self):
        return self.marks_at(-1)

    @property
    def tools(self):
        return self.requests[0].tools

    @property
    def results(self):
        """Of all its tool calls, in order."""
        blocks = [
            one
            for message in self.requests[-1].messages
            for one in of_type(message["content"], "tool_result")
        ]
        return [
            ToolResult(one["tool_use_id"], text_of(one.get("content", "")), one.get("is_error", False), [])
            for one in blocks
        ]


@dataclass
class Outcome:
    work: Path
    home: Path
    agents: dict = field(default_factory=dict)
    completed: bool = False
    """Whether the script returned."""
    result: object = None
    said: str = ""
    """flowrun's error output, or what Claude Code told its main agent of the workflow."""

    def fill(self, value):
        return map_text(
            value, lambda one: one.replace("$WORK", str(self.work)).replace("$HOME", str(self.home))
        )


def compare(folder, files, script, *, claude_flags=(), flowrun_flags=("--allow", "write"), **case):
    """Claude Code's outcome and flowrun's. `case` holds the options of `_run`."""
    return (
        run_claude(folder, files, script, *claude_flags, **case),
        run_flowrun(folder, files, script, *flowrun_flags, **case),
    )


def run_claude(folder, files, script, *flags, **case):
    command = [CLAUDE, "-p", "Run the workflow.", "--allowedTools", _ALLOWED, *flags]
    outcome, ran = _run(folder / "claude", files, script, command, **case)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    saved = re.search(r"<output-file>(.+?)</output-file>", outcome.said)
    outcome.completed = "<status>completed</status>" in outcome.said
    if outcome.completed and saved:
        outcome.result = json.loads(Path(saved[1]).read_text()).get("result")
    return outcome


def run_flowrun(folder, files, script, *flags, **case):
    command = [sys.executable, "-m", "flowrun", "run", "w.js", "--json", *flags]
    outcome, ran = _run(folder / "flowrun", files, script, command, **case)
    outcome.said, outcome.completed = ran.stderr, ran.returncode in (0, 3)
    if outcome.completed:
        outcome.result = json.loads(ran.stdout)
    return outcome


def _run(folder, files, script, command, *, steps=None, start="work", repository="work", env=None):
    """`files` are texts, bytes, or a Path for a link to it. `steps` are each agent's replies, before "ok".

    The script is saved as w.js in `start`, where the program starts. `repository` may be None.
    """
    folder = folder.resolve()
    outcome = Outcome(folder / "work", folder / "home")
    for name in (start, "home", "tmp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    script = script if "export const meta" in script else _META + script
    for name, content in {**files, f"{start}/w.js": script}.items():
        _save(folder / name, content, outcome)
    environment = {"PATH": os.environ["PATH"], "HOME": str(outcome.home), **outcome.fill(env or {})}
    if repository:
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *arguments], cwd=folder / repository, env=environment, check=True)
    with LenientApi(lambda request: _reply(request, outcome, steps or {}, folder / start / "w.js")) as api:
        environment |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy-key"}
        ran = subprocess.run(
            outcome.fill(command),
            cwd=folder / start,
            env={**environment, "CLAUDE_CODE_TMPDIR": str(folder / "tmp")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
    return outcome, ran


def _save(path, content, outcome):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(outcome.fill(str(content)))
    else:
        path.write_bytes(content if isinstance(content, bytes) else outcome.fill(content).encode())


def _reply(request, outcome, steps, script):
    if "Workflow" in request.tools:
        said = []
        map_text(request.messages[2:] if request.turn else [], said.append)
        outcome.said = "\n".join(said)
        return text("Started.") if request.turn else tool("Workflow", scriptPath=str(script))
    if not (named := re.findall(r"\[\[([\w-]+)\]\]", request.prompt)):
        return text("ok")
    # Claude Code puts the project's instructions, which may hold such brackets, before the task.
    outcome.agents.setdefault(named[-1], Agent()).requests.append(request)
    replies = steps.get(named[-1], ())
    if request.turn >= len(replies):
        return text("ok")
    return replace(replies[request.turn], content=outcome.fill(replies[request.turn].content))
