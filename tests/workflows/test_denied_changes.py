"""The bundled workflows under a project's deny rules."""

import pytest

from tests.doubles.messages_api import result
from tests.policy.claude_settings import deny, sent


@pytest.fixture
def project(flow):
    deny(flow.workspace, "Read(./app/private/**)", "Read(*.pem)", "Bash(rm -rf*)", "Bash(git push:*)")
    hidden = dict.fromkeys(("app/private/a.py", "app/gone.pem", "app/kept.pem"), "hush\n")
    # This attribute outranks the one by which git takes a hidden file for binary.
    flow.repo({**hidden, "app/b.py": "old\n", ".gitattributes": "*.py diff=python\n*.pem diff\n"})
    flow.write("app/private/a.py", "hush again\n")
    flow.git("rm", "-q", "app/gone.pem")
    flow.api.reply = lambda request: result({"findings": []})


@pytest.mark.slow(but=["[.]"])
@pytest.mark.parametrize("start", [".", "app"])
def test_a_review_names_denied_files_and_shows_only_the_others(flow, project, monkeypatch, start):
    flow.write("app/b.py", "SHOWN-CHANGE\n")
    flow.git("commit", "-qam", "Second")
    monkeypatch.chdir(flow.workspace / start)

    out = flow.cli("review.js", "--read-only")

    assert out.code == 6, out.stderr
    unseen = {one["path"].removeprefix("app/"): one["source"] for one in out.result["unseen"]}
    assert unseen == {"private/a.py": True, "gone.pem": False}
    assert "SHOWN-CHANGE" in sent(flow) and "hush" not in sent(flow)
    assert "Deny rules keep 2 changed files from the agents" in out.stderr


def test_a_change_to_denied_files_alone_does_not_pass_a_review(flow, project):
    flow.git("commit", "-qam", "Second")
    assert flow.cli("review.js", "--read-only").code == 6


@pytest.mark.slow
def test_a_review_that_may_fix_can_measure_the_files(flow, project):
    flow.write("app/b.py", "new\n")
    words = ["-a", "base=HEAD", "-a", "paths=:!app/private"]
    out = flow.cli("review.js", *words, "-a", "fix=true", "--allow", "write")
    assert out.code == 0 and "hush" not in sent(flow), out.stderr
