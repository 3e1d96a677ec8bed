"""Writes a case from a recorded run, and tries it until it passes."""

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from flowrun.authoring.cases.draft import best_form
from flowrun.authoring.cases.file import SUFFIXES
from flowrun.authoring.cases.notation import to_yaml
from flowrun.authoring.cases.recorded import Recorded
from flowrun.authoring.cases.starting_files import StartingFiles
from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import map_text
from flowrun.definitions.settings import Settings
from flowrun.definitions.workflows.syntax import shown_path
from flowrun.policy.grants import CHANGING
from flowrun.record import events as e
from flowrun.record.runs import find_run
from flowrun.record.state import ENDED, RunState
from flowrun.record.store import Record
from flowrun.workspace.own_files import remember

_CASE_GRANTS = ("write", "commit", "web")


async def capture(run: str, target: Path | None, settings: Settings) -> tuple[Path, list[str]]:
    """The new file, and what the user should know about it."""
    files = find_run(folders.state_home(), run)
    with Record(files.record) as record:
        state = files.read(record)
        if state.status not in ENDED:
            raise UsageError(f"run {files.id} is {state.status}. Finish it first: flowrun resume {files.id}")
        created = record.get(e.RunCreated, 1)
        if created.simulated:
            raise UsageError(f"run {files.id} is a dry run, whose answers were invented. Name a real run")
        root, script = Path(created.workspace), Path(created.workflow)
        for what, path in (("workspace", root), ("script", script)):
            if not path.exists():
                raise UsageError(f"the {what} of run {files.id} is gone: {path}")
        target = _target(script, files.id, target)
        recorded = Recorded(record, state)
        spec, lacking = _case(record, state, created, recorded)
        seen = next(record.all(e.WorkspaceSeen))
        trees = [event.path for event in record.all(e.WorktreeChanged)]
    start = await StartingFiles.of(root, seen.files, recorded.edits)
    spec = _relative(spec, [*trees, str(root)])
    name = f"flowrun:{script.stem}" if script.parent == folders.bundled("workflows") else None
    mentions = _relative([*recorded.mentions, json.dumps(created.args)], trees)
    # The least that lets it pass: the files that the run named, all files, or the folder as it will be then.
    named, whole = await start.inline(mentions), await start.inline(None)
    workspaces = [named, whole if whole != named else None, await start.copied(target.parent)]
    head = {key: spec[key] for key in ("name", "args") if key in spec}
    forms = [head | ({"workspace": one} if one else {}) | spec for one in workspaces if one is not None]
    chosen, remark = await best_form(forms, script, target.parent, settings)
    with target.open("x", encoding="utf-8") as file:
        file.write(to_yaml({"workflow": name or os.path.relpath(script, target.parent), "cases": [chosen]}))
    remember([target])
    warning = "It holds replies and files from the run, so read it before you commit it."
    return target, [line for line in (lacking, remark, warning) if line]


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
) -> tuple[dict[str, Any], str | None]:
    given = state.attempts[-1].settings
    allow, deny = list(given["allow"]), [*given["deny"], *(CHANGING if given["read_only"] else ())]
    for decided in record.all(e.GrantDecided):
        (allow if decided.allowed else deny).append(decided.grant)
    kinds = {"web" if grant.startswith("web=") else grant for grant in allow}
    ended = record.last(e.AttemptEnded)
    assert ended
    expect: dict[str, Any] = {"status": state.status}
    if state.status == "failed":
        # Without the script's file and line, which move as it is edited.
        expect["error"] = {"contains": re.sub(r"^\S+:\d+:\d+\s+", "", (ended.error or "").partition("\n")[0])}
    else:
        expect["result"] = ended.result
    optional = {
        "allow": [grant for grant in _CASE_GRANTS if grant in kinds],
        "deny": list(dict.fromkeys(deny)),
        "seed": created.seed,
        "pages": recorded.pages,
        "replies": recorded.replies,
        "answers": recorded.answers,
    }
    spec = {
        "name": f"as in run {created.id}",
        **({"args": created.args} if created.has_args else {}),
        **{key: value for key, value in optional.items() if value},
        "expect": expect,
    }
    beyond = ",".join(sorted(kinds.difference(_CASE_GRANTS)))
    advice = f"A case cannot give grants that reach outside it. If it needs them, add: --allow {beyond}"
    return spec, advice if beyond else None


def _relative(value: Any, roots: Sequence[str]) -> Any:
    """With paths counted from the workspace, which will be elsewhere when the case runs."""
    for root in roots:
        prefix = re.compile(rf"{re.escape(root)}(/(?=\S)|(?![\w.-]))")
        value = map_text(value, partial(prefix.sub, lambda found: "" if found[1] else "."))
    return value
