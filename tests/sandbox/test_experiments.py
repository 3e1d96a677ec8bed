"""flow.experiment, with real commands in each sandbox."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.doubles.loopback import LoopbackServer
from tests.doubles.messages_api import quota, text

PYTHON = shlex.quote(sys._base_executable)
CALC = "def half(n):\n    return n // 2\n"
MEND = {"edits": [{"path": "calc.py", "old": "n // 2", "new": "n / 2"}]}
ODD = {
    "command": f"{PYTHON} test_odd.py",
    "files": {"test_odd.py": "import calc\nassert calc.half(3) == 1.5, calc.half(3)\n"},
    "control": MEND,
}


@pytest.fixture
def project(flow, any_back_end):
    flow.repo({"calc.py": CALC, ".gitignore": "built\n.env\n__pycache__\n"})
    return flow


def run(flow, *experiments, flags=()):
    out = flow.run(f"return await Promise.all({json.dumps(experiments)}.map(flow.experiment))", *flags)
    return out.result if len(experiments) > 1 else out.result[0]


def reproduced(flow, result):
    done = subprocess.run(
        ["bash"], input=result["reproduce"], cwd=flow.workspace, capture_output=True, text=True
    )
    return [line for line in done.stdout.splitlines() if ": exit code " in line]


def test_a_fault_fails_as_it_is_and_changes_nothing(project, back_end):
    result = run(project, ODD, flags=["--allow", "commit"])

    assert (result["outcome"], result["asIs"]["code"], result["control"]["code"]) == ("fails", 1, 0)
    assert "AssertionError: 1" in result["asIs"]["stderr"]
    assert "-    return n // 2\n+    return n / 2\n" in result["diff"]
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_sound_code_passes_if_the_control_breaks_it(project):
    files = {"test_odd.py": "import calc\nassert calc.half(3) == 1\n"}

    assert run(project, ODD | {"files": files})["outcome"] == "passes"


def test_what_does_not_flip_is_inconclusive(project):
    commands = [
        "true",
        "exit 1",
        f"{PYTHON} -c 'import clac'",
        f"{ODD['command']} 2>&1 | tail",
        "no-such-program",
    ]

    results = run(project, *(ODD | {"command": command} for command in commands))

    assert [one["outcome"] for one in results] == ["inconclusive"] * 5
    assert "a pipe may hide" in results[3]["reason"]
    assert "wrong import" in results[2]["reason"]


class Once(LoopbackServer):
    served = 0

    async def handle(self, connection, path, headers, data):
        self.served += 1
        connection.begin(200 if self.served == 1 else 404, {})
        connection.send([b""], end=True)


def test_a_flaky_command_is_inconclusive(project):
    with Once() as server:
        grant = f"service={server.url.removeprefix('http://')}"
        result = run(project, ODD | {"command": f"curl -fs {server.url}/"}, flags=["--allow", grant])

    assert (result["outcome"], result["asIs"]["code"], result["control"]) == ("inconclusive", 22, None)
    assert "flaky" in result["reason"]


def test_each_arm_starts_afresh(project, back_end):
    leaves = "test ! -e mark -a ! -e $TMPDIR/mark -a ! -e ~/mark && touch mark $TMPDIR/mark ~/mark"

    assert run(project, ODD | {"command": f"{leaves} && grep -q // calc.py"})["outcome"] == "passes"


@pytest.mark.slow
def test_a_hang_that_the_control_ends_fails(project):
    result = run(project, ODD | {"command": "! grep -q // calc.py || sleep 60", "timeoutMs": 1500})

    assert (result["outcome"], result["asIs"]["timedOut"]) == ("fails", True)


@pytest.mark.slow
def test_what_does_not_fit_the_files_is_inconclusive_and_says_why(project):
    project.write(".env", "KEY=secret\n")
    (project.workspace / "out").symlink_to(project.home)

    def edit(path, old):
        return {"control": {"edits": [{"path": path, "old": old, "new": "x"}]}}

    causes = {
        "exists already": {"files": {"calc.py": ""}},
        "a control cannot touch": edit("./test_odd.py", "1.5"),
        "occurs 0 times": edit("calc.py", "n % 2"),
        "occurs 3 times": edit("calc.py", "n"),
        "does not exist": edit("clac.py", "n"),
        "ignored .env file": edit(".env", "KEY"),
        "out/x is not a file of the project": {"files": {"out/x": ""}},
        "not a file of the project": {"files": {".git/hooks/x": ""}},
        "the same path": {"files": {"a": "", "./a": ""}},
        "names no commit": {"control": {"ref": "--help"}},
        "either `edits` or `ref`": {"control": MEND | {"ref": "HEAD"}},
        "needs a control": {"control": None},
    }

    results = run(project, *(ODD | change for change in causes.values()))

    assert {one["outcome"] for one in results} == {"inconclusive"}
    assert [
        one["reason"] for cause, one in zip(causes, results, strict=True) if cause not in one["reason"]
    ] == []
    assert not (project.home / "x").exists()


@pytest.mark.slow
def test_a_ref_brings_its_tracked_files_and_leaves_the_ignored(project, back_end):
    project.write("calc.py", CALC.replace("//", "/"))
    project.write("added.py", "")
    project.git("add", "-A")
    project.git("commit", "-qm", "Mend")
    project.write("untracked.py", "")
    project.write("built", "")
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")

    result = run(
        project, ODD | {"command": f"ls -I __pycache__; {ODD['command']}", "control": {"ref": "HEAD~1"}}
    )

    assert result["outcome"] == "passes"
    assert result["control"]["stdout"].split() == ["built", "calc.py", "test_odd.py"]
    assert "+    return n // 2" in result["diff"]
    assert reproduced(project, result) == ["as-is: exit code 0", "control: exit code 1"]
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before


@pytest.mark.parametrize(
    "saved", [CALC.encode(), CALC.replace("\n", "\r\n").encode("utf-8-sig"), CALC.strip().encode()]
)
def test_it_can_be_reproduced_with_no_flowrun(project, saved):
    project.write("my src/calc.py", saved)
    test = (
        "#!/bin/sh\n# it's $(awkward) \x1b[0m é\n" + f"{PYTHON} -c 'import calc; assert calc.half(3) == 1.5'"
    )
    edits = [{"path": "my src/calc.py", "old": "(n):\n    return n // 2", "new": "(n):\n    return n / 2"}]
    experiment = {"command": ["../t/run it"], "files": {"t/run it": test}, "cwd": "my src"}

    result = run(project, experiment | {"control": {"edits": edits}})

    assert result["outcome"] == "fails"
    assert reproduced(project, result) == ["as-is: exit code 1", "control: exit code 0"]
    assert (project.workspace / "my src/calc.py").read_bytes() == saved
    assert not (project.workspace / "t").exists()


@pytest.mark.slow
def test_old_bytecode_does_not_hide_a_control_of_the_same_size(project):
    project.write("calc.py", CALC)
    subprocess.run([sys._base_executable, "-m", "py_compile", "calc.py"], cwd=project.workspace, check=True)
    control = {"edits": [{"path": "calc.py", "old": "n // 2", "new": "n /  2"}]}

    assert run(project, ODD | {"control": control})["outcome"] == "fails"


@pytest.mark.slow
def test_it_runs_in_a_worktree(project):
    script = f"""const worktree = await flow.worktree()
        await flow.exec('sed -i s,//,/, calc.py', {{ worktree, grants: ['write'] }})
        return flow.experiment({{ ...{json.dumps(ODD)}, control: {{ ref: 'HEAD' }}, worktree }})"""

    assert project.run(script, "--allow", "write").result["outcome"] == "passes"
    assert (project.workspace / "calc.py").read_text() == CALC


def test_a_resume_replays_it(project):
    project.api.reply = lambda request: quota()
    script = f"""const step = flow.experiment({json.dumps(ODD | {"label": "odd", "phase": "Try"})})
        return [(await step).outcome, step.call, await agent('Go on.')]"""
    assert project.run(script).code == 4
    project.api.reply = lambda request: text("done")

    assert project.cli("resume", "last").result == ["fails", 1, "done"]
    call = project.show()["calls"][0]
    assert (call["kind"], call["label"], call["phase"], call["replayed"]) == (
        "experiment",
        "odd",
        "Try",
        True,
    )


def test_a_dry_run_simulates_it(project):
    result = run(project, ODD | {"command": "exit 7"}, flags=["--dry-run"])

    assert result["reason"] == "(simulated experiment)"
    assert result["asIs"]["code"] != 7


def test_it_is_refused_with_no_sandbox(project):
    out = project.run(f"return flow.experiment({json.dumps(ODD)})", "--no-sandbox")

    assert (out.code, project.git("status", "--porcelain")) == (1, "")
    assert "no throwaway layer" in out.stderr


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("'true'", "takes an object, not a string"),
        ("{}", "the command of flow.experiment() must be a string"),
        ("{ command: 'true', files: ['a'] }", "option files of flow.experiment()"),
        ("{ command: 'true', control: { edit: [] } }", "option control.edit of flow.experiment()"),
        ("{ command: 'true', files: { a: 'x'.repeat(1000001) } }", "at most 1000000 characters"),
    ],
)
def test_misuse_rejects(flow, given, cause):
    assert cause in flow.run(f"return flow.experiment({given}).catch(error => error.message)").result


def test_an_agent_that_is_given_the_tool_can_try_one_without_its_own_changes(project):
    uses = [
        ("Bash", {"command": "sed -i s,//,/, calc.py"}),
        ("Experiment", ODD),
        ("Experiment", ODD | {"command": "true"}),
    ]

    _, tried, empty = project.use_tools(uses, options={"readOnly": True, "tools": ["Bash", "Experiment"]})

    assert tried.text.startswith("fails.")
    assert "AssertionError: 1" in tried.text
    assert "inconclusive. " in empty.text
    assert "nothing shows that it can fail" in empty.text


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({}, 'there is no tool "Experiment"'),
        ({"tools": ["Experiment"]}, 'there is no tool "Experiment"'),
        ({"tools": ["Experiment", "Bash(ls:*)"]}, "shell is limited to"),
    ],
)
def test_the_tool_gives_no_more_than_the_agents_shell_has(project, options, refusal):
    assert refusal in project.use_tools([("Experiment", ODD)], options=options)[0].text


def test_a_control_can_make_a_missing_file(project):
    control = {"edits": [{"path": "data/rates.txt", "old": "", "new": "8\n"}]}

    result = run(project, {"command": "grep 8 data/rates.txt", "control": control})

    assert result["outcome"] == "fails"
    assert reproduced(project, result) == ["as-is: exit code 2", "control: exit code 0"]


@pytest.mark.slow
def test_a_reproduction_stays_in_its_copy_though_it_names_the_workspace(project):
    project.write("data.txt", "mine")
    command = f"cd {project.workspace} && echo fixture > data.txt && {ODD['command']}"

    result = run(project, ODD | {"command": command, "cwd": str(project.workspace)})

    assert reproduced(project, result) == ["as-is: exit code 1", "control: exit code 0"]
    assert (project.workspace / "data.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_reproduction_runs_the_copys_code_through_an_editable_install(project):
    project.write("src/lib.py", CALC)
    subprocess.run(
        [sys._base_executable, "-m", "venv", "--without-pip", ".venv"], cwd=project.workspace, check=True
    )
    [packages] = project.workspace.glob(".venv/lib/*/site-packages")
    (packages / "lib.pth").write_text(f"{project.workspace}/src\n")
    control = {"edits": [MEND["edits"][0] | {"path": "src/lib.py"}]}

    result = run(
        project,
        {"command": ".venv/bin/python -c 'import lib; assert lib.half(3) == 1.5'", "control": control},
    )

    assert reproduced(project, result) == ["as-is: exit code 1", "control: exit code 0"]
    assert (packages / "lib.pth").read_text() == f"{project.workspace}/src\n"
