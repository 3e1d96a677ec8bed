import subprocess

import pytest

from tests.sandbox.probes import PYTHON, bash

pytestmark = pytest.mark.usefixtures("back_end")

DEPTHS = pytest.mark.parametrize("name", ["d", "folder"], ids=["within PATH_MAX", "past PATH_MAX"])


def dig(name):
    return (
        f"{PYTHON} -c \"import os\nhere = os.open('.', 0)\nfor _ in range(1200):\n"
        f" os.mkdir('{name}', dir_fd=here)\n"
        f" below = os.open('{name}', 0, dir_fd=here); os.close(here); here = below\n"
        "os.write(os.open('leaf.txt', os.O_CREAT | os.O_WRONLY, dir_fd=here), b'found')\""
    )


@pytest.fixture(autouse=True)
def swept(flow):
    """pytest cannot remove such a tree itself."""
    yield
    subprocess.run(["rm", "-rf", flow.workspace, flow.state], cwd="/", check=True)


def nothing_is_left(flow):
    code = flow.cli("rm", "last").code
    return code == 0 and {path.parent.name for path in flow.state.rglob("*") if path.is_file()} <= {"ledger"}


@pytest.mark.slow
@DEPTHS
@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "outside git"])
def test_tools_work_beside_a_deep_folder_of_the_workspace(flow, name, in_git):
    flow.write("a.txt", "found\n")
    if in_git:
        flow.repo({})
    subprocess.run(dig(name), shell=True, check=True)

    told = bash(
        flow,
        ["cat a.txt; echo b > b.txt", ("Grep", {"pattern": "found"}), ("Glob", {"pattern": "**/a.txt"})],
        *("--allow", "write"),
    )

    assert told[0].text == "found" and "a.txt" in told[1].text and "a.txt" in told[2].text
    assert (flow.workspace / "b.txt").exists() and nothing_is_left(flow)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags"), [("d", ["--read-only"]), ("folder", ["--allow", "write"])], ids=["read-only", "writer"]
)
def test_deep_folders_that_commands_made_are_cleaned_up(flow, name, flags):
    flow.repo({"a.txt": "a\n"})

    *_, after = bash(
        flow, [*(f"cd {one} && {dig(name)}" for one in (".", "$TMPDIR", "~")), "cat a.txt"], *flags
    )

    assert after.text == "a" and not after.is_error and nothing_is_left(flow)


@pytest.mark.slow
@DEPTHS
def test_a_change_that_is_too_deep_to_save_fails_and_loses_nothing(flow, name):
    flow.repo({"a.txt": "a\n"})

    (made,) = bash(flow, [f"{dig(name)} && rm a.txt"], "--allow", "write")

    assert made.is_error and "folders deep" in made.text and len(made.text) < 3000
    assert sorted(path.name for path in flow.workspace.iterdir()) == [".git", "a.txt"]
