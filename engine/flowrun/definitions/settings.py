"""A run's settings: flags, then FLOWRUN_* variables, then the user's config.toml, then defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import ConfigDict, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from flowrun.core.data import Data
from flowrun.core.errors import UsageError
from flowrun.core.extras import missing_extra
from flowrun.core.folders import config_home, project_roots
from flowrun.core.prices import Price
from flowrun.core.text import did_you_mean, read_text
from flowrun.definitions.providers import Provider
from flowrun.policy.grants import CHANGING, Grant

DEFAULT_MAX_COST = 50.0
DEFAULT_MAX_AGENTS = 1000

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(Data):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(default="sonnet", min_length=1)
    via: Literal["claude-code", "api"] = "api"
    """How Anthropic's models are reached."""
    aliases: dict[str, str] = {}
    prices: dict[str, Price] = {}
    providers: dict[str, Provider] = {}
    concurrency: int = Field(default=16, ge=1, le=100_000)
    max_cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """None stands for the default, under which a model with no price draws only a warning."""
    max_agents: int | None = Field(default=None, ge=0)
    token_budget: int | None = Field(default=None, ge=0)
    allow: list[str] = []
    deny: list[str] = []
    read_only: bool = False
    no_project: bool = False
    no_sandbox: bool = False
    dry_run: bool = False
    wait_for_quota: bool = False
    temporal: str = ""
    """The HOST:PORT of the server through which workers are reached. Empty for none."""
    store: str = ""
    """An absolute path, or an s3:// URL."""
    notify: str | None = Field(default=None, exclude=True)
    """A shell command. It is kept out of the record, since it may hold a webhook's secret."""
    outage_seconds: Seconds = 600
    stall_seconds: Seconds = 180
    spin_seconds: Seconds = 30
    command_memory_mb: int | None = Field(default=None, ge=1)
    """None stands for half of the machine's memory."""
    command_processes: int = Field(default=2048, ge=1)
    require_shell: bool = True
    sealed: bool = False
    """Calls do not see the folders of the workflow, its plugin and skills. Only an evaluation sets it."""
    warnings: list[str] = Field(default=[], exclude=True)

    @field_validator("temporal")
    @classmethod
    def _an_address(cls, text: str) -> str:
        if text and not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}", text):
            raise PydanticCustomError("address", "write it as HOST:PORT, such as localhost:7233")
        return text

    @field_validator("store")
    @classmethod
    def _a_store(cls, text: str) -> str:
        if not text or re.fullmatch(r"s3://[\w.-]+(/[^?#\0]*)?", text):
            return text.rstrip("/")
        if text.startswith("file:///"):
            text = unquote(text.removeprefix("file://"))
        if "://" in text or "\0" in text:
            raise PydanticCustomError("store", "give a folder, or s3://BUCKET/PREFIX with no key in it")
        return os.path.realpath(os.path.expanduser(text))

    def has_workers(self) -> bool:
        """Raises UsageError if they are named, and cannot be used."""
        if self.temporal and not self.store:
            raise UsageError("--temporal needs --store, a folder or a bucket that the workers share")
        if self.temporal and (
            missing := missing_extra("workers", "temporalio") or missing_extra("workers", "obstore")
        ):
            raise UsageError(missing)
        return bool(self.temporal)

    @property
    def key_variables(self) -> list[str]:
        """The variables in which the user's own providers find their keys."""
        return [provider.api_key_env for provider in self.providers.values() if provider.api_key_env]


_TABLES = ("aliases", "prices", "providers")
_INTERNAL = ("sealed", "warnings")
# Running unconfined is too grave to be left switched on in a file or a shell profile.
_CONFIGURABLE = [name for name in Settings.model_fields if name not in ("no_sandbox", *_INTERNAL)]
_PROJECT_LIMITS = {
    "concurrency": 16,
    "max_cost": DEFAULT_MAX_COST,
    "max_agents": DEFAULT_MAX_AGENTS,
    "token_budget": float("inf"),
}
# These describe the machine and not the run, so a resume takes them as they are today.
_NEVER_SAVED = (
    *("prices", "providers", "outage_seconds", "stall_seconds", "spin_seconds"),
    *("command_memory_mb", "command_processes", "require_shell", "notify"),
)


def load_settings(workspace: Path, flags: Mapping[str, Any]) -> Settings:
    """`flags` holds only what was given. A `model` may be a list of NAME and ALIAS=NAME."""
    config = _over(Settings(), _config(), workspace)
    environment, given = _environment(), _source(flags, "")

    def on_top_of(files: Settings) -> Settings:
        return _over(_over(files, environment, workspace), given, workspace)

    settings = on_top_of(config)
    files = (root / "flowrun.toml" for root in project_roots(workspace))
    if settings.no_project or not (path := next(filter(os.path.isfile, files), None)):
        return settings
    return on_top_of(_with_project(config, path))


def resumed_settings(saved: Mapping[str, Any], workspace: Path, flags: Mapping[str, Any]) -> Settings:
    today = load_settings(workspace, {"no_project": True})
    kept = {name: value for name, value in saved.items() if name not in _NEVER_SAVED}
    settings = Settings(**kept, **{name: getattr(today, name) for name in _NEVER_SAVED})
    settings.aliases = today.aliases | settings.aliases
    return _over(settings, _source(flags, ""), workspace)


def _config() -> Settings:
    path = config_home() / "config.toml"
    values = _toml(path) if path.exists() else {}
    if "no_sandbox" in values:
        raise UsageError(
            f"{path}: no_sandbox cannot be set in a file. Pass --no-sandbox to the run that needs it"
        )
    return _source(values, f"{path}: ")


def _environment() -> Settings:
    # Tools such as direnv set variables from a project's files, and no project may name a command,
    # or a place to send the workspace to.
    names = (name for name in _CONFIGURABLE if name not in (*_TABLES, "notify", "temporal", "store"))
    found = {name: os.environ.get(f"FLOWRUN_{name.upper()}") for name in names}
    return _source({name: value for name, value in found.items() if value}, "FLOWRUN_")


def _toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    return {key.lower().replace("-", "_"): value for key, value in values.items()}


def _source(values: Mapping[str, Any], origin: str) -> Settings:
    """One source's settings, of which only the fields that it set count."""
    values = dict(values)
    for name in values:
        if name not in Settings.model_fields or name in _INTERNAL:
            raise UsageError(f'{origin}unknown setting "{name}".{did_you_mean(name, _CONFIGURABLE)}')
    for name in ("allow", "deny", "model"):
        if (parts := _split(values.get(name))) is not None:
            values[name] = parts
    if isinstance(values.get("model"), list):
        for choice in values.pop("model") or [""]:
            alias, remaps, target = (part.strip() for part in str(choice).partition("="))
            if remaps and isinstance(values.get("aliases", {}), dict):
                values["aliases"] = {**values.get("aliases", {}), alias: target}
            else:
                values["model"] = alias
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        spelled = {"": "--" + name.replace("_", "-"), "FLOWRUN_": origin + name.upper()}.get(origin)
        raise UsageError(f"{spelled or origin + name}: {problem['msg']}") from None


def _split(value: Any) -> list[str] | None:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        return None
    return [part.strip() for item in items for part in item.split(",") if part.strip()]


def _over(below: Settings, source: Settings, workspace: Path) -> Settings:
    changes = {name: getattr(source, name) for name in source.model_fields_set}
    for name in _TABLES:
        changes[name] = getattr(below, name) | getattr(source, name)
    changes["aliases"] = {alias.lower(): target for alias, target in changes["aliases"].items()}
    allow = [_absolute(grant, workspace) for grant in source.allow]
    deny = [_absolute(grant, workspace) for grant in source.deny]
    denied = list(below.deny)
    lifted = {*allow, *(["write"] if "commit" in allow else [])}
    if below.read_only and "read_only" not in changes and lifted.intersection(CHANGING):
        # The stronger source gives one of the things that read-only takes away; the rest stay away.
        changes["read_only"] = False
        denied += [*CHANGING, "mcp"]
    changes["allow"] = list(dict.fromkeys([*below.allow, *allow]))
    changes["deny"] = list(dict.fromkeys([*(grant for grant in denied if grant not in lifted), *deny]))
    return below.model_copy(update=changes)


def _absolute(text: str, workspace: Path) -> str:
    grant = Grant.parse(text)
    if grant.kind in ("read", "write") and grant.target:
        return f"{grant.kind}={(workspace / os.path.expanduser(grant.target)).resolve()}"
    return str(grant)


def _with_project(user: Settings, path: Path) -> Settings:
    """The file may be a stranger's, so it can only name models and lower limits."""
    values = _toml(path)
    usable = {name: value for name, value in values.items() if name in ("model", "aliases", *_PROJECT_LIMITS)}
    project = _source(usable, f"{path}: ")
    ignored = [name for name in values if name not in usable]
    changes: dict[str, Any] = {}
    for name, default in _PROJECT_LIMITS.items():
        if name in project.model_fields_set:
            limit = default if getattr(user, name) is None else getattr(user, name)
            if getattr(project, name) <= limit:
                changes[name] = getattr(project, name)
            else:
                ignored.append(name)
    aliases = {alias.lower(): target for alias, target in project.aliases.items()}
    if aliases.pop("all", None):
        ignored.append("aliases.all")
    changes["aliases"] = aliases | user.aliases
    if "model" not in user.model_fields_set:
        changes["model"] = project.model
    if ignored:
        changes["warnings"] = [
            f"{path}: ignored {', '.join(ignored)}. A project can only name models and lower limits"
        ]
    return user.model_copy(update=changes)
