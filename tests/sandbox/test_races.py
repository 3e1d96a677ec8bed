"""The user, or another program, gets at a file at the worst moment."""

import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool
from tests.forked import Forked
from tests.harness import wait_for
from tests.sandbox.probes import bash, execute

MANY = [f"many/{number:03}.txt" for number in range(30)]
REWRITE = "sed -i s/old/agent/ many/*"


def while_it_runs(flow, listen, command, deed, *grants):
    """The user acts after `command`, and before the shell that ran it ends."""
    server = listen()
    server.on_request = deed
    allowed = ",".join([*(grants or ["write"]), f"service=127.0.0.1:{server.port}"])
    return bash(flow, [f"{command}; curl -s {server.url}"], "--allow", allowed)[0]


class StopHalfWay:
    """Freezes the engine between two files of a landing. Each swap opens the way to its journal."""

    def __init__(self):
        self.is_due = True

    def __call__(self, event, arguments):
        if event == "open" and arguments[0] == "journals" and self.is_due and len(landed(Path())) >= 10:
            self.is_due = False
            signal.raise_signal(signal.SIGSTOP)


def stop_when_landed(event, arguments):
    """Freezes it once all has landed, and before the record says so."""
    if (
        event == "open"
        and arguments[0] == "journals"
        and any(Path("../state").glob("work/*/journals/*/done.json"))
    ):
        signal.raise_signal(signal.SIGSTOP)


def stopped_while_landing(flow, command, grant="write", hook=None):
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Bash", command=command)
    )
    args = ["run", str(flow.script("return await agent('go')")), "--allow", grant]
    process = Forked(args, flow.workspace, {}, hook or StopHalfWay())
    wait_for(lambda: ") T " in Path(f"/proc/{process.pid}/stat").read_text())
    return process


def landed(workspace):
    return [name for name in MANY if (workspace / name).read_text().startswith("agent")]


@pytest.fixture
def many(flow):
    flow.repo(dict.fromkeys(MANY, "old\n"))


def test_a_save_and_a_commit_during_a_landing_stay_and_the_landing_is_taken_back(flow, back_end, many):
    with stopped_while_landing(flow, REWRITE) as process:
        flow.write(name := max(set(MANY) - set(landed(flow.workspace))), "the user's\n")
        flow.git("commit", "-qm", "Mine", name)
        os.kill(process.pid, signal.SIGCONT)
        code, told, _ = process.finish()

    assert code == 0 and f"something else changed {name}" in told and "Exit code 1" in told
    assert flow.git("status", "--short") == "" and flow.git("log", "--format=%s") == "Mine\nStart\n"
    assert (flow.workspace / name).read_text() == "the user's\n"


@pytest.mark.slow
def test_git_s_own_locks_are_held_while_a_commit_lands(flow, back_end, many):
    with stopped_while_landing(flow, f"{REWRITE}; git commit -qam Agent", "commit") as process:
        refused = [
            subprocess.run(["git", *words.split()], cwd=flow.workspace, capture_output=True, text=True).stderr
            for words in ("commit -qam Mine", "update-ref refs/heads/main HEAD")
        ]
        os.kill(process.pid, signal.SIGCONT)
        assert process.finish()[0] == 0

    assert all(".lock': File exists" in one for one in refused)
    assert flow.git("status", "--short") == "" and flow.git("log", "--format=%s") == "Agent\nStart\n"


def test_a_resume_takes_back_a_killed_landing_and_leaves_nothing_behind(flow, back_end, many):
    with stopped_while_landing(flow, f"{REWRITE}; git commit -qam Agent", "commit"):
        pass

    out = flow.cli("resume", "last")

    assert out.code == 0 and "Displaced" not in out.stderr
    assert flow.git("status", "--short", "--ignored") == "" and flow.git("log", "--format=%s") == "Start\n"
    assert [*flow.workspace.rglob("*.lock"), *flow.state.glob("work/*/journals/*")] == []


def test_a_landing_that_ended_just_before_a_kill_stays_and_is_the_run_s_own(flow, back_end, many):
    with stopped_while_landing(
        flow, f"{REWRITE}; rm many/000.txt; git commit -qam Agent", "commit", stop_when_landed
    ):
        pass

    assert flow.cli("resume", "last").code == flow.cli("resume", "last").code == 0
    assert flow.git("status", "--short") == "" and flow.git("log", "--format=%s") == "Agent\nStart\n"
    assert [*flow.workspace.rglob("*.lock")] == []


@pytest.mark.slow
def test_a_killed_landing_is_taken_back_after_the_user_removed_its_lock(flow, any_back_end, many):
    with stopped_while_landing(flow, f"{REWRITE}; git commit -qam Agent", "commit"):
        pass
    (flow.workspace / ".git/index.lock").unlink()

    assert flow.cli("resume", "last").code == 0
    assert flow.git("status", "--short") == "" and flow.git("log", "--format=%s") == "Start\n"


@pytest.mark.slow
@pytest.mark.parametrize("linked", [False, True])
def test_a_killed_landing_stays_once_the_user_has_committed_on_top(flow, any_back_end, many, linked):
    if linked:
        flow.git("init", "-q", "--separate-git-dir", str(flow.home / "git"))
    with stopped_while_landing(flow, f"{REWRITE}; touch many/new"):
        pass
    flow.git("add", "-A")
    flow.git("commit", "-qm", "Mine")

    out = flow.cli("rm", "--older-than", "0d")

    assert flow.git("status", "--short") == ""
    assert "kept run" in out.stderr and landed(flow.workspace)[0] in out.stderr


@pytest.mark.slow
def test_what_cannot_be_put_back_is_kept_and_named_and_outlasts_rm(flow, any_back_end, many):
    with stopped_while_landing(flow, REWRITE):
        pass
    flow.write(name := landed(flow.workspace)[0], "saved over the agent's\n")

    out = flow.cli("resume", "last", "--stale", "keep", "--quiet")

    [kept] = flow.show()["displaced"]
    assert f"another version of {name} is kept at {kept['path']}" in out.stderr
    assert flow.git("status", "--short") == f" M {name}\n"
    refused = flow.cli("rm", "last")
    assert refused.code == 2 and kept["path"] in refused.stderr
    assert kept["path"] in flow.cli("rm", "--older-than", "0d").stderr
    assert (flow.workspace / kept["path"]).read_text() == "old\n"


@pytest.mark.slow(but=["-commit -q"])
@pytest.mark.parametrize(
    "words", ["commit -q --allow-empty -m Mine", "switch -qc other", "pack-refs --all", "add new.txt"]
)
def test_a_commit_never_lands_on_git_state_that_has_moved(flow, back_end, listen, words):
    flow.repo({"a.txt": "a\n"})
    flow.write("new.txt", "")
    states = []

    def state():
        return [flow.git(*one.split()) for one in ("status --short --branch", "reflog --all", "show-ref")]

    def deed():
        flow.git(*words.split())
        states.append(state())

    told = while_it_runs(flow, listen, "echo b > a.txt; git commit -qam Agent", deed, "commit")

    assert told.is_error and "something else changed git's state" in told.text
    assert [state()] == states


@pytest.mark.slow
def test_a_lock_of_the_user_s_git_is_never_broken(flow, any_back_end):
    flow.repo({"a.txt": "a\n"})
    lock = flow.write(".git/HEAD.lock", "")

    result = execute(flow, "echo b > a.txt; git add a.txt", "--allow", "commit", grants=["commit"])

    assert result["code"] == 1 and "HEAD.lock" in result["stderr"]
    assert [*flow.workspace.rglob("*.lock")] == [lock] and flow.git("status", "--short") == ""


@pytest.mark.slow
@pytest.mark.parametrize("ignored", ["", "out/"])
@pytest.mark.parametrize("through", ["Bash", "flow.exec"])
def test_a_build_is_not_run_again_over_what_the_user_saved_in_its_folder(flow, back_end, ignored, through):
    flow.repo({".gitignore": ignored, "out/old.txt": "old\n"})
    (elsewhere := flow.home / "photos").mkdir()
    (elsewhere / "only.jpg").write_text("the only copy")
    # The command has begun once it has made a file, wherever its layer is.
    wait = "touch ~/.begun; until [ -e ~/.saved ]; do sleep 0.02; done"
    command = f"echo ran >> ~/.runs; {wait}; rm -r out; mkdir out; echo built > out/new.txt; cat ~/.runs"

    def save():
        wait_for(lambda: any(flow.state.glob("work/*/calls/*/home/.begun")))
        flow.write("out/old.txt", "the user's\n")
        elsewhere.rename(flow.workspace / "out/photos")
        next(flow.state.glob("work/*/calls/*/home")).joinpath(".saved").touch()

    (user := threading.Thread(target=save)).start()
    if through == "Bash":
        [told] = bash(flow, [command], "--allow", "write")
        failed, said = told.is_error, told.text
    else:
        result = execute(flow, command, "--allow", "write", grants=["write"])
        failed, said = result["code"], result["stdout"] + result["stderr"]
    user.join()

    assert failed and "something else changed" in said and said.count("ran\n") == 1
    assert (flow.workspace / "out/old.txt").read_text() == "the user's\n"
    assert (flow.workspace / "out/photos/only.jpg").exists()


@pytest.mark.parametrize("deed", ["rm src/a.txt", "mv src/a.txt b.txt", "mv src old; mv spare src"])
def test_a_file_that_the_user_removes_meanwhile_is_not_brought_back(flow, back_end, listen, deed):
    flow.repo({"src/a.txt": "a\n", "spare/a.txt": "spare\n"})
    after = []

    def act():
        subprocess.run(deed, shell=True, cwd=flow.workspace, check=True)
        after.append(flow.git("diff") + flow.git("status", "--short"))

    told = while_it_runs(flow, listen, "sed -i s/a/b/ src/a.txt", act)

    assert told.is_error and "something else changed src/a.txt" in told.text
    assert [flow.git("diff") + flow.git("status", "--short")] == after


def test_agents_whose_commands_collide_are_told_and_nothing_runs_again(flow, back_end, listen):
    flow.repo({"log.txt": ""})
    gates, both = [listen(), listen()], threading.Barrier(2, timeout=60)
    for gate in gates:
        gate.on_request = both.wait
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text)
        if request.turn
        else tool(
            "Bash", command=f"echo {request.prompt} >> log.txt; curl -s {gates[int(request.prompt)].url}"
        )
    )
    allowed = ",".join(["write", *(f"service=127.0.0.1:{gate.port}" for gate in gates)])

    told = flow.run("return await pipeline(['0', '1'], (one) => agent(one))", "--allow", allowed).result

    winner = int((flow.workspace / "log.txt").read_text())
    assert told[winner] == "served" and "something else changed log.txt" in told[1 - winner]


@pytest.mark.slow
def test_a_file_that_a_program_is_writing_is_not_replaced(flow, back_end):
    flow.repo({"a.txt": "a\n"})
    edit = ("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"})

    with (flow.workspace / "a.txt").open("a") as file:
        told = bash(flow, ["sed -i s/a/b/ a.txt", edit], "--allow", "write")
        file.write("written later\n")

    assert all(one.is_error and "open for writing" in one.text for one in told)
    assert (flow.workspace / "a.txt").read_text() == "a\nwritten later\n"


def test_a_command_that_only_names_a_stash_is_saved(flow, back_end):
    flow.repo({"a.txt": "a\n"})
    command = "git diff --quiet || git stash; echo new > b.txt"

    assert execute(flow, command, "--allow", "write", grants=["write"])["code"] == 0
    assert (flow.workspace / "b.txt").read_text() == "new\n"


@pytest.mark.slow(but=["-git commit"])
@pytest.mark.parametrize(
    "command",
    [
        "sh hide.sh; echo x > a.txt",
        "git reset -q --hard",
        "git switch -qf other",
        "git commit -qam Safe && echo x > a.txt && git add a.txt",
    ],
)
def test_without_commit_no_half_of_a_git_command_lands(flow, back_end, command):
    flow.repo({"a.txt": "a\n", "hide.sh": "git stash -q 2>/dev/null\n"})
    flow.git("branch", "other")
    flow.write("a.txt", "staged\n")
    flow.git("add", "a.txt")
    flow.write("a.txt", "the user's\n")

    assert execute(flow, command, "--allow", "write", grants=["write"])["code"] == 1
    assert (flow.workspace / "a.txt").read_text() == "the user's\n"


def test_without_commit_an_edit_lands_and_its_commit_does_not(flow, back_end):
    flow.repo({"a.txt": "a\n"})

    result = execute(flow, "echo b > a.txt; git commit -qam B", "--allow", "write", grants=["write"])

    assert result["code"] == 1 and "git's state were discarded" in result["stderr"]
    assert flow.git("status", "--short") == " M a.txt\n" and flow.git("log", "--format=%s") == "Start\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", [".cache/log.txt", "src/.tox/log.txt", "kept.pyc"])
def test_a_tracked_file_is_no_cache_whatever_its_name(flow, back_end, name):
    flow.repo({name: ""})
    flow.api.reply = lambda request: (
        text("done") if request.turn else tool("Bash", command=f"echo x >> {name}")
    )

    asked = flow.run("await agent('note it')")
    assert asked.code == 4 and name in asked.stderr
    assert flow.cli("resume", "last", "--allow", "write").code == flow.cli("resume", "last").code == 0
    flow.write("other.txt", "the user's")
    assert flow.cli("resume", "last", "--stale", "rerun").code == 0

    assert (flow.workspace / name).read_text() == "x\n"


@pytest.mark.slow
def test_a_cache_that_landed_neither_makes_a_resume_stale_nor_a_test_a_writer(flow, back_end):
    flow.repo({"a.txt": "a\n"})
    step = "flow.exec('mkdir -p __pycache__; date +%N > __pycache__/a.pyc; cat a.txt', {grants: ['write']})"
    flow.run(f"return (await {step}).stdout", "--allow", "write")

    assert flow.cli("resume", "last").code == 0
    flow.write("a.txt", "b\n")
    assert flow.cli("resume", "last", "--stale", "rerun").result == "b\n"


@pytest.mark.slow
def test_a_save_during_another_file_s_landing_is_not_credited_to_the_run(flow, back_end, many):
    flow.write("mine.txt", "old\n")
    with stopped_while_landing(flow, f"{REWRITE}; git commit -qam Agent", "commit") as process:
        flow.write("mine.txt", "saved meanwhile\n")
        flow.write(name := landed(flow.workspace)[0], "saved over the agent's\n")
        os.kill(process.pid, signal.SIGCONT)
        assert process.finish()[0] == 0

    out = flow.cli("resume", "last")

    assert (
        out.code == 4
        and f"2 files changed since the run last saw the workspace: {name}, mine.txt" in out.stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "deed", "left"),
    [
        ("mv data/a data/b", "echo mine > data/b", {"data/a": "a\n", "data/b": "mine\n"}),
        ("mkdir docs; echo agent > docs/a", "mv draft docs", {"docs/a": "draft\n"}),
        ("mkdir -p x/y; echo agent > x/y/a", "mkdir x; mv draft x/y", {"x/y/a": "draft\n"}),
        ("echo done >> draft/a", "echo done >> draft/a", {"draft/a": "draft\ndone\n"}),
    ],
    ids=["a move among ignored files", "a folder moved in", "one moved into a new one", "the same change"],
)
def test_a_clash_that_times_alone_would_miss_is_told(flow, back_end, listen, command, deed, left):
    flow.repo({".gitignore": "data/\n", "data/a": "a\n", "draft/a": "draft\n"})

    told = while_it_runs(flow, listen, command, lambda: subprocess.run(deed, shell=True, check=True))

    assert told.is_error and "None of this command's changes were saved" in told.text
    assert {name: (flow.workspace / name).read_text() for name in left} == left


def test_the_user_s_git_status_is_no_conflict(flow, back_end, listen):
    flow.repo({"a.txt": "a\n", "b.txt": "b\n"})

    def look():
        os.utime(flow.workspace / "b.txt", (1, 1))
        flow.git("status")

    told = while_it_runs(flow, listen, "echo b > a.txt; git commit -qam Agent", look, "commit")

    assert not told.is_error and flow.git("log", "--format=%s") == "Agent\nStart\n"


def test_an_index_that_has_landed_describes_the_real_files(flow, back_end):
    flow.repo({"a.txt": "a\n"})

    execute(flow, "echo b > a.txt; git commit -qam B", "--allow", "commit", grants=["commit"])

    assert flow.git("diff-index", "HEAD") == ""


@pytest.mark.slow
def test_displaced_files_never_show_in_a_workspace_on_another_disk(flow, back_end, monkeypatch):
    flow.write("a.txt", "a\n")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        monkeypatch.setenv("FLOWRUN_HOME", state)
        _, listed = bash(flow, ["echo b > a.txt", "ls -A; cat a.txt"], "--allow", "write")

    assert listed.text == "a.txt\nb"


def test_a_folder_that_becomes_a_link_leaves_a_resume_nothing_to_ask(flow, any_back_end):
    flow.repo({"d/e/f": "f\n"})
    execute(flow, "mv d moved; ln -s moved d", "--allow", "write", grants=["write"])

    assert flow.cli("resume", "last").code == 0 and (flow.workspace / "d").is_symlink()
