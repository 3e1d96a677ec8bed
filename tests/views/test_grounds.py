"""What a finding rests on: its basis, its experiment, the examiner and any dissent."""

import json

import pytest
from markdown_it import MarkdownIt

from tests.views.samples import (
    CALC,
    FRAGILE,
    ODD,
    assert_harmless,
    assert_in_order,
    experimenting,
    finding,
    markdown,
    page_data,
    reproduced,
    returning,
    sarif,
    vote,
)

FLIPS = ["as-is: exit code 1", "control: exit code 0"]
REASON = "As it is, the command exited with 1, twice. Under the control, it exited with 0."


@pytest.fixture
def project(flow, any_back_end):
    flow.repo({"calc.py": CALC})
    return flow


def terminal(flow):
    return flow.cli("show").stdout


def scripts(report):
    return [token.content for token in MarkdownIt("commonmark").parse(report) if token.info == "bash"]


def test_every_view_shows_the_basis_with_the_dissent(flow):
    votes = [vote("one", "confirmed"), vote("two", "unverified"), {**vote("three", "rejected"), "call": 1}]
    fault = finding("Fault", "confirmed", basis="reading", path="a.py", votes=votes)
    flow.run(returning({"summary": "", "findings": [fault]}, "await agent('Vote.')"))

    assert_in_order(terminal(flow), "basis: reading", "dissent: three #1 rejected\n", "three #1: rejected")
    assert_in_order(markdown(flow).partition("<details>")[0], "| reading |", "| three `#1` rejected |")
    [alert] = sarif(flow)["results"]
    assert_in_order(
        alert["message"]["text"], "Basis: reading.", "Dissent: three #1 rejected. three has a reason"
    )
    assert alert["properties"]["basis"] == "reading"
    assert alert["properties"]["dissent"] == [
        {"voter": "three", "outcome": "rejected", "reason": "three has a reason", "call": 1}
    ]


@pytest.mark.parametrize(
    ("outcome", "votes", "dissent"),
    [
        ("rejected", ["confirmed", "rejected"], "v0 confirmed"),
        ("confirmed", ["confirmed", "unverified"], ""),
        ("unverified", ["confirmed", "confirmed", "unverified"], ""),
        ("unverified", ["confirmed", "unverified", "rejected"], "v0 confirmed, v2 rejected"),
    ],
)
def test_a_finding_with_no_basis_shows_only_its_dissent(flow, outcome, votes, dissent):
    cast = [vote(f"v{number}", one) for number, one in enumerate(votes)]
    flow.run(returning({"summary": "", "findings": [finding("Old", outcome, votes=cast)]}))

    assert page_data(flow)["verdicts"]["findings"][0]["dissent"] == dissent
    for view in (terminal(flow).lower(), markdown(flow).lower()):
        assert ("dissent" in view.replace(str(flow.workspace.parent).lower(), "")) == bool(dissent)
        assert "basis:" not in view
        assert "| basis" not in view


def test_an_experiment_is_shown_from_the_record(project):
    project.run(experimenting())

    assert_in_order(terminal(project), "basis: experiment\n", f"experiment #1: $ {ODD['command']}", REASON)
    assert_in_order(
        markdown(project),
        *("| experiment |", REASON, ODD["command"], "File `test_odd.py`", "import calc", "+    return n / 2"),
        *(
            "As it is: **exit code 1**",
            "AssertionError: 1",
            "Under the control: **exit code 0**",
            "all is well",
        ),
    )
    experiment = sarif(project)["results"][0]["properties"]["experiment"]
    assert (experiment["command"], experiment["files"]) == (ODD["command"], ODD["files"])
    assert [arm["code"] for arm in experiment["arms"]] == [1, 0]
    views = (terminal(project), markdown(project), sarif(project), page_data(project)["verdicts"])
    assert "forged" not in json.dumps(views)


def test_a_basis_of_experiment_needs_one_on_record(project):
    copy = {"command": "forged", "result": {"outcome": "fails", "reason": "forged"}}
    given = [
        {},
        {"experiment": copy},
        *({"experiment": {**copy, "call": call}} for call in (1, 2, 99, [3], 3)),
    ]
    findings = [finding("Fault", "confirmed", basis="experiment", path="calc.py", **one) for one in given]
    before = f"""
        await flow.exec('true')
        await flow.experiment({{ command: 'true', files: 7 }}).catch(() => null)
        await flow.experiment({json.dumps(ODD | {"command": "true"})})
    """
    project.run(returning({"summary": "", "findings": findings}, before))

    bases = ["experiment (not on record)"] * 6 + ["experiment (inconclusive)"]
    assert [one["properties"]["basis"] for one in sarif(project)["results"]] == bases
    assert [one["basis"] for one in page_data(project)["verdicts"]["findings"]] == bases
    for view in (terminal(project), markdown(project)):
        assert_in_order(view, *bases)
        assert "forged" not in view


def test_the_script_works_when_it_is_copied_from_any_view(project):
    project.run(experimenting(FRAGILE))

    step = project.cli("show", "last", "1").stdout
    assert_harmless(step + markdown(project))
    copies = [
        *scripts(markdown(project)),
        step.partition("To reproduce it\n")[2],
        page_data(project)["verdicts"]["findings"][0]["experiment"]["reproduce"],
        sarif(project)["results"][0]["properties"]["experiment"]["reproduce"],
    ]
    assert copies == [project.show("last", "1")["result"]["reproduce"]] * 4
    assert reproduced(project, copies[0]) == FLIPS


@pytest.mark.slow
def test_a_name_that_a_ci_runner_would_obey_leaves_the_script_whole(project):
    project.run(experimenting({**ODD, "files": {**ODD["files"], "##[odd].txt": ""}}))

    assert_harmless(markdown(project))
    assert scripts(markdown(project)) == [project.show()["calls"][0]["result"]["reproduce"]]


def test_show_lays_out_all_of_an_experiment_step(project):
    project.run(experimenting())

    assert_in_order(
        project.cli("show", "last", "1").stdout,
        *(
            "Outcome: fails",
            REASON,
            "Command",
            "File test_odd.py\n  import calc\n",
            "Control: edits to calc.py",
        ),
        *(
            "+    return n / 2",
            "As it is: exit code 1",
            "AssertionError: 1",
            "Under the control: exit code 0",
        ),
    )


@pytest.mark.slow
def test_a_control_that_was_not_applied_is_still_shown(project):
    project.run(experimenting({**ODD, "control": {"edits": [{"path": "calc.py", "old": "zz", "new": "y"}]}}))

    assert_in_order(project.cli("show", "last", "1").stdout, "inconclusive", "(not applied)", "-zz", "+y")


@pytest.mark.slow
@pytest.mark.parametrize(("bad_news", "more"), [("confirmed", {"severity": "P1"}), ("rejected", {})])
def test_markdown_gives_its_room_to_the_experiments_of_bad_news(project, bad_news, more):
    long = {**ODD, "files": {**ODD["files"], "long.txt": "a line of text\n" * 1000}}
    other = "rejected" if bad_news == "confirmed" else "confirmed"
    rests = {"basis": "experiment", "experiment": {"call": 1}, **more}
    findings = [finding("Harmless", other, **rests)] * 30 + [finding("Pressing", bad_news, **rests)] * 2
    before = f"await flow.experiment({json.dumps(long)}); flow.verdict('rejected', 'bad')"
    project.run(returning({"summary": "", "findings": findings}, before))

    report = markdown(project)
    assert len(report) < 65_536
    first_two = report.partition("### Experiments")[2].partition("Harmless")[0]
    assert [reproduced(project, script) for script in scripts(first_two)] == [FLIPS] * 2
    assert "There is no room for" in report


@pytest.mark.slow
def test_the_examiner_a_fix_and_merged_reports_read_as_text(project):
    source = f"""
        const done = async promise => (await promise, promise.call)
        const before = await done(flow.experiment({json.dumps(ODD)}))
        const call = await done(agent('Examine.'))
        await flow.exec("sed -i 's|//|/|' calc.py", {{ grants: ['write'] }})
        const after = await done(flow.experiment({json.dumps({**ODD, "control": {}})}))
        const fix = {{ status: 'FIXED', reason: 'Divides truly.', files: ['calc.py'], test: 't.py' }}
        const fault = {{
          title: 'Fault', outcome: 'confirmed', path: 'calc.py', fix: {{ ...fix, before, after }},
          examiner: {{ call, outcome: 'confirmed', reason: 'It is the claim.' }},
          also: [{{ title: 'Rounds down', description: 'For odd numbers.' }}],
          votes: [{{ voter: 'one', outcome: 'confirmed', experiment: {{ call: before, reason: 'forged' }} }}],
        }}
        return {{ findings: [fault] }}
    """
    project.run(source, "--allow", "write")

    parts = [
        "examiner #2: confirmed. It is the claim.",
        "fix: FIXED. Divides truly.",
        "files of the fix: calc.py",
    ]
    parts += ["before the fix #1: exit code 1", "after the fix #4: exit code 0", "test of the fix: t.py"]
    parts += ["also reported as: Rounds down. For odd numbers."]
    for view in (terminal(project), markdown(project).replace("`", "")):
        assert_in_order(view, *parts, f"experiment #1: fails. {REASON}")
    assert_in_order(sarif(project)["results"][0]["message"]["text"].lower(), *map(str.lower, parts))


def test_a_users_own_keys_of_the_same_names_are_shown_as_they_are(flow):
    own = {"basis": "a hunch", "experiment": {"arm": "B"}, "fix": "sed", "also": ["x"], "examiner": "Ann"}
    flow.run(returning({"summary": "", "findings": [finding("Mine", "confirmed", **own)]}))

    assert page_data(flow)["verdicts"]["findings"][0]["rest"] == own
