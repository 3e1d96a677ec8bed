"""The examples do what the manual says, and their planted faults are real."""

import json
import re
import shlex
import subprocess
import sys

import jsonschema
import pytest

from tests.harness import ROOT

EXAMPLES = ROOT / "docs/examples"


def python(example, *args):
    command = [sys.executable, "-B", *args]
    return subprocess.run(command, cwd=EXAMPLES / example, capture_output=True, text=True)


def test_the_invoice_is_verified_with_no_key(flow, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    out = flow.cli("verify.js", "-C", EXAMPLES / "invoice", "claims.md")
    assert (out.code, [one["outcome"] for one in out.result["findings"]]) == (0, ["confirmed"] * 3)


def test_the_false_report_is_rejected_with_both_numbers(flow):
    report = python("invoice", "worker.py").stdout
    assert report == (EXAMPLES / "invoice/report.md").read_text()
    assert "60.80. Verified" in report
    out = flow.cli("verify.js", "-C", EXAMPLES / "invoice", "false-report.md")
    assert out.code == 5
    assert "Claimed 60.80, recomputed 64.80" in out.result["summary"]


def test_the_shop_has_its_faults_under_a_green_suite():
    assert python("shop", "-m", "unittest").returncode == 0
    assert python("shop", "shop.py", "50").stdout.startswith("total 54.90")
    assert "too many items" in python("shop", "shop.py", *["1"] * 21).stderr
    probe = """import orders, sqlite3
db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE orders AS SELECT 1 AS id, 5 AS total, 'Ann' AS customer")
print(orders.page(db, 1), orders.by_customer(db, "x' OR 'a'='a"))"""
    assert python("shop", "-c", probe).stdout == "[] [(1, 5)]\n"


def test_the_manuals_scripts_run(flow):
    page = ROOT / "docs/reference/writing/library.md"
    finder, invoice = re.findall(r"```js\n(.*?)```", page.read_text(), re.DOTALL)
    assert flow.run(finder, "--dry-run").result["findings"]
    assert flow.run(invoice, "-C", EXAMPLES / "invoice").result["reason"] in invoice


def commands(page):
    return [shlex.split(line) for line in re.findall(r"^    flowrun (.*)", page.read_text(), re.MULTILINE)]


def test_the_commands_for_the_examples_run(flow, monkeypatch):
    monkeypatch.chdir(ROOT)
    found = [flow.cli(*words, "--dry-run").result["findings"] for words in commands(EXAMPLES / "README.md")]
    assert len(found) == 7
    assert all(found)


@pytest.mark.slow
def test_the_manual_has_a_command_that_runs_for_every_workflow(flow):
    page = ROOT / "docs/reference/running/workflows.md"
    flow.write("claims.md", re.search(r"```markdown\n(.*?)```", page.read_text(), re.DOTALL)[1])
    for name in ("post.md", "src/a.py", "worker.py", "check.py"):
        flow.write(name, "Some text.\n")
    for words in commands(page):
        out = flow.cli(*words, "--dry-run")
        assert out.code == 0, out.stderr
        jsonschema.validate(out.result, json.loads((ROOT / "schemas/result.json").read_text()))
    bundled = {path.name for path in (ROOT / "workflows").glob("*.js")}
    assert bundled <= {words[0] for words in commands(page)}
