"""A run of a bundled workflow that resumes after an upgrade has changed that workflow."""

import pytest

from tests.doubles.messages_api import text, tool

WARNING = "an upgrade has changed the bundled build"
ARGS = ("-a", "task=Add a line.", "-a", "check=test -s log.txt", "--allow", "write")


@pytest.fixture(autouse=True)
def project(flow, any_back_end):
    flow.repo({"notes.txt": "notes\n"})
    flow.api.reply = lambda request: (
        tool("Bash", command="echo line >> log.txt")
        if request.turn == 0 and "Add a line." in request.prompt
        else text("done")
    )


def run_and_upgrade(flow, source):
    """The older installation is gone when the run resumes."""
    script = flow.script(source, "flowrun/workflows/build.js")
    assert flow.cli("run", script, *ARGS).code == 0
    script.unlink()


def test_the_resume_warns_that_agents_are_paid_for_again(flow):
    run_and_upgrade(flow, "await agent('Look around.')")

    out, prompts = flow.resume()

    assert out.code == 0 and prompts
    assert WARNING in out.stderr


def test_a_writer_is_not_repeated_until_it_is_named(flow):
    run_and_upgrade(flow, "await agent(args.task, { label: 'writer' })")

    held, prompts = flow.resume()

    assert (held.code, prompts) == (4, [])
    assert '"writer" already had effects' in held.stderr
    assert (flow.workspace / "log.txt").read_text() == "line\n"

    assert flow.resume("--redo", "writer")[0].code != 4


def test_an_unchanged_bundled_workflow_draws_no_warning(flow):
    assert flow.cli("run", "build", *ARGS).code == 0

    out, prompts = flow.resume()

    assert (out.code, prompts) == (0, [])
    assert WARNING not in out.stderr
