"""`flowrun diff`."""

import json

import pytest

from tests.doubles.replies import error, text
from tests.history.records import made, record_of
from tests.released.records import snapshot


def compared(flow, *runs):
    shown = flow.cli("diff", *runs)
    assert shown.code == 0, shown.stderr
    return flow.cli("diff", *runs, "--json").result, shown.stdout


def of_results(flow, *results):
    return compared(flow, *(made(flow, f"return {json.dumps(one)}") for one in results))


def rows(shown):
    return [" ".join(row.split()) for row in shown.splitlines()]


def test_two_like_runs_differ_in_nothing(flow):
    facts, shown = compared(flow, made(flow), made(flow))

    assert [facts[key] for key in ("args", "script", "findings", "result")] == [[], [], None, []]
    assert {"Args the same", "Script the same", "Calls 1 the same", "Result the same"} <= set(rows(shown))


def test_the_ending_args_script_and_result_are_compared(flow):
    source = "log('x')\nflow.verdict('%s')\nreturn { n: args.n * 2 }"
    runs = [made(flow, source % word, "-a", f"n={n}") for word, n in (("confirmed", 1), ("rejected", 2))]

    facts, shown = compared(flow, *runs)

    assert facts["args"] == [{"path": ".n", "before": 1, "after": 2}]
    assert facts["result"] == [{"path": ".n", "before": 2, "after": 4}]
    assert facts["script"][2:4] == ["-flow.verdict('confirmed')", "+flow.verdict('rejected')"]
    assert {"Status completed rejected", "Verdict passed failed", *facts["script"][2:4]} <= set(rows(shown))


def test_calls_are_matched_by_label(flow):
    flow.api.reply = lambda request: error(400) if request.prompt == "bad" else text(request.prompt)
    source = "for (const [label, prompt, model] of %s) await agent(prompt, { label, model })"
    before = [["plan", "p"], ["vote", "1"], ["vote", "2"], ["check", "c"], ["old", "o"]]
    after = [["new", "n"], ["vote", "2"], ["vote", "1"], ["plan", "p", "opus"], ["check", "bad"]]

    facts, shown = compared(flow, *(made(flow, source % json.dumps(one)) for one in (before, after)))

    assert [(call["label"], call["change"], call["differs"]) for call in facts["calls"]] == [
        ("new", "added", []),
        ("vote", "same", []),
        ("vote", "same", []),
        ("plan", "changed", ["model", "options"]),
        ("check", "changed", ["status", "prompt", "result", "error"]),
        ("old", "removed", []),
    ]
    assert "~ check (#4 to #5): status completed -> failed; differs in prompt, result, error" in rows(shown)
    assert facts["after"]["cost"] == flow.show()["cost"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ([1], [True], [{"path": ".[0]", "before": 1, "after": True}]),
        ([1, 2, 3], [1, 9, 2, 3], [{"path": ".[1]", "after": 9}]),
        ([1, 1], [1], [{"path": ".[0]", "before": 1}]),
        ({"a b": None}, {}, [{"path": '."a b"', "before": None}]),
        ("a\nb", 0, [{"path": ".", "before": "a\nb", "after": 0}]),
        ({"findings": [1]}, {"findings": [2]}, [{"path": ".findings[0]", "before": 1, "after": 2}]),
    ],
)
def test_any_two_results_are_compared(flow, before, after, expected):
    assert of_results(flow, before, after)[0]["result"] == expected


def finding(title, **more):
    return {"title": title, "outcome": "confirmed", "path": "a.py", **more}


def test_findings_are_matched_by_id_and_else_by_title_and_path(flow):
    before = [
        finding("Off by one", id="a", state="new"),
        finding("Leak", id="b"),
        finding("Race"),
        finding("Typo"),
    ]
    after = [
        finding("Race", id="d"),
        finding("Leak", id="c"),
        finding("Misses the last", id="a", state="fixed"),
    ]
    after.append(finding("Typo"))
    results = [
        {"subject": {"name": "main..HEAD", "commit": commit * 40, "base": "0" * 40}, "findings": findings}
        for commit, findings in (("1", before), ("2", after))
    ]

    facts, shown = of_results(flow, *results)

    assert [(one["id"], one["change"], one["differs"]) for one in facts["findings"]] == [
        ("d", "changed", ["id"]),
        ("c", "added", []),
        ("a", "changed", ["title", "state"]),
        (None, "same", []),
        ("b", "removed", []),
    ]
    assert [change["path"] for change in facts["result"]] == [".subject.commit"]
    assert {"state new -> fixed; differs in title", "Commit 111111111111 222222222222"} <= set(rows(shown))


def test_a_run_that_failed_has_not_removed_any_finding(flow):
    found = made(flow, f"return {json.dumps({'findings': [finding('Leak', id='a')]})}")

    facts, shown = compared(flow, found, failed := made(flow, "throw new Error('no luck')"))

    assert facts["findings"] is None and "no luck" in shown
    assert f"Result run {failed} gave none" in rows(shown)


def test_a_dry_run_is_labelled_and_has_no_cost_to_subtract(flow):
    shown = compared(flow, made(flow), dry := made(flow, "return agent('a')", "--dry-run"))[1]

    assert f"Run {dry} is simulated" in shown
    assert next(row for row in rows(shown) if row.startswith("Cost")).endswith(" simulated")


def test_long_values_show_where_they_part(flow):
    source = "return { line: 'x'.repeat(999) + args, text: 'row\\n'.repeat(9000) + args + '\\nend' }"
    shown = compared(flow, made(flow, source, "old"), made(flow, source, "new"))[1]

    assert {"@@ -9001,1 +9001,1 @@", "-old", "+new", f'+ …{"x" * 20}new"'} <= set(rows(shown))


def test_a_long_difference_is_cut_and_says_so(flow):
    facts, shown = of_results(flow, list(range(100)), list(range(100, 200)))
    assert len(facts["result"]) == 100 and "and 240 more lines" in shown


def test_what_a_run_holds_stays_text(flow):
    nasty = "\x1b[2J\n::error::x ##[group]"
    source = "await agent('a', { label: args }); return { [args]: args, findings: [{ title: args }] }"
    shown = compared(flow, made(flow, source, "plain"), made(flow, source, nasty))[1]

    assert "\x1b" not in shown and "##[" not in shown
    assert not any(row.startswith("::") for row in rows(shown))


def test_a_live_run_compares_with_one_of_the_first_release(flow, live):
    snapshot.restore(flow, "0.1.0", "mid-agent")
    old, run = flow.show()["id"], live.in_thread("return flow.ask('Go on?')")
    live.until(lambda state: state.questions)

    facts = compared(flow, old, run)[0]

    assert (facts["after"]["status"], facts["calls"][0]["change"]) == ("running", "added")
    assert "+return flow.ask('Go on?')" in facts["script"]


def test_an_unknown_or_damaged_run_is_named(flow):
    run = made(flow, "return 1")
    record_of(flow, "deadbeef").write_text("no record")
    for other, code in (("nonsense", 2), ("deadbeef", 1)):
        out = flow.cli("diff", run, other)
        assert (out.code, other in out.stderr, out.stdout) == (code, True, "")
