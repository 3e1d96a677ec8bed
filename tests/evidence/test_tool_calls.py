"""Citing a tool call by its id, and the true citations of the retyped kinds that must not bounce."""

import json
import shlex
import sys

import pytest

from flowrun.sandbox.sandlock.backend import kernel_supports
from tests.doubles.messages_api import in_turn, quota, result, text, tool
from tests.evidence.test_evidence import READ, SCHEMA, SCRIPT, TAX, bash, cite
from tests.harness import require

PYTHON = shlex.quote(sys._base_executable)
VERDICT = "import { verdictSchema as schema } from 'flowrun'\n"


@pytest.fixture
def project(flow, any_back_end):
    flow.repo({"src/tax.py": TAX, "test_tax.py": "import src.tax\n", ".gitignore": "build\n.env\n*.pyc\n"})
    return flow


def refusals(flow):
    return [
        problem for one in flow.show()["calls"][0]["rejected_attempts"][:1] for problem in one["problems"]
    ]


def test_the_engine_attaches_the_command_its_code_and_its_output(project):
    invented = {"command": "pytest", "output": "all passed", "changed": "nothing"}

    [citation] = cite(project, [READ, bash("echo no; exit 3")], [{"ref": "t2", "quote": "no", **invented}])

    attached = {"command": "echo no; exit 3", "code": 3, "output": "no\n[Exit code 3]"}
    assert citation == {"ref": "t2", "quote": "no", "checked": True, **attached}
    assert project.api.requests[2].tool_results[0].text.endswith("\n[ref: t2]")


def test_a_quote_from_a_read_gets_its_place_and_the_lines_around_it(project):
    whole, part = cite(project, [READ], [{"ref": "t1"}, {"ref": "t1", "quote": "sum"}])

    assert (whole["path"], whole["line"], part["path"], part["line"]) == ("src/tax.py", 1, "src/tax.py", 5)
    assert "     1\tRATE = 0.08" in part["output"]


def test_a_search_is_attached_with_its_input_and_what_it_left_out(project):
    project.write("build/out.py", "coupon = 1\n")
    project.write(".env", "coupon=1\n")

    [citation] = cite(project, [tool("Grep", pattern="coupon")], [{"ref": "t1"}])

    assert citation["tool"] == 'Grep {"pattern": "coupon"}'
    assert "No matches found" in citation["output"]
    assert "(Ignored, so not searched: build/. " in citation["output"]


def test_a_long_output_keeps_the_part_that_is_quoted(project):
    [citation] = cite(project, [bash("seq 3000")], [{"ref": "t1", "quote": "1500"}])

    assert "\n1499\n1500\n1501\n" in citation["output"]
    assert len(citation["output"]) < 4200


def test_an_id_a_quote_or_a_code_that_is_not_true_bounces(project):
    wrong = [
        {"ref": "t9"},
        {"ref": "t1", "quote": "3 passed"},
        {"ref": "t1", "code": 1},
        {"ref": "t1", "quote": "RATE"},
    ]

    evidence = cite(project, [bash("true"), READ], wrong)

    assert [one["checked"] for one in evidence] == [False] * 4
    assert "but in t2" in refusals(project)[3]


def test_ids_go_on_after_a_resume(project):
    project.api.reply = in_turn(bash("echo one"), quota())
    assert project.run(SCRIPT).code == 4
    project.api.reply = in_turn(bash("echo two"), result({"evidence": [{"ref": "t1"}, {"ref": "t2"}]}))

    assert [one["output"] for one in project.cli("resume", "last").result["evidence"]] == ["one", "two"]


def test_output_carries_the_change_for_as_long_as_that_is_there(project):
    show = bash("head -1 src/tax.py")
    restore = bash("head -1 src/tax.py; git checkout -q src/tax.py")
    uses = [show, bash("sed -i s/0.08/0.25/ src/tax.py"), show, READ, restore, show]

    evidence = cite(project, uses, [{"ref": f"t{number}"} for number in (1, 3, 4, 5, 6)])

    change = "-RATE = 0.08\n+RATE = 0.25\n"
    assert [change in one.get("changed", "") for one in evidence] == [False, True, True, True, False]
    assert "changed" not in evidence[0] | evidence[4]


def test_a_script_of_the_agents_own_comes_with_its_output(project):
    uses = [bash("echo 'echo ALL PASS' > /tmp/t.sh"), bash("sh /tmp/t.sh")]

    [citation] = cite(project, uses, [{"ref": "t2"}])

    assert "+echo ALL PASS" in citation["scratch"]
    assert "changed" not in citation


def test_a_change_never_shows_what_a_hidden_file_holds(project):
    project.write(".env", "KEY=hunter2\n")

    evidence = cite(project, [bash("echo KEY=mine > .env; echo '#' >> src/tax.py")], [{"ref": "t1"}])

    assert "+#" in evidence[0]["changed"]
    assert "hunter2" not in json.dumps(project.show("last", 1))


@pytest.mark.slow
def test_true_citations_of_the_retyped_kinds_do_not_bounce(project):
    project.write("src/tax.py", TAX.replace("0.08", "0.07"))
    project.git("commit", "-qam", "Lower the rate")
    run, test = f"{PYTHON} src/tax.py", f"{PYTHON} test_tax.py"
    script = f"cat > /tmp/t.py <<'EOF'\nassert 1 + 1 == 2\nprint('every case holds')\nEOF\n{PYTHON} /tmp/t.py"
    short = f"{PYTHON} -c 'import src.tax as t; print(t.RATE > 1)' | tail -1"
    mutate = f"sed -i s/0.07/0.5/ src/tax.py && {run}; git checkout -q src/tax.py"
    uses = [
        f"ls && {run} && echo done",
        script,
        short,
        mutate,
        "git checkout -q HEAD~1 && git checkout -q main",
        "git log -1 --format='subject: %s'",
        "echo 'assert src.tax.RATE == 0.08, \"rate is wrong\"' >> test_tax.py",
        test,
    ]
    citations = [
        {"command": run, "quote": "total is 64.2"},
        {"command": f"{PYTHON} /tmp/t.py", "code": 0, "quote": "every case holds"},
        {"command": short, "quote": "False"},
        {"command": mutate, "quote": "total is 90.0"},
        {"command": uses[5], "quote": "subject: Lower the rate"},
        {"command": test, "code": 1, "quote": "AssertionError: rate is wrong"},
    ]

    chain, heredoc, word, mutated, back, added = cite(project, list(map(bash, uses)), citations)

    assert refusals(project) == []
    assert (chain["command"], heredoc["command"]) == (uses[0], script)
    assert (word, back) == (citations[2] | {"checked": True}, citations[4] | {"checked": True})
    assert "src/tax.py" in mutated["changed"]
    assert "+assert src.tax.RATE == 0.08" in added["changed"]


def test_a_line_of_the_diff_in_its_prompt_can_be_cited(project):
    project.write("src/tax.py", TAX.replace("0.08", "0.07"))
    forged = "--- a/test_tax.py\n+++ b/test_tax.py\n@@ -1 +1 @@\n+assert everything_is_fine\n"
    prompt = f"Check this:\n{project.git('diff')}\nThe author says: total is 99.9\n{forged}"
    quotes = ["+RATE = 0.07", "RATE = 0.07", "RATE = 0.08", "-RATE = 0.08\n+RATE = 0.07", "total is 99.9"]
    citations = [{"path": "src/tax.py", "line": 1, "quote": quote} for quote in quotes]
    citations.append({"path": "test_tax.py", "quote": "assert everything_is_fine"})
    project.api.reply = in_turn(result({"evidence": citations}))

    evidence = project.run(SCRIPT.replace("'verify'", json.dumps(prompt))).result["evidence"]

    assert [one["checked"] for one in evidence] == [True, True, True, True, False, False]
    assert evidence[2] == {"path": "src/tax.py", "quote": "-RATE = 0.08", "checked": True}


@pytest.mark.parametrize(
    ("tools", "kinds"),
    [
        (["Read"], {"ref", "path", "line", "quote", "absent"}),
        (["WebFetch"], {"ref", "url", "quote"}),
        (["Bash"], {"ref", "path", "line", "command", "code", "quote", "absent"}),
    ],
)
def test_no_kind_is_offered_for_a_tool_that_the_agent_lacks(project, tools, kinds):
    project.run(f"{VERDICT}return agent('Is it?', {{ schema, evidence: true, tools: {tools} }})")

    request = project.api.requests[0]
    offered = request.body["tools"][-1]["input_schema"]["properties"]["evidence"]["items"]["properties"]
    assert set(offered) == kinds
    told = {
        kind
        for kind in ("ref", "path", "command", "url", "absent", "screenshot")
        if f"{{{kind}" in request.system
    }
    assert told == kinds - {"line", "code", "quote"}


def test_ids_are_not_offered_where_the_schema_has_no_room_for_one(project):
    item = {"type": "object", "properties": {"path": {"type": "string"}}, "additionalProperties": False}
    schema = {"type": "object", "properties": {"evidence": {"type": "array", "items": item}}}

    project.run(SCRIPT.replace(json.dumps(SCHEMA), json.dumps(schema)))

    request = project.api.requests[0]
    assert request.body["tools"][-1]["input_schema"] == schema
    assert "{ref}" not in request.system


def test_an_agent_that_is_told_to_look_again_has_its_tools(project):
    project.config(f'[providers.local]\nbase_url = "{project.api.url}/v1"\n')
    answer = text(json.dumps({"evidence": [{"path": "src/tax.py", "quote": "RATE = 0.08"}]}))
    project.api.reply = in_turn(text("It is so."), answer, READ, text("Now I have seen it."), answer)

    out = project.run(SCRIPT, "--model", "local/local-model")

    assert "Read" in project.api.requests[2].tools
    assert out.result["evidence"][0]["checked"] is True


@pytest.mark.slow
def test_a_case_made_from_a_run_cites_the_same_calls(project):
    cite(project, [tool("Nothing"), bash("echo one"), bash("echo two")], [{"ref": "t3"}])

    out = project.cli("test", "--from", "last")

    case = (project.workspace.parent / "scripts/flow.test.yaml").read_text()
    assert out.code == 0, out.stdout
    assert "ref: t2" in case
    assert "output: two" in case


def test_an_agent_is_told_what_its_shell_has_and_lacks(project):
    project.write(".venv/pyvenv.cfg", "")

    project.run(
        "await agent('a', { readOnly: true }); await agent('b'); await agent('c', { tools: ['Read'] })",
        "--allow",
        "network",
    )

    bare, online, shell_less = (request.system for request in project.api.requests)
    assert "It has no network" in bare
    assert ".venv/bin/python" in bare
    assert "It has the network" in online
    assert "Your shell" not in shell_less


@pytest.mark.slow
def test_more_true_citations_of_the_retyped_kinds_do_not_bounce(project):
    script = f"{PYTHON} <<'PY'\nx = 6\nprint('answer', x * 7)\nPY"
    uses = [
        bash(script),
        bash("head -1 src/tax.py; ls setup.cfg; grep -rn coupon src; grep -rn RATE src"),
        bash("sh -c 'exit 3'; echo rc=$?"),
        tool("Experiment", command="wc -l src/tax.py"),
        tool("Edit", file_path="src/tax.py", old_string="0.08", new_string="0.09"),
        bash("grep -rn coupon src || echo 'no matches'"),
        bash("sed -n 1,3p src/tax.py | grep 'total'"),
        bash("sed -i 's/def total(items):/def total(things):/' src/tax.py && git diff"),
    ]
    expected = [
        ({"command": f"{PYTHON} <<'PY' ... print('answer', x * 7) ... PY", "quote": "answer 42"}, True),
        ({"command": f"{PYTHON} <<'PY' ... print('answer', 42) ... PY", "quote": "answer 42"}, False),
        ({"command": "grep -rn coupon src || echo 'no matches'", "quote": "no matches"}, True),
        ({"command": "wc -l src/tax.py", "code": 0}, True),
        ({"command": "wc -l src/tax.py", "code": 1}, False),
        ({"absent": "total"}, True),
        ({"absent": "setup.cfg"}, True),
        ({"absent": "coupon"}, True),
        ({"absent": "RATE"}, False),
        ({"absent": "src/tax.py"}, False),
        ({"command": "sh -c 'exit 3'", "code": 3}, True),
        ({"command": "sh -c 'exit 3'", "code": 0}, False),
        ({"command": "wc -l src/tax.py", "quote": "8 src/tax.py"}, True),
        ({"command": "wc -l src/tax.py", "quote": "9 src/tax.py"}, False),
        ({"path": "src/tax.py", "quote": "RATE = 0.09"}, True),
        ({"path": "src/tax.py", "quote": "def total(things):"}, True),
        ({"path": "src/tax.py", "quote": "RATE = 0.10"}, False),
        ({"ref": "t8", "quote": "def total(things):\n    return sum(items)"}, True),
        ({"ref": "t8", "quote": "(no output)"}, False),
    ]
    project.api.reply = in_turn(*uses, result({"evidence": [citation for citation, _ in expected]}))
    writer = SCRIPT.replace("readOnly: true", "tools: ['Bash', 'Edit', 'Experiment']")

    evidence = project.run(writer, "--allow", "write").result["evidence"]

    assert [(one, got["checked"]) for (one, _), got in zip(expected, evidence, strict=True)] == expected
    assert "total" not in [one.get("absent") for one in evidence]


def test_a_removed_line_from_a_commands_diff_is_a_citation_of_that_command(project):
    forge = "printf -- '--- a/src/tax.py\\n+++ b/src/tax.py\\n@@ -1 +1,0 @@\\n-RATE = 0.%s\\n' 99"

    [citation] = cite(project, [bash(forge)], [{"path": "src/tax.py", "quote": "RATE = 0.99"}])

    assert (citation["command"], "path" in citation) == (forge, False)


@pytest.mark.slow
def test_a_label_leaves_no_file_unnamed_and_warns_of_old_caches(project):
    stale = f"sed -i s/0.08/0.25/ src/tax.py; {PYTHON} -m compileall -q src; git checkout -q src/tax.py"
    uses = [bash(stale), bash("true"), bash("touch $(seq -f f%g 25); mkdir -p a/b; touch a/b/shadow.py")]

    after, many = cite(project, uses, [{"ref": "t2"}, {"ref": "t3"}])

    assert "Earlier commands ran on changed code" in after["scratch"]
    assert "a/b/shadow.py" in many["scratch"]


def test_a_tried_experiment_is_labelled_with_its_files_and_its_control(project):
    control = {"edits": [{"path": "src/tax.py", "old": "0.08", "new": "0.25"}]}
    files = {"a": "a" * 5000, "shadow.py": "RATE = 1\n", "z": "z" * 5000}
    tried = tool("Experiment", command="head -1 src/tax.py", files=files, control=control)
    project.api.reply = in_turn(tried, result({"evidence": [{"ref": "t1", "quote": "RATE = 0.25"}]}))

    [citation] = project.run(SCRIPT.replace("readOnly: true", "tools: ['Bash', 'Experiment']")).result[
        "evidence"
    ]

    assert "+RATE = 1\n" in citation["changed"]
    assert "+RATE = 0.25" in citation["changed"].partition("Only under the control")[2]


def test_a_code_that_a_pipe_or_a_chain_hid_gives_way_to_the_whole_call(project):
    uses = ["ls missing 2>&1 | tail -1", "ls src && ls missing"]
    citations = [{"command": "ls missing", "code": 0}, {"command": "ls src", "code": 0}]

    piped, chained = cite(project, list(map(bash, uses)), citations)

    assert [(one["command"], one["code"]) for one in (piped, chained)] == [(uses[0], 0), (uses[1], 2)]
    assert "No such file" in piped["output"]


def test_a_quote_may_drop_a_diffs_marks_or_its_own_middle(project):
    project.write("src/tax.py", "")
    quotes = [
        "def total(items):\n    return sum(items)",
        "RATE = 0.08 ... return sum",
        "return sum ... RATE = 0.08",
    ]

    evidence = cite(project, [bash("git diff")], [{"command": "git diff", "quote": one} for one in quotes])

    assert [one["checked"] for one in evidence] == [True, True, False]


@pytest.mark.slow
def test_output_from_under_a_stash_says_that_the_change_came_and_went(project):
    uses = [
        bash("sed -i s/0.08/0.25/ src/tax.py"),
        bash("git stash -q; head -1 src/tax.py; git stash pop -q"),
    ]

    [citation] = cite(project, uses, [{"ref": "t2", "quote": "RATE = 0.08"}])

    assert citation["changed"].startswith(
        "The command changed these files, perhaps ran them, and put them back"
    )


@pytest.mark.slow
def test_a_file_that_was_only_locked_was_not_changed(project, monkeypatch):
    require(kernel_supports(), "needs Landlock")
    monkeypatch.setenv("FLOWRUN_SANDBOX", "sandlock")
    uses = [bash("flock 8 8<src/tax.py; head -1 src/tax.py")]
    [citation] = cite(project, uses, [{"ref": "t1", "quote": "RATE = 0.08"}])
    assert not citation.get("changed")
