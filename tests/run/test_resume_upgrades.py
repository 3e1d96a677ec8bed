"""An upgrade that changes only a module of a bundled workflow, as the one with a fixer's prompt."""

import shutil

import pytest

from flowrun.core import folders
from tests.doubles.messages_api import text, tool

WARNING = "an upgrade has changed the bundled"


@pytest.fixture
def installed(flow, any_back_end, monkeypatch, tmp_path):
    """The workflows of an installation that has one more, `mend`."""
    package = tmp_path.resolve() / "installed/flowrun"
    for name in ("workflows", "schemas"):
        shutil.copytree(folders.bundled(name), package / name)
    monkeypatch.setattr(folders, "_PACKAGE", package)
    (package / "workflows/mend.js").write_text("import { TASK } from './lib/task.js'\nawait agent(TASK)")
    (package / "workflows/lib/task.js").write_text("export const TASK = 'Add a line.'")
    flow.api.reply = lambda request: (
        text("done") if request.turn else tool("Bash", command="echo line >> log.txt")
    )
    return package / "workflows"


@pytest.mark.parametrize("as_child", [False, True])
def test_a_writer_whose_prompt_an_upgrade_rewords_is_not_repeated(flow, installed, as_child):
    script = flow.script("await workflow('flowrun:mend')") if as_child else "flowrun:mend"
    assert flow.cli("run", script, "--allow", "write").code == 0
    assert WARNING not in flow.resume()[0].stderr
    (installed / "lib/task.js").write_text("export const TASK = 'Add one line.'")

    held, prompts = flow.resume()

    assert (held.code, prompts, (flow.workspace / "log.txt").read_text()) == (4, [], "line\n")
    assert f"{WARNING} mend" in held.stderr
    assert flow.resume("--redo", "#1")[0].code == 0


def test_a_script_that_runs_no_bundled_workflow_takes_no_notice_of_an_upgrade(flow, installed):
    assert flow.run("await agent('Add a line.')", "--allow", "write").code == 0
    (installed / "lib/task.js").write_text("")

    out, prompts = flow.resume()

    assert (out.code, prompts, WARNING in out.stderr) == (0, [], False)
