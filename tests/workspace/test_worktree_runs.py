"""Worktrees as a script and its agents use them."""

import json
import os
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import wait_for
from tests.workspace.trees import LINES, everything, git

CONTEST = """
const trees = await parallel(['a - b', 'a + b'].map((body) => async () => {
  const tree = await flow.worktree()
  await agent(`run: sed -i 's/return 0/return ${body}/' calc.py && mkdir made && ${args}`, { worktree: tree })
  const said = await agent('run: python3 -B check.py && touch verified', { worktree: tree, readOnly: true })
  return { tree, passed: said.includes('PASSED') }
}))
const winner = trees.find((one) => one.passed).tree
const diff = await winner.diff()
const outcome = await winner.apply()
await agent('after the apply')
for (const { tree } of trees) await tree.discard()
return { passed: trees.map((one) => one.passed), diff, applied: outcome.applied }
"""
CALC = "def add(a, b):\n    return 0\n" + LINES.replace("line", "# line")
CHECK = "import calc\nfrom vendor import expected\nassert calc.add(2, 3) == expected.SUM\nprint('PASSED')"


def obey(request):
    """Runs the command in the prompt, and answers with its output."""
    if request.turn:
        return text(request.tool_results[0].text or "nothing")
    command = request.prompt.partition("run: ")[2]
    return tool("Bash", command=command) if command else text("ok")


@pytest.fixture
def project(flow):
    flow.repo({"calc.py": CALC, "notes.txt": "old\n", ".gitignore": "vendor/\n.env\n"})
    flow.write("notes.txt", "staged\n")
    flow.git("add", "notes.txt")
    flow.write("calc.py", CALC.replace("line 20", "the user's"))
    for name, content in {"check.py": CHECK, "vendor/expected.py": "SUM = 5", ".env": "SECRET"}.items():
        flow.write(name, content)
    flow.api.reply = obey
    return flow.workspace


def assert_only_the_winner_landed(flow, result, git_state, made):
    assert (result["passed"], result["applied"]) == ([False, True], True)
    assert "+    return a + b" in result["diff"] and "the user's" not in result["diff"]
    merged = CALC.replace("line 20", "the user's").replace("return 0", "return a + b")
    assert (flow.workspace / "calc.py").read_text() == merged
    assert len(os.listdir(flow.workspace / "made")) == made
    assert everything(flow.workspace / ".git") == git_state
    status = flow.git("--no-optional-locks", "status", "--porcelain").splitlines()
    assert status == [" M calc.py", "M  notes.txt", "?? check.py", "?? made/"]


def test_two_agents_build_apart_a_verifier_tests_each_and_one_is_applied(flow, project):
    git_state = everything(project / ".git")
    out = flow.run(CONTEST, "touch made/1", "--allow", "write")
    assert out.code == 0, out.stderr
    assert_only_the_winner_landed(flow, out.result, git_state, made=1)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["during", "after"])
def test_a_run_that_is_killed_around_the_apply_ends_as_an_undisturbed_one(flow, project, moment):
    git_state, made = everything(project / ".git"), 300 if moment == "during" else 1

    def hold_the_last_agent(request):
        return text("ok", delay=200) if "after the apply" in request.prompt else obey(request)

    flow.api.reply = hold_the_last_agent
    with flow.fork(
        "run", flow.script(CONTEST), f"(cd made; touch $(seq {made}))", "--allow", "write"
    ) as process:
        if moment == "during":
            wait_for(lambda: (project / "made").exists() or process.code is not None)
        else:
            wait_for(lambda: any("after the apply" in request.prompt for request in flow.api.requests))
    flow.api.reply, before = obey, len(flow.api.requests)
    out = flow.cli("resume", "last")
    assert out.code == 0, out.stderr
    assert len(flow.api.requests) == before + 1
    assert_only_the_winner_landed(flow, out.result, git_state, made)


def test_a_conflict_changes_nothing_and_says_so(flow, project):
    script = """
        const tree = await flow.worktree()
        const change = "sed -i 's/return 0/return 1/' calc.py; touch new.txt"
        await flow.exec(change, { worktree: tree, grants: ['write'] })
        await agent('the user edits')
        return await tree.apply()
    """
    seen = {}

    def edit_meanwhile(request):
        flow.write("calc.py", CALC.replace("return 0", "return 2"))
        seen.update(everything(project))
        return text("ok")

    flow.api.reply = edit_meanwhile
    out = flow.run(script, "--allow", "write")
    assert out.result == {"applied": False, "files": [], "conflicts": ["calc.py"]}
    assert everything(project) == seen
    assert "nothing changed" in out.stderr and "calc.py" in out.stderr


def test_an_isolated_agent_starts_from_head_and_its_worktree_is_kept_only_if_touched(flow, project):
    script = """
        const look = await agent('run: cat notes.txt vendor/expected.py .env; ls', { isolation: 'worktree' })
        const commit = 'run: echo built > new.txt && git add -A && git commit -qm Build && pwd'
        const path = (await agent(commit, { isolation: 'worktree' })).match(/^\\/.*/m)[0]
        return { look, path, later: await agent(`run: cat ${path}/new.txt`) }
    """
    before = everything(project, but=".git")
    out = flow.run(script, "--allow", "commit")
    look, path = out.result["look"], out.result["path"]
    assert "old\nSUM = 5" in look and "check.py" not in look and "SECRET" not in look
    assert "built" in out.result["later"] and everything(project, but=".git") == before
    branch = git(Path(path), "branch", "--show-current").strip()
    assert flow.git("branch", "--format=%(refname:short)").split() == [branch, "main"]
    assert flow.git("diff", "--name-only", "main", branch) == "new.txt\n"
    for report in (out.stderr, json.dumps(flow.show())):
        assert branch in report and path in report

    assert flow.cli("rm", "last").code == 2 and Path(path).exists()
    assert flow.cli("rm", "last", "--force").code == 0
    assert flow.git("branch") == "* main\n" and len(flow.git("worktree", "list").splitlines()) == 1


def test_the_workspace_cannot_be_changed_through_a_worktrees_links(flow, project):
    for number in range(1001):
        flow.write(f"vendor/large/{number}.py", "")
    before = everything(project, but=".git")
    uses = [
        ("Read", {"file_path": "vendor/expected.py"}),
        ("Write", {"file_path": "vendor/large/1.py", "content": "changed"}),
        ("Bash", {"command": f"echo changed | tee vendor/expected.py vendor/large/2.py {project}/calc.py"}),
        ("Bash", {"command": "rm -rf vendor/large/*"}),
    ]
    read, written, *_ = flow.use_tools(uses, "--allow", "write", options={"isolation": "worktree"})
    assert "SUM = 5" in read.text and written.is_error
    assert everything(project, but=".git") == before


def test_outside_git_an_isolated_agent_is_rejected_and_never_shares_the_tree(flow):
    out = flow.run("return await agent('work', { isolation: 'worktree' }).catch((error) => error.message)")
    assert "not in a git repository" in out.result and flow.api.requests == []


def kept_worktrees(flow, keys):
    """Each has one new file, `new`."""
    source = """
        const paths = []
        for (const key of args) {
          const worktree = await flow.worktree({ key })
          await flow.exec('echo 1 > new', { worktree, grants: ['write'] })
          paths.push(worktree.path)
        }
        return paths"""
    return list(map(Path, flow.run(source, "--allow", "write", "--args", json.dumps(keys)).result))


@pytest.mark.parametrize("how", ["git", "mv"])
def test_a_worktree_that_the_user_has_moved_away_outlasts_rm(flow, any_back_end, how):
    flow.repo({"a.txt": "a\n"})
    (moved, other), mine = kept_worktrees(flow, ["a", "b"]), flow.home / "feature"
    flow.git("worktree", "move", str(moved), str(mine)) if how == "git" else moved.rename(mine)
    flow.git("-C", str(mine), "add", "-A")
    flow.git("-C", str(mine), "commit", "-qm", "Mine")

    refused = flow.cli("rm", "last")
    assert (refused.code, str(other) in refused.stderr, str(moved) in refused.stderr) == (2, True, False)
    assert flow.cli("rm", "last", "--force").code == 0

    assert flow.git("-C", str(mine), "log", "--format=%s") == "Mine\nStart\n"
    assert not other.exists() and len(flow.git("branch", "--list", "flowrun-*").splitlines()) == 1


@pytest.mark.parametrize("deed", ["nothing", "edit around the workspace", "lock"])
def test_rm_keeps_a_worktree_that_the_user_has_taken_up(flow, any_back_end, monkeypatch, deed):
    flow.repo({"a.txt": "a\n", "app/b.txt": "b\n"})
    monkeypatch.chdir(flow.workspace / "app")
    [path] = kept_worktrees(flow, ["a"])
    (path / "new").unlink()
    (path / "b.txt").touch()
    if deed == "lock":
        flow.git("worktree", "lock", str(path.parent))
    elif deed != "nothing":
        (path.parent / "a.txt").write_text("the user's\n")

    assert flow.cli("rm", "--older-than", "0d").code == 0

    assert path.exists() == (deed != "nothing")
