"""A dry run that saw only a part of a workflow does not price it."""

import pytest

META = "export const meta = { phases: [{ title: 'Find' }, { title: 'Verify' }, { title: 'Report' }] }\n"
FIND = "phase('Find'); const found = await agent('find')\n"
REST = "phase('Verify'); await agent('verify'); phase('Report')\n"
EARLY = f"{FIND}if (found !== 'bugs') return 'clean'\n{REST}"


def words(text):
    return " ".join(text.replace("\\", "").split())


def test_every_view_names_the_unreached_phases_in_place_of_a_price(flow):
    shown = [flow.run(META + EARLY, "--dry-run", *flags).stderr for flags in ((), ("-q",))]
    shown += [flow.cli("report", "--format", form, "-o", "-").stdout for form in ("md", "sarif", "html")]
    for text in map(words, shown):
        assert 'these phases: "Verify", "Report"' in text
        assert "Rough cost" not in text
    assert flow.show()["exit_code"] == 0


@pytest.mark.parametrize(
    ("source", "unreached"),
    [
        (EARLY, ["Verify", "Report"]),
        (f"{META}{FIND}phase('Verify'); await parallel([]); phase('Report')", ["Verify"]),
        (
            f"{META}{FIND}await pipeline([], () => agent('x', {{ phase: 'Verify' }})); phase('Report')",
            ["Verify"],
        ),
        (f"{FIND}phase('Verify'); for (const one of []) await agent(one); phase('Report')", ["Verify"]),
        (f"{META}{FIND}phase('Verify'); await Promise.all([].map(agent)); phase('Report')", ["Verify"]),
        (f"{FIND}phase('Verify'); if (found !== 'bugs') return 0; return agent('x')", ["Verify"]),
        (f"{FIND}if (found === 'bugs') await agent('x', {{ phase: 'Verify' }})", ["Verify"]),
        (
            f"const ask = (x) => agent(x), judge = (x) => ask(x)\n{FIND}phase('Verify'); [].map(judge)",
            ["Verify"],
        ),
        ("await workflow({ scriptPath: 'child.js' })", ["Verify", "Report"]),
        (f"{META}{FIND}missing\n{REST}", ["Verify", "Report"]),
        (f"{FIND}missing", []),
        (f"{FIND}await parallel([() => agent(missing)])", []),
    ],
)
def test_a_dry_run_that_was_cut_short_gives_no_estimate(flow, source, unreached):
    flow.write("child.js", META + EARLY)
    out = flow.run(source, "--dry-run")
    assert "No estimate" in out.stderr and "Rough cost" not in out.stderr
    assert flow.show()["unreached_phases"] == unreached


def test_a_phase_that_needs_no_agent_leaves_the_estimate(flow):
    source = f"{META}{FIND}{REST}return await tidy(found)\nasync function tidy(one) {{ return one }}"
    assert "Rough cost of a real run: $" in flow.run(source, "--dry-run").stderr


def test_a_phase_that_was_passed_over_before_any_invented_answer_leaves_the_estimate(flow):
    source = f"phase('Scope'); const files = args ?? await agent('list')\n{FIND}"
    assert "Rough cost of a real run: $" in flow.run(source, "a.py", "--dry-run").stderr


def test_a_real_run_may_skip_phases_in_silence(flow):
    assert flow.run(META + EARLY, "-q").stderr == ""
