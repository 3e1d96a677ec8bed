"""Reads the arguments of grep, rg and git grep."""

import re
from dataclasses import dataclass, field

from flowrun.evidence.command_lines import Invocation, spelled
from flowrun.policy.shell import Word

# An option that is not listed may invert the search, or print text of the agent's own.
_SWITCHES = {"grep": "EFGHIPRahilnoqrswx", "git grep": "EFGHIPahilnoqrwx", "rg": "FHINPSailnoqsuwx"}
_VALUED = {"grep": "ABCem", "git grep": "ABCem", "rg": "ABCTegmt"}
_LONG_SWITCHES = {
    "extended-regexp": "E",
    "fixed-strings": "F",
    "perl-regexp": "P",
    "word-regexp": "w",
    "quiet": "q",
    "recursive": "r",
    "no-messages": "s",
    **dict.fromkeys(("ignore-case", "smart-case", "line-number", "with-filename", "files-with-matches"), ""),
    **dict.fromkeys(("color", "colour", "no-heading", "hidden", "no-ignore", "untracked"), ""),
    **dict.fromkeys(("only-matching", "no-filename", "binary-files"), ""),
}
_LONG_VALUED = {
    "regexp": "e",
    "include": "g",
    "glob": "g",
    "exclude": "!",
    "exclude-dir": "!",
    "type": "t",
    "after-context": "A",
    "before-context": "B",
    "context": "C",
    "max-count": "m",
}


@dataclass
class GrepCommand:
    program: str
    switches: str = ""
    patterns: list[str] = field(default_factory=list)
    globs: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)

    @property
    def recurses(self) -> bool:
        return self.program != "grep" or "r" in self.switches.lower()

    def expression(self, pattern: str) -> str:
        """The pattern in the Grep tool's dialect."""
        if "F" in self.switches:
            pattern = re.escape(pattern)
        elif self.program != "rg" and not {"E", "P"} & set(self.switches):
            pattern = re.sub(r"\[\^?\]?(?:\[:\w+:\]|[^]])*\]|\\.|[(){}|+?]", _unbasic, pattern)
        return rf"(?<!\w)(?:{pattern})(?!\w)" if "w" in self.switches else pattern

    def take(self, option: str, value: str) -> bool:
        """False for a value that hides matches."""
        if option == "e":
            self.patterns.append(value)
        elif option in "g!":
            self.globs.append("!" * (option == "!") + value)
        elif option == "t":
            self.types.append(value)
        return option != "m" or bool(re.fullmatch(r"[1-9]\d*", value))


def grep_command(invocation: Invocation) -> GrepCommand | None:
    """None for another program, or for arguments that are not all understood."""
    if invocation.program not in _SWITCHES:
        return None
    grep, words = GrepCommand(invocation.program), iter(invocation.arguments)
    short = rf"-([{_SWITCHES[grep.program]}]*)(?:([{_VALUED[grep.program]}])(.*)|\d*)"
    for word in words:
        if (text := spelled(word)) is None or text == "-":
            return None
        name, _, value = text[2:].partition("=")
        option = None
        if text == "--":
            grep.operands += words
        elif not text.startswith("-"):
            grep.operands.append(word)
        elif text.startswith("--") and name in _LONG_SWITCHES:
            grep.switches += _LONG_SWITCHES[name]
        elif text.startswith("--") and name in _LONG_VALUED:
            option = _LONG_VALUED[name]
        elif cluster := re.fullmatch(short, text):
            grep.switches += cluster[1]
            option, value = cluster[2], cluster[3]
        else:
            return None
        if option:
            given = value or next(map(spelled, words), None)
            if not given or not grep.take(option, given):
                return None
    if not grep.patterns and grep.operands and grep.operands[0].known:
        grep.patterns.append(grep.operands.pop(0).text)
    return grep if grep.patterns else None


def _unbasic(token: re.Match[str]) -> str:
    """In a basic expression a backslash makes these marks special, and elsewhere it makes them plain."""
    if token[0][-1] not in "(){}|+?":
        return token[0]
    return token[0][1:] or f"\\{token[0]}"
