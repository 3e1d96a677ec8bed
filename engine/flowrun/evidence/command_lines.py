"""Reads a command that an agent ran: which programs, in which folder, joined how."""

import os
import re
from dataclasses import dataclass

from flowrun.policy.shell import Unknowable, Word, split_command


@dataclass(frozen=True)
class Invocation:
    words: tuple[Word, ...]
    folder: str
    then: str
    """The redirections and the operator after it, without spaces."""

    @property
    def program(self) -> str:
        first = self.words[0].text
        return f"git {self.words[1].text}" if first == "git" and self.words[1:] else first

    @property
    def arguments(self) -> tuple[Word, ...]:
        return self.words[1 + self.program.startswith("git ") :]


def invocations(command: str, root: str) -> list[Invocation]:
    """Without its `cd`s. Empty unless it is a flat chain, since only then is each one's folder sure."""
    try:
        parts = split_command(command)
    except Unknowable:
        return []
    found, folder, rest = [], root, command.replace("\\\n", " ").strip()
    for part in parts:
        if part.assignments or not part.words or not part.words[0].known:
            return []
        # The parser gives no operators, so they are read from what lies between its words.
        for word in part.words:
            if not rest.startswith(word.source):
                return []
            rest = rest.removeprefix(word.source).lstrip(" \t")
        joint = re.match(r"(?:(?:2>&1|2> ?/dev/null)[ \t]*)?(?:&&|\|\||[|;\n]|\Z)\s*", rest)
        if not joint:
            return []
        invocation = Invocation(
            tuple(map(_with_anchors, part.words)), folder, "".join(joint[0].split()) or ";" * bool(rest)
        )
        rest = rest[joint.end() :]
        if invocation.program != "cd":
            found.append(invocation)
        elif len(invocation.words) == 2 and is_plain(invocation.words[1]) and invocation.then in ("&&", ";"):
            folder = os.path.normpath(os.path.join(folder, invocation.words[1].text))
        else:
            return []
    return [] if rest else found


def _with_anchors(word: Word) -> Word:
    """The shell leaves a $ at the end of a quoted pattern as it is."""
    if not word.known and re.fullmatch(r'"(?:[^"$`\\]|\\[^"$`\\\n]|\$(?=["|)]))*"', word.source):
        return Word(word.source[1:-1], word.source, known=True)
    return word


def is_plain(word: Word) -> bool:
    return word.known and not word.text.startswith(("-", "~"))


def spelled(word: Word) -> str | None:
    """Its text, with any wildcards left in. None if the shell would put something else there."""
    if word.known:
        return word.text
    return word.source if re.fullmatch(r"[\w./*?\[\]{},=@+-]+", word.source) else None
