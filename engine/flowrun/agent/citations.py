"""Whether a citation is in what an agent's tools returned. Pure matching, no I/O."""

import bisect
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flowrun.tools.result import Sighting

# What Read, grep -n, cat -n and a diff put before a line.
_LINE_PREFIX = re.compile(r"^\s*(?:L?\d+(?:\t|\s*[→|:]|-| +|$)|[^\s:]+[:-]\d+[:-])", re.MULTILINE)
_DIFF_MARK = re.compile(r"^[+-]", re.MULTILINE)
_MARKDOWN = re.compile(r"(?<=\])\([^()\s]*(?: \"[^\"]*\")?\)|[*_`#>|\[\]\\]")
_SHELL_QUOTING = re.compile(r"\\[nt]|[\"'\\]")
_LEADING_CD = re.compile(r"^\$ |^cd \S+ ?(?:&&|;) ?")
_TRAILING_PAGER = re.compile(r" ?\| ?(?:head|tail|cat)\b[^|;&]*$")
_PRINTS_A_FILE = re.compile(r"(?:cat|head|tail|grep|sed|nl|tac)\b")
_SEARCHES = re.compile(r"(?:grep|rg|git grep|find|git ls-files)\b")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")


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
            self._absent(named["absent"])
            if not quote:
                # A path beside it only says where the search was made.
                named.pop("path", None)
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
            return self._file(named["path"], quote, near if isinstance(near, int) else 1, file_text)
        return None

    def _of(self, kind: str) -> list[Sighting]:
        return [sighting for sighting in self._seen if sighting.kind == kind]

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path.strip().replace("\\", "/")))

    def _file(self, path: str, quote: str, near: int, file_text: str | None) -> int:
        files = self._of("file")
        shown = [sighting for sighting in files if sighting.source == self._absolute(path)]
        if not shown and file_text is None:
            tail = "/" + os.path.normpath(path.strip()).lstrip("/")
            shown = [sighting for sighting in files if sighting.source.endswith(tail)]
        lines = [
            first + offset
            for first, text in _passages([sighting for sighting in shown if not sighting.tainted])
            for offset in _find(quote, text)
        ]
        if not lines and file_text is not None and self._shell_showed(quote):
            lines = [1 + offset for offset in _find(quote, file_text)]
        if lines:
            return min(lines, key=lambda line: abs(line - near))
        if any(sighting.tainted for sighting in shown):
            raise NotFound(f"you changed {path} yourself, so it is no evidence")
        raise NotFound(
            _not_in(quote, f"what you read of {path}") if shown else f"you did not read that in {path}"
        )

    def _shell_showed(self, quote: str) -> bool:
        return any(
            not run.tainted
            and not self._echoes(quote, run)
            and any(
                _find(quote, text) for text in (run.text, _DIFF_MARK.sub("", run.text), _unnumbered(run.text))
            )
            for run in self._of("command")
        )

    def _command(self, command: str, quote: str, code: Any) -> None:
        if not quote and not isinstance(code, int):
            raise NotFound("a command needs a quote from its output, or its exit code")
        # A pager changes the exit code, so it may be left out only where the output is what counts.
        spell = (
            _command_text if code is not None else lambda text: _TRAILING_PAGER.sub("", _command_text(text))
        )
        runs = [run for run in self._of("command") if spell(run.source) == spell(command)]
        if not runs:
            raise NotFound("you did not run that command; give it exactly as you ran it")
        if not (runs := [run for run in runs if not run.tainted]):
            raise NotFound(
                "it ran after you changed the project's files, so it says nothing about the project"
            )
        if code is not None and not (runs := [run for run in runs if run.code == code]):
            raise NotFound(f"it did not exit with {code}")
        if quote and not (runs := [run for run in runs if _find(quote, run.text)]):
            raise NotFound(_not_in(quote, "its output"))
        if quote and all(self._echoes(quote, run) for run in runs):
            raise NotFound("the quote only echoes your own command")

    def _echoes(self, quote: str, run: Sighting) -> bool:
        own = [run.source]
        if _PRINTS_A_FILE.match(_command_text(run.source)):
            own += [other.source for other in self._of("command") if ">" in other.source]
        typed = _squeeze(_SHELL_QUOTING.sub("", " ".join(own)))
        # Line by line, or two echo commands would make a quote that is in neither.
        return any(
            all(_squeeze(_SHELL_QUOTING.sub("", line)) in typed for line in spelling.split("\n"))
            for spelling in (quote, _unnumbered(quote))
            if spelling.strip() and _find(spelling, run.text, as_given=True)
        )

    def _url(self, url: str, quote: str) -> None:
        pages = [page.text for page in self._of("url") if _url_text(page.source) == _url_text(url)]
        if not pages:
            raise NotFound("you did not open that URL")
        if not any(
            _find(quote, page) or _find(_MARKDOWN.sub("", quote), _MARKDOWN.sub("", page)) for page in pages
        ):
            raise NotFound(_not_in(quote, "that page"))

    def _absent(self, what: str) -> None:
        what = what.strip()
        empty = [sighting.source for sighting in self._of("absent")]
        empty += [
            run.source
            for run in self._of("command")
            if not run.tainted and run.code in (0, 1) and not run.text.strip() and _SEARCHES.match(run.source)
        ]
        if not any(source == what or self._absolute(source) == self._absolute(what) for source in empty):
            known = f"; these did: {', '.join(map(repr, empty[-10:]))}" if empty else ""
            raise NotFound(f"no search or path of yours with that exact text came back empty{known}")

    def _screenshot(self, target: str) -> None:
        if not any(_url_text(shot.source) == _url_text(target) for shot in self._of("screenshot")):
            raise NotFound("you took no screenshot of that target")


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


def _find(quote: str, text: str, *, as_given: bool = False) -> list[int]:
    """The lines, from 0, on which the quote begins, whitespace aside."""
    lines = [_squeeze(line) for line in text.split("\n")]
    whole = "".join(lines)
    ends = list(itertools.accumulate(map(len, lines)))
    for spelling in (quote,) if as_given else (quote, _unnumbered(quote)):
        needle = _squeeze(spelling)
        if _substantial(spelling):
            found = [bisect.bisect_right(ends, hit.start()) for hit in re.finditer(re.escape(needle), whole)]
        elif len(needle) >= 4 and any(map(str.isdigit, needle)):
            # A bare figure is evidence only as a whole line, such as a program's one line of output.
            found = [number for number, line in enumerate(lines) if line == needle]
        else:
            found = []
        if found:
            return found
    return []


def _substantial(quote: str) -> bool:
    """Shorter than this, a quote would be found in almost anything."""
    letters = _squeeze(quote)
    enough = len(letters) >= (6 if len(quote.split()) > 1 else 8)
    return enough and sum(map(str.isalnum, letters)) >= 3


def _not_in(quote: str, where: str) -> str:
    return (
        f"the quote is not in {where}" if _substantial(quote) else "the quote is too short to show anything"
    )


def _squeeze(text: str) -> str:
    return "".join(text.translate(_TYPOGRAPHY).split())


def _unnumbered(text: str) -> str:
    return _LINE_PREFIX.sub("", text)


def _command_text(command: str) -> str:
    return _LEADING_CD.sub("", " ".join(command.replace(" 2>&1", "").split()))


def _url_text(url: str) -> str:
    return url.strip().partition("#")[0].removeprefix("./").rstrip("/")
