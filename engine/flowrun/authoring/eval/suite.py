"""Finds and reads a suite: JSON Lines of `{ workspace, claim, truth }`."""

import json
import os
from pathlib import Path
from typing import Any

from flowrun.core.data import Data
from flowrun.core.errors import UsageError
from flowrun.core.folders import bundled
from flowrun.core.text import did_you_mean, parse_json, read_text, shorten

MOST_CLAIMS = 2000
_EXAMPLE = '{"workspace": "shop", "claim": "total([]) returns 0.", "truth": true}'
_PROBLEMS_LISTED = 10


class KnownClaim(Data):
    line: int
    workspace: str
    """The real path of its folder."""
    claim: str
    truth: bool


def bundled_suites() -> dict[str, Path]:
    root = bundled("suites")
    return {
        path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.glob("*/*.jsonl"))
    }


def find_suite(name: str) -> Path:
    """A file, or else a bundled suite, whose folder and ending may be left out."""
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if os.path.isfile(path):
        return path
    suites, wanted = bundled_suites(), name.lower().removesuffix(".jsonl")
    found = [file for known, file in suites.items() if wanted in (known, file.stem)]
    if len(found) == 1:
        return found[0]
    problem = f"{name} is a folder, and a suite is a file" if os.path.isdir(path) else f'no suite "{name}"'
    listed = f", or one of the bundled suites: {', '.join(suites)}" * bool(suites)
    raise UsageError(f"{problem}.{did_you_mean(name, suites)} Name a file of JSON Lines{listed}")


def read_suite(path: Path) -> list[KnownClaim]:
    """Raises UsageError, with every line that is at fault."""
    # Not splitlines: a JSON string may hold U+2028.
    lines = [(number, text) for number, text in enumerate(read_text(path).split("\n"), 1) if text.strip()]
    if not lines:
        raise UsageError(f"{path} holds no claims. Give it one a line, as in {_EXAMPLE}")
    if len(lines) > MOST_CLAIMS:
        raise UsageError(
            f"{path} has {len(lines):,} lines, and the limit is {MOST_CLAIMS:,} claims. Split it"
        )
    claims: dict[tuple[str, str], KnownClaim] = {}
    problems = []
    for number, text in lines:
        try:
            one = _claim(number, text, path.resolve().parent)
            if (first := claims.setdefault((one.workspace, one.claim), one)) is not one:
                raise ValueError(f"line {first.line} has the same claim about the same workspace")
        except ValueError as error:
            problems.append(f"{path}:{number}  {error}")
    if problems:
        left = len(problems) - _PROBLEMS_LISTED
        listed = [*problems[:_PROBLEMS_LISTED], *[f"and {left:,} more"] * (left > 0)]
        raise UsageError("\n".join([*listed, f"Each line of a suite is one object, as in {_EXAMPLE}"]))
    return list(claims.values())


def _claim(number: int, text: str, base: Path) -> KnownClaim:
    try:
        # Files that were joined keep the mark of each.
        given = parse_json(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not JSON: {error.msg}, at column {error.colno}") from None
    if not isinstance(given, dict):
        raise ValueError("this is not an object")
    workspace, claim, truth = (_field(given, name) for name in ("workspace", "claim", "truth"))
    if not isinstance(truth, bool):
        raise ValueError(f'"truth" must be true or false, with no quotes, and is {_shown(truth)}')
    if not isinstance(claim, str) or not any(map(str.isalnum, claim)):
        raise ValueError(f'"claim" must be a statement, and is {_shown(claim)}')
    if not isinstance(workspace, str) or not workspace.strip():
        raise ValueError(f'"workspace" must be the path of a folder, and is {_shown(workspace)}')
    folder = base / os.path.expanduser(workspace)
    if not os.path.isdir(folder):
        raise ValueError(f"there is no folder {folder}. A workspace counts from the suite's own folder")
    return KnownClaim(line=number, workspace=str(folder.resolve()), claim=claim.strip(), truth=truth)


def _field(given: dict[str, Any], name: str) -> Any:
    values = [value for key, value in given.items() if key.strip().lower() == name]
    if len(values) != 1:
        raise ValueError(f'"{name}" is given twice' if values else f'"{name}" is missing')
    return values[0]


def _shown(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 40)
