"""Whether a citation is in what an agent's tools returned. Pure matching, no I/O."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flowrun.agent.quotes import find, find_in_file, spaced, substantial, unnumbered
from flowrun.tools.result import Sighting

_DIFF_MARK = re.compile(r"^[+-]", re.MULTILINE)
_MARKDOWN = re.compile(r"(?<=\])\([^()\s]*(?: \"[^\"]*\")?\)|[*_`#>|\[\]\\]")
_SHELL_QUOTING = re.compile(r"\\[nt]|[\"'\\]")
_LEADING_CD = re.compile(r"^cd \S+ ?(?:&&|;) ?")
_TRAILING_PAGER = re.compile(r" ?\| ?(?:head|tail|cat)\b[^|;&]*$")
_PRINTS_A_FILE = re.compile(r"(?:cat|head|tail|grep|sed|nl|tac)\b")
_GREPS = re.compile(r"(?:grep|rg|git grep) [^;&]*$")
_LISTS = re.compile(r"(?:find|git ls-files) [^;&>|]*$")


class NotFound(Exception):
    """Says, to the agent, why a citation does not count."""


class Sightings:
    def __init__(self, seen: Sequence[Sighting], root: str) -> None:
        self._seen = seen
        self._root = root

    def check(self, citation: Mapping[str, Any], file_text: str | None = None) -> int | None:
        """Gives the true line of a quote from a file. Raises NotFound.

        `file_text` is the cited file as it really is, for a quote that the agent saw through its shell.
        """
        named = {
            key: citation[key]
            for key in ("path", "command", "url", "absent", "screenshot")
            if citation.get(key) not in (None, "", False)
        }
        quote = citation.get("quote") or ""
        if not named or not all(isinstance(text, str) for text in (*named.values(), quote)):
            raise NotFound("it needs a path, command, url, absent or screenshot, as text")
        if "absent" in named:
            self._absent(named["absent"].strip(), None if quote else named.pop("path", None))
        if "screenshot" in named:
            self._screenshot(named["screenshot"])
        if quote and not named.keys() & {"path", "command", "url"}:
            raise NotFound("a quote needs the path, command or url that it is from")
        if "command" in named:
            self._command(named["command"], quote, citation.get("code"))
        if "url" in named:
            self._url(named["url"], quote)
        if "path" in named:
            near = citation.get("line")
            return self._file(
                without_line(named["path"]), quote, near if isinstance(near, int) else 1, file_text
            )
        return None

    def _of(self, kind: str) -> list[Sighting]:
        return [sighting for sighting in self._seen if sighting.kind == kind]

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path.strip()))

    def _file(self, path: str, quote: str, near: int, file_text: str | None) -> int:
        files = self._of("file")
        shown = [sighting for sighting in files if sighting.source == self._absolute(path)]
        if not shown and file_text is None:
            tail = "/" + os.path.normpath(path).lstrip("/")
            shown = [sighting for sighting in files if sighting.source.endswith(tail)]
        honest = [sighting for sighting in shown if not sighting.tainted]
        lines = [line for first, text in _passages(honest) for line in find_in_file(quote, text, first)]
        if not lines and file_text is not None and self._shell_showed(os.path.basename(path), quote):
            lines = find_in_file(quote, file_text, 1)
        if lines:
            return min(lines, key=lambda line: abs(line - near))
        if len(honest) < len(shown):
            raise NotFound(f"you changed {path} yourself, so it is no evidence")
        raise NotFound(_not_in(quote, f"what you read of {path}"))

    def _shell_showed(self, name: str, quote: str) -> bool:
        for run in self._of("command"):
            if not run.tainted and name in run.source + run.text and not self._echoes(quote, run):
                texts = (run.text, _DIFF_MARK.sub("", run.text), unnumbered(run.text))
                if any(find_in_file(quote, text, 1) for text in texts):
                    return True
        return False

    def _command(self, command: str, quote: str, code: Any) -> None:
        runs = [run for run in self._of("command") if _is_same(command, run.source, exactly=code is not None)]
        if quote.strip() == "(no output)":
            quote, runs = "", [run for run in runs if not run.text.strip()]
        if not quote and not isinstance(code, int):
            raise NotFound("a command needs a quote from its output, or its exit code")
        if not runs:
            raise NotFound("you did not run that command; give it exactly as you ran it")
        if not (runs := [run for run in runs if not run.tainted]):
            raise NotFound(
                "it ran after you changed the project's files, so it says nothing about the project"
            )
        if code is not None and not (runs := [run for run in runs if run.code == code]):
            raise NotFound(f"it did not exit with {code}")
        if quote and not (runs := [run for run in runs if find(quote, run.text)]):
            raise NotFound(_not_in(quote, "its output"))
        if quote and all(self._echoes(quote, run) for run in runs):
            raise NotFound("the quote only echoes your own command")

    def _echoes(self, quote: str, run: Sighting) -> bool:
        own = [run.source]
        if _PRINTS_A_FILE.match(_program(run)):
            own += [other.source for other in self._of("command") if ">" in other.source]
        typed = _letters(" ".join(own))
        # Line by line, or two echo commands would make a quote that is in neither.
        return all(_letters(line) in typed for line in unnumbered(quote).split("\n"))

    def _url(self, url: str, quote: str) -> None:
        pages = [page.text for page in self._of("url") if _url_text(page.source) == _url_text(url)]
        if not pages:
            raise NotFound("you did not open that URL")
        if not any(
            find(quote, page) or find(_MARKDOWN.sub("", quote), _MARKDOWN.sub("", page)) for page in pages
        ):
            raise NotFound(_not_in(quote, "that page"))

    def _absent(self, what: str, within: str | None) -> None:
        """`within` is where the citation says that it is absent, which the search must have covered."""
        empty = list(self._empty_searches())
        for names, scopes in empty:
            if any(name == what or self._absolute(name) == self._absolute(what) for name in names):
                place = self._absolute(within) + "/" if within and within != what else None
                if place is None or any(place.startswith(self._absolute(scope) + "/") for scope in scopes):
                    return
        known = f"; these did: {', '.join(repr(names[0]) for names, _ in empty[-10:])}" if empty else ""
        raise NotFound(f"no search or path of yours with that exact text came back empty there{known}")

    def _empty_searches(self) -> Iterator[tuple[list[str], list[str]]]:
        """The texts by which each may be cited, and the places that it covered."""
        for sighting in self._of("absent"):
            yield [sighting.source], [sighting.scope or "."]
        for run in self._of("command"):
            program, silent = _program(run), not run.text.strip()
            try:
                words = [word for word in shlex.split(program.removeprefix("git "))[1:] if word[:1] != "-"]
            except ValueError:
                continue
            if run.tainted:
                continue
            if silent and run.code == 1 and _GREPS.match(program) and "|" not in words:
                yield [run.source, *words[:1]], words[1:] or ["."]
            elif silent and run.code == 0 and _LISTS.match(program):
                yield [run.source, *words[-1:]], words[:1]
            elif run.code and program.startswith("ls ") and len(words) == 1 and "No such file" in run.text:
                yield [run.source, *words], ["."]

    def _screenshot(self, target: str) -> None:
        if not any(_url_text(shot.source) == _url_text(target) for shot in self._of("screenshot")):
            raise NotFound("you took no screenshot of that target")


def without_line(path: str) -> str:
    return re.sub(r":\d+(?:-\d+)?$", "", path.strip())


def _passages(shown: Sequence[Sighting]) -> Iterator[tuple[int, str]]:
    """Each sighting, then the runs of adjacent lines, for a quote that spans two reads."""
    lines: dict[int, str] = {}
    for sighting in shown:
        yield sighting.line, sighting.text
        lines.update(enumerate(sighting.text.removesuffix("\n").split("\n"), sighting.line))
    if len(shown) > 1:
        for _, run in itertools.groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0]):
            numbers = [number for _, number in run]
            yield numbers[0], "\n".join(lines[number] for number in numbers)


def _is_same(cited: str, ran: str, *, exactly: bool) -> bool:
    """A leading cd may be left out. So may a pager, unless the exit code counts, which it changes."""
    cited, ran = _tidy(cited.removeprefix("$ ")), _tidy(ran)
    spellings = [ran, _LEADING_CD.sub("", ran)]
    return cited in spellings or (
        not exactly and cited in [_TRAILING_PAGER.sub("", one) for one in spellings]
    )


def _tidy(command: str) -> str:
    return " ".join(command.replace(" 2>&1", "").split())


def _program(run: Sighting) -> str:
    return _LEADING_CD.sub("", _tidy(run.source))


def _letters(text: str) -> str:
    return spaced(_SHELL_QUOTING.sub("", text)).replace(" ", "").strip("`.…")


def _not_in(quote: str, where: str) -> str:
    return f"the quote is not in {where}" if substantial(quote) else "the quote is too short to show anything"


def _url_text(url: str) -> str:
    return url.strip().partition("#")[0].removeprefix("./").rstrip("/")
