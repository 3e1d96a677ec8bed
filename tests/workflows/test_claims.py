"""verify.js reads claims as people write them."""

import json

import pytest

from tests.doubles.messages_api import result

A, B = "The total is 64.80.", "No price is negative."

SAME_CLAIMS = {
    "bullets.md": f"- {A}\n* {B}",
    "numbers.md": f"1. {A}\n2) {B}\n",
    "boxes.md": f"- [ ] {A}\n- [x] {B}\n- [ ]\n",
    "bare-boxes.txt": f"[ ] {A}\n[X] {B}\n",
    "titled.md": f"---\ntitle: Mine\n---\n# Claims\n\nCheck these.\n\n+ {A}\n\n\n## More\n+ {B}\n\n---\n",
    "underlined.md": f"My claims\n=========\n\n{A}\n\n{B}\n",
    "lines.txt": f"Claims to check:\n{A}\n{B}\n",
    "windows.MD": f"\ufeff# Claims\r\n\r\n•\t{A}  \r\n•\u00a0{B}\r\n",
    "utf16.txt": f"{A}\r\n{B}\r\n".encode("utf-16"),
    "wrapped.md": "- The total\n  is 64.80.\n- No price\nis negative.\n<!-- - Not this one. -->\n",
    "nested.md": f"> - {A}\n>     - {B}\n> - {A}\n",
    "table.md": f"| # | Claim |\n|---|---|\n| 1 | {A} |\n| 2 | {B} |\n",
    "my claims.md": f"- {A}\n- {B}\n",
    "strings.json": json.dumps([A, "", None, B]),
    "objects.JSON": "\ufeff" + json.dumps({"Claims": [{"id": 1, "Claim": A}, {"text": B, "check": None}]}),
    "lines.jsonl": f'{{"claim": "{A}"}}\n\n{{"claim": "{B}"}}\n',
    "headed.txt": f"Claims for the release\n\n{A}\n{B}\n",
    "bold.md": f"**Totals**\n- {A}\n**Prices**\n- {B}\n",
    "pasted.md": f"```markdown\n\x1b[32m- {A}\x1b[0m\n- {B}\n```\n",
    "loose.json": f'```json\n// Mine\n["{A}", /* and */ "{B}",]\n```',
    "json.txt": json.dumps([A, B]),
}


@pytest.mark.slow
def test_files_as_people_write_them_give_the_same_claims(flow):
    for name, content in SAME_CLAIMS.items():
        flow.write(name, content)
    source = """return parallel(args.map(name => async () =>
      (await workflow('flowrun:verify', { claims: [name] })).findings.map(finding => finding.title)))"""
    out = flow.run(source, "--dry-run", "--args", json.dumps(list(SAME_CLAIMS)))
    assert dict(zip(SAME_CLAIMS, out.result, strict=True)) == {name: [A, B] for name in SAME_CLAIMS}


def test_a_claim_carries_its_check_however_it_is_written(flow):
    flow.write(
        "claims.md",
        """- Plain.
  check: echo a | tr a b
  expect: b
- In ticks, as items.
    - **Check:** `echo 1.10`
    - **Expected output:** `1.10`
1. Not indented.
Command: exit 3
Exit code: 3
- In a block.

  check:
  ```sh
  # - no claim
  echo one
  echo two
  ```
  expect:
  ```
  one
  two
  ```
- The totals:
  - agree.
    check: echo 1.004
    expect: 1
    tolerance: 0.005

| Claim | Check | Expected result | Team |
|---|---|---|---|
| In a table. | `echo x \\| cat` | x | Sales |
""",
    )
    flow.write(
        "claims.json", json.dumps([{"claim": "A number.", "check": ["echo", "64.80"], "expect": 64.8}])
    )
    out = flow.cli("verify.js", "claims.md", "claims.json")
    assert [(one["title"], one.get("line"), one["outcome"]) for one in out.result["findings"]] == [
        ("Plain.", 1, "confirmed"),
        ("In ticks, as items.", 4, "confirmed"),
        ("Not indented.", 7, "confirmed"),
        ("In a block.", 10, "confirmed"),
        ("The totals: agree.", 24, "confirmed"),
        ("In a table.", 31, "confirmed"),
        ("A number.", None, "confirmed"),
    ]
    assert (out.code, flow.api.requests) == (0, [])


def test_a_slip_in_a_check_is_an_error_that_says_where(flow):
    slips = {
        "typo.md": ("- A claim.\n  check: true\n  expcet: 1\n", 'typo.md:3: "expcet" is no field'),
        "twice.md": ("- A claim.\n  check: false\n  check: true\n", 'twice.md:3: a claim has one "check"'),
        "wrapped.md": ("- A claim.\n  check: true\n    && false\n", "wrapped.md:3: this line follows"),
        "empty.md": ("- A claim.\n  check:\n", 'empty.md:1: this claim\'s "check" has no command'),
        "orphan.md": ("check: true\n- A claim.\n", 'orphan.md:1: "check" must come under'),
        "lone.md": ("- A claim.\n  expect: 1\n", "lone.md:1: this claim expects a result"),
        "open.md": ("- A claim.\n```\n- Another.\n", "open.md:2: this code block is never closed"),
        "comma.md": ("- A b.\n  check: true\n  expect: 1,5\n  tolerance: 0\n", '"expect" must be a number'),
        "typo.json": ('[{"claim": "A b", "check": "true", "expct": 1}]', 'claim 1: "expct" is no field'),
        "item.md": ("- A b.\n  - check: true\n  - result: 1\n", 'item.md:3: "result" is no field'),
        "column.md": ("|Claim|Check|Total|\n|-|-|-|\n|A b|true|1|", 'column.md:3: "Total" is no field'),
        "header.md": ("|Claim|Chekc|\n|-|-|\n|A b|true|", 'header.md:1: "Chekc" is no field'),
        "pipe.md": ("|Claim|Check|\n|-|-|\n|A b|true | false|", "pipe.md:3: this row has too many cells"),
        "key.json": ('[{"claim": "A b", "check": "true", "gives": 1}]', 'claim 1: "gives" is no field'),
        "bare.json": ('["A claim.", {"check": "true"}]', "bare.json, claim 2: a claim needs its text"),
        "cut.json": ('["A claim.", ', "cut.json is not valid JSON"),
    }
    for name, (content, _) in slips.items():
        flow.write(name, content)
    source = """return Promise.all(args.map(name =>
      workflow('flowrun:verify', { claims: [name] }).then(() => 'no error', error => error.message)))"""
    out = flow.run(source, "--args", json.dumps(list(slips)))
    for (_, expected), message in zip(slips.values(), out.result, strict=True):
        assert expected in message
    assert flow.api.requests == []


def test_a_nested_claim_with_a_colon_is_no_field(flow):
    nested = ["See https://example.com/ci", "Windows too: no test is skipped.", "Commands: all have help."]
    flow.write("claims.md", "\n  - ".join(["- It passes.\n  check: true", *nested]))
    findings = flow.cli("verify.js", "claims.md", "--dry-run").result["findings"]
    assert [one["title"] for one in findings[1:]] == nested


@pytest.mark.parametrize("claim", ["The steps are in README.md", "check: touch made", "- 5 is less than 0"])
def test_text_with_spaces_is_a_claim_and_never_a_command(flow, claim):
    flow.write("README.md", "- Another claim.\n")
    flow.api.reply = lambda request: result({"outcome": "unverified", "reason": "No way.", "evidence": []})
    out = flow.cli("verify.js", "--", claim)
    assert [(one["title"], len(one["votes"])) for one in out.result["findings"]] == [(claim, 3)]
