"""Grants, and the ceiling that the person who starts a run sets with them."""

import copy
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean
from flowrun.policy.protection import claude_folder

Decision = Literal["allow", "deny", "ask"]
GrantKind = Literal["write", "commit", "web", "network", "mcp", "read", "env", "service"]

_FORMS: dict[GrantKind, str] = {
    "write": "write or write=PATH",
    "commit": "commit",
    "web": "web or web=HOST",
    "network": "network",
    "mcp": "mcp or mcp=SERVER",
    "read": "read=PATH",
    "env": "env=NAME",
    "service": "service=HOST:PORT",
}
_HOST = r"(?:[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:.]+\])"
_TARGETS = {
    "write": r"[^\0]+",
    "read": r"[^\0]+",
    "web": rf"(?:\*\.)?{_HOST}(?::\d{{1,5}})?",
    "mcp": r".+",
    "env": r"[A-Za-z_][A-Za-z0-9_]*",
    "service": rf"{_HOST}:\d{{1,5}}",
}

USER_ONLY = ("read", "env", "service")
"""Never asked for, and never taken away by a script."""
CHANGING: tuple[GrantKind, ...] = ("write", "commit", "network")
"""What read-only denies."""


@dataclass(frozen=True, slots=True)
class Grant:
    kind: GrantKind
    target: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Grant":
        kind, equals, target = (part.strip() for part in text.partition("="))
        kind = kind.lower()
        if kind not in _FORMS:
            known = ", ".join(_FORMS.values()).replace(" or ", ", ")
            raise UsageError(f'unknown grant "{text}".{did_you_mean(kind, _FORMS)} The grants are: {known}')
        if not equals and kind not in USER_ONLY:
            return cls(kind)
        if kind in ("web", "service"):
            target = _address(target)
        fits = kind in _TARGETS and re.fullmatch(_TARGETS[kind], target)
        port = split_host(target)[1] if fits and kind in ("web", "service") else None
        if not fits or (port is not None and not 0 < port < 65536):
            raise UsageError(f'malformed grant "{text}". Write it as {_FORMS[kind]}')
        return cls(kind, target)

    def __str__(self) -> str:
        return self.kind if self.target is None else f"{self.kind}={self.target}"

    def located(self, folder: Path) -> "Grant":
        """With its path, if it has one, counted from `folder`."""
        if self.kind not in ("read", "write") or self.target is None:
            return self
        return Grant(self.kind, os.path.normpath(folder / os.path.expanduser(self.target)))

    def includes(self, other: "Grant") -> bool:
        """Whether `other` is this grant or a part of it. With no target, a grant has all its kind."""
        if self.kind != other.kind:
            return False
        if self.target is None or other.target is None:
            return self.target is None
        if self.kind in ("read", "write"):
            return Path(other.target).is_relative_to(self.target)
        if self.kind == "web":
            (pattern, port), (host, other_port) = split_host(self.target), split_host(other.target)
            return host_matches(pattern, host) and port in (None, other_port)
        return self.target == other.target


WRITE = Grant("write")
COMMIT = Grant("commit")


def split_host(address: str) -> tuple[str, int | None]:
    """The host, with no brackets, and the port of HOST or HOST:PORT."""
    found = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", address)
    host, port = (found[1], int(found[2])) if found else (address, None)
    return host.strip("[]"), port


def host_matches(pattern: str, host: str) -> bool:
    """`*.example.com` matches the hosts below example.com; any other `*` stays between two dots."""
    pattern, host = _ascii_host(pattern), _ascii_host(host)
    if "*" not in pattern:
        return pattern == host
    wanted, labels = pattern.split("."), host.split(".")
    if wanted[0] == "*":
        labels = labels[-len(wanted) :]
    return len(labels) == len(wanted) and all(map(fnmatchcase, labels, wanted))


def _ascii_host(host: str) -> str:
    host = host.lower().strip("[]")
    try:
        return (host if host.isascii() else host.encode("idna").decode()).rstrip(".")
    except UnicodeError:
        return host


def _address(text: str) -> str:
    """People paste a site's address where its host is wanted."""
    address = re.sub(r"^https?://", "", text.lower()).rstrip("/.")
    return f"[{address}]" if address.count(":") > 1 and "[" not in address else address


class Ceiling:
    """The most that any agent of a run may do.

    With `assume`, for dry runs, whatever is not denied counts as allowed. With `workspace`, `write=PATH`
    for a folder inside it counts as a part of `write`.
    """

    def __init__(
        self,
        allow: Iterable[str],
        deny: Iterable[str],
        *,
        read_only: bool,
        assume: bool = False,
        workspace: Path | None = None,
    ) -> None:
        self._allowed = [Grant.parse(text) for text in allow]
        self._own: Callable[[], Iterable[str]] = tuple
        self.denied = [Grant.parse(text) for text in deny]
        self.read_only = read_only
        self.assume = assume
        self._workspace = workspace
        self._declined: list[Grant] = []

    def with_own(self, grants: Callable[[], Iterable[str]]) -> "Ceiling":
        """For one call, to which the user may give `grants` of its own. It shares the run's answers."""
        wider = copy.copy(self)
        wider._own = grants
        return wider

    @property
    def allowed(self) -> list[Grant]:
        return [*self._allowed, *(self._located(Grant.parse(text)) for text in self._own())]

    @property
    def answered(self) -> object:
        """Changes whenever the user gives or refuses a grant."""
        return len(self._allowed), len(self._declined), *self._own()

    def decide(self, grant: Grant) -> Decision:
        grant = self._located(grant)
        if (self.read_only and grant.kind in CHANGING) or _forbids(self.denied, grant):
            return "deny"
        if self.assume or self.gives(grant):
            return "allow"
        if grant.kind in USER_ONLY or self._leaves_workspace(grant) or _forbids(self._declined, grant):
            return "deny"
        return "ask"

    def gives(self, grant: Grant) -> bool:
        """Whether the user has allowed it, which a dry run only assumes."""
        return any(self._gives(held, self._located(grant)) for held in self.allowed)

    def allows_all(self, grants: Iterable[Grant]) -> bool | None:
        """None while the user has yet to be asked."""
        decisions = set(map(self.decide, grants))
        return False if "deny" in decisions else None if "ask" in decisions else True

    def answer(self, grant: Grant, allowed: bool) -> None:
        """Keeps the user's answer. A no takes back nothing that was already allowed."""
        (self._allowed if allowed else self._declined).append(self._located(grant))

    def _located(self, grant: Grant) -> Grant:
        return grant.located(self._workspace) if self._workspace else grant

    def _gives(self, held: Grant, wanted: Grant) -> bool:
        if wanted.kind == "write" and wanted.target and self._workspace:
            folder = claude_folder(Path(wanted.target), self._workspace)
            if folder and not Grant("write", str(folder)).includes(held):
                return False
        if held in (WRITE, COMMIT) and wanted.kind == "write":
            return not self._leaves_workspace(wanted)
        if wanted == WRITE and self._workspace is not None:
            wanted = Grant("write", str(self._workspace))
        return held.includes(wanted)

    def _leaves_workspace(self, grant: Grant) -> bool:
        if grant.kind != "write" or grant.target is None:
            return False
        return self._workspace is None or not Path(grant.target).is_relative_to(self._workspace)


def _forbids(denied: list[Grant], grant: Grant) -> bool:
    return any(one.includes(grant) or (one, grant) == (WRITE, COMMIT) for one in denied)
