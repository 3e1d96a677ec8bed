"""A user works at random beside two runs with writers, which are killed at random.

Every line that the user saves is unique, and no agent is told to remove one. RACE_ROUNDS sets how many rounds
each back end gets.
"""

import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import wait_for

NOTES = [f"notes/{number}.txt" for number in range(4)]
MANY = [f"many/{number}.txt" for number in range(40)]
COMMANDS = [
    "for f in many*/*.txt notes/*.txt; do echo agent >> $f; done",
    "sed -i '$a agent' many*/*.txt; git add -A; git commit -qm agent",
    "echo agent >> notes/1.txt; git add -A; git commit -qm agent",
    "mv $(ls notes/*.txt | tail -1) notes/moved-$RANDOM$RANDOM.txt",
    "cp -r many copy-$$ && rm -r many && mv copy-$$ many && echo agent >> many/0.txt",
    "git stash -q",
]
SCRIPT = """
    const edits = (name) => agent(`${args.run} ${name}`)
    const apart = async () => {
      const worktree = await flow.worktree()
      await agent(`${args.run} apart`, { worktree })
      await flow.apply(worktree)
    }
    await parallel([() => edits('one'), () => edits('two'), ...(args.apart ? [apart] : [])])
"""


def reply(request):
    chance = random.Random(f"{request.prompt} {request.turn // 2}")
    if request.prompt.endswith("apart"):
        return text("done") if request.turn else tool("Bash", command="sed -i '1i apart' many*/*.txt")
    if request.turn == 4:
        return text("done")
    note, kind = chance.choice(NOTES), chance.choice(["shell", "shell", "edit", "rewrite"])
    if kind == "shell":
        return tool("Bash", command=chance.sample(COMMANDS, 2)[request.turn % 2])
    if kind == "edit":
        return tool("Edit", file_path=note, old_string="title", new_string="title!")
    if request.turn % 2 == 0:
        return tool("Read", file_path=note)
    read = request.tool_results[0]
    lines = re.findall(r"(?m)^ *\d+\t(.*)$", read.text)
    return (
        text("done")
        if read.is_error
        else tool("Write", file_path=note, content="\n".join([*lines, "agent\n"]))
    )


class User(threading.Thread):
    def __init__(self, workspace, seed):
        super().__init__(daemon=True)
        self.workspace, self.trash = workspace, workspace.parent / "trash"
        self.trash.mkdir()
        self.lines, self.commits, self.done = set(), [], threading.Event()
        self._chance, self._numbers = random.Random(seed), itertools.count()

    def run(self):
        deeds = [self.append, self.save, self.add, self.delete, self.rename, self.commit]
        pause = self._chance.choice([0.003, 0.03, 0.2])
        while not self.done.wait(self._chance.uniform(0, pause)):
            folder = self.workspace / self._chance.choice(["notes", "many"])
            with contextlib.suppress(FileNotFoundError, IndexError):
                file = self._chance.choice(sorted(folder.glob("*.txt")))
                self._chance.choices(deeds, [8, 8, 2, 1, 1, 3])[0](file, f"user-{next(self._numbers)}")

    def append(self, file, line):
        with file.open("a") as stream:
            stream.write(f"{line}\n")
        self.lines.add(line)

    def save(self, file, line):
        """As an editor does."""
        (draft := self.trash.parent / "draft").write_text(f"{file.read_text()}{line}\n")
        draft.replace(file)
        self.lines.add(line)

    def add(self, file, line):
        self.append(file.with_name(f"{line}.txt"), line)

    def delete(self, file, line):
        file.rename(self.trash / line)

    def rename(self, file, line):
        file.rename(file.with_name(f"{line}.txt"))

    def commit(self, _, line):
        steps = (["git", "add", "-A"], ["git", "commit", "-qm", line])
        if not any(
            subprocess.run(step, cwd=self.workspace, capture_output=True).returncode for step in steps
        ):
            self.commits.append(line)


def kill_at_random(process, state, chance):
    """Half of the kills wait for a moment at which files are being replaced."""
    wait_for(lambda: any(state.glob("work/*")) or process.code is not None)
    deadline, aims = time.monotonic() + chance.uniform(0, 1.5), chance.random() < 0.5
    while process.code is None:
        if any(state.glob("work/*/journals/*/begun.json")) if aims else time.monotonic() > deadline:
            time.sleep(chance.uniform(0, 0.004))
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
            return
        time.sleep(0.003)


def lines_under(*paths):
    files = (one for path in paths for one in (path, *path.rglob("*")) if one.is_file())
    return {line for file in files if ".git" not in file.parts for line in file.read_text("latin-1").split()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("RACE_ROUNDS", 3))))
def test_all_of_the_user_s_work_is_in_place_or_kept_and_named(
    flow, back_end, seed, monkeypatch, record_property
):
    flow.repo(dict.fromkeys(NOTES + MANY, "title\n"))
    # The user's git may tidy up, but not go on with that while the files are counted.
    flow.git("config", "gc.autoDetach", "false")
    flow.api.reply, script = reply, flow.script(SCRIPT)
    chance, user, summaries = random.Random(seed), User(flow.workspace, seed), []

    with contextlib.ExitStack() as stack:
        # On another disk, displaced files have to wait among the user's own.
        disks = [flow.state.parent, "/dev/shm" if seed % 3 == 2 else flow.state.parent]
        states = [Path(stack.enter_context(tempfile.TemporaryDirectory(dir=disk))) for disk in disks]

        def start(state, *args):
            monkeypatch.setenv("FLOWRUN_HOME", str(state))
            return stack.enter_context(flow.fork(*args))

        user.start()
        stack.callback(user.done.set)
        args = [json.dumps({"run": f"{seed}{name}", "apart": name == "a"}) for name in "ab"]
        runs = [
            start(one, "run", script, "--args", given, "--allow", "commit")
            for one, given in zip(states, args, strict=True)
        ]
        killers = [
            threading.Thread(target=kill_at_random, args=(run, state, random.Random(chance.random())))
            for run, state in zip(runs, states, strict=True)
            if chance.random() < 0.7
        ]
        for killer in killers:
            killer.start()
        for killer in killers:
            killer.join()
        ends = [run.finish() for run in runs]
        record_property("killed", sum(end[0] == -signal.SIGKILL for end in ends))
        record_property("cut_short", sum(any(one.glob("work/*/journals/*/begun.json")) for one in states))
        again = {
            one: start(one, "resume", "last", "--stale", "keep")
            for one, end in zip(states, ends, strict=True)
            if end[0] < 0
        }
        for state, end in zip(states, ends, strict=True):
            code, _, summary = again[state].finish() if state in again else end
            # A worktree cannot be made of files that keep vanishing.
            assert code in (0, 3), summary
            assert "a fault in flowrun" not in summary
            summaries.append(summary)
        user.done.set()
        user.join()

        named = [Path(one) for one in re.findall(r"is kept at (\S+)", "".join(summaries))]
        found = lines_under(flow.workspace, user.trash, *named)
        left = [one for state in states for one in state.glob("work/*/journals/*")]

    for stash in flow.git("stash", "list", "--format=%H").split():
        found |= set(flow.git("grep", "-h", "", stash).split())
    for name, number in {"saves": len(user.lines), "commits": len(user.commits), "kept": len(named)}.items():
        record_property(name, number)
    assert user.lines and user.lines - found == set()
    assert set(user.commits) - set(flow.git("log", "--format=%s", "main").split()) == set()
    assert [*left, *flow.workspace.rglob("*.lock"), *flow.workspace.rglob(".flowrun*")] == []
    flow.git("fsck", "--strict")
