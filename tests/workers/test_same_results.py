"""A call gives on a worker what it gives on one machine, with either sandbox."""

import json
import os
import random

import pytest

pytestmark = pytest.mark.workers

EACH = "const all = []; for (const one of args) all.push(await flow.exec(one)); return all"


def places(flow):
    return [call["workers"] for call in flow.show()["calls"]]


def test_commands_see_the_same_paths_files_and_history(flow, served):
    flow.repo({"a.txt": "one\n", "src/b.py": "import os\nprint(os.getcwd()[::-1], __file__)\n", "gone": ""})
    flow.git("tag", "-am", "First", "v1")
    flow.git("gc", "-q")
    flow.write("a.txt", "two\n")
    flow.git("commit", "-qam", "Second")
    flow.write("a.txt", "staged\n")
    flow.git("add", "a.txt")
    flow.write("a.txt", "uncommitted\n")
    flow.write("run.sh", "#!/bin/sh\necho ran\n").chmod(0o755)
    flow.write(os.fsdecode(b"caf\xe9"), "not UTF-8\n")
    (flow.workspace / "gone").unlink()
    (flow.workspace / "empty").mkdir()
    (flow.workspace / "link").symlink_to(flow.workspace / "a.txt")
    own = flow.script("beside the script\n", "data.txt")
    commands = [
        f"pwd -P | rev; echo $PWD | rev; cat {flow.workspace}/a.txt link caf* {own}; realpath link | rev",
        "./run.sh; ls -A . empty; stat -c '%a %Y' run.sh; cd src && python3 b.py",
        "git status --short --branch; git diff; git diff --cached; git log -p; git describe; git fsck",
        "git rev-parse --show-toplevel | rev; git config user.name; cat missing; exit 3",
    ]

    here = flow.run(EACH, "--args", json.dumps(commands)).result
    there = flow.run(EACH, "--args", json.dumps(commands), *served.flags).result

    assert there == [{**one, "lacks": []} for one in here]
    assert [one["code"] for one in there] == [0, 0, 0, 3]
    assert places(flow) == [[served.workers[-1].name]] * 4


def test_an_agent_is_told_the_same_by_every_tool(flow, served):
    rules = json.dumps({"permissions": {"deny": ["Read(keys/**)", "Bash(curl *)"]}})
    flow.repo({"a.txt": "one\n", "keys/id": "KEY\n", ".gitignore": ".env\n", ".claude/settings.json": rules})
    flow.write(".env", "TOKEN=1\n")
    flow.write("private.txt", "MINE\n")
    uses = [
        ("Bash", {"command": f"echo two > a.txt; echo t > /tmp/t; ln -s {flow.workspace}/a.txt l; ls -A"}),
        ("Read", {"file_path": str(flow.workspace / "l")}),
        ("Read", {"file_path": "/tmp/t"}),
        ("Glob", {"pattern": "*.txt", "path": str(flow.workspace)}),
        ("Grep", {"pattern": "two|KEY|MINE", "output_mode": "content"}),
        *(("Read", {"file_path": name}) for name in (".env", "keys/id", "private.txt", "none", "~/.ssh/id")),
        ("Bash", {"command": "cat keys/id private.txt; git status --short; git log -p --format=%s"}),
        ("Bash", {"command": "git show HEAD:keys/id"}),
        ("Bash", {"command": "curl --version"}),
    ]
    options = {"readOnly": True, "disallowedTools": [f"Read(/{flow.workspace}/private.txt)"]}

    here = [one.text for one in flow.use_tools(uses, options=options)]
    there = [one.text for one in flow.use_tools(uses, *served.flags, options=options)]

    assert there == here
    assert "two" in there[1]
    assert places(flow) == [[served.workers[-1].name]]
    assert f"Ran on {served.workers[-1].name}" in " ".join(flow.cli("show", "last", "1").stdout.split())


def test_a_long_output_is_saved_where_it_would_be_here(flow, served):
    flow.repo({})
    run = "$(echo $HOME | sed 's,/home$,,')"
    uses = [("Bash", {"command": "seq 100000"}), ("Bash", {"command": f"tail -1 {run}/output/1.stdout"})]
    first, second = flow.use_tools(uses, *served.flags, options={"readOnly": True})
    assert f"is in {flow.state}/work/{flow.show()['id']}/calls/1/output/1.stdout]" in first.text
    assert second.text == "100000"


def test_what_is_too_large_for_a_payload_goes_through_the_store(flow, served):
    text = random.Random(1).randbytes(3 << 20).hex()
    flow.write("large.txt", text)
    source = """
        const { stdout } = await flow.exec('cat large.txt')
        return [stdout.length, (await flow.exec('cmp - large.txt', { stdin: stdout })).code]"""
    assert flow.run(source, *served.flags).result == [len(text), 0]
    assert places(flow) == [[served.workers[-1].name]] * 2


def test_an_experiment_compares_with_another_commit(flow, served):
    flow.repo({"calc.py": "half = lambda n: n / 2\n"})
    flow.write("calc.py", "half = lambda n: n // 2\n")
    flow.git("commit", "-qam", "Break it")
    source = """return await flow.experiment({ command: 'python3 t.py', control: { ref: 'HEAD^' },
        files: { 't.py': 'import calc\\nassert calc.half(3) == 1.5\\n' } })"""

    here, there = flow.run(source).result, flow.run(source, *served.flags).result

    assert (there["outcome"], there) == ("fails", here)
    assert places(flow) == [[served.workers[-1].name]]


def test_a_command_gets_nothing_of_the_workers_own(flow, served):
    worker = served.workers[-1]
    (worker.home / "notes").write_text("WORKERS-SECRET")
    (flow.workspace / "link").symlink_to(worker.home / "notes")
    uses = [
        (
            "Bash",
            {"command": f"env; cat link {worker.home}/notes; ls {worker.home}/.local/state/*/*/content"},
        ),
        ("Read", {"file_path": "link"}),
    ]
    ran, read = flow.use_tools(uses, *served.flags, options={"readOnly": True})
    assert "PATH=" in ran.text
    assert "WORKERS-SECRET" not in ran.text + read.text
    assert (ran.is_error, "outside the workspace" in read.text) == (True, True)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "sandlock"])
def test_a_workspace_may_lie_where_the_worker_keeps_programs(flow, make_cluster, sandbox, tmp_path_factory):
    flow.repo({"a.txt": "one\n"})
    programs = {"JAVA_HOME": str(tmp_path_factory.getbasetemp()), "FLOWRUN_SANDBOX": sandbox}
    with make_cluster() as cluster:
        cluster.start_worker(variables=programs).ready()
        ran = flow.run("return await flow.exec('pwd -P; cat a.txt')", *cluster.flags).result
    assert ran["stdout"] == f"{flow.workspace}\none\n"
