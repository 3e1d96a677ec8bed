"""Claude Code beside flowrun: the CPU seconds of agents that use tools, and the wall time of one agent."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.peer import project
from tests.harness import ROOT

PEER = "claude-agent-sdk==0.2.205"
PROGRAMS = ("claude-code", "bubblewrap", "sandlock")
SIZES = (2000, 20_000)
TARGETS = {(20_000, "bubblewrap"): 0.8, (20_000, "sandlock"): 2}
_AT_ONCE = "16"
_ROUNDS = 3


def print_table(programs, sizes):
    """A single cell is run once. Otherwise the programs take turns, and each one's least is taken."""
    rounds = _ROUNDS if len(programs) * len(sizes) > 1 else 1
    print(f"| Files | {' | '.join(programs)} |\n|{'---|' * (len(programs) + 1)}")
    with tempfile.TemporaryDirectory() as temporary:
        for files in sizes:
            workspace = Path(temporary).resolve() / str(files) / "workspace"
            project.make(workspace, files, {"PATH": os.environ["PATH"]})
            taken = [[measure(one, workspace, files)["cpu"] for one in programs] for _ in range(rounds)]
            least = dict(zip(programs, map(min, zip(*taken, strict=True)), strict=True))
            print(f"| {files:,} | {' | '.join(_cell(one, files, least) for one in programs)} |", flush=True)


def one_agent(rig):
    """A measure. The programs take turns, after a round that fills the caches."""
    workspace = rig.folder / "0" / "workspace"
    project.make(workspace, 0, {"PATH": os.environ["PATH"]})
    taken = [[measure(one, workspace, 0) for one in ("flowrun", "claude-code")] for _ in range(12)][1:]
    (ours, our_cpu), (theirs, their_cpu) = (
        [statistics.median(one[key] for one in side) for key in ("wall", "cpu")]
        for side in zip(*taken, strict=True)
    )
    yield (
        "One agent, from start to exit",
        "at most 5 × Claude Code",
        f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.1f} × ({our_cpu / their_cpu:.1f} × in CPU)",
        ours <= 5 * theirs,
    )


def _cell(program, files, least):
    cell = f"{least[program]:.1f} s"
    if program == "claude-code" or "claude-code" not in least:
        return cell
    ratio, target = least[program] / least["claude-code"], TARGETS.get((files, program))
    verdict = f" (target {target} ×: {'met' if ratio <= target else '**missed**'})" if target else ""
    return f"{cell}, {ratio:.2f} ×{verdict}"


def measure(program, workspace, files):
    with tempfile.TemporaryDirectory(dir=workspace.parent) as home:
        # All that either program gets, but for the double's address.
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home, "ANTHROPIC_API_KEY": "dummy-key"}
        if program == "claude-code":
            environment["CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS"] = _AT_ONCE
            peer = _install_peer(workspace.parents[1] / "peer")
            command = [peer, "-p", "Run the workflow.", "--allowedTools", "Workflow,Bash,Read,Grep"]
        else:
            environment |= {"FLOWRUN_SANDBOX": program} if program in PROGRAMS else {}
            command = [sys.executable, "-m", "flowrun", "bench.js", "--concurrency", _AT_ONCE]
        offline = ["unshare", "--map-root-user", "--net"]
        cell = [sys.executable, "-m", "tests.benchmarks.peer.cell", workspace, str(files)]
        return json.loads(subprocess.check_output([*offline, *cell, *command], cwd=ROOT, env=environment))


@functools.cache
def _install_peer(folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:"]
    subprocess.run([*pip, "--target", folder, PEER], check=True, stdout=sys.stderr)
    return folder / "claude_agent_sdk/_bundled/claude"
