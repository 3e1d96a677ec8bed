import asyncio
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from flowrun.core.errors import ToolError
from tests.workspace.trees import LINES, commit, everything, fill, git, new_repository, worktrees_in

run = asyncio.run
BINARY = bytes(range(256))


def trees_of(flow, workspace=None):
    return worktrees_in(workspace or flow.workspace, flow.state / "worktrees")


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def dirty(flow):
    """A repository with staged, unstaged, untracked and ignored files."""
    files = {
        "a.txt": LINES,
        "staged.txt": "old\n",
        "gone.txt": "",
        "doomed/only.txt": "x\n",
        "tool.sh": "true\n",
    }
    new_repository(flow.workspace, {**files, ".gitignore": "node_modules/\n.env*\n*.log\n"})
    fill(flow.workspace, {"staged.txt": "staged\n"})
    git(flow.workspace, "add", "staged.txt")
    edit(flow.workspace / "a.txt", "line 1\n", "the user's\n")
    fill(flow.workspace, {"untracked.txt": "mine\n", ".env": "SECRET", "app/node_modules/p/index.js": "p"})
    (flow.workspace / "gone.txt").unlink()
    return flow.workspace


def make_changes(folder):
    edit(folder / "a.txt", "line 20\n", "the agent's\n")
    shutil.rmtree(folder / "doomed")
    (folder / "staged.txt").unlink()
    fill(
        folder, {"new/deep/image.bin": BINARY, "doomed": "now a file\n", "staged.txt/inner": "now a folder\n"}
    )
    (folder / "tool.sh").chmod(0o755)
    (folder / "link").symlink_to("a.txt")


CHANGED = [
    *("a.txt", "doomed", "doomed/only.txt", "link", "new/deep/image.bin"),
    *("staged.txt", "staged.txt/inner", "tool.sh"),
]


def test_a_clean_worktree_has_head_and_a_dirty_one_has_the_workspace_as_it_is(flow, dirty):
    clean, copy = (run(trees_of(flow).open(name, dirty=name == "copy")) for name in ("clean", "copy"))
    assert git(clean.path, "status", "--porcelain") == ""
    assert (clean.path / "a.txt").read_text() == LINES
    assert git(copy.path, "status", "--porcelain") == git(dirty, "status", "--porcelain")
    assert git(copy.path, "diff") == git(dirty, "diff")
    for tree in (clean, copy):
        assert (tree.path / "app/node_modules/p/index.js").read_text() == "p"
        assert not (tree.path / ".env").exists()
        assert git(tree.path, "branch", "--show-current").strip() == tree.branch
        assert (run(tree.touched()), run(tree.diff())) == (False, "")


def test_the_diff_is_a_patch_of_the_agents_work_alone_committed_or_not(flow, dirty, tmp_path):
    tree = run(trees_of(flow).open("one", dirty=True))
    shutil.copytree(dirty, tmp_path / "patched")
    make_changes(tree.path)
    commit(tree.path, {})
    fill(tree.path, {"later.txt": "later\n", "test.log": "ignored"})
    diff = run(tree.diff())
    assert run(tree.changed_paths()) == sorted([*CHANGED, "later.txt"])
    assert "+the agent's" in diff and "the user's" not in diff and "untracked.txt" not in diff
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path / "patched", check=True)
    assert (tmp_path / "patched/new/deep/image.bin").read_bytes() == BINARY


def test_apply_merges_with_later_edits_leaves_the_index_alone_and_is_idempotent(flow, dirty):
    tree = run(trees_of(flow).open("one", dirty=True))
    make_changes(tree.path)
    edit(dirty / "a.txt", "line 10\n", "the user's later\n")
    (dirty / "a.txt").chmod(0o600)
    git_state = everything(dirty / ".git")
    assert run(tree.apply()) == {"applied": True, "files": CHANGED, "conflicts": []}
    lines = (dirty / "a.txt").read_text().splitlines()
    assert (lines[0], lines[9], lines[19]) == ("the user's", "the user's later", "the agent's")
    assert (dirty / "a.txt").stat().st_mode & 0o777 == 0o600
    assert (dirty / "new/deep/image.bin").read_bytes() == BINARY
    assert (dirty / "doomed").read_text() == "now a file\n" and (dirty / "staged.txt/inner").is_file()
    assert os.access(dirty / "tool.sh", os.X_OK) and os.readlink(dirty / "link") == "a.txt"
    assert (dirty / "untracked.txt").read_text() == "mine\n" and not (dirty / "gone.txt").exists()
    assert everything(dirty / ".git") == git_state

    edit(dirty / "a.txt", "the agent's", "reworded by the user")
    before = everything(dirty)
    assert run(trees_of(flow).get("one").apply()) == {"applied": True, "files": CHANGED, "conflicts": []}
    assert everything(dirty) == before
    fill(tree.path, {"second.txt": "2"})
    assert run(tree.apply())["applied"]
    assert everything(dirty).keys() - before.keys() == {"second.txt"}


def test_every_kind_of_conflict_is_named_and_nothing_changes(flow, dirty, tmp_path):
    tree = run(trees_of(flow).open("one", dirty=True))
    make_changes(tree.path)
    fill(tree.path, {"both.txt": "the agent's", "untracked.txt": "edited", "harmless.txt": "", "out/x": ""})
    edit(dirty / "a.txt", "line 20\n", "also the user's\n")
    fill(dirty, {"both.txt": "the user's", "staged.txt": "edited", "doomed/more.txt": "", "new": "a file"})
    (dirty / "untracked.txt").unlink()
    (tmp_path / "outside").mkdir()
    (dirty / "out").symlink_to(tmp_path / "outside")
    before = everything(dirty)
    conflicts = [
        "a.txt",
        "both.txt",
        "doomed",
        "new/deep/image.bin",
        "out/x",
        "staged.txt",
        "staged.txt/inner",
    ]
    assert run(tree.apply()) == {"applied": False, "files": [], "conflicts": [*conflicts, "untracked.txt"]}
    assert everything(dirty) == before and everything(tmp_path / "outside") == {}


@pytest.mark.slow
def test_apply_finishes_correctly_after_a_kill_at_any_step(flow, dirty, tmp_path):
    make_changes(run(trees_of(flow).open("one", dirty=True)).path)
    edit(dirty / "a.txt", "line 10\n", "the user's later\n")
    untouched, saved = everything(dirty, but=".git"), tmp_path / "saved"
    folders = {"workspace": dirty, "state": flow.state / "worktrees.state"}
    for name, folder in folders.items():
        shutil.copytree(folder, saved / name, symlinks=True)
    assert run(trees_of(flow).get("one").apply())["applied"]
    expected = everything(dirty, but=".git")

    def kill_at(step):
        for name, folder in folders.items():
            shutil.rmtree(folder)
            shutil.copytree(saved / name, folder, symlinks=True)
        program = Path(__file__).with_name("killed_apply.py")
        code = subprocess.run(
            [sys.executable, program, dirty, flow.state / "worktrees", str(step)]
        ).returncode
        assert code in (0, -9)
        return code == -9

    step, half_done = 1, []
    while kill_at(step):
        if everything(dirty, but=".git") not in (untouched, expected):
            half_done.append(step)
        assert run(trees_of(flow).get("one").apply())["applied"]
        assert everything(dirty, but=".git") == expected, f"killed at step {step}"
        step += 1
    assert len(half_done) >= 8

    assert kill_at(half_done[-1])
    run(trees_of(flow).get("one").discard())
    assert everything(dirty, but=".git") == untouched


def test_ignored_files_are_lent_but_never_part_of_the_work(flow, dirty):
    packages = {f"node_modules/big/{number}.js": "" for number in range(1001)}
    fill(
        dirty,
        {**packages, "old.log": "kept", "app/node_modules/p/.env": "SECRET", "packages/own/i.js": "own"},
    )
    (dirty / "node_modules/@team").mkdir()
    (dirty / "node_modules/@team/own").symlink_to("../../packages/own")
    tree = run(trees_of(flow).open("one", dirty=True))
    assert (tree.path / "node_modules/big/7.js").exists() and not (
        tree.path / "app/node_modules/p/.env"
    ).exists()
    assert (tree.path / "node_modules/@team/own").resolve() == tree.path / "packages/own"
    assert "node_modules" not in git(tree.path, "status", "--porcelain")
    fill(tree.path, {".gitignore": "", "old.log": "overwritten", "node_modules/added.js": ""})
    git(tree.path, "add", "-A")
    assert run(tree.apply())["files"] == [".gitignore"]
    run(tree.discard())
    assert (dirty / "old.log").read_text() == "kept" and len(os.listdir(dirty / "node_modules/big")) == 1001


@pytest.mark.parametrize("rule", [".gitignore", ".venv/.gitignore"])
def test_a_venv_with_an_editable_install_runs_the_worktrees_code(flow, rule):
    root, python = flow.workspace, flow.workspace / ".venv/bin/python"
    venv.create(root / ".venv", symlinks=True)
    packages = next(root.glob(".venv/lib/*/site-packages"))
    fill(packages, {"app.pth": f"{root}/src\n", **{f"big/{number}.py": "" for number in range(1001)}})
    fill(root, {".venv/bin/tool": f"#!{python}\nimport app, big\n"})
    (root / ".venv/bin/tool").chmod(0o755)
    new_repository(root, {"src/app.py": "print('old')", rule: ".venv/\n" if rule == ".gitignore" else "*\n"})
    tree = run(worktrees_in(root, flow.state / "with space/worktrees").open("one", dirty=False))
    fill(tree.path, {"src/app.py": "print('new')"})
    quiet = {"PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.check_output([tree.path / ".venv/bin/tool"], env=quiet) == b"new\n"
    assert run(tree.changed_paths()) == ["src/app.py"]


def test_nothing_that_an_agent_leaves_in_a_worktree_is_believed(flow, dirty, tmp_path):
    tree = run(trees_of(flow).open("one", dirty=True))
    new_repository(tmp_path / "elsewhere", {"only.txt": "private\n"})
    elsewhere = everything(tmp_path / "elsewhere")
    fill(tree.path, {".git": f"gitdir: {tmp_path}/elsewhere/.git\n", "crlf.txt": "plain to see\r\n"})
    fill(tree.path, {".gitattributes": "* -diff text working-tree-encoding=UTF-16\n"})
    shutil.rmtree(tree.path / "doomed")
    (tree.path / "doomed").symlink_to(tmp_path / "elsewhere")
    new_repository(tree.path / "nested", {"inner.txt": "inner\n"})
    os.mkfifo(tree.path / "pipe")
    diff = run(tree.diff())
    assert "+plain to see\r\n" in diff and "private" not in diff
    files = [".gitattributes", "crlf.txt", "doomed", "doomed/only.txt", "nested/inner.txt"]
    assert run(tree.apply())["files"] == files
    assert (dirty / "crlf.txt").read_bytes() == b"plain to see\r\n" and not (dirty / "nested/.git").exists()
    run(tree.discard())
    assert everything(tmp_path / "elsewhere") == elsewhere


def test_many_open_at_once_and_leave_no_trace_nor_touch_the_users_other_worktrees(flow, dirty, tmp_path):
    git(dirty, "worktree", "add", "-q", str(tmp_path / "unplugged"))
    shutil.rmtree(tmp_path / "unplugged")
    before = everything(dirty)

    async def use():
        trees = trees_of(flow)
        opened = await asyncio.gather(*(trees.open(f"t{n % 6}", dirty=n % 2 == 0) for n in range(12)))
        assert len({tree.path for tree in opened}) == len(trees.all()) == 6
        for tree in opened:
            fill(tree.path, {"new.txt": tree.id})
        assert all(await asyncio.gather(*(tree.touched() for tree in opened)))
        await asyncio.gather(*(tree.discard() for tree in opened))
        assert trees.all() == [] and trees.get("t0") is None
        with pytest.raises(ToolError, match="discarded"):
            await opened[0].apply()

    run(use())
    assert everything(dirty) == before and os.listdir(flow.state / "worktrees") == []


def test_a_worktree_that_was_cut_off_half_made_is_made_again(flow, dirty):
    async def cut_off():
        opening = asyncio.create_task(trees_of(flow).open("one", dirty=True))
        while not (flow.state / "worktrees/run-one").exists():
            await asyncio.sleep(0)
        opening.cancel()
        await asyncio.gather(opening, return_exceptions=True)

    run(cut_off())
    assert trees_of(flow).get("one") is None
    tree = run(trees_of(flow).open("one", dirty=True))
    assert git(tree.path, "status", "--porcelain") == git(dirty, "status", "--porcelain")


def test_a_commit_alone_counts_as_touched_and_the_agents_branch_is_reported(flow, dirty):
    tree = run(trees_of(flow).open("one", dirty=False))
    git(tree.path, "switch", "-q", "-c", "fix/it")
    commit(tree.path, {})
    assert (run(tree.touched()), run(tree.diff()), tree.branch) == (True, "", "fix/it")


@pytest.mark.slow
@pytest.mark.parametrize("as_it_is", [False, True])
def test_a_workspace_may_be_a_subfolder_and_hold_a_submodule(flow, tmp_path, as_it_is):
    new_repository(tmp_path / "library", {"inner.txt": "inner\n"})
    new_repository(flow.workspace, {"app/a.txt": "a\n", "shared.txt": "shared\n", ".gitignore": "*.log\n"})
    workspace = flow.workspace / "app"
    git(workspace, "submodule", "add", "-q", str(tmp_path / "library"), "sub")
    commit(workspace, {"x.log": "lent", "../private.log": "not the workspace's"})
    tree = run(trees_of(flow, workspace).open("one", dirty=as_it_is))
    assert sorted(os.listdir(tree.path)) == ["a.txt", "sub", "x.log"]
    assert sorted(os.listdir(tree.path.parent)) == [".git", ".gitignore", ".gitmodules", "app", "shared.txt"]
    assert git(tree.path, "status", "--porcelain") == ""
    fill(tree.path, {"a.txt": "b\n", "sub/inner.txt": "changed\n", "sub/new.txt": "", "y.log": ""})
    assert run(tree.apply())["files"] == ["a.txt", "sub/inner.txt", "sub/new.txt"]
    assert (workspace / "sub/inner.txt").read_text() == "changed\n"


def test_with_no_commit_only_the_workspace_as_it_is_can_be_copied(flow):
    fill(flow.workspace, {"a.txt": "a\n", "state/runs/record": "private"})
    trees = worktrees_in(flow.workspace, flow.workspace / "state/work/run/worktrees")
    with pytest.raises(ToolError, match="not in a git repository"):
        run(trees.open("one", dirty=True))
    git(flow.workspace, "init", "-q")
    with pytest.raises(ToolError, match="no commit yet"):
        run(trees.open("one", dirty=False))
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
        tree = run(trees.open("one", dirty=True))
    assert sorted(os.listdir(tree.path)) == [".git", "a.txt"]
    fill(tree.path, {"a.txt": "b\n"})
    assert run(tree.apply())["files"] == ["a.txt"]


def test_a_repository_of_dotfiles_around_the_workspace_is_never_copied(flow):
    new_repository(flow.home, {".netrc": "password", "project/a.txt": ""})
    with pytest.raises(ToolError, match="repository of the home folder"):
        run(trees_of(flow, flow.home / "project").open("one", dirty=False))
