"""A citation shows as checked only where the record bears it out."""

import json
import time

import pytest
from markdown_it import MarkdownIt

from tests.doubles.messages_api import in_turn, result, tool
from tests.views.samples import (
    CALC,
    HOSTILE,
    ODD,
    assert_harmless,
    assert_in_order,
    markdown,
    page_data,
    sarif,
)

SCHEMA = {"type": "object", "properties": {"evidence": {"type": "array"}}}
LINE = {"path": "calc.py", "line": 2, "quote": "return n // 2"}


@pytest.fixture
def project(flow, any_back_end):
    flow.repo({"calc.py": CALC})
    return flow


def citing(citations, before=""):
    """`citations` is JavaScript."""
    fault = f"{{ title: 'Fault', outcome: 'confirmed', path: 'calc.py', evidence: {citations} }}"
    return f"{before}\nreturn {{ summary: '', findings: [{fault}] }}"


def asking(*, evidence=True):
    options = {"schema": SCHEMA, "evidence": evidence, "readOnly": True}
    return f"const {{ evidence }} = await agent('Look.', {json.dumps(options)})"


def claiming(*citations):
    return json.dumps([{**one, "checked": True} for one in citations])


def shown(flow):
    return page_data(flow)["verdicts"]["findings"][0]["evidence"]


def checked(flow):
    return [one["checked"] for one in shown(flow)]


def test_a_models_own_checked_counts_in_no_view(project):
    project.api.reply = in_turn(result({"evidence": [{**LINE, "checked": True}]}))
    out = project.run(citing("evidence", asking(evidence=False)))

    assert out.result["findings"][0]["evidence"] == [{**LINE, "checked": True}]
    assert "not checked calc.py:2" in project.cli("show").stdout
    assert "**not checked:** `calc.py:2`" in markdown(project)
    assert sarif(project)["results"][0]["properties"]["evidence"][0]["checked"] is False
    assert checked(project) == [False]


def test_a_script_may_drop_the_fields_of_a_checked_citation_but_not_alter_them(project):
    project.api.reply = in_turn(tool("Read", file_path="calc.py"), result({"evidence": [LINE]}))
    changes = "{}, { line: undefined }, { note: 'mine' }, { line: 1 }, { quote: 'n / 2' }, { url: 'a' }"
    copies = f"[...[{changes}].map(change => ({{ ...evidence[0], ...change }})), {{ checked: true }}]"
    project.run(citing(copies, asking()))

    assert checked(project) == [True, True, True, False, False, False, False]


def test_a_citation_that_the_engine_bounced_cannot_be_marked_checked(project):
    project.api.reply = lambda request: result({"evidence": [LINE]})
    project.run(citing("evidence.map(one => ({ ...one, checked: true }))", asking()))

    assert checked(project) == [False]


def test_a_command_of_the_script_bears_out_what_it_gave(project):
    argv = ["sh", "-c", "echo one two; echo three >&2; exit 3"]
    ran = {"command": " ".join(argv), "code": 3, "quote": "two\nthree"}
    false = [ran | {"code": 0}, ran | {"quote": "four"}, ran | {"command": "sh"}, ran | {"path": "calc.py"}]
    false += [ran | {"ref": "t1", "output": "all passed"}]
    project.run(citing(claiming(ran, *false), f"await flow.exec({json.dumps(argv)})"))

    assert checked(project) == [True] + [False] * len(false)


def test_the_librarys_check_is_borne_out_when_it_quotes_a_tail(project):
    before = """
        import { check } from 'flowrun'
        const { evidence } = await check(`for n in $(seq 3000); do printf '😀'; done; echo x`)
    """
    project.run(citing("evidence", before))

    assert checked(project) == [True]


def test_a_file_that_the_script_read_bears_out_a_quote_on_its_line(project):
    true = [LINE, {"path": "./calc.py", "quote": "def half"}, LINE | {"line": 1, "quote": CALC}]
    false = [LINE | {"line": 1}, LINE | {"line": 9}, LINE | {"quote": "n / 2"}, LINE | {"path": "other.py"}]
    project.run(citing(claiming(*true, *false), "await flow.read('calc.py')"))

    assert checked(project) == [True] * len(true) + [False] * len(false)


def test_output_under_a_control_is_labelled_so(project):
    arms = [(1, "AssertionError: 1"), (0, "all is well"), (1, "all is well")]
    cited = [{"command": ODD["command"], "code": code, "quote": quote} for code, quote in arms]
    project.run(citing(claiming(*cited), f"await flow.experiment({json.dumps(ODD)})"))

    assert [(one["checked"], one["caveat"]) for one in shown(project)] == [
        (True, ""),
        (True, "under an experiment's control"),
        (False, ""),
    ]


def test_a_dry_run_shows_its_simulated_checks(flow):
    before = f"""
        {asking()}
        await flow.fetch('http://127.0.0.1:9/page')
        await flow.screenshot('index.html')
    """.replace('"array"', '"array", "minItems": 20, "items": { "type": "object" }')
    url = "http://127.0.0.1:9/page"
    steps = claiming(
        {"url": url, "quote": "simulated"}, {"screenshot": "index.html"}, {"url": url, "quote": "no"}
    )
    out = flow.run(citing(f"[...{steps}, ...evidence]", before), "--dry-run")

    simulated = [one["checked"] for one in out.result["findings"][0]["evidence"][3:]]
    assert any(simulated)
    assert checked(flow) == [True, True, False, *simulated]
    assert "Simulated" in flow.cli("show").stdout


def test_a_tool_call_is_shown_with_what_the_engine_attached(project):
    project.api.reply = in_turn(
        tool("Bash", command="echo 'wc -l calc.py' > probe.sh; sh probe.sh"),
        tool("Glob", pattern="*.py"),
        result({"evidence": [{"ref": "t1"}, {"ref": "t2"}]}),
    )
    project.run(citing("evidence", asking()))

    parts = ["sh probe.sh (exit 0)", "output:", "2 calc.py", "own files:", "+wc -l calc.py", "Glob", "*.py"]
    assert_in_order(project.cli("show").stdout.partition("Confirmed (1)")[2], *parts)
    assert_in_order(markdown(project), *parts)
    assert "2 calc.py" in sarif(project)["results"][0]["properties"]["evidence"][0]["output"]
    assert checked(project) == [True, True]


def test_keys_of_a_users_own_are_not_taken_for_attachments(project):
    own = LINE | {"ref": "main", "output": "MINE", "tool": "MINE", "scratch": "MINE"}
    project.run(citing(claiming(own), "await flow.read('calc.py')"))

    assert checked(project) == [True]
    assert "MINE" not in project.cli("show").stdout + markdown(project) + json.dumps(shown(project))


@pytest.mark.parametrize("copy", ["one => one", "({ changed, ...one }) => one"])
def test_output_from_changed_files_is_always_labelled(project, copy):
    project.api.reply = in_turn(
        tool("Bash", command="sed -i 's|//|/|' calc.py"),
        tool("Bash", command="wc -c calc.py"),
        result({"evidence": [{"ref": "t2"}]}),
    )
    project.run(citing(f"evidence.map({copy})", asking()))

    for view in (project.cli("show").stdout, markdown(project), json.dumps(sarif(project))):
        assert_in_order(view, "on files that the agent had changed", "+    return n / 2")
    [citation] = shown(project)
    assert citation["checked"]
    assert "def half(n):" in citation["changed"]


def test_hostile_attachments_stay_text(flow):
    hostile = {"ref": "t1", **dict.fromkeys(("tool", "output", "changed", "scratch"), HOSTILE)}
    flow.run(citing(json.dumps([hostile])))

    assert_harmless(flow.cli("show").stdout + markdown(flow))
    rendered = MarkdownIt("commonmark").render(markdown(flow))
    assert rendered.count("<pre>") == 3
    assert not [tag for tag in ("<script", "<img", "<h1") if tag in rendered]


@pytest.mark.slow
def test_thousands_of_citations_are_looked_up_quickly(flow):
    item = {"type": "object", "required": ["quote"], "properties": {"quote": {"type": "string"}}}
    schema = {"type": "object", "properties": {"evidence": {"type": "array", "minItems": 20, "items": item}}}
    source = f"""
        const options = {{ schema: {json.dumps(schema | {"required": ["evidence"]})}, evidence: true }}
        const answers = await parallel([...Array(500).keys()].map(n => () => agent(`item ${{n}}`, options)))
        return {{ findings: answers.map(answer => ({{ title: 'a', outcome: 'confirmed', ...answer }})) }}
    """
    out = flow.run(source, "--dry-run", "--max-agents", "500", "--concurrency", "64")

    began = time.process_time()
    listed = flow.cli("show").stdout
    assert time.process_time() - began < 5
    assert listed.count("  checked ") == out.stdout.count('"checked": true') > 8000
