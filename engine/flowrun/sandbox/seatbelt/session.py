"""macOS has no overlay, so the layer is a clone, which lies at another path."""

import secrets
import shlex
from itertools import chain
from pathlib import Path

from flowrun.core.disk import ancestry, walk
from flowrun.policy.protection import CONFIGURING
from flowrun.sandbox.base import TEMP, TEMP_LINK, Spec
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.seatbelt.clone import Clone
from flowrun.sandbox.session import Session
from flowrun.sandbox.toolchain import WRITTEN_CACHES

# A clone keeps a file's size and time but not its inode, and git would read every file again.
_TRUST_TIMES = "'core.checkStat=minimal' 'core.trustCtime=false'"


class ClonedSession(Session):
    def __init__(self, spec: Spec, copies: Copies) -> None:
        """Slow."""
        super().__init__(spec)
        self.direct = tuple(filter(_is_plain, spec.direct))
        work = next(folder for folder in spec.layered if spec.root.is_relative_to(folder))
        found = spec.repository
        git = [found.common_dir] if found and not found.common_dir.is_relative_to(work) else []
        granted = [folder for folder in spec.granted if folder.is_dir() and folder not in self.direct]
        self.clones: dict[Path, Clone] = {}
        for real in (work, spec.temp, *git, *granted):
            kept = copies.get(real)
            clone = kept if isinstance(kept, Clone) else Clone(real, spec.store(real) / real.name)
            self.clones[real] = copies[real] = clone
        self.writable = [spec.home, *self.direct, *(clone.folder for clone in self.clones.values())]
        self._fill()
        for link in (spec.home / name for name in WRITTEN_CACHES):
            if link.is_symlink() and link.parent.resolve() == link.parent:
                link.unlink()
        # A socket's path may have some hundred bytes, and test suites put sockets in the temp folder.
        self.temp = TEMP / f"{TEMP_LINK}{secrets.token_hex(6)}"
        self.temp.symlink_to(self.clones[spec.temp].folder)
        self.renamed = {bytes(clone.folder): bytes(clone.real) for clone in self.clones.values()}
        self.variables = {
            "BASH_FUNC_cd%%": self._cd(),
            "GIT_CONFIG_PARAMETERS": _TRUST_TIMES,
            # Apple's git and python3 keep the real programs' paths there. Whoever could write to the user's
            # own cache would choose what the user runs.
            "xcrun_db": str(spec.home / ".xcrun_db"),
        }

    def _fill(self) -> None:
        spec, found = self.spec, self.spec.repository
        borrowed = [found.common_dir / "objects", found.common_dir / "lfs"] if found else []
        for clone in self.clones.values():
            clone.left_out = {*spec.hidden, *borrowed, *self.clones, spec.private} - {clone.real}
            clone.catch_up()
        for path in set(spec.hidden) - set(spec.absent):
            if path.is_file():
                self._plant(path, "", mode=0)
        if found:
            self._plant(borrowed[0] / "info/alternates", f"{borrowed[0]}\n")
            if (found.top / ".git").is_file():
                self._plant(found.top / ".git", f"gitdir: {self.place_of(found.git_dir)}\n")

    def _plant(self, real: Path, text: str, mode: int = 0o644) -> None:
        if clone := self._clone_of(real):
            clone.plant(real.relative_to(clone.real), text, mode)

    def _clone_of(self, real: Path) -> Clone | None:
        return next((self.clones[one] for one in ancestry(real) if one in self.clones), None)

    def place_of(self, path: Path) -> Path:
        clone = self._clone_of(path)
        return clone.folder / path.relative_to(clone.real) if clone else path

    def _moved(self) -> dict[Path, Path]:
        """For each folder that a command may name, the one that it should get. The deepest comes first."""
        spec = self.spec
        staying = [one for one in (*spec.shown, self.temp) if one.is_relative_to(TEMP) or self._clone_of(one)]
        staying += [spec.repository.common_dir / "objects"] if spec.repository else []
        moved = {TEMP: self.clones[spec.temp].folder} | {one: one for one in staying}
        moved |= {real: clone.folder for real, clone in self.clones.items()}
        return dict(sorted(moved.items(), key=lambda pair: -len(pair[0].parts)))

    def _cd(self) -> str:
        """A bash function that enters a folder's clone where a command names the folder itself."""
        cases = ""
        for real, place in self._moved().items():
            name = shlex.quote(str(real))
            cases += f'{name}|{name}/*) set -- {shlex.quote(str(place))}"${{1#{name}}}";; '
        return f'() {{ case "${{1-}}" in {cases}esac; builtin cd "$@"; }}'

    async def close(self) -> None:
        await super().close()
        self.temp.unlink(missing_ok=True)


def _is_plain(folder: Path) -> bool:
    """Whether a folder holds no repository, nor anything that configures agents."""
    names = chain(folder.parts, (relative.name for relative, _ in walk(folder)))
    return not any(name.lower() in (".git", *CONFIGURING) for name in names)
