"""Claude Code beside flowrun: two measures for the main table, and the table of agents that use tools."""

import atexit
import functools
import json
import shutil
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
_HEADINGS = {"claude-code": "Claude Code, unconfined"}
_AT_ONCE = "16"
_ROUNDS = 2


def print_table(programs, sizes):
    """A single cell is run once. Otherwise the programs take turns, and each one's least is taken."""
    rounds = _ROUNDS if len(programs) * len(sizes) > 1 else 1
    headings = " | ".join(_HEADINGS.get(one, one) for one in programs)
    print(f"| Files | {headings} |\n|{'---|' * (len(programs) + 1)}")
    for files in sizes:
        with tempfile.TemporaryDirectory() as folder:
            taken = _by_turns(programs, Path(folder).resolve(), files, project.AGENTS, rounds)
        least = {one: min(run["cpu"] for run in runs) for one, runs in taken.items()}
        print(f"| {files:,} | {' | '.join(_cell(one, files, least) for one in programs)} |", flush=True)


def cpu(rig, agents=1000, rounds=_ROUNDS):
    taken = _by_turns(("flowrun", "claude-code"), rig.folder, 0, agents, rounds)
    ours, theirs = (min(run["cpu"] for run in runs) for runs in taken.values())
    yield (
        f"CPU time of {agents:,} agents that call no tool",
        "at most 0.25 × Claude Code",
        f"{ours:.1f} s against {theirs:.1f} s: {ours / theirs:.2f} ×",
        ours <= theirs / 4,
    )


def one_agent(rig):
    taken = _by_turns(("flowrun", "claude-code"), rig.folder, 0, 1, 8)
    # The first round fills the caches.
    ours, theirs = (statistics.median(run["wall"] for run in runs[1:]) for runs in taken.values())
    yield (
        "One agent, from start to exit",
        "at most 5 × Claude Code",
        f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.1f} ×",
        ours <= 5 * theirs,
    )


def _by_turns(programs, folder, files, agents, rounds):
    workspace = folder / "workspace"
    project.make(workspace, files, agents)
    taken = [[_measure(one, workspace, files, agents) for one in programs] for _ in range(rounds)]
    return dict(zip(programs, zip(*taken, strict=True), strict=True))


def _cell(program, files, least):
    cell = f"{least[program]:.1f} s"
    if program == "claude-code" or "claude-code" not in least:
        return cell
    ratio, target = least[program] / least["claude-code"], TARGETS.get((files, program))
    verdict = f" (target {target} ×: {'met' if ratio <= target else '**missed**'})" if target else ""
    return f"{cell}, {ratio:.2f} ×{verdict}"


def _measure(program, workspace, files, agents):
    with tempfile.TemporaryDirectory(dir=workspace.parent) as home:
        # All that either program gets, but for the double's address.
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home, "ANTHROPIC_API_KEY": "dummy-key"}
        if program == "claude-code":
            environment["CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS"] = _AT_ONCE
            peer = _install_peer()
            command = [peer, "-p", "Run the workflow.", "--allowedTools", "Workflow,Bash,Read,Grep"]
        else:
            environment |= {"FLOWRUN_SANDBOX": program} if program in PROGRAMS else {}
            command = [sys.executable, "-m", "flowrun", "bench.js", "--concurrency", _AT_ONCE]
        offline = ["unshare", "--map-root-user", "--net"]
        cell = [sys.executable, "-m", "tests.benchmarks.peer.cell", workspace, str(files), str(agents)]
        return json.loads(subprocess.check_output([*offline, *cell, *command], cwd=ROOT, env=environment))


@functools.cache
def _install_peer():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:"]
    subprocess.run([*pip, "--target", folder, PEER], check=True, stdout=sys.stderr)
    return folder / "claude_agent_sdk/_bundled/claude"
