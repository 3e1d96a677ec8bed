"""The guide stays short, and a reader who follows its pages sees what they say."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.test_manual import DOCS, blocks, commands, skeptic
from tests.doubles.messages_api import result, text, tool

GUIDE = DOCS / "guide"
ADD = "def add(a, b): return a + b\n"
TEST = (
    "import unittest, app\nclass T(unittest.TestCase):\n    def test_zero(self): assert app.add(1, 0) == 1\n"
)


def test_the_guide_has_at_most_6000_words():
    assert 0 < sum(len(page.read_text().split()) for page in GUIDE.rglob("*.md")) <= 6000


@pytest.mark.parametrize("page", sorted(GUIDE.rglob("*.md")), ids=lambda page: page.name)
def test_a_page_of_the_guide_leads_with_an_example(page):
    assert "\n```" in page.read_text().partition("\n## ")[0]


def edit(script, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert old in script.read_text()
    script.write_text(script.read_text().replace(old, new))


def type_in(flow, console):
    """Runs the commands and looks for the lines shown. Gives each one's exit code and the prompts sent."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", console, re.MULTILINE):
        if not command.startswith("flowrun "):
            subprocess.run(command, shell=True, check=True)
            continue
        before = len(flow.api.requests)
        out = flow.cli(*shlex.split(command)[1:])
        assert set(shown.splitlines()) <= set((out.stdout + out.stderr).splitlines()), out
        yield out.code, sorted(request.prompt.splitlines()[0] for request in flow.api.requests[before:])


def test_iterating_pays_only_for_the_calls_that_the_page_names(flow):
    flow.repo({f"src/{name}.py": "pass\n" for name in ("cart", "tax", "users")})
    # Like a real model, it never gives the same answer twice.
    flow.api.reply = lambda request: text(f"Answer {len(flow.api.requests)}.")
    page, paid = (GUIDE / "iterating.md").read_text(), []

    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if kind == "js":
            flow.write("bugs.js", block)
        elif kind == "diff":
            edit(flow.workspace / "bugs.js", block)
        else:
            paid += type_in(flow, block)

    cart, tax, users = (f"List the bugs in src/{name}.py." for name in ("cart", "tax", "users"))
    summary = "Sum up these reviews."
    assert paid == [
        (0, [cart, tax, users, summary]),
        (0, []),  # show
        (0, ["Name the three worst bugs in these reviews, one line each."]),
        (0, []),  # the edit is undone
        (0, [tax, summary]),
        (4, []),  # a file has changed
        (0, [tax, summary]),
    ]


def test_reusing_changes_a_file_only_once_it_is_allowed(flow):
    published = flow.home / "reviews"
    (published / "workflows").mkdir(parents=True)
    (published / "workflows/tidy.js").write_text("return agent('Edit app.py to remove its dead code.')")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Publish"]):
        flow.git("-C", str(published), *words)
    flow.repo({"app.py": ADD + "unused = 1\n"})
    flow.api.reply = lambda request: (
        text("Done.") if request.turn else tool("Bash", command="sed -i.old /unused/d app.py")
    )
    shell = re.sub(r"https://\S+", published.as_uri(), "".join(blocks(GUIDE / "reusing.md", "sh")))

    allowed = False
    for words in commands(shell):
        out = flow.cli(*words)
        allowed |= "--allow" in words
        assert out.code == 0, (words, out.stderr)
        assert ((flow.workspace / "app.py").read_text() == ADD) == allowed, words

    assert allowed
    assert [name in flow.cli("list").stdout for name in ("my-tidy", "reviews:tidy")] == [True, False]


@pytest.fixture
def branch(flow):
    """A branch that mends `add`, with the page's claims."""
    [claims] = blocks(GUIDE / "gating.md", "markdown")
    flow.repo({"app.py": ADD.replace("+", "-"), "test_app.py": TEST, "claims.md": claims})
    flow.git("switch", "-qc", "mend")
    flow.write("app.py", ADD)
    flow.git("commit", "-qam", "Mend add")
    return flow


@pytest.mark.slow
def test_the_local_gates_pass_a_good_change(branch):
    confirm = skeptic("def add(a, b)", "app.py")
    branch.api.reply = lambda request: (
        result({"findings": []}) if "Your dimension" in request.prompt else confirm(request)
    )
    used_a_model = []
    for words in commands("".join(blocks(GUIDE / "gating.md", "sh"))):
        before = len(branch.api.requests)
        out = branch.cli(*words)
        assert out.code == 0, (words, out.stderr)
        used_a_model.append(len(branch.api.requests) > before)
        if words[0] == "flowrun:review":
            branch.write("first.json", out.stdout)
    # The review that is given an earlier result has nothing left to read.
    assert used_a_model == [True, True, True, False, False, False]


@pytest.mark.slow
def test_the_hook_stops_the_push_of_a_false_claim(branch, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    [hook] = [block for block in blocks(GUIDE / "gating.md", "sh") if block.startswith("#!")]
    branch.write(".git/hooks/pre-push", hook).chmod(0o755)
    remote = str(branch.home / "remote.git")
    branch.git("init", "-q", "--bare", remote)
    branch.git("push", remote, "mend")

    branch.git("switch", "-q", "main")
    push = subprocess.run(["git", "push", remote, "main"], capture_output=True, text=True)

    assert push.returncode and re.search(r"Verdict +failed.*1 rejected", push.stderr)
    assert branch.git("-C", remote, "branch").split() == ["mend"]
