"""What a run and a worker say to each other. The methods of Environment need no code of their own here."""

import base64
import functools
import json
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter

from flowrun.core.data import Data
from flowrun.core.errors import Refused, ToolError
from flowrun.environment.base import Environment, Missing, NotSetUp
from flowrun.environment.remote.manifest import Digest
from flowrun.policy.denials import DenyList
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places

PROTOCOL = 1
"""Raise it with any change to this file, to manifest.py, or to the data that Environment takes and gives."""
ROLL_QUEUE = "flowrun"
"""Workers of every protocol say here that they exist."""

FORWARDED = ("look_up", "read", "read_text", "read_bytes", "glob", "grep", "run", "stage")
TRAVELLING = ("LANG", "LC_ALL", "TZ", "CI", "NODE_ENV", "PYTHONHASHSEED", "PYTHONUTF8", "PYTHONWARNINGS")
"""The variables that commands get from the run. The rest describe a machine, and are the worker's."""
SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")
"""Of these, only the folders in the project travel."""

Name = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
T = TypeVar("T")
_BYTES = "\0bytes"


def queue_of(worker: str = "") -> str:
    """The task queue of one worker, or the one on which all wait for new calls."""
    return f"flowrun-{PROTOCOL}" + f"-{worker}" * bool(worker)


class WorkerTrouble(Exception):
    """The fault of a worker, its disk or the store, which says nothing about the code or the command."""


class Presence(Data):
    worker: str
    protocol: int


class CallTerms(Data):
    """A call's policy. It has no grants, so whoever writes one can give themselves none."""

    places: Places
    narrowing: Narrowing
    read_only: bool
    deny: list[str]
    rules: list[DenyList]
    variables: dict[str, str]


class Parcel(NamedTuple):
    """Where in the store some content is."""

    digest: Digest
    pack: Digest
    start: int
    length: int


class WorkOrder(Data):
    id: Name
    """A worker carries an order out once, however often it is delivered."""
    seat: Name
    environment: int
    terms: CallTerms
    view: Name
    """Calls from which the same files are hidden share one copy of the rest."""
    serial: int
    manifest: Digest
    parcels: list[Parcel] = []
    method: str
    arguments: dict[str, Any]


class SentError(Data):
    kind: Literal["missing", "refused", "not set up", "other"]
    text: str
    grant: str | None = None
    altered: bool = False

    @classmethod
    def of(cls, error: ToolError) -> "SentError":
        if isinstance(error, Missing):
            return cls(kind="missing", text=str(error), altered=error.altered)
        if isinstance(error, Refused):
            return cls(kind="refused", text=str(error), grant=error.grant)
        return cls(kind="not set up" if isinstance(error, NotSetUp) else "other", text=str(error))

    def raised(self) -> ToolError:
        if self.kind == "missing":
            return Missing(self.text, altered=self.altered)
        if self.kind == "refused":
            return Refused(self.text, grant=self.grant)
        return NotSetUp(self.text) if self.kind == "not set up" else ToolError(self.text)


class WorkReceipt(Data):
    value: Any = None
    error: SentError | None = None
    wanted: list[Digest] = []
    """Content that the worker lacks. It has done nothing yet."""
    trouble: str | None = None
    warnings: list[str] = []
    provided: list[str] = []
    """The outermost paths that the set-up made."""


class Leave(Data):
    """Ends one environment of a seat, all of them, or the copies of some views."""

    seat: Name | None = None
    environment: int | None = None
    views: list[Name] = []


@functools.cache
def types_of(method: str) -> dict[str, Any]:
    """Of each parameter, and of `return`."""
    return typing.get_type_hints(getattr(Environment, method))


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def plain(kind: Any, value: Any) -> Any:
    return _adapter(kind).dump_python(value)


def typed(kind: Any, value: Any) -> Any:
    """Raises ValueError."""
    return _adapter(kind).validate_python(value)


def encoded(value: Any) -> bytes:
    """Not by pydantic's own writer, which refuses the names of files that are not UTF-8."""
    return json.dumps(value, default=_as_json, separators=(",", ":")).encode()


def decoded(kind: type[T], data: bytes) -> T:
    """Raises ValueError."""
    return typing.cast(T, typed(kind, json.loads(data, object_hook=_from_json)))


def _as_json(value: Any) -> Any:
    if isinstance(value, Data):
        return value.model_dump()
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    return str(value) if isinstance(value, Path) else list(value)


def _from_json(value: dict[str, Any]) -> Any:
    return base64.b64decode(value[_BYTES]) if value.keys() == {_BYTES} else value
