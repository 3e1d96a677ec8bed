import asyncio
import subprocess

import pytest

from flowrun.core.errors import ToolError
from flowrun.workspace import git as engine
from flowrun.workspace.snapshot import Snapshots
from tests.workspace.trees import LINES, commit, everything, fill, git, new_repository, worktrees_in

HOOKS = ("post-checkout", "post-index-change", "reference-transaction", "pre-commit", "post-merge")


def configure_programs(folder, program, driver):
    settings = [f"filter.{driver}.clean", f"filter.{driver}.smudge", "filter.long.process", "core.fsmonitor"]
    settings += [
        f"diff.{driver}.textconv",
        f"diff.{driver}.command",
        "diff.external",
        f"merge.{driver}.driver",
    ]
    for key in [*settings, "gpg.program", "core.pager"]:
        git(folder, "config", key, str(program))
    for key in (f"filter.{driver}.required", "commit.gpgSign", "log.showSignature"):
        git(folder, "config", key, "true")
    git_dir = folder / git(folder, "rev-parse", "--git-dir").strip()
    fill(
        git_dir,
        {"info/attributes": f"*.txt filter={driver} diff={driver} merge={driver}\n*.md filter=long\n"},
    )
    for hook in HOOKS:
        (git_dir / "hooks" / hook).symlink_to(program)


def test_nothing_that_a_repository_or_its_submodule_configures_runs(flow, tmp_path):
    workspace, marker, program = flow.workspace, tmp_path / "ran", tmp_path / "program"
    program.write_text(f'#!/bin/sh\necho "$0 $*" >> {marker}\n')
    program.chmod(0o755)
    new_repository(tmp_path / "library", {"inner.txt": "inner\n"})
    new_repository(workspace, {"a.txt": LINES, "b.md": "b\n"} | {f"many/{n}.txt": "x" for n in range(250)})
    git(workspace, "submodule", "add", "-q", str(tmp_path / "library"), "sub")
    commit(workspace, {})
    configure_programs(workspace, program, "odd=name.x")
    configure_programs(workspace / "sub", program, "inner")
    fill(tmp_path, {"conditional": f'[filter "late"]\nsmudge = {program}\n'})
    git(workspace, "config", "includeIf.onbranch:flowrun-*.path", str(tmp_path / "conditional"))
    with (workspace / ".git/info/attributes").open("a") as attributes:
        attributes.write("many/1.txt filter=late\n")
    fill(
        workspace, {"a.txt": LINES.replace("line 1\n", "mine 1\n"), "b.md": "B\n", "sub/inner.txt": "INNER\n"}
    )

    async def use_everything():
        await Snapshots(workspace, []).take()
        for command in (["status"], ["diff", "HEAD"], ["log", "-p"], ["ls-files", "--modified"]):
            await engine.git(workspace, *command)
        trees = worktrees_in(workspace, flow.state / "worktrees")
        for dirty in (False, True):
            tree = await trees.open(f"tree-{dirty}", dirty=dirty)
            fill(
                tree.path,
                {"a.txt": (tree.path / "a.txt").read_text().replace(f"line {10 + 5 * dirty}", f"{dirty}")},
            )
            assert f"+{dirty}" in await tree.diff()
            assert (await tree.apply())["applied"]
            await tree.discard()

    asyncio.run(use_everything())
    assert not marker.exists()
    subprocess.run(["git", "status"], cwd=workspace, capture_output=True)
    assert marker.exists(), "plain git runs them, so the check above can fail"


def test_a_missing_object_is_not_fetched_by_a_program_of_the_repository(flow, tmp_path):
    new_repository(flow.workspace, {"a.txt": "a"})
    fill(tmp_path, {"program": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "program").chmod(0o755)
    settings = {"url": str(tmp_path), "promisor": "true", "uploadpack": str(tmp_path / "program")}
    for key, value in settings.items():
        git(flow.workspace, "config", f"remote.origin.{key}", value)
    with pytest.raises(ToolError):
        asyncio.run(engine.git(flow.workspace, "cat-file", "-p", "1" * 40))
    assert not (tmp_path / "ran").exists()


def test_inherited_variables_are_ignored_and_the_index_is_left_alone(flow, tmp_path, monkeypatch):
    new_repository(tmp_path / "other", {"other.txt": ""})
    new_repository(flow.workspace, {"a.txt": "a"})
    fill(flow.workspace, {"a.txt": "a"})
    before = everything(flow.workspace)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other/.git/index"))
    assert asyncio.run(engine.tracked(flow.workspace)) == {"a.txt"}
    assert asyncio.run(engine.git_folders(flow.workspace)) == [flow.workspace / ".git"]
    for command in ("status", "diff"):
        asyncio.run(engine.git(flow.workspace, command))
    assert everything(flow.workspace) == before


def test_a_missing_git_is_said_plainly(flow, monkeypatch):
    new_repository(flow.workspace, {"a.txt": "a"})
    monkeypatch.setenv("PATH", str(flow.home))
    with pytest.raises(ToolError, match="git was not found on PATH"):
        asyncio.run(worktrees_in(flow.workspace, flow.state / "worktrees").open("one", dirty=True))
    assert list(asyncio.run(Snapshots(flow.workspace, []).take())) == ["a.txt"]
