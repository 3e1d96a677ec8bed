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
    def __init__(self, lists: list[list[Rule]], disallowed: list[Rule], clamp: list[str] | None) -> None:
        confining = [only for rules in lists if (only := limits(rules, "Bash"))]
        if clamp is not None:
            rules = parse_rules(clamp)
            for rule in rules:
                if rule.tool != "bash":
                    raise malformed(rule.text, "bashCommandClamp takes rules such as Bash(git diff:*)")
            confining += [rules] if all(rule.detail for rule in rules) else []
        self._allowed = [[CommandPattern(rule) for rule in rules] for rules in confining]
        self._denied = [CommandPattern(rule) for rule in disallowed if rule.detail and rule.names("Bash")]

    def check(self, command: str | list[str]) -> None:
        text = command if isinstance(command, str) else shlex.join(command)
        # A rule that spells out the whole command needs no splitting.
        open_lists = [one for one in self._allowed if all(each.rule.detail != text.strip() for each in one)]
        if not open_lists and not self._denied:
            return
        try:
            for part in split_command(command):
                self._check_denied(part, text)
                for patterns in open_lists:
                    _check_allowed(part, patterns)
        except Unknowable as error:
            rules = listed(one.rule for patterns in (*self._allowed, self._denied) for one in patterns)
            raise Refused(
                f"cannot run `{shorten(text, 120)}`: {error}, so it cannot be checked against the rules "
                f"{rules}. Write it more plainly"
            ) from None

    def _check_denied(self, part: Part, whole: str) -> None:
        for words in commands_within(part.words) if self._denied else ():
            for pattern in self._denied:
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


def _program(name: str) -> str:
    return name.rpartition("/")[2].lower()
