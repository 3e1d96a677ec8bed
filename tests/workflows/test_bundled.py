import asyncio
import json

import pytest

from flowrun.authoring.cases.file import case_files_of, load_cases
from flowrun.authoring.cases.workspace import Throwaway
from flowrun.core.folders import bundled
from flowrun.record.events import PhaseStarted
from flowrun.record.runs import find_run
from flowrun.record.store import Record
from flowrun.script.loader import load

FOLDER = bundled("workflows")
WORKFLOWS = [
    "audit",
    "build",
    "claims-audit",
    "debate",
    "fact-check",
    "go-no-go",
    "research",
    "review",
    "root-cause",
    "site-check",
    "tournament",
    "verify",
]


def test_each_of_the_twelve_workflows_has_cases():
    assert sorted(path.stem for path in FOLDER.glob("*.js") if case_files_of(path)) == WORKFLOWS


@pytest.mark.slow(but=["[audit", "[fact-check", "[research"])
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.test.yaml")), ids=lambda path: path.name)
def test_the_bundled_cases_pass(flow, path):
    out = flow.cli("test", path)

    assert out.code == 0, out.stdout + out.stderr
    assert f"{len(load_cases(path))} passed" in out.stdout
    assert not flow.api.requests


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_dry_run_goes_through_every_phase(flow, name):
    script = FOLDER / f"{name}.js"
    case = load_cases(case_files_of(script)[0])[0]
    spec = case.spec.get("workspace", {})
    project = asyncio.run(Throwaway.build(flow.workspace / "project", spec, base=FOLDER, workflow=script))
    if name == "review":
        # Only a confirmed fault leads to Fix, and one reviewer's invented reports may hold none.
        del case.spec["args"]["dimensions"]
    args = ["--args", json.dumps(case.spec["args"])] if "args" in case.spec else []

    out = flow.cli("run", f"flowrun:{name}", "-C", project.root, "--dry-run", *args)

    assert out.code == 0, out.stderr
    with Record(find_run(flow.state, "last").record) as record:
        reached = {event.title for event in record.all(PhaseStarted)}
    reached |= {call["phase"] for call in flow.show()["calls"]}
    assert set(load(script).meta.phases) <= reached
    assert {"summary", "findings"} <= out.result.keys()
    assert asyncio.run(project.changed()) == []
    assert not flow.api.requests
