"""Reads a command that an agent ran: which programs, in which folder, joined how."""

import os
import re
from dataclasses import dataclass

from flowrun.policy.shell import Part, Word, outline


@dataclass(frozen=True)
class Invocation:
    words: tuple[Word, ...]
    folder: str
    then: str
    hides_errors: bool

    @property
    def program(self) -> str:
        first = self.words[0].text
        return f"git {self.words[1].text}" if first == "git" and self.words[1:] else first

    @property
    def arguments(self) -> tuple[Word, ...]:
        return self.words[1 + self.program.startswith("git ") :]


def invocations(command: str, root: str) -> list[Invocation]:
    """Without its `cd`s. Empty unless it is a flat chain, since only then is each one's folder sure."""
    whole, found, folder = outline(command), [], root
    for part in () if whole.doubt else whole.parts:
        if part.nested or part.assignments or not part.program or part.then in ("&", "|&"):
            return []
        if part.redirections not in ((), ("2>&1",), ("2>/dev/null",)):
            return []
        words = tuple(word.with_anchors() for word in part.words)
        invocation = Invocation(words, folder, part.then, "2>/dev/null" in part.redirections)
        if invocation.program != "cd":
            found.append(invocation)
        elif _is_cd(part) and is_plain(words[1]) and not invocation.hides_errors:
            folder = os.path.normpath(os.path.join(folder, words[1].text))
        else:
            return []
    return found


def without_cd(command: str) -> str:
    """Only a folder with no space in it goes, so that no command with arguments goes along."""
    for first in outline(command).parts[:1]:
        cd, rest = command[: first.end].replace(" 2>&1", ""), command[first.end :].lstrip(" \t")
        if _is_cd(first) and len(cd.split()) == 2 and rest.startswith(first.then):
            return rest.removeprefix(first.then)
    return command


def without_pager(command: str) -> str:
    before, _, rest = command.rpartition("|")
    starts = [part.start for part in outline(command).parts if part.program in ("head", "tail", "cat")]
    is_last = not {";", "&"} & set(rest.replace(" 2>&1", ""))
    is_piped = before and not before.endswith("|") and len(command) - len(rest.lstrip()) in starts
    return before if is_piped and is_last else command


def _is_cd(part: Part) -> bool:
    return part.program == "cd" and len(part.words) == 2 and part.then in ("&&", ";")


def is_plain(word: Word) -> bool:
    return word.known and not word.text.startswith(("-", "~"))


def spelled(word: Word) -> str | None:
    """Its text, with any wildcards left in. None if the shell would put something else there."""
    if word.known:
        return word.text
    return word.source if re.fullmatch(r"[\w./*?\[\]{},=@+-]+", word.source) else None
