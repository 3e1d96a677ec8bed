"""Runs one case through the engine, and says how it fell short."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowrun.authoring.cases.file import Case, ScriptedReply
from flowrun.authoring.cases.matching import excerpt, text_problems, value_problems
from flowrun.authoring.cases.players import ScriptedModel, ScriptedPerson
from flowrun.authoring.cases.workspace import Throwaway, file_inside
from flowrun.core.disk import remove_tree
from flowrun.core.errors import FlowrunError
from flowrun.core.text import read_text, shorten
from flowrun.definitions.settings import Settings
from flowrun.record.state import RunState
from flowrun.run.hooks import Hooks
from flowrun.run.launch import start
from flowrun.script.args import ABSENT, check_args
from flowrun.script.loader import Workflow

_RETURNED = ("completed", "partial", "rejected", "unverified")


@dataclass
class CaseResult:
    problems: list[str]
    """Empty if the case passed."""
    notes: list[str] = field(default_factory=list)
    """What else went wrong in the run, which may explain the problems."""
    used: set[ScriptedReply] = field(default_factory=set)
    result: Any = None


async def run_case(case: Case, workflow: Workflow, settings: Settings) -> CaseResult:
    """`settings` holds what the user gave to every case."""
    folder = Path(tempfile.mkdtemp(prefix="flowrun-test-")).resolve()
    try:
        return await _play(case, workflow, settings, folder)
    except FlowrunError as error:
        return CaseResult([str(error)])
    finally:
        remove_tree(folder)


async def _play(case: Case, workflow: Workflow, settings: Settings, folder: Path) -> CaseResult:
    spec = case.spec
    args = check_args(workflow, spec.get("args", ABSENT))
    workspace = await Throwaway.build(
        folder / "workspace", spec.get("workspace", {}), base=case.folder, workflow=workflow.path
    )
    model, person = ScriptedModel(case), ScriptedPerson(spec.get("answers", []))
    hooks = Hooks(
        listener=model.follow,
        person=person,
        models={"all": model},
        home=folder / "home",
        skip_waits=True,
        seed=spec.get("seed", 1),
        asks_grants=False,
        pages=spec.get("pages", {}),
    )
    grants = {"allow": [*settings.allow, *spec.get("allow", [])], "deny": spec.get("deny", [])}
    attempt = start(workflow, args, workspace.root, settings.model_copy(update=grants), hooks)
    await attempt.execute()

    problems = list(dict.fromkeys(model.faults + person.faults))
    if not problems:
        problems = _ending_problems(spec["expect"], attempt.state, attempt.result) + model.problems
        problems += await _workspace_problems(spec["expect"], workspace)
        # A run that stopped by surprise leaves replies over, and they would bury the cause.
        if not problems or attempt.state.status in _RETURNED:
            problems += unused(case.replies, model.used)
            problems += [f"the answer {answer!r} was never asked for" for answer in person.left]
    lost = [f'"{call.label}" failed: {shorten(call.error or "", 300)}' for call in attempt.state.failures]
    lost += [f"{one.where}  {one.what} was dropped: {one.cause}" for one in attempt.state.faults]
    return CaseResult(problems, list(dict.fromkeys(model.notes + lost)), model.used, attempt.result)


def unused(replies: Sequence[ScriptedReply], used: set[ScriptedReply]) -> list[str]:
    return [
        f'{one.where}  this reply for "{one.pattern}" was never used' for one in replies if one not in used
    ]


def _ending_problems(expect: Mapping[str, Any], state: RunState, result: Any) -> list[str]:
    error = (state.ended.error if state.ended else None) or ""
    problems = []
    if state.status not in ([expect["status"]] if "status" in expect else _RETURNED):
        wanted = f", not {expect['status']}" if "status" in expect else ""
        cause = error or (state.verdict.reason if state.verdict else "")
        problems.append(f"the status is {state.status}{wanted}" + (f":\n{excerpt(cause)}" if cause else ""))
        if state.status not in _RETURNED:
            return problems
    if "result" in expect:
        problems += value_problems("the result", expect["result"], result)
    if "includes" in expect:
        problems += value_problems("the result", expect["includes"], result, partial=True)
    if "error" in expect:
        problems += text_problems("the error", expect["error"], error)
    if "log" in expect:
        problems += text_problems("the log", expect["log"], "\n".join(line.text for line in state.log))
    return problems


async def _workspace_problems(expect: Mapping[str, Any], workspace: Throwaway) -> list[str]:
    problems = []
    for relative, text in expect.get("files", {}).items():
        path = file_inside(workspace.root, relative)
        if text is None:
            problems += [f"{relative} exists"] if path.exists() else []
        elif path.is_file():
            # Line ends count only where the case spells them out.
            exact = isinstance(text, str) and "\r" in text
            actual = path.read_bytes().decode(errors="replace") if exact else read_text(path)
            problems += text_problems(relative, text, actual)
        else:
            problems.append(f"there is no file {relative}")
    if "changed" in expect:
        problems += value_problems(
            "the list of changed files", sorted(expect["changed"]), await workspace.changed()
        )
    if "commits" in expect:
        problems += value_problems(
            "the list of commits", expect["commits"], await workspace.commits(), partial=True
        )
    return problems
