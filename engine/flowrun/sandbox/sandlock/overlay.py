"""Changes to the view. They go to the upper folders, and a real file is copied there first."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from flowrun.sandbox.sandlock.descriptors import OpenFiles
from flowrun.sandbox.sandlock.kernel import AT_FDCWD, failure, open_exactly, system_call
from flowrun.sandbox.sandlock.numbers import NUMBERS
from flowrun.sandbox.sandlock.view import DELETED, PathNode, View, ancestry, status_of

_NO_REPLACE, _EXCHANGE = 1, 2


def copy_file(source: str, target: str, *, content: bool = True) -> None:
    """With its mode, times and attributes. A copy that is cut short would pass for a command's change."""
    with open(open_exactly(source, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as real:
        status = os.fstat(real.fileno())
        copy = open_exactly(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            while content and os.sendfile(copy, real.fileno(), None, 1 << 30):
                pass
            with contextlib.suppress(OSError):
                for name in os.listxattr(real.fileno()):
                    if name.startswith("user."):
                        os.setxattr(copy, name, os.getxattr(real.fileno(), name))
            os.fchmod(copy, status.st_mode & 0o777)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        except OSError:
            os.unlink(target)
            raise
        finally:
            os.close(copy)


class Overlay:
    def __init__(self, view: View, descriptors: OpenFiles, untouched: str) -> None:
        self._view = view
        self._untouched = untouched
        self.descriptors = descriptors

    def entries(self, folder: PathNode) -> dict[str, PathNode]:
        """What a folder holds."""
        view = self._view
        sides = view.sides(folder)
        names = [name for side in sides if side for name in _names(side)]
        nodes = {
            name: view.child(folder.path, sides, name)
            for name in names + view.mounted_in.get(folder.path, [])
        }
        return {name: node for name, node in nodes.items() if node.host}

    def check_writable(self, real: PathNode) -> None:
        """Whether its copy would be, which has the same mode but is the user's own."""
        if real.upper is None:
            raise failure(errno.EROFS)
        if not real.mode & stat.S_IWUSR and os.geteuid():
            raise failure(errno.EACCES)

    def share_a_mount(self, *nodes: PathNode) -> bool:
        mounts = self._view.mounts
        return len({next((one for one in ancestry(node.path) if one in mounts), "") for node in nodes}) == 1

    def own(self, node: PathNode, *, content: bool = True) -> str:
        """The agent's own file for what exists at a path."""
        if node.existing().is_own:
            return node.host
        if _is_special(node):
            raise failure(errno.EACCES if node.upper else errno.EROFS)
        with _unnoticed(os.path.dirname(upper := self._place(node, to_copy=True))):
            if node.is_folder:
                _make_like(upper, node.host)
            elif stat.S_ISLNK(node.mode):
                os.symlink(os.readlink(node.host), upper)
            else:
                copy_file(node.host, upper, content=content)
        self.descriptors.move(self.descriptors.holding(node), upper)
        return upper

    def stand_in(self, node: PathNode) -> str:
        """As `own`, for a lock or a watch. flowrun is told that making this copy was no write."""
        upper = self.own(node)
        if not node.is_own and not node.is_folder:
            with contextlib.suppress(OSError):
                status = os.lstat(upper)
                os.mknod(f"{self._untouched}/{status.st_ino}-{status.st_ctime_ns}")
        return upper

    @contextlib.contextmanager
    def making(self, node: PathNode) -> Iterator[str]:
        """Where to make something at a path that has nothing."""
        if node.host:
            raise failure(errno.EEXIST)
        upper = self._place(node)
        if node.status:
            os.unlink(upper)
        try:
            yield upper
        except OSError:
            if node.status and not status_of(upper):
                os.mknod(upper, DELETED)
            raise
        if node.status:
            self._view.moved.pop(node.path, None)
            self._cover(node)

    def remove(self, node: PathNode, *, folder: bool) -> None:
        if node.existing().is_folder != folder:
            raise failure(errno.ENOTDIR if folder else errno.EISDIR)
        upper = self._place(self._movable(node, errno.EBUSY))
        if folder:
            self._empty(node)
            self._view.forget(node.path)
        if node.is_own or self._keep_for_holders(node):
            (os.rmdir if folder else os.unlink)(upper)
        self._leave(node)

    def rename(self, old: PathNode, new: PathNode, flags: int) -> None:
        old.existing()
        if flags & ~(_NO_REPLACE | _EXCHANGE) or new.path.startswith(f"{old.path}/"):
            raise failure(errno.EINVAL)
        if new.host and flags & _NO_REPLACE:
            raise failure(errno.EEXIST)
        if old.path == new.path:
            return
        if new.host and not flags & _EXCHANGE and old.is_folder != new.is_folder:
            raise failure(errno.EISDIR if new.is_folder else errno.ENOTDIR)
        # For EXDEV, `mv` copies instead.
        self._place(self._movable(old, errno.EXDEV))
        target = self._place(self._movable(new, errno.EBUSY))
        if flags & _EXCHANGE:
            self._own_tree(new.existing())
        elif new.is_folder and self.entries(new):
            raise failure(errno.ENOTEMPTY)
        source = self._own_tree(old)
        if not flags & _EXCHANGE:
            self._keep_for_holders(new)
        try:
            if new.is_folder and not flags & _EXCHANGE:
                self._empty(new)
            with self.making(new) if not new.host else contextlib.nullcontext():
                paths = (AT_FDCWD, os.fsencode(source), AT_FDCWD, os.fsencode(target))
                system_call(NUMBERS["renameat2"], *paths, flags & _EXCHANGE)
        finally:
            # Whether or not it moved, no real file may show in either folder.
            if old.is_folder or new.is_folder:
                self._view.forget()
                self._cover(new)
                self._cover(old)
        self._leave(old)
        if old.is_folder and not flags & _EXCHANGE:
            self._view.note_move(old, new.path)

    def _keep_for_holders(self, going: PathNode) -> bool:
        """Copies a real file that is open, since its descriptors may no longer lead to its path."""
        return bool(going.host and self.descriptors.holding(going) and self.own(going))

    def _movable(self, node: PathNode, otherwise: int) -> PathNode:
        if node.path in self._view.mounts or node.path in self._view.ways_in:
            raise failure(otherwise)
        return node

    def _place(self, node: PathNode, *, to_copy: bool = False) -> str:
        """The upper path, with the folders above it made like the real ones. Copying takes no rights."""
        if node.upper is None:
            raise failure(errno.EROFS)
        missing, path = [], node.path
        while path not in self._view.mounts:
            path = path.rpartition("/")[0]
            if (folder := self._view.resolve(path or "/", 0, False).existing()).is_own:
                break
            missing.append(folder)
        if missing and not to_copy:
            self.check_writable(missing[0])
        for folder in reversed(missing):
            with _unnoticed(os.path.dirname(upper := str(folder.upper))):
                _make_like(upper, folder.host)
        return node.upper

    def _leave(self, node: PathNode) -> None:
        """Keeps the real file from showing where the agent's own has gone."""
        if node.upper and status_of(node.lower) and not status_of(node.upper):
            os.mknod(node.upper, DELETED)

    def _empty(self, folder: PathNode) -> None:
        """Takes the marks of deleted files out of a folder that is about to go."""
        if self.entries(folder):
            raise failure(errno.ENOTEMPTY)
        for name in _names(folder.host) if folder.is_own else ():
            with _unnoticed(folder.host):
                os.unlink(f"{folder.host}/{name}")

    def _own_tree(self, top: PathNode) -> str:
        """Makes all under a path the agent's own, with no marks left in it, so that it can be moved."""
        waiting = [top]
        marks: list[str] = []
        for node in waiting:
            upper = self.own(node)
            if node.is_folder and node.real_folder():
                shown = self.entries(node)
                # A socket or a pipe of the user's cannot be copied.
                waiting += (one for one in shown.values() if one.is_own or not _is_special(one))
                marks += (f"{upper}/{name}" for name in _names(upper) if name not in shown)
        for mark in marks:
            with _unnoticed(os.path.dirname(mark)):
                os.unlink(mark)
        return str(top.upper)

    def _cover(self, top: PathNode) -> None:
        """Marks each real file as deleted that would show in a folder which was made or moved here."""
        waiting = [PathNode(top.path, top.lower, top.upper)]
        for folder in waiting:
            if folder.is_folder and folder.is_own and folder.real_folder():
                for node in self.entries(folder).values():
                    if node.is_own:
                        waiting.append(node)
                    elif node.path not in self._view.mounts:
                        with _unnoticed(folder.host):
                            os.mknod(str(node.upper), DELETED)


def _is_special(node: PathNode) -> bool:
    return stat.S_IFMT(node.mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def _names(folder: str) -> list[str]:
    try:
        descriptor = open_exactly(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return []
    try:
        return os.listdir(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _unnoticed(folder: str) -> Iterator[None]:
    """For the overlay's own work in an upper folder, which neither heeds its mode nor changes its time."""
    before = os.lstat(folder)
    if locked := not before.st_mode & stat.S_IWUSR:
        os.chmod(folder, before.st_mode | stat.S_IWUSR)
    try:
        yield
    finally:
        if locked:
            os.chmod(folder, before.st_mode)
        os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns), follow_symlinks=False)


def _make_like(folder: str, real: str) -> None:
    status = os.lstat(real)
    os.mkdir(folder)
    os.chmod(folder, stat.S_IMODE(status.st_mode) | 0o500)
    os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))
