"""actionlint, with shellcheck. `.ci/run` installs both in .cache/linters."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.action.runner import ACTION
from tests.docs.test_manual import DOCS, blocks
from tests.harness import ROOT, require

pytestmark = pytest.mark.slow

PATH = f"{ROOT / '.cache/linters/bin'}{os.pathsep}{os.environ['PATH']}"
WORKFLOWS = [
    block for page in DOCS.rglob("*.md") for block in blocks(page, "yaml") if re.search("^jobs:", block, re.M)
]


@pytest.fixture
def lint(flow):
    """Gives actionlint's complaints of a workflow, in a repository that has the Action."""
    require(all(shutil.which(one, path=PATH) for one in ("actionlint", "shellcheck")), "needs actionlint")
    flow.repo({"action.yml": (ROOT / "action.yml").read_text()})

    def run(workflow):
        flow.write(".github/workflows/review.yml", re.sub(r"uses: OWNER/flowrun@\w+", "uses: ./", workflow))
        done = subprocess.run(["actionlint"], env={"PATH": PATH}, capture_output=True, text=True)
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return done.stdout

    return run


def test_the_manuals_workflow_uses_the_action_rightly(lint):
    [workflow] = WORKFLOWS
    assert lint(workflow) == ""
    assert 'input "key" is not defined in action "flowrun review"' in lint(
        workflow.replace("signing-key", "key")
    )


def test_the_actions_steps_pass(lint):
    """actionlint does not look into an action's steps, so they are given to it as a workflow's."""
    inputs = {name: {"type": "string", "default": one["default"]} for name, one in ACTION["inputs"].items()}
    outputs = {name: one["value"] for name, one in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"review": job}})
    assert lint(workflow) == ""
    assert 'property "option" is not defined' in lint(workflow.replace("inputs.options", "inputs.option"))
    assert "SC2086" in lint(workflow.replace('"$GITHUB_ACTION_PATH/action"', "$GITHUB_ACTION_PATH/action"))
    subprocess.run(["shellcheck", ROOT / "action/install.sh"], env={"PATH": PATH}, check=True)
