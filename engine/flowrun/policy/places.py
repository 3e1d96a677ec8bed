"""The folders that one call's policy speaks of. All are absolute, with symlinks resolved."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import Based


@dataclass(frozen=True, slots=True)
class Places(Based):
    workspace: Path
    root: Path
    """The working folder: the workspace, or this call's worktree."""
    home: Path
    """The user's home folder."""
    state: Path
    """FLOWRUN_HOME. Hidden, but for the four folders below."""
    worktrees: Path
    """Holds the run's worktrees. Every agent may read them."""
    shared_temp: Path
    """Lasts as long as the record. Agents that may write change it for real; the others read it."""
    artifacts: Path
    """Files that the engine saves for later agents to read, such as screenshots."""
    private: Path
    """This call's own: its throwaway layer and long outputs. Made when first needed; removed at its end."""
    readable: tuple[Path, ...] = ()
    """The workflow's own folder, its plugin's, and those of skills."""
    scripts: tuple[Path, ...] = ()
    """The running workflow and its imports, which no agent may change."""
    plugin_root: Path | None = None
    checkout: Path | None = None
    """The top of the repository that holds the workspace."""
    bases: tuple[Path, ...] = ()
    """On a worker, the folders that stand for `/` of the run's own machine. All of the above lie in them."""

    @classmethod
    def before_a_run(cls, workspace: Path, state: Path, scripts: Iterable[Path] = ()) -> "Places":
        """For questions about calls that have yet to be made."""
        own = [state / "work" / name for name in ("worktrees", "temp", "artifacts", "private")]
        worktrees, temp, artifacts, private = own
        home = Path.home().resolve()
        return cls(workspace, workspace, home, state, worktrees, temp, artifacts, private, (), tuple(scripts))

    def held(self, path: Path) -> Path:
        """The reverse of `seen`, for an absolute path."""
        if any(map(path.is_relative_to, self.bases)):
            return path
        copies = (base.joinpath(*path.parts[1:]) for base in self.bases)
        return next((one for one in copies if any(map(one.is_relative_to, (*self.open, self.private)))), path)

    @property
    def open(self) -> tuple[Path, ...]:
        """The folders that the call's shell is shown with no grant, but for its private one."""
        project = self.checkout or self.workspace
        return (project, self.workspace, self.worktrees, self.shared_temp, self.artifacts, *self.readable)

    def name_of(self, path: Path | str) -> str:
        """Relative to the working folder, if it is inside."""
        return str(path).removeprefix(f"{self.root}/")
