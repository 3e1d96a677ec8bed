"""`permissions.deny` of Claude Code's settings, which binds every call of a run."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from flowrun.core.errors import CallRejected, Refused
from flowrun.core.text import did_you_mean, shorten
from flowrun.policy.anchored import AnchoredRule
from flowrun.policy.command_rules import CommandPattern
from flowrun.policy.patterns import Spot
from flowrun.policy.rules import BROWSERS, READERS, WRITERS, Rule, host_of, malformed

_OWN_TOOLS = (*READERS, *WRITERS, *BROWSERS, "Bash", "WebSearch", "Skill", "Experiment", "Agent", "Task")
# No agent has these here, so a rule about one already holds.
_ABSENT_TOOLS = (
    *("Artifact", "AskUserQuestion", "BashOutput", "Cd", "CronCreate", "CronDelete", "CronList"),
    *("EndConversation", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "KillShell", "LS"),
    *("ListAgents", "ListMcpResourcesTool", "LSP", "Monitor", "MultiEdit", "NotebookEdit", "NotebookRead"),
    *("PowerShell", "PushNotification", "ReadMcpResourceTool", "RemoteTrigger", "ReportFindings"),
    *("ScheduleWakeup", "SendMessage", "SendUserFile", "ShareOnboardingGuide", "SlashCommand", "TaskCreate"),
    *("TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch"),
    "WaitForMcpServers",
)
_PARAMETER = re.compile(r"(\w+)\s*:\s*(.*)", re.DOTALL)
_MAIN_PARAMETERS = ("command", "file_path", "path", "url")
_LONGEST_RULE = 2000


@dataclass(frozen=True)
class DenyList:
    source: str
    """Its file, as messages name it."""
    entries: Sequence[Any]
    starts: Sequence[Path]
    """The folders that `path` and `./path` count from."""
    tops: Sequence[Path]
    """Those that `/path` counts from."""


class Denials:
    """A rule that cannot be honoured is left out, and has its line in `warnings`."""

    def __init__(self, lists: Sequence[DenyList] = (), home: Path = Path("/")) -> None:
        self.lists = lists
        self.rules: list[Rule] = []
        """All but those about paths."""
        self.reads: list[AnchoredRule] = []
        self.writes: list[AnchoredRule] = []
        self.warnings: list[str] = []
        self._home = home
        self._parameters: list[tuple[Rule, str, str]] = []
        for one in lists:
            relative: set[str] = set()
            for entry in one.entries:
                try:
                    self._add(entry, one, relative)
                except (CallRejected, ValueError) as error:
                    shown = shorten(entry if isinstance(entry, str) else json.dumps(entry), 100)
                    cause = str(error).rpartition('": ')[2]
                    self.warnings.append(f"{one.source}: the deny rule {shown} has no effect: {cause}")

    def why_unread(self, path: Path) -> str | None:
        """For a file that the engine itself would put in a prompt."""
        slash = "/" * os.path.isdir(path)
        for name in dict.fromkeys((f"{path.absolute()}{slash}", os.path.realpath(path) + slash)):
            for rule in self.reads:
                if rule.matches(Spot(name, None, False, name)):
                    return f"the rule {rule.text} hides it"
        return None

    def withholding(self, tool: str) -> Rule | None:
        """The rule that denies the whole tool. What may not be read may not be changed either."""
        names = (tool, "Read") if tool.capitalize() in WRITERS else (tool,)
        return next((rule for rule in self.rules if any(map(rule.names, names)) and not rule.detail), None)

    def check_arguments(self, tool: str, arguments: Any) -> None:
        if rule := self._by_parameter(tool, arguments if isinstance(arguments, Mapping) else {}):
            raise Refused(f"cannot use {tool} with these arguments: the rule {rule.text} forbids it")

    def check_agent(self, names: Sequence[str], options: Mapping[str, Any]) -> None:
        """`names` are those of its type. Raises CallRejected."""
        for rule in self.rules:
            pattern = (rule.detail or "").lower()
            if rule.names("Agent") and any(fnmatchcase(name.lower(), pattern) for name in names):
                raise CallRejected(f'agent type "{names[0]}" is denied by the rule {rule.text}')
        if denied := self._by_parameter("Agent", options):
            raise CallRejected(f"this agent is denied by the rule {denied.text}")

    def _by_parameter(self, tool: str, arguments: Mapping[str, Any]) -> Rule | None:
        for rule, name, pattern in self._parameters:
            value = arguments.get(name)
            text = json.dumps(value) if isinstance(value, int | float) else value
            if rule.names(tool) and isinstance(text, str) and fnmatchcase(text, pattern):
                return rule
        return None

    def _add(self, entry: Any, origin: DenyList, relative: set[str]) -> None:
        """`relative` has the list's earlier path rules that a `!` rule can reach."""
        if not isinstance(entry, str) or len(entry) > _LONGEST_RULE or "\0" in entry:
            raise ValueError(f"a rule is a string of at most {_LONGEST_RULE:,} characters")
        name, opens, rest = entry.strip().partition("(")
        if opens and not rest.endswith(")"):
            raise ValueError("it does not end in a closing parenthesis")
        name, detail = name.strip(), re.sub(r"\\([()])", r"\1", rest[:-1].strip())
        rule = replace(
            Rule.parse("Agent" if name.lower() == "task" else name),
            text=f"{entry.strip()} of {origin.source}",
            detail=None if detail in ("", "*", ":*") else detail,
        )
        if rule.tool == "workflow":
            raise ValueError("flowrun runs the workflows that you tell it to")
        if rule.tool in map(str.lower, _ABSENT_TOOLS):
            return
        if not (re.search("[_*]", name) or any(map(rule.names, _OWN_TOOLS))):
            # A Python caller's own tool may have this name.
            self.rules += [rule] * (not rule.detail)
            raise ValueError(f"no built-in tool has that name.{did_you_mean(name, _OWN_TOOLS)}".rstrip("."))
        if not rule.detail:
            self.rules.append(rule)
        elif not self._add_parameter(rule):
            self._add_detailed(rule, origin, relative)

    def _add_parameter(self, rule: Rule) -> bool:
        """True if the rule can mean nothing else. `Bash(timeout:*)` is also about a command."""
        found = _PARAMETER.fullmatch(rule.detail or "")
        if not found or (rule.tool == "webfetch" and found[1] not in ("prompt", "url")):
            return False
        if found[1] not in _MAIN_PARAMETERS or rule.tool.startswith("mcp__"):
            self._parameters.append((rule, found[1], re.sub(r"[?\[]", r"[\g<0>]", found[2])))
        elif not (rule.tool == "bash" and found[2] == "*"):
            raise ValueError(
                f'leave out "{found[1]}:", as in Bash(rm *), Read(./x) or WebFetch(domain:x.com)'
            )
        return not any(map(rule.names, ("Bash", "Skill", "Agent", *READERS, *WRITERS)))

    def _add_detailed(self, rule: Rule, origin: DenyList, relative: set[str]) -> None:
        if any(map(rule.names, READERS)):
            self._add_path(self.reads, rule, origin, relative)
        elif any(map(rule.names, WRITERS)):
            self._add_path(self.writes, rule, origin, relative)
        elif any(map(rule.names, ("Bash", *BROWSERS, "Skill", "Agent"))):
            # A fault must show now, since later it would reject every call.
            if rule.names("Bash"):
                CommandPattern(rule)
            if any(map(rule.names, BROWSERS)):
                host_of(rule)
            self.rules.append(rule)
        else:
            raise malformed(rule.text, "that tool takes only its bare name, or PARAMETER:VALUE")

    def _add_path(self, rules: list[AnchoredRule], rule: Rule, origin: DenyList, relative: set[str]) -> None:
        pattern = rule.detail or ""
        if pattern.startswith("!"):
            spared = AnchoredRule.parse(rule.text, pattern[1:].removeprefix("./"), origin.starts)
            rules[:] = [one.sparing(spared) if one.text in relative else one for one in rules]
            return
        if re.match(r"[A-Za-z]:[\\/]|\$\{?\w|%\w+%", pattern):
            raise ValueError("a path begins with //, ~/, / or ./, and has no drive and no variable")
        if pattern.startswith("//"):
            pattern, folders = pattern[1:], [Path("/")]
        elif pattern == "~" or pattern.startswith("~/"):
            pattern, folders = pattern[1:] or "/", [self._home]
        elif pattern.startswith("/"):
            folders = list(origin.tops)
        else:
            pattern, folders = re.sub(r"^\./+", "", pattern) or "/", list(origin.starts)
            relative.add(rule.text)
        # A backslash before a letter escapes nothing, so it was written on Windows.
        for form in dict.fromkeys((pattern, re.sub(r"^\.\\|\\(?=[\w.]|\*\*)", "/", pattern))):
            try:
                rules.append(AnchoredRule.parse(rule.text, form, folders))
            except ValueError:
                # What is no pattern still names one path. A pattern past a limit fails again.
                rules.append(AnchoredRule.parse(rule.text, re.sub(r"[][\\]", r"\\\g<0>", form), folders))
        # Such as `app/[id]/key.ts`, which people do not mean as a class of characters.
        if "[" in pattern:
            rules.append(AnchoredRule.parse(rule.text, re.sub(r"(?<!\\)[][]", r"\\\g<0>", pattern), folders))
