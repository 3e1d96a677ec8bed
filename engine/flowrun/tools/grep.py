"""Grep: the files, or the lines, that match a regular expression."""

import itertools
from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.text import count, well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.environment.base import Missing
from flowrun.environment.searches import FoundLine, Query
from flowrun.tools.base import BOOLEAN, INTEGER, STRING, ToolContext, tool_spec
from flowrun.tools.read import absent

_DEFAULT_LIMIT = 250
_NAMED = 5


class Grep:
    spec = tool_spec(
        "Grep",
        "Searches unignored files by ripgrep regex. By default lists only the files.",
        required={"pattern": STRING},
        optional={
            **dict.fromkeys(("path", "glob", "type"), STRING),
            "output_mode": {"enum": ["content", "files_with_matches", "count"]},
            **dict.fromkeys(("-A", "-B", "-C", "head_limit"), INTEGER),
            **dict.fromkeys(("-i", "-n", "multiline"), BOOLEAN),
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        query, path, name_of = _query(arguments), arguments.get("path") or ".", context.policy.places.name_of
        try:
            found = await context.environment.grep(path, query)
        except Missing as error:
            return absent(error, path)
        shown: list[str] = []
        seen: list[Sighting] = []
        for file in found.files:
            name = name_of(file.path)
            if query.mode != "content":
                shown.append(f"{name}:{file.count}" if query.mode == "count" else name)
            for run in _runs(file.lines):
                shown += ["--"] * bool(shown and (query.before or query.after))
                shown += [_formatted(name, line, numbered=arguments.get("-n") is not False) for line in run]
                text = "\n".join(line.text for line in run)
                seen.append(
                    Sighting(kind="file", source=file.path, text=text, line=run[0].number, tainted=file.own)
                )
        if not shown:
            # With the number of files in it, any new file would keep this agent from being reused.
            shown.append("No matches found." if found.searched else "No matches found in 0 files.")
            if found.searched and not found.skipped:
                nothing = Sighting(
                    kind="absent",
                    source=query.pattern,
                    scope=found.start,
                    globs=query.globs,
                    file_type=query.file_type,
                    tainted=found.altered,
                )
                seen.append(nothing)
        if found.more:
            shown.append("(Truncated: there are more matches. Narrow the pattern, path or glob.)")
        if found.skipped:
            first = name_of(found.skipped[0])
            shown.append(f"(Could not search {count(len(found.skipped), 'file')}, such as {first}.)")
        if found.ignored:
            names = ", ".join(map(name_of, found.ignored[:_NAMED])) + ", …" * bool(found.ignored[_NAMED:])
            shown.append(f"(Ignored, so not searched: {names}. To search one, give it as `path`.)")
        return ToolResult(text=well_formed("\n".join(shown)), seen=seen)


def _query(arguments: dict[str, Any]) -> Query:
    numbers = {
        name: int(arguments[name])
        for name in ("-A", "-B", "-C", "head_limit")
        if arguments.get(name) is not None
    }
    if any(number < 0 for number in numbers.values()):
        raise ToolError("-A, -B, -C and head_limit cannot be negative")
    return Query(
        pattern=arguments["pattern"],
        mode=arguments.get("output_mode") or "files_with_matches",
        globs=arguments.get("glob") or "",
        file_type=arguments.get("type") or "",
        any_case=bool(arguments.get("-i")),
        multiline=bool(arguments.get("multiline")),
        before=numbers.get("-B", numbers.get("-C", 0)),
        after=numbers.get("-A", numbers.get("-C", 0)),
        limit=numbers.get("head_limit", _DEFAULT_LIMIT) or None,
    )


def _runs(lines: list[FoundLine]) -> list[list[FoundLine]]:
    """Groups of consecutive lines."""
    groups = itertools.groupby(enumerate(lines), key=lambda pair: pair[1].number - pair[0])
    return [[line for _, line in group] for _, group in groups]


def _formatted(name: str, line: FoundLine, *, numbered: bool) -> str:
    mark = ":" if line.matches else "-"
    return f"{name}{mark}{f'{line.number}{mark}' * numbered}{line.text}{'' if line.whole else ' [line cut]'}"
