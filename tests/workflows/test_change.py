"""Which change verify.js and review.js look at, and verify.js as a gate."""

import pytest

from tests.doubles.messages_api import result, tool


def commit(flow, name, text, message="More"):
    flow.write(name, text)
    flow.git("add", "-A")
    flow.git("commit", "-q", "-m", message)


@pytest.fixture
def branch(flow):
    """A branch with two commits, while main has moved on."""
    flow.repo({"old.txt": "ON-BASE\n"})
    flow.git("branch", "work")
    commit(flow, "later.txt", "LATER-ON-MAIN\n")
    flow.git("switch", "-q", "work")
    commit(flow, "first.txt", "FIRST-CHANGE\n", "AUTHORS-WORD")
    commit(flow, "second.txt", "SECOND-CHANGE\n")
    flow.api.reply = lambda request: result({"claims": []})
    return flow


def changes_shown(flow):
    marks = ("ON-BASE", "LATER-ON-MAIN", "FIRST-CHANGE", "SECOND-CHANGE")
    return [mark for mark in marks if mark in flow.api.requests[0].prompt]


def test_a_clean_tree_means_the_last_commit(branch):
    assert branch.cli("verify.js").code == 6
    assert changes_shown(branch) == ["SECOND-CHANGE"]


@pytest.mark.parametrize(("outcome", "code"), [("confirmed", 0), ("rejected", 5)])
def test_the_gate_judges_the_change_since_the_branch_left_its_base(branch, outcome, code):
    def reply(request):
        if "THE-CLAIM" not in request.prompt:
            return result({"claims": [{"claim": "THE-CLAIM"}]})
        if request.turn == 0:
            return tool("Read", file_path="first.txt")
        cited = [{"path": "first.txt", "quote": "FIRST-CHANGE"}]
        return result({"outcome": outcome, "reason": "Seen.", "evidence": cited})

    branch.api.reply = reply
    assert branch.cli("flowrun:verify", "--no-project", "--read-only", "-a", "base=main").code == code
    assert changes_shown(branch) == ["FIRST-CHANGE", "SECOND-CHANGE"]
    drawer, *skeptics = branch.api.requests
    assert "AUTHORS-WORD" in drawer.prompt
    assert not any("AUTHORS-WORD" in request.prompt for request in skeptics)


def test_an_empty_change_is_unverified(branch):
    assert branch.cli("review.js", "-a", "base=work").code == 6
    assert branch.api.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-a", "base=origin/main"], "git fetch origin main:refs/remotes/origin/main"),
        ([], "git fetch --unshallow"),
    ],
)
def test_a_shallow_clone_is_an_error_that_says_how_to_fetch(branch, flags, advice):
    clone = branch.workspace.parent / "clone"
    branch.git("clone", "-q", "--depth=1", branch.workspace.as_uri(), str(clone))
    out = branch.cli("verify.js", "-C", clone, *flags)
    assert out.code == 1
    assert advice in " ".join(out.stderr.split())
    assert branch.api.requests == []


@pytest.mark.parametrize("workflow", ["verify.js", "review.js"])
def test_an_empty_base_does_not_narrow_the_gate(flow, workflow):
    out = flow.cli(workflow, "-a", "base=")
    assert (out.code, "base" in out.stderr) == (2, True)


@pytest.mark.slow(but=["--output"])
@pytest.mark.parametrize("base", ["--output=made", "main; touch made"])
def test_a_base_is_neither_an_option_nor_a_command(branch, base):
    out = branch.cli("verify.js", "-a", f"base={base}")
    assert out.code == 1
    assert f'base "{base}" is not' in out.stderr


def test_outside_git_the_error_says_what_to_give_instead(flow):
    out = flow.cli("verify.js")
    assert out.code == 1
    assert "Give the claims as text or in a file" in " ".join(out.stderr.split())


@pytest.mark.slow
def test_before_the_first_commit_every_file_is_the_change(flow):
    flow.git("init", "-q")
    flow.write("first.txt", "text\n")
    flow.api.reply = lambda request: result({"claims": []})
    assert flow.cli("verify.js").code == 6
    assert "first.txt" in flow.api.requests[0].prompt
