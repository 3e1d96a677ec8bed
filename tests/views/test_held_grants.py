"""The grants that an agent held are shown apart from those that it could only ask for."""

import re

import pytest


def test_an_agent_that_was_granted_nothing_shows_none(flow):
    flow.run("return await agent('a')")

    shown = flow.cli("show", "last", "1").stdout

    assert re.search(r"Grants +none\n +Can ask +write, commit, web, network\n", shown)


def test_the_report_shows_them_apart(flow):
    flow.run("return await agent('a')", "--allow", "write")
    flow.cli("report", "last", "-o", "report.html")
    page = (flow.workspace / "report.html").read_text()
    assert re.search(r'"Grants"[:,] ?"write"\W+Can ask"[:,] ?"commit, web, network"', page)


def test_a_dry_runs_plan_shows_them_apart(flow):
    out = flow.run("return await agent('a')", "--dry-run", "--allow", "web")
    assert "web; can ask for write, commit, network" in " ".join(out.stderr.split())


@pytest.mark.parametrize(
    ("allow", "options", "held", "grants"),
    [
        ("commit", "{}", ["write", "commit"], ["write", "commit", "web", "network"]),
        ("web", "{ grants: ['web=a.example', 'network'] }", ["web=a.example"], ["network", "web=a.example"]),
        ("write", "{ grants: ['write=.claude/a'] }", [], ["write=$/.claude/a"]),
        ("write", "{ readOnly: true }", [], ["web"]),
    ],
)
def test_json_has_the_held_grants_beside_all_of_them(flow, allow, options, held, grants):
    flow.run(f"return await agent('a', {options})", "--allow", allow)
    [call] = flow.show()["calls"]
    assert call["held_grants"] == held
    assert call["grants"] == [grant.replace("$", str(flow.workspace)) for grant in grants]
