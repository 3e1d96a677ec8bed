"""Whether a citation is in what an agent's tools returned. Pure matching, no I/O."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from flowrun.core.tool_results import Sighting
from flowrun.environment.searches import Search
from flowrun.evidence.absences import empty_searches
from flowrun.evidence.command_lines import without_cd, without_pager
from flowrun.evidence.quotes import find, find_in_file, substantial, without_numbers
from flowrun.evidence.shown import echoes, mentions_file, takes_file
from flowrun.policy.programs import only_prints
from flowrun.policy.shell import outline

SOURCES = ("path", "command", "url", "absent", "screenshot")
DIFF_MARK = re.compile(r"^[+-]", re.MULTILINE)
_MARKDOWN = re.compile(r"(?<=\])\([^()\s]*(?: \"[^\"]*\")?\)|[*_`#>|\[\]\\]")


class NotFound(Exception):
    """Says, to the agent, why a citation does not count."""


class Sightings:
    def __init__(self, seen: Sequence[Sighting], root: str) -> None:
        self._seen = seen
        self._root = root
        self.commands = self._of("command")

    def check(self, citation: Mapping[str, Any], file_text: str | None = None) -> int | None:
        """Gives the true line of a quote from a file. Raises NotFound.

        `file_text` is the cited file as it really is, for a quote that the agent saw through its shell.
        An absence has yet to be held against the real files.
        """
        named = {key: citation[key] for key in SOURCES if citation.get(key) not in (None, "", False)}
        quote = citation.get("quote") or ""
        if not named or not all(isinstance(text, str) for text in (*named.values(), quote)):
            raise NotFound("it needs a ref, path, command, url, absent or screenshot, as text")
        if "absent" in named:
            self.searches(named["absent"])
            if not quote:
                named.pop("path", None)
        if "screenshot" in named:
            self._screenshot(named["screenshot"])
        if quote and not named.keys() & {"path", "command", "url"}:
            raise NotFound("a quote needs the path, command or url that it is from")
        if "command" in named:
            run, _ = self.run_of(named["command"], quote, citation.get("code"))
            if run.tainted and len(named) > 1:
                raise NotFound("it ran on files that you had changed, so cite the command alone")
        if "url" in named:
            self._url(named["url"], quote)
        if "path" in named:
            near = citation["line"] if isinstance(citation.get("line"), int) else 1
            return self._file(without_line(named["path"]), quote, near=near, file_text=file_text)
        return None

    def searches(self, what: str) -> list[Search]:
        """Those that came back empty and may be cited so, the latest first. Raises NotFound."""
        found = [
            search
            for search in reversed(self._empty)
            if {what, what.strip()} & set(search.cited_as)
            or (search.of != "text" and self._absolute(what) == self._absolute(search.cited_as[0]))
        ]
        if not found:
            names = ", ".join(repr(search.cited_as[0]) for search in self._empty[-10:] if search.sure)
            known = f"; these did: {names}" if names else ""
            raise NotFound(f"no search or path of yours with that exact text came back empty{known}")
        return list(dict.fromkeys(found))

    def longer_paths(self, path: str) -> list[str]:
        """The files shown whose paths end with `path`, unless it was shown itself."""
        sources = dict.fromkeys(sighting.source for sighting in self._of("file"))
        if self._absolute(path) in sources:
            return []
        tail = "/" + os.path.normpath(path).lstrip("/")
        return [source.removeprefix(f"{self._root}/") for source in sources if source.endswith(tail)]

    @cached_property
    def _empty(self) -> list[Search]:
        return list(empty_searches(self._seen, self._root))

    def _of(self, kind: Literal["file", "written", "command", "url", "screenshot"]) -> list[Sighting]:
        return [sighting for sighting in self._seen if sighting.kind == kind]

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path.strip()))

    def _file(self, path: str, quote: str, *, near: int, file_text: str | None) -> int:
        shown = [sighting for sighting in self._of("file") if sighting.source == self._absolute(path)]
        honest = [sighting for sighting in shown if not sighting.tainted]
        lines = [line for first, text in _passages(honest) for line in find_in_file(quote, text, first)]
        # The real file decides: it has what the agent left alone in its layer, and what it really wrote.
        in_own = any(find_in_file(quote, one.text, one.line) for one in shown if one.tainted)
        in_own |= any(self._absolute(one.source) == self._absolute(path) for one in self._of("written"))
        if not lines and file_text and (in_own or self._shell_showed(self._absolute(path), quote)):
            lines = find_in_file(quote, file_text, 1)
        if lines:
            return min(lines, key=lambda line: abs(line - near))
        if len(honest) < len(shown):
            raise NotFound(f"you changed {path} yourself, so it is no evidence")
        raise NotFound(_not_in(quote, f"what you read of {path}"))

    def _shell_showed(self, path: str, quote: str) -> bool:
        # Loosely, since the real file has the last word.
        spellings = {quote, without_numbers(quote)}
        for run in self.commands:
            if not any(find(one, text) for one in spellings for text in _readings(run.text)):
                continue
            if takes_file(run, path, self._root) or mentions_file(run, path, self._root):
                return True
        return False

    def run_of(self, command: str, quote: str, code: Any) -> tuple[Sighting, bool]:
        """The run that bears a citation out, and whether the citation tells all of it. Raises NotFound."""
        same = [run for run in self.commands if _is_same(command, run.source, exactly=code is not None)]
        parts = [run for run in self.commands if _is_part(command, run, code)]
        runs = [*same, *parts]
        if quote.strip() == "(no output)":
            quote, runs = "", [run for run in runs if not run.text.strip()]
        if not quote and not isinstance(code, int):
            raise NotFound("a command needs a quote from its output, or its exit code")
        if not runs:
            raise NotFound(
                "no command of yours has that text" + f" and exit code {code}" * (code is not None)
            )
        if code is not None and not (runs := [run for run in runs if run.code == code or run in parts]):
            raise NotFound(f"it did not exit with {code}")
        if quote and not (runs := [run for run in runs if _printed(quote, run)]):
            raise NotFound(_not_in(quote, "its output"))
        earned = [run for run in runs if not (quote and self.typed(quote, run))]
        if not (runs := earned or [run for run in runs if _prints_by_condition(run.source)]):
            raise NotFound("the quote only echoes your own command")
        run = min(runs, key=lambda one: one.tainted)
        return run, bool(earned) and not run.tainted and run in same

    def typed(self, quote: str, run: Sighting) -> bool:
        """Whether the agent itself typed the quote, for that command to print."""
        earlier = itertools.takewhile(lambda other: other is not run, self.commands)
        return echoes(quote, run, list(earlier), self._root)

    def _url(self, url: str, quote: str) -> None:
        pages = [page.text for page in self._of("url") if _url_text(page.source) == _url_text(url)]
        if not pages:
            raise NotFound("you did not open that URL")
        if not any(
            find(quote, page) or find(_MARKDOWN.sub("", quote), _MARKDOWN.sub("", page)) for page in pages
        ):
            raise NotFound(_not_in(quote, "that page"))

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
    if (cited := _tidy(cited.removeprefix("$ "))) not in _tidy(ran):
        return False
    spellings = [ran, without_cd(ran)]
    spellings += [] if exactly else [without_pager(one) for one in spellings]
    return cited in map(_tidy, spellings)


def _is_part(cited: str, run: Sighting, code: Any) -> bool:
    """Such as one link of a chain, or a line of a script."""
    cited = _tidy(cited.removeprefix("$ "))
    # An ellipsis stands for what was left out.
    pieces = [re.escape(piece) for piece in re.split(r" ?(?:\.\.\.|…) ?", cited) if piece]
    pattern = "".join(f"(?>.*?{piece})" if index else piece for index, piece in enumerate(pieces))
    ends = (
        re.finditer(rf"(?:^|(?<=[ ;&|(])){pattern}(?= |[;&|)]|$)", ran := _tidy(run.source)) if pieces else ()
    )
    rests = [ran[found.end() :].strip() for found in ends]
    return any(code is None or _allows_code(rest, run, code) for rest in rests)


def _allows_code(rest: str, run: Sighting, code: Any) -> bool:
    """Whether a part may have exited so, as far as the `rest` of the command lets that be seen."""
    if printing := re.fullmatch(r'; ?echo ("?)([^$;&|]*)\$\?\1', rest):
        return f"{printing[2]}{code}" in run.text.split("\n")
    if rest.startswith("||"):
        return bool(code)
    return run.code == code or bool(rest and (code == 0 or not rest.startswith("&&")))


def _prints_by_condition(command: str) -> bool:
    """A script may print its own words only if its assertions hold, and so may an echo after `&&` or `||`."""
    tests = (part for part in outline(command).parts if part.program not in ("cd", "echo", "printf", "true"))
    return not only_prints(command) or any(part.then in ("&&", "||") for part in tests)


def _tidy(command: str) -> str:
    return " ".join(command.replace(" 2>&1", "").split())


def _printed(quote: str, run: Sighting) -> bool:
    return any(find(quote, text) for text in _readings(run.text))


def _readings(output: str) -> tuple[str, ...]:
    """As it was printed, and without what a diff or a search puts before each line."""
    return output, DIFF_MARK.sub("", output), without_numbers(output)


def _not_in(quote: str, where: str) -> str:
    return f"the quote is not in {where}" if substantial(quote) else "the quote is too short to show anything"


def _url_text(url: str) -> str:
    return url.strip().partition("#")[0].removeprefix("./").rstrip("/")
