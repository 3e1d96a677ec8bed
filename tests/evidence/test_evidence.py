import json

import pytest

from tests.doubles.messages_api import in_turn, quota, result, text, tool

SCHEMA = {"type": "object", "properties": {"evidence": {"type": "array", "items": {"type": "object"}}}}
SCRIPT = f"return await agent('verify', {{ readOnly: true, evidence: true, schema: {json.dumps(SCHEMA)} }})"
TAX = """RATE = 0.08


def total(items):
    return sum(items) * (1 + RATE)


print('total is', total([60]))
"""
READ = tool("Read", file_path="src/tax.py")


@pytest.fixture
def project(flow):
    flow.repo({"src/tax.py": TAX, "src/other.py": "SECRET_SAUCE = 'never opened'\n"})
    return flow


def cite(flow, uses, citations, *flags):
    flow.api.reply = in_turn(*uses, result({"evidence": citations}))
    return flow.run(SCRIPT, *flags).result["evidence"]


def checks(flow, uses, expected, *flags):
    evidence = cite(flow, uses, [citation for citation, _ in expected], *flags)
    assert [
        (citation, got["checked"]) for (citation, _), got in zip(expected, evidence, strict=True)
    ] == expected


def bash(command):
    return tool("Bash", command=command)


def test_a_quote_from_a_file_counts_only_if_the_agent_read_it(project):
    quote = "return sum(items) * (1 + RATE)"
    checks(
        project,
        [
            tool("Read", file_path="src/tax.py", offset=4, limit=2),
            tool("Grep", pattern="RATE =", output_mode="content"),
        ],
        [
            ({"path": "src/tax.py", "line": 5, "quote": quote}, True),
            (
                {"path": "./src/tax.py", "line": 4, "quote": "def total(items): return sum(items)*(1+RATE)"},
                True,
            ),
            (
                {"path": str(project.workspace / "src/tax.py"), "line": 5, "quote": f"     5\t    {quote}"},
                True,
            ),
            ({"path": "tax.py", "line": 1, "quote": "src/tax.py:1:RATE = 0.08"}, True),
            ({"path": "src/tax.py", "line": 5, "quote": "return sum(items) * (1 - RATE)"}, False),
            ({"path": "src/tax.py", "line": 8, "quote": "print('total is', total([60]))"}, False),
            ({"path": "src/other.py", "line": 1, "quote": "SECRET_SAUCE = 'never opened'"}, False),
            ({"path": "src/other.py", "line": 5, "quote": quote}, False),
            ({"path": "src/tax.py", "line": 5, "quote": ""}, False),
            ({"path": "src/tax.py", "line": 5, "quote": "return"}, False),
            ({"path": "src/tax.py", "line": 5}, False),
            ({"quote": quote}, False),
            ({}, False),
        ],
    )


def test_a_drifted_line_is_corrected_without_another_turn(project):
    [citation] = cite(project, [READ], [{"path": "src/tax.py", "line": 40, "quote": "def total(items):"}])
    assert (citation["line"], citation["checked"], len(project.api.requests)) == (4, True, 2)


def test_a_file_seen_through_the_shell_can_be_cited(project):
    checks(
        project,
        [bash("cat -n src/tax.py"), bash("echo \"SECRET_SAUCE = 'never opened'\"")],
        [
            ({"path": "src/tax.py", "line": 4, "quote": "def total(items):\n    return sum(items)"}, True),
            ({"path": "src/other.py", "line": 1, "quote": "SECRET_SAUCE = 'never opened'"}, False),
        ],
    )


def test_a_command_counts_only_if_it_ran_and_said_so_itself(project):
    run = "awk 'BEGIN { print \"total is\", 60 * 1.08 }'"
    checks(
        project,
        [
            bash(f"cd src && {run} 2>&1"),
            bash("echo 'all' \"tests\"; echo passed"),
            bash("test -f missing"),
            bash("false || true"),
            bash("echo 'the suite is green' > /tmp/log"),
            bash("cat /tmp/log"),
        ],
        [
            ({"command": run, "quote": "total is 64.8"}, True),
            ({"command": run, "quote": "total is 60.8"}, False),
            ({"command": "pytest", "quote": "total is 64.8"}, False),
            ({"command": "echo 'all' \"tests\"; echo passed", "quote": "all tests\npassed"}, False),
            ({"command": "cat /tmp/log", "quote": "the suite is green"}, False),
            ({"command": "test -f missing", "code": 1}, True),
            ({"command": "test -f missing", "code": 0}, False),
            ({"command": "false", "code": 0}, False),
            ({"command": "test -f missing"}, False),
        ],
    )


def test_output_counts_after_a_change_but_a_line_that_the_agent_wrote_does_not(project):
    checks(
        project,
        [
            bash("echo 'echo reproduced: $(grep -c RATE src/tax.py) uses' > repro.sh"),
            bash("sh repro.sh"),
            bash("sed -i s/0.08/0.25/ src/tax.py"),
            bash("head -1 src/tax.py"),
            READ,
        ],
        [
            ({"command": "sh repro.sh", "quote": "reproduced: 2 uses"}, True),
            ({"command": "head -1 src/tax.py", "quote": "RATE = 0.25"}, True),
            ({"command": "head -1 src/tax.py", "code": 0}, True),
            ({"path": "src/tax.py", "line": 4, "quote": "def total(items):"}, True),
            ({"path": "src/tax.py", "line": 1, "quote": "RATE = 0.25"}, False),
        ],
    )


def test_an_absence_counts_only_if_the_search_gave_nothing(project):
    checks(
        project,
        [
            tool("Grep", pattern="discount"),
            tool("Grep", pattern="RATE"),
            tool("Read", file_path="tests/test_tax.py"),
        ],
        [
            ({"absent": "discount"}, True),
            ({"absent": "tests/test_tax.py"}, True),
            ({"absent": "RATE"}, False),
            ({"absent": "rounding"}, False),
        ],
    )


def test_a_figure_must_be_quoted_whole_and_from_the_right_place(project):
    project.write("ok/t.sh", "printf '\\033[31m7 failed\\033[0m, 13 passed in 1s\\n10 errors found\\n'")
    project.write("src/twin.py", TAX)
    run = "cd ok && sh t.sh"
    checks(
        project,
        [bash(run), bash("cat src/tax.py")],
        [
            ({"command": run, "quote": "7 failed, 13 passed in 1s"}, True),
            ({"command": run, "quote": "0 failed, 13 passed in 1s"}, False),
            ({"command": run, "quote": "3 passed in 1s"}, False),
            ({"command": run, "quote": "0 errors found"}, False),
            ({"command": "cd bad && sh t.sh", "code": 0}, False),
            ({"path": "src/tax.py:1", "quote": "`RATE = 0.08`"}, True),
            ({"path": "src/tax.py", "line": "1-5", "quote": "RATE = 0.08\n...\nreturn sum(items)"}, True),
            ({"path": "src/tax.py", "quote": "return sum(items)\n...\nRATE = 0.08"}, False),
            ({"path": "src/tax.py", "quote": "RATE = 0.0"}, False),
            ({"path": "src/twin.py", "quote": "RATE = 0.08"}, False),
        ],
    )


def test_an_absence_holds_only_where_the_search_looked(project):
    project.write("docs/a.md", "text")
    commands = [
        "grep -q total src/tax.py",
        "cd src && grep -rn coupon .",
        "grep -rn rebate src",
        "ls src/gone.py",
    ]
    checks(
        project,
        [tool("Grep", pattern="RATE", path="docs"), *map(bash, commands)],
        [
            ({"absent": "RATE", "path": "docs/a.md"}, True),
            ({"absent": "RATE", "path": "src/tax.py"}, False),
            ({"absent": commands[0]}, False),
            ({"absent": commands[1]}, True),
            ({"absent": "rebate", "path": "src"}, True),
            ({"absent": "rebate", "path": "docs"}, False),
            ({"absent": "src/gone.py"}, True),
            ({"command": commands[2], "code": 1, "quote": "(no output)"}, True),
        ],
    )


def test_a_url_counts_only_if_it_was_opened(project, site):
    url = site({"/page": "<p>The rate is <b>8 percent</b> in <a href='/x'>this state</a>.</p>"}) + "/page"
    checks(
        project,
        [tool("WebFetch", url=url)],
        [
            ({"url": url + "#rates", "quote": "The rate is 8 percent in this state."}, True),
            ({"url": url, "quote": "The rate is 9 percent"}, False),
            ({"url": url + "2", "quote": "The rate is 8 percent"}, False),
            ({"screenshot": url}, False),
        ],
        "--allow",
        "web=127.0.0.1",
    )


@pytest.mark.slow
def test_a_screenshot_counts_if_it_was_taken(project, chromium):
    project.write("site/index.html", "<h1>Hello</h1>")
    expected = [({"screenshot": "site"}, True), ({"screenshot": "other"}, False)]
    checks(project, [tool("Screenshot", target="site")], expected, "--allow", "web")


def test_the_model_cannot_set_checked_itself_at_any_depth(project):
    invented = {"path": "src/tax.py", "line": 1, "quote": "RATE = 0.99", "checked": True}
    project.api.reply = in_turn(result({"findings": [{"evidence": [invented]}]}))
    out = project.run(SCRIPT)
    assert out.result == {"findings": [{"evidence": [{**invented, "checked": False}]}]}
    assert len(project.api.requests) == 3


def test_a_citation_that_is_not_found_goes_back_to_be_mended(project):
    citation = {"evidence": [{"path": "src/tax.py", "line": 1, "quote": "RATE = 0.08"}]}
    project.api.reply = in_turn(result(citation), READ, result(citation))
    assert project.run(SCRIPT).result["evidence"][0]["checked"] is True
    assert "$.evidence[0]: the quote is not in" in project.api.requests[1].tool_results[0].text


def test_a_result_stands_unchecked_if_its_agent_gives_up_mending(project):
    project.api.reply = in_turn(result({"evidence": [{"absent": "x"}]}), text("I cannot."))
    assert project.run(SCRIPT).result == {"evidence": [{"absent": "x", "checked": False}]}


def test_what_was_read_before_a_resume_can_be_cited_after_it(project):
    project.api.reply = in_turn(READ, quota())
    assert project.run(SCRIPT).code == 4
    project.api.reply = in_turn(
        result({"evidence": [{"path": "src/tax.py", "line": 1, "quote": "RATE = 0.08"}]})
    )
    assert project.cli("resume", "last").result["evidence"][0]["checked"] is True


def test_a_quote_is_not_taken_for_a_like_one_in_another_file_or_under_another_number(project):
    project.write("config.py", "DEBUG = False\n")
    project.write("tests/config.py", "DEBUG = True\n")
    project.write("src/acts.py", "ACT = {\n    404: give_up_now,\n    503: retry_later,\n}\n")
    expected = {
        ("config.py", "DEBUG = True"): None,
        ("acts.py", "503: retry_later,"): "src/acts.py",
        ("src/acts.py", "9: 503: retry_later,"): "src/acts.py",
        ("src/acts.py", "404: retry_later,"): None,
        ("src/acts.py", "3: retry_later,"): None,
        ("src/acts.py", "ACT = {\n...\n404: retry_later,"): None,
        ("src/tax.py", "40: def total(items):\n41:     return sum(items)"): "src/tax.py",
        ("src/tax.py", "5: sum(items) * (1 + RATE)"): "src/tax.py",
    }
    reads = [READ, *(tool("Read", file_path=path) for path in ("tests/config.py", "src/acts.py"))]
    got = cite(project, reads, [{"path": path, "quote": quote} for path, quote in expected])
    assert [one["path"] if one["checked"] else None for one in got] == list(expected.values())


def test_a_line_that_the_shell_read_counts_even_if_the_agent_also_typed_it(project):
    project.write("lib/a.py", "FIRST = 'by wildcard'\n")
    project.write("a.py", "FIRST = 'by wildcard'\n")
    grep, sauce = "grep -rn \"SECRET_SAUCE = 'never opened'\" src", "SECRET_SAUCE = 'never opened'"
    piped = "echo 'all is well' | grep 'all is well'"
    copy = "cat > /tmp/r.py <<EOF\nRATE = 0.08\nEOF"
    numbered = "cat -n src/tax.py"
    checks(
        project,
        [*map(bash, ["cat lib/*.py", grep, piped, numbered, copy, "grep 'RATE = 0.08' /tmp/r.py"])],
        [
            ({"path": "lib/a.py", "quote": "FIRST = 'by wildcard'"}, True),
            ({"path": "a.py", "quote": "FIRST = 'by wildcard'"}, False),
            ({"path": "src/other.py", "quote": sauce}, True),
            ({"command": grep, "quote": sauce}, True),
            ({"command": piped, "quote": "all is well"}, False),
            ({"path": "src/tax.py", "quote": "RATE = 0.08"}, True),
            ({"command": numbered, "quote": "RATE = 0.08"}, True),
            ({"command": numbered, "quote": "def total(items):\n    return sum(items)"}, True),
            ({"command": "grep 'RATE = 0.08' /tmp/r.py", "quote": "RATE = 0.08"}, False),
        ],
    )


def test_a_line_of_a_diff_counts_whatever_its_file_is_called(flow):
    names = ["app/(auth)/page.tsx", "docs/My Notes/plan.md", "src/café/x.py"]
    flow.repo(dict.fromkeys(names, "old\n"))
    flow.git("config", "diff.mnemonicPrefix", "true")
    for name in names:
        flow.write(name, "const user = await getUser(id)\n")
    cases = [({"path": name, "quote": "const user = await getUser(id)"}, True) for name in names]
    checks(flow, [bash("git diff")], cases)
