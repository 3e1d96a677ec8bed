"""What every back end is asked for, and what it gives."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from flowrun.core.data import Repository
from flowrun.core.disk import Based, ancestry
from flowrun.sandbox.copies import Copies

if TYPE_CHECKING:
    from flowrun.sandbox.session import Session

TEMP = Path("/tmp")
TEMP_LINK = "flowrun-temp-"
"""How the name begins of a short way into an agent's temp folder, where that cannot be /tmp itself."""


class Cleared(NamedTuple):
    """What the last search for secrets found harmless. A back end that can, hides any other `.env*` name."""

    roots: tuple[str, ...] = ()
    """The folders that were searched."""
    paths: tuple[str, ...] = ()
    """One with a slash at its end is a folder in which a secret may have any name."""


@dataclass(frozen=True, slots=True)
class Spec(Based):
    """All that one agent's shell may see and reach. Where folders nest, the deepest decides.

    But for `direct`, no command changes a real file: that is done afterwards, from outside.
    """

    root: Path
    private: Path
    """For the back end's own files. The shell has its `home`, and reads its `output`."""
    layered: tuple[Path, ...]
    """Folders whose changes go to private copies, the root first."""
    temp: Path
    """The one of them that is the run's shared temp folder."""
    readable: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    """The system's folders and the toolchains, read-only."""
    caches: tuple[Path, ...] = ()
    """Package caches, which tools expect to write to. Their changes are of no interest."""
    hidden: tuple[Path, ...] = ()
    absent: tuple[Path, ...] = ()
    """Those of `hidden` that should seem not to exist, which upsets fewer tools than a refusal."""
    cleared: Cleared = field(default=Cleared(), compare=False)
    """A running sandbox takes this up at a refresh, so a change in it calls for no new one."""
    granted: tuple[Path, ...] = ()
    """The folders of write=PATH that lie outside the root."""
    direct: tuple[Path, ...] = ()
    """Those of them that no rule limits, which a back end that cannot layer them may open instead."""
    lands: bool = False
    """Whether the agent's changes become real."""
    repository: Repository | None = None
    network: bool = False
    services: tuple[tuple[str, int], ...] = ()
    bases: tuple[Path, ...] = ()
    """What lies in one of these is shown as if that were `/`, to which it then links. Only on Linux."""

    @property
    def shown(self) -> tuple[Path, ...]:
        return (*self.layered, *self.readable, *self.programs, *self.caches, self.private)

    @property
    def behind_tmp(self) -> Path:
        """The folder that /tmp stands for, which is the run's own unless the machine's is shown."""
        return self.temp if set(self.shown).isdisjoint((TEMP, TEMP.parent)) else TEMP

    @property
    def masked(self) -> list[str]:
        """The hidden files and folders that git tracks, by the names that it has for them."""
        if self.repository is None:
            return []
        top, absent = self.repository.top, set(self.absent)
        kept = (path for path in self.hidden if path not in absent and top in ancestry(path))
        return [str(path.relative_to(top)) for path in kept]

    def covers(self, newer: "Spec") -> bool:
        """Whether a sandbox under this spec differs from one under `newer` only in hiding more."""
        same = replace(newer, hidden=self.hidden, absent=self.absent) == self
        return same and set(newer.hidden) <= set(self.hidden)

    def store(self, folder: Path) -> Path:
        """Where the back end keeps the layer over `folder`."""
        return self.private / hashlib.sha256(bytes(folder)).hexdigest()[:8]

    @property
    def home(self) -> Path:
        return self.private / "home"

    @property
    def output(self) -> Path:
        return self.private / "output"


class Sandbox(Protocol):
    """Confines processes. What becomes of their writes is not its business."""

    @property
    def name(self) -> Literal["bubblewrap", "sandlock", "seatbelt", "none"]: ...

    async def start(self, spec: Spec, copies: Copies) -> "Session":
        """Starts a supervisor under `spec`, with its writes going to `copies`, which it adds to as needed."""
