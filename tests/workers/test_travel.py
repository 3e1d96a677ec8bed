"""What goes to a worker, and what stays."""

import json
import subprocess
import zlib
from pathlib import Path

import pytest

import flowrun
from tests.doubles.messages_api import result, text, tool
from tests.workers.test_same_results import EACH, places

pytestmark = pytest.mark.workers


@pytest.fixture(scope="module")
def team(server):
    server.start_worker().ready()
    yield server
    server.stop_workers()


def stored(cluster, run):
    """The pieces that a run put in the store."""
    pieces = []
    for pack in Path(cluster.store, "runs", run).glob("*"):
        rest = pack.read_bytes()
        while rest:
            pieces.append((inflater := zlib.decompressobj()).decompress(rest))
            rest = inflater.unused_data
    return pieces


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "packed"])
def test_hidden_files_and_credentials_never_travel(flow, team, packed):
    rules = json.dumps({"permissions": {"deny": ["Read(*.pem)"]}})
    files = {"key.pem": "SECRET-old\n", "deleted.pem": "SECRET-deleted\n", ".env": "SECRET-committed\n"}
    flow.repo({**files, "a.txt": f"PUBLIC {packed}\n", ".claude/settings.json": rules})
    flow.git("rm", "-q", "deleted.pem", ".env")
    flow.write("key.pem", "SECRET-new\n")
    flow.write(".gitignore", ".env\nbuild/\n")
    flow.git("add", "-A")
    flow.git("commit", "-qm", "More")
    for name in (".env", "build/out", "untracked.pem", ".git/hooks/pre-commit", "dropped"):
        flow.write(name, f"SECRET-{name}\n")
    flow.git("add", "dropped")
    flow.git("rm", "-qf", "dropped")
    flow.git("remote", "add", "origin", "https://user:SECRET-token@example.invalid/repo")
    flow.git("config", "http.extraheader", "Authorization: SECRET-header")
    (flow.home / ".netrc").write_text("SECRET-home")
    (flow.workspace / "home").symlink_to(flow.home / ".netrc")
    if packed:
        flow.git("repack", "-qad", "--keep-unreachable")
    commands = ["git cat-file --batch-all-objects --batch; git config --list", "git log -p && git status -s"]

    everything, log = flow.run(EACH, "--args", json.dumps(commands), *team.flags).result

    assert places(flow) == [[team.workers[-1].name]] * 2
    assert "PUBLIC" in everything["stdout"]
    assert "SECRET" not in everything["stdout"]
    assert (log["code"], log["stdout"].splitlines()[-1]) == (0, "?? home")
    sent = b"".join(stored(team, flow.show()["id"]))
    assert b"PUBLIC" in sent
    assert b"SECRET" not in sent


def test_each_command_sees_the_files_as_they_are_by_then(flow, team):
    flow.repo({"a.txt": "1\n", "dir/b.txt": "b\n", "file": "f\n"})
    changes = [
        "echo 2 > a.txt; echo t > /tmp/note",
        "echo 3 > a.txt; mv dir moved; rm file; mkdir file; echo in > file/in",
        "echo moved/ > .gitignore; echo x > moved/b.txt; git add -A; git commit -qm Second",
        "rm -r file .gitignore; ln -s a.txt file; git add -A",
    ]
    source = """
        const look = 'git status -s; git log --format=%s; cat /tmp/note; git ls-files -co | xargs grep -s .'
        const seen = []
        for (const change of args) {
          await flow.exec(change, { grants: ['commit'] })
          const there = await flow.exec(`${look}; :`)
          seen.push([there.stdout, (await flow.exec(look, { grants: ['commit'] })).stdout])
        }
        return seen"""
    seen = flow.run(source, "--args", json.dumps(changes), "--allow", "commit", *team.flags).result
    assert places(flow) == [[], [team.workers[-1].name], []] * 4
    assert "a.txt:2" in seen[0][0]
    # What git ignores is not there.
    seen[2][1] = seen[2][1].replace("moved/b.txt:x\n", "")
    assert [there for there, _ in seen] == [here for _, here in seen]


def test_a_worktree_travels_with_its_changes(flow, team):
    flow.repo({"a.txt": "one\n"})
    source = """
        await flow.exec('true')
        const worktree = await flow.worktree()
        await flow.exec('echo two > a.txt', { worktree, grants: ['write'] })
        const inside = await flow.exec('git diff; pwd', { worktree })
        const beside = await flow.exec(`cat a.txt ${worktree.path}/a.txt`)
        await worktree.discard()
        const after = await flow.exec('git status -s && git branch')
        return [inside.stdout.replace(worktree.path, 'TREE'), beside.stdout, after.stdout]"""
    inside, beside, after = flow.run(source, "--allow", "write", *team.flags).result
    assert inside.endswith("-one\n+two\nTREE\n")
    assert (beside, after) == ("one\ntwo\n", "* main\n")
    assert sum(map(bool, places(flow))) == 4


def test_a_folder_of_a_repository_with_a_submodule_gives_the_same(flow, team):
    flow.repo({"app/a.txt": "one\n", "other/b.txt": "b\n"})
    library = flow.workspace.parent / "library"
    subprocess.run(["git", "clone", "-q", flow.workspace, library], check=True)
    flow.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "app/lib")
    flow.write("app/lib/app/a.txt", "changed\n")
    flow.write("other/untracked", "SECRET\n")
    commands = ["git status -s; ls .. ../other; git -C lib diff; git -C lib log --format=%s"]
    given = ("--args", json.dumps(commands), "-C", flow.workspace / "app")

    here, there = flow.run(EACH, *given).result, flow.run(EACH, *given, *team.flags).result

    assert there == [{**one, "lacks": []} for one in here]
    assert ("+changed" in there[0]["stdout"], places(flow)) == (True, [[team.workers[-1].name]])
    assert b"SECRET" not in b"".join(stored(team, flow.show()["id"]))


def test_a_worker_fetches_only_what_it_lacks_and_rm_frees_only_that_run(flow, team):
    flow.repo({f"src/{number}.txt": f"CONTENT {number} of {flow.workspace}\n" for number in range(50)})
    script = flow.script("return (await flow.exec('cat src/7.txt; ls src | wc -l')).stdout")
    options = {"temporal": team.server.address, "store": team.store}
    first = flowrun.run_workflow(script, **options)
    flow.write("src/7.txt", "CONTENT changed\n")
    second = flowrun.run_workflow(script, **options)

    assert second.result == "CONTENT changed\n50\n"
    sent = [sum(piece.startswith(b"CONTENT") for piece in stored(team, one.id)) for one in (first, second)]
    assert sent == [50, 1]

    assert flow.cli("rm", first.id).code == 0
    assert (Path(team.store, "runs", first.id).exists(), bool(stored(team, second.id))) == (False, True)
    for cached in (team.workers[-1].home / ".local/state/flowrun/worker/content").iterdir():
        cached.unlink()
    assert flow.cli("resume", second.id, "--redo", "*").result == second.result


@pytest.mark.parametrize("grant", ["write", "network", "env=LANG", "read=/usr/share", "service=localhost:9"])
def test_a_command_that_holds_a_grant_stays_here(flow, team, grant):
    source = "return (await flow.exec('true', { grants: args })).code"
    kept = json.dumps([grant] * ("=" not in grant))
    assert flow.run(source, "--args", kept, "--allow", grant, *team.flags).result == 0
    assert places(flow) == [[]]


def test_an_agent_stays_here_if_it_could_ask_to_write_or_runs_no_command(flow, team):
    flow.write("a.txt", "one\n")
    uses = {"writer": tool("Bash", command="true"), "reader": tool("Read", file_path="a.txt")}
    flow.api.reply = lambda request: text("done") if request.turn else uses[request.prompt]
    assert flow.run("await agent('writer'); await agent('reader', { readOnly: true })", *team.flags).code == 0
    assert places(flow) == [[], []]


def test_a_script_among_many_other_files_does_not_take_them_along(flow, team):
    flow.script("", "other").write_bytes(bytes(33 << 20))
    out = flow.run("return (await flow.exec('true')).code", *team.flags)
    assert (out.result, places(flow)) == (0, [[]])
    assert "a folder of its own" in " ".join(out.stderr.split())


def test_a_check_that_needs_an_ignored_file_is_never_rejected(flow, team):
    flow.repo({".gitignore": "data/\n"})
    flow.write("data/rows", "a\nb\n")
    source = """
        import { check } from 'flowrun'
        const fails = await check('wc -l < data/rows', { expect: '2' })
        const misleads = await check('cat data/rows | wc -l', { expect: '2' })
        const wrong = await check('wc -l < data/rows', { expect: '3' })
        const passes = await check('! grep -r a data')
        const outcomes = [fails, misleads, wrong].map(one => one.outcome)
        return [...outcomes, passes.reason.endsWith('files: data.')]"""
    out = flow.run(source, *team.flags)
    assert out.result == ["confirmed", "confirmed", "rejected", True]
    assert "ran again on this machine" in " ".join(out.stderr.split())

    uses = [("Bash", {"command": "cat data/rows"}), ("Read", {"file_path": "data/rows"})]
    ran, read = flow.use_tools(uses, *team.flags, options={"readOnly": True})
    assert ("lacks these ignored files of the project: data" in ran.text, read.is_error) == (True, False)


def test_a_check_that_needs_a_package_from_outside_the_project_is_never_rejected(flow, team, monkeypatch):
    (programs := flow.home / "tools/bin").mkdir(parents=True)
    (programs / "rows").write_text("#!/bin/sh\necho a\n")
    (programs / "rows").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    source = """
        import { check } from 'flowrun'
        const outcome = async (...given) => (await check(...given)).outcome
        return [await outcome('rows | grep a'), await outcome('rows | grep b'), await outcome('true')]"""
    assert flow.run(source, *team.flags).result == ["confirmed", "rejected", "confirmed"]
    assert list(map(bool, places(flow))) == [True, False, True, False, True]


@pytest.mark.parametrize("ignored", ["data", ".cache"])
def test_an_arm_that_fails_for_want_of_an_ignored_file_decides_nothing(flow, team, ignored):
    flow.repo({".gitignore": f"{ignored}/\n", "uses.sh": f"cat {ignored}/rows\n", "spares.sh": "true\n"})
    flow.write(f"{ignored}/rows", "a\n")
    source = """
        const tried = (path, old, text) =>
          flow.experiment({ command: `sh ${path}`, control: { edits: [{ path, old, new: text }] } })
        const uses = `cat ${args[0]}/rows`
        return await Promise.all([
          tried('uses.sh', uses, 'true'), tried('spares.sh', 'true', uses), tried('uses.sh', uses, 'false'),
        ])"""
    tried = flow.run(source, "--args", json.dumps([ignored]), *team.flags).result
    assert [one["outcome"] for one in tried] == ["inconclusive", "inconclusive", "passes"]
    assert places(flow) == [[team.workers[-1].name, "local"]] * 3


def test_a_command_may_need_an_ignored_file_beside_its_workflow(flow, team):
    flow.repo({".gitignore": "__pycache__\n"})
    flow.write("__pycache__/a.pyc", "")
    assert flow.run("return (await flow.exec('false')).code", *team.flags).result == 1
    assert places(flow) == [[team.workers[-1].name]]

    flow.script("tool\n", ".gitignore")
    source = f"return (await flow.exec('sh {flow.script('echo ran', 'tool')}')).stdout"
    assert flow.run(source, *team.flags).result == "ran\n"


def test_a_review_sees_the_source_that_a_change_has_git_ignore(flow, team):
    flow.repo({"a.txt": "one\n"})
    flow.write(".gitignore", "secret.py\n")
    flow.write("secret.py", "print(1)\n")
    flow.api.reply = lambda request: result({"findings": []})
    here, there = (flow.cli("flowrun:review", "-a", "base=main", *flags) for flags in ((), team.flags))
    assert [one["path"] for one in here.result["unseen"]] == ["secret.py"]
    assert (there.code, there.result) == (here.code, here.result)


def test_a_screenshot_of_an_agents_own_server_brings_its_shell_back(flow, team, chromium):
    flow.write("index.html", "<h1>Hello</h1>")
    wait = "until curl -s localhost:8123 >/dev/null; do sleep 0.1; done"
    serve = ("Bash", {"command": f"python3 -m http.server 8123 >/dev/null 2>&1 & {wait}"})
    shot = ("Screenshot", {"target": "http://localhost:8123/"})
    _, moved, _, taken = flow.use_tools(
        [serve, shot] * 2, "--allow", "web", *team.flags, options={"readOnly": True}
    )
    assert ("Start your server again" in moved.text, len(taken.images)) == (True, 1)
    assert places(flow) == [[team.workers[-1].name, "local"]]
