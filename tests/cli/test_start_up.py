"""The SDK's import begins early, and only in a run that is likely to need it."""

import pytest

AGENT = "if (args) await agent('x')\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flags"),
    [("return 1", ()), (AGENT, ("--dry-run",)), (AGENT, ("--model", "codex/x"))],
)
def test_a_run_that_cannot_need_the_sdk_does_not_begin_to_import_it(flow, monkeypatch, script, flags):
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    run = flow.spawn("run", flow.script(script), *flags)

    assert ("/anthropic/" in run.communicate()[1], run.returncode) == (False, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "code", "printed"), [("return 7", 0, "7\n"), ("throw 7", 1, "")])
def test_a_run_that_ends_during_the_import_keeps_its_result(flow, monkeypatch, ending, code, printed):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    run = flow.spawn("run", flow.script(AGENT + ending))

    assert (run.communicate()[0], run.returncode) == (printed, code)
