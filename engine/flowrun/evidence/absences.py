"""The searches that gave an agent nothing, by its tools or by its shell. No I/O."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from flowrun.core.tool_results import Sighting
from flowrun.environment.searches import Scope, Search
from flowrun.evidence.command_lines import Invocation, invocations, is_plain, spelled
from flowrun.evidence.grep_commands import GrepCommand, grep_command
from flowrun.policy.patterns import split_pattern

# These print nothing only if they are given nothing.
_PAGER = re.compile(r"(?:head|tail)(?: -(?:n ?)?[1-9]\d*)?|cat|sort(?: -u)?|uniq")
_LOOKERS = ("ls", "cat", "stat", "test")
_FIND_PLACES = {"-type", "-maxdepth", "-path", "-ipath"}
_FIND_TESTS = {"-name", "-iname", "-mindepth", "-size", "-mtime", "-mmin", "-newer", "-perm", "-regex"}
_FIND_JOINTS = {"-o", "-or", "-a", "-and", "-not", "!", "(", ")"}


def empty_searches(seen: Sequence[Sighting], root: str) -> Iterator[Search]:
    for one in seen:
        if one.kind == "absent" and one.scope is None:
            yield _missing(_joined(root, one.source), root, one.source, sure=not one.tainted)
        elif one.kind == "absent":
            scope = Scope(_joined(root, one.scope or "."), one.globs, one.file_type)
            yield Search(one.sought, (one.source,), one.source, (scope,), sure=not one.tainted)
        elif one.kind == "command" and not one.tainted and one.code is not None:
            yield from _of_command(one, root)


def _of_command(run: Sighting, root: str) -> Iterator[Search]:
    if not (chain := invocations(run.source, root)):
        return
    first = chain[0]
    if len(chain) > 1:
        # Which link printed what is not known, so these count only once the engine has looked again.
        for link in chain:
            if link.program in _LOOKERS and (names := [word for word in link.arguments if is_plain(word)]):
                paths = [_joined(link.folder, word.text) for word in names]
                yield from (_missing(path, root, path, sure=False) for path in paths)
            elif grep := grep_command(link):
                yield from (one for one in _grepped(grep, link.folder, "", sure=False) if one.cited_as[0])
    if first.program == "ls":
        if len(chain) == 1 and run.code and "No such file" in run.text:
            yield from _listed(first, run.source, root)
        return
    if not _printed_nothing(chain, run.text.strip()):
        return
    grep, alone = grep_command(first), len(chain) == 1
    if alone and run.code != (1 if grep else 0):
        return
    # What `|| echo` would print may also be what the search found.
    sure = alone or not (first.hides_errors or run.text.strip())
    operands = [word for word in first.arguments if word.text != "--"]
    if grep:
        # Only its exit code tells what a quiet grep found.
        if "q" not in grep.switches or alone or (first.then == "||" and run.text.strip()):
            sure = sure and (alone or "s" not in grep.switches)
            yield from _grepped(grep, first.folder, run.source, sure=sure)
    elif first.program == "find":
        yield from _found(first, run.source, sure=sure)
    elif first.program == "git ls-files" and all(map(is_plain, operands)):
        scopes = (Scope(first.folder),)
        yield Search("names", (run.source,), "", scopes, sure)
        for word in operands:
            # Git's * crosses folders, and it leaves out what is not tracked.
            pattern = re.sub(r"(?<![^/])\*(?!\*)", "**/*", word.text)
            yield Search("names", (word.text,), pattern, scopes, sure=False)


def _printed_nothing(chain: list[Invocation], output: str) -> bool:
    """Whether the output is just what the rest of the chain prints when the first command finds nothing."""
    expected = ""
    for before, invocation in itertools.pairwise(chain):
        text = " ".join(word.text if word.known else word.source for word in invocation.words)
        joint = before.then
        if expected or (before is not chain[0] and before.hides_errors):
            return False
        if joint == "|" and text == "wc -l":
            expected = "0"
        elif joint == "||" and invocation.program == "echo" and all(map(is_plain, invocation.arguments)):
            # After a pager, which succeeds, it does not run.
            expected = text.removeprefix("echo").strip() if output else ""
        elif not ((joint == "|" and _PAGER.fullmatch(text)) or (joint == "||" and text == "true")):
            return False
    return output == expected


def _grepped(grep: GrepCommand, folder: str, command: str, *, sure: bool) -> Iterator[Search]:
    is_gnu = grep.program == "grep"
    file_type = grep.types[0] if len(grep.types) == 1 else ""
    scopes = []
    for word in grep.operands:
        if (text := spelled(word)) is None:
            return
        globs = grep.globs
        if not word.known or (grep.program == "git grep" and "*" in text):
            text, rest = split_pattern(text)
            globs = [*(one for one in globs if one[0] == "!"), f"/{rest}" if not word.known else rest]
            globs += [f"/{rest}/**"] * grep.recurses
        scopes.append(Scope(_joined(folder, text), " ".join(globs), file_type, skips_ignored=not is_gnu))
    # With no file to search, a plain grep reads its empty input.
    if not scopes and grep.recurses:
        scopes.append(Scope(folder, " ".join(grep.globs), file_type, skips_ignored=not is_gnu))
    if not scopes:
        return
    # The others obey ignore files, which the agent may have added.
    sure = sure and is_gnu and "x" not in grep.switches
    expressions = [grep.expression(pattern) for pattern in grep.patterns]
    for pattern, expression in zip(grep.patterns, expressions, strict=True):
        yield Search("text", (pattern,), expression, tuple(scopes), sure)
    yield Search("text", (command,), "|".join(expressions), tuple(scopes), sure)


def _found(invocation: Invocation, command: str, *, sure: bool) -> Iterator[Search]:
    if not all(word.known for word in invocation.arguments):
        return
    words = [word.text for word in invocation.arguments]
    first = next((at for at, word in enumerate(words) if word[:1] in "-(!"), len(words))
    scopes = tuple(
        Scope(_joined(invocation.folder, one), skips_ignored=False) for one in words[:first] or ["."]
    )
    tests: list[tuple[str, str]] = []
    rest = iter(words[first:])
    for word in rest:
        if word in _FIND_TESTS | _FIND_PLACES:
            tests.append((word, next(rest, "")))
        elif word in _FIND_JOINTS:
            tests.append((word, ""))
        elif word not in ("-print", "-empty"):
            # An action, such as -exec, is silent whatever it finds.
            return
    names = [
        value
        for (before, _), (test, value) in zip([("", ""), *tests], tests, strict=False)
        if test in ("-name", "-iname") and before not in ("!", "-not")
    ]
    others = {test for test, _ in tests} - {"-name", "-iname"}
    if "-empty" in words or others - _FIND_PLACES - _FIND_JOINTS:
        names = []
    files_only = ("-type", "f") in tests
    by_name_alone = len(tests) == 1 + files_only
    sought: Literal["files", "names"] = "files" if files_only else "names"
    for name in names:
        yield Search(sought, (name,), f"**/{name}", scopes, sure and by_name_alone)
    pattern = f"**/{names[0]}" if len(names) == 1 else ""
    yield Search(sought, (command,), pattern, scopes, sure)


def _listed(ls: Invocation, command: str, root: str) -> Iterator[Search]:
    operands = [word for word in ls.arguments if not word.text.startswith("-")]
    if len(operands) != 1 or not (text := spelled(operands[0])):
        return
    path = _joined(ls.folder, text)
    if operands[0].known:
        yield _missing(path, root, command, sure=True)
    else:
        pattern = os.path.relpath(path, root)
        yield Search("names", (pattern, command), pattern, (Scope(root, skips_ignored=False),), sure=True)


def _missing(path: str, root: str, also: str, *, sure: bool) -> Search:
    return Search("path", (path.removeprefix(f"{root}/"), also), "", (Scope(path),), sure)


def _joined(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path.strip()))
