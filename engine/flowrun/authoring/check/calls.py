"""The options of agent() and of flow's steps, and the grants that these calls seem to need."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from tree_sitter import Node

from flowrun.authoring.check.findings import Diagnostic, Report, Severity
from flowrun.authoring.check.names import severity_at
from flowrun.authoring.check.prompts import grants_suggested, says_read_only, wording
from flowrun.authoring.check.rehearsal import KindWithOptions, Rehearsal
from flowrun.core.errors import CallRejected, UsageError
from flowrun.definitions.workflows.literals import key_of
from flowrun.definitions.workflows.scopes import UNKNOWN, Scopes, arguments_of, field_text, value_of
from flowrun.definitions.workflows.syntax import parts_of, text_of, walk
from flowrun.policy.grants import WRITE, Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.policy import GRANT_OF_TOOL
from flowrun.policy.rules import parse_rules
from flowrun.script.loader import Workflow

_NARROWING = ("readOnly", "grants", "tools", "disallowedTools", "bashCommandClamp", "agentType")


@dataclass(kw_only=True)
class CallChecks:
    scopes: Scopes
    workflow: Workflow
    rehearsal: Rehearsal
    report: Report

    def check(self) -> None:
        scopes = self.scopes
        for call in scopes.calls("agent"):
            self._agent(call)
        self._indirect_agents()
        for kind in ("exec", "ask"):
            for call in scopes.calls(f"flow.{kind}"):
                self._need_all(self._options(call, kind).get("grants"), call)
        for argument in (argument for call in scopes.calls("flow.need") for argument in arguments_of(call)):
            for choice in scopes.choices(argument):
                self._need_all(scopes.value(choice), choice)
        for call in (*scopes.calls("flow.fetch"), *scopes.calls("flow.screenshot")):
            self._need(_web_grant(next(map(scopes.value, arguments_of(call)), None)), call)
        for call in scopes.calls("flow.worktree"):
            self._options(call, "worktree")
            if b".apply(" in scopes.source.data:
                self._need(WRITE, call)

    def _agent(self, call: Node) -> None:
        arguments = arguments_of(call)
        if not arguments:
            self._add(call, severity_at(call), "agent() needs a prompt")
            return
        prompt = self.scopes.follow(arguments[0])
        if prompt.type in ("object", "array", "number", "null") or text_of(prompt) in ("''", '""', "``"):
            self._add(
                arguments[0], severity_at(call), "the prompt of agent() must be a string with text in it"
            )
        members, complete = self._members(call)
        given = self._options(call, "agent")
        if "isolation" in given and "worktree" in members:
            self._add(members["worktree"], "warning", "agent() takes isolation or worktree, not both")
        known = {name: given[name] for name in _NARROWING if name in given}
        is_sure = complete and all(name in known for name in _NARROWING if name in members)
        narrowing = self.rehearsal.plan(self.workflow, "agent", known)[0].narrowing
        if len(arguments) > 1 and self._ends_open(arguments[1]):
            self._may_write(call)
        self._powers(call, narrowing, is_sure=is_sure, in_worktree="worktree" in members)

    def _ends_open(self, options: Node) -> bool:
        """Whether a spread that cannot be read may undo what narrows, as in `{ readOnly: true, ...more }`."""
        for part in reversed(parts_of(self.scopes.follow(options))):
            if part.type == "spread_element" and not self.scopes.members(parts_of(part)[0])[1]:
                return True
            if part.type == "pair" and key_of(part) in _NARROWING:
                break
        return False

    def _members(self, call: Node, place: int = 1) -> tuple[dict[str, Node], bool]:
        arguments = arguments_of(call)
        if any(argument.type == "spread_element" for argument in arguments):
            return {}, False
        return self.scopes.members(arguments[place]) if arguments[place:] else ({}, True)

    def _options(self, call: Node, kind: KindWithOptions) -> dict[str, Any]:
        """Tries each option alone, so that each fault gets its own place. Gives the sound, known ones."""
        members, complete = self._members(call, 0 if kind == "worktree" else 1)
        sound = {}
        for name, member in members.items():
            choices = [*map(self.scopes.value, self.scopes.choices(value_of(member)))]
            for value in choices:
                options = {name: None if value is UNKNOWN else value}
                if name == "evidence" and kind == "agent" and ("schema" in members or not complete):
                    options["schema"] = {}
                try:
                    plan, warnings = self.rehearsal.plan(self.workflow, kind, options)
                    self.rehearsal.policy(plan.narrowing)
                except CallRejected as error:
                    # Only a name can be right on one machine and wrong on another.
                    severity = severity_at(call) if name in ("agentType", "model") else "error"
                    self._add(member, severity, str(error))
                    continue
                for warning in warnings:
                    self._add(member, "warning", warning)
                if len(choices) == 1 and value is not UNKNOWN:
                    sound[name] = value
        return sound

    def _powers(self, call: Node, narrowing: Narrowing, *, is_sure: bool, in_worktree: bool) -> None:
        """Compares what the prompt asks for with what the agent may do."""
        policy = self.rehearsal.policy(narrowing)
        kept = [*map(Grant.parse, narrowing.grants or ())]
        may_write = policy.decide(WRITE) != "deny" or any(grant.kind == "write" for grant in kept)
        can_write = may_write and any(map(policy.offers, ("Bash", "Write", "Edit")))
        if can_write:
            self._may_write(call)
        text = wording(arguments_of(call)[0], self.scopes)
        words = says_read_only(text)
        if words and can_write and is_sure:
            self._add(
                call, "warning", f'the prompt says "{words}", but this agent may write. Add readOnly: true'
            )
        # A helper that passes its prompt on may be given any of the file's.
        text = text if text.strip() else wording(self.scopes.source.root, self.scopes)
        wanted = [*_grants_of_tools(narrowing), *grants_suggested(text), *(["write"] if in_worktree else [])]
        for grant in (*kept, *map(Grant.parse, wanted)):
            changes = grant.kind in ("write", "commit") and grant not in kept
            if policy.decide(grant) != "deny" and not (changes and (words or not can_write)):
                self._need(grant, call)

    def _need_all(self, grants: Any, node: Node) -> None:
        for text in grants if isinstance(grants, list) else [grants]:
            try:
                for part in text.split(",") if isinstance(text, str) else ():
                    self._need(Grant.parse(part), node)
            except UsageError as error:
                self._add(node, "error", str(error))

    def _need(self, grant: Grant, node: Node) -> None:
        if problem := self.rehearsal.why_void(grant):
            self._add(node, "warning", problem)
        else:
            self.report.grants.setdefault(grant, self.scopes.source.place(node))

    def _may_write(self, node: Node) -> None:
        self.report.writer = self.report.writer or self.scopes.source.place(node)

    def _indirect_agents(self) -> None:
        """Those of the library's `attempt`, and of an `agent` that is passed on as a value."""
        scopes = self.scopes
        called = {call.child_by_field_name("function") for call in scopes.calls("agent")}
        for use in scopes.globals.get("agent", ()):
            if use not in called:
                self._may_write(use)
        for node in walk(scopes.source.root):
            if (
                node.type == "call_expression"
                and field_text(node, "function").rpartition(".")[2] == "attempt"
            ):
                member = self._members(node)[0].get("readOnly")
                if member is None or scopes.value(value_of(member)) is not True:
                    self._may_write(node)

    def _add(self, node: Node, severity: Severity, message: str) -> None:
        self.report.findings.append(Diagnostic(self.scopes.source.place(node), severity, message))


def _grants_of_tools(narrowing: Narrowing) -> Iterator[str]:
    for rule in parse_rules(entry for entries in narrowing.tool_lists for entry in entries):
        if rule.tool in GRANT_OF_TOOL:
            yield GRANT_OF_TOOL[rule.tool]
        elif rule.tool.startswith("mcp__"):
            server = rule.text.split("__")[1]
            yield "mcp" if "*" in server or not server else f"mcp={server}"


def _web_grant(url: Any) -> Grant:
    try:
        return Grant.parse(f"web={urlsplit(url).hostname or ''}" if isinstance(url, str) else "web")
    except (ValueError, UsageError):
        return Grant("web")
