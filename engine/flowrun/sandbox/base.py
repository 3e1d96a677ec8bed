"""What every back end is asked for, and what it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from flowrun.errors import ToolError

if TYPE_CHECKING:
    from flowrun.sandbox.layer import Layer
    from flowrun.sandbox.session import Session


class SandboxError(ToolError):
    """The sandbox could not be set up, or broke down."""


@dataclass(frozen=True, slots=True)
class Spec:
    """All that one agent's shell may see and reach. Where folders nest, the deepest decides.

    Nothing here lets a command change a real file: that is done afterwards, from outside (landing.py).
    """

    root: Path
    private: Path
    """For the back end's own files. The shell has its `home`, and reads its `output`."""
    layered: tuple[Path, ...]
    """Folders whose changes go to the layer, the root first."""
    readable: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    """The system's folders and the toolchains, read-only."""
    caches: tuple[Path, ...] = ()
    """Package caches, which tools expect to write to. Their changes are of no interest."""
    hidden: tuple[Path, ...] = ()
    absent: tuple[Path, ...] = ()
    """Those of `hidden` that should seem not to exist, which upsets fewer tools than a refusal."""
    frozen: tuple[Path, ...] = ()
    """Folders inside layered ones where a write should fail at once."""
    network: bool = False
    services: tuple[tuple[str, int], ...] = ()

    @property
    def home(self) -> Path:
        return self.private / "home"

    @property
    def output(self) -> Path:
        return self.private / "output"


class Sandbox(Protocol):
    @property
    def name(self) -> Literal["bubblewrap", "sandlock", "seatbelt", "none"]: ...

    async def start(self, spec: Spec, layer: "Layer") -> "Session":
        """Starts a supervisor under `spec`, and attaches to `layer` the copies that take its writes."""
        ...
