"""No half of a command, and no command that came too late, costs the user any work."""

import time

import pytest

from tests.doubles.messages_api import text, tool
from tests.sandbox.probes import bash, execute

pytestmark = pytest.mark.usefixtures("any_back_end")


def converse(flow, steps, *flags):
    """One agent runs the commands. A function among them is what the user does between two."""
    waiting, told = list(steps), []

    def reply(request):
        told.extend(request.tool_results)
        while waiting and callable(waiting[0]):
            waiting.pop(0)()
        if not waiting:
            return text("done")
        step = waiting.pop(0)
        return tool("Bash", command=step) if isinstance(step, str) else tool(step[0], **step[1])

    flow.api.reply = reply
    assert flow.run("await agent('work')", *flags).code == 0
    return told


def test_a_stash_is_named_before_files_are_overwritten_and_until_they_are_back(flow, back_end):
    names = [f"src/{number}" for number in range(25)]
    flow.repo(dict.fromkeys(names, "old\n"))
    flow.write(names[0], "earlier work\n")
    flow.git("stash", "-q")
    for name in names:
        flow.write(name, "work\n")
    times = []

    def note_times():
        stash = (".git/refs/stash", ".git/logs/refs/stash")
        times.extend([(flow.workspace / one).stat().st_ctime_ns for one in group] for group in (stash, names))

    converse(flow, ["git stash -q", note_times, "git stash pop -q", note_times], "--allow", "commit")

    named, overwritten, dropped, restored = times
    assert max(named) <= min(overwritten) and max(restored) <= min(dropped)
    assert (flow.workspace / names[0]).read_text() == "work\n"


@pytest.mark.slow
def test_work_is_not_lost_to_the_private_home_nor_to_a_stash_that_failed(flow, back_end):
    flow.repo({"a.txt": "a\n", "old.txt": "old\n", ".gitignore": "*.db\n"})
    files = [flow.write(name, f"work in {name}") for name in ("a.txt", "new", "dir/b", ".rc", "data.db")]

    *refused, copied, fine = bash(
        flow,
        [
            "mv new ~/",
            "tar czf ~/dir.tgz dir && rm -r dir",
            "mv .rc ~/",
            "mv data.db ~/",
            "git stash; git show HEAD:a.txt > a.txt",
            "cp a.txt ~/report.txt",
            "git stash list; grep -c 'git stash' a.txt; rm old.txt",
        ],
        *("--allow", "write", "--deny", "commit"),
    )

    assert [file.read_text() for file in files] == [
        f"work in {file.relative_to(flow.workspace)}" for file in files
    ]
    assert all(one.is_error for one in refused)
    assert "left only in ~/new" in refused[0].text and "a.txt, git's state were discarded" in refused[-1].text
    assert "Not saved: ~/report.txt" in copied.text
    assert fine.text == "0" and not (flow.workspace / "old.txt").exists()


def test_what_the_user_saves_outranks_the_shell_and_the_agent_is_told(flow, back_end, listen):
    flow.repo({"a.txt": "a\n", "b.txt": "b\n", "stamp": "", ".gitignore": "notes/\n"})
    notes, (go, done, during) = flow.write("notes/todo.md", "old\n"), (listen() for _ in range(3))
    during.on_request = lambda: notes.write_text("the user's\n")
    released = []

    def wait_for(happened):
        deadline = time.monotonic() + 20
        while not happened and time.monotonic() < deadline:
            time.sleep(0.01)

    def save_after_the_background_write():
        released.append(True)
        wait_for(done.received)
        flow.write("a.txt", "the user's\n")

    go.on_request = lambda: wait_for(released)
    services = ",".join(f"service=127.0.0.1:{one.port}" for one in (go, done, during))

    _, read, ignored, _, late, *own = converse(
        flow,
        [
            "touch -d @86400 stamp; echo agent > b.txt",
            lambda: flow.write("b.txt", "saved since\n"),
            ("Read", {"file_path": "b.txt"}),
            f"sed -i s/old/new/ notes/*.md; curl -s {during.url}",
            f"(curl -s {go.url}; echo agent >> a.txt; curl -s {done.url}; sleep 30) >/dev/null 2>&1 &",
            save_after_the_background_write,
            "true",
            "echo 1 > b.txt",
            "echo 2 >> b.txt",
        ],
        *("--allow", f"write,{services}"),
    )

    assert (flow.workspace / "stamp").stat().st_mtime == 86400 and "saved since" in read.text
    assert notes.read_text() == (flow.workspace / "a.txt").read_text() == "the user's\n"
    assert "Not saved" in ignored.text and "notes/todo.md" in ignored.text
    assert late.is_error and "background processes" in late.text
    assert not any(one.is_error for one in own) and (flow.workspace / "b.txt").read_text() == "1\n2\n"


def test_a_commit_leaves_out_what_is_hidden_and_the_records(flow, back_end, monkeypatch):
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
    flow.repo({"a.txt": "a\n", "vault/key": "k\n"})

    everything, named = bash(
        flow,
        [
            "git status --short; git commit -qam All",
            "echo x > /tmp/note; echo b > a.txt; git add -A -- ':/!vault' && git commit -qm Named",
        ],
        *("--allow", "commit", "--deny", "read=vault"),
    )

    assert everything.is_error and "nothing to commit" in everything.text
    assert not named.is_error, named.text
    assert flow.git("log", "--format=%s").split() == ["Named", "Start"]
    assert flow.git("ls-tree", "-r", "--name-only", "HEAD").split() == ["a.txt", "vault/key"]


def test_a_worktree_spares_the_user_s_stash_and_is_kept_for_an_ignored_file(flow, back_end, monkeypatch):
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
    flow.repo({"a.txt": "a\n", ".gitignore": "dist/\n"})
    flow.write("a.txt", "work\n")
    flow.git("stash", "-q")

    popped, _ = bash(
        flow,
        ["git stash; git stash pop", "mkdir dist; echo report > dist/report.md"],
        *("--allow", "commit"),
        isolation="worktree",
    )

    assert popped.is_error and "list of stashes" in popped.text
    assert flow.git("show", "stash:a.txt") == "work\n"
    assert [one.read_text() for one in flow.workspace.glob("state/**/dist/report.md")] == ["report\n"]


def test_a_script_that_means_to_write_is_told_of_an_ignored_file_that_was_not_saved(flow):
    flow.repo({".gitignore": "*.local\n"})

    assert "throwaway layer" in execute(flow, "echo x > a.local", grants=["write"])["stderr"]


def test_write_never_replaces_a_version_that_the_agent_has_not_seen(flow, back_end):
    flow.repo({"a.txt": "a\n", "b.txt": "b\n", "gone.txt": ""})
    read, write = ("Read", {"file_path": "a.txt"}), ("Write", {"file_path": "a.txt", "content": "agent\n"})
    other, gone = ({"file_path": name, "content": "agent\n"} for name in ("b.txt", "gone.txt"))
    seen = []

    def save():
        flow.write("a.txt", "a\nthe user's\n")
        flow.write("b.txt", "the user's\n")
        (flow.workspace / "gone.txt").unlink()

    told = converse(
        flow,
        [
            *(read, "cat b.txt", ("Read", {"file_path": "gone.txt"}), save),
            *(write, ("Write", other), ("Write", gone)),
            *(
                "echo more >> a.txt",
                ("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "A"}),
                write,
            ),
            lambda: seen.append((flow.workspace / "a.txt").read_text()),
            *(read, "echo own >> a.txt", write, write),
        ],
        *("--allow", "write"),
    )

    assert [number for number, one in enumerate(told) if one.is_error] == [3, 4, 5, 8]
    assert "you have not seen" in told[3].text and "removed it" in told[5].text
    assert seen == ["A\nthe user's\nmore\n"] and (flow.workspace / "a.txt").read_text() == "agent\n"
    assert (flow.workspace / "b.txt").read_text() == "the user's\n"


def test_a_write_that_waited_for_its_grant_spares_what_the_user_saved_meanwhile(flow):
    flow.repo({"a.txt": "a\n"})
    steps = [tool("Read", file_path="a.txt"), tool("Write", file_path="a.txt", content="agent\n")]
    flow.api.reply = lambda request: (
        steps[request.turn] if request.turn < 2 else text(request.tool_results[0].text)
    )
    assert flow.run("return await agent('rewrite it')").code == 4
    file = flow.write("a.txt", "the user's\n")

    out = flow.cli("resume", "last", "--allow", "write", "--stale", "keep")

    assert "you have not seen" in out.result and file.read_text() == "the user's\n"


@pytest.mark.slow(but=["-Write"])
@pytest.mark.parametrize(
    "overwrite",
    ["echo agent > a.txt", "rm a.txt", ("Write", {"file_path": "a.txt", "content": "agent\n"})],
    ids=["redirection", "rm", "Write"],
)
def test_a_look_at_the_first_line_does_not_let_an_agent_overwrite_the_last(flow, back_end, overwrite):
    flow.repo({"a.txt": "a\n"})
    whole, part = ("Read", {"file_path": "a.txt"}), ("Read", {"file_path": "a.txt", "limit": 1})

    *_, told = converse(
        flow, [whole, lambda: flow.write("a.txt", "a\nmine\n"), part, overwrite], "--allow", "write"
    )

    assert told.is_error and (flow.workspace / "a.txt").read_text() == "a\nmine\n"


def test_a_command_that_was_told_of_the_user_s_change_can_be_run_again(flow, any_back_end):
    flow.repo({"a.txt": "a\n"})
    steps = [
        ("Read", {"file_path": "a.txt"}),
        lambda: flow.write("a.txt", "a\nmine\n"),
        *["sed -i s/a/b/ a.txt"] * 2,
    ]

    _, first, second = converse(flow, steps, "--allow", "write")

    assert "changed a.txt since you read it" in first.text and not second.is_error
    assert (flow.workspace / "a.txt").read_text() == "b\nmine\n"


def test_an_agent_can_overwrite_its_own_file_after_a_resume(flow, any_back_end):
    flow.repo({})
    first, second = (tool("Write", file_path="n.txt", content=content) for content in "12")
    steps = [first, tool("Bash", command="git tag here"), second, text("done")]
    flow.api.reply = lambda request: steps[request.turn]

    assert flow.run("await agent('go')", "--allow", "write").code == 4
    assert flow.cli("resume", "last", "--allow", "commit").code == 0
    assert (flow.workspace / "n.txt").read_text() == "2"


def test_an_agent_can_overwrite_what_its_unconfined_shell_wrote(flow):
    converse(
        flow,
        ["echo 1 > n.txt", ("Write", {"file_path": "n.txt", "content": "2"})],
        "--allow",
        "write",
        "--no-sandbox",
    )

    assert (flow.workspace / "n.txt").read_text() == "2"


def test_an_edit_does_not_make_the_user_s_earlier_one_the_run_s_own(flow):
    flow.repo({"a.txt": "a\n"})
    edit = ("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"})
    converse(flow, [lambda: flow.write("a.txt", "a\nmine\n"), edit], "--allow", "write")

    out = flow.cli("resume", "last")

    assert out.code == 4 and "a.txt" in out.stderr
