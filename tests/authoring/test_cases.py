import re
import tempfile
import textwrap

import pytest

from tests.harness import ROOT

ASK_ONCE = "return await agent('Say hello to Ada', { label: 'greet [1]' })"
COUNT = "const schema = { type: 'object', required: ['n'], properties: { n: { type: 'integer' } } }\n"


def run_cases(flow, script, cases, *flags):
    flow.write("flow.js", script)
    flow.write("flow.test.yaml", textwrap.dedent(cases))
    return flow.cli("test", *flags)


def reports(out):
    """Each case's name, with None if it passed and else with what was said of it."""
    found = re.findall(r"^  (ok|FAIL) +(.*)\n((?:(?: {8}.*)?\n)*)", out.stdout, re.MULTILINE)
    return {name: textwrap.dedent(said) if mark == "FAIL" else None for mark, name, said in found}


def test_the_example_in_the_manual_passes_with_no_key_and_leaves_nothing(flow, monkeypatch, tmp_path):
    manual = (ROOT / "docs/reference/writing/testing.md").read_text()
    for text, name in re.findall(r"```(?:js|yaml)\n((?://|#) (\S+)\n.*?)```", manual, re.DOTALL):
        flow.write(name, text)
    (temp := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    out = flow.cli("test")

    assert (out.code, out.stdout.splitlines()[-1]) == (0, "2 passed")
    assert sorted(path.name for path in flow.workspace.iterdir()) == ["triage.js", "triage.test.yaml"]
    assert not flow.api.requests and not (flow.state / "runs").exists() and not list(temp.iterdir())


def test_a_case_fails_when_its_replies_and_the_calls_do_not_match(flow):
    out = run_cases(
        flow,
        ASK_ONCE,
        """\
        cases:
          - { name: fits, replies: { "greet [1]": hello }, expect: { result: hello } }
          - { name: no reply, replies: { other: hello }, expect: { status: suspended } }
          - { name: unused, replies: { "greet *": hello, other: bye }, expect: { result: hello } }
          - { name: left over, replies: { "*": [hello, again] }, expect: { result: hello } }
          - { name: result, replies: { "*": { result: hello } }, expect: { result: hello } }
          - { name: answer, replies: { "*": hello }, answers: [yes], expect: { result: hello } }
          - name: prompt
            replies: { "*": { text: hello, prompt: { contains: Bob, lacks: [Ada] } } }
            expect: { result: hello }
        """,
    )

    said = reports(out)
    assert out.code == 1 and "1 passed, 6 failed" in out.stdout
    assert said["fits"] is None
    assert 'there is no reply for "greet [1]", called at flow.js:1' in said["no reply"]
    assert 'flow.test.yaml:4  this reply for "other" was never used' in said["unused"]
    assert "never used" in said["left over"]
    assert "has no schema" in said["result"]
    assert "the answer 'yes' was never asked for" in said["answer"]
    assert "does not contain 'Bob' and contains 'Ada'" in said["prompt"]


def test_a_reply_that_breaks_the_schema_fails_even_if_the_script_would_cope(flow):
    out = run_cases(
        flow,
        COUNT + "await agent('count', { schema }).catch(() => null); return 'coped'",
        """\
        cases:
          - { name: wrong type, replies: { count: { result: { n: many } } }, expect: { result: coped } }
          - { name: text, replies: { count: three }, expect: { result: coped } }
          - { name: dead, replies: { count: { dead: true } }, expect: { status: partial } }
          - { name: rejects, replies: { count: { rejects: no way } }, expect: { result: coped } }
        """,
    )

    said = reports(out)
    assert "does not fit the call's schema:\n$.n: 'many' is not of type 'integer'" in said["wrong type"]
    assert "needs `result`" in said["text"]
    assert said["dead"] is said["rejects"] is None


def test_a_wrong_result_or_status_is_shown_as_a_diff(flow):
    out = run_cases(
        flow,
        "if (args) throw new Error('boom \\x1b[2J'); log('hi'); "
        "return { n: 1, day: '2026-01-01', all: ['no', 'ab'] }",
        """\
        cases:
          - { name: exact, expect: { result: { n: 1.0, day: 2026-01-01, all: [no, ab] }, log: hi } }
          - { name: part, expect: { includes: { all: [no, { contains: a, lacks: c }], other: null } } }
          - { name: not whole, expect: { result: { n: 1 } } }
          - { name: true is not 1, expect: { includes: { n: true } } }
          - { name: short list, expect: { includes: { all: [no] } } }
          - { name: status, expect: { status: rejected, log: { contains: bye } } }
          - { name: a throw is no null, args: 1, expect: { result: null } }
          - { name: throws, args: 1, expect: { status: failed, error: { contains: boom } } }
        """,
    )

    said = reports(out)
    assert said["exact"] is said["part"] is said["throws"] is None
    assert '+  "day": "2026-01-01",' in said["not whole"]
    assert '-  "n": true\n+  "n": 1' in said["true is not 1"]
    assert '+    "ab"' in said["short list"]
    assert "the status is completed, not rejected" in said["status"] and "'bye'" in said["status"]
    assert "the status is failed" in said["a throw is no null"] and "\x1b" not in out.stdout


def test_a_list_is_dealt_out_in_the_order_of_the_calls_and_when_picks_by_prompt(flow):
    out = run_cases(
        flow,
        "return parallel(['a', 'b', 'c'].map(one => () => "
        "agent(`item ${one}`, { label: 'x', model: 'unheard-of' })))",
        """\
        cases:
          - { name: order, replies: { x: ["1", "2", "3"] }, expect: { result: ["1", "2", "3"] } }
          - name: when
            replies: { x: { when: item b, text: picked }, "*": rest }
            expect: { result: [rest, picked, rest] }
          - { name: short, replies: { x: ["1", "2"] }, expect: { status: completed } }
        """,
    )

    said = reports(out)
    assert said["order"] is said["when"] is None
    assert 'no reply is left for "x"' in said["short"]


def test_a_default_reply_must_be_used_by_some_case(flow):
    cases = """\
        defaults:
          replies: { "greet *": hello, typo: hi }
        cases:
          - { name: first, expect: { result: hello } }
          - { name: second, replies: { "*": own }, expect: { result: own } }
        """

    out = run_cases(flow, ASK_ONCE, cases)

    assert out.code == 1 and '"typo" was never used' in reports(out)["the default replies"]
    assert reports(flow.cli("test", "flow.js", "-k", "SECOND")) == {"second": None}


def test_a_case_changes_and_commits_only_its_own_copy(flow):
    flow.repo({"sample/a.txt": "old\n", "sample/gone.txt": "x", ".gitignore": "*.secret\n"})
    flow.write("sample/key.secret", "hidden")
    script = """
        const before = await flow.exec('git status --short; ls')
        await flow.exec('echo new > a.txt; rm gone.txt; git commit -qam "Mend a"', { grants: ['commit'] })
        return before.stdout"""

    out = run_cases(
        flow,
        script,
        """\
        defaults:
          allow: [commit]
          workspace: { copy: sample, uncommitted: { b.txt: mine } }
        cases:
          - name: right
            expect:
              result: "?? b.txt\\na.txt\\nb.txt\\ngone.txt\\n"
              files: { a.txt: "new\\n", gone.txt: null }
              changed: [gone.txt, a.txt]
              commits: [Mend a]
          - name: wrong
            expect: { files: { a.txt: new, b.txt: null, c.txt: x }, changed: [], commits: [] }
        """,
    )

    said = reports(out)
    assert said["right"] is None
    for piece in ("+'new\\n'", "b.txt exists", "there is no file c.txt", '+  "gone.txt"', '+  "Mend a"'):
        assert piece in said["wrong"]
    assert flow.git("status", "--short", "sample") == "" and flow.git("rev-list", "--count", "HEAD") == "1\n"


def test_a_case_cannot_write_outside_its_workspace(flow):
    flow.write("sample/a.txt", "")
    (flow.workspace / "sample/out").symlink_to(flow.home)
    paths = [f"{flow.home}/x", "../x", "out/x", ".git/config"]
    case = "  - { name: P, workspace: { copy: sample, files: { P: x } }, expect: { result: 1 } }\n"
    cases = "".join(case.replace("P", path) for path in paths)

    said = reports(run_cases(flow, "return 1", "cases:\n" + cases))

    assert all("is not the path of a file in the workspace" in said[path] for path in paths)
    assert not (flow.home / "x").exists()


def test_answers_go_to_questions_and_never_give_a_grant(flow):
    script = "return args ? flow.need('network') : flow.ask('Ship?', { choices: ['yes', 'no'] })"
    cases = """\
        cases:
          - { name: answered, answers: [no], expect: { result: no } }
          - { name: unanswered, expect: { status: suspended, error: { contains: "Ship?" } } }
          - { name: not a choice, answers: [maybe], expect: { status: suspended } }
          - { name: grant by answer, args: 1, answers: [yes], expect: { result: true } }
          - { name: denied, args: 1, deny: [network], expect: { result: false } }
          - { name: by the user, args: 1, expect: { result: true } }
        """

    said = reports(run_cases(flow, script, cases))

    assert said["answered"] is said["unanswered"] is said["denied"] is None
    assert "'maybe' is not among the choices" in said["not a choice"]
    assert "the status is suspended" in said["grant by answer"] and "suspended" in said["by the user"]
    assert flow.cli("test", "-k", "by the user", "--allow", "network").code == 0


def test_pages_are_the_whole_web(flow):
    script = "return parallel(args.map(url => async () => (await flow.fetch(url)).status))"
    cases = f"""\
        cases:
          - name: pages
            allow: [web]
            args: ["{flow.api.url}/given", "{flow.api.url}/other"]
            pages: {{ "{flow.api.url}/given": hello }}
            expect: {{ result: [200, 404] }}
        """

    assert reports(run_cases(flow, script, cases)) == {"pages": None}


def test_a_workflow_finds_the_agent_files_and_children_of_its_project(flow):
    flow.write(".claude/agents/reader.md", "---\nname: reader\ntools: Read\n---\nRead.")
    flow.write(".claude/workflows/child.js", "return agent('look', { agentType: 'reader' })")
    flow.write(
        "cases/more.test.yml",
        "workflow: ../flow.js\ncases: [{ name: more, replies: { look: x }, expect: { status: completed } }]",
    )
    flow.write("deploy/values.test.yaml", "replicas: 2")
    cases = """\
        cases:
          - name: narrowed
            workspace: { git: true }
            replies:
              look:
                tools: [{ name: Bash, input: { command: ls }, output: { contains: limited to Read } }]
                text: seen
            expect: { result: seen, changed: [] }
          - name: output
            replies:
              look:
                tools: [{ name: Read, input: { file_path: missing.txt }, output: { contains: hello } }]
                text: seen
            expect: { result: seen }
        """

    said = reports(run_cases(flow, "return workflow('child')", cases))

    assert said["more"] is said["narrowed"] is None
    assert "the output of tool call 1 (Read)" in said["output"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_file_saved_on_windows_gives_the_same_result(flow, encoding):
    cases = "cases:\n  - name: é\n    expect:\n      result: |\n        a\n        é\n"
    flow.write("flow.js", "return 'a\\né\\n'")
    flow.write("flow.test.yaml", cases.replace("\n", "\r\n").encode(encoding))

    assert reports(flow.cli("test")) == {"é": None}


ONE = "cases:\n  - name: a\n"


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("", "there are no cases"),
        ("cases: []", "there are no cases"),
        (ONE, "flow.test.yaml:2  this case expects nothing"),
        (ONE + "    expect:", "expects nothing"),
        (ONE + "    expect: {}", "expects nothing"),
        (ONE + "    expect: { includes: {} }", "includes"),
        (
            ONE + "    expects: { result: 1 }",
            'flow.test.yaml:3  unknown key "expects". Did you mean "expect"?',
        ),
        (ONE + "    expect: { log: { contain: x } }", 'unknown key "contain"'),
        (ONE + "    expect: { status: passed }", "'passed' is not one of"),
        (
            ONE + "    expect: { result: 1 }\n    expect: { result: 2 }",
            ':4:5  not valid YAML: "expect" is given twice',
        ),
        (ONE + "    expect: { result: 1 }\n  - { name: a, expect: { result: 1 } }", 'already named "a"'),
        (ONE + "    expect: { result: 1 }\n    replies: { x: { text: a, dead: true } }", "exactly one of"),
        (ONE + "    expect: { result: 1 }\n    allow: [network]", "flowrun test --allow network"),
        (ONE + "    replies:\n      *: hi", "in quotes"),
        (ONE + "    args: &loop [*loop]", "its aliases expand"),
        (ONE + "    args: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("workflow: flwo.js\n" + ONE + "    expect: { result: 1 }", 'Did you mean "flow.js"?'),
    ],
)
def test_a_malformed_case_file_is_one_clear_error(flow, cases, message):
    out = run_cases(flow, "return 1", cases)

    assert (out.code, out.stdout) == (2, "")
    assert message in out.stderr


def test_having_nothing_to_run_is_an_error(flow):
    flow.write("bare.js", "return 1")
    outs = [flow.cli("test"), flow.cli("test", "bare.js"), flow.cli("test", "missing.test.yaml")]
    outs.append(run_cases(flow, "return 1", ONE + "    expect: { result: 1 }", "-k", "zzz"))

    assert [out.code for out in outs] == [2] * 4
    for out, message in zip(
        outs, ["no case files", "no bare.test.yaml", "cannot read", '"zzz"'], strict=True
    ):
        assert message in out.stderr
