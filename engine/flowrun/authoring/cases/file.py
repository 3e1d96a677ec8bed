"""Finding case files, and loading them."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from flowrun.authoring.cases.notation import Document
from flowrun.core.errors import UsageError
from flowrun.core.folders import bundled
from flowrun.core.schemas import describe
from flowrun.core.text import did_you_mean, read_text
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.definitions.workflows.syntax import shown_path

SUFFIXES = (".test.yaml", ".test.yml")
_SCRIPTS = (".js", ".mjs")
_SEARCHED_DOT_FOLDERS = (".flowrun", ".claude")
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


@dataclass(eq=False, kw_only=True)
class ScriptedReply:
    pattern: str
    spec: dict[str, Any]
    once: bool
    """It is an item of a list."""
    where: str

    def fits(self, label: str) -> bool:
        """Only `*` is special, since labels often hold brackets and question marks."""
        return fnmatchcase(label, self.pattern.replace("[", "[[]").replace("?", "[?]"))


@dataclass(kw_only=True)
class Case:
    spec: dict[str, Any]
    """Its keys over the defaults, as schemas/case.json describes them."""
    where: str
    folder: Path
    """Its file's."""
    workflow: Path
    replies: list[ScriptedReply]
    default_replies: list[ScriptedReply]

    @property
    def name(self) -> str:
        return str(self.spec["name"])


def find_case_files(targets: Sequence[str]) -> list[Path]:
    """Each target is a case file, a folder, or a workflow's path or name. Each must give at least one."""
    found: list[Path] = []
    for target in targets or ["."]:
        path = Path(target).expanduser().resolve()
        if path.is_dir():
            # A folder such as build/ must not hide the workflow of that name.
            named = (
                one.path for one in Catalog(Path.cwd()).entries() if one.name == target and not one.shadowed
            )
            files = sorted(_under(path)) or [file for script in named for file in case_files_of(script)]
            lack = f"no case files (NAME{SUFFIXES[0]}) under {path}"
        elif path.suffix.lower() in (".yaml", ".yml"):
            files, lack = [path], ""
        else:
            script = Catalog(Path.cwd()).find(target, base=Path.cwd())
            files = case_files_of(script)
            lack = f"{shown_path(script)} has no {script.stem}{SUFFIXES[0]} beside it"
        if not files:
            raise UsageError(f"{lack}. Start one with: flowrun new NAME, or: flowrun test --from RUN")
        found += files
    return list(dict.fromkeys(found))


def case_files_of(script: Path) -> list[Path]:
    """NAME.test.yaml, and each NAME.MORE.test.yaml that has no script of its own."""
    near = (path for path in script.parent.glob(f"{escape(script.stem)}.*") if _is_case_file(path.name))
    return sorted(path for path in near if (beside := _script_beside(path)) and beside.stem == script.stem)


def _is_case_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _under(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if name in _SEARCHED_DOT_FOLDERS or not (name.startswith(".") or name in _NOT_SEARCHED)
        ]
        # Other tools' files end in .test.yaml too.
        yield from (path for name in names if _is_case_file(name) and _is_ours(path := Path(folder, name)))


def _is_ours(path: Path) -> bool:
    keys = ("cases:", "workflow:")
    return bool(_script_beside(path)) or any(line.startswith(keys) for line in read_text(path).splitlines())


def _script_beside(case_file: Path) -> Path | None:
    stem = case_file.stem
    while stem := stem.rpartition(".")[0]:
        for suffix in _SCRIPTS:
            if (script := case_file.with_name(stem + suffix)).is_file():
                return script
    return None


def load_cases(path: Path) -> list[Case]:
    """Raises UsageError."""
    document = Document(path)
    _validate(document)
    defaults = document.value.get("defaults", {})
    workflow = _workflow(path, document)
    default_replies = _replies(defaults, document, ("defaults",))
    cases: dict[str, Case] = {}
    for index, spec in enumerate(document.value["cases"]):
        place = ("cases", index)
        if spec["name"] in cases:
            raise UsageError(f'{document.where(place)}  another case is already named "{spec["name"]}"')
        cases[spec["name"]] = Case(
            spec=defaults | spec,
            where=document.where(place),
            folder=path.parent,
            workflow=workflow,
            replies=_replies(spec, document, place),
            default_replies=default_replies,
        )
    return list(cases.values())


def _workflow(path: Path, document: Document) -> Path:
    if name := document.value.get("workflow"):
        try:
            return Catalog(Path.cwd()).find(name, base=path.parent)
        except UsageError as error:
            raise UsageError(f"{document.where(['workflow'])}  {error}") from None
    if script := _script_beside(path):
        return script
    stem = path.name.partition(".")[0]
    raise UsageError(
        f"{shown_path(path)}  there is no {stem}.js beside it. Name its script with `workflow: PATH`"
    )


def _replies(spec: dict[str, Any], document: Document, place: tuple[str | int, ...]) -> list[ScriptedReply]:
    return [
        ScriptedReply(
            pattern=pattern,
            spec={"text": reply} if isinstance(reply, str) else reply,
            once=isinstance(given, list),
            where=document.where([*place, "replies", pattern, index]),
        )
        for pattern, given in spec.get("replies", {}).items()
        for index, reply in enumerate(given if isinstance(given, list) else [given])
    ]


def _validate(document: Document) -> None:
    schema = json.loads((bundled("schemas") / "case.json").read_text(encoding="utf-8"))
    errors = list(Draft202012Validator(schema).iter_errors(document.value))
    # A misspelt key also makes the right one look missing, so it is reported first.
    errors.sort(key=lambda error: error.validator != "additionalProperties")
    if errors:
        path, message = _explain(errors[0])
        raise UsageError(f"{document.where(path)}  {message}")


def _explain(error: ValidationError) -> tuple[list[str | int], str]:
    path, schema, value = list(error.absolute_path), error.schema, error.instance
    assert isinstance(schema, dict)
    if error.validator == "additionalProperties" and isinstance(value, dict):
        known = schema["properties"]
        key = next(key for key in value if key not in known)
        hint = did_you_mean(key, known) or f" The keys here are: {', '.join(known)}."
        return [*path, key], f'unknown key "{key}".{hint}'
    if error.validator == "oneOf":
        return path, "a reply needs exactly one of text, result, dead and rejects"
    if path[-2:-1] == ["allow"] and error.validator == "enum":
        advice = f"For more, run: flowrun test --allow {value}"
        return path, f"a case can allow only write, commit and web. {advice}"
    if not path or path == ["cases"]:
        return path, "there are no cases. The file needs a list named `cases`, each with a name and `expect`"
    if (path[2:] == ["expect"] and not value) or error.message == "'expect' is a required property":
        return path, "this case expects nothing. Give it `expect`, with a status or a result"
    return path, describe(error).removeprefix("$.")
