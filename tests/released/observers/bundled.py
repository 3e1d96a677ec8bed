"""The workflows and agent types that come with flowrun."""

import json
import os
import re
import shutil
from pathlib import Path
from unittest import mock

import flowrun
from tests.released.frozen import shape
from tests.released.observers.agreeable import FILE, LINE, Agreeable, Page
from tests.released.observers.schemas import contract

_TASK = {"task": "Make the file.", "check": "test -s made.txt"}
ARGS = {
    "audit": {"paths": [FILE]},
    "build": _TASK,
    "claims-audit": {"surfaces": [FILE], "system": f"cat {FILE}"},
    "debate": _TASK | {"apply": True},
    "fact-check": {"draft": "draft.md"},
    "go-no-go": {"release": "Version 1", "criteria": ["It has a rate."], "checks": ["true"]},
    "research": {"question": "What is the rate?", "angles": ["records"]},
    "review": {"paths": [FILE], "dimensions": ["correctness"], "fix": True, "test": "true"},
    "root-cause": {"symptom": "The rate is wrong.", "rounds": 1},
    "site-check": {"pages": ["index.html"]},
    "tournament": _TASK | {"builders": 2},
    "verify": {"claims": ["The rate is 8.", {"claim": "It is set.", "check": "echo 8", "expect": "8"}]},
}


def bundled_args(flow):
    found = {}
    for listed in flow.cli("list", "--json").result:
        original = Path(listed["path"])
        folder = flow.home / "workflows"
        if not folder.exists():
            shutil.copytree(original.parent, folder)
        # No command prints meta.args as JSON, so a copy of the script returns it.
        meta = re.compile(r"^export (const meta = \{.*?^\})", re.DOTALL | re.MULTILINE)
        (folder / original.name).write_text(meta.sub(r"\1\nreturn meta.args", original.read_text()))
        args = flow.cli("run", folder / original.name).result
        found[listed["name"]] = {"TEXT fills": next(iter(args["properties"])), **contract(args)}
    return found


def bundled_agent_types(flow):
    return {
        one["name"]: {"model": one["model"], "readOnly": one["readOnly"]}
        | {"tools": one["tools"] and {"choices": one["tools"]}}
        for one in flow.cli("list", "--agents", "--json").result
    }


def bundled_result(flow, name):
    flow.repo({FILE: LINE, "draft.md": LINE, "index.html": LINE})
    # With no browser, site-check gives the same on every machine.
    with Page() as page, mock.patch.dict(os.environ, FLOWRUN_CHROMIUM="/no/such/browser"):
        # Commands are slow, and only this one accepts no other evidence.
        model = Agreeable(page.url, runs_commands=name == "claims-audit")
        allow = ["commit", "web", f"web={page.url.removeprefix('http://')}"]
        outcome = flowrun.run_workflow(f"flowrun:{name}", ARGS[name], allow=allow, models={"all": model})
    return {"status": outcome.status, "error": outcome.error, "result": shape(outcome.result)}


def review_gate(flow):
    """A team keeps its dismissals for years, so the line must stay as it is, and go on counting."""

    def review(**args):
        args |= {"base": "HEAD", "dimensions": ["correctness"], "failOn": "P1"}
        return flowrun.run_workflow("flowrun:review", args, models={"all": Agreeable()})

    flow.repo({FILE: ""})
    flow.write(FILE, LINE)
    first = review()
    github = flow.cli("report", "--format", "github").result
    dismissed = flow.cli("dismiss", "last", first.result["findings"][0]["id"], "--why", "It is meant.")
    line = json.loads((flow.workspace / ".flowrun/dismissed.jsonl").read_text())
    flow.git("add", ".flowrun")
    flow.git("commit", "-q", "-m", "Dismiss")
    second = review(since=first.result)
    return {
        "report --format github": shape(github),
        "dismiss": {"exit": dismissed.code, "line": line},
        "endings": [[one.exit_code, one.result["findings"][0]["state"]] for one in (first, second)],
        "result": shape(first.result, second.result),
    }
