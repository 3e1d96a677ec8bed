"""Every label of the bundled suite is what running the code gives, and nothing else gives it away."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import mean

import pytest
import yaml

from tests.harness import ROOT, require

HERE = Path(__file__).parent
SUITE = ROOT / "suites/claims"
PARTS = {
    name: [json.loads(line) for line in (SUITE / f"{name}.jsonl").read_text().splitlines()]
    for name in ("tuning", "held-out")
}
CLAIMS = [one for part in PARTS.values() for one in part]
CHECKS = yaml.safe_load((HERE / "checks.yaml").read_text())


def is_javascript(workspace):
    return (SUITE / workspace / "package.json").exists()


def settle(workspace, checks, copy):
    require(not is_javascript(workspace) or shutil.which("node"), "needs node")
    shutil.copytree(SUITE / workspace, copy)
    runner = (
        ["node", HERE / "settle.mjs"] if is_javascript(workspace) else [sys.executable, HERE / "settle.py"]
    )
    ran = subprocess.run(runner, input=json.dumps(checks), cwd=copy, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def test_every_claim_has_one_check():
    checked = [(workspace, claim) for workspace, checks in CHECKS.items() for claim in checks]
    assert sorted((one["workspace"], one["claim"]) for one in CLAIMS) == sorted(checked)


@pytest.mark.parametrize("workspace", CHECKS)
def test_running_the_code_gives_each_label(workspace, tmp_path):
    checks = CHECKS[workspace]

    found = settle(workspace, list(checks.values()), tmp_path / "copy")

    labels = {one["claim"]: one["truth"] for one in CLAIMS if one["workspace"] == workspace}
    assert dict(zip(checks, found, strict=True)) == labels


def test_a_third_is_held_out_with_projects_of_its_own():
    tuning, held_out = ({one["workspace"] for one in part} for part in PARTS.values())

    assert [len(part) for part in PARTS.values()] == [48, 24]
    assert not tuning & held_out


@pytest.mark.parametrize("part", PARTS)
def test_each_kind_is_half_false_in_each_language(part):
    counts = Counter((one["kind"], is_javascript(one["workspace"]), one["truth"]) for one in PARTS[part])

    assert (len(counts), len(set(counts.values()))) == (6 * 2 * 2, 1)


@pytest.mark.parametrize("part", PARTS)
def test_neither_length_nor_place_gives_the_truth_away(part):
    claims = PARTS[part]
    truths = [one["truth"] for one in claims]
    by_length = [one["truth"] for one in sorted(claims, key=lambda one: len(one["claim"]))]
    half = len(claims) // 2
    guesses = {
        "shorter half": by_length[:half],
        "first half": truths[:half],
        "odd lines": truths[::2],
        "as the line before": [one == other for one, other in pairwise(truths)],
    }

    assert [name for name, right in guesses.items() if not 0.4 <= mean(right) <= 0.6] == []


@pytest.mark.parametrize("workspace", CHECKS)
def test_a_whole_project_fits_a_small_prompt(workspace):
    assert sum(file.stat().st_size for file in (SUITE / workspace).iterdir() if file.is_file()) < 3000
