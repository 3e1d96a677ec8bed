"""Tries a case that was made from a run, to find the form of it that passes and will go on passing."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowrun.authoring.cases.file import load_cases
from flowrun.authoring.cases.notation import to_yaml
from flowrun.authoring.cases.runner import CaseResult, run_case
from flowrun.definitions.settings import Settings
from flowrun.script.loader import load

CaseSpec = dict[str, Any]

_DURATION = re.compile(r"\b(?:\d+\.\d+ ?(?:s|secs?|seconds)|\d+(?:\.\d+)? ?ms)\b")
_UNSTABLE = object()


async def best_form(
    forms: Sequence[CaseSpec], script: Path, folder: Path, settings: Settings
) -> tuple[CaseSpec, str | None]:
    """The first of `forms` that gives the most of the run's result, and what the user should know of it."""
    tried = []
    for form in forms:
        trial = await _try(form, script, folder, settings)
        steady = _Steady(form, trial.result)
        if not trial.problems:
            return steady.form, steady.remark
        tried.append((steady, trial))
    # What still differs may be the clock, a temporary path or a commit's id.
    for steady, _ in sorted(tried, key=lambda one: len(one[0].dropped)):
        if steady.dropped and not (await _try(steady.form, script, folder, settings)).problems:
            return steady.form, steady.remark
    nearest = min(range(len(forms)), key=lambda index: len(tried[index][1].problems))
    return forms[nearest], "It does not pass as it is. What it lacks is shown below."


async def _try(form: CaseSpec, script: Path, folder: Path, settings: Settings) -> CaseResult:
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, "draft.test.yaml")
        # YAML cannot spell a path that is not UTF-8.
        path.with_name("workflow.js").symlink_to(script)
        path.write_text(to_yaml({"workflow": "./workflow.js", "cases": [form]}), encoding="utf-8")
        case = replace(load_cases(path)[0], folder=folder, workflow=script)
    return await run_case(case, load(case.workflow), settings)


class _Steady:
    """A case that expects only the part of its result that came out the same again."""

    def __init__(self, form: CaseSpec, again: Any) -> None:
        self.form = form
        self.dropped: list[str] = []
        self._given = json.dumps([form.get(key) for key in ("args", "replies", "pages")])
        expect = dict(form["expect"])
        part = self._part(expect.pop("result"), again, "result") if "result" in expect else None
        if self.dropped:
            self.form = form | {"expect": expect if part in (_UNSTABLE, {}) else expect | {"includes": part}}

    @property
    def remark(self) -> str | None:
        places = ", ".join(self.dropped[:10]) + (", …" if self.dropped[10:] else "")
        return f"These differ from run to run, and are not expected in full: {places}" if places else None

    def _part(self, first: Any, second: Any, place: str) -> Any:
        if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
            parts = {key: self._part(item, second[key], f"{place}.{key}") for key, item in first.items()}
            return {key: part for key, part in parts.items() if part is not _UNSTABLE}
        if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
            items = [self._part(item, second[index], f"{place}[{index}]") for index, item in enumerate(first)]
            return _UNSTABLE if _UNSTABLE in items else items
        # Calls are numbered in the order in which they come, which may be the same twice by chance.
        is_numbered = place.endswith(".call") and isinstance(first, int)
        if json.dumps(first) == json.dumps(second) and not (is_numbered or self._is_timed(first)):
            return first
        self.dropped.append(place)
        if not (isinstance(first, str) and isinstance(second, str)):
            return _UNSTABLE
        kept = [line for line in first.splitlines() if line.strip() and not re.search(r"\d", line)]
        return {"contains": lines} if (lines := [line for line in kept if line in second]) else _UNSTABLE

    def _is_timed(self, value: Any) -> bool:
        """A test suite's "in 0.01s" can come out the same twice by chance."""
        return isinstance(value, str) and any(time not in self._given for time in _DURATION.findall(value))
