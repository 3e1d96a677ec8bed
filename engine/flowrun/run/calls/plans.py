"""Turns what a script asks for into a checked plan, and gives it an identity."""

import hashlib
import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, cast

from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.text import shorten
from flowrun.definitions.agent_types import AgentType, AgentTypes
from flowrun.models.names import Names
from flowrun.policy.grants import Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.run.calls.options import (
    AgentOptions,
    AskOptions,
    CommandOptions,
    ExecOptions,
    ExperimentOptions,
    WorktreeOptions,
    parse_options,
)
from flowrun.script.loader import Workflow
from flowrun.script.messages import Requested

if TYPE_CHECKING:
    from flowrun.core.schemas import ResultSchema

_DISPLAY = ("label", "phase")
_TIME_LIMITS = ("stallMs", "timeoutMs")
_SUBJECTS = ("prompt", "command", "path", "pattern", "url", "target", "worktree", "grants", "question")
COMMAND_STEPS = ("exec", "experiment")

StepKind = Literal[
    "exec",
    "experiment",
    "read",
    "glob",
    "hidden",
    "fetch",
    "screenshot",
    "worktree",
    "diff",
    "apply",
    "discard",
    "need",
    "ask",
]


@dataclass(frozen=True)
class AgentPlan:
    """All of an agent call but its prompt. Siblings share one."""

    digest: str
    workflow: Workflow
    narrowing: Narrowing
    options: AgentOptions
    agent_type: AgentType
    model: str
    model_name: str
    schema: "ResultSchema | None"

    @property
    def tree(self) -> str | None:
        return self.options.worktree


@dataclass(frozen=True)
class StepPlan:
    digest: str
    workflow: Workflow
    narrowing: Narrowing
    kind: StepKind
    subject: Any
    """The command, path, pattern, URL, target, worktree, grants, question, or a worktree's key."""
    command: CommandOptions = field(default_factory=CommandOptions)
    choices: list[str] = field(default_factory=list)

    @property
    def tree(self) -> str | None:
        return self.subject if self.kind in ("diff", "apply", "discard") else self.command.worktree


Plan = AgentPlan | StepPlan


def may_write(plan: Plan) -> bool:
    return not plan.narrowing.read_only and plan.narrowing.grants != []


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def describe(request: Requested) -> tuple[str, str, str | None, dict[str, Any]]:
    """A request's text, label, phase and options, as they are recorded."""
    payload = request.payload
    options = dict(payload["options"]) if isinstance(payload.get("options"), dict) else {}
    subject = next((payload[name] for name in (*_SUBJECTS, "name", "scriptPath") if name in payload), "")
    if request.kind == "worktree":
        subject = options.get("key", "")
    if isinstance(subject, list) and request.kind in COMMAND_STEPS:
        options["argv"] = subject
    text = shlex.join(map(str, subject)) if isinstance(subject, list) else str(subject)
    default = shorten(text if text and request.kind == "agent" else f"{request.kind} {text}", 60)
    return (
        text,
        _display(options.get("label")) or default,
        _display(options.get("phase")) or request.phase,
        options,
    )


def _display(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Planner:
    def __init__(
        self, types: AgentTypes, names: Names, pinned: Mapping[str, str], warn: Callable[[str], None]
    ) -> None:
        """`pinned` has the ids that model names stood for earlier in this run."""
        self._types = types
        self._names = names
        self._pinned = pinned
        self._warn = warn
        self._plans: dict[str, AgentPlan] = {}

    def plan(self, request: Requested, workflow: Workflow) -> Plan:
        """Raises CallRejected for misuse."""
        if "misuse" in request.payload:
            raise CallRejected(request.payload["misuse"])
        given = request.payload.get("options", {})
        if not isinstance(given, dict):
            raise CallRejected(f"the options must be an object, not {shorten(json.dumps(given), 60)}")
        given = {name: value for name, value in given.items() if name not in _DISPLAY}
        if request.kind != "agent":
            return self._step(request, given, workflow)
        text = json.dumps([request.source, given])
        if text not in self._plans:
            self._plans[text] = self._agent(given, workflow)
        return self._plans[text]

    def _agent(self, given: dict[str, Any], workflow: Workflow) -> AgentPlan:
        options = parse_options(AgentOptions, given, "agent()", self._warn)
        agent_type = AgentType(name="general-purpose")
        if options.agent_type:
            agent_type = self._types.find(options.agent_type, workflow.path)
        name = options.model or agent_type.model or "inherit"
        model = self._pinned.get(name) or self._names.resolve(name)
        if name not in self._pinned and (slip := self._names.slip(name)):
            self._warn(slip)
        narrowing = Narrowing(
            read_only=options.read_only or agent_type.only_reads,
            grants=options.grants,
            tool_lists=[tools for tools in (agent_type.tools, options.tools) if tools is not None],
            disallowed=[*agent_type.disallowed_tools, *options.disallowed_tools],
            bash_clamp=options.bash_command_clamp,
        )
        identity = {key: value for key, value in given.items() if key not in (*_TIME_LIMITS, "model")}
        role = agent_type.model_dump(
            exclude={"description", "model", "path", "plugin_root"}, exclude_defaults=True
        )
        digest = digest_of("agent", identity, role, model)
        schema = None
        if options.result_schema is not None:
            from flowrun.core.schemas import schema_of

            schema = schema_of(json.dumps(options.result_schema))
        return AgentPlan(digest, workflow, narrowing, options, agent_type, model, name, schema)

    def _step(self, request: Requested, given: dict[str, Any], workflow: Workflow) -> StepPlan:
        kind, caller = cast(StepKind, request.kind), f"flow.{request.kind}()"
        subject = next((request.payload[name] for name in _SUBJECTS if name in request.payload), None)
        listed = isinstance(subject, list) and all(isinstance(part, str) for part in subject)
        if kind == "need" and listed:
            subject = [_grant(text) for text in subject or ()]
        elif kind != "worktree" and not (
            subject and (isinstance(subject, str) or (listed and kind in (*COMMAND_STEPS, "hidden")))
        ):
            raise CallRejected(f"{caller} cannot take {shorten(json.dumps(subject), 60)}")
        digest = digest_of(
            kind, subject, {key: value for key, value in given.items() if key not in (*_TIME_LIMITS, "local")}
        )
        if kind == "exec":
            options = parse_options(ExecOptions, given, caller, self._warn)
            return StepPlan(digest, workflow, Narrowing(grants=options.grants), kind, subject, options)
        if kind == "experiment":
            trial = parse_options(ExperimentOptions, given, caller, self._warn)
            return StepPlan(digest, workflow, Narrowing(grants=[]), kind, subject, trial)
        if kind == "worktree":
            key = parse_options(WorktreeOptions, given, caller, self._warn).key
            return StepPlan(digest, workflow, Narrowing(), kind, key)
        choices = parse_options(AskOptions, given, caller, self._warn).choices
        return StepPlan(digest, workflow, Narrowing(), kind, subject, choices=choices)


def _grant(text: str) -> Grant:
    try:
        return Grant.parse(text)
    except UsageError as error:
        raise CallRejected(f"flow.need(): {error}") from None
