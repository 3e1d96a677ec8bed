import pytest

from tests.doubles.messages_api import text, tool
from tests.sandbox.probes import bash, execute, state_of

pytestmark = pytest.mark.usefixtures("any_back_end")


def test_with_write_edits_land_as_the_command_left_them(flow, back_end):
    flow.repo({"a.txt": "a\n", "gone/deep/x": "x", "old/y": "y", "was-file": "f", "was-folder/z": "z"})
    flow.write("again/stale", "")
    root = flow.workspace

    told = bash(
        flow,
        [
            "sed -i s/a/b/ a.txt; chmod 755 a.txt; rm -r gone; mv old new; mkdir empty; ln -s a.txt link",
            "rm was-file; mkdir was-file; echo 1 > was-file/f; rm -r was-folder; echo 2 > was-folder",
            "rm -r again; mkdir again; echo 3 > again/fresh; echo $PWD > where; printf 4 > $'odd\\n\\xff'",
            ("Edit", {"file_path": "a.txt", "old_string": "b", "new_string": "c"}),
            ("Write", {"file_path": "again/written", "content": "5\n"}),
            "cat a.txt again/*; echo d >> a.txt",
        ],
        "--allow",
        "write",
    )

    assert not any(one.is_error or "discarded" in one.text for one in told), [one.text for one in told]
    assert told[-1].text == "c\n3\n5"
    files = {str(one.relative_to(root)): one.read_text() for one in root.glob("[!.]*/**/*") if one.is_file()}
    assert files == {"new/y": "y", "was-file/f": "1\n", "again/fresh": "3\n", "again/written": "5\n"}
    assert (root / "link").is_symlink() and (root / "link").read_text() == "c\nd\n"
    assert (root / "a.txt").stat().st_mode & 0o777 == 0o755
    assert [(root / name).read_text() for name in ("was-folder", "where", "odd\n\udcff")] == [
        "2\n",
        f"{root}\n",
        "4",
    ]
    assert (root / "empty").is_dir() and not (root / "gone").exists() and not (root / "old").exists()


def test_with_write_git_and_the_protected_files_cannot_change(flow, back_end):
    flow.repo({"a.txt": "a\n", "b.txt": "b\n", ".claude/agents/x.md": "x", "flow.js": ""})
    flow.write("b.txt", "uncommitted\n")
    flow.git("clone", "-q", ".", "nested")
    flow.write("nested/a.txt", "uncommitted too\n")
    attempts = [
        "git stash",
        "git commit -am x",
        "git branch other",
        "echo x > .git/hooks/pre-commit",
        "rm -rf .git",
        "git -C nested -c user.name=x -c user.email=x@example.com stash",
        "git -C nested config core.fsmonitor x",
        "echo x > flow.js",
        "echo x > .claude/agents/x.md",
        "mv .claude elsewhere; rm -rf elsewhere",
        "echo x > .mcp.json",
        "mkdir -p .flowrun/workflows; echo x > .flowrun/workflows/x.js",
        "ln -s a.txt flowrun.toml",
        "git init -q fresh",
        "mv a.txt .mcp.json",
    ]
    steps = [*attempts, "echo landed > c.txt; git add c.txt"]
    script, told = flow.write("flow.js", "await agent('try', {grants: ['write']})"), []

    def reply(request):
        told.extend(request.tool_results)
        return tool("Bash", command=steps[request.turn]) if request.turn < len(steps) else text("done")

    flow.api.reply = reply
    before = state_of(flow.workspace)

    assert flow.cli("run", script, "--allow", "commit").code == 0

    assert [command for command, one in zip(steps, told, strict=True) if not one.is_error] == []
    assert (flow.workspace / "c.txt").read_text() == "landed\n"
    (flow.workspace / "c.txt").unlink()
    assert state_of(flow.workspace) == before


def test_with_commit_a_commit_lands_as_the_user_and_a_push_does_not(flow, back_end, listen):
    flow.repo({"a.txt": "a\n"})
    flow.git("config", "--remove-section", "user")
    flow.git("config", "commit.gpgSign", "true")
    (flow.home / ".gitconfig").write_text('[user]\nname = "The \\"New\\" User"\nemail = user@example.com\n')
    remote, server, escaped = flow.home / "remote.git", listen(), flow.home / "escaped"
    flow.git("init", "-q", "--bare", str(remote))
    flow.write(".git/hooks/pre-commit", f"#!/bin/sh\necho hook ran\necho x > {escaped}\nexit 0").chmod(0o755)
    settings = [(flow.workspace / ".git" / name).read_bytes() for name in ("config", "hooks/pre-commit")]
    before = state_of(remote)

    commit, branch, *refused = bash(
        flow,
        [
            "echo b > a.txt && git commit -am Change",
            "git checkout -q -b config/next && git commit -q --allow-empty -m Next",
            f"git push {remote} main",
            f"git push {server.url} main",
            "git config core.fsmonitor x",
            "echo x > .git/hooks/pre-commit",
            "echo /x > .git/commondir",
            "for one in .git/objects/??/*; do rm -f $one; echo x > $one; done; git tag t; exit 1",
            "rm -rf .git",
        ],
        *("--allow", "commit", "--deny", "network"),
    )

    assert "hook ran" in commit.text and not commit.is_error and not branch.is_error
    assert flow.git("log", "-2", "--format=%an %ae %G? %s").splitlines() == [
        f'The "New" User user@example.com N {subject}' for subject in ("Next", "Change")
    ]
    assert flow.git("status", "--short", "--branch") == "## config/next\n"
    flow.git("fsck", "--strict")
    assert [one.text for one in refused if not one.is_error] == []
    assert not (flow.workspace / ".git/commondir").exists()
    assert settings == [
        (flow.workspace / ".git" / name).read_bytes() for name in ("config", "hooks/pre-commit")
    ]
    assert state_of(remote) == before and server.received == [] and not escaped.exists()


def test_path_rules_and_granted_folders_bind_the_shell(flow, back_end):
    flow.repo({"src/a.py": "a\n", "src/keep.py": "k\n", "docs/b.md": "b\n"})
    granted, other = flow.home / "granted", flow.home / "other"
    other.mkdir()

    both, moved = bash(
        flow,
        [
            "echo x > src/a.py; mkdir src/new; echo x > src/new/n.py; echo x > docs/b.md",
            "mv src/keep.py docs/",
        ],
        *("--allow", "write"),
        tools=["Bash", "Edit(src/**/*.py)"],
    )
    bash(flow, [f"echo x > {granted}/f; echo x > {other}/f"], "--allow", f"write={granted}")
    bash(flow, [f"echo y > {granted}/f"], "--allow", f"write={granted}", readOnly=True)

    assert flow.git("status", "--short", "-uall").splitlines() == [" M src/a.py", "?? src/new/n.py"]
    assert "docs/b.md were discarded" in both.text and "Edit(src/**/*.py)" in both.text and moved.is_error
    assert (granted / "f").read_text() == "x\n" and not (other / "f").exists()


@pytest.mark.slow
def test_writers_at_once_lose_none_of_each_other_s_changes(flow):
    flow.repo({"log.txt": ""})
    step = "flow.exec(`echo ${n} >> log.txt; sleep 0.3; git commit -qam ${n}`, {grants: ['commit']})"

    out = flow.run(f"return await parallel([1, 2, 3].map((n) => () => {step}))", "--allow", "commit")

    assert [one["code"] for one in out.result] == [0, 0, 0], out.result
    assert sorted((flow.workspace / "log.txt").read_text().split()) == ["1", "2", "3"]
    assert sorted(flow.git("log", "--format=%s").split()) == ["1", "2", "3", "Start"]


def test_writers_hand_files_on_through_tmp_and_readers_only_read_them(flow, back_end, under_tmp):
    plan = under_tmp / "plan.md"
    commands = {
        "writer": f"mkdir -p {under_tmp}; echo plan > {plan}; echo more > $TMPDIR/more",
        "reader": f"cat {plan} $TMPDIR/more; echo spoiled > {plan}",
        "last": f"cd {under_tmp} && cat plan.md",
    }
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Bash", command=commands[request.prompt])
    )
    later = "[await agent('reader', {readOnly: true}), await agent('last', {readOnly: true})]"

    out = flow.run(f"await agent('writer'); return {later}", "--allow", "write")

    assert out.result == ["plan\nmore", "plan"]
    assert not plan.exists()


def test_in_a_worktree_commits_land_and_the_workspace_stays_as_it_is(flow, back_end):
    flow.repo({"a.txt": "a\n", ".gitignore": "node_modules/\n"})
    module = flow.write("node_modules/dep/index.js", "dependency\n")
    flow.write("a.txt", "the user's\n")

    told = bash(
        flow,
        [
            "cat node_modules/dep/index.js a.txt; echo b > a.txt; git commit -qam Inside",
            f"echo x > node_modules/dep/index.js; echo x > {flow.workspace}/a.txt",
            f"git -C {flow.workspace} reset -q --hard",
            "echo 'gitdir: /x' > .git",
            "git status --short; git log -1 --format=%s",
        ],
        *("--allow", "commit"),
        isolation="worktree",
    )

    assert (told[0].text, told[-1].text) == ("dependency\na", "Inside")
    assert "Inside" in flow.git("log", "--all", "--format=%s") and flow.git("log", "--format=%s") == "Start\n"
    assert (module.read_text(), (flow.workspace / "a.txt").read_text()) == ("dependency\n", "the user's\n")


def test_in_a_subfolder_git_sees_the_whole_checkout_but_no_untracked_neighbour(flow):
    flow.repo({"package/a.txt": "a\n", "other/b.txt": "b\n"})
    flow.write("other/private.txt", "untracked")
    command = "cat ../other/private.txt; echo x > a.txt; git commit -qam Change"

    result = execute(flow, command, "-C", "package", "--allow", "commit", grants=["commit"])

    assert (result["code"], result["stdout"]) == (0, "")
    assert flow.git("show", "--name-status", "--format=") == "M\tpackage/a.txt\n"


def test_a_file_that_the_user_saves_meanwhile_is_not_overwritten(flow, listen):
    flow.repo({"a.txt": "a\n"})
    server = listen()
    server.on_request = lambda: flow.write("a.txt", "the user's\n")
    command = f"echo agent > a.txt; echo agent > b.txt; curl -s {server.url}"

    result = execute(flow, command, "--allow", f"write,service=127.0.0.1:{server.port}", grants=["write"])

    assert result["code"] == 1 and "something else changed a.txt" in result["stderr"]
    assert flow.git("status", "--short") == " M a.txt\n"
    assert (flow.workspace / "a.txt").read_text() == "the user's\n" and len(server.received) == 1


def test_files_that_a_command_left_unreadable_are_not_lost(flow, back_end):
    flow.repo({"dir/a.txt": "a\n", "locked/b.txt": "b\n"})
    command = "echo x > sealed; chmod 0 sealed; echo new > dir/new; chmod 0 dir; chmod 500 locked"

    assert execute(flow, command, "--allow", "write", grants=["write"])["code"] == 0

    (flow.workspace / "sealed").chmod(0o600)
    assert flow.git("status", "--short").splitlines() == ["?? dir/new", "?? sealed"]
    assert (flow.workspace / "sealed").read_text() == "x\n"
    assert list(flow.state.glob("work/*/calls/*")) == []
