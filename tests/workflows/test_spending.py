"""A workflow that will need a grant or a person's yes stops before its first request."""

import pytest


@pytest.mark.parametrize(
    ("command", "grant"),
    [
        (["review.js", "a.py", "-a", "fix=true"], "write"),
        (["review.js", "a.py", "-a", "fix=true", "-a", "test=true"], "commit"),
        (["fact-check.js", "The bridge is long."], "web"),
        (["research.js", "How long is the bridge?"], "web"),
        (["go-no-go.js", "-a", "web=true"], "web"),
    ],
)
def test_a_grant_is_asked_for_before_anything_is_spent(flow, command, grant):
    flow.write("a.py", "pass\n")
    out = flow.cli(*command)
    assert (out.code, flow.api.requests) == (4, [])
    assert f"--allow {grant}" in out.stderr


def test_a_large_audit_says_how_many_agents_it_means_before_it_spends(flow):
    for number in range(5000):
        flow.write(f"src/{number % 50}/{number}.py", "")
    out = flow.cli("audit.js")
    assert (out.code, flow.api.requests) == (4, [])
    assert "5,000 agents in each pass, and up to 15,000 agents" in " ".join(out.stderr.split())


def test_an_audit_of_one_pass_gives_one_number(flow):
    flow.write("a.py", "")
    out = flow.cli("audit.js", "-a", "maxPasses=1", "-a", "askAbove=0")
    assert "1 file to audit: that is 1 agent, plus one for each finding." in " ".join(out.stderr.split())
