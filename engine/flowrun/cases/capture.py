"""Writes a case from a recorded run, and tries it until it passes."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowrun import folders
from flowrun.cases.file import SUFFIXES, Case, load_cases
from flowrun.cases.notation import to_yaml
from flowrun.cases.origin import Origin
from flowrun.cases.recorded import Recorded
from flowrun.cases.runner import Outcome, run_case
from flowrun.cases.workspace import files_of
from flowrun.errors import UsageError
from flowrun.policy.grants import CHANGING
from flowrun.record import events as e
from flowrun.record.runs import find_run
from flowrun.record.state import ENDED, RunState
from flowrun.record.store import Record
from flowrun.script.syntax import shown_path
from flowrun.settings import Settings

_CASE_GRANTS = ("write", "commit", "web")
_UNSTABLE = object()


async def capture(run: str, target: Path | None, settings: Settings) -> tuple[Path, list[str]]:
    """The new file, and what the user should know about it."""
    files = find_run(folders.state_home(), run)
    with Record(files.record) as record:
        state = files.read(record)
        if state.status not in ENDED:
            raise UsageError(f"run {files.id} is {state.status}. Finish it first: flowrun resume {files.id}")
        created = record.get(e.RunCreated, 1)
        root, script = Path(created.workspace), Path(created.workflow)
        for what, path in (("workspace", root), ("script", script)):
            if not path.exists():
                raise UsageError(f"the {what} of run {files.id} is gone: {path}")
        target = _target(script, files.id, target)
        recorded = Recorded(record, state)
        spec, remarks = _case(record, state, created, recorded)
        seen = next(record.all(e.WorkspaceSeen), None)
        trees = [event.path for event in record.all(e.WorktreeChanged)]
    origin = await Origin.of(root, seen.files if seen else await files_of(root), recorded.edits)
    spec = _relative(spec, [*trees, str(root)])
    name = f"flowrun:{script.stem}" if script.parent == folders.bundled("workflows") else None
    draft = _Draft(target, name or os.path.relpath(script, target.parent), script, settings)
    mentions = _relative([*recorded.mentions, json.dumps(created.args)], trees)
    # The least that lets it pass: the files that the run named, all files, or the folder as it will be then.
    workspaces = [
        await origin.inline(mentions),
        await origin.inline(None),
        await origin.copied(target.parent),
    ]
    chosen, remark = await draft.best(spec, [one for one in workspaces if one is not None])
    with target.open("x", encoding="utf-8") as file:
        file.write(draft.text(chosen))
    return target, [
        *remarks,
        *remark,
        "It holds replies and files from the run, so read it before you commit it.",
    ]


def _target(script: Path, run: str, given: Path | None) -> Path:
    if given is not None and not given.is_dir():
        if given.exists() or not given.name.endswith(SUFFIXES) or not given.parent.is_dir():
            raise UsageError(
                f"cannot write {given}. Name a new file, ending in {SUFFIXES[0]}, in a folder that exists"
            )
        return given.resolve()
    installed = any(map(script.is_relative_to, (folders.bundled("workflows"), folders.collections_home())))
    folder = given.resolve() if given else Path.cwd() if installed else script.parent
    for name in (script.stem, f"{script.stem}.{run}"):
        if not os.path.lexists(path := folder / f"{name}{SUFFIXES[0]}"):
            return path
    raise UsageError(
        f"{shown_path(path)} exists already. Name another file: flowrun test --from {run} NAME{SUFFIXES[0]}"
    )


def _case(
    record: Record, state: RunState, created: e.RunCreated, recorded: Recorded
) -> tuple[dict[str, Any], list[str]]:
    given = state.attempts[-1].settings
    allow, deny = list(given["allow"]), [*given["deny"], *(CHANGING if given["read_only"] else ())]
    for decided in record.all(e.GrantDecided):
        (allow if decided.allowed else deny).append(decided.grant)
    if created.simulated:
        allow += _CASE_GRANTS
    kinds = {"web" if grant.startswith("web=") else grant for grant in allow}
    ended = record.last(e.AttemptEnded)
    assert ended
    expect: dict[str, Any] = {"status": state.status}
    if state.status == "failed":
        # Without the script's file and line, which move as it is edited.
        expect["error"] = {"contains": re.sub(r"^\S+:\d+:\d+\s+", "", (ended.error or "").partition("\n")[0])}
    else:
        expect["result"] = ended.result
    if created.simulated and state.verdict:
        del expect["status"]
    optional = {
        "allow": [grant for grant in _CASE_GRANTS if grant in kinds],
        "deny": list(dict.fromkeys(deny)),
        "seed": created.seed,
        "pages": recorded.pages,
        "replies": recorded.replies,
        "answers": recorded.answers,
    }
    spec = {
        "name": f"as in {'simulated ' if created.simulated else ''}run {created.id}",
        **({"args": created.args} if created.has_args else {}),
        **{key: value for key, value in optional.items() if value},
        "expect": expect,
    }
    beyond = ",".join(sorted(kinds.difference(_CASE_GRANTS)))
    return spec, [
        f"A case cannot give grants that reach outside it. If it needs them, add: --allow {beyond}"
    ] * bool(beyond)


def _relative(value: Any, roots: Sequence[str]) -> Any:
    """With paths counted from the workspace, which will be elsewhere when the case runs."""
    if isinstance(value, str):
        for root in roots:
            value = re.sub(
                rf"{re.escape(root)}(/(?=\S)|(?![\w.-]))", lambda found: "" if found[1] else ".", value
            )
        return value
    if isinstance(value, dict):
        return {key: _relative(item, roots) for key, item in value.items()}
    return [_relative(item, roots) for item in value] if isinstance(value, list) else value


class _Draft:
    def __init__(self, target: Path, name: str, script: Path, settings: Settings) -> None:
        self._target = target
        self._name = name
        self._script = script
        self._settings = settings

    def text(self, spec: dict[str, Any]) -> str:
        return to_yaml({"workflow": self._name, "cases": [spec]})

    async def best(
        self, spec: dict[str, Any], workspaces: list[dict[str, Any]]
    ) -> tuple[dict[str, Any], list[str]]:
        expect, tried = spec["expect"], []
        for index, workspace in enumerate(workspaces):
            if workspace in workspaces[:index]:
                continue
            head = {key: spec[key] for key in ("name", "args") if key in spec}
            candidate = head | ({"workspace": workspace} if workspace else {}) | spec
            outcome = await self._try(candidate)
            if not outcome.problems:
                return candidate, []
            tried.append((candidate, outcome))
        # What is left may be the clock, a temporary path or a commit's id.
        loosened = [(candidate, *_loosened(expect, outcome.result)) for candidate, outcome in tried]
        for candidate, looser, dropped in sorted(loosened, key=lambda one: len(one[2])):
            if looser and not (await self._try(candidate | {"expect": looser})).problems:
                places = ", ".join(dropped[:10]) + (", …" if dropped[10:] else "")
                return candidate | {"expect": looser}, [
                    f"These differed when it ran again, and are not expected: {places}"
                ]
        return tried[0][0], ["It does not pass as it is. What it lacks is shown below."]

    async def _try(self, spec: dict[str, Any]) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self._target.name)
            path.write_text(to_yaml({"workflow": str(self._script), "cases": [spec]}), encoding="utf-8")
            case: Case = replace(load_cases(path)[0], folder=self._target.parent)
        return await run_case(case, self._settings)


def _loosened(expect: dict[str, Any], again: Any) -> tuple[dict[str, Any], list[str]]:
    """`expect` with only the part of the result that came out the same, and the places of the rest."""
    looser = {key: value for key, value in expect.items() if key != "result"}
    dropped: list[str] = []
    if "result" in expect and (stable := _stable(expect["result"], again, "result", dropped)) not in (
        _UNSTABLE,
        {},
    ):
        looser["includes"] = stable
    return looser, dropped


def _stable(first: Any, second: Any, place: str, dropped: list[str]) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        parts = {
            key: _stable(item, second.get(key), f"{place}.{key}", dropped) for key, item in first.items()
        }
        return {key: part for key, part in parts.items() if part is not _UNSTABLE}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        items = [
            _stable(*pair, f"{place}[{index}]", dropped)
            for index, pair in enumerate(zip(first, second, strict=True))
        ]
        return _UNSTABLE if _UNSTABLE in items else items
    if json.dumps(first) == json.dumps(second):
        return first
    dropped.append(place)
    if isinstance(first, str) and isinstance(second, str):
        # Whole lines with no digits, since two times can agree by chance.
        lines = [
            line
            for line in first.splitlines()
            if line.strip() and line in second and not re.search(r"\d", line)
        ]
        return {"contains": lines} if lines else _UNSTABLE
    return _UNSTABLE
