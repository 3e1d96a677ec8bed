"""Drives flowrun as a user does. Only the model is faked, by a server that the real SDK talks to."""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from flowrun.cli.main import cli
from tests.doubles.messages_api import text, tool
from tests.forked import Forked

ROOT = Path(__file__).resolve().parent.parent


def require(condition, why):
    """A machine may lack a program; CI may not."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if condition():
            return
        assert time.monotonic() < deadline, "waited in vain"
        # A costly look, such as one through /proc, must not take the core from what it waits for.
        time.sleep(0.01 + min(5 * (time.thread_time() - began), 0.2))


def _stat(pid):
    """The fields after its name, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def descendants(pid):
    parents = {
        int(one.name): int(stat[1]) for one in Path("/proc").glob("[0-9]*") if (stat := _stat(one.name))
    }
    found = [pid]
    for one in found:
        found += [child for child, parent in parents.items() if parent == one]
    return found[1:]


def server_and_children(engine):
    found = []
    for pid in descendants(engine):
        with contextlib.suppress(OSError):
            found += [pid] * (b"flowrun.core.processes.server" in Path(f"/proc/{pid}/cmdline").read_bytes())
    return found


def cpu_ticks(pid):
    return int(stat[11]) if (stat := _stat(pid)) else 0


def is_alive(pid):
    return stat[0] != "Z" if (stat := _stat(pid)) else False


@dataclass
class Output:
    code: int
    stdout: str
    stderr: str

    @property
    def result(self):
        assert self.stdout, f"exit {self.code} with no result:\n{self.stderr}"
        return json.loads(self.stdout)


class Flow:
    def __init__(self, folder, api):
        self.api = api
        self.workspace = folder / "workspace"
        self.home = folder / "home"
        self.state = folder / "state"
        self.workspace.mkdir()
        self.home.mkdir()

    def write(self, relative, content):
        path = self.workspace / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.workspace, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def repo(self, files):
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        for relative, content in files.items():
            self.write(relative, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def config(self, toml):
        from flowrun.core.folders import config_home

        config_home().mkdir(parents=True, exist_ok=True)
        (config_home() / "config.toml").write_text(toml)

    def cli(self, *args):
        done = CliRunner().invoke(
            cli, [str(arg) for arg in args], prog_name="flowrun", catch_exceptions=False
        )
        return Output(done.exit_code, done.stdout, done.stderr)

    def script(self, source, name="flow.js"):
        """Saves a script outside the workspace, so that it is no part of what agents see or change."""
        path = self.workspace.parent / "scripts" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return path

    def run(self, source, *args):
        return self.cli("run", self.script(source), *args)

    def attempt(self, source, *, reuse=None, **hooks):
        """A run that has yet to be executed, for tests of the seams that no command reaches."""
        from flowrun.definitions.settings import load_settings
        from flowrun.run.hooks import Hooks
        from flowrun.run.launch import start
        from flowrun.script.loader import load

        settings = load_settings(self.workspace, {})
        return start(load(self.script(source)), None, self.workspace, settings, Hooks(**hooks), reuse=reuse)

    def spawn(self, *args, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        command = [sys.executable, "-m", "flowrun", *map(str, args)]
        return subprocess.Popen(command, **{"cwd": self.workspace, **streams, **options})

    def fork(self, *args, terminal=None, streams=(0, 2)):
        """`terminal` is a descriptor to use for `streams`."""
        return Forked(
            [str(arg) for arg in args], self.workspace, dict.fromkeys(streams if terminal else (), terminal)
        )

    def resume(self, *flags):
        """Resumes the last run. Gives the output, and the prompt of each request that it made."""
        before = len(self.api.requests)
        out = self.cli("resume", "last", *flags)
        return out, [request.prompt for request in self.api.requests[before:]]

    def show(self, run="last", *call):
        return self.cli("show", run, *call, "--json").result

    def use_tools(self, uses, *flags, options=None):
        """One agent makes these tool calls, one a turn. Gives what it was told for each."""
        told = []

        def reply(request):
            if request.turn > len(told):
                told.extend(request.tool_results)
            if request.turn < len(uses):
                name, arguments = uses[request.turn]
                return tool(name, **arguments)
            return text("done")

        self.api.reply = reply
        options = {"maxTurns": len(uses) + 5, **(options or {})}
        self.last = self.run(f"return await agent('use the tools', {json.dumps(options)})", *flags)
        assert self.last.code == 0, self.last.stderr
        return told
