"""What one call may do: the run's ceiling, less what its script and its agent file took away."""

from functools import cached_property
from pathlib import Path

from flowrun.core import folders
from flowrun.core.errors import CallRejected, Refused, UsageError
from flowrun.core.messages import RESULT_TOOL
from flowrun.policy.denials import Denials
from flowrun.policy.grants import CHANGING, COMMIT, USER_ONLY, WRITE, Ceiling, Decision, Grant, GrantKind
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.protection import (
    CONFIGURES,
    claude_folder,
    configures_agents,
    configures_git,
    protected_paths,
)
from flowrun.policy.tool_lists import ToolLists
from flowrun.policy.visibility import CREDENTIALS, Visibility, within

_ASKABLE: tuple[GrantKind, ...] = ("write", "commit", "web", "network", "mcp")
GRANT_OF_TOOL: dict[str, GrantKind] = {
    "write": "write",
    "edit": "write",
    "webfetch": "web",
    "websearch": "web",
    "screenshot": "web",
}


class Policy:
    def __init__(
        self, ceiling: Ceiling, narrowing: Narrowing, places: Places, denials: Denials | None = None
    ) -> None:
        self.places = places
        self.denials = denials or Denials()
        self.read_only = ceiling.read_only or narrowing.read_only
        self.dry_run = ceiling.assume
        self.ceiling = ceiling
        self.narrowing = narrowing
        try:
            kept = [Grant.parse(text).located(places.workspace) for text in narrowing.grants or ()]
        except UsageError as error:
            raise CallRejected(str(error)) from None
        self._kept = None if narrowing.grants is None else kept
        self.lists = ToolLists(narrowing, places, self.denials)

    # Grants

    def decide(self, grant: Grant) -> Decision:
        grant = grant.located(self.places.workspace)
        return "deny" if self.gave_up(grant) else self.ceiling.decide(grant)

    def gave_up(self, grant: Grant) -> bool:
        if self.narrowing.read_only and grant.kind in CHANGING:
            return True
        if self._kept is None or grant.kind in USER_ONLY:
            return False
        grant = grant.located(self.places.workspace)
        return not any(one.includes(grant) or (one == COMMIT and grant.kind == "write") for one in self._kept)

    def grants(self) -> list[str]:
        """Those that are held or could be asked for."""
        return [str(grant) for grant in self._candidates() if self.decide(grant) != "deny"]

    def given(self, grants: list[str]) -> list[str]:
        """Those of `grants()` that need no asking."""
        return [text for text in grants if self.ceiling.gives(Grant.parse(text))]

    def held(self, kind: GrantKind) -> list[Grant]:
        """The grants of this kind, with a target, that are allowed now."""
        # Only the user's own word may name a host, since a name opens the way to private addresses.
        named = [one for one in self.ceiling.allowed if one.kind == kind and one.target]
        held = [
            grant
            for grant in self._candidates()
            if grant.kind == kind and grant.target and self.decide(grant) == "allow"
            if kind == "write" or any(one.includes(grant) for one in named)
        ]
        return [self._in_root(grant) for grant in held] if kind == "write" else held

    def _candidates(self) -> list[Grant]:
        return list(dict.fromkeys([*map(Grant, _ASKABLE), *self.ceiling.allowed, *(self._kept or ())]))

    def _in_root(self, grant: Grant) -> Grant:
        """In a worktree, a folder of the workspace stands for the worktree's copy of it."""
        folder, places = Path(grant.target or ""), self.places
        if not folder.is_relative_to(places.workspace):
            return grant
        return Grant(grant.kind, str(places.root / folder.relative_to(places.workspace)))

    # Tools

    def offers(self, tool_name: str, *, read_only: bool = False) -> bool:
        return self.why_withheld(tool_name, read_only=read_only) is None

    def why_withheld(self, tool_name: str, *, read_only: bool = False) -> Refused | None:
        """The refusal for a tool that is not offered. `read_only` is an MCP tool's mark."""
        if tool_name == RESULT_TOOL:
            return None
        name = tool_name.lower()
        withheld = f"{tool_name} is not available to this agent"
        if cause := self.lists.why_withheld(name):
            return Refused(f"{withheld}: {cause}")
        kind = "mcp" if name.startswith("mcp__") else GRANT_OF_TOOL.get(name)
        if kind == "mcp" and self.read_only and not read_only:
            return Refused(f"{withheld}: the agent is read-only, and the tool is not marked read-only")
        usable = [Grant("web")] if name == "websearch" else self._candidates()
        if kind is None or any(grant.kind == kind and self.decide(grant) != "deny" for grant in usable):
            return None
        if self.narrowing.read_only and kind in CHANGING:
            return Refused(f"{withheld}: the workflow made it read-only")
        if self.gave_up(Grant(kind)):
            return Refused(f"{withheld}: the workflow does not let it use {kind}")
        by_read_only = self.read_only and kind in CHANGING
        return Refused(f"{withheld}: the user denied {kind}{' with --read-only' * by_read_only}", grant=kind)

    def check_command(self, command: str | list[str]) -> None:
        self.lists.commands.check(command)

    def check_url(self, url: str) -> None:
        self.lists.check_url(url)

    # Reading

    def readable_roots(self) -> list[Path]:
        """Some may lie inside a hidden folder, or inside each other; the deepest decides."""
        places = self.places
        given = [
            Path(grant.target)
            for grant in self.ceiling.allowed
            if grant.kind in ("read", "write") and grant.target
            if not any(one.includes(Grant("read", grant.target)) for one in self.ceiling.denied)
        ]
        others = [
            folder
            for folder in (*places.readable, *given)
            if not any(map(folder.is_relative_to, self._state_folders()))
        ]
        own = [places.root, places.workspace, places.worktrees, places.shared_temp, places.artifacts]
        return list(dict.fromkeys([*own, *others]))

    def hides(self, path: Path, *, is_folder: bool = False) -> bool:
        """Ignored `.env*` files are hidden too, but it takes the index to know them."""
        return self.visibility.why_hidden(str(path), is_folder=is_folder) is not None

    @cached_property
    def visibility(self) -> Visibility:
        places = self.places
        closed = {
            **{f"{places.home}/{name}": "it holds credentials" for name in CREDENTIALS},
            **{
                str(one.resolve()): "it holds credentials"
                for one in (folders.claude_home(), folders.codex_home())
            },
            str(folders.config_home()): "it holds the user's settings",
            **{str(folder): "it holds the records of runs" for folder in self._state_folders()},
            **{
                grant.target: f"the user denied {grant}"
                for grant in self.ceiling.denied
                if grant.kind == "read" and grant.target
            },
        }
        return Visibility(
            projects=(str(places.root), str(places.workspace)),
            worktrees=str(places.worktrees),
            scratch=(str(places.shared_temp), str(places.artifacts)),
            roots=tuple(map(str, self.readable_roots())),
            closed={path.replace("//", "/").lower(): cause for path, cause in closed.items()},
            denied=self.lists.denied_reads,
            allowed=self.lists.allowed_reads(),
            checkout=str(places.checkout or places.workspace),
            bases=places.bases,
        )

    def _state_folders(self) -> list[Path]:
        state = self.places.state
        return [state / "runs", state / "work"] if self.places.workspace.is_relative_to(state) else [state]

    # Writing

    @property
    def writes_for_real(self) -> bool:
        return self.decide(WRITE) == "allow" or bool(self.held("write"))

    @property
    def limits_writes(self) -> bool:
        """Whether only some paths of a writable folder may change."""
        denied = any(grant.kind == "write" and grant.target for grant in self.ceiling.denied)
        return denied or self.lists.limits_writes

    def protected(self) -> list[Path]:
        """Git's folders are not among them, since `commit` opens a part of those."""
        return list(self._protected)

    @cached_property
    def _protected(self) -> dict[Path, str]:
        return protected_paths(self.places)

    def check_write(self, path: Path, tool: str | None = None) -> Grant:
        """The grant that it takes to change `path`, which has no symlinks. With no `tool`, for the shell."""
        places = self.places
        in_root = path.is_relative_to(places.root)
        relative = path.relative_to(places.root) if in_root else path
        refusal = f"cannot change {relative}"
        if cause := self.visibility.why_hidden(str(path)):
            raise Refused(f"{refusal}: {cause}")
        if path.is_relative_to(places.shared_temp):
            return WRITE
        names = [name.lower() for name in relative.parts]
        if cause := self._why_protected(path, names, tool):
            raise Refused(f"{refusal}: it is protected, since {cause}")
        if in_root and ".git" in names:
            return COMMIT
        if cause := self.lists.why_not_written(self.visibility.spot(str(path)), tool):
            raise Refused(f"{refusal}: {cause}")
        # The workspace may hold the run's own folders, and a granted folder may hold the workspace.
        others = (places.workspace, places.worktrees, places.artifacts)
        if any(
            path.is_relative_to(one) and not (in_root and places.root.is_relative_to(one)) for one in others
        ):
            raise Refused(f"{refusal}: it is outside this agent's working folder, {places.root}")
        wanted = Grant("write", str(places.workspace / relative))
        for grant in self.ceiling.denied:
            if grant.target and grant.includes(wanted):
                raise Refused(f"{refusal}: the user denied {grant}", grant=str(grant))
        fitting = [grant for grant in self._candidates() if grant.target and grant.includes(wanted)]
        choices = [WRITE, *fitting] if in_root else fitting
        if folder := claude_folder(target := places.workspace / relative, places.workspace):
            choices = [grant for grant in fitting if Grant("write", str(folder)).includes(grant)]
            if not choices:
                data = folder / target.relative_to(folder).parts[0]
                raise Refused(
                    f"{refusal}: {folder.name} is protected. To open this part of it takes "
                    f"--allow write={data.relative_to(places.workspace) if in_root else data}",
                    grant=f"write={data}",
                )
        if not choices:
            needed = f"write={path.parent}"
            raise Refused(
                f"{refusal}: it is outside the workspace; that takes --allow {needed}", grant=needed
            )
        return min(choices, key=lambda grant: ("allow", "ask", "deny").index(self.decide(grant)))

    def why_void(self, grant: Grant) -> str | None:
        """Why a grant that names a path can never be used, whatever else is allowed."""
        if grant.kind not in ("read", "write") or not grant.target:
            return None
        path = Path(grant.located(self.places.workspace).target or "")
        if grant.kind == "read":
            return self.visibility.why_hidden(str(path), is_folder=not path.is_file())
        cause = None
        # It may name a folder that can only be filled, or a file that is not there yet.
        for one in (path / "file", path):
            try:
                self.check_write(one, "Write")
            except Refused as refusal:
                cause = None if refusal.grant else str(refusal).partition(": ")[2]
            else:
                return None
            if cause is None:
                return None
        return cause

    def _why_protected(self, path: Path, names: list[str], tool: str | None) -> str | None:
        if ".git" in names:
            if tool or not path.is_relative_to(self.places.root):
                return "it is git's state"
            return "it configures git" if configures_git(names) else None
        if configures_agents(names):
            return CONFIGURES
        lowered = str(path).lower()
        return next((why for one, why in self._protected.items() if within(lowered, str(one).lower())), None)
