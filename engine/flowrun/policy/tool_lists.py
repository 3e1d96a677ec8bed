"""One call's lists of allowed and disallowed tools, and what their rules say of hosts and paths."""

from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from flowrun.core.errors import Refused
from flowrun.policy.anchored import AnchoredRule
from flowrun.policy.command_rules import CommandRules
from flowrun.policy.denials import Denials
from flowrun.policy.grants import host_matches
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.patterns import PathRule, Spot
from flowrun.policy.places import Places
from flowrun.policy.rules import (
    BROWSERS,
    READERS,
    WRITERS,
    Rule,
    host_of,
    limits,
    listed,
    malformed,
    parse_rules,
)


class ToolLists:
    """Raises CallRejected for a malformed rule."""

    def __init__(self, narrowing: Narrowing, places: Places, denials: Denials) -> None:
        self._denials = denials
        self._lists = [parse_rules(entries) for entries in narrowing.tool_lists]
        own = parse_rules(narrowing.disallowed)
        self._disallowed = [*own, *denials.rules]
        self.commands = CommandRules(self._lists, own, narrowing.bash_clamp, denials.rules)
        allowed = [rule for rules in self._lists for rule in rules]
        self._hosts = {rule: host_of(rule) for rule in _about([*allowed, *self._disallowed], *BROWSERS)}
        self._allowed_paths = _path_rules(allowed, places, denies=False)
        paths = _path_rules(own, places, denies=True)
        self.denied_reads: tuple[PathRule | AnchoredRule, ...] = (
            *(paths[rule] for rule in _about(own, *READERS)),
            *denials.reads,
        )
        self._denied_writes: tuple[PathRule | AnchoredRule, ...] = (
            *(paths[rule] for rule in _about(own, *WRITERS)),
            *denials.writes,
        )

    def why_withheld(self, tool: str) -> str | None:
        if denied := self._denials.withholding(tool):
            return f"the rule {denied.text} forbids it"
        for rule in self._disallowed:
            if rule.names(tool) and not rule.detail:
                return f"the workflow disallows {rule.text}"
        for rules in self._lists:
            if not any(rule.names(tool) for rule in rules):
                return f"its tools are limited to {listed(rules) or 'none'}"
        return None

    def asks_for(self, tool: str) -> bool:
        """Whether a list has this very name, and not only a wildcard that fits it."""
        return any(rule.tool == tool.lower() for rules in self._lists for rule in rules)

    def could_offer(self, prefix: str) -> bool:
        """Whether there is room for any tool whose name starts with `prefix`."""
        if any(rule.names(prefix) and not rule.detail for rule in self._disallowed):
            return False
        return all(any(rule.reaches(prefix) for rule in rules) for rules in self._lists)

    def check_url(self, url: str) -> None:
        """WebFetch's rules hold for Screenshot too, and the other way round."""
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            raise Refused(f"cannot open {url}: it is not a valid URL") from None
        for rule in _about(self._disallowed, *BROWSERS):
            if host_matches(self._hosts[rule], host):
                raise Refused(f"cannot open {url}: the rule {rule.text} forbids it")
        for rules in self._lists:
            only = limits(rules, "WebFetch") or limits(rules, "Screenshot")
            if only and not any(host_matches(self._hosts[rule], host) for rule in only):
                raise Refused(f"cannot open {url}: this agent is limited to {listed(only)}")

    def check_skill(self, name: str, *aliases: str) -> None:

        def is_named(rule: Rule) -> bool:
            # What follows the name stands for arguments, and what precedes it for a plugin.
            pattern = (rule.detail or "").lower().removesuffix(":*").removesuffix(" *").strip().lstrip("/")
            patterns = (pattern, pattern.rpartition(":")[2], (rule.detail or "").lower())
            return any(fnmatchcase(one.lower(), form) for one in (name, *aliases) for form in patterns)

        for rule in filter(is_named, _about(self._disallowed, "Skill")):
            raise Refused(f"cannot load the skill {name}: the rule {rule.text} forbids it")
        for rules in self._lists:
            if (only := limits(rules, "Skill")) and not any(map(is_named, only)):
                raise Refused(f"cannot load the skill {name}: this agent is limited to {listed(only)}")

    def allowed_reads(self) -> tuple[tuple[PathRule, ...], ...]:
        """All tools share one view, so where a list has Read, Read decides."""
        only = [
            limits(rules, "Read") if any(rule.names("Read") for rule in rules) else limits(rules, *READERS)
            for rules in self._lists
        ]
        return tuple(tuple(self._allowed_paths[rule] for rule in rules) for rules in only if rules)

    @property
    def limits_writes(self) -> bool:
        return bool(self._denied_writes) or any(limits(one, *WRITERS) for one in self._lists)

    def why_not_written(self, spot: Spot, tool: str | None) -> str | None:
        """The shell, which is no `tool`, may change what Write or Edit may."""
        for rule in self._denied_writes:
            if rule.matches(spot):
                return f"the rule {rule.text} forbids it"
        for rules in self._lists:
            only = limits(rules, *([tool] if tool else WRITERS))
            if only and not any(self._allowed_paths[rule].matches(spot) for rule in only):
                return f"this agent is limited to {listed(only)}"
        return None


def _about(rules: list[Rule], *tools: str) -> list[Rule]:
    """The rules, not the bare names, of these tools."""
    return [rule for rule in rules if rule.detail and any(map(rule.names, tools))]


def _path_rules(rules: list[Rule], places: Places, *, denies: bool) -> dict[Rule, PathRule]:
    parsed = {}
    for rule in _about(rules, *READERS, *WRITERS):
        try:
            parsed[rule] = PathRule.parse(rule.text, rule.detail or "", places, denies=denies)
        except ValueError as error:
            raise malformed(rule.text, str(error)) from None
    return parsed
