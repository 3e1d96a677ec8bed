"""Files change at random from run to run, and each run with --reuse must give what a fresh one gives."""

import hashlib
import json
import os
import random
import re
import shutil
import time
from collections import Counter

import pytest

import flowrun
from tests.doubles.messages_api import text, tool

pytestmark = pytest.mark.usefixtures("any_back_end")

SEEDS = range(int(os.environ.get("REUSE_SEEDS", "3")))
SOURCES = [f"{folder}/{name}.py" for folder in ("src", "lib") for name in "ab"]
OTHERS = ["src/new.py", "lib/new.py", "build/out.txt", "notes.log"]
SKILL = ".claude/skills/style/SKILL.md"
WORDS = ["alpha", "gamma", "delta", "omega"]
EVERYTHING = (
    "cat src/*.py lib/*.py build/* *.log; ls -A . build; stat -c '%a %n' src/* lib/* build/* *.log; "
    "git status --short; git for-each-ref; git stash list; git branch --show-current"
)
USES = {
    **{
        f"read {path}": ("Read", {"file_path": f"ROOT/{path}"})
        for path in [*SOURCES, *OTHERS[::2], "link.py"]
    },
    "list": ("Glob", {"pattern": "**/*.{py,log,txt}"}),
    "search": ("Grep", {"pattern": "alpha", "output_mode": "content"}),
    "skill": ("Skill", {"skill": "style"}),
    "run": ("Bash", {"command": "cat src/*.py build/*"}),
    # As a test runner does, it never prints the same twice.
    "time": ("Bash", {"command": f"{EVERYTHING}; echo took $RANDOM$RANDOM"}),
}
SCRIPT = """
const schema = { type: 'object', required: ['saw'], properties: { saw: { type: 'string' },
  evidence: { type: 'array', items: { type: 'object', properties: { ref: { type: 'string' } } } } } }
const first = await parallel(args.map(task => () => agent(task, { readOnly: true })))
const cited = await agent('cite', { readOnly: true, evidence: true, schema })
return { first, cited, last: await agent(`sum up ${first[0].slice(0, 12)}`, { tools: [] }) }
"""


def model(request):
    """Its answer is a digest of all that it was told. What a file says decides which it reads next."""
    root = re.search(r"Working folder: (.*)", request.system)[1]
    results = [one for message in request.messages[2::2] for one in message["content"]]
    told = json.dumps([request.system, request.body.get("tools"), [one.get("content") for one in results]])
    saw = hashlib.sha1(re.sub(r"took \d+", "", told.replace(root, "ROOT")).encode()).hexdigest()
    if request.prompt == "cite":
        if not request.turn:
            return tool("Read", file_path="lib/a.py", limit=1)
        evidence = [{"path": "lib/a.py", "quote": "# the first line"}, {"path": "lib/b.py", "ref": "t1"}]
        return tool("StructuredOutput", saw=saw, evidence=evidence)
    if request.prompt in USES and request.turn == 0:
        name, arguments = USES[request.prompt]
        return tool(name, **{key: value.replace("ROOT", root) for key, value in arguments.items()})
    if request.turn == 1 and (named := re.search(r"see (\S+\.py)", request.tool_results[0].text)):
        return tool("Read", file_path=named[1])
    return text(f"{saw} in {root}")


class Changes:
    """Each public method is one kind of change."""

    def __init__(self, flow, chance):
        self._flow, self._chance = flow, chance

    def _content(self):
        pick = self._chance.choice
        return f"# the first line\n{pick(WORDS)} {self._chance.randrange(100, 999)}\nsee {pick(SOURCES)}\n"

    def _file(self, names=SOURCES):
        paths = [self._flow.workspace / name for name in names]
        return self._chance.choice([one for one in paths if one.is_file() and not one.is_symlink()] or [None])

    def _write(self, name, content):
        (self._flow.workspace / name).unlink(missing_ok=True)
        self._flow.write(name, content)

    def _disguise(self, path):
        if path:
            status = path.stat()
            path.write_text(self._content())
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            assert (path.stat().st_size, path.stat().st_mtime_ns) == (status.st_size, status.st_mtime_ns)

    def nothing(self):
        pass

    def edit(self):
        self._write(self._chance.choice(SOURCES), self._content())

    def edit_of_the_same_size_and_time(self):
        self._disguise(self._file())

    def ignored_edit_of_the_same_size_and_time(self):
        self._disguise(self._file(OTHERS[2:]))

    def addition(self):
        self._write(self._chance.choice(OTHERS), self._content())

    def deletion(self):
        if path := self._file():
            path.unlink()

    def ignored_deletion(self):
        if path := self._file(["notes.log"]) or self._file(["build/out.txt"]):
            path.unlink()

    def rename(self):
        if path := self._file():
            path.rename(self._flow.workspace / self._chance.choice([*SOURCES, *OTHERS]))

    def mode(self):
        if path := self._file([*SOURCES, *OTHERS]):
            path.chmod(self._chance.choice([0o755, 0o600]))

    def symlink(self):
        link = self._flow.workspace / "link.py"
        link.unlink(missing_ok=True)
        link.symlink_to(self._chance.choice([*SOURCES, *OTHERS, "nowhere"]))

    def instructions(self):
        self._write("CLAUDE.md", self._content())

    def rule_or_skill(self):
        name = self._chance.choice([".claude/rules/lib.md", SKILL])
        self._write(name, "---\npaths: lib/**\n---\n" * (name != SKILL) + self._content())

    def nested_instructions(self):
        self._write(self._chance.choice(["src/CLAUDE.md", "lib/CLAUDE.md"]), self._content())

    def users_rule(self):
        (rules := self._flow.home / ".claude/rules").mkdir(parents=True, exist_ok=True)
        (rules / "python.md").write_text(f"---\npaths: '**/*.py'\n---\n{self._content()}")

    def ignore_rule(self):
        rule = self._chance.choice(["new.py", "!notes.log", "lib/", "*.txt"])
        self._write(self._chance.choice([".gitignore", ".git/info/exclude"]), f"build/\n*.log\n{rule}\n")

    def deny_rule(self):
        denied = {"permissions": {"deny": [f"Read({self._chance.choice([*SOURCES, 'build/**'])})"]}}
        (self._flow.home / ".claude").mkdir(exist_ok=True)
        (self._flow.home / ".claude/settings.json").write_text(json.dumps(denied))

    def staging(self):
        self._flow.git("add", "-A")

    def commit(self):
        self._flow.git("commit", "-qam", "More", "--allow-empty")

    def branch_or_tag(self):
        how = self._chance.choice([("tag",), ("branch",), ("switch", "-qc")])
        self._flow.git(*how, f"name{self._chance.randrange(10**6)}")

    def stash(self):
        self._write("src/a.py", self._content())
        self._flow.git("stash", "-q")

    def another_folder(self):
        flow = self._flow
        flow.workspace = shutil.copytree(flow.workspace, f"{flow.workspace}-2", symlinks=True)
        flow.workspace = flow.home.parent / flow.workspace


KINDS = [name for name in vars(Changes) if not name.startswith("_") and name != "nothing"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_reuse_never_differs_from_a_fresh_run(flow, seed):
    chance = random.Random(seed)
    changes = Changes(flow, chance)
    files = {name: changes._content() for name in [*SOURCES, *OTHERS[2:], SKILL]}
    flow.repo({**files, ".gitignore": "build/\n*.log\n"})
    flow.api.reply, script = model, flow.script(SCRIPT)

    def run(**options):
        # So that file times can tell the last change from one made during the run.
        time.sleep(0.03)
        outcome = flowrun.run_workflow(script, list(USES), workspace=flow.workspace, **options)
        assert outcome.status == "completed", (outcome.error, outcome.failures)
        return outcome

    # Every three seeds have all the kinds between them.
    kinds = random.Random(seed // 3).sample(KINDS, len(KINDS))[seed % 3 :: 3]
    earlier, reused = run(), Counter()
    for kind in [*kinds, "nothing"]:
        getattr(changes, kind)()
        before = len(flow.api.requests)
        later = run(reuse=earlier.id)
        paid = {request.prompt for request in flow.api.requests[before:]}
        assert later.result == run().result, kind
        assert later.reused == len(USES) + 2 - len(paid)
        reused.update(task.split()[0] for task in USES.keys() - paid)
        assert flow.cli("rm", earlier.id).code == 0
        earlier = later
    assert paid == set()
    assert reused["read"] > 2 * len(kinds), reused
