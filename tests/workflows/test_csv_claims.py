"""verify.js reads a table of claims as spreadsheets save it."""

import json

import pytest

A, B = 'The total, with "tax", is 64.80.', "It prints a;b."
QUOTED = '"The total, with ""tax"", is 64.80."'
PLAIN = f"claim,check,expect\n{QUOTED},echo 64.80,64.80\n{B},echo 'a;b',a;b\n"
SEMICOLONS = f'claim;check;expect\n{QUOTED};echo 64.80;64,80\n"{B}";"echo \'a;b\'";"a;b"\n'
TABS = f"claim\tcheck\texpect\n{A}\techo 64.80\t64.80\n{B}\techo 'a;b'\ta;b"

SAME_TABLES = {
    "plain.csv": PLAIN,
    "excel.CSV": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "semicolons.csv": SEMICOLONS,
    "declared.csv": f"sep=;\n{SEMICOLONS}",
    "tabs.tsv": TABS,
    "unicode text.txt": TABS.encode("utf-16"),
    "titled.csv": f"Claims for the release,,\n,,\n{PLAIN},,\n\n",
    "ordered.csv": f"ID, Expected , CHECK,Claim,\n1,64.80,echo 64.80, {QUOTED},\n2,a;b,echo 'a;b',{B},\n",
    "lines.csv": f'title,claim,check\nT,{QUOTED},"true\ntrue"\nU,{B},true\n',
    "tolerance.csv": f'claim;check;expect;tolerance\n{QUOTED};echo 64.801;64,8;0,005\n"{B}";true;;\n',
}


def each(flow, files, then):
    for name, content in files.items():
        flow.write(name, content)
    source = (
        f"return Promise.all(args.map(name => workflow('flowrun:verify', {{ claims: [name] }}).then({then})))"
    )
    return dict(zip(files, flow.run(source, "--args", json.dumps(list(files))).result, strict=True))


@pytest.mark.slow
def test_tables_as_spreadsheets_save_them_run_the_same_checks(flow, any_back_end):
    found = each(flow, SAME_TABLES, "done => done.findings.map(one => [one.title, one.outcome])")
    assert found == {name: [[A, "confirmed"], [B, "confirmed"]] for name in SAME_TABLES}
    assert flow.api.requests == []


def test_a_finding_has_the_line_of_its_row(flow):
    flow.write("claims.csv", 'sep=,\nclaim,notes\n\n"One,\nwrapped.",\nTwo.,\n')
    findings = flow.cli("verify.js", "claims.csv", "--dry-run").result["findings"]
    assert sorted((one["line"], one["title"]) for one in findings) == [(4, "One, wrapped."), (6, "Two.")]


@pytest.mark.parametrize(
    ("name", "content", "claims"),
    [
        ("one.csv", 'Claim\nA, and b.\n"C, and d."\n', ["A, and b.", "C, and d."]),
        ("bare.csv", "A, and b.\nC is d.\n", ["A, and b.", "C is d."]),
        (
            "prose.txt",
            "A page has a name, title, output, and more.\n",
            ["A page has a name, title, output, and more."],
        ),
        ("example.md", "- The header is\n  claim,check\n", ["The header is claim,check"]),
    ],
)
def test_a_comma_in_a_list_of_claims_parts_nothing(flow, name, content, claims):
    flow.write(name, content)
    assert [one["title"] for one in flow.cli("verify.js", name, "--dry-run").result["findings"]] == claims


def test_a_value_that_a_spreadsheet_may_have_respelled_is_never_guessed(flow, any_back_end):
    cases = [
        ("64.80", "64.8", "unverified"),
        ("64.80", "64,8", "unverified"),
        ("1234", "1,234", "unverified"),
        ("1.234", "1,234", "unverified"),
        ("true", "TRUE", "unverified"),
        ("1,5", "1,5", "confirmed"),
        ("60.80", "64,80", "rejected"),
    ]
    rows = [f"Claim {n};echo {printed};{cell}" for n, (printed, cell, _) in enumerate(cases)]
    flow.write("claims.csv", "\n".join(["claim;check;expect", *rows]))
    findings = sorted(flow.cli("verify.js", "claims.csv").result["findings"], key=lambda one: one["line"])
    assert [one["outcome"] for one in findings] == [outcome for _, _, outcome in cases]


def test_a_table_that_could_be_misread_is_an_error_that_says_where(flow):
    slips = {
        "comma.csv": ("claim,check,expect\nA b,echo 1.5,1,5\n", "comma.csv:2: this row has more cells"),
        "cut.csv": ("claim,check,expect\nA b,,\nA, b,,\n", "cut.csv:3: this row has more cells"),
        "open.csv": ('claim,check\nA b,true\n"C d,true\nE f,true\n', "open.csv:3: the quotes"),
        "quote.tsv": ('claim\tcheck\nA b\t"$X" = 1\n', "quote.tsv:2: the quotes"),
        "headless.csv": ("A b,true,\n", 'headless.csv has no header with a "claim" column'),
        "typo.csv": ("claim,chekc\nA b,true\n", 'typo.csv:1: "chekc" is no field'),
        "twice.csv": ("claim,check,Command\nA b,true,false\n", 'twice.csv:1: two columns hold "check"'),
        "total.csv": ("claim,check,total\nA b,true,1\n", 'total.csv:2: "total" is no field'),
        "blank.csv": ("claim,check\n,true\n", 'blank.csv:2: this row has nothing in its "claim"'),
        "either.csv": ("claim;check;expect;tolerance\nA b;true;1,234;0\n", '"expect" must be a number'),
    }
    found = each(
        flow, {name: content for name, (content, _) in slips.items()}, "() => '', error => error.message"
    )
    assert [found[name] for name, (_, said) in slips.items() if said not in found[name]] == []
    assert flow.api.requests == []
