"""The files as commands see them: which file of the host a path stands for."""

import errno
import os
import stat
from collections.abc import Iterable

from flowrun.sandbox.sandlock.kernel import AT_FDCWD, failure, signed, status_field
from flowrun.sandbox.sandlock.processes import is_inside

DELETED = stat.S_IFSOCK | stat.S_ISVTX
"""The mode of what an upper folder holds for a deleted path. Docker's disk refuses an overlay's own mark."""
_MOST_LINKS = 40
_MOST_REMEMBERED = 50_000


def status_of(path: str | None) -> os.stat_result | None:
    try:
        return os.lstat(path) if path else None
    except (FileNotFoundError, NotADirectoryError):
        return None


class PathNode:
    """What is at a path with no symlinks in it. The root's path is empty."""

    __slots__ = ("host", "lower", "mode", "path", "status", "upper")

    def __init__(self, path: str, lower: str | None, upper: str | None) -> None:
        self.path = path
        self.lower = lower
        """Where the real file would be, unless it is hidden."""
        self.upper = upper
        """Where the agent's own would be, unless the path is read-only."""
        self.host = ""
        """The one of them that holds it. Empty if there is nothing."""
        self.mode = 0
        self.status = status_of(upper)
        if upper and self.status:
            if self.status.st_mode != DELETED:
                self.host, self.mode = upper, self.status.st_mode
        elif lower and (status := status_of(lower)):
            self.host, self.mode, self.status = lower, status.st_mode, status

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_own(self) -> bool:
        return self.host == self.upper

    def existing(self) -> "PathNode":
        if not self.host:
            raise failure(errno.ENOENT)
        return self

    def real_folder(self) -> os.stat_result | None:
        """The real folder whose files show in this one."""
        status = status_of(self.lower) if self.is_own else self.status
        return status if status and stat.S_ISDIR(status.st_mode) else None

    @property
    def entrance(self) -> str:
        """What a process opens or stands in. For a real folder that stays the same whatever is put in it."""
        return self.lower if self.lower and self.is_folder and self.real_folder() else self.host


Sides = tuple[str | None, str | None]
"""The lower and the upper path of something."""


class View:
    def __init__(self, mounts: dict[str, Sides], hidden: Iterable[str], origins: dict[str, str]) -> None:
        """`hidden` are real paths. `origins` gives the path that commands know for folders of the host."""
        self.mounts = mounts
        self.mounted_in: dict[str, list[str]] = {}
        for path in filter(None, mounts):
            folder, _, name = path.rpartition("/")
            self.mounted_in.setdefault(folder, []).append(name)
        self.ways_in = {above for path in self.mounted_in for above in ancestry(path)}
        self._hidden: dict[str, list[str]] = {}
        for path in hidden:
            self._hidden.setdefault(path.casefold(), []).append(path)
        self._hiding = {path.rpartition("/")[0] for path in self._hidden}
        self._origins = sorted(origins.items(), key=lambda pair: -len(pair[0]))
        self._prefixes = tuple(origins)
        self._folders: dict[str, Sides] = {}
        self._searched: tuple[str, ...] = ()
        self._cleared: set[str] = set()
        self.moved: dict[str, str] = {}
        """Where real folders have gone, for as long as nothing else has their path."""

    def refresh(self, roots: list[str], cleared: list[str]) -> None:
        """flowrun has looked at the real files again. The arguments are those of its `Cleared`."""
        roots = [os.path.realpath(root) for root in roots]
        self._searched = tuple(f"{root.rstrip('/')}/" for root in roots)
        self._cleared = {*cleared, *roots}
        self.moved.clear()
        self.forget()

    def forget(self, empty_folder: str | None = None) -> None:
        """That folder, or any, may be something else now."""
        if empty_folder is None:
            self._folders.clear()
        else:
            self._folders.pop(empty_folder, None)

    def path_of(self, host: str) -> str:
        """What commands call a path of the host, such as one that a process stands in."""
        if host.startswith(self._prefixes):
            for prefix, origin in self._origins:
                if host.startswith(prefix) and host[len(prefix) : len(prefix) + 1] in ("", "/"):
                    return origin + host[len(prefix) :] or "/"
        return host

    def path_now(self, host: str) -> str:
        """As `path_of`, for what a process has open or stands in. A real folder stays behind."""
        path = self.path_of(host)
        old = next((one for one in ancestry(path) if one in self.moved), None) if self.moved else None
        return self.moved[old] + path[len(old) :] if old else path

    def note_move(self, folder: PathNode, to: str) -> None:
        for old, new in self.moved.items():
            if folder.path in ancestry(new):
                self.moved[old] = to + new[len(folder.path) :]
        if folder.real_folder():
            self.moved[folder.path] = to

    def absolute(self, thread: int, start: int, path: str) -> str:
        """A path that counts from a descriptor or from the current folder, as the kernel would take it."""
        if not path:
            raise failure(errno.ENOENT)
        if path[0] == "/":
            return path
        try:
            folder = os.readlink(link_to(thread, start))
        except FileNotFoundError:
            raise failure(errno.EBADF) from None
        if folder[0] != "/":
            raise failure(errno.ENOTDIR)
        folder = self.path_now(folder) if self.moved else folder
        return f"{folder.rstrip('/')}/{path}"

    def hides_in(self, folder: PathNode) -> bool:
        real = folder.lower
        return real is not None and (real == "/proc" or real.rstrip("/").casefold() in self._hiding)

    def is_hidden(self, real: str) -> bool:
        if real.startswith("/proc/"):
            return real[6:].isdigit() and not is_inside(real[6:])
        if "/.env" in (folded := real.casefold()) and self._may_be_new_secret(real):
            return True
        if (alike := self._hidden.get(folded)) is None:
            return False
        # On a disk that ignores letter case, a file has many names.
        if real in alike or (status := status_of(real)) is None:
            return real in alike
        return any((other := status_of(one)) and os.path.samestat(status, other) for one in alike)

    def _may_be_new_secret(self, real: str) -> bool:
        folder, _, name = real.rpartition("/")
        is_suspect = name.lower().startswith(".env") or f"{folder}/" in self._cleared
        is_searched = real.startswith(self._searched) and "/.git/" not in real
        return is_suspect and is_searched and real not in self._cleared

    def child(self, folder: str, sides: Sides, name: str) -> PathNode:
        path = f"{folder}/{name}"
        if (mounted := self.mounts.get(path)) is not None:
            return PathNode(path, *mounted)
        lower, upper = sides
        if lower is not None and self.is_hidden(lower := f"{lower.rstrip('/')}/{name}"):
            lower = None
        return PathNode(path, lower, upper and f"{upper}/{name}")

    def sides(self, folder: PathNode) -> Sides:
        """Under a folder that took the place of a file or a symlink, nothing is real."""
        if folder.is_own and (real := status_of(folder.lower)) and not stat.S_ISDIR(real.st_mode):
            return None, folder.upper
        return folder.lower, folder.upper

    def resolve(self, path: str, thread: int, follow: bool) -> PathNode:
        """As the kernel would, for an absolute path. Only its last name may be missing."""
        folder, _, name = path.rpartition("/")
        if name not in ("", ".", "..") and (sides := self._folders.get(folder)) is not None:
            node = self.child(folder, sides, name)
            if not (follow and stat.S_ISLNK(node.mode)):
                return node
        return self._walk(path, thread, follow)

    def _walk(self, path: str, thread: int, follow: bool) -> PathNode:
        if len(self._folders) > _MOST_REMEMBERED:
            self.forget()
        way = [("", self._folders.setdefault("", self.mounts[""]))]
        left, links = path.split("/")[::-1], 0
        while left:
            name, (folder, sides) = left.pop(), way[-1]
            if name in ("", ".", ".."):
                del way[max(1, len(way) - (name == "..")) :]
                continue
            if left and (known := self._folders.get(below := f"{folder}/{name}")):
                way.append((below, known))
                continue
            node = self.child(folder, sides, name)
            if stat.S_ISLNK(node.mode) and (left or follow):
                if (links := links + 1) > _MOST_LINKS:
                    raise failure(errno.ELOOP)
                target = self.read_link(node, thread)
                if not left and node.path.startswith("/proc/") and _has_no_name(target):
                    return node
                del way[1 if target.startswith("/") else len(way) :]
                left += target.split("/")[::-1]
            elif not left or (not node.host and not any(left)):
                return node
            elif not node.existing().is_folder:
                raise failure(errno.ENOTDIR)
            else:
                way.append((node.path, sides := self.sides(node)))
                # These do not last: a process ends, and a landing puts a real folder under an own one.
                if sides[0] == node.lower and not node.path.startswith("/proc/"):
                    self._folders[node.path] = sides
        return self.child(*way[-2], way[-1][0].rpartition("/")[2]) if way[1:] else PathNode("", *way[0][1])

    def read_link(self, link: PathNode, thread: int) -> str:
        if not link.path.startswith("/proc/"):
            return os.readlink(link.host)
        if link.path in ("/proc/self", "/proc/thread-self"):
            process = status_field(thread, b"Tgid").decode()
            return process if link.path == "/proc/self" else f"{process}/task/{thread}"
        return self.path_now(os.readlink(link.host))


def link_to(thread: int, descriptor: int) -> str:
    return (
        f"/proc/{thread}/cwd" if (number := signed(descriptor)) == AT_FDCWD else f"/proc/{thread}/fd/{number}"
    )


def ancestry(path: str) -> Iterable[str]:
    """`path` and the folders above it, but for the root."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def _has_no_name(target: str) -> bool:
    """Whether a link in /proc leads to a pipe, a socket or a deleted file, which only the kernel can find."""
    return target.endswith(" (deleted)") if target.startswith("/") else ":" in target
