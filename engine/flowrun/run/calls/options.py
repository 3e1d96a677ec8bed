"""The options of agent() and of the steps, checked."""

import difflib
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, ValidationError
from pydantic.alias_generators import to_camel

from flowrun.core.data import Data
from flowrun.core.errors import CallRejected
from flowrun.core.experiments import Files, Variant
from flowrun.core.messages import Effort
from flowrun.core.text import did_you_mean
from flowrun.policy.rules import split_rules


def _folded(value: Any) -> Any:
    return value.strip().lower() or None if isinstance(value, str) else value


def _rules(value: Any) -> Any:
    return split_rules(value) if isinstance(value, str) else value


def _spelled(value: Any) -> Any:
    return str(value) if type(value) is int else value


Rules = Annotated[list[str], BeforeValidator(_rules)]
Milliseconds = Annotated[float, Field(ge=0)]


class ScriptOptions(Data):
    """Options as scripts spell them."""

    model_config = ConfigDict(alias_generator=to_camel)

    label: Any = None
    phase: Any = None


class AgentOptions(ScriptOptions):
    result_schema: Any = Field(None, alias="schema")
    effort: Annotated[Effort | None, BeforeValidator(_folded)] = None
    model: str | None = None
    agent_type: str | None = None
    stall_ms: Milliseconds | None = None
    isolation: Annotated[
        Literal["worktree"] | None, BeforeValidator(lambda value: _folded(value or None))
    ] = None
    read_only: StrictBool = False
    grants: Rules | None = None
    tools: Rules | None = None
    disallowed_tools: Rules = []
    bash_command_clamp: Rules | None = None
    evidence: StrictBool = False
    worktree: str | None = None
    max_turns: int | None = Field(None, ge=1)
    timeout_ms: Milliseconds | None = None

    def model_post_init(self, _: Any) -> None:
        if self.isolation and self.worktree:
            raise CallRejected("agent() takes isolation or worktree, not both")
        if self.evidence and self.result_schema is None:
            raise CallRejected('evidence: true needs a schema with an array named "evidence"')


class CommandOptions(ScriptOptions):
    cwd: str | None = None
    timeout_ms: Milliseconds | None = None
    worktree: str | None = None


class ExecOptions(CommandOptions):
    stdin: str | None = None
    grants: Rules = []
    local: StrictBool = False


class ExperimentOptions(CommandOptions):
    files: Files = {}
    control: Variant = Variant()


class WorktreeOptions(ScriptOptions):
    key: Annotated[str, BeforeValidator(_spelled), Field(min_length=1)] | None = None


class AskOptions(ScriptOptions):
    choices: list[str] = []


OPTION_NAMES = tuple(field.alias or to_camel(name) for name, field in AgentOptions.model_fields.items())
_POLICY_SPELLINGS = {
    "readonly": "readOnly",
    "grants": "grants",
    "tools": "tools",
    "disallowedtools": "disallowedTools",
    "bashcommandclamp": "bashCommandClamp",
    "isolation": "isolation",
    "worktree": "worktree",
    "allowedtools": "tools",
    "allowtools": "tools",
    "denytools": "disallowedTools",
    "deniedtools": "disallowedTools",
    "blockedtools": "disallowedTools",
    "excludetools": "disallowedTools",
    "isreadonly": "readOnly",
    "permissions": "grants",
    "allow": "grants",
    "deny": "grants",
}

T = TypeVar("T", bound=ScriptOptions)


def parse_options(kind: type[T], given: Mapping[str, Any], caller: str, warn: Callable[[str], None]) -> T:
    """Raises CallRejected."""
    known = [field.alias or to_camel(name) for name, field in kind.model_fields.items()]
    warnings = [_unknown(name, known, caller) for name in given if name not in known]
    try:
        options = kind.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"])) if problem["loc"][0] == "control" else problem["loc"][0]
        raise CallRejected(
            f"option {name} of {caller}: {problem['msg']}, not {problem['input']!r:.80}"
        ) from None
    for warning in warnings:
        warn(warning)
    return options


def _unknown(name: str, known: Collection[str], caller: str) -> str:
    """A misspelt policy option would leave a call with more power than its author meant, so it rejects."""
    squeezed = name.lower().replace("_", "").replace("-", "")
    for near in difflib.get_close_matches(squeezed, _POLICY_SPELLINGS, n=1, cutoff=0.85):
        if _POLICY_SPELLINGS[near] in known:
            raise CallRejected(f'{caller} has no option "{name}". Did you mean "{_POLICY_SPELLINGS[near]}"?')
    return f'{caller} has no option "{name}"; it is ignored.{did_you_mean(name, known)}'
