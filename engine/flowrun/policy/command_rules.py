"""`Bash(...)` rules, held against every part of a command."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from flowrun.core.errors import Refused
from flowrun.core.text import shorten
from flowrun.policy.rules import Rule, limits, listed, malformed, parse_rules
from flowrun.policy.shell import Part, Unknowable, Word, split_command
from flowrun.policy.wrappers import commands_within, unwrapped

_OPERATOR = re.compile(r"[|;&<>]+")


class CommandPattern:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        source, self.open_ended = re.subn(r"(?::|\s+)\*$", "", rule.detail or "")
        try:
            self.words = shlex.split(source)
        except ValueError:
            self.words = source.split()
        if not self.words:
            raise malformed(rule.text, "name a command, as in Bash(git diff:*)")

    def allows(self, words: Sequence[Word]) -> bool:
        return self._fits(self.words, [word.text if word.known else word.source for word in words], "\0")

    def is_spelled_in(self, line: str) -> bool:
        """Whether all its plain text is somewhere in the line, whatever the quoting."""
        pieces = re.findall(r"[^\s*]+", _spaced(" ".join([_program(self.words[0]), *self.words[1:]])))
        text = _spaced(line).lower()
        return all(piece.lower() in text for piece in pieces)

    def occurs_in(self, line: str) -> bool:
        """For a pattern such as `curl * | sh`, which no single part of a command line could match."""
        wanted = " ".join(self.words)
        if not _OPERATOR.search(wanted):
            return False
        return self._fits(["*", _spaced(wanted), "*"], ["", _spaced(line), ""], " ")

    def could_match(self, words: Sequence[Word]) -> bool:
        """Whether the command is, or once it runs could turn out to be, one that this pattern names."""
        wanted = [_program(self.words[0]), *self.words[1:]]
        if not words[0].known:
            return True
        words = [Word.literal(_program(words[0].text)), *words[1:]]
        return self._fits(wanted, [word.text for word in words], " ") or self._could_fit(wanted, words)

    def _fits(self, wanted: list[str], texts: list[str], space: str) -> bool:
        pattern = "".join(f"[{one}]" if one in "?[" else one for one in space.join(wanted))
        command = space.join(texts)
        return fnmatchcase(command, pattern) or bool(
            self.open_ended and fnmatchcase(command, f"{pattern}{space}*")
        )

    def _could_fit(self, wanted: list[str], words: Sequence[Word]) -> bool:
        """Options may come between the words, as in `git -C dir push`, and in any place."""
        if not fnmatchcase(words[0].text, wanted[0]):
            return "*" in wanted[0][:1] and not all(word.known for word in words)
        reached, after_option = {1}, False
        for word in words[1:]:
            if not word.known and any(word.could_be(one) for at in reached for one in wanted[at : at + 1]):
                return True
            skippable = word.text.startswith("-") or after_option or not word.known
            stays = {
                at
                for at in reached
                if (
                    self.open_ended or not word.known
                    if at == len(wanted)
                    else skippable or wanted[at][:1] in "-*"
                )
                or "*" in wanted[at - 1][-1:]
            }
            reached = stays | {
                at + 1 for at in reached if at < len(wanted) and fnmatchcase(word.text, wanted[at])
            }
            after_option = word.text.startswith("-") and "=" not in word.text
        return len(wanted) in reached


class CommandRules:
    def __init__(
        self,
        lists: list[list[Rule]],
        disallowed: list[Rule],
        clamp: list[str] | None,
        of_settings: list[Rule],
    ) -> None:
        confining = [only for rules in lists if (only := limits(rules, "Bash"))]
        if clamp is not None:
            rules = parse_rules(clamp)
            for rule in rules:
                if rule.tool != "bash":
                    raise malformed(rule.text, "bashCommandClamp takes rules such as Bash(git diff:*)")
            confining += [rules] if all(rule.detail for rule in rules) else []
        self._allowed = [[CommandPattern(rule) for rule in rules] for rules in confining]
        self._denied, self._of_settings = (
            [CommandPattern(rule) for rule in rules if rule.detail and rule.names("Bash")]
            for rules in (disallowed, of_settings)
        )

    def check(self, command: str | list[str]) -> None:
        text = command if isinstance(command, str) else shlex.join(command)
        # A rule that spells out the whole command needs no splitting.
        open_lists = [one for one in self._allowed if all(each.rule.detail != text.strip() for each in one)]
        # Settings bind every command of a project. Under Claude Code they cost none its variables or sums.
        spelled = [pattern for pattern in self._of_settings if pattern.is_spelled_in(text)]
        denied = [*self._denied, *spelled]
        if not open_lists and not denied:
            return
        for pattern in denied:
            if pattern.occurs_in(text):
                raise Refused(f"cannot run `{shorten(text, 120)}`: the rule {pattern.rule.text} forbids it")
        try:
            for part in split_command(command):
                # Nor do they reach the clean-up of a `trap`.
                _check_denied(part, text, self._denied if part.program == "trap" else denied)
                for patterns in open_lists:
                    _check_allowed(part, patterns)
        except Unknowable as error:
            rules = listed(one.rule for patterns in (*self._allowed, denied) for one in patterns)
            raise Refused(
                f"cannot run `{shorten(text, 120)}`: {error}, so it cannot be checked against the rules "
                f"{rules}. Write it more plainly"
            ) from None


def _check_denied(part: Part, whole: str, patterns: list[CommandPattern]) -> None:
    for words in commands_within(part.words) if patterns else ():
        for pattern in patterns:
            if pattern.rule.detail == whole.strip() or pattern.could_match(words):
                what = "it" if all(word.known for word in words) else "what it may expand to"
                raise Refused(f"cannot run `{part}`: the rule {pattern.rule.text} forbids {what}")


def _check_allowed(part: Part, patterns: list[CommandPattern]) -> None:
    rules = listed(pattern.rule for pattern in patterns) or "no commands"
    if part.writes:
        raise Refused(f"cannot redirect output to {part.writes[0]}: this agent's shell is limited to {rules}")
    words: Sequence[Word] | None = (*part.assignments, *part.words)
    while words and not any(one.allows(words) for one in patterns):
        words = unwrapped(words)
    if words is None:
        raise Refused(f"cannot run `{part}`: this agent's shell is limited to {rules}")


def _spaced(line: str) -> str:
    """With one space between its words and operators, and no quotes."""
    return " ".join(_OPERATOR.sub(r" \g<0> ", re.sub(r"\\\n|[\"'\\$]", "", line)).split())


def _program(name: str) -> str:
    return name.rpartition("/")[2].lower()
